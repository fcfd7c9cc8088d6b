"""Measurements in the chamber, as a function of the constants of a law and of the instrument."""

from collections.abc import Collection, Sequence

import numpy as np

from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.law import Law
from discoverlab.discovery.worlds.mechanisms import Distortion
from discoverlab.physics.fit import Fitted, Unknown, Values, fit, tamed
from discoverlab.sandbox.instrument import Instrument, whitening

NUDGE = 1e-6
SENSOR = "sensor "
"""How the name of a distortion's constant begins."""
RELEASE = ("start of vx", "start of vy")


class Evidence:
    """Its arrays are experiments × readings, in units of the noise. A short experiment's row ends in 0s."""

    def __init__(
        self,
        law: Law,
        distortion: Distortion | None,
        instrument: Instrument,
        experiments: Sequence[Experiment],
        observed: Sequence[np.ndarray] = (),
        noise: Sequence[float] = (),
    ) -> None:
        """`observed` is each experiment's times × numbers, with NaN for any that was not read.

        Without it, the experiments are yet to be run. `noise` is each number's, in place of the instrument's.
        """
        self.law = law
        self.distortion = distortion
        self.instrument = instrument
        self.experiments = experiments
        self._bench = Bench(law, experiments)
        self._sketch = Bench(law, experiments, law.rough.sketchy())
        self._noise = np.array(noise or [instrument.noise] * instrument.read(np.zeros(4)).size)
        self.times = self._bench.times.repeat(self._noise.size, axis=1)
        self._observed = np.zeros(self.times.shape)
        for row, readings in zip(self._observed, observed, strict=False):
            row[: readings.size] = (readings / self._noise).ravel()
        self.is_read = np.isfinite(self.times) & ~np.isnan(self._observed)
        self._observed[~self.is_read] = 0.0

        self.truth = {name: law.truth[name] for name in law.ranges}
        """The constants as they are written."""
        self.unknowns = {name: _unknown(*bounds) for name, bounds in law.ranges.items()}
        for name, constant in (distortion.constants if distortion else {}).items():
            self.truth[SENSOR + name] = constant.value
            self.unknowns[SENSOR + name] = _unknown(constant.low, constant.high)

    def of(self, experiments: Sequence[Experiment]) -> "Evidence":
        """The same for other experiments, which are yet to be run."""
        return Evidence(self.law, self.distortion, self.instrument, experiments)

    def fit(
        self, start: Values, tries: int, held: Collection[str] = (), whiten: np.ndarray | None = None
    ) -> Fitted:
        """The `held` constants stay as they start. `whiten` replaces the usual `whitening`."""
        matrices = self.whitening(start) if whiten is None else whiten

        def misfit(values: Values, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
            misses, slopes = self.expand(values, names)
            return (matrices @ misses[..., None])[self.is_read, 0], (matrices @ slopes)[self.is_read]

        free = {name: each for name, each in self.unknowns.items() if name not in held}
        return fit(misfit, free, start, tries)

    def slopes(self, values: Values, whiten: np.ndarray | None = None) -> np.ndarray:
        """Experiments × whitened readings × unknowns, by each one's spread."""
        matrices = self.whitening(values) if whiten is None else whiten
        spreads = [each.spread for each in self.unknowns.values()]
        return matrices @ self.expand(values, list(self.unknowns))[1] * spreads

    def whitening(self, values: Values) -> np.ndarray:
        """For each experiment, the matrix that takes out what the release's error could explain."""
        if not self.instrument.release_error:
            return np.eye(self.times.shape[1])
        return whitening(self.instrument.release_error * self.expand(values, RELEASE)[1])

    def expand(self, values: Values, names: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
        """The misses, and the misses × their derivative by each name. The sensor's names come last."""
        of_law = [name for name in names if not name.startswith(SENSOR)]
        tables = (self._sketch if names else self._bench).with_slopes(values, of_law)
        tables[1:] = tables[0] + NUDGE * tables[1:]
        nudged = [self._read(tables, values)]
        for name in names[len(of_law) :]:
            nudged.append(self._read(tables[:1], values | {name: values[name] + NUDGE}))
        readings = np.concatenate(nudged)
        slopes = np.nan_to_num((readings[1:] - readings[0]) / NUDGE, posinf=0, neginf=0)
        return tamed(readings[0] - self._observed), np.moveaxis(slopes, 0, -1)

    def _read(self, bodies: np.ndarray, values: Values) -> np.ndarray:
        """Variants × experiments × readings."""
        states = bodies[..., 0, :]
        readings = states if self.law.readings else self.instrument.read(tamed(states))  # a system's own
        if self.distortion:
            sensor = {name: values[SENSOR + name] for name in self.distortion.constants}
            readings = self.distortion.apply(readings, sensor)
        return np.where(self.is_read, (readings / self._noise).reshape(*readings.shape[:2], -1), 0.0)


def _unknown(low: float, high: float) -> Unknown:
    """Spread evenly over its range. A fit may leave that, but takes no positive length or time through 0."""
    middle = (low + high) / 2
    width = high - low
    least = max(low / 2, middle - width) if low > 0 else middle - width
    return Unknown(middle, width / 12**0.5, least, middle + width)
