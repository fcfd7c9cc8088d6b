"""Fits a law's parameters by least squares on its residuals. This runs only inside a confined fork."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from discoverlab.sandbox.job import Case, Job
from discoverlab.sandbox.law import Law, LawError, OutOfTime, Parameter, TooSlow

Report = Callable[..., None]
STEP = 1e-6
"""Of the finite differences, relative to a parameter's size."""
TOLERANCE = 1e-4
"""The fit ends when a step gains less than this share of the loss."""
RESTARTS = (0.5, 0.25, 0.75)
"""Where between its bounds a law is tried if it fails at its `init`."""


class _OutOfBudget(Exception):
    pass


def fit(law: Law, job: Job, report: Report) -> None:
    """Reports each better point as it is found."""
    declared = law.parameters()
    usable = [case for case in job.cases if law.takes_start_time or not case.start_time]
    cases = training_cases(usable, job.sample)
    inits = {name: spec.init for name, spec in declared.items()}
    report(declared={name: as_json(spec) for name, spec in declared.items()}, params=inits)
    if any(0 in case.times for case in cases) and not _runs_at_time_zero(law, cases[0], inits):
        cases = training_cases(usable, job.sample, time_zero=False)
    report(cases_used=len(cases), cases_left_out=len(job.cases) - len(usable))
    if not cases:
        raise LawError("there are no measurements to fit")
    problem = _Problem(law, cases, declared, job.limits.calls, report)
    try:
        start = problem.first_point()
        if start.size:
            _descend(problem, start)
            if problem.improves(leap := problem.leap(start)):
                _descend(problem, leap)
    except _OutOfBudget:
        report(out_of_budget=True)


def _descend(problem: "_Problem", start: np.ndarray) -> None:
    least_squares(
        problem.residuals, start, problem.jacobian, (problem.low, problem.high),
        method="dogbox", x_scale=1.0, ftol=TOLERANCE, xtol=1e-8, gtol=None, max_nfev=100,
    )  # fmt: skip


def training_cases(
    cases: Sequence[Case], sample: tuple[int, int] | None, time_zero: bool = True
) -> list[Case]:
    """The sampled cases and times, less any measurements that are not finite."""
    most_cases, most_times = sample or (None, None)
    chosen = []
    for case in (cases[index] for index in evenly(len(cases), most_cases)):
        observed = np.array(case.observed, dtype=float)
        rows = evenly(len(case.times), most_times)
        rows = [
            row for row in rows if (time_zero or case.times[row] > 0) and np.isfinite(observed[row]).all()
        ]
        if rows:
            chosen.append(replace(case, times=[case.times[r] for r in rows], observed=list(observed[rows])))
    return chosen


def _runs_at_time_zero(law: Law, case: Case, params: Mapping[str, float]) -> bool:
    """Many a sound law divides by its duration. Time 0 says nothing of it, so it can be spared that."""
    try:
        law.path(replace(case, times=[0.0]), params)
    except TooSlow:
        raise
    except LawError:
        return False
    return True


def evenly(count: int, most: int | None) -> list[int]:
    if most is None or count <= most:
        return list(range(count))
    return [int(index) for index in np.linspace(0, count - 1, most).round()]


def as_json(spec: Parameter) -> dict[str, object]:
    return {"init": spec.init, "bounds": [end if math.isfinite(end) else None for end in spec[1:]]}


