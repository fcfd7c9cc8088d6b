"""The apparatus of a system of equations: the agent sets named controls, and sees named readings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from discoverlab.discovery.worlds.apparatus.base import (
    RANDOM_TIMES,
    Apparatus,
    Budget,
    Experiment,
    Output,
    Reach,
)
from discoverlab.discovery.worlds.apparatus.candidates import Candidates, as_experiments
from discoverlab.discovery.worlds.apparatus.controls import Control

MAX_PARAMETERS = 40
TEST_TIMES = 12
"""Of each held-out case, evenly spaced."""


@dataclass(frozen=True)
class SystemApparatus(Apparatus):
    """All of this but `aliases` is told to the agent. Its arrays have one body, with a number a reading."""

    name = "system"
    selectable = False
    has_questionnaire = False  # its questions are about forces
    needs_true_physics = True
    law_may_take_times = True
    cases = 16
    candidates = 64

    knobs: tuple[Control, ...]  # type: ignore[misc]
    named_readings: tuple[str, ...] = ()  # type: ignore[misc]
    aliases: tuple[str, ...] = ()
    """Each control's other name: the file's if the agent sees a neutral one, and the reverse."""
    description: str = ""
    test_time: float = 10.0  # type: ignore[misc]
    experiments: int = 64
    observations: int = 640

    @property
    def time_unit(self) -> float:
        return self.test_time / 10

    @property
    def budget(self) -> Budget:
        return Budget(self.experiments, self.observations, self.test_time, MAX_PARAMETERS)

    def reach(self, cases: Sequence[Experiment]) -> Reach:
        return Reach(self.test_time)

    def amend_setup(self, setup: dict[str, Any], noise: float) -> dict[str, Any]:
        unused = ("noisy_velocities", "max_steps", "characters_per_number")
        return {key: setup[key] for key in setup if key not in unused} | {"description": self.description}

    @property
    def fields(self) -> tuple[str, ...]:
        return self.named_readings

    @property
    def signature(self) -> str:
        return f"discovered_law({', '.join([*self.controls, 'times', '**params'])})"

    @property
    def example(self) -> Experiment:
        values = {knob.name: _inside(knob, (knob.low + knob.high) / 2) for knob in self.knobs}
        return values | {"measurement_times": significant(self.test_time * np.arange(5) / 5).tolist()}

    def parse(self, raw: Any) -> Experiment:
        if isinstance(raw, dict):
            shown = dict(zip(self.aliases, self.controls, strict=True))
            raw = {shown.get(key, key): value for key, value in raw.items()}
        return super().parse(raw)

    def random_experiment(self, rng: np.random.Generator) -> Experiment:
        values = {knob.name: _inside(knob, rng.uniform(knob.low, knob.high)) for knob in self.knobs}
        times = significant(self.test_time * rng.uniform(0.01, 0.99, RANDOM_TIMES), 3)
        return self.parse(values | {"measurement_times": times})

    def draw_candidates(self, rng: np.random.RandomState, cycle: float | None) -> Candidates:
        count = self.candidates
        values = {knob.name: _inside(knob, rng.uniform(knob.low, knob.high, count)) for knob in self.knobs}
        ends = self.test_time * rng.uniform(0.5, 0.99, (count, 1))
        values["measurement_times"] = significant(ends * np.arange(1, TEST_TIMES + 1) / TEST_TIMES, 4)
        experiments = as_experiments({name: np.array(each) for name, each in values.items()})
        return Candidates(experiments, np.zeros(count, bool), special_cases=0)

    def report(self, experiment: Experiment, start: np.ndarray, path: np.ndarray) -> Output:
        times = {"measurement_times": np.array(experiment["measurement_times"])}
        return times | dict(zip(self.fields, path[:, 0].T, strict=True))

    def rounded(self, values: np.ndarray, decimals: int) -> np.ndarray:
        """A reading may have any size, so its digits are counted and not its decimals."""
        return significant(values)

    def observed(self, output: Output, visible: int) -> np.ndarray:
        return self.positions(output)

    def law_arguments(self, experiment: Experiment, x: np.ndarray, v: np.ndarray) -> dict[str, Any]:
        return {name: experiment[name] for name in self.controls}

    def positions(self, output: Output) -> np.ndarray:
        return np.column_stack([output[name] for name in self.fields])[:, None]


def significant(values: Any, digits: int = 6) -> np.ndarray:
    return np.reshape([float(f"{each:.{digits}g}") for each in np.ravel(values)], np.shape(values))


def _inside(knob: Control, values: Any) -> Any:
    """As short numbers, which still tell a thousand places in the range apart."""
    width = knob.high - knob.low
    digits = 3 + int(np.ceil(np.log10(max(-knob.low, knob.high) / width))) if width else 1
    return significant(values, digits).clip(knob.low, knob.high).tolist()
