"""The one form of a law: for each variable of the state, its start and its rate, as formulas.

The engine runs them as a tape, which is a list of operations on a table of registers.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from discoverlab.physics.formulas import OPERATIONS, Formula, Value, names_in, substitute

TIME, DX, DY, PULL_X, PULL_Y = range(5)
STATE = 5
"""The registers that every tape begins with. The state follows them, and then the inputs."""
_FIRST_NAMES = ("t", "dx ", "dy ", "pull x", "pull y")
t, dx, dy, pull_x, pull_y = (Formula("name", each) for each in _FIRST_NAMES)
"""The time since the start, and the names of a `Crowd`. No file can define a name with a space."""


@dataclass(frozen=True, eq=False)
class Crowd:
    """Makes the equations those of each of many bodies, whose state is x, y, vx and vy.

    A source at the offset (`dx`, `dy`) pulls by that offset times its `strength` times `pull_per_distance`.
    The rates read the sum of those pulls as `pull_x` and `pull_y`.
    """

    pull_per_distance: Value
    strength: Value
    sources: int
    """The first so many bodies are the only ones with a strength."""
    probes: int
    """The last so many bodies are often all that differs between experiments."""


@dataclass(frozen=True, eq=False)
class Equations:
    """Any name in the formulas but the state's and `t` is an input: a control or a constant."""

    starts: Mapping[str, Value]
    rates: Mapping[str, Value]
    crowd: Crowd | None = None
    private: bool = False
    """Keeps its compiled form off the disk."""

    @cached_property
    def tape(self) -> "Tape":
        return _Recorder(self).tape()

    def fixing(self, numbers: Mapping[str, float]) -> "Equations":
        """With these inputs written in. What they switch off, or make simpler, then costs nothing."""
        crowd = self.crowd
        if crowd:
            pull, strength = substitute([crowd.pull_per_distance, crowd.strength], numbers)
            crowd = replace(crowd, pull_per_distance=pull, strength=strength)
        starts = dict(zip(self.starts, substitute(self.starts.values(), numbers), strict=True))
        rates = dict(zip(self.rates, substitute(self.rates.values(), numbers), strict=True))
        return Equations(starts, rates, crowd, self.private)


class Instruction(NamedTuple):
    operation: str
    result: int
    operands: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Tape:
    """Two tapes are equal if they differ only in their numbers, as one program then serves both."""

    variables: int
    inputs: Sequence[str]
    numbers: Sequence[float]
    """Those in the formulas. Their registers follow the inputs'."""
    registers: int
    setup: Sequence[Instruction]
    """What depends on the inputs alone, and so is run once."""
    pair: Sequence[Instruction]
    """Run for each source of a crowd."""
    step: Sequence[Instruction]
    starts: Sequence[int]
    """With the fields below, the registers in which the results are found."""
    rates: Sequence[int]
    pull_per_distance: int
    strength: int

    @cached_property
    def structure(self) -> str:
        results = self.starts, self.rates, self.pull_per_distance, self.strength
        text = repr([len(self.inputs), len(self.numbers), self.setup, self.pair, self.step, results])
        return hashlib.sha256(text.encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tape) and self.structure == other.structure

    def __hash__(self) -> int:
        return hash(self.structure)

    def rates_at(self, time: Any, state: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """In NumPy, and without a crowd's pull. `inputs` has a row for each input and number."""
        registers = dict(enumerate([*state, *inputs], STATE))
        registers |= {TIME: time, PULL_X: 0.0, PULL_Y: 0.0}
        with np.errstate(all="ignore"):
            for operation, result, operands in (*self.setup, *self.step):
                registers[result] = OPERATIONS[operation](*(registers[each] for each in operands))
        return np.array(np.broadcast_arrays(state[0], *(registers[each] for each in self.rates))[1:])


class _Recorder:
    """Numbers each distinct value once, and lists the operations in an order in which they can be run."""

    def __init__(self, equations: Equations) -> None:
        self._equations = equations
        crowd = equations.crowd
        self._of_crowd = [crowd.pull_per_distance, crowd.strength] if crowd else [0.0, 0.0]
        formulas = [*equations.starts.values(), *equations.rates.values(), *self._of_crowd]
        moving = [*_FIRST_NAMES, *equations.rates]
        self._inputs = sorted(names_in(formulas).difference(moving))
        self._names = {text: register for register, text in enumerate([*moving, *self._inputs])}
        self._numbers: dict[float, int] = {}
        self._changing = set(range(len(moving)))
        self._setup: list[Instruction] = []
        self._count = 0

    def tape(self) -> Tape:
        starts = self._record(self._equations.starts.values(), [])
        pair: list[Instruction] = []
        of_crowd = self._record(self._of_crowd, pair)
        step: list[Instruction] = []
        rates = self._record(self._equations.rates.values(), step)

        # Results were numbered from -1 down, since the count of the numbers was not yet known.
        fixed = len(self._names) + len(self._numbers)
        places = {each: each for each in range(fixed)}
        places |= {each.result: fixed + index for index, each in enumerate(self._setup)}
        first_free = len(places)
        _allocate(pair, of_crowd, places, first_free)
        _allocate(step, rates, places, first_free)

        def placed(instructions: list[Instruction]) -> list[Instruction]:
            return [
                Instruction(operation, places[result], tuple(places[each] for each in operands))
                for operation, result, operands in instructions
            ]

        return Tape(
            variables=len(rates),
            inputs=self._inputs,
            numbers=list(self._numbers),
            registers=max(places.values()) + 1,
            setup=placed(self._setup),
            pair=placed(pair),
            step=placed(step),
            starts=[places[each] for each in starts],
            rates=[places[each] for each in rates],
            pull_per_distance=places[of_crowd[0]],
            strength=places[of_crowd[1]],
        )

    def _record(self, values: Iterable[Value], section: list[Instruction]) -> list[int]:
        by_identity: dict[int, int] = {}
        by_content = {(each.operation, each.operands): each.result for each in self._setup}

        def number_of(value: Value) -> int:
            if not isinstance(value, Formula):
                return self._numbers.setdefault(float(value), len(self._names) + len(self._numbers))
            if value.operation == "name":
                return self._names[value.operands[0]]
            if id(value) not in by_identity:
                content = value.operation, tuple(map(number_of, value.operands))
                if content not in by_content:
                    by_content[content] = self._add(*content, section)
                by_identity[id(value)] = by_content[content]
            return by_identity[id(value)]

        return [number_of(value) for value in values]

    def _add(self, operation: str, operands: tuple[int, ...], section: list[Instruction]) -> int:
        self._count += 1
        instruction = Instruction(operation, -self._count, operands)
        if self._changing.isdisjoint(operands):
            self._setup.append(instruction)
        else:
            self._changing.add(instruction.result)
            section.append(instruction)
        return instruction.result


def _allocate(section: list[Instruction], kept: list[int], places: dict[int, int], first_free: int) -> None:
    """A register is used again once its value is dead, which keeps the table in the processor's cache."""
    own = {each.result for each in section}.difference(kept)
    last_use = {operand: index for index, each in enumerate(section) for operand in each.operands}
    free: list[int] = []
    for index, instruction in enumerate(section):
        for operand in dict.fromkeys(instruction.operands):
            if operand in own and last_use[operand] == index:
                free.append(places[operand])
        if not free:
            free.append(first_free)
            first_free += 1
        places[instruction.result] = free.pop()
