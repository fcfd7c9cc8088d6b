"""How the readings would respond to a small further force along a theory's paths.

That gives the effect of any candidate part by a sum, with no equation to solve. It also says how much to
trust each reading while the theory is still wrong: the missing parts count as a random force.
"""

import numpy as np

from discoverlab.discovery.agents.searcher.theory import law_of
from discoverlab.discovery.generate.grammar import STRENGTH
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.evidence import Evidence
from discoverlab.discovery.worlds.mechanisms import MOTION
from discoverlab.physics.fit import Values
from discoverlab.physics.formulas import evaluate

MOMENTS = 24
"""The times along each path at which a force is looked at."""
PERSISTENCE = 1.2
"""For how long the random force stays much the same."""
SIZES = np.geomspace(1e-4, 3, 32)
"""Those that it may have."""
_STARTS = [f"start of {name}" for name in MOTION]
_APART = np.log(SIZES[:, None] / SIZES) / 0.7
_UNLIKE = 5 * np.log1p(_APART**2 / 4)
"""The deviance of one experiment's size of force, given that of its kind of experiment."""


class Response:
    def __init__(self, evidence: Evidence, values: Values) -> None:
        self._step = evidence.times[evidence.is_read].max() / MOMENTS or 1.0
        self._moments = (np.arange(MOMENTS) + 0.5) * self._step
        followed = [each | {"measurement_times": self._moments} for each in evidence.experiments]
        tables = np.nan_to_num(
            Bench(evidence.law, followed, evidence.law.rough.sketchy()).with_slopes(values, _STARTS)[
                ..., 0, :
            ]
        )
        controls = evidence.law.controls(evidence.experiments)
        self._controls = {name: each[:, None].astype("float32") for name, each in controls.items()}
        self._paths = dict(zip(MOTION, np.moveaxis(tables[0], -1, 0).astype("float32"), strict=True))
        self._paths["t"] = self._moments[None].astype("float32")

        # A kick at some moment acts as another start would have, so it follows from the slopes by those.
        as_starts = np.linalg.pinv(np.moveaxis(tables[1:], 0, -1), rcond=1e-4)[..., 2:]
        by_start = evidence.expand(values, _STARTS)[1]
        durations = np.clip(evidence.times[..., None] - self._moments + self._step / 2, 0, self._step)
        self._kicks = np.einsum("ers,emsa,erm->eram", by_start, as_starts, durations, optimize=True)

        release = evidence.whitening(values)
        kicks = np.einsum("...qr,...ram->...qam", release, self._kicks)
        alike = np.exp(-0.5 * (np.subtract.outer(self._moments, self._moments) / PERSISTENCE) ** 2)
        spread = np.einsum("eram,mn,eqan->erq", kicks, alike, kicks, optimize=True)
        properties = np.array([controls[name] for name in ("p1", "p2", "p3")])
        variances, axes = np.linalg.eigh(spread * properties.mean(axis=0)[:, None, None] ** 2)
        self._rotation = axes.mT @ release
        self._variances = 1 + np.maximum(variances, 0)[:, None] * SIZES[:, None] ** 2
        kinds = np.array([1, 2, 4]) @ (properties > 0)
        self._kinds = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
        self._axes = axes

    def deviance(self, misses: np.ndarray) -> float:
        """Of a theory with these misses. Where they are noise, it is their χ²."""
        return self._judge(misses)[0]

    def beyond_release(self, misses: np.ndarray) -> np.ndarray:
        """What is left of each experiment's misses once the error of its release is allowed for."""
        return (self._rotation @ misses[..., None])[..., 0]

    def whitening(self, misses: np.ndarray) -> np.ndarray:
        """For each experiment, the matrix that makes misses such as these look like noise."""
        variances = self._variances[np.arange(len(misses)), self._judge(misses)[1]]
        return self._axes @ (self._rotation / np.sqrt(variances)[..., None])

    def _judge(self, misses: np.ndarray) -> tuple[float, np.ndarray]:
        """The deviance, and each experiment's size of random force. Those of one kind have similar sizes."""
        squares = self.beyond_release(misses.clip(-1e4, 1e4))[:, None] ** 2
        by_size = np.sum(squares / self._variances + np.log(self._variances), axis=-1)
        total = 0.0
        sizes = np.zeros(len(misses), int)
        for members in self._kinds:
            joint = by_size[members, None] + _UNLIKE
            totals = joint.min(axis=2).sum(axis=0)
            total += totals.min()
            sizes[members] = joint[:, totals.argmin()].argmin(axis=1)
        return total, sizes

    def effects(self, number: int, guesses: dict[str, np.ndarray]) -> np.ndarray:
        """Experiments × readings × guesses: what this form would add, at the strength 1."""
        law = law_of((number,))
        equations = law.varying(law.ranges)
        given = self._controls | {
            name: each[:, None, None].astype("float32") for name, each in guesses.items()
        }
        given[f"{STRENGTH}_{number}"] = np.ones((), "float32")
        shape = (len(next(iter(guesses.values()))), len(self._kicks), MOMENTS)
        hidden = [name for name in equations.rates if name not in MOTION]
        past = {name: np.empty(shape, "float32") for name in hidden}
        state = evaluate([equations.starts[name] for name in hidden], given)
        for moment in range(MOMENTS if hidden else 0):
            now = given | {name: each[:, moment, None] for name, each in self._paths.items()}
            # One after another, as that keeps a spring from gaining energy.
            now |= dict(zip(hidden, state, strict=True))
            for name in hidden:
                [rate] = evaluate([equations.rates[name]], now)
                past[name][..., moment, None] = now[name] + rate * float(self._step / 2)
                now[name] = now[name] + rate * float(self._step)
            state = [now[name] for name in hidden]
        forces = evaluate([equations.rates["vx"], equations.rates["vy"]], given | self._paths | past)
        along = np.concatenate([np.broadcast_to(each, shape) for each in forces], axis=-1)
        kicks = self._kicks.reshape(*self._kicks.shape[:2], -1)
        return np.nan_to_num(kicks @ along.transpose(1, 2, 0), posinf=0, neginf=0)
