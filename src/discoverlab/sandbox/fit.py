"""Fits a law's parameters with SciPy's `least_squares`. This runs only inside a confined fork.

A plain fit minimises the squared misses. A robust fit weighs each reading by its noise, discounts outliers,
and goes through stages: from the early times of a few experiments, where wrong constants have not yet put
a path out of phase, to all the data.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import least_squares
from scipy.special import chdtri, ndtri

from discoverlab.sandbox.job import FitJob
from discoverlab.sandbox.law import Law, LawError
from discoverlab.sandbox.misses import Misses, OutOfBudget, Readings, Sample

Report = Callable[..., None]
T = TypeVar("T")

PLAIN_NUDGE = 1e-6
ROBUST_NUDGE = 1e-3
"""Of the finite differences, relative to a parameter's size. The larger does not see a law's own steps."""
TAILS = 4.0
"""The degrees of freedom of the Student loss."""
FAILED = 1e6
"""The miss that stands for a call that failed, in units of the noise."""
FALSE_ALARM = 1e-4
"""How often noise alone may make a fit look clearly better than right constants."""
OTHER_STARTS = 6


class _Stage(NamedTuple):
    cases: int | None
    times: int | None
    """Of each case. None is all."""
    horizon: float
    """The share of each case's times that they are picked from, earliest first."""
    doubt: float
    """How wrong the parameters may still be. Readings that this would throw far off count for less."""


_FIRST_STAGES = (_Stage(9, 2, 0.06, 0.1), _Stage(9, 2, 0.25, 0.05), _Stage(9, 3, 0.5, 0.02))
_SURVEY = _Stage(9, 5, 1.0, 0.005)
_LAST_STAGES = (_Stage(24, 6, 1.0, 0.002), _Stage(None, None, 1.0, 0.002))


def fit(law: Law, job: FitJob, report: Report) -> None:
    """Reports as it goes, so a fit that runs out or is killed keeps what it had found."""
    misses = Misses(law, job)
    report(declared=misses.declared, params=misses.params(misses.init))
    if job.held:
        report(case_losses=misses.case_losses(misses.init, misses.readings(range(len(job.cases)))))
        return
    usable = [index for index, case in enumerate(job.cases) if law.takes_start_time or not case.start_time]
    report(cases_left_out=len(job.cases) - len(usable))
    most_cases, most_times = job.sample or (None, None)
    sample = misses.readings(_evenly(usable, most_cases))
    sample = [Readings(case, _evenly(rows, most_times)) for case, rows in sample]
    if not sample:
        raise LawError("there are no measurements to fit")
    try:
        if job.robust:
            _RobustFit(misses, job, sample, report).run()
        else:
            _fit_plainly(misses, sample, report)
    except OutOfBudget:
        report(out_of_budget=True)


def _evenly(items: Sequence[T], most: int | None) -> tuple[T, ...]:
    if most is None or len(items) <= most:
        return tuple(items)
    return tuple(items[int(index)] for index in np.linspace(0, len(items) - 1, most).round())


def _fit_plainly(misses: Misses, sample: Sample, report: Report) -> None:
    best = math.inf

    def residuals(point: np.ndarray) -> np.ndarray:
        """Infinite where the law fails, which makes the solver take a shorter step."""
        nonlocal best
        found = misses.at(point, sample)
        loss = misses.losses(found)[0]
        if loss is not None and loss < best:
            best = loss
            report(params=misses.params(point), loss_after=loss)
        return found.ravel()

    def jacobian(point: np.ndarray) -> np.ndarray:
        return misses.slopes(point, sample, PLAIN_NUDGE).reshape(-1, point.size)

    def descend(start: np.ndarray) -> None:
        bounds = misses.low, misses.high
        least_squares(residuals, start, jacobian, bounds, "dogbox", ftol=1e-4, gtol=None, max_nfev=100)

    report(cases_used=len(sample))
    start = misses.working_point(sample)
    first = residuals(start)
    report(loss_before=misses.loss(misses.init, sample))
    if not start.size:
        return
    descend(start)
    # One whole step down the gradient, as L-BFGS-B begins, can clear a dip that holds short steps.
    gradient = 4 * jacobian(start).T @ first / first.size
    leap = np.clip(start - gradient / misses.units**2, misses.low, misses.high)
    settled = best
    residuals(leap)
    if best < settled:
        descend(leap)


