"""What every apparatus has in common. A session asks it what the agent may set, see and spend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from discoverlab.core.errors import UserError, suggest
from discoverlab.discovery.worlds.apparatus.candidates import Candidates, draw_throws
from discoverlab.discovery.worlds.apparatus.controls import MAX_TIME, Control, read_times
from discoverlab.sandbox.instrument import Instrument

RANDOM_TIMES = 10

Experiment = dict[str, Any]
"""As `Apparatus.parse` gives it: plain JSON with every control, and sorted `measurement_times`."""
Output = dict[str, np.ndarray]


@dataclass(frozen=True)
class SimulationFailure:
    """Stands in for the output of an experiment that could not be run. An agent may see the message."""

    message: str
    cause: str = ""
    """The same in a clause, for the world's author."""


class Budget(NamedTuple):
    """What an episode may spend. These replace the protocol's rules of the same names."""

    max_experiments: int
    max_observations: int
    max_time: float
    max_parameters: int


class Reach(NamedTuple):
    """How far the held-out cases go, as the agent is told."""

    max_time: float = 10.0
    within_ranges: bool = True


@dataclass(frozen=True)
class Apparatus:
    name: ClassVar[str]
    knobs: ClassVar[tuple[Control, ...]]
    sample: ClassVar[Experiment]
    arguments: ClassVar[str] = "positions, velocities"
    position_fields: ClassVar[tuple[str, ...]] = ("positions",)
    """With `velocity_fields`, the outputs that take noise."""
    velocity_fields: ClassVar[tuple[str, ...]] = ("velocities",)
    returns_pair: ClassVar[bool] = False
    """Whether a law returns (position, velocity) of one body, rather than the positions of all."""
    constant_fields: ClassVar[tuple[str, ...]] = ()
    """The outputs that describe the start, and so have no noise and no times."""
    first_body: ClassVar[int] = 0
    """The number that the agent knows the first body by."""
    probes: ClassVar[int] = 0
    """How many of the last bodies are probes."""
    cases: ClassVar[int] = 5
    """How many held-out cases a world has."""
    spared_cases: ClassVar[int] = 0
    """A score leaves out so many, where the law does worst. It leaves out no more than a twelfth."""
    candidates: ClassVar[int] = 24
    """How many experiments they are chosen from."""
    test_time: ClassVar[float] = 10.0
    """The latest time at which one may end."""
    selectable: ClassVar[bool] = True
    """Whether an experiment may ask for only some bodies or fields, where the protocol allows that."""
    has_questionnaire: ClassVar[bool] = True
    needs_true_physics: ClassVar[bool] = False
    """Whether it cannot be run with the published protocol's fixed step."""
    law_may_take_times: ClassVar[bool] = False
    """Whether a law may take all of an experiment's `times` at once, in place of one `duration`."""
    named_readings: ClassVar[tuple[str, ...]] = ()
    """What a law returns, by name, where that is not the motion of bodies."""

    @property
    def time_unit(self) -> float:
        """An experiment lasts about ten of these."""
        return 1.0

    @property
    def budget(self) -> Budget | None:
        """None leaves it to the protocol."""
        return None

    def instrument(self, noise: float) -> Instrument | None:
        """What the motion is read through, at this value of the setting `noise`.

        Without one, positions and velocities are read directly, with noise in proportion to their spread.
        """
        return None

    def reach(self, cases: Sequence[Experiment]) -> Reach:
        """It is the same in every world, but for one whose own held-out cases go further."""
        max_time = max([Reach().max_time, *(case["measurement_times"][-1] for case in cases)])
        within_ranges = all(
            low <= np.min(case[name]) and np.max(case[name]) <= high
            for case in cases
            for name, (low, high) in self.controls.items()
        )
        return Reach(max_time, within_ranges)

    def amend_setup(self, setup: dict[str, Any], noise: float) -> dict[str, Any]:
        """The facts that the agent is told, with those of this apparatus."""
        return setup

    @property
    def fields(self) -> tuple[str, ...]:
        return (*self.position_fields, *self.velocity_fields, *self.constant_fields)

    @property
    def signature(self) -> str:
        return f"discovered_law({self.arguments}, duration, **params)"

    @property
    def controls(self) -> dict[str, tuple[float, float]]:
        """The advised range of each control; for a vector, of each coordinate."""
        return {knob.name: (knob.low, knob.high) for knob in self.knobs}

    @property
    def example(self) -> Experiment:
        parsed = self.parse({**self.sample, "measurement_times": [1, 2, 3, 4, 5]})
        return {key: parsed[key] for key in (*self.sample, "measurement_times")}

    def parse(self, raw: Any) -> Experiment:
        """Checks an experiment and fills in its defaults."""
        if not isinstance(raw, dict):
            raise UserError("An experiment must be a JSON object of controls and 'measurement_times'.")
        experiment = {knob.name: None for knob in self.knobs} | {"measurement_times": None}
        for key in raw:
            if key not in experiment and key != "duration":
                raise UserError(f"'{key!s:.40}' is not a control; {suggest(str(key)[:40], experiment)}")
        values = {knob.name: knob.read(raw.get(knob.name)) for knob in self.knobs}
        latest = MAX_TIME * max(self.time_unit, 1)
        return values | {"measurement_times": read_times(raw.get("measurement_times"), latest)}

    def random_experiment(self, rng: np.random.Generator) -> Experiment:
        """Uniform over the advised ranges, with ten times up to 10. The clock starts at 0."""
        values = {knob.name: knob.draw(rng) for knob in self.knobs if knob.name != "start_time"}
        return self.parse(values | {"measurement_times": rng.uniform(0.1, 10, RANDOM_TIMES).round(2)})

    def draw_candidates(self, rng: np.random.RandomState, cycle: float | None) -> Candidates:
        """The experiments from which the held-out cases are chosen. `cycle` is the law's period, if any."""
        experiments = draw_throws(self.knobs, rng, self.candidates, cycle)
        late = np.array([bool(cycle and each.get("start_time")) for each in experiments])
        return Candidates(experiments, special=late, special_cases=1)

    def report(self, experiment: Experiment, start: np.ndarray, path: np.ndarray) -> Output:
        """The output, from the visible bodies × (x, y, vx, vy): at release, and at each time."""
        return {
            "measurement_times": np.array(experiment["measurement_times"]),
            "positions": path[..., :2],
            "velocities": path[..., 2:],
        }

    def released(self, experiment: Experiment, noise: float, rng: np.random.Generator) -> Experiment:
        """The experiment that really happens."""
        return experiment

    def observe(
        self, experiment: Experiment, output: Output, distort: Callable[[np.ndarray], np.ndarray] | None
    ) -> Output | SimulationFailure:
        """What the agent sees of the simulator's output, before noise."""
        return output

    def rounded(self, values: np.ndarray, decimals: int) -> np.ndarray:
        return values.round(decimals)

    def observed(self, output: Output, visible: int) -> np.ndarray:
        """For a fit: times × the bodies that a law returns × (x, y, vx, vy), with NaN for the unseen."""
        bodies = 1 if self.returns_pair else visible
        rows = output["bodies"].astype(int) - self.first_body if "bodies" in output else np.arange(bodies)
        states = np.full((len(output["measurement_times"]), bodies, 4), np.nan)
        if self.position_fields[-1] in output:
            states[:, rows, :2] = self.positions(output)
        if self.velocity_fields[-1] in output:
            states[:, rows, 2:] = self.velocities(output)
        return states

    def law_arguments(self, experiment: Experiment, x: np.ndarray, v: np.ndarray) -> dict[str, Any]:
        """A law's arguments but for the times, as JSON, from the visible bodies' state at release."""
        return {"positions": x.tolist(), "velocities": v.tolist()}

    def positions(self, output: Output) -> np.ndarray:
        """What a law must predict, as times × bodies × numbers. Of a body, those are x and y."""
        return self._by_body(output[self.position_fields[-1]])

    def velocities(self, output: Output) -> np.ndarray:
        return self._by_body(output[self.velocity_fields[-1]])

    def _by_body(self, field: np.ndarray) -> np.ndarray:
        values = np.asarray(field, dtype=float)
        return values[:, None] if self.returns_pair else values
