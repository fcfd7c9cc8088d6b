"""Compiles a system's programs. That of the fixed step takes a block from stop to stop."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

from discoverlab.physics.compilations import kept_on_disk
from discoverlab.physics.constants import separate, with_arguments
from discoverlab.physics.devices import Device
from discoverlab.physics.forces import block_accelerations
from discoverlab.physics.layout import Layout, System
from discoverlab.physics.terms import Array

Program = Callable[..., Array]
STOPS = 256
UNTRACEABLE = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)
"""What compiling raises for a term that JAX cannot follow."""
Shapes = tuple[Any, ...]


def build_program(system: System, layout: Layout, platform: str, device: Device) -> Program:
    """Call this with float64 enabled.

    The program takes the law's constants, a table, the step number that it is at followed by STOPS later
    ones, and how many of those to go to. It gives x, y, vx and vy at each: STOPS × 4 × columns × lanes.
    """

    def accelerate(constants: Array, *arguments: Array) -> Array:
        law = with_arguments(system.law, constants)
        return block_accelerations(law, system.step, layout, platform, *arguments)

    given = floats(*separate(system.law).constants.shape), floats(*layout.shape)
    free = floats(2, layout.shape[1] - layout.held, layout.lanes)
    scheme = f"{system.integrator} {system.step!r} {STOPS} {layout.shape}"
    return compile_program(
        partial(_visit_stops, accelerate, system, layout.held),
        (*given, floats(STOPS + 1), jax.ShapeDtypeStruct((), "int64")),
        device,
        None if system.private else f"{scheme} {traced(accelerate, *given, floats(), free, free)}",
    )


def compile_program(run: Program, arguments: Shapes, device: Device, identity: str | None) -> Program:
    """`identity` must tell it from every other program. Without one, nothing is kept on disk."""

    def compile_anew() -> jax.stages.Compiled:
        with jax.default_device(device):
            if device.platform == "cpu":
                with suppress(jax.errors.JaxRuntimeError):  # a term that sorts, say, needs XLA's runtime
                    return jax.jit(_as_one_function(run)).lower(*arguments).compile()
            return jax.jit(run).lower(*arguments).compile()

    return compile_anew() if identity is None else kept_on_disk(identity, compile_anew, device)


def traced(function: Program, *arguments: Any) -> str:
    """This text identifies a law exactly, even one whose plug-in has been edited."""
    return str(jax.jit(function).lower(*arguments).as_text())


def _visit_stops(
    accelerate: Callable[..., Array],
    system: System,
    held: int,
    constants: Array,
    table: Array,
    stops: Array,
    count: Array,
) -> Array:
    # diffrax is slow to import, and only compiling needs it.
    from discoverlab.physics.integrators import integrate

    def visit(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        state, saved = carry
        leg = stops[index], stops[index + 1]
        state = integrate(partial(accelerate, constants, table), system.integrator, system.step, state, *leg)
        row = jnp.hstack([table[:4, :held], jnp.vstack(state)])
        return state, lax.dynamic_update_index_in_dim(saved, row, index, 0)

    start = (table[:2, held:], table[2:4, held:]), jnp.zeros((STOPS, 4, *table.shape[1:]))
    return lax.fori_loop(0, count, visit, start)[1]


def _as_one_function(run: Program) -> Program:
    """XLA's CPU runtime dispatches each operation of each step, at several times the cost of the arithmetic.

    It compiles the very smallest loops whole instead, and these are the marks that it puts on them.
    """
    return lambda *args: set_xla_metadata(jax.jit(run)(*args), xla_cpu_small_call="true", inlineable="false")


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, "float64")


def whole_numbers(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, "int32")
