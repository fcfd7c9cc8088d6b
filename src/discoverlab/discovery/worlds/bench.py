"""Predicts some experiments under a world's law, with any values in place of the true ones."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.law import Law, Variant
from discoverlab.physics.fit import Unknown, Values, fit
from discoverlab.physics.methods import CAUSES, EXACT, Failure, Method
from discoverlab.physics.solve import Solution, padded, solve


def squared_gaps(paths: np.ndarray, others: np.ndarray) -> np.ndarray:
    """At each time, the mean over the bodies of their squared distance."""
    return np.sum((paths - others) ** 2, axis=-1).mean(axis=-1)


class Bench:
    """In its arrays, a reading that a law could not give is NaN, and one past an experiment's last is 0."""

    def __init__(self, law: Law, experiments: Sequence[Experiment], method: Method | None = None) -> None:
        self.law = law
        self.times = padded([each["measurement_times"] for each in experiments])
        self.is_read = np.isfinite(self.times)
        self._experiments = experiments
        self._method = method or law.rough
        self._controls = law.controls(experiments, only_telling=True)

    def bodies(self, variants: Sequence[Mapping[str, float]], times: int | None = None) -> np.ndarray:
        """Variants × experiments × the first so many times × bodies × (x, y, vx, vy)."""
        solution, inputs, all_times = self._solve(variants, (), times)
        bodies = self.law.bodies(solution.states, inputs, all_times)
        return self._tidied(bodies.reshape(len(variants), -1, *bodies.shape[1:]))

    def with_slopes(
        self, values: Mapping[str, float], names: Sequence[str], times: int | None = None
    ) -> np.ndarray:
        """Like `bodies` for one variant, which is followed by its derivative by each of the names."""
        solution, inputs, all_times = self._solve([values], names, times)
        bodies = self.law.bodies(solution.states, inputs, all_times)
        return self._tidied(np.array([bodies, *self.law.slopes(solution, inputs, all_times, names)]))

    def positions(self, variants: Sequence[Mapping[str, float]]) -> np.ndarray:
        """Variants × experiments × times × scored bodies × numbers, each in its unit."""
        return self.scored(self.bodies(variants))

    def scored(self, bodies: np.ndarray) -> np.ndarray:
        return self.law.positions(bodies) / self.units

    @cached_property
    def units(self) -> np.ndarray:
        if not self.law.readings:  # it spares a run of the true law
            return np.ones(2)
        return self.law.units(
            self.law.positions(self._true_bodies)[self.is_read], self._unscaled_coasting[self.is_read]
        )

    @cached_property
    def _true_bodies(self) -> np.ndarray:
        return self.bodies([{}])[0]

    @cached_property
    def truth(self) -> np.ndarray:
        return self.scored(self._true_bodies)

    def failures(self, values: Mapping[str, float]) -> np.ndarray:
        """Each experiment's `Failure`."""
        return self._solve([values], (), None)[0].failures

    def trouble(self) -> str | None:
        """Why the true law fails in some of the experiments, if it does: the commonest cause."""
        failures = self.failures({})
        return CAUSES[Failure(int(np.bincount(failures[failures > 0]).argmax()))] if failures.any() else None

    def reliable(self) -> "Bench":
        """With exact steps, if rough ones cannot follow the true law."""
        return self if np.isfinite(self.truth).all() else self._exact()

    def runs_away(self, values: Mapping[str, float]) -> bool:
        """Whether even exact steps cannot follow this law in some experiment."""
        return bool(self.failures(values).any() and self._exact().failures(values).any())

    def _exact(self) -> "Bench":
        return Bench(self.law, self._experiments, EXACT)

    @cached_property
    def coasting(self) -> np.ndarray:
        """The positions where nothing acts."""
        return self._unscaled_coasting / self.units

    @cached_property
    def _unscaled_coasting(self) -> np.ndarray:
        at_release = np.zeros((len(self.times), 1))
        states = solve(self.law.varying(), self._controls, at_release, self._method).states
        start = self.law.bodies(states, self._controls, at_release)
        times = np.where(self.is_read, self.times, 0)[..., None, None]
        return self._tidied(self.law.coasting(start, times))

    @cached_property
    def bends(self) -> np.ndarray:
        """The error of no force in each experiment."""
        return self.errors(self.coasting, self.truth)

    def errors(self, paths: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The mean squared distance in each experiment. It is infinite where a path failed."""
        with np.errstate(all="ignore"):
            errors = squared_gaps(paths, others).sum(axis=-1) / self.is_read.sum(axis=1)
        return np.where(np.isnan(errors), np.inf, errors)

    def mse(self, paths: np.ndarray) -> np.ndarray:
        """Against the truth, over the readings of all but the spared cases, as a law is scored."""
        errors = self.errors(paths, self.truth)
        count = len(self.times)
        kept = np.argsort(errors, axis=-1)[..., : count - min(self.law.spared_cases, count // 12)]
        return np.average(
            np.take_along_axis(errors, kept, -1), axis=-1, weights=self.is_read.sum(axis=1)[kept]
        )

    def imitate(
        self,
        target: np.ndarray,
        units: np.ndarray,
        unknowns: Mapping[str, Unknown],
        start: Values,
        tries: int,
        times: int | None = None,
    ) -> Values:
        """The values whose positions come nearest to the target's. `units` is each experiment's noise."""
        is_read = self.is_read[:, :times]

        def misfit(values: Values, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
            tables = self.scored(self.with_slopes(values, names, times))
            tables[0] -= target[:, :times]
            rows = (tables / units[:, None, None, None])[:, is_read].reshape(len(tables), -1)
            return rows[0], rows[1:].T

        return fit(misfit, unknowns, {name: self.law.truth[name] for name in unknowns} | start, tries).values

    def fitted(self, variant: Variant) -> Values:
        """Its values, with the free ones fitted to the truth itself, which no agent can better."""
        if not variant.free:
            return dict(variant.values)
        units = np.full(len(self.times), np.sqrt(np.mean(self.bends)) / 3 + 1e-100)
        tries = max(8, 4 * len(variant.free))
        return self.imitate(self.truth, units, variant.free, dict(variant.values), tries)

    def _solve(
        self, variants: Sequence[Mapping[str, float]], names: Sequence[str], times: int | None
    ) -> tuple[Solution, dict[str, np.ndarray], np.ndarray]:
        """With the inputs and the times that the engine was given."""
        count = len(self.times)
        varied = {name for each in variants for name in each}.union(names).intersection(self.law.truth)
        inputs = {name: np.concatenate([each] * len(variants)) for name, each in self._controls.items()}
        for name in varied:
            inputs[name] = np.repeat([each.get(name, self.law.truth[name]) for each in variants], count)
        all_times = np.tile(self.times[:, :times], (len(variants), 1)) / self.law.time_unit
        solution = solve(self.law.varying(varied), inputs, all_times, self._method, slopes_by=names)
        return solution, inputs, all_times

    def _tidied(self, paths: np.ndarray) -> np.ndarray:
        return np.where(self.is_read[:, : paths.shape[-3], None, None], paths, 0.0)
