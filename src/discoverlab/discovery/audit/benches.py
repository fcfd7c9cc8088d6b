"""Two ways to measure a variant's error on held-out cases: as a submission, or roughly and quickly."""

from collections.abc import Sequence

import numpy as np

from discoverlab.core.lab import Lab
from discoverlab.discovery.apparatus import Experiment, SimulationFailure
from discoverlab.discovery.audit.candidates import STEP, scored_rows, substeps
from discoverlab.discovery.audit.source import law_source
from discoverlab.discovery.audit.variants import Variant, no_force, power_law, true_law
from discoverlab.discovery.protocols import Protocol
from discoverlab.discovery.scoring import score_law
from discoverlab.discovery.worlds.world import World
from discoverlab.physics.sketch import sketch

FINER = 10


class SketchBench:
    """NumPy alone, with a coarse step. It screens generated worlds, and fits the power law."""

    def __init__(self, world: World, cases: Sequence[Experiment]) -> None:
        self.world, self.cases = world, cases
        self._steps = [np.rint(np.array(case["measurement_times"]) / STEP).astype(int) for case in cases]
        self._truth = self._positions(true_law(world))
        self.no_force_mse = self.mse(no_force(world))

    def mse(self, variant: Variant, finer: int = 1) -> float:
        return _mse(self._positions(variant, finer), self._truth)

    def spread(self) -> float:
        """The standard deviation of the scored coordinates."""
        return float(self._truth.std())

    def best_power_law(self) -> Variant | None:
        """Fitted to the held-out cases themselves, which no agent can better."""
        from scipy.optimize import least_squares

        def variant(point: np.ndarray) -> Variant | None:
            # The strength is given at a middling distance, where it barely trades off against the exponent.
            return power_law(self.world, float(point[0] * 3 ** point[1]), float(point[1]))

        def residuals(point: np.ndarray) -> np.ndarray:
            found = variant(point)
            assert found is not None
            return np.clip(np.nan_to_num(self._positions(found) - self._truth, nan=1e3), -1e3, 1e3).ravel()

        if power_law(self.world) is None:
            return None
        # A weak force displaces in proportion to its strength, which gives a start for each exponent.
        coasting, weak, starts = residuals(np.zeros(2)), 1e-5, []
        for exponent in (0.0, 1.0, 2.0):
            slope = (residuals(np.array([weak, exponent])) - coasting) / weak
            starts.append(np.array([-(slope @ coasting) / max(slope @ slope, 1e-300), exponent]))
        start = min(starts, key=lambda point: float(np.sum(residuals(point) ** 2)))
        scale, bounds = (abs(start[0]) + weak, 1), ((-np.inf, -4), (np.inf, 8))
        return variant(
            least_squares(residuals, start, bounds=bounds, x_scale=scale, ftol=0.01, max_nfev=12).x
        )

    def _positions(self, variant: Variant, finer: int = 1) -> np.ndarray:
        scenes, last = variant.scenes(self.world, self.cases), max(steps[-1] for steps in self._steps)
        x = sketch(variant.law, scenes, STEP, last, finer * substeps(self.world))[0]
        rows = scored_rows(self.world)
        return np.concatenate(
            [x[steps, :, :, i][:, :, rows].swapaxes(1, 2) for i, steps in enumerate(self._steps)]
        )


class LabBench:
    """The simulator for the truth, and the sandbox for each law, exactly as a trial is scored."""

    def __init__(self, lab: Lab, world: World, protocol: Protocol) -> None:
        self.lab, self.world, self.protocol = lab, world, protocol

    async def score(self, variant: Variant) -> tuple[float, float, str | None]:
        """`mse`, `norm_mse`, and why the law did not run, if so."""
        source = law_source(self.world, variant)
        score = await score_law(self.lab, self.world, self.protocol, source, None)
        return score["mse"], score["norm_mse"], score["error"]

    async def finer_step_mse(self, cases: Sequence[Experiment]) -> float:
        paths = []
        for world in (self.world, self.world.model_copy(update={"step": self.world.step / FINER})):
            outputs = await self.lab.simulate(world, cases)
            if any(isinstance(output, SimulationFailure) for output in outputs):
                return np.inf
            paths.append(np.concatenate([world.apparatus.positions(o)[:, world.scored] for o in outputs]))
        return _mse(*paths)


def _mse(a: np.ndarray, b: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.sum((a - b) ** 2, axis=-1).mean(), nan=np.inf, posinf=np.inf))
