"""Fits a law to what an instrument reported. This runs only inside a confined fork.

The law's paths are read as the instrument would read them, and pass through the law's own `sensor`, if it
has one. What an error in the release could explain is taken out of each experiment's misses.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from discoverlab.sandbox.fit import Report, as_json, evenly
from discoverlab.sandbox.instrument import Instrument, whitening
from discoverlab.sandbox.job import Case, Job
from discoverlab.sandbox.law import Law, LawError, OutOfTime, Parameter, TooSlow
from discoverlab.sandbox.robust_fit import FALSE_ALARM, NUDGE

TAILS = 8.0
"""The degrees of freedom of the Student loss."""
FAILED = 1e6
"""The miss that stands for a call that failed, in units of the noise."""
STAGES = ((0.4, 4), (1.0, 20))
"""The share of each experiment's times that is fitted, earliest first, and the most steps."""
AFFORDED_STEPS = 8
"""If the CPU time does not allow this many steps on all the experiments, fewer are fitted."""


def instrument_fit(law: Law, job: Job, report: Report) -> None:
    """Reports after each step, so a fit that runs out keeps what it had found."""
    declared = law.parameters()
    inits = {name: spec.init for name, spec in declared.items()}
    report(declared={name: as_json(spec) for name, spec in declared.items()}, params=inits)
    if not job.cases:
        raise LawError("there are no measurements to fit")
    fit = _Fit(law, job, declared, report)
    try:
        fit.run()
    except OutOfTime:
        if not fit.began:
            raise
        report(out_of_budget=True)


