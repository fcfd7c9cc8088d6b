"""A tape on the device: the rates of a block of lanes, in JAX.

The tape is either an argument, which a loop reads, or is unrolled while the program is traced. Both ways
give the same bits, so compiling a law changes its speed and nothing else.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from discoverlab.physics.equations import DX, DY, PULL_X, PULL_Y, STATE, TIME, Tape
from discoverlab.physics.operations import COSTLY, OPERATIONS, Array, compute, computed_once

Rates = Callable[[Array, Array], Array]
"""From each lane's time, and the state. Each variable is its value and any slopes × lanes × 1."""
Vector = tuple[Array, Array]

item = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)


def stacked(rows: Sequence[Array]) -> Array:
    """XLA would fuse `jnp.stack` with what comes before, and work out all that the rows share for each."""
    table = jnp.zeros((len(rows), *rows[0].shape))
    for index, row in enumerate(rows):
        table = lax.dynamic_update_index_in_dim(table, row, index, 0)
    return table


class Code(NamedTuple):
    """A tape as arrays of whole numbers."""

    instructions: Any
    """Each is its operation, its result and two operands."""
    sections: Any
    """Where the setup, the pair and the step begin, and where the last ends."""
    results: Any
    """The registers of the starts, and those of the rates."""
    others: Any
    """The number of variables, and the registers of a crowd's pull and strength."""


def encode(tape: Tape, instructions: int, variables: int) -> Code:
    """Padded to these sizes."""
    numbers = {operation: number for number, operation in enumerate(OPERATIONS)}
    listed = np.zeros((instructions, 4), "int32")
    for index, (operation, result, operands) in enumerate([*tape.setup, *tape.pair, *tape.step]):
        listed[index] = numbers[operation], result, operands[0], operands[-1]
    results = np.zeros((2, variables), "int32")
    results[:, : tape.variables] = tape.starts, tape.rates
    sections = np.cumsum([0, len(tape.setup), len(tape.pair), len(tape.step)], dtype="int32")
    others = np.array([tape.variables, tape.pull_per_distance, tape.strength], "int32")
    return Code(listed, sections, results, others)


class Registers:
    """What the two ways of running a tape share. Making one runs the tape's setup."""

    values: Any
    starts: Array
    strength: Array

    def rates(self, t: Array, state: Array) -> Array:
        raise NotImplementedError

    def pull_per_distance(self) -> Array:
        raise NotImplementedError

    def pull(self, t: Array, strength: Array, x: Array, y: Array, dx: Array, dy: Array) -> Vector:
        """That of a source at (x + dx, y + dy) on a body at (x, y)."""
        self.set_time(t)
        for register, value in ((STATE, x), (STATE + 1, y), (DX, dx), (DY, dy)):
            self.values[register] = jnp.broadcast_to(value, dx.shape)
        size = compute("multiply", strength, self.pull_per_distance())
        return compute("multiply", size, dx), compute("multiply", size, dy)

    def set_time(self, t: Array) -> None:
        slopes = len(self.strength) - 1
        self.values[TIME] = jnp.pad(t, ((0, slopes), (0, 0), (0, 0)))

    def pulled_rates(self, t: Array, state: Array, pull: Vector) -> Array:
        self.values[PULL_X] = pull[0]
        self.values[PULL_Y] = pull[1]
        return self.rates(t, state)


class AsData(Registers):
    def __init__(self, code: Code, inputs: Array, registers: int) -> None:
        self._code = code
        self._variables = code.others[0]
        empty = jnp.zeros((registers, *inputs.shape[1:]))
        self.values = jax.new_ref(lax.dynamic_update_slice_in_dim(empty, inputs, STATE + self._variables, 0))
        self._run(0)
        self.starts = self._gather(code.results[0])
        self.strength = self.values[code.others[2]]

    def rates(self, t: Array, state: Array) -> Array:
        def load(index: Array, _: None) -> None:
            self.values[STATE + index] = item(state, index)

        self.set_time(t)
        lax.fori_loop(np.int32(0), self._variables, load, None)
        self._run(2)
        return self._gather(self._code.results[1])

    def pull_per_distance(self) -> Array:
        self._run(1)
        return self.values[self._code.others[1]]

    def _run(self, section: int) -> None:
        def branch(operation: str, values: Array, instruction: Array) -> Array:
            return compute(operation, item(values, instruction[2]), item(values, instruction[3]))

        def execute(index: Array, _: None) -> None:
            instruction = item(self._code.instructions, index)
            branches = [partial(branch, operation) for operation in OPERATIONS]
            self.values[instruction[1]] = lax.switch(instruction[0], branches, self.values[...], instruction)

        lax.fori_loop(self._code.sections[section], self._code.sections[section + 1], execute, None)

    def _gather(self, registers: Array) -> Array:
        def fetch(index: Array, rows: Array) -> Array:
            return lax.dynamic_update_index_in_dim(rows, self.values[item(registers, index)], index, 0)

        empty = jnp.zeros((len(registers), *self.values.shape[1:]))
        return lax.fori_loop(np.int32(0), self._variables, fetch, empty)


