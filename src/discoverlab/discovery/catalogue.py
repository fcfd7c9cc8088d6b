"""Finds worlds by id, by suite, by number from a secret, or in a user's file."""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from discoverlab.core.benchmark import Task
from discoverlab.core.errors import UserError, describe_invalid, suggest
from discoverlab.core.files import read_text, read_yaml
from discoverlab.core.secret import SECRET_VARIABLE, read_secret
from discoverlab.discovery.scoring.held_out import with_cases
from discoverlab.discovery.settings import world_names
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.levels import HIGHEST, LEVELS
from discoverlab.discovery.worlds.pools import Pool, expanded, is_pool
from discoverlab.discovery.worlds.sciences import sciences
from discoverlab.discovery.worlds.tasks import as_task
from discoverlab.discovery.worlds.world import LIBRARY

Place = tuple[str | int, int]
"""Of a secret's world: `private`, `sciences` or a level of the ladder, and its number there."""

_SUITES = {"public": ("public",), "extended": ("extended",), "all": ("public", "extended")}
_ALIASES = {"coulomb_easy": "coulomb"}
_PRIVATE_ID = re.compile(r"(private|sciences)-[0-9a-f]{8}-(\d{1,18})")
_LADDER_ID = re.compile(r"ladder-[0-9a-f]{8}-(\d{1,3})-(\d{1,18})")
_SERIES = ("private:", "sciences:", "ladder:")
_ONLY_IN_A_SWEEP = "Only a sweep with worlds=ladder, and no other worlds, chooses levels as it goes"
MAX_PRIVATE = 1000
"""In one selection, since each takes seconds to make."""
PROGRESS_SECONDS = 5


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
    if text in sciences():
        return sciences()[text]
    if place := _place(text):
        _require_own_secret(text)
        return _drawn(*place)
    if pooled := _pooled_worlds(text):
        if len(pooled) > 1:
            raise UserError(f"{text} holds several worlds; name one of them, as in {text}#{pooled[0].id}.")
        return pooled[0]
    if text.lower().endswith((".yaml", ".yml", ".json")) or "/" in text:
        return _read_world(expanded(text))
    if text == "ladder":
        raise UserError(f"{_ONLY_IN_A_SWEEP}; give one id from `discoverlab worlds ladder:1`.")
    if text in (*_SUITES, "sciences") or text.startswith(_SERIES):
        raise UserError(
            f"'{text:.60}' names several worlds; give one id from `discoverlab worlds {text:.60}`."
        )
    known = [*shipped(), *_SUITES, "sciences", *sciences()]
    raise UserError(f"There is no world '{text:.60}'; {suggest(text[:60], known)}")


def names_only_systems(spec: str | Sequence[str]) -> bool:
    """As far as can be told without making a world. A mistake is reported when the worlds are read."""
    for name in world_names(spec):
        try:
            if name.lower().endswith((".yaml", ".yml", ".json")):
                if not find_world(name).system:
                    return False
            elif not re.fullmatch(r"sciences([:-][^./]*)?", name):
                return False
        except UserError:
            return False
    return True


def is_test_world(name: str) -> bool:
    """Whether this is the id of a world made from a secret."""
    return _place(name) is not None


def select_worlds(spec: str | Sequence[str], held: Sequence[World] = (), draw: bool = True) -> list[World]:
    """The named worlds with their held-out cases, so that another machine needs no secret and no file.

    `held` are a secret's worlds that were drawn before. Without `draw`, the rest get stand-ins.
    """
    by_place = {_place(world.id): world for world in reversed(held) if is_test_world(world.id)}

    def world_at(series: str | int, index: int) -> World:
        return by_place.get((series, index)) or (_drawn if draw else _stand_in)(series, index)

    by_id = {world.id: world for world in by_place.values()}
    worlds = named_worlds(spec, lambda name: [by_id[name]] if name in by_id else _expand(name, world_at))
    return [
        world if world.strict_cases or world.id in shipped() or is_test_world(world.id) else with_cases(world)
        for world in worlds
    ]


