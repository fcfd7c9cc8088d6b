"""Fits a law's parameters so that no few readings can mislead it. This runs only inside a confined fork.

It goes through stages: from the early times of a few experiments, where wrong constants have not yet put
a path out of phase, to all the data. Each takes damped Gauss-Newton steps on a bounded loss (Geman-McClure).
"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from discoverlab.sandbox.fit import RESTARTS, Report, as_json, evenly
from discoverlab.sandbox.job import Case, Job
from discoverlab.sandbox.law import Law, LawError, OutOfTime, Parameter, TooSlow

NUDGE = 1e-3
"""Of the finite differences, relative to a parameter's size. A smaller one would see the law's own steps."""
OUTLIER = 25.0
"""The most that one reading can add to the loss, which is a χ² while residuals are small."""
FALSE_ALARM = 1e-4
"""How often noise alone may make a fit look clearly better than right constants."""
PINNED = 3e-3
"""The relative uncertainty at which a final fit needs no more data."""
MAX_STEPS = 15
STARTS = 6
"""How many other starts are tried for a law that does not come down to the noise."""
_LOWER_QUARTILE = -2 * math.log(0.75)
"""Of the squared length of a vector of two standard normals."""


class _Stage(NamedTuple):
    cases: int
    readings: int
    horizon: float
    """The share of each experiment's times that the readings come from."""
    doubt: float
    """How wrong the parameters may still be. Readings that this would throw far off count for less."""


_ALL = 10**9
_SURVEY = _Stage(9, 45, 1.0, 0.005)
"""The first that spans all times."""
_STAGES = (
    _Stage(9, 18, 0.06, 0.1),
    _Stage(9, 18, 0.25, 0.05),
    _Stage(9, 27, 0.5, 0.02),
    _SURVEY,
    _Stage(24, 144, 1.0, 0.002),
    _Stage(_ALL, _ALL, 1.0, 0.002),
)

Sample = Sequence[tuple[int, int]]
"""Indices of a case, and of one of its times."""


class _OutOfBudget(Exception):
    pass


def robust_fit(law: Law, job: Job, report: Report) -> None:
    """Reports after each step, so a fit that runs out keeps what it had found."""
    declared = law.parameters()
    inits = {name: spec.init for name, spec in declared.items()}
    report(declared={name: as_json(spec) for name, spec in declared.items()}, params=inits)
    usable = [i for i, case in enumerate(job.cases) if law.takes_start_time or not case.start_time]
    report(cases_left_out=len(job.cases) - len(usable))
    # Time 0 says nothing of a law, and many a sound one divides by its duration.
    if not (usable := [i for i in usable if max(job.cases[i].times) > 0]):
        raise LawError("there are no measurements to fit")
    fit = _Fit(_Model(law, job, declared), job, report)
    try:
        fit.run(usable)
    except _OutOfBudget:
        report(out_of_budget=True)
    report(case_losses=fit.case_losses(), warning=fit.model.failure)


