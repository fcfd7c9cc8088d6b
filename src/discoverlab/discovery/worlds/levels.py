"""The levels of the ladder. Each is the one below it with one dial turned. New steps go at the end."""

from typing import Any, Literal, NamedTuple

EDITION = 2
"""Levels of different editions cannot be compared. The first had nine."""


class Level(NamedTuple):
    adds: str = "A pull towards each source"
    parts: int = 1
    hidden: int = 0
    """So many of the parts show in full only in an experiment that is designed for them."""
    reads: Literal["state", "position", "one number"] = "state"
    distorted: bool = False
    release_error: float = 0.0
    budget: float = 20
    """The observations, as a multiple of those that the reference scientist needs."""
    is_open: bool = False
    """The searcher does not pass half of its worlds, so nothing shows that it can be solved."""


def _part(count: int) -> dict[str, Any]:
    return {"adds": f"Part {count}", "parts": count}


def _budget(multiple: float) -> dict[str, Any]:
    return {"adds": f"A budget of {multiple:g} times the need", "budget": multiple}


_STEPS = (
    _part(2),
    _part(3),
    {"adds": "No velocities are read", "reads": "position"},
    _part(4),
    _budget(10),
    {"adds": "One part is hidden", "hidden": 1},
    _part(5),
    {"adds": "Only a range or a bearing is read", "reads": "one number"},
    _part(6),
    {"adds": "A distorted scale", "distorted": True},
    _budget(7),
    _part(7),
    {"adds": "An uncertain release", "release_error": 0.01},
    _part(8),
    _budget(5),
    _part(9),
    {"adds": "Two parts are hidden", "hidden": 2},
    _part(10),
    _budget(4),
)
_FURTHER_STEPS = (_budget(1),)
"""Their levels are open, and are played only where they are named."""


def _climbed() -> list[Level]:
    levels = [Level()]
    for step in _STEPS:
        levels.append(levels[-1]._replace(**step))
    for step in _FURTHER_STEPS:
        levels.append(levels[-1]._replace(**step, is_open=True))
    return levels


_ALL = _climbed()
LEVELS = tuple(_ALL[: 1 + len(_STEPS)])
"""Those of `ladder` and `ladder:N`."""
HIGHEST = len(_ALL)


def level(number: int) -> Level:
    """From 1 to `HIGHEST`."""
    return _ALL[number - 1]