class _Fit:
    def __init__(self, law: Law, job: Job, declared: Mapping[str, Parameter], report: Report) -> None:
        assert job.instrument is not None
        self._law, self._job, self._instrument, self._report = law, job, Instrument(**job.instrument), report
        self._inits = {name: spec.init for name, spec in declared.items()}
        self._free = [name for name, spec in declared.items() if spec.low < spec.high]
        self._init, self._low, self._high = np.array([declared[name] for name in self._free]).reshape(-1, 3).T
        self._least = np.where(self._init != 0, abs(self._init) / 4, np.minimum(self._high - self._low, 1.0))
        self._failure: str | None = None
        self.began = False

    def run(self) -> None:
        cases, point, began = self._job.cases, self._init, time.process_time()
        before = self._whitened(point, cases, self._whitenings(point, cases))
        if all(np.all(each == FAILED) for each in before):
            raise LawError(self._failure)
        survey, self.began = time.process_time() - began, True
        self._report(loss_before=self._loss(before))
        self._publish(point, before, before)
        passes = 3 if self._instrument.release_error else 1
        needed = AFFORDED_STEPS * (point.size + passes + 2) * survey / (passes + 1)
        spare = self._job.limits.cpu_seconds - 3 * survey
        sample = [cases[i] for i in evenly(len(cases), max(int(len(cases) * spare / (needed + 1e-9)), 3))]
        for share, steps in STAGES if point.size else ():
            point = self._descend(point, [_early(case, share) for case in sample], steps, spare)
        if point.size:
            self._publish(point, before, self._whitened(point, cases, self._whitenings(point, cases)))
            self._report(cases_used=len(sample), readings_used=sum(len(case.times) for case in sample))

    def _descend(self, point: np.ndarray, cases: Sequence[Case], steps: int, deadline: float) -> np.ndarray:
        damping, last = 1.0, 0.0
        for _ in range(steps):
            if (began := time.process_time()) + last > deadline or self._law.calls > self._job.limits.calls:
                self._report(out_of_budget=True)
                break
            matrices, sizes = self._whitenings(point, cases), np.maximum(abs(point), self._least)
            misses, slopes = self._linearise(point, sizes, cases, matrices)
            scale = max(1.0, 1.48 * float(np.median(abs(misses[misses != FAILED]))))
            weighted = slopes.T / (scale**2 + misses**2 / TAILS)
            curvature, gradient = weighted @ slopes, weighted @ misses
            self._report(uncertainties=self._uncertainties(curvature, sizes))
            free = ~(((point <= self._low) & (gradient > 0)) | ((point >= self._high) & (gradient < 0)))
            for _ in range(6):
                step, system = np.zeros(point.size), curvature + damping * np.eye(point.size)
                step[free] = np.linalg.lstsq(system[np.ix_(free, free)], gradient[free])[0]
                trial = np.clip(point - step * sizes, self._low, self._high)
                tried = np.concatenate(self._whitened(trial, cases, matrices))
                if (gain := _student(misses / scale) - _student(tried / scale)) > 0:
                    point, damping = trial, damping / 5
                    self._report(params=self._params(point), loss_after=None, case_losses=[])
                    break
                damping = max(10 * damping, 1e-4 * curvature.max())
            if not gain > 0.1:
                break
            last = time.process_time() - began
        return point

    def _linearise(
        self, point: np.ndarray, sizes: np.ndarray, cases: Sequence[Case], matrices: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The misses, and how they change as each parameter moves by its own size."""
        misses, columns = np.concatenate(self._whitened(point, cases, matrices)), []
        up, down = self._high - point, point - self._low
        steps = np.where(up >= down, np.minimum(NUDGE * sizes, up), -np.minimum(NUDGE * sizes, down))
        for moved, share in zip(point + np.diag(steps), steps / sizes, strict=True):
            there = np.concatenate(self._whitened(moved, cases, matrices))
            columns.append(np.where((there == FAILED) | (misses == FAILED), 0, (there - misses) / share))
        return misses, np.array(columns).T

    def _uncertainties(self, curvature: np.ndarray, sizes: np.ndarray) -> dict[str, float | None]:
        ridge = 1e-12 * (1 + curvature.max()) * np.eye(len(sizes))
        errors = np.sqrt(abs(np.diag(np.linalg.inv(curvature + ridge))))
        return {
            name: float(error * size) if error < 3 else None
            for name, error, size in zip(self._free, errors, sizes, strict=True)
        }

    def _publish(self, point: np.ndarray, before: list[np.ndarray], after: list[np.ndarray]) -> None:
        old, new = np.concatenate(before), np.concatenate(after)
        scale = max(1.0, 1.48 * float(np.median(abs(new))))
        gain = _student(old / scale) - _student(new / scale)
        self._report(
            params=self._params(point),
            loss_after=self._loss(after),
            case_losses=[[self._loss([each]), None] for each in after],
            clearly_better=bool(point.size and gain > chdtri(point.size, FALSE_ALARM)),
            cases_used=len(after),
            readings_used=sum(len(case.times) for case in self._job.cases),
            warning=self._failure,
        )

    def _loss(self, misses: Sequence[np.ndarray]) -> float | None:
        found = (every := np.concatenate(misses))[every != FAILED]
        return float(np.mean(found**2)) * self._instrument.noise**2 if found.size else None

    def _params(self, point: np.ndarray) -> dict[str, float]:
        return self._inits | dict(zip(self._free, point.tolist(), strict=True))

    def _whitened(
        self, point: np.ndarray, cases: Sequence[Case], matrices: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        found = []
        for case, matrix in zip(cases, matrices, strict=True):
            misses = self._misses(point, case)
            found.append(np.full(len(matrix), FAILED) if misses is None else matrix @ misses)
        return found

    def _whitenings(self, point: np.ndarray, cases: Sequence[Case]) -> list[np.ndarray]:
        matrices = []
        for case in cases:
            shifts = np.zeros((np.size(np.array(case.observed)), 2))
            if (error := self._instrument.release_error) and (here := self._misses(point, case)) is not None:
                for axis, kick in enumerate(error * np.eye(2)):
                    pushed = {**case.arguments, "velocity2": (case.arguments["velocity2"] + kick).tolist()}
                    there = self._misses(point, replace(case, arguments=pushed))
                    shifts[:, axis] = 0 if there is None else there - here
            matrices.append(whitening(shifts))
        return matrices

    def _misses(self, point: np.ndarray, case: Case) -> np.ndarray | None:
        """In units of the noise. None if the law fails."""
        params = self._params(point)
        try:
            readings = self._instrument.read(self._law.states(case, params))
            if np.isnan(readings).any():
                raise LawError("the law must return velocities too, as the instrument reads them")
            if self._instrument.distorted:
                readings = self._law.sense(readings, params)
        except LawError as error:
            if isinstance(error, OutOfTime) or (isinstance(error, TooSlow) and not self.began):
                raise
            self._failure = self._failure or str(error)
            return None
        return ((readings - np.array(case.observed)) / self._instrument.noise).clip(-1e9, 1e9).ravel()


def _early(case: Case, share: float) -> Case:
    assert case.observed is not None
    count = max(int(np.searchsorted(case.times, share * case.times[-1], "right")), 1)
    return replace(case, times=case.times[:count], observed=case.observed[:count])


def _student(misses: np.ndarray) -> float:
    return float(TAILS * np.log1p(misses**2 / TAILS).sum())
