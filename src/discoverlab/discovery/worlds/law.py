"""A world's law, in the one form that every kind of world file becomes.

It is equations in which each constant has a name, and each part a weight. So every law that the audit or the
scorer of parts tries is the same equations with other values.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count

import numpy as np

from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.physics.equations import Equations
from discoverlab.physics.fit import Unknown
from discoverlab.physics.formulas import Value, name, substitute
from discoverlab.physics.methods import ROUGH, Controlled
from discoverlab.physics.solve import Solution

STRENGTH = "overall strength"
"""Multiplies the pull of the sources. Like the other names here, no file can define it, as it has a space."""
MAX_TILT = 0.3
"""How far an exponent may be off in a law that has the part."""


@dataclass(frozen=True)
class Variant:
    """A law that differs from the truth in these values."""

    name: str
    values: Mapping[str, float] = field(default_factory=dict)
    free: Mapping[str, Unknown] = field(default_factory=dict)
    """The values that it is allowed to fit to the truth."""
    part: int | None = None
    """The place of the part that it lacks."""


@dataclass(frozen=True)
class Part:
    """One thing that there is to discover."""

    name: str
    """It holds no constant."""
    weight: str
    """The input that is 1 in the true law, and 0 without the part."""
    least: float = 0.5
    most: float = np.inf
    """A law has the part if its weight lies between these."""
    tilts: tuple[str, ...] = ()
    """The leeway that changes its exponents."""
    constants: tuple[str, ...] = ()
    """Those that act only through it."""
    replacement: Mapping[str, float] = field(default_factory=dict)
    """The values that put something plainer in its place."""
    window: Value = None
    """For a hidden part, a formula that is near 0 in the experiments where it acts in full."""


class Law(ABC):
    """Its defaults are those of bodies in a plane. A system is one body, with a number for each reading."""

    equations: Equations
    scored: Sequence[int]
    """The bodies on whose positions a law is scored."""
    cycle: float | None = None
    """The time after which it repeats, if it is periodic."""
    time_unit = 1.0
    """How long the equations' time 1 is, in an experiment."""
    rough: Controlled = ROUGH
    """The steps with which many laws are tried."""
    loosest_match = np.inf
    """A law has no part if no values imitate it to this share of a case's error where nothing acts."""
    spared_cases = 0
    """As its apparatus has it."""
    readings: Mapping[str, Value] = {}
    """The formula of each, where a submission returns them by name."""

    def __init__(self) -> None:
        self.truth: dict[str, float] = {}
        """The value of each input that is not a control."""
        self.ranges: dict[str, tuple[float, float]] = {}
        """Where someone who knew the formulas would look for each constant, if the world says."""
        self.parts: list[Part] = []
        self.leeway: dict[str, Unknown] = {}
        """Changes to the pull or the constants, by which a law that lacks one part would make up for it."""
        self.wide_leeway: dict[str, Unknown] = {}
        """The same for constants that are far off. It imitates so much that it can only rule a part out."""
        self.stand_ins: dict[str, Unknown] = {}
        """Plain forces that the true law lacks, and that a wrong law might have in place of a part."""
        self.near_misses: list[Variant] = []
        """With `wrong_laws`, those that must pass, and those that must fail."""
        self.wrong_laws: list[Variant] = []
        self._varying = lru_cache(maxsize=16)(self._fix_others)

    @abstractmethod
    def controls(
        self, experiments: Sequence[Experiment], only_telling: bool = False
    ) -> dict[str, np.ndarray]:
        """The inputs that an experiment sets. `only_telling` may leave out bodies that bear on no score."""

    @abstractmethod
    def bodies(self, states: np.ndarray, inputs: Mapping[str, np.ndarray], times: np.ndarray) -> np.ndarray:
        """From what the engine gave and was given, experiments × times × bodies × (x, y, vx, vy)."""

    def slopes(
        self, solution: Solution, inputs: Mapping[str, np.ndarray], times: np.ndarray, names: Sequence[str]
    ) -> list[np.ndarray]:
        """The derivative of `bodies` by each of the names."""
        return [self.bodies(each, inputs, times) for each in np.moveaxis(solution.slopes, -1, 0)]

    def positions(self, bodies: np.ndarray) -> np.ndarray:
        """The numbers on which a law is scored."""
        return bodies[..., list(self.scored), :2]

    def coasting(self, start: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Those numbers where nothing acts. It is the zero of the score."""
        return self.positions(start) + times * start[..., list(self.scored), 2:]

    def units(self, truth: np.ndarray, coasting: np.ndarray) -> np.ndarray:
        """What each number is divided by, so that all weigh alike in the score and the noise."""
        return np.ones(2)

    def spread(self, positions: np.ndarray) -> float:
        """What the setting `noise` is a share of, in those units."""
        return float(positions.std())

    @abstractmethod
    def in_python(self) -> tuple[dict[str, str], str]:
        """Each control as an expression in a submission's arguments, and its result as one in `state`."""

    def clearance(self, bodies: np.ndarray, within: float) -> np.ndarray:
        """How near a body that the agent places comes to a sharp source, `within` so long of each time."""
        return np.full(bodies.shape[:2], np.inf)

    def windows(self, values: Mapping[str, float]) -> list[Value]:
        """Those of its hidden parts, as formulas of the controls, with these values in place of the truth."""
        hidden = [part.window for part in self.parts if part.window is not None]
        return substitute(hidden, self.truth | dict(values))

    @property
    def constants(self) -> list[str]:
        """The values that an agent must measure, once it knows the formulas."""
        if self.ranges or not self.near_misses:
            return list(self.ranges)
        return list(self.near_misses[0].values)

    def varying(self, names: Collection[str] = ()) -> Equations:
        """The equations with all other values fixed at the truth, which makes them quicker."""
        return self._varying(frozenset(names))

    def _fix_others(self, names: frozenset[str]) -> Equations:
        return self.equations.fixing({key: value for key, value in self.truth.items() if key not in names})

    def constant(self, text: str, value: float) -> Value:
        self.truth[text] = value
        return name(text)

    def add_part(self, title: str, lack: str | None, **details: Value) -> Value:
        """Gives its weight. `lack` names the wrong law without it. Parts of one title are numbered."""
        taken = {part.name for part in self.parts}
        number = ""
        if title in taken:
            number = next(f" {each}" for each in count(2) if f"{title} {each}" not in taken)
        weight = f"weight {len(self.parts)}"
        if lack:
            self.wrong_laws.append(Variant(lack + number, {weight: 0.0}, part=len(self.parts)))
        self.parts.append(Part(title + number, weight, **details))
        return self.constant(weight, 1.0)

    def strength(self) -> Value:
        self.leeway[STRENGTH] = Unknown(1.0, 3.0, low=0.0)
        return self.constant(STRENGTH, 1.0)

    def tilt(self, text: str) -> Value:
        self.leeway[text] = Unknown(0.0, 0.5, -6.0, 6.0)
        return self.constant(text, 0.0)

    def linear_stand_in(self, axis: str, state: Mapping[str, Value]) -> Value:
        """An acceleration that is linear in the state, as nearly every force is near its rest point."""
        total = 0.0
        for text, value in {"1": 1.0, **state}.items():
            key = f"stand-in for {axis} by {text}"
            self.stand_ins[key] = Unknown(0.0, 0.2)
            total = total + self.constant(key, 0.0) * value
        return total
