"""A pool: saved worlds with their held-out cases, one on each line of a JSON Lines file.

No line depends on another, so pools can be joined, cut and shuffled with the usual tools.
"""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from discoverlab.core.errors import UserError, describe_invalid
from discoverlab.core.files import read_text
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.bodies import Free, Halo, Species
from discoverlab.discovery.worlds.mechanisms import KINDS
from discoverlab.discovery.worlds.terms import TERMS

FORMAT = 1
MAX_BYTES = 2**30
_BODY_KINDS = ("signs", "unequal_reaction", "species", "unseen_bodies")


def kinds_of(world: World) -> list[str]:
    """The kinds of part that it has, by which pools are split."""
    bodies = world.bodies
    has = (
        isinstance(bodies, Free) and bodies.signed,
        isinstance(bodies, Free) and bodies.reaction != 1,
        isinstance(bodies, Species),
        isinstance(bodies, Halo),
    )
    kinds = [kind for kind, there in zip(_BODY_KINDS, has, strict=True) if there]
    return sorted({*kinds, *(term.name for term in world.law), *(part.kind for part in world.parts)})


def known_kinds() -> list[str]:
    return sorted({*TERMS, *_BODY_KINDS, *KINDS})


def expanded(name: str | Path) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path raises on a user who does not exist)


def is_pool(path: Path) -> bool:
    """By its start, whatever its name and encoding."""
    with suppress(OSError, ValueError):
        if path.is_file():  # looking into a pipe would empty it
            with path.open("rb") as file:
                start = file.read(256).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
            return b"".join(start.split()).startswith(b'{"pool":')
    return False


class Pool:
    """Each world is checked when it is first asked for, so that a large pool opens quickly."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[str, tuple[int, str]] = {}
        for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
            if line := line.strip().lstrip("\ufeff"):
                name = self._name(number, line)
                if self._lines.setdefault(name, (number, line))[1] != line:
                    raise UserError(
                        f"{path} has two different worlds with the id '{name}'; remove line {number}."
                    )
        self.ids = list(self._lines)

    def __contains__(self, name: object) -> bool:
        return name in self._lines

    def __getitem__(self, name: str) -> World:
        number, line = self._lines[name]
        try:
            return World.model_validate(json.loads(line)["world"])
        except ValidationError as error:
            reason = describe_invalid(error).rstrip("?")
            raise UserError(
                f"In line {number} of {self._path}, {reason}; mend or remove that line."
            ) from None

    def _name(self, number: int, line: str) -> str:
        try:
            entry = json.loads(line)
            version, name = entry["pool"], entry["world"]["id"]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise UserError(
                f"Line {number} of {self._path} is cut off or is no saved world; remove it, or make the "
                "pool again."
            ) from None
        if version != FORMAT:
            raise UserError(f"Line {number} of {self._path} is from a later release; upgrade discoverlab.")
        return str(name)


def write_pool(worlds: Iterable[World], path: Path) -> list[str]:
    """Gives their ids. The file appears only once it is whole, and not at all without a world."""
    ids = []
    with _draft(path) as file:
        for world in worlds:
            data = world.model_dump(mode="json")
            entry = {"pool": FORMAT, "level": world.level, "kinds": kinds_of(world), "world": data}
            file.write(json.dumps(entry, separators=(",", ":")) + "\n")
            ids.append(world.id)
        if not ids:
            raise UserError("No world is left to save; name more worlds, or choose less narrowly.")
    return ids


@contextmanager
def _draft(path: Path) -> Iterator[IO[str]]:
    """Only its owner may read it, as it holds the laws."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                yield file
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path} ({error.strerror}); choose another place.") from None
