"""Fits the constants of a law in formulas to an agent's data, by the engine's derivatives.

It begins with the early readings, where wrong constants have not yet put a path out of phase.
"""

import math
from bisect import bisect_right
from dataclasses import replace

import numpy as np

from discoverlab.discovery.formulas.laws import Written, experiment_of, trouble
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.evidence import Evidence
from discoverlab.physics.effort import OutOfEffort, limited_effort
from discoverlab.physics.fit import TAILS, Unknown, Values, scatter, student_loss, tamed
from discoverlab.physics.methods import Controlled
from discoverlab.sandbox import FitJob, JobResult
from discoverlab.sandbox.instrument import Instrument

STEPS = Controlled(tolerance=1e-6, max_steps=2_000, solver="tsit5")
EFFORT = 5e7
"""Some 30 times what a law of nine parts and 28 constants takes."""
EARLY_SHARES = (0.1, 0.2, 0.35, 0.6)
"""Of the readings. Each of the first stages takes so many, and the earliest."""
LAST_STAGES = 6
TRIES = 12
"""In each stage."""
FALSE_ALARM = 1e-4
"""How often noise alone may make a fit look clearly better than right constants."""
_DIRECT = Instrument("state", station=(0.0, 0.0), noise=1.0, release_error=0.0, distorted=False)


def fit(written: Written, job: FitJob) -> JobResult:
    declared = {name: each.as_json() for name, each in written.constants.items()}
    if not job.cases:
        params = {name: each.value for name, each in written.constants.items()}
        return JobResult("there are no measurements to fit", declared=declared, params=params)
    return replace(_Fit(written, job).result(), declared=declared)


class _Fit:
    """Its values have the engine's names and units."""

    def __init__(self, written: Written, job: FitJob) -> None:
        self._written = written
        self._job = job
        written.law.rough = written.within_effort(STEPS)
        self._all = self._evidence(until=math.inf)
        self._bench = Bench(written.law, self._all.experiments)
        declared = {name: each.value for name, each in written.constants.items()}
        self._start = self._all.truth | written.values(declared | dict(job.params or {}))
        self._values = self._start
        self._bounds = {
            key: (constant.low / unit, constant.high / unit)
            for constant, (key, unit) in zip(written.constants.values(), written.inputs.values(), strict=True)
            if constant.low < constant.high and not job.held
        }
        """Of the free constants."""

    def result(self) -> JobResult:
        before = self._misses(self._start)
        ran_out = False
        try:
            with limited_effort(EFFORT):
                self._search(before)
        except OutOfEffort:
            ran_out = True
        after = self._keep_if_better(before)
        params = self._written.params(self._values)
        has_failed = np.isinf(after).any(axis=(1, 2))
        cause = trouble(self._bench, self._values) if has_failed.any() else None
        if has_failed.all():
            return JobResult(f"the law fails in every experiment, as {cause}", params=params)
        return JobResult(
            params=params,
            loss_before=self._losses(before)[0],
            loss_after=self._losses(after)[0],
            cases_used=len(after),
            out_of_budget=ran_out,
            uncertainties=self._uncertainties(after),
            case_losses=[self._losses(each) for each in after],
            readings_used=sum(len(case.times) for case in self._job.cases),
            clearly_better=_gain(before, after) > self._chance_gain(),
            warning=cause,
        )

    def _search(self, at_start: np.ndarray) -> None:
        if not self._bounds:
            return
        times = [time for case in self._job.cases for time in case.times if time] or [0.0]
        for until in np.unique(np.quantile(times, EARLY_SHARES)):
            self._descend(self._evidence(until))
        misses = self._keep_if_better(at_start)  # the early readings may have misled
        for _ in range(LAST_STAGES):
            self._descend(self._all)
            last = misses
            misses = self._misses(self._values)
            if _gain(last, misses) < 1:
                return

    def _descend(self, evidence: Evidence) -> None:
        """A weak tie to where it begins holds a constant that these readings leave open."""
        evidence.unknowns = {
            key: Unknown(self._values[key], min(_size(self._values[key]), high - low), low, high)
            for key, (low, high) in self._bounds.items()
        }
        self._values = evidence.fit(self._values, TRIES).values

    def _keep_if_better(self, at_start: np.ndarray) -> np.ndarray:
        """Otherwise it goes back to the start. It gives the misses of what it kept."""
        misses = at_start if self._values == self._start else self._misses(self._values)
        if _gain(at_start, misses) > 0:
            return misses
        self._values = self._start
        return at_start

    def _evidence(self, until: float) -> Evidence:
        """The readings up to this time."""
        job = self._job
        experiments = []
        observed = []
        for case in job.cases:
            if count := bisect_right(case.times, until):
                experiments.append(experiment_of(replace(case, times=case.times[:count])))
                observed.append(np.array(case.observed, float)[:count, 0])
        written = self._written
        return Evidence(
            written.law, written.distortion, job.instrument or _DIRECT, experiments, observed, job.noise
        )

    def _misses(self, values: Values) -> np.ndarray:
        """Experiments × times × numbers, by their noise. NaN was not read, and infinity is a failure."""
        evidence = self._all
        misses = (evidence.whitening(values) @ evidence.expand(values)[0][..., None])[..., 0]
        misses[~np.isfinite(self._bench.bodies([values])[0]).all(axis=(1, 2, 3))] = np.inf
        return np.where(evidence.is_read, misses, np.nan).reshape(len(misses), -1, len(self._job.noise))

    def _losses(self, misses: np.ndarray) -> list[float | None]:
        squares = (misses.reshape(-1, misses.shape[-1]) * self._job.noise) ** 2
        is_known = np.isfinite(squares)
        means = squares.sum(axis=0, where=is_known) / is_known.sum(axis=0)
        return [loss if math.isfinite(loss) else None for loss in self._job.losses(means.tolist())]

    def _chance_gain(self) -> float:
        from scipy.special import chdtri  # slow to import

        return float(chdtri(len(self._bounds), FALSE_ALARM)) if self._bounds else math.inf

    def _uncertainties(self, misses: np.ndarray) -> dict[str, float | None]:
        """Standard errors, for misses of this scatter. One that far exceeds its constant is None."""
        if not self._bounds:
            return {}
        keys = list(self._bounds)
        sizes = np.array([_size(self._values[key]) for key in keys])
        is_known = np.isfinite(misses).reshape(len(misses), -1)
        known = misses[np.isfinite(misses)]
        slopes = (self._all.whitening(self._values) @ self._all.expand(self._values, keys)[1])[is_known]
        size = scatter(known)
        weighted = tamed(slopes * sizes / size) / np.sqrt(1 + (known[:, None] / size) ** 2 / TAILS)
        # The ridge gives a constant without effect a huge error.
        _, strengths, directions = np.linalg.svd(np.vstack([weighted, 1e-3 * np.eye(len(keys))]), False)
        shares = dict(zip(keys, np.linalg.norm(directions.T / strengths, axis=1).tolist(), strict=True))
        return {
            name: shares[key] * _size(self._values[key]) * unit if shares[key] < 3 else None
            for name, (key, unit) in self._written.inputs.items()
            if key in shares
        }


def _size(value: float) -> float:
    return max(abs(value), 0.25)


def _gain(old: np.ndarray, new: np.ndarray) -> float:
    """How much lower the loss is with the new misses, in units of the smaller scatter."""
    is_read = ~np.isnan(old)
    size = min(scatter(tamed(old[is_read])), scatter(tamed(new[is_read])))
    return float(student_loss(old[is_read] / size) - student_loss(new[is_read] / size))