class _Model:
    """The law's misses as a function of its free parameters. No call is made twice."""

    def __init__(self, law: Law, job: Job, declared: Mapping[str, Parameter]) -> None:
        self._law, self._job = law, job
        self._inits = {name: spec.init for name, spec in declared.items()}
        self.free = [name for name, spec in declared.items() if spec.low < spec.high]
        self.init, self.low, self.high = np.array([declared[name] for name in self.free]).reshape(-1, 3).T
        self._least_size = np.where(self.init != 0, abs(self.init) / 4, np.minimum(self.high - self.low, 1.0))
        self._observed = [_observed(case) for case in job.cases]
        self.known: dict[tuple[bytes, int, int], np.ndarray] = {}
        self._too_slow: dict[tuple[bytes, int], int] = {}
        """At a point, the first time of a case that took too long. Its later ones would be slower still."""
        self.failure: str | None = None
        """The law's first error."""

    def params(self, point: np.ndarray) -> dict[str, float]:
        return self._inits | dict(zip(self.free, point.tolist(), strict=True))

    def sizes(self, point: np.ndarray) -> np.ndarray:
        return np.maximum(abs(point), self._least_size)

    def misses(self, point: np.ndarray, sample: Sample) -> np.ndarray:
        """Readings × bodies × (position, velocity) × 2.

        NaN marks what was not measured or not returned, and infinity a call that failed.
        """
        key, params = point.tobytes(), self.params(point)
        for case, row in sample:
            if (key, case, row) not in self.known:
                self.known[key, case, row] = self._predict(key, params, case, row) - self._observed[case][row]
        return np.array([self.known[key, case, row] for case, row in sample])

    def slopes(self, point: np.ndarray, sample: Sample, moving: np.ndarray) -> np.ndarray:
        """Of the misses, along a last axis, for a change of each parameter by its own size."""
        here = self.misses(point, sample)
        slopes = np.zeros((*here.shape, point.size))
        for index in np.flatnonzero(moving):
            size, moved = self.sizes(point)[index], point.copy()
            up, down = self.high[index] - point[index], point[index] - self.low[index]
            step = min(NUDGE * size, up) if up >= min(NUDGE * size, down) else -min(NUDGE * size, down)
            moved[index] += step
            slopes[..., index] = (self.misses(moved, sample) - here) * size / step
        return np.nan_to_num(slopes, nan=0, posinf=0, neginf=0).clip(-1e50, 1e50)

    def _predict(self, key: bytes, params: Mapping[str, float], index: int, row: int) -> np.ndarray:
        case = self._job.cases[index]
        if self._law.calls >= self._job.limits.calls:
            raise _OutOfBudget
        try:
            # What hangs at the `init` is not waited for again at every other point.
            if all(row < self._too_slow.get((each, index), _ALL) for each in (key, self.init.tobytes())):
                return self._law.state(case, case.times[row], params)
        except OutOfTime:
            raise _OutOfBudget from None
        except LawError as error:
            self.failure = self.failure or str(error)
            if isinstance(error, TooSlow):
                self._too_slow[key, index] = row
        return np.full((case.bodies, 2, 2), np.inf)


@dataclass(frozen=True)
class _Linearised:
    """The loss about one point. Parameters are in units of their sizes."""

    variance: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray
    covariance: np.ndarray

    def is_pinned(self) -> bool:
        """Each parameter has its effect, and each mix is known well or, like a/b in a·b, has none."""
        variances = np.linalg.eigvalsh(self.covariance)
        telling = (np.diag(self.curvature) > PINNED**-2 / 100).all()
        return bool(telling and ((variances < PINNED**2) | (variances > 100)).all())


