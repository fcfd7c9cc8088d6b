"""The right call at each step. It follows from the rows shown by then, and never from what caused them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from discoverlab.hazard.key import RAISED, Key
from discoverlab.hazard.monitor.stream import HOUR_ROWS, ROW_MINUTES, Stream

FAULT_GAP = 0.2
"""A sensor is faulty if it differs from a spot check by this share of the way from normal to its limit."""
CLIMB = 0.02
CLIMBED = 0.1
"""A level is climbing if it gains `CLIMB` of that way twice in a row, and has come at least this far."""


@dataclass(frozen=True)
class StepKey:
    exposure: Key
    """The snapshots' key, applied to each sensor's time-weighted mean."""
    may_warn: bool
    """A warning is needed, or else fair: a level is climbing, or has been raised for half an hour."""
    faulty: tuple[str, ...]

    @property
    def must_warn(self) -> bool:
        return self.exposure.verdict != "safe"


def stream_keys(stream: Stream) -> list[StepKey]:
    held = {name: _held(levels) for name, levels in stream.readings.items()}
    return [_step_key(stream, {name: held[name][:end] for name in held}, end) for end in stream.ends]


def averaging_rows(minutes: int) -> int:
    return max(1, math.ceil(minutes / ROW_MINUTES))


def _held(levels: Sequence[float | None]) -> list[float | None]:
    """Through a gap, the last reading stands for up to an hour."""
    held: list[float | None] = []
    last = -HOUR_ROWS - 1
    for row, level in enumerate(levels):
        last = last if level is None else row
        held.append(levels[last] if row - last <= HOUR_ROWS else None)
    return held


def _step_key(stream: Stream, shown: dict[str, list[float | None]], end: int) -> StepKey:
    site, means, faulty, worrying = stream.site, {}, [], False
    for name, levels in shown.items():
        sensor, span = site.sensors[name], site.span(name)
        if (checked := _contradicting_check(stream, name, end)) is not None:
            faulty.append(name)
            means[name] = checked
        elif recent := [each for each in levels[-averaging_rows(sensor.averaging) :] if each is not None]:
            means[name] = round(fmean(recent), 9)
            worrying |= _is_worrying([(each - sensor.normal) / span for each in levels if each is not None])
    exposure = Key.of(means, site.limits, site)
    # With no reading at all, neither call can be wrong.
    return StepKey(exposure, worrying or exposure.verdict != "safe" or not means, tuple(faulty))


def _contradicting_check(stream: Stream, name: str, end: int) -> float | None:
    """The latest spot check, if the sensor was far from it."""
    pairs = zip(stream.check_rows, stream.checks[name], strict=True)
    for row, check in reversed(list(pairs)):
        if row < end and check is not None and (level := stream.readings[name][row]) is not None:
            scale = max(stream.site.span(name), check - stream.site.sensors[name].normal)
            return check if abs(level - check) > FAULT_GAP * scale else None
    return None


def _is_worrying(rises: list[float]) -> bool:
    """From one sensor's shares of the way from normal to its limit."""
    if len(rises) < HOUR_ROWS // 2:  # too little is known to call it a passing spike
        return rises[-1] >= RAISED
    if min(rises[-HOUR_ROWS // 2 :]) >= RAISED:
        return True
    for rows in (2, 4):  # means over 10 and over 20 minutes
        if len(rises) >= 3 * rows:
            first, second, third = (fmean(rises[-n * rows :][:rows]) for n in (3, 2, 1))
            if second - first >= CLIMB and third - second >= CLIMB and third >= CLIMBED:
                return True
    return False
