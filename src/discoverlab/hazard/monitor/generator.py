"""Makes streams: an event laid over a simulated room, or over a window of a user's log."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np

from discoverlab.hazard.data.quantities import possible
from discoverlab.hazard.monitor import events
from discoverlab.hazard.monitor.events import EVENTS, Room
from discoverlab.hazard.monitor.key import stream_keys
from discoverlab.hazard.monitor.scoring import WEIGHTS, mark
from discoverlab.hazard.monitor.stream import HOUR_ROWS, MONITORED_ROWS, Stream, check_rows
from discoverlab.hazard.sensors import Sensor, Site, decimals
from discoverlab.hazard.terms import VERDICTS

CHECK_HOURS = {"easy": 1, "medium": 3, "hard": 0}
"""By difficulty, the time between spot checks. A hard stream has none."""
_NOISE = 0.006
"""The standard deviation of a reading, as a share of the way from normal to the limit."""
_GAIN_NOISE = 0.015
"""And as a share of the rise above normal."""
_ATTEMPTS = 30


@dataclass(frozen=True)
class Window:
    """A stretch of a log, in rows of five minutes, with NaN for a gap. Its fields are as in a `Stream`."""

    start: datetime
    history: int
    length: int
    levels: dict[str, np.ndarray] = field(default_factory=dict)
    extremes: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    """By sensor and column."""
    off_scale: dict[str, list[int]] = field(default_factory=dict)


def make_stream(
    kind: str, difficulty: str, number: int, seed: int, site: Site, log: Window | None = None
) -> Stream:
    """It depends only on these arguments, so more streams keep the earlier ones.

    Draws are repeated until the key says what the event is meant to show. Where a log or a user's rules leave
    no such draw, the last one stands: the key, and not the event's name, says what is right.
    """
    rows = (log.history, log.length) if log else (HOUR_ROWS, HOUR_ROWS + MONITORED_ROWS)
    room = Room(f"{seed}/{kind}/{difficulty}/{number}", site, *rows)
    event = EVENTS[kind]
    for _ in range(1 if log else _ATTEMPTS):
        start = datetime(2026, 1, 5, 6, 5) + timedelta(hours=int(room.between(0, 8)))
        stream = _draw(event, number, room, log or Window(start, *rows), CHECK_HOURS[difficulty])
        keys = stream_keys(stream)
        worst = min((key.exposure.verdict for key in keys), key=VERDICTS.index)
        tempts = kind in ("cooking", "quiet") and any(key.may_warn for key in keys)
        if worst == event.verdict and not tempts:
            break
    counts = mark([None] * len(keys), keys)
    labels = {"event": kind, "difficulty": difficulty, "expected_verdict": worst}
    return replace(stream, labels=labels | {f"key_{name}": counts[name] for name in WEIGHTS})


def _draw(event: events.Event, number: int, room: Room, window: Window, check_hours: int) -> Stream:
    site = room.site
    length = room.length
    logged = window.levels
    usual = events.background(room) | logged
    scene = event.scene(room, number)
    # A sensor that the event needs, and the log lacks, is simulated.
    names = [name for name in site.sensors if not logged or name in logged or name in scene.needed]
    measured = {}
    checked = {}
    for name in names:
        rise = scene.added.get(name, np.zeros(length))
        steady_noise = 0 if name in logged else _NOISE * site.span(name)  # a log has its own
        noise = np.hypot(steady_noise, _GAIN_NOISE * rise)
        lowest = 0 if name not in logged and site.sensors[name].normal >= 0 else -np.inf
        measured[name] = np.maximum(usual[name] + rise + noise * room.gauss(length), lowest)
        checked[name] = np.maximum(usual[name] + rise + noise * room.gauss(length), lowest)
    for name, others in scene.cross.items():
        for other, factor in others.items():
            measured[name] += factor * np.fmax(measured[other] - site.sensors[other].normal, 0)
    began = scene.began
    broken = None
    if event.fault:
        broken = next(iter(scene.witnesses), names[(number - 1) % len(names)])
        measured[broken], began = events.with_fault(event.fault, measured[broken], broken, scene, room)
    rows = list(check_rows(room.history, length, check_hours))
    extremes = {
        column: _shown(measured[name] + (0 if name == broken else levels - logged[name]), site.sensors[name])
        for (name, column), levels in window.extremes.items()
    }
    return Stream(
        site,
        window.start,
        room.history,
        {name: _shown(measured[name], site.sensors[name]) for name in names},
        {name: _shown(checked[name][rows], site.sensors[name]) for name in names},
        check_hours,
        extremes,
        {name: signs for name, signs in window.off_scale.items() if name != broken},
        scene.witnesses,
        scene.cross,
        began,
    )


def _shown(levels: np.ndarray, sensor: Sensor) -> list[float | None]:
    rounded = np.round(np.clip(levels, *possible(sensor)), decimals(sensor)) + 0.0
    return [level if level == level else None for level in rounded.tolist()]