class _Fit:
    def __init__(self, model: _Model, job: Job, report: Report) -> None:
        self.model, self._job, self._report = model, job, report
        self._noise = np.array(job.noise) ** 2
        self._closest = np.full(2, np.inf)
        """The least variance that a stage has ended with: how near the law comes where it holds."""
        self._point, self._quiet = model.init, False
        self._moving = np.ones(model.init.size, dtype=bool)

    def run(self, usable: list[int]) -> None:
        seconds_a_case = 0.0
        for stage in _STAGES:
            sample = _sample(self._job.cases, usable, stage)
            cases = len({case for case, _ in sample})
            # A stage needs a pass over its sample for each parameter, and three more.
            passes = self._point.size + 3 if self._point.size else 1
            if cases * seconds_a_case * passes > self._seconds_left():
                if not self._job.keep_init:  # what is left may still give each experiment its residual
                    for wider in (_Stage(_ALL, 6 * len(usable), 1.0, 0.0), _STAGES[-1]):
                        self.model.misses(self._point, _sample(self._job.cases, usable, wider))
                raise _OutOfBudget
            before = self._seconds_left()
            self.model.misses(self.model.init, sample)
            seconds_a_case = (before - self._seconds_left()) / cases
            if np.isinf(self.model.misses(self._point, sample)).any(axis=(1, 2, 3)).all():
                self._restart(sample, last=stage is _STAGES[-1])
            if self._beats(self.model.init, self._point, sample):  # the earlier samples misled
                self._point = self.model.init
            local = self._settle(sample, stage)
            if stage is _SURVEY and self._search(usable, sample):
                local = self._settle(sample, stage)
            if self._job.keep_init and stage.horizon == 1 and local.is_pinned():
                break
        if self._job.keep_init:
            self._keep_unmoved(sample, stage, local)

    def case_losses(self) -> list[list[float | None]]:
        """Each case's mean squared miss in position and in velocity, over the readings that were reached."""
        key, known = self._point.tobytes(), self.model.known
        losses: list[list[float | None]] = []
        for index, case in enumerate(self._job.cases):
            rows = [known[key, index, row] for row in range(len(case.times)) if (key, index, row) in known]
            losses.append([_mean_square(np.array(rows), kind) if rows else None for kind in (0, 1)])
        return losses

    def _seconds_left(self) -> float:
        return self._job.limits.cpu_seconds - time.process_time()

    def _restart(self, sample: Sample, last: bool) -> None:
        """For a law that fails on every reading."""
        model = self.model
        low = np.where(np.isfinite(model.low), model.low, model.init - model.sizes(model.init))
        high = np.where(np.isfinite(model.high), model.high, model.init + model.sizes(model.init))
        for point in (low + share * (high - low) for share in RESTARTS):
            if not np.isinf(model.misses(point, sample[:3])).any(axis=(1, 2, 3)).all():
                self._point = point
                return
        if last:
            raise LawError(model.failure)

    def _search(self, usable: list[int], survey: Sample) -> bool:
        """Tries other starts near the `init`, in case every path was out of phase at it. True if one won."""
        model, first = self.model, self._point
        began, best = self._seconds_left(), first
        if not first.size or self._is_at_noise(first, survey) or began < 0.75 * self._job.limits.cpu_seconds:
            return False
        samples = [_sample(self._job.cases, usable, stage) for stage in _STAGES[: _STAGES.index(_SURVEY) + 1]]
        shifts = np.random.RandomState(0).uniform(-0.3, 0.3, (min(24 * first.size, 96), first.size))
        starts = (model.init + shifts * model.sizes(model.init)).clip(model.low, model.high)
        variance = self._linearise(samples[0], _STAGES[1].doubt).variance
        losses = []
        with self._quietly():
            for start in takewhile(lambda _: self._seconds_left() > 0.8 * began, starts):
                losses.append(_loss(model.misses(start, samples[0]), variance).sum())
            for index in np.argsort(losses)[:STARTS]:
                if self._seconds_left() < 0.6 * began or self._is_at_noise(best, survey):
                    break
                self._point = starts[index]
                for sample, stage in zip(samples, _STAGES, strict=False):
                    self._settle(sample, stage)
                if self._beats(self._point, best, survey):
                    best = self._point
        self._point = best
        return best is not first

    def _is_at_noise(self, point: np.ndarray, sample: Sample) -> bool:
        """Whether the loss is within half again of that of noise alone, which is just under 2 a reading."""
        misses = self.model.misses(point, sample)
        return bool(_loss(misses, self._noise).sum() < 2.7 * np.sum(~np.isnan(_squares(misses))))

    def _beats(self, new: np.ndarray, old: np.ndarray, sample: Sample) -> bool:
        """Whether the new point is clearly the better, and not by velocities at the cost of positions."""
        if np.array_equal(new, old):
            return False
        before, after = self.model.misses(old, sample), self.model.misses(new, sample)
        wide = np.minimum(self._variance(before), self._variance(after))
        close = self._gains(new, old, sample, np.minimum(wide, self._closest))
        needed = chdtri(new.size, FALSE_ALARM)
        if close[..., 0].sum() < -needed:
            return False
        if self._is_at_noise(new, sample):
            return bool(close.sum() > needed)
        # Misses that are not noise come and go by chance, so the gain must be broad, or else large.
        if close.sum() > max(needed, 3 * np.linalg.norm(close)):
            return True
        gain = self._gains(new, old, sample, wide).sum()
        return bool(close.sum() > -needed and gain > max(needed, _loss(before, wide).sum() / 3))

    def _gains(self, new: np.ndarray, old: np.ndarray, sample: Sample, variance: np.ndarray) -> np.ndarray:
        return _loss(self.model.misses(old, sample), variance) - _loss(
            self.model.misses(new, sample), variance
        )

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """For trying other points. They are not reported, and the fit's own comes back afterwards."""
        point, self._quiet = self._point, True
        try:
            yield
        finally:
            self._point, self._quiet = point, False

    def _settle(self, sample: Sample, stage: _Stage) -> _Linearised:
        """Descends, and if most readings stay far off, tries to fit only those that the law can explain.

        A right law with a crude integrator is lost after a close pass, and such readings may be the many.
        """
        start, local = self._point, self._descend(sample, stage)
        variance = self._variance(self.model.misses(self._point, sample))
        self._closest = np.minimum(self._closest, variance)
        if (variance > self._closest).any() and start.size:
            with self._quietly():
                if self._gains(start, self._point, sample, self._closest).sum() > 0:
                    self._point = start
                closer = self._descend(sample, stage, self._closest), self._point
            if self._gains(closer[1], self._point, sample, self._closest).sum() > chdtri(
                start.size, FALSE_ALARM
            ):
                local, self._point = closer
            self._publish(sample, local)
        return local

    def _descend(self, sample: Sample, stage: _Stage, scatter: np.ndarray | None = None) -> _Linearised:
        model, damping = self.model, 4.0
        for _ in range(MAX_STEPS):
            local = self._linearise(sample, stage.doubt, scatter)
            self._publish(sample, local)
            point, slope = self._point, local.gradient
            blocked = ((point <= model.low) & (slope > 0)) | ((point >= model.high) & (slope < 0))
            free = self._moving & ~blocked
            curvature, slope = local.curvature[np.ix_(free, free)], slope[free]
            promise = slope @ np.linalg.pinv(curvature) @ slope if slope.any() else 0.0
            # A step that noise could explain might lead anywhere from an early sample, and betters no `init`.
            wary = stage.horizon < 1 or (self._job.keep_init and np.array_equal(point, model.init))
            if promise <= (4 + 2 * free.sum() if wary else 0.01):
                break
            damping = min(damping, 0.1 * curvature.max())
            loss = _loss(model.misses(point, sample), local.variance).sum()
            for _ in range(5):
                step = np.zeros(point.size)
                step[free] = -np.linalg.lstsq(curvature + damping * np.eye(len(slope)), slope)[0]
                trial = np.clip(point + step * model.sizes(point), model.low, model.high)
                if (gain := loss - _loss(model.misses(trial, sample), local.variance).sum()) > 0:
                    self._point, damping = trial, damping / 3
                    break
                damping = max(5 * damping, slope @ slope / max(-slope @ step[free], 1e-300))
            self._publish(sample, local)
            if gain <= 0 or promise < 4 or (gain > 0.7 * promise and abs(step).max() < stage.doubt / 2):
                break
        return local

    def _linearise(self, sample: Sample, doubt: float, scatter: np.ndarray | None = None) -> _Linearised:
        misses, slopes = (
            self.model.misses(self._point, sample),
            self.model.slopes(self._point, sample, self._moving),
        )
        scatter = self._variance(misses) if scatter is None else scatter
        variance = scatter + doubt**2 * np.sum(slopes**2, axis=(-2, -1))
        weights = np.nan_to_num(1 / variance / (1 + _squares(misses) / variance / OUTLIER) ** 2)
        weighted = (slopes * weights[..., None, None]).reshape(misses.size, -1)
        curvature = weighted.T @ slopes.reshape(misses.size, -1)
        # The sandwich estimate. The faint ridge gives a parameter without effect a huge uncertainty.
        ridge = 1e-12 * (1 + curvature.max(initial=0) * 0.01) * np.eye(len(curvature))
        inverse = np.linalg.inv(curvature + ridge)
        spread = weighted * np.broadcast_to(np.sqrt(scatter)[:, None], misses.shape).reshape(-1, 1)
        covariance = (spread @ inverse).T @ (spread @ inverse) + inverse @ ridge @ inverse
        gradient = weighted.T @ np.where(np.isfinite(misses), misses, 0).ravel()
        return _Linearised(variance, gradient, curvature, covariance)

    def _variance(self, misses: np.ndarray) -> np.ndarray:
        """Of a position and of a velocity: the noise, or more if even the best quarter of the misses is."""
        quartiles = [
            np.quantile(found, 0.25) if (found := squares[np.isfinite(squares)]).size else 0.0
            for squares in np.moveaxis(_squares(misses), -1, 0)
        ]
        # The quartile of a few readings is rough, and only a clear excess counts.
        excess = np.array(quartiles) / _LOWER_QUARTILE
        return np.where(excess > 2 * self._noise, excess, self._noise)

    def _keep_unmoved(self, sample: Sample, stage: _Stage, local: _Linearised) -> None:
        """Gives back its `init` to each parameter that the data do not move from it, and refits the rest."""
        if not self._beats(self._point, self.model.init, sample):
            return
        sizes, covariance = self.model.sizes(self._point), local.covariance
        shift, moving = (self._point - self.model.init) / sizes, self._moving.copy()
        while moving.sum() > 1:
            spread = np.maximum(np.diag(covariance), 1e-300)
            # One standard error is no move; nor are two and a half, for a parameter that is all but open.
            moves = np.where(moving, shift**2 / spread / np.where(spread > 0.25**2, 2.5**2, 1), np.inf)
            if moves[index := int(np.argmin(moves))] > 1:
                break
            along = covariance[index] / spread[index]
            shift, covariance = shift - along * shift[index], covariance - np.outer(along, covariance[index])
            moving[index] = False
        if moving.all():
            return
        with self._quietly():
            self._moving, model = moving, self.model
            self._point = np.where(moving, model.init + shift * sizes, model.init).clip(model.low, model.high)
            self._settle(sample, stage)
            simpler = self._point
        if not self._beats(self._point, simpler, sample):
            self._point = simpler
        self._publish(sample, local)

    def _publish(self, sample: Sample, local: _Linearised) -> None:
        if self._quiet:
            return
        model, better = self.model, self._beats(self._point, self.model.init, sample)
        point = self._point if better or not self._job.keep_init else model.init
        errors = np.sqrt(np.diag(local.covariance))
        sizes = model.sizes(self._point)
        self._report(
            params=model.params(point),
            clearly_better=better,
            uncertainties={
                name: float(error * size) if error < 100 else None
                for name, error, size in zip(model.free, errors, sizes, strict=True)
            },
            loss_before=_mean_square(model.misses(model.init, sample), 0),
            loss_after=_mean_square(model.misses(point, sample), 0),
            cases_used=len({case for case, _ in sample}),
            readings_used=len(sample),
        )