class _RobustFit:
    def __init__(self, misses: Misses, job: FitJob, everything: Sample, report: Report) -> None:
        self._misses = misses
        self._job = job
        self._everything = everything
        self._report = report
        self._noise = np.array(job.noise)
        self._point = misses.init
        self._errors = np.full(misses.init.size, np.inf)

    def run(self) -> None:
        survey = self._sample(_SURVEY)
        self._point = self._misses.working_point(survey)
        try:
            for stage in (*_FIRST_STAGES, _SURVEY):
                self._fit_stage(stage)
            self._try_other_starts(survey)
            for stage in _LAST_STAGES:
                self._fit_stage(stage)
        finally:
            few_times = self._sample(_Stage(None, 6, 1.0, 0.0))  # so that a slow law still reaches each case
            losses = self._misses.case_losses(self._point, [*few_times, *self._everything])
            self._report(case_losses=losses, warning=self._misses.failure)

    def _sample(self, stage: _Stage) -> Sample:
        cases = stage.cases
        if cases is not None:
            many_bodies = self._job.cases[0].bodies > 2  # such a case tells more, and costs more
            cases = cases // 3 if many_bodies else max(cases, self._point.size)
        sample = []
        for case, rows in _evenly(self._everything, cases):
            times = self._job.cases[case].times
            at_release = sum(times[row] == 0 for row in rows)
            early = rows[: at_release + math.ceil(stage.horizon * (len(rows) - at_release))]
            if not self._misses.law.takes_times:  # otherwise more times cost nothing
                early = _evenly(early[::-1], stage.times)[::-1]
            sample.append(Readings(case, early))
        return sample

    def _seconds_left(self) -> float:
        return self._job.limits.cpu_seconds - time.process_time()

    def _fit_stage(self, stage: _Stage) -> None:
        misses = self._misses
        sample = self._sample(stage)
        # Two steps each take a pass for every parameter, and the residuals at the end need time too.
        passes = 2 * self._point.size + 4
        if stage in _LAST_STAGES and passes * len(sample) * misses.seconds_a_case > self._seconds_left():
            raise OutOfBudget
        if self._beats(misses.init, self._point, sample):  # the earlier samples misled
            self._point = misses.init
        try:
            self._settle(sample, stage.doubt)
            if stage == _LAST_STAGES[-1] and self._is_no_gain(sample):
                self._point = misses.init
        finally:
            self._publish(sample)

    def _is_no_gain(self, sample: Sample) -> bool:
        """The reported loss is not the one minimised, so a step within the noise can raise it."""
        misses = self._misses
        before = misses.loss(misses.init, sample)
        after = misses.loss(self._point, sample)
        is_higher = before is not None and after is not None and after > before
        return is_higher and not self._beats(self._point, misses.init, sample)

    def _settle(self, sample: Sample, doubt: float) -> None:
        """Descends, and again for as long as that halves the scatter, by which outliers are told."""
        for _ in range(4):
            self._misses.allow_for_release(self._point, sample)
            scatter = self._scatter(self._point, sample)
            if self._point.size:
                self._descend(sample, scatter, doubt)
            if (self._scatter(self._point, sample) > scatter / 2).all():
                return

    def _descend(self, sample: Sample, scatter: np.ndarray, doubt: float) -> None:
        misses = self._misses
        start = self._point
        sizes = np.maximum(abs(start), 0.25)
        sensitivity = np.linalg.norm(misses.slopes(start, sample, ROBUST_NUDGE) * sizes, axis=-1)
        sigma = np.hypot(scatter, doubt * sensitivity)

        def residuals(point: np.ndarray) -> np.ndarray:
            # The last rows are a weak tie to the start. It holds a parameter that the sample leaves open.
            return np.concatenate([_scaled(misses.at(point, sample), sigma), (point - start) / sizes])

        def jacobian(point: np.ndarray) -> np.ndarray:
            self._point = point.copy()  # the solver asks for it at each point that it accepts
            slopes = misses.slopes(point, sample, ROBUST_NUDGE) / sigma[..., None]
            return np.vstack([slopes.reshape(-1, point.size), np.diag(1 / sizes)])

        # A gain in χ² of less than about 1 is not worth another step.
        tolerance = 1 / max(sigma.size, 20)
        result = least_squares(
            residuals,
            start,
            jacobian,
            bounds=(misses.low, misses.high),
            loss=_student,
            x_scale=sizes,
            ftol=tolerance,
            max_nfev=20,
        )
        self._errors = _standard_errors(result.jac[: sigma.size], (scatter / sigma).ravel())

    def _try_other_starts(self, survey: Sample) -> None:
        """Within 30% of the `init`, in case every path was out of phase at it."""
        misses = self._misses
        budget = self._job.limits.cpu_seconds
        if not self._point.size or self._is_at_noise(survey) or self._seconds_left() < 0.75 * budget:
            return
        earliest = self._sample(_FIRST_STAGES[0])
        shifts = np.random.default_rng(0).uniform(-0.3, 0.3, (96, self._point.size))
        starts = np.clip(misses.init + shifts[: 24 * self._point.size], misses.low, misses.high)
        scatter = self._scatter(self._point, earliest)
        losses = []
        for start in starts:
            if self._seconds_left() > 0.7 * budget:
                losses.append(self._loss(start, earliest, scatter))
        for index in np.argsort(losses)[:OTHER_STARTS]:
            if self._is_at_noise(survey) or self._seconds_left() < 0.55 * budget:
                return
            best = self._point, self._errors
            won = False
            try:
                self._point = starts[index]
                for stage in (*_FIRST_STAGES, _SURVEY):
                    self._settle(self._sample(stage), stage.doubt)
                won = self._beats(self._point, best[0], survey)
            finally:
                if not won:
                    self._point, self._errors = best
            self._publish(survey)

    def _scatter(self, point: np.ndarray, sample: Sample) -> np.ndarray:
        """Of each number of a reading: its noise, or more if even the best quarter of its misses is more."""
        sizes = abs(self._misses.at(point, sample))
        found = np.isfinite(sizes)
        scatter = np.nanquantile(np.where(found, sizes, np.nan), 0.25, axis=0) / ndtri(0.625)
        # The quartile of a few misses is rough, so only a clear excess counts.
        clear = self._noise * (1 + 5 / np.sqrt(found.sum(axis=0)))
        return np.where(scatter > clear, scatter, self._noise)

    def _loss(self, point: np.ndarray, sample: Sample, scatter: np.ndarray) -> float:
        return float(_student(_scaled(self._misses.at(point, sample), scatter) ** 2)[0].sum())

    def _is_at_noise(self, sample: Sample) -> bool:
        """Noise alone gives a loss of about 0.8 for each number."""
        count = np.sum(~np.isnan(self._misses.at(self._point, sample)))
        return bool(self._loss(self._point, sample, self._noise) < 1.2 * count)

    def _beats(self, new: np.ndarray, old: np.ndarray, sample: Sample) -> bool:
        """By more than noise could explain."""
        scatter = np.minimum(self._scatter(new, sample), self._scatter(old, sample))
        gain = self._loss(old, sample, scatter) - self._loss(new, sample, scatter)
        return bool(new.size and gain > chdtri(new.size, FALSE_ALARM))

    def _publish(self, sample: Sample) -> None:
        misses = self._misses
        sizes = np.maximum(abs(self._point), 0.25)
        errors = zip(misses.free, self._errors * misses.units, self._errors < 3 * sizes, strict=True)
        self._report(
            params=misses.params(self._point),
            uncertainties={name: error if known else None for name, error, known in errors},
            loss_before=misses.loss(misses.init, sample),
            loss_after=misses.loss(self._point, sample),
            clearly_better=self._beats(self._point, misses.init, sample),
            cases_used=len(sample),
            readings_used=sum(len(rows) for _, rows in sample),
        )


def _scaled(misses: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    return np.nan_to_num(misses / sigma, nan=0).clip(-FAILED, FAILED).ravel()


def _student(squares: np.ndarray) -> np.ndarray:
    """The loss and its two derivatives. The second is left out, which keeps the steps near outliers sane."""
    return np.stack([TAILS * np.log1p(squares / TAILS), 1 / (1 + squares / TAILS), np.zeros_like(squares)])


def _standard_errors(jacobian: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """The sandwich estimate, for residuals of this scatter. A parameter without effect gets a huge error."""
    curvature = jacobian.T @ jacobian
    ridge = 1e-14 * (1 + curvature.max()) * np.eye(len(curvature))
    inverse = np.linalg.inv(curvature + ridge)
    spread = scatter[:, None] * jacobian @ inverse
    return np.sqrt(abs(np.diag(spread.T @ spread + inverse @ ridge @ inverse)))
