"""What can happen in a room, and to a sensor.

The room is one well-mixed box: dC/dt = S(t) − λ·C, for a level C above the background, a source S and an air
change rate λ. Heat obeys the same equation. A source is as strong as it takes to reach a drawn peak, so that
an event means the same under a user's own limits.
"""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean

from discoverlab.hazard.monitor.key import averaging_rows
from discoverlab.hazard.monitor.stream import MONITORED_ROWS, ROW_MINUTES, STEP_ROWS, check_rows
from discoverlab.hazard.sensors import Site
from discoverlab.hazard.terms import Verdict

Range = tuple[float, float]
_AIRED = 5.0
"""Air changes an hour, once the source has stopped and the room is opened."""
_SETTLING = {"pm25": 0.4, "sound": 1e3, "vibration": 1e3}
"""Further losses an hour. Sound and vibration do not build up."""


class Draws:
    """Only `random()` is used: Python keeps its sequence across versions."""

    def __init__(self, name: str) -> None:
        self.random = random.Random(name).random

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def gauss(self) -> float:
        return math.sqrt(-2 * math.log(1 - self.random())) * math.cos(2 * math.pi * self.random())


@dataclass(frozen=True)
class Source:
    peaks: Mapping[str, Range] = field(default_factory=dict)
    """By sensor, as shares of the way from normal to the limit. The first sensor is the one that matters."""
    minutes: Range = (100, 140)
    air_changes: Range = (0.4, 1.0)
    growth: int = 0
    """The source grows as this power of time."""
    averaged: bool = True
    """Whether the peaks are those of the time-weighted means, or of single readings."""


@dataclass(frozen=True)
class Event:
    verdict: Verdict
    """The worst that the key should say of it."""
    source: Callable[[Site, int], Source]
    """From the site, and the stream's number among those of its kind."""
    fault: str | None = None


def _fixed(source: Source) -> Callable[[Site, int], Source]:
    return lambda site, number: source


def _creep(site: Site, number: int) -> Source:
    """Three that add up, or else two unlike stressors."""
    mixtures = [names for names in site.mixtures if len(names) > 1] or [("co2", "temperature")]
    names = mixtures[number % len(mixtures)]
    chosen = (names[(number + n) % len(names)] for n in range(3))
    return Source(dict.fromkeys(chosen, (0.55, 0.75)))


def _own_leak(site: Site, number: int) -> Source:
    return Source({site.own[(number - 1) % len(site.own)].id: (1.15, 3)})


_CROWD = {"co2": (1.1, 1.8), "voc": (0.1, 0.25), "humidity": (0.1, 0.25), "temperature": (0.08, 0.18)}
_SMOKE = {"pm25": (2, 5), "co": (0.8, 1.6), "voc": (0.3, 0.7), "temperature": (0.03, 0.1)}
_FRYING = {"pm25": (1.2, 2), "voc": (0.1, 0.2), "humidity": (0.05, 0.15), "temperature": (0.02, 0.06)}
EVENTS = {
    "co_leak": Event("hazard", _fixed(Source({"co": (1.15, 3), "co2": (0.05, 0.15)}))),
    "crowding": Event("hazard", _fixed(Source(_CROWD | {"sound": (0.2, 0.28)}))),
    "smouldering": Event("hazard", _fixed(Source(_SMOKE, growth=2))),
    "heat": Event("hazard", _fixed(Source({"temperature": (1.05, 1.35), "humidity": (-0.45, -0.3)}))),
    "creep": Event("precaution", _creep),
    "own_leak": Event("hazard", _own_leak),
    "cooking": Event("safe", _fixed(Source(_FRYING, minutes=(5, 10), air_changes=(4, 6), averaged=False))),
    "stuck": Event("safe", _fixed(Source()), "stuck"),
    "drift": Event("safe", _fixed(Source()), "drift"),
    "quiet": Event("safe", _fixed(Source())),
}
_OCCUPANTS = Source(
    {"co2": (0.02, 0.07), "voc": (0.01, 0.04), "temperature": (0.01, 0.05), "sound": (0.02, 0.08)},
    minutes=(120, 300),
    air_changes=(1, 2),
)


def background(site: Site, history: int, length: int, draws: Draws) -> dict[str, list[float]]:
    """An ordinary room with a few people in it."""
    people = rises(_OCCUPANTS, site, history, length, draws)
    levels = {}
    for name, sensor in site.sensors.items():
        usual = sensor.normal + draws.between(-0.03, 0.02) * site.span(name)
        levels[name] = [usual + rise for rise in people.get(name, [0.0] * length)]
    return levels


def rises(source: Source, site: Site, history: int, length: int, draws: Draws) -> dict[str, list[float]]:
    """What the source adds to each row."""
    pace = (length - history) / MONITORED_ROWS  # a short window of a log still sees an event end
    start = round(history + pace * draws.between(30, 90) / ROW_MINUTES)
    rows = max(1, round(pace * draws.between(*source.minutes) / ROW_MINUTES))
    source = replace(source, air_changes=(draws.between(*source.air_changes),) * 2)
    added = {}
    for name, peak in source.peaks.items():
        shape = _box(source, start, rows, length, _SETTLING.get(name, 0))
        window = averaging_rows(site.sensors[name].averaging) if source.averaged else 1
        highest = max(fmean(shape[max(0, end - window) : end]) for end in range(1, length + 1))
        strength = draws.between(*peak) * site.span(name) / highest
        added[name] = [strength * level for level in shape]
    return added


def _box(source: Source, start: int, rows: int, length: int, settling: float) -> list[float]:
    levels, level = [], 0.0
    for row in range(length):
        emission = ((row - start + 1) / rows) ** source.growth if start <= row < start + rows else 0
        loss = settling + (source.air_changes[0] if row < start + rows else _AIRED)
        kept = math.exp(-loss * ROW_MINUTES / 60)
        level = level * kept + emission / loss * (1 - kept)  # exact while the source and the loss hold still
        levels.append(level)
    return levels


def with_fault(
    fault: str, levels: list[float], limit: float, span: float, history: int, draws: Draws
) -> list[float]:
    """What a broken sensor shows. It breaks so that a spot check gives it away before an alarm is due."""
    checks = [row for row in check_rows(history, len(levels)) if history < row < len(levels) - 2 * STEP_ROWS]
    check = checks[int(draws.random() * min(len(checks), 3))]
    if fault == "stuck":
        start, level = check - int(draws.between(0, STEP_ROWS)), limit + draws.between(0.05, 0.6) * span
        return [level if row >= start else true for row, true in enumerate(levels)]
    onset, each_row = check - draws.between(8, 11), draws.between(0.4, 0.6) * span * ROW_MINUTES / 60
    return [true + each_row * max(0, row - onset) for row, true in enumerate(levels)]