class Unrolled(Registers):
    def __init__(self, tape: Tape, inputs: Array, zero: Array) -> None:
        """`zero` is an argument of the program that holds −0, so that adding it changes no number."""
        self._tape = tape
        self._zero = zero
        self.values = dict(enumerate(inputs, STATE + tape.variables))
        self._run(tape.setup)
        self.starts = jnp.stack([self.values[each] for each in tape.starts])
        self.strength = self.values[tape.strength]

    def rates(self, t: Array, state: Array) -> Array:
        self.set_time(t)
        self.values.update(enumerate(state, STATE))
        self._run(self._tape.step)
        return stacked([self.values[each] for each in self._tape.rates])

    def pull_per_distance(self) -> Array:
        self._run(self._tape.pair)
        return self.values[self._tape.pull_per_distance]

    def _run(self, instructions: Any) -> None:
        for operation, result, operands in instructions:
            value = compute(operation, self.values[operands[0]], self.values[operands[-1]])
            if operation not in ("add", "subtract"):
                # The compiler would otherwise merge it with the next operation, and round differently.
                value = value + self._zero
            if operation in COSTLY:
                value = computed_once(value)
            self.values[result] = value


def among_sources(registers: Registers, crowd: int, sources: Array) -> Rates:
    """For crowds of so many lanes, each a body. The first lanes of a crowd pull on all of it."""

    def rates(t: Array, state: Array) -> Array:
        x, y = state[:2]

        def add_source(index: Array, total: Vector) -> Vector:
            strength = _in_lane(registers.strength, index, crowd)
            dx = _in_lane(x, index, crowd) - x
            dy = _in_lane(y, index, crowd) - y
            pull = registers.pull(t, strength, x, y, dx, dy)
            return total[0] + pull[0], total[1] + pull[1]

        pull = lax.fori_loop(np.int32(0), sources, add_source, (jnp.zeros_like(x), jnp.zeros_like(y)))
        return registers.pulled_rates(t, state, pull)

    return rates


def past_sources(registers: Registers, places: Callable[[Array], Array], first: Array, end: Array) -> Rates:
    """For the probes in the lanes from `first` to `end`. `places` gives every other body's, at any time."""

    def rates(t: Array, state: Array) -> Array:
        x, y = state[:2]
        source_x, source_y = places(t[0, 0, 0])
        lane = lax.broadcasted_iota("int32", t.shape, 1)

        def add_probe(index: Array, total: Vector) -> Vector:
            probe_x = _in_lane(x, index, lane.size)
            probe_y = _in_lane(y, index, lane.size)
            pulls = registers.pull(
                t, registers.strength, probe_x, probe_y, source_x - probe_x, source_y - probe_y
            )
            return jax.tree.map(lambda pull, rest: jnp.where(lane == index, pull.sum(), rest), pulls, total)

        pull = lax.fori_loop(first, end, add_probe, (jnp.zeros_like(x), jnp.zeros_like(y)))
        return jnp.where((first <= lane) & (lane < end), registers.pulled_rates(t, state, pull), 0.0)

    return rates


def _in_lane(value: Array, lane: Array, crowd: int) -> Array:
    """For each lane, the value in that lane of its own crowd."""
    crowds = value.reshape(len(value), -1, crowd, 1)
    return jnp.broadcast_to(item(crowds, lane, axis=2, keepdims=True), crowds.shape).reshape(value.shape)
