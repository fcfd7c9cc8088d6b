"""How far a law misses the readings, as a function of its parameters. It runs in the sandbox."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from discoverlab.sandbox.instrument import whitening
from discoverlab.sandbox.job import Case, FitJob
from discoverlab.sandbox.law import Law, LawError, OutOfTime, Parameter, TooSlow

RESTARTS = (0.5, 0.25, 0.75)
"""Where between its bounds a law is tried if it fails at its `init`."""


class Readings(NamedTuple):
    """Some of one case's readings, by index."""

    case: int
    rows: tuple[int, ...]


Sample = Sequence[Readings]


class OutOfBudget(Exception):
    pass


class Misses:
    """A point holds the free parameters, each in units of its `init`. No prediction is made twice."""

    def __init__(self, law: Law, job: FitJob) -> None:
        self.law = law
        self._job = job
        self._parameters = law.parameters()
        if job.held:
            values = {name: each.init for name, each in self._parameters.items()} | dict(job.params or {})
            self._parameters = {name: Parameter(value, value, value) for name, value in values.items()}
        self.declared = {name: each.as_json() for name, each in self._parameters.items()}
        self.free = [name for name, each in self._parameters.items() if each.low < each.high]
        init, self._low, self._high = np.reshape([self._parameters[name] for name in self.free], (-1, 3)).T
        self.units = np.where(init != 0, abs(init), np.minimum(self._high - self._low, 1.0))
        self.init = init / self.units
        self.low = self._low / self.units
        self.high = self._high / self.units
        self.failure: str | None = None
        """The law's first error."""
        self.seconds_a_case = 0.0
        """The CPU time of a prediction, in the latest pass over a sample."""
        self._observed = [np.array(case.observed, dtype=float) for case in job.cases]
        self._known: dict[tuple[bytes, Readings], np.ndarray] = {}
        self._whitenings: dict[Readings, np.ndarray] = {}
        self._hanging: set[int] = set()
        """Cases that were too slow at the `init`. They are not waited for again."""

    def params(self, point: np.ndarray) -> dict[str, float]:
        inits = {name: each.init for name, each in self._parameters.items()}
        values = np.clip(point * self.units, self._low, self._high).tolist()
        return inits | dict(zip(self.free, values, strict=True))

    def readings(self, cases: Sequence[int]) -> Sample:
        """All that can be fitted of these cases."""
        at_release = [self._job.cases[index] for index in cases if 0 in self._job.cases[index].times]
        time_zero = bool(at_release) and self._runs_at_time_zero(at_release[0])
        sample = []
        for index in cases:
            measured = np.isfinite(self._observed[index])
            usable = measured.any(axis=(1, 2)) if self._job.robust else measured.all(axis=(1, 2))
            if not time_zero:
                usable &= np.array(self._job.cases[index].times) > 0
            if usable.any():
                sample.append(Readings(index, tuple(np.flatnonzero(usable).tolist())))
        return sample

    def working_point(self, sample: Sample) -> np.ndarray:
        """The `init`, or failing that one of a few other points. Raises the law's error if none works."""
        low = np.where(np.isfinite(self.low), self.low, self.init - 1)
        high = np.where(np.isfinite(self.high), self.high, self.init + 1)
        for point in (self.init, *(low + share * (high - low) for share in RESTARTS)):
            if np.isfinite(self.at(point, sample)).any():
                return point
        raise LawError(self.failure or "the law returns nothing that was measured")

    def at(self, point: np.ndarray, sample: Sample) -> np.ndarray:
        """A row for each body at each time, and a column for each number that is read of it.

        NaN marks what was not measured or not returned, and infinity a case on which the law failed.
        """
        key = point.tobytes()
        if unknown := [readings for readings in sample if (key, readings) not in self._known]:
            self._evaluate(point, unknown)
        blocks = []
        for readings in sample:
            block = self._known[key, readings]
            if readings in self._whitenings and np.isfinite(block).all():
                block = (self._whitenings[readings] @ block.ravel()).reshape(block.shape)
            blocks.append(block)
        return np.concatenate(blocks)

    def slopes(self, point: np.ndarray, sample: Sample, nudge: float) -> np.ndarray:
        """The derivatives of `at`, along a last axis. They are 0 where the law fails on both sides."""
        here = self.at(point, sample)
        slopes = np.zeros((*here.shape, point.size))
        for index, value in enumerate(point):
            size = min(nudge * max(abs(value), 1.0), (self.high[index] - self.low[index]) / 2)
            for step in (size, -size):
                moved = point.copy()
                moved[index] += step
                if self.low[index] <= moved[index] <= self.high[index]:
                    slopes[..., index] = (self.at(moved, sample) - here) / step
                    if np.isfinite(slopes[..., index]).any():
                        break
        return np.nan_to_num(slopes, nan=0, posinf=0, neginf=0)

    def losses(self, misses: np.ndarray) -> list[float | None]:
        squares = np.nanmean(np.where(np.isfinite(misses), misses**2, np.nan), axis=0)
        return [loss if math.isfinite(loss) else None for loss in self._job.losses(squares.tolist())]

    def loss(self, point: np.ndarray, sample: Sample) -> float | None:
        """The one that is reported, which leaves out any velocities."""
        return self.losses(self.at(point, sample))[0]

    def case_losses(self, point: np.ndarray, sample: Sample) -> list[list[float | None]]:
        """For each of the job's cases, as far as the budget allows. Its last readings in the sample count."""
        losses: list[list[float | None]] = [[] for _ in self._job.cases]
        with suppress(OutOfBudget):
            for readings in sample:
                self.allow_for_release(point, [readings])
                losses[readings.case] = self.losses(self.at(point, [readings]))
        return losses

    def allow_for_release(self, point: np.ndarray, sample: Sample) -> None:
        """From now on, takes out of each case's misses what an error in its release could explain."""
        instrument = self._job.instrument
        if instrument is None or not instrument.release_error:
            return
        self.at(point, sample)
        for readings in sample:
            case = self._job.cases[readings.case]
            shifts = []
            for kick in instrument.release_error * np.eye(2):
                velocity = (case.arguments["velocity2"] + kick).tolist()
                pushed = replace(case, arguments={**case.arguments, "velocity2": velocity})
                there = self._misses(point, readings, pushed)
                shifts.append((there - self._known[point.tobytes(), readings]) / self._job.noise)
            self._whitenings[readings] = whitening(np.reshape(shifts, (2, -1)).T)

    def _evaluate(self, point: np.ndarray, sample: Sample) -> None:
        if self.law.calls >= self._job.limits.calls:
            raise OutOfBudget
        began = time.process_time()
        lost = False
        for readings in sample:
            if lost:
                found = self._failed(readings)
            else:
                found = self._misses(point, readings, self._job.cases[readings.case])
            self._known[point.tobytes(), readings] = found
            # A plain fit has no use for a point at which any case fails.
            lost = not self._job.robust and np.isinf(found).any()
        if lost:
            self._known |= {(point.tobytes(), readings): self._failed(readings) for readings in sample}
        self.seconds_a_case = (time.process_time() - began) / len(sample)

    def _misses(self, point: np.ndarray, readings: Readings, case: Case) -> np.ndarray:
        if readings.case in self._hanging:
            return self._failed(readings)
        rows = list(readings.rows)
        try:
            predicted = self._read(replace(case, times=[case.times[row] for row in rows]), self.params(point))
        except OutOfTime:
            if not self._known:
                raise
            raise OutOfBudget from None
        except LawError as error:
            self.failure = self.failure or str(error)
            if isinstance(error, TooSlow) and np.array_equal(point, self.init):
                self._hanging.add(readings.case)
            return self._failed(readings)
        return (predicted - self._observed[readings.case][rows]).reshape(-1, len(self._job.noise))

    def _failed(self, readings: Readings) -> np.ndarray:
        bodies = self._job.cases[readings.case].bodies
        return np.full((len(readings.rows) * bodies, len(self._job.noise)), np.inf)

    def _read(self, case: Case, params: Mapping[str, float]) -> np.ndarray:
        """What would be read of the law's motion: times × bodies × numbers."""
        states = self.law.states(case, params)
        if not states.size:
            raise LawError("the law must return its readings to be fitted")
        if np.nanmax(abs(states)) > 1e50:
            raise LawError("the law's positions are too large to compare with the data")
        instrument = self._job.instrument
        if instrument is None:
            return states[..., : len(self._job.noise)]
        readings = instrument.read(states)
        if np.isnan(readings).any():
            raise LawError("the law must return velocities too, as the instrument reads them")
        return self.law.sense(readings, params) if instrument.distorted else readings

    def _runs_at_time_zero(self, case: Case) -> bool:
        """Many a sound law divides by its duration. Time 0 says nothing of it, so it can be spared that."""
        try:
            self.law.states(replace(case, times=[0.0]), self.params(self.init))
        except TooSlow:
            raise
        except LawError:
            return False
        return True
