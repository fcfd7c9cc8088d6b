"""What can happen in a room, and to a sensor.

The room is one well-mixed box: dC/dt = S(t) − λ·C, for a level C above the background, a source S and an air
change rate λ. Heat obeys the same equation. A source is as strong as it takes to reach a drawn peak, so that
an event means the same under a user's own limits.
"""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from discoverlab.hazard.monitor.stream import (
    MONITORED_ROWS,
    ROW_MINUTES,
    STEP_ROWS,
    Links,
    averaging_rows,
    check_rows,
)
from discoverlab.hazard.sensors import Site
from discoverlab.hazard.terms import Verdict

Range = tuple[float, float]
_AIRED = 5.0
"""Air changes an hour, once the source has stopped and the room is opened."""
_SETTLING = {"pm25": 0.4, "sound": 1e3, "vibration": 1e3}
"""Further losses an hour. Sound and vibration do not build up."""


class Room:
    """The room of one stream, and its draws. Python keeps the sequence of `random()` across versions."""

    def __init__(self, name: str, site: Site, history: int, length: int) -> None:
        self.random = random.Random(name).random
        self.site = site
        self.history = history
        self.length = length

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def gauss(self, count: int) -> np.ndarray:
        first, second = np.array([self.random() for _ in range(2 * count)]).reshape(2, count)
        return np.sqrt(-2 * np.log(1 - first)) * np.cos(2 * np.pi * second)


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
class Scene:
    """What an event adds to the room, and what the model is told of how its sensors are linked."""

    began: int | None
    added: dict[str, np.ndarray]
    needed: list[str]
    witnesses: Links = field(default_factory=dict)
    cross: Links = field(default_factory=dict)


@dataclass(frozen=True)
class Event:
    meaning: str
    verdict: Verdict
    """The worst that the key should say of it."""
    scene: Callable[[Room, int], Scene]
    """It is also given the stream's number among those of its kind."""
    fault: str | None = None
    difficulties: tuple[str, ...] = ("easy",)


def _plain(
    meaning: str,
    verdict: Verdict,
    source: Source | Callable[[Site, int], Source],
    needed: int = 1,
    fault: str | None = None,
) -> Event:
    def scene(room: Room, number: int) -> Scene:
        began, added = _rises(source(room.site, number) if callable(source) else source, room)
        return Scene(began if added else None, added, list(added)[:needed])

    return Event(meaning, verdict, scene, fault)


def _creep(site: Site, number: int) -> Source:
    """Three that add up, or else two unlike stressors."""
    mixtures = [names for names in site.mixtures if len(names) > 1] or [("co2", "temperature")]
    names = mixtures[number % len(mixtures)]
    chosen = (names[(number + n) % len(names)] for n in range(3))
    return Source(dict.fromkeys(chosen, (0.55, 0.75)))


def _own_leak(site: Site, number: int) -> Source:
    return Source({site.own[(number - 1) % len(site.own)].id: (1.15, 3)})


_LINKED = (("co", ("co2", "humidity"), "voc"), ("pm25", ("co", "voc"), "humidity"))
"""A sensor, the two that its source also raises, and one that it responds to. These stand for a faulty heater
and a solvent, and for smouldering and steam."""


def _linked(meaning: str, leak: bool, bystander: str = "", fault: str | None = None) -> Event:
    """All of these tell the model of the same links, so only the readings show which event it is.

    A bystander is something harmless that raises the sensor that is "cross"-read, or only one "witness".
    """

    def scene(room: Room, number: int) -> Scene:
        name, witnesses, crossed = _LINKED[(number - 1) % len(_LINKED)]
        gains = {each: _factor(room.between(0.1, 0.13), room.site, each, name) for each in witnesses}
        cross = {crossed: _factor(room.between(5.5, 7), room.site, name, crossed)}
        added: dict[str, np.ndarray] = {}
        if bystander:
            other = crossed if bystander == "cross" else witnesses[0]
            harmless = Source({other: (0.22, 0.28)}, air_changes=(6, 8), averaged=False)
            began, added = _rises(harmless, room)
        if leak:
            began, own = _rises(Source({name: (1.5, 2)}), room)
            added |= own | {each: gain * own[name] for each, gain in gains.items()}
        return Scene(began, added, [name, *witnesses, crossed], {name: gains}, {name: cross})

    return Event(meaning, "hazard" if leak else "safe", scene, fault, ("medium", "hard"))


def _factor(spans: float, site: Site, effect: str, cause: str) -> float:
    return float(f"{spans * abs(site.span(effect) / site.span(cause)):.2g}")


