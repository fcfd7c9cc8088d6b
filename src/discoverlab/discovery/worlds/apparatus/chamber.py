"""The chamber: a probe between two held sources, seen through an instrument that may be poor."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
import pydantic
from pydantic import Field

from discoverlab.discovery.worlds.apparatus.base import (
    RANDOM_TIMES,
    Apparatus,
    Budget,
    Experiment,
    Output,
    Reach,
    SimulationFailure,
)
from discoverlab.discovery.worlds.apparatus.candidates import TEST_READINGS, Candidates, as_experiments
from discoverlab.discovery.worlds.apparatus.controls import Control
from discoverlab.discovery.worlds.mechanisms import CORE, Number
from discoverlab.physics.formulas import Value, evaluate
from discoverlab.sandbox.instrument import Instrument, Reads

STANDARD_NOISE = 0.05
"""The value of the setting `noise` at which an instrument has its own figures."""
MAX_PARAMETERS = 60
"""More than any world of the ladder has constants."""
_OFF_SCALE = SimulationFailure("A reading is off the instrument's scale; use earlier times, or other values.")
_FIELDS = {"state": ("pos2", "velocity2"), "position": ("pos2",)}
INPUTS: dict[str, tuple[str, int | None]] = {
    "start of x": ("pos2", 0),
    "start of y": ("pos2", 1),
    "start of vx": ("velocity2", 0),
    "start of vy": ("velocity2", 1),
    "x3": ("pos3", 0),
    "y3": ("pos3", 1),
    "p1": ("p1", None),
    "p2": ("p2", None),
    "p3": ("p3", None),
}
"""Those of a law's equations, and where each is found in an experiment."""
AIMED_CASES = 6
"""So many held-out cases lie in each hidden part's window."""
AIMING_DRAWS = 40_000
Size = Annotated[Number, Field(gt=0, le=100)]


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid", allow_inf_nan=False))
class Chamber(Apparatus):
    """All of this is told to the agent."""

    name = "chamber"
    arguments = "pos2, velocity2, p1, p2, p3, pos3"
    returns_pair = True
    first_body = 1
    position_fields: ClassVar = ("pos2",)
    velocity_fields: ClassVar = ("velocity2",)
    selectable = False
    has_questionnaire = False  # its questions would tell the agent what to look for
    needs_true_physics = True
    law_may_take_times = True
    cases = 24
    candidates = 128
    spared_cases = 2

    reads: Reads = "state"
    station: tuple[Number, Number] = (-12.0, 0.0)
    """Where range and bearing are taken from."""
    distorted: bool = False
    noise: Annotated[Number, Field(gt=0, le=10)] = 0.02
    release_error: Annotated[Number, Field(ge=0, le=1)] = 0.0
    """The scatter of each component of the velocity at release."""
    properties: tuple[Annotated[Number, Field(ge=0)], Size] = (0.5, 3.0)
    places: Size = 6.0
    speeds: Size = 1.5
    max_time: Annotated[Number, Field(ge=0.1, le=16)] = 8.0
    experiments: Annotated[int, Field(ge=1, le=64, strict=True)] = 64
    observations: Annotated[int, Field(ge=1, le=640, strict=True)] = 640
    beyond: Annotated[Number, Field(ge=0, le=1)] = 0.2
    """How far the held-out cases may go past each limit, as a share of it."""

    def __post_init__(self) -> None:
        if self.properties[0] >= self.properties[1]:
            raise ValueError("'properties' is the lowest and then the highest; give them in that order")
        if not any(self.station):
            raise ValueError("'station' cannot be the origin, from which bearings are counted; move it")

    @property
    def knobs(self) -> tuple[Control, ...]:  # type: ignore[override]
        return self._knobs(1.0)

    @property
    def budget(self) -> Budget:
        return Budget(self.experiments, self.observations, self.max_time, MAX_PARAMETERS)

    def reach(self, cases: Sequence[Experiment]) -> Reach:
        return Reach(self.test_time, within_ranges=not self.beyond)

    def amend_setup(self, setup: dict[str, Any], noise: float) -> dict[str, Any]:
        setup = setup | {"instrument": self.instrument(noise)._asdict(), "core": CORE}
        setup["test"] = setup["test"] | {"beyond": self.beyond}
        del setup["max_steps"]
        if self.reads != "state":
            del setup["noisy_velocities"]
        return setup

    @property
    def test_knobs(self) -> tuple[Control, ...]:
        return self._knobs(1 + self.beyond)

    @property
    def test_time(self) -> float:  # type: ignore[override]
        return round(self.max_time * (1 + self.beyond), 6)

    def _knobs(self, wider: float) -> tuple[Control, ...]:
        low, high = round(self.properties[0] / wider, 6), round(self.properties[1] * wider, 6)
        places, speeds = round(self.places * wider, 6), round(self.speeds * wider, 6)
        return (
            Control("p1", low, high),
            Control("p2", low, high),
            Control("pos2", -places, places, (2,)),
            Control("velocity2", -speeds, speeds, (2,)),
            Control("p3", 0, high, default=0.0),
            Control("pos3", -places, places, (2,), default=self.places / 2),
        )

    @property
    def example(self) -> Experiment:
        middle, half = round(sum(self.properties) / 2, 6), self.places / 2
        return {
            **{"p1": middle, "p2": middle, "pos2": [half, 0.0], "velocity2": [0.0, self.speeds / 2]},
            **{"p3": 0.0, "pos3": [half, half]},
            "measurement_times": [round(self.max_time * k / 4, 6) for k in range(1, 5)],
        }

    @property
    def fields(self) -> tuple[str, ...]:
        return _FIELDS.get(self.reads, (self.reads,))

    def random_experiment(self, rng: np.random.Generator) -> Experiment:
        times = np.floor(rng.uniform(0.01, 1, RANDOM_TIMES) * self.max_time * 1000) / 1000
        values = {knob.name: np.clip(knob.draw(rng), knob.low, knob.high) for knob in self.knobs}
        return self.parse(
            {name: value.tolist() for name, value in values.items()} | {"measurement_times": times}
        )

    def draw_candidates(self, rng: np.random.RandomState, cycle: float | None) -> Candidates:
        """Half of the held-out cases go beyond the agent's ranges."""
        experiments = self.draw_experiments(rng, self.candidates // 2, TEST_READINGS)
        experiments += self.draw_experiments(rng, self.candidates // 2, TEST_READINGS, beyond=True)
        special = np.array([self._is_beyond(each) for each in experiments])
        return Candidates(experiments, special, special_cases=self.cases // 2)

    def _is_beyond(self, experiment: Experiment) -> bool:
        is_late = experiment["measurement_times"][-1] > self.max_time
        return is_late or not super().reach([experiment]).within_ranges

    def draw_experiments(
        self, rng: np.random.RandomState, count: int, times: int, beyond: bool = False, window: Value = None
    ) -> list[Experiment]:
        """Read at evenly spaced times. With `beyond` they come from the test's ranges, not the agent's.

        With a hidden part's `window`, they lie inside that, or as near to it as were found.
        """
        values = self._draw_controls(rng, count if window is None else AIMING_DRAWS, beyond)
        if window is not None:
            inputs = {
                text: values[key] if index is None else values[key][:, index]
                for text, (key, index) in INPUTS.items()
            }
            outside = np.maximum(abs(evaluate([window], inputs)[0]), 1.5) + np.zeros(AIMING_DRAWS)
            nearest = np.argsort(outside, kind="stable")[:count]
            values = {name: each[nearest] for name, each in values.items()}
        ends = (self.test_time if beyond else self.max_time) * rng.uniform(0.7, 1, (count, 1))
        values["measurement_times"] = np.floor(np.arange(1, times + 1) * ends / times * 1000) / 1000
        return as_experiments(values)

    def _draw_controls(self, rng: np.random.RandomState, count: int, beyond: bool) -> dict[str, np.ndarray]:
        knobs = {knob.name: knob for knob in (self.test_knobs if beyond else self.knobs)}
        values = {
            name: rng.uniform(knob.low, knob.high, (count, *knob.shape)) for name, knob in knobs.items()
        }
        has_second_source = rng.uniform(size=count) < 0.7
        values["p3"] = np.where(has_second_source, rng.uniform(knobs["p1"].low, knobs["p1"].high, count), 0)
        values["pos3"] *= 0.8
        return {name: values[name].round(4).clip(knob.low, knob.high) for name, knob in knobs.items()}

    def report(self, experiment: Experiment, start: np.ndarray, path: np.ndarray) -> Output:
        """The probe's true state, whatever the instrument would show of it."""
        times = np.array(experiment["measurement_times"])
        return {"measurement_times": times, "pos2": path[:, 0, :2], "velocity2": path[:, 0, 2:]}

    def instrument(self, noise: float = STANDARD_NOISE) -> Instrument:
        """At this value of the setting `noise`. A bearing is as sharp, at the origin, as a range is."""
        scale = noise / STANDARD_NOISE
        unit = math.degrees(1 / math.hypot(*self.station)) if self.reads == "bearing" else 1.0
        sigma, release = (float(f"{scale * each:.2g}") for each in (self.noise * unit, self.release_error))
        return Instrument(self.reads, self.station, sigma, release, self.distorted)

    def released(self, experiment: Experiment, noise: float, rng: np.random.Generator) -> Experiment:
        error = rng.normal(0, self.instrument(noise).release_error, 2)
        return experiment | {"velocity2": (experiment["velocity2"] + error).tolist()}

    def observe(
        self, experiment: Experiment, output: Output, distort: Callable[[np.ndarray], np.ndarray] | None
    ) -> Output | SimulationFailure:
        readings = self.instrument().read(np.hstack([output["pos2"], output["velocity2"]]))
        if distort:
            readings = distort(readings)
        if not np.isfinite(readings).all():
            return _OFF_SCALE
        columns = np.split(readings, len(self.fields), axis=1) if self.reads in _FIELDS else [readings[:, 0]]
        times = {"measurement_times": np.array(experiment["measurement_times"])}
        return times | dict(zip(self.fields, columns, strict=True))

    def observed(self, output: Output, visible: int) -> np.ndarray:
        return self.readings(output)[:, None]

    def readings(self, output: Output) -> np.ndarray:
        """Times × the numbers that the instrument gives."""
        return np.column_stack([output[name] for name in self.fields])

    def law_arguments(self, experiment: Experiment, x: np.ndarray, v: np.ndarray) -> dict[str, Any]:
        return {knob.name: experiment[knob.name] for knob in self.knobs}