class _Problem:
    """The residuals as a function of the free parameters, each in units of its own size."""

    def __init__(
        self, law: Law, cases: Sequence[Case], declared: Mapping[str, Parameter], calls: int, report: Report
    ) -> None:
        self._law, self._cases, self._calls, self._report = law, cases, calls, report
        self._inits = {name: spec.init for name, spec in declared.items()}
        self._free = [name for name, spec in declared.items() if spec.low < spec.high]
        init, self._low, self._high = np.array([declared[name] for name in self._free]).reshape(-1, 3).T
        self._scale = np.where(init != 0, abs(init), np.minimum(self._high - self._low, 1.0))
        self.init, self.low, self.high = init / self._scale, self._low / self._scale, self._high / self._scale
        self._observed = np.concatenate([np.ravel(np.array(case.observed)) for case in cases])
        self._known: dict[bytes, np.ndarray] = {}
        self._best = math.inf

    def first_point(self) -> np.ndarray:
        """The `init`, or failing that one of a few other points. Raises the law's error if none works."""
        try:
            self._evaluate(self.init)
            self._report(loss_before=self._best)
            return self.init
        except TooSlow:
            raise
        except LawError:
            for point in self._restarts():
                if np.isfinite(self.residuals(point)).all():
                    return point
            raise

    def _restarts(self) -> Iterator[np.ndarray]:
        low = np.where(np.isfinite(self.low), self.low, self.init - 1)
        high = np.where(np.isfinite(self.high), self.high, self.init + 1)
        return (low + share * (high - low) for share in RESTARTS if self._free)

    def leap(self, point: np.ndarray) -> np.ndarray:
        """A whole step down the gradient, as L-BFGS-B begins. It can clear a dip that holds short steps."""
        slope = 4 * self.jacobian(point).T @ self.residuals(point) / self._observed.size
        return np.clip(point - slope / self._scale**2, self.low, self.high)

    def improves(self, point: np.ndarray) -> bool:
        before = self._best
        self.residuals(point)
        return self._best < before

    def residuals(self, point: np.ndarray) -> np.ndarray:
        """Infinite where the law fails, which makes the solver take a shorter step."""
        if point.tobytes() in self._known:
            return self._known[point.tobytes()]
        if self._law.calls >= self._calls:
            raise _OutOfBudget
        try:
            return self._evaluate(point)
        except OutOfTime:
            if self._best == math.inf:
                raise
            raise _OutOfBudget from None
        except LawError:
            return np.full_like(self._observed, np.inf)

    def jacobian(self, point: np.ndarray) -> np.ndarray:
        here = self.residuals(point)
        columns = np.zeros((here.size, point.size))
        if self._cornered(point):
            return columns
        for index, value in enumerate(point):
            size = min(STEP * max(abs(value), 1.0), (self.high[index] - self.low[index]) / 2)
            for step in (size, -size):
                moved = point.copy()
                moved[index] += step
                if self.low[index] <= moved[index] <= self.high[index]:
                    there = self.residuals(moved)
                    if np.isfinite(there).all():
                        columns[:, index] = (there - here) / step
                        break
        return columns

    def _cornered(self, point: np.ndarray) -> bool:
        """Whether every parameter presses on a bound. Each case's last time, which tells most, decides."""
        inward = (point == self.low).astype(float) - (point == self.high)
        if not inward.all():
            return False
        ends = np.cumsum([np.size(case.observed) for case in self._cases])  # type: ignore[arg-type]
        here = sum(
            np.sum(self.residuals(point)[end - 2 * case.bodies : end] ** 2)
            for end, case in zip(ends, self._cases, strict=True)
        )
        steps = np.diag(inward * STEP * np.maximum(abs(point), 1.0))
        return all(self._last_squares(point + step) > here for step in steps)

    def _last_squares(self, point: np.ndarray) -> float:
        total = 0.0
        for case in self._cases:
            try:
                last = self._law.path(replace(case, times=case.times[-1:]), self._params(point))
            except LawError:
                return math.nan
            total += np.sum((last - np.array(case.observed)[-1]) ** 2)
        return total

    def _params(self, point: np.ndarray) -> dict[str, float]:
        values = np.clip(point * self._scale, self._low, self._high).tolist()
        return {**self._inits, **dict(zip(self._free, values, strict=True))}

    def _evaluate(self, point: np.ndarray) -> np.ndarray:
        params = self._params(point)
        predicted = np.concatenate([self._law.path(case, params).ravel() for case in self._cases])
        residuals = predicted - self._observed
        loss = 2 * float(np.mean(residuals**2))  # the mean squared distance in the plane
        if not math.isfinite(loss):
            raise LawError("the law's positions are too large to compare with the data")
        if loss < self._best:
            self._best = loss
            self._report(params=params, loss_after=loss, calls=self._law.calls)
        self._known[point.tobytes()] = residuals
        return residuals