def _sample(cases: Sequence[Case], usable: list[int], stage: _Stage) -> Sample:
    # A reading of many bodies tells more, and costs more.
    share = 1 if cases[0].bodies <= 2 else 3
    chosen = [usable[index] for index in evenly(len(usable), stage.cases // share)]

    def rows(case: Case) -> Iterator[int]:
        later = [row for row, moment in enumerate(case.times) if moment > 0]
        early = later[: math.ceil(stage.horizon * len(later))][::-1]
        return (early[index] for index in evenly(len(early), stage.readings // share // len(chosen)))

    return [(index, row) for index in chosen for row in sorted(rows(cases[index]))]


def _observed(case: Case) -> np.ndarray:
    """Times × bodies × (position, velocity) × 2."""
    shape = len(case.times), case.bodies, 2
    kinds = case.observed, case.observed_velocities
    return np.stack(
        [np.full(shape, np.nan) if kind is None else np.array(kind, float) for kind in kinds], axis=2
    )


def _squares(misses: np.ndarray) -> np.ndarray:
    return np.sum(misses**2, axis=-1)


def _loss(misses: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Of each position and each velocity."""
    return np.nan_to_num(OUTLIER / (1 + OUTLIER * variance / _squares(misses)))


def _mean_square(misses: np.ndarray, kind: int) -> float | None:
    squares = _squares(misses)[..., kind]
    mean = float(np.mean(squares[np.isfinite(squares)]))
    return mean if math.isfinite(mean) else None
