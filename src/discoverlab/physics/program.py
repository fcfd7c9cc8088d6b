"""Compiles a system's programs. That of the fixed step takes a block from stop to stop."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

from discoverlab.physics.compilations import kept_on_disk
from discoverlab.physics.forces import block_accelerations
from discoverlab.physics.layout import Layout, System
from discoverlab.physics.terms import Array

Program = Callable[..., Array]
STOPS = 256
Shapes = tuple[jax.ShapeDtypeStruct, ...]


def build_program(system: System, layout: Layout, platform: str) -> Program:
    """Call this with float64 enabled.

    The program takes a table, the step number that it is at followed by STOPS later ones, and how many of
    those to go to. It gives x, y, vx and vy at each: STOPS × 4 × columns × lanes.
    """
    accelerate = partial(block_accelerations, system, layout, platform)
    table = floats(*layout.shape)
    free = floats(2, layout.shape[1] - layout.held, layout.lanes)
    scheme = f"{system.integrator} {system.step!r} {STOPS} {layout.shape}"
    return compile_program(
        partial(_visit_stops, accelerate, system, layout.held),
        (table, floats(STOPS + 1), jax.ShapeDtypeStruct((), "int64")),
        platform,
        None if system.private else (scheme, accelerate, (table, floats(), free, free)),
    )


def compile_program(
    run: Program, arguments: Shapes, platform: str, identity: tuple[str, Callable[..., Array], Shapes] | None
) -> Program:
    """`identity` is the scheme, the forces and their arguments. Without it, nothing is kept on disk."""

    def compile_anew() -> jax.stages.Compiled:
        if platform == "cpu":
            with suppress(jax.errors.JaxRuntimeError):  # a term that sorts, say, needs XLA's runtime
                return jax.jit(_as_one_function(run)).lower(*arguments).compile()
        return jax.jit(run).lower(*arguments).compile()

    if identity is None:
        return compile_anew()
    # The traced forces identify a law exactly, even one whose plug-in has been edited.
    scheme, accelerate, shapes = identity
    return kept_on_disk(f"{scheme} {jax.jit(accelerate).lower(*shapes).as_text()}", compile_anew)


def _visit_stops(
    accelerate: Callable[..., Array], system: System, held: int, table: Array, stops: Array, count: Array
) -> Array:
    # diffrax is slow to import, and only compiling needs it.
    from discoverlab.physics.integrators import integrate

    def visit(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        state, saved = carry
        leg = stops[index], stops[index + 1]
        state = integrate(partial(accelerate, table), system.integrator, system.step, state, *leg)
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