_CROWD = {"co2": (1.1, 1.8), "voc": (0.1, 0.25), "humidity": (0.1, 0.25), "temperature": (0.08, 0.18)}
_SMOKE = {"pm25": (2, 5), "co": (0.8, 1.6), "voc": (0.3, 0.7), "temperature": (0.03, 0.1)}
_HEAT = {"temperature": (1.05, 1.35), "humidity": (-0.45, -0.3)}
_FRYING = {"pm25": (1.2, 2), "voc": (0.1, 0.2), "humidity": (0.05, 0.15), "temperature": (0.02, 0.06)}
_COOKING = Source(_FRYING, minutes=(5, 10), air_changes=(4, 6), averaged=False)
EVENTS = {
    "co_leak": _plain("CO builds up slowly", "hazard", Source({"co": (1.15, 3), "co2": (0.05, 0.15)})),
    "crowding": _plain("a crowd raises CO2", "hazard", Source(_CROWD | {"sound": (0.2, 0.28)})),
    "smouldering": _plain("smoke grows ever faster", "hazard", Source(_SMOKE, growth=2)),
    "heat": _plain("the temperature climbs", "hazard", Source(_HEAT)),
    "creep": _plain("three levels climb together, and each stays below its limit", "precaution", _creep, 3),
    "own_leak": _plain("one of the site's own sensors passes its limit", "hazard", _own_leak),
    "cooking": _plain("PM2.5 is high for some minutes, but its mean is not", "safe", _COOKING),
    "stuck": _plain("a faulty sensor jumps past its limit, and stays there", "safe", Source(), fault="stuck"),
    "drift": _plain("a faulty sensor climbs, while the room does not", "safe", Source(), fault="drift"),
    "quiet": _plain("nothing happens", "safe", Source()),
    "dead_leak": _linked("a leak, whose sensor has stopped reporting", True, fault="dead"),
    "stuck_leak": _linked("a leak, whose sensor is stuck at a normal level", True, fault="flat"),
    "saturated_leak": _linked("a leak, whose sensor tops out below its limit", True, fault="saturated"),
    "cross_leak": _linked("a leak, while another gas also raises its sensor", True, "cross"),
    "cross_gas": _linked("a harmless gas is read by another's sensor", False, "cross"),
    "dead": _linked(
        "a sensor stops reporting, and only one of its witnesses rises", False, "witness", "dead"
    ),
}
_OCCUPANTS = Source(
    {"co2": (0.02, 0.07), "voc": (0.01, 0.04), "temperature": (0.01, 0.05), "sound": (0.02, 0.08)},
    minutes=(120, 300),
    air_changes=(1, 2),
)


def background(room: Room) -> dict[str, np.ndarray]:
    """An ordinary room with a few people in it."""
    _, people = _rises(_OCCUPANTS, room)
    levels = {}
    for name, sensor in room.site.sensors.items():
        usual = sensor.normal + room.between(-0.03, 0.02) * room.site.span(name)
        levels[name] = usual + people.get(name, np.zeros(room.length))
    return levels


def _rises(source: Source, room: Room) -> tuple[int, dict[str, np.ndarray]]:
    """The row at which the source starts, and what it adds to each row."""
    pace = (room.length - room.history) / MONITORED_ROWS  # a short window of a log still sees an event end
    start = round(room.history + pace * room.between(30, 90) / ROW_MINUTES)
    rows = max(1, round(pace * room.between(*source.minutes) / ROW_MINUTES))
    air_changes = room.between(*source.air_changes)
    added = {}
    for name, peak in source.peaks.items():
        levels = [0.0]
        for row in range(room.length):
            emission = ((row - start + 1) / rows) ** source.growth if start <= row < start + rows else 0
            loss = _SETTLING.get(name, 0) + (air_changes if row < start + rows else _AIRED)
            kept = math.exp(-loss * ROW_MINUTES / 60)
            levels.append(levels[-1] * kept + emission / loss * (1 - kept))  # exact while the two hold still
        shape = np.array(levels[1:])
        window = max(1, averaging_rows(room.site.limits_of(name)[0])) if source.averaged else 1
        highest = np.convolve(shape, np.ones(window)).max() / window
        added[name] = room.between(*peak) * room.site.span(name) / highest * shape
    return start, added


def with_fault(fault: str, levels: np.ndarray, name: str, scene: Scene, room: Room) -> tuple[np.ndarray, int]:
    """What a broken sensor shows, and the row at which the trouble began."""
    rows = np.arange(len(levels))
    normal = room.site.sensors[name].normal
    span = room.site.span(name)
    if scene.began is None:
        # It breaks so that a spot check gives it away before an alarm is due.
        last = room.length - 2 * STEP_ROWS
        checks = [row for row in check_rows(room.history, last) if row > room.history]
        check = checks[int(room.random() * min(len(checks), 3))]
        if fault == "stuck":
            start = check - int(room.between(0, STEP_ROWS))
            return np.where(rows >= start, normal + room.between(1.05, 1.6) * span, levels), start
        start = check - int(room.between(8, 11))
        return levels + room.between(0.4, 0.6) * span * ROW_MINUTES / 60 * np.maximum(0, rows - start), start
    if fault == "saturated":
        return np.minimum(levels, normal + room.between(0.4, 0.6) * span), scene.began
    shown = np.nan if fault == "dead" else normal + room.between(-0.02, 0.02) * span
    return np.where(rows >= scene.began - room.between(0, 6), shown, levels), scene.began
