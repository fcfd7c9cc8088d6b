"""Chooses and compiles the program for some equations.

A few programs run any law as data, so a new world compiles nothing. A law that is used for long enough
gets a program of its own, which is two or three times as quick.
"""

import math
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata

from discoverlab.physics.blocks import STRETCH, Settings, Shape
from discoverlab.physics.caching import shared_cache
from discoverlab.physics.compilations import kept_on_disk
from discoverlab.physics.devices import Device
from discoverlab.physics.equations import Equations, Tape
from discoverlab.physics.methods import ROUGH
from discoverlab.physics.rates import Code, encode

LANES = 32
FEW_LANES = 4
"""A compiled law has a narrow block too, for a lone experiment."""
GPU_BLOCKS = 128
"""A step on a GPU costs a few launches whatever their size, so it gets thousands of lanes at once."""
KEPT_PROGRAMS = 64
KEPT_WITH_SLOPES = 8
"""On the CPU, a compiled law with derivatives holds some 20 MB, and a search for a law leaves many behind."""
_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
"""By default XLA uses half the width of AVX-512. A processor without it is not affected."""


class Usage:
    """For how long the laws of one structure have run as data."""

    seconds = 0.0


_usage = lru_cache(maxsize=4096)(lambda structure, shape: Usage())


class Program:
    """Runs blocks of one shape. With `eager`, the law is compiled when it is first run again."""

    def __init__(self, equations: Equations, shape: Shape, device: Device, eager: bool) -> None:
        tape = equations.tape
        self._usage = _usage(tape.structure, (shape.task, shape.slopes))
        self._code = None
        if device.platform != "cpu":  # a GPU would launch each instruction of a tape by itself
            self.shape = shape._replace(lanes=shape.crowd or LANES, blocks=GPU_BLOCKS)
        elif self._usage.seconds > (0 if eager else _seconds_to_compile(tape, shape)):
            self.shape = shape
        else:
            self.shape = as_data(tape, shape)
            self._code = _code_on(device, tape, self.shape.instructions, self.shape.variables)
        if self._code:
            self._run = _compile(self.shape, None, device, False)
        elif shape.slopes and device.platform == "cpu":
            self._run = _compile_with_slopes(self.shape, tape, device, equations.private)
        else:
            self._run = _compile(self.shape, tape, device, equations.private)

    def __call__(self, tables: np.ndarray, settings: Settings, path: np.ndarray | None = None) -> np.ndarray:
        start = time.perf_counter()
        with jax.enable_x64(True):  # for this thread only
            result = np.asarray(self._run(tables, np.array(settings), self._code, path))
        self._usage.seconds += time.perf_counter() - start
        return result


def _seconds_to_compile(tape: Tape, shape: Shape) -> float:
    """Roughly. A law that waits so long never costs more than twice what the best choice would have."""
    seconds = 0.3 + 0.01 * (len(tape.pair) + len(tape.step))
    if shape.slopes or shape.crowd:  # these take longer to compile, and gain less by it
        return 3 * seconds
    return seconds


def as_data(tape: Tape, shape: Shape) -> Shape:
    """Any world that we ship or draw fits the smallest room. A larger law gets twice as much, and so on."""
    instructions = len(tape.setup) + len(tape.pair) + len(tape.step)
    needed = max(shape.variables / 12, shape.inputs / 128, tape.registers / 320, instructions / 1024, 1)
    size = 2 ** math.ceil(math.log2(needed))
    # Spare variables slow each step, which matters when many laws are tried.
    is_snug = shape.crowd or shape.task == ROUGH.solver
    return shape._replace(
        lanes=shape.crowd * max(LANES // shape.crowd, 1) if shape.crowd else LANES,
        variables=4 * math.ceil(shape.variables / 4) if is_snug else 12 * size,
        inputs=128 * size,
        registers=320 * size,
        instructions=1024 * size,
    )


def arguments_of(shape: Shape) -> tuple[Any, ...]:
    def floats(*sizes: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(sizes, "float64")

    code = None
    if shape.instructions:
        sizes = [(shape.instructions, 4), (4,), (2, shape.variables), (3,)]
        code = Code(*(jax.ShapeDtypeStruct(each, "int32") for each in sizes))
    path = floats(STRETCH + 1, 7, shape.lanes) if shape.task == "pass" else None
    return floats(*shape.table), floats(len(Settings())), code, path


@lru_cache(maxsize=256)
def _code_on(device: Device, tape: Tape, instructions: int, variables: int) -> Code:
    return jax.device_put(encode(tape, instructions, variables), device)


def _compiled(shape: Shape, tape: Tape | None, device: Device, private: bool) -> Callable[..., Any]:
    def compile_anew() -> jax.stages.Compiled:
        from discoverlab.physics import kernel  # it brings diffrax, which is slow to import

        run = partial(kernel.run, shape, tape)
        with jax.enable_x64(True), jax.default_device(device):
            if device.platform != "cpu":
                return jax.jit(run).lower(*arguments_of(shape)).compile()
            lowered = jax.jit(_as_one_function(run)).lower(*arguments_of(shape))
            return lowered.compile(_CPU_OPTIONS)

    if private:  # a program holds none of a law's numbers, but it shows its form
        return compile_anew()
    return kept_on_disk(f"{shape} {tape.structure if tape else ''}", compile_anew, device)


_compile = shared_cache(KEPT_PROGRAMS)(_compiled)
_compile_with_slopes = shared_cache(KEPT_WITH_SLOPES)(_compiled)


def _as_one_function(run: Callable[..., Any]) -> Callable[..., Any]:
    """XLA's CPU runtime dispatches each operation of each step, at several times the cost of the arithmetic.

    It compiles the very smallest loops whole instead, and these are the marks that it puts on them.
    """
    return lambda *args: set_xla_metadata(jax.jit(run)(*args), xla_cpu_small_call="true", inlineable="false")