def ladder_task(place: tuple[int, int], held: Sequence[Task], dry_run: bool) -> Task:
    """One world of the ladder, by its level and number. It is made only if `held` lacks it."""
    for task in held:
        if task.data and _place(task.id) == place:
            return task
    return as_task(_stand_in(*place) if dry_run else _drawn(*place))


def _place(name: str) -> Place | None:
    """Of the world with this id, if it is a secret's."""
    if match := _LADDER_ID.fullmatch(name):
        return int(match[1]), int(match[2])
    if match := _PRIVATE_ID.fullmatch(name):
        return match[1], int(match[2])
    return None


def _drawn(series: str | int, index: int) -> World:
    return _ladder_world(series, index) if isinstance(series, int) else _private_world(series, index)


def _stand_in(series: str | int, index: int) -> World:
    """A world that gives an agent about as much data, which is all that a dry run's estimate needs."""
    if isinstance(series, str):
        alike = _expand("public" if series == "private" else series)
        return alike[index % len(alike)].changed(id=f"{series}-00000000-{index}", suite="private")
    level = series
    chamber = {"name": "chamber", "observations": 400}
    pull = {"kind": "pull", "meaning": "A stand-in.", "constants": {"k": 1}, "pull": "k * p / r"}
    name = f"ladder-00000000-{level}-{index}"
    return World.model_validate(
        {"id": name, "suite": "private", "level": level, "apparatus": chamber, "parts": [pull]}
    )


def sample_worlds() -> list[World]:
    """Some of every kind, which need no secret and are always the same."""
    return [*shipped().values(), _stand_in(1, 0)]


def named_worlds(
    spec: str | Sequence[str], expand: Callable[[str], list[World]] | None = None
) -> list[World]:
    """The worlds that suites, ids and files name, each once."""
    names = world_names(spec)
    for name in names:
        _places(name)  # so that a bad count is refused before the worlds ahead of it are made
    worlds = list(dict.fromkeys(world for name in names for world in (expand or _expand)(name)))
    if not worlds:
        raise UserError(
            "No world is named; give public, extended, all, sciences, private:N, sciences:N, ladder:N, "
            "or a list of ids or files."
        )
    for name, count in Counter(world.id for world in worlds).items():
        if count > 1:
            raise UserError(f"Two different worlds have the id '{name}'; change the 'id' in one file.")
    return worlds


def fewest_worlds(spec: str | Sequence[str]) -> int:
    """Of those that take time to make or to read, without doing so. A count past its limit is refused."""
    places: set[object] = set()
    for name in world_names(spec):
        if counted := _places(name):
            places.update(counted)
        elif name not in shipped() and is_pool(path := expanded(name)):
            places.update(each for each in Pool(path).ids if not is_test_world(each))
    return len(places)


def _expand(name: str, world_at: Callable[[str | int, int], World] = _drawn) -> list[World]:
    if name in _SUITES:
        return [world for world in shipped().values() if world.suite in _SUITES[name]]
    if name == "sciences":
        return list(sciences().values())
    if places := _places(name):
        title = "Making the ladder" if name.startswith("ladder") else "Making private worlds"
        return [world_at(*place) for place in _shown(places, title)]
    return (name not in shipped() and _pooled_worlds(name)) or [find_world(name)]


def _pooled_worlds(name: str) -> list[World]:
    """Those of a pool, or the one that FILE#ID names. None if the name is not a pool's."""
    file, _, wanted = (name, "", "") if is_pool(expanded(name)) else name.rpartition("#")
    if not is_pool(path := expanded(file)):
        if name.lower().endswith(".jsonl"):
            read_text(path := expanded(name))
            raise UserError(f"{path} is no pool of worlds; make one with `discoverlab pool`.")
        return []
    pool = Pool(path)
    if wanted and wanted not in pool:
        raise UserError(
            f"{path} has no world '{wanted:.64}'; list its worlds with `discoverlab worlds {path}`."
        )
    return [pool[each] for each in ([wanted] if wanted else pool.ids)]


