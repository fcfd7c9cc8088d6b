"""Finds worlds by id, by suite, or in a user's file."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from discoverlab.core.errors import UserError, describe_invalid, suggest
from discoverlab.core.files import read_yaml
from discoverlab.discovery.worlds.world import World

LIBRARY = Path(__file__).parent / "library"
_SUITES = {"public": ("public",), "extended": ("extended",), "all": ("public", "extended")}
_ALIASES = {"coulomb_easy": "coulomb"}


@cache
def shipped() -> dict[str, World]:
    return {
        entry["id"]: World.model_validate(entry | {"suite": suite})
        for suite in _SUITES["all"]
        for entry in read_yaml(LIBRARY / f"{suite}.yaml")
    }


def find_world(name: str | Path) -> World:
    """The world with this id, or in this YAML file."""
    text = str(name).strip()
    if (key := _ALIASES.get(text, text)) in shipped():
        return shipped()[key]
    if text.lower().endswith((".yaml", ".yml", ".json")) or "/" in text:
        return _read_world(Path(text).expanduser())
    raise UserError(f"There is no world '{text:.60}'; {suggest(text[:60], shipped())}")


def select_worlds(spec: str | Sequence[str]) -> list[World]:
    """The worlds that suites, ids and files name, each once."""
    names = [spec] if isinstance(spec, str) else spec
    worlds = list(dict.fromkeys(world for name in names for world in _expand(str(name).strip())))
    if not worlds:
        raise UserError(
            "No world is named; give public, extended, all, private:N, or a list of ids or files."
        )
    for name, count in Counter(world.id for world in worlds).items():
        if count > 1:
            raise UserError(f"Two different worlds have the id '{name}'; change the 'id' in one file.")
    return worlds


def _expand(name: str) -> list[World]:
    if name in _SUITES:
        return [world for world in shipped().values() if world.suite in _SUITES[name]]
    return [find_world(name)]


def _read_world(path: Path) -> World:
    data = read_yaml(path)
    if not isinstance(data, dict):
        raise UserError(f"{path} does not describe a world; give it the keys 'apparatus' and 'law'.")
    if data.get("suite", "custom") not in ("custom", "private"):
        raise UserError(f"In {path}, 'suite' can only be custom or private; remove the key.")
    try:
        world = World.model_validate({"id": "_".join(path.stem.split())} | data)
    except ValidationError as error:
        reason = describe_invalid(error)
        raise UserError(f"In {path}, {reason}{'' if reason.endswith('?') else '.'}") from None
    if world.id in (*shipped(), *_ALIASES):
        raise UserError(
            f"In {path}, 'id' is {world.id}, which is one of our worlds; give it an id of its own."
        )
    return world
