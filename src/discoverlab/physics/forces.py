"""The accelerations in a block or in one scene, in JAX."""

import jax.numpy as jnp
from jax import lax

from discoverlab.physics.law import Law, pull_per_distance, respond
from discoverlab.physics.layout import Layout
from discoverlab.physics.terms import Array, Body


def block_accelerations(
    law: Law, step: float, layout: Layout, platform: str, table: Array, n: Array, x: Array, v: Array
) -> Array:
    """Of the free bodies, at step number n. Like x and v, 2 × free columns × lanes."""
    t = table[6, :1] + n * step
    strengths, responses = table[4], table[5, layout.held :]
    sources = table[:2] if layout.held == layout.sources else jnp.hstack([table[:2, : layout.held], x])

    def add_source(index: Array, total: Array) -> Array:
        offset = _column(sources, index) - x
        size = pull_per_distance(jnp, law, t, x[0], x[1], offset[0], offset[1])
        return total + offset * (size * _column(strengths, index))

    # XLA would sum over an axis of sources without vectors, and in an order of its own choice.
    unroll = layout.sources <= 2 or platform == "gpu"
    pull = lax.fori_loop(0, layout.sources, add_source, jnp.zeros_like(x), unroll=unroll)
    return jnp.stack(respond(jnp, law, Body(t, x[0], x[1], v[0], v[1], responses), pull[0], pull[1]))


def scene_accelerations(
    law: Law, given: int, sources: int, table: Array, others: Array, t: Array, x: Array, v: Array
) -> Array:
    """Under the smooth force, at t after release. Like x and v, 2 × free bodies.

    The table's first `sources` columns pull, and the first `given` of those are not free, but at `others`.
    """
    clock = table[6, 0] + t
    places = others if given == sources else jnp.hstack([others, x])

    # All pairs at once and in one row, so that a law which is data is read once, and computed with vectors.
    offsets = places[:, :sources, None] - x[:, None]
    px, py, dx, dy = (jnp.broadcast_to(each, offsets.shape[1:]).ravel() for each in (x[0], x[1], *offsets))
    sizes = pull_per_distance(jnp, law, clock, px, py, dx, dy, smooth=True).reshape(sources, -1)

    def add_source(index: Array, total: Array) -> Array:
        return total + _column(offsets, index)[:, 0] * (
            _column(sizes, index) * _column(table[4, :, None], index)
        )

    pull = lax.fori_loop(0, sources, add_source, jnp.zeros_like(x), unroll=sources <= 2)
    return jnp.stack(respond(jnp, law, Body(clock, x[0], x[1], v[0], v[1], table[5, given:]), *pull))


def _column(array: Array, index: Array) -> Array:
    return lax.dynamic_index_in_dim(array, index, array.ndim - 2, allow_negative_indices=False)