def _places(name: str) -> Sequence[Place]:
    """Those of a series with a count, such as `private:3`. Any other name has none."""
    series, _, count = name.partition(":")
    if series == "ladder":
        return ladder_places(name)
    if name != "private" and not name.startswith(_SERIES):
        return []
    count = count.strip()
    if not re.fullmatch(r"\d{1,4}", count) or not 1 <= int(count) <= MAX_PRIVATE:
        raise UserError(f"'{series}:{count:.20}' needs a count from 1 to {MAX_PRIVATE}, as in {series}:10.")
    return [(series, index) for index in range(int(count))]


def ladder_places(name: str, limit: int = MAX_PRIVATE) -> list[tuple[int, int]]:
    """The level and the number of each world in `ladder:N` or `ladder:L:N`."""
    if name == "ladder":
        raise UserError(f"{_ONLY_IN_A_SWEEP}; here 'ladder' needs a count, as in ladder:5 or ladder:3:5.")
    if not (match := re.fullmatch(r"ladder:(?:(\d{1,4}):)?(\d{1,6})", "".join(name.split()))):
        raise UserError(f"'{name:.30}' needs a count, as in ladder:5, or a level and a count: ladder:3:5.")
    levels = [_known_level(int(match[1]))] if match[1] else range(1, len(LEVELS) + 1)
    most = limit // len(levels)
    if not 1 <= int(match[2]) <= most:
        raise UserError(f"'{name:.30}' needs a count from 1 to {most}.")
    return [(level, index) for level in levels for index in range(int(match[2]))]


def _known_level(level: int) -> int:
    if not 1 <= level <= HIGHEST:
        raise UserError(f"The ladder has no level {level}; give one from 1 to {HIGHEST}.")
    return level


# The generators are imported late, as they bring the audit and the sandbox.


def _ladder_world(level: int, index: int) -> World:
    from discoverlab.discovery.generate import ladder, store

    secret = read_secret()
    name = ladder.ladder_id(secret, _known_level(level), index)
    return store.kept_world(secret, name, lambda: ladder.ladder_world(secret, level, index))


def _private_world(series: str, index: int) -> World:
    from discoverlab.discovery.generate import private, store
    from discoverlab.discovery.generate.sciences import science_world

    secret = read_secret()
    name = f"{series}-{private.fingerprint(secret)}-{index}"
    make = private.generate_world if series == "private" else science_world
    return store.kept_world(secret, name, lambda: make(secret, index))


def _require_own_secret(name: str) -> None:
    from discoverlab.discovery.generate import ladder, private

    series, fingerprint, *_ = name.split("-")
    fingerprint_of = ladder.ladder_fingerprint if series == "ladder" else private.fingerprint
    if fingerprint != fingerprint_of(read_secret()):
        raise UserError(
            f"{name} was made from another secret, or by an earlier release. Set {SECRET_VARIABLE} to the "
            "secret that it was made from; or save it with that release's `discoverlab pool`, "
            "and name the pool."
        )


def _shown(items: Sequence[Place], title: str) -> Iterable[Place]:
    """Shows a bar in a terminal, and in a log a line every few seconds."""
    from rich.console import Console
    from rich.progress import track

    said_at = time.monotonic()
    bar = track(items, title, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    for done, item in enumerate(bar):
        if not sys.stderr.isatty() and time.monotonic() - said_at > PROGRESS_SECONDS:
            print(f"{title}: {done} of {len(items)} done", file=sys.stderr, flush=True)
            said_at = time.monotonic()
        yield item


def _read_world(path: Path) -> World:
    data = read_yaml(path)
    if not isinstance(data, dict):
        raise UserError(
            f"{path} does not describe a world; give it the keys 'apparatus' and 'law', or 'state'."
        )
    if data.get("suite", "custom") not in ("custom", "private"):
        raise UserError(f"In {path}, 'suite' can only be custom or private; remove the key.")
    try:
        world = World.model_validate(
            {"id": "_".join(re.findall(r"\w[\w.-]*", path.stem))[:64] or "world"} | data
        )
    except ValidationError as error:
        reason = describe_invalid(error)
        raise UserError(f"In {path}, {reason}{'' if reason.endswith('?') else '.'}") from None
    if world.id in (*shipped(), *sciences(), *_ALIASES) or is_test_world(world.id):
        raise UserError(
            f"In {path}, 'id' is {world.id}, which is one of our worlds; give it an id of its own."
        )
    return world
