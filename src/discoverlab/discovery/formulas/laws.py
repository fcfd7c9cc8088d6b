"""An agent's law as equations. Unlike a world's, it may define a name that it does not use.

Each is private, which keeps it off the disk: it may be a private world's true law.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pydantic

from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.chamber_law import ChamberLaw
from discoverlab.discovery.worlds.law import Law
from discoverlab.discovery.worlds.mechanisms import (
    CONTROLS,
    DERIVED,
    Constant,
    Distortion,
    Mechanism,
    Mechanisms,
    Number,
)
from discoverlab.discovery.worlds.reading import check_known
from discoverlab.discovery.worlds.system import System
from discoverlab.discovery.worlds.system_law import SystemLaw
from discoverlab.discovery.worlds.terms.forces import SOFTENING
from discoverlab.physics.equations import Tape
from discoverlab.physics.fit import Values
from discoverlab.physics.formulas import Value, name
from discoverlab.physics.methods import CAUSES, Controlled, Failure
from discoverlab.sandbox import Case

USUAL_OPERATIONS = 400
_CLOCK = "start time"


class Declared(Constant):
    """A constant's value, from which a fit starts, and any bounds on that fit."""

    low: Number = -math.inf
    high: Number = math.inf

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_number(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return {"value": raw}
        for key in raw:
            check_known(key, cls.model_fields, "a key of a constant")
        return {key: value for key, value in raw.items() if value not in (None, math.inf, -math.inf)}

    @pydantic.model_validator(mode="after")
    def _inside(self) -> Self:
        if not self.low <= self.value <= self.high:
            raise ValueError("its value must lie between low and high")
        return self

    @property
    def size(self) -> float:
        """Roughly how large it may turn out to be. It is never 0."""
        return abs(self.value) or min(self.high - self.low, 1.0) or 1.0

    def as_json(self) -> dict[str, Any]:
        bounds = [end if math.isfinite(end) else None for end in (self.low, self.high)]
        return {"init": self.value, "bounds": bounds}


@dataclass(frozen=True)
class Written:
    law: Law
    constants: Mapping[str, Declared]
    """The law's, and then the distortion's."""
    inputs: Mapping[str, tuple[str, float]]
    """For each of those, its name and its unit on the engine."""
    distortion: Distortion | None = None

    @property
    def tape(self) -> Tape:
        """With every constant free, so that none can switch a part of it off."""
        return self.law.varying([key for key, _ in self.inputs.values()]).tape

    def values(self, params: Mapping[str, float]) -> Values:
        """Some constants as the engine takes them."""
        for text in params:
            check_known(text, self.constants, "a constant")
        return {key: params[text] / unit for text, (key, unit) in self.inputs.items() if text in params}

    def params(self, values: Values) -> dict[str, float]:
        """The reverse, for all constants."""
        return {
            text: min(max(values[key] * unit, self.constants[text].low), self.constants[text].high)
            for text, (key, unit) in self.inputs.items()
        }

    def within_effort(self, method: Controlled) -> Controlled:
        """A law that is longer than usual gets fewer steps."""
        operations = max(len(self.tape.step), USUAL_OPERATIONS)
        return replace(method, max_steps=method.max_steps * USUAL_OPERATIONS // operations)


def experiment_of(case: Case) -> Experiment:
    return {**case.arguments, "start_time": case.start_time, "measurement_times": case.times}


def trouble(bench: Bench, values: Values) -> str:
    """Why a law fails in the first experiment in which it does, and what might mend it."""
    failures = bench.failures(values)
    failure = Failure(failures[failures.astype(bool).argmax()]) or Failure.DIVERGES  # a reading may, alone
    return f"{CAUSES[failure]}; check its signs, its roots and logarithms, and the size of its constants"


class WrittenChamber(ChamberLaw):
    def __init__(self, parts: Mechanisms) -> None:
        super().__init__(parts, private=True)

    def _add_mechanism(self, mechanism: Mechanism) -> Value:
        self._used.update(mechanism.constants, mechanism.let, mechanism.state)
        return super()._add_mechanism(mechanism)


class WrittenPair(WrittenChamber):
    """A chamber without source 3. Source 1 is far sharper, and the time is that of the laboratory's clock."""

    def _read(self, formula: str, source: str = "", at_release: bool = False) -> Value:
        return 0.0 if source == "3" else super()._read(formula, source, at_release)

    def _look_up(self, text: str, source: str, at_release: bool) -> Value:
        if text in ("r", "r1"):
            return self._read(f"sqrt(x**2 + y**2 + {SOFTENING}**2)", "", at_release)
        if text.endswith("3") and text in (*CONTROLS, *DERIVED):
            raise ValueError(f"'{text}' belongs to a third particle, and there is none; remove it")
        value = super()._look_up(text, source, at_release)
        return name(_CLOCK) + value if text == "t" else value

    def controls(
        self, experiments: Sequence[Experiment], only_telling: bool = False
    ) -> dict[str, np.ndarray]:
        controls = super().controls([each | {"p3": 0, "pos3": [0, 0]} for each in experiments])
        return controls | {_CLOCK: np.array([each["start_time"] for each in experiments], float)}


class WrittenSystem(SystemLaw):
    """The system's constants are their sizes, none of which is 0. The engine has each value in that unit."""

    def __init__(self, system: System, values: Mapping[str, float]) -> None:
        self._values = values
        super().__init__(system, private=True)

    def _factor(self, text: str) -> Value:
        return self.constant(f"factor of {text}", self._values[text] / self._system.constants[text])

    def _rate(self, text: str) -> Value:
        return self._read(self._system.state[text].rate, f"state.{text}.rate")

    def _stand_in(self, text: str, sizes: Mapping[str, float]) -> Value:
        return 0.0

    def _check_all_acts(self) -> None:
        pass
