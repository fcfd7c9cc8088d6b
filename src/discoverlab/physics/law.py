"""Composes terms into accelerations, for NumPy and JAX alike."""

from typing import Any, NamedTuple

import numpy as np

from discoverlab.physics.terms import Array, Body, Boost, Delay, Factor, Field, Kernel, Pair, Term

SOFTENING = 0.05

Law = tuple[Term, ...]


class Scene(NamedTuple):
    """The bodies at release."""

    positions: Array
    """Bodies × 2, as are the velocities."""
    velocities: Array
    strengths: Array
    """Each body's strength as a source."""
    responses: Array
    """Each body's acceleration per unit of pull."""
    free: Array
    """1 for a body that moves, and 0 for one that is held."""
    start_time: Array


def pull(
    xp: Any, law: Law, t: Array, x: Array, y: Array, dx: Array, dy: Array, smooth: bool = False
) -> tuple[Array, Array]:
    """The pull on a body at (x, y) of a unit source at (x + dx, y + dy), element by element."""
    size = pull_per_distance(xp, law, t, x, y, dx, dy, smooth)
    return size * dx, size * dy


def pull_per_distance(
    xp: Any, law: Law, t: Array, x: Array, y: Array, dx: Array, dy: Array, smooth: bool = False
) -> Array:
    """What (dx, dy) is multiplied by to give that pull.

    The published force keeps its size down to contact, where it jumps. A `smooth` one falls to 0 there,
    as its direction is softened like its distance. It is still the gradient of a potential.
    """
    squared = dx * dx + dy * dy
    # Neither root is divided by directly: XLA would make that a reciprocal root, which it does not vectorise.
    pair = Pair(t, x, y, dx, dy, xp.maximum(xp.sqrt(squared + SOFTENING**2), SOFTENING))
    size = sum(term.apply(xp, pair.r) for term in law if isinstance(term, Kernel))
    sent = pair._replace(t=t - sum(term.apply(xp, pair) for term in law if isinstance(term, Delay)))
    for term in law:
        if isinstance(term, Factor):
            size = size * term.apply(xp, sent)
    if smooth:
        return size / pair.r
    # Coincident bodies have dx = dy = 0, and so feel nothing.
    return size / xp.where(squared > 0, xp.sqrt(squared), 1.0)


def respond(xp: Any, law: Law, body: Body, pull_x: Array, pull_y: Array) -> tuple[Array, Array]:
    """A free body's acceleration, given the summed pull of the sources, element by element."""
    ax, ay = body.response * pull_x, body.response * pull_y
    for term in law:
        if isinstance(term, Boost):
            boost = term.apply(xp, xp.sqrt(ax * ax + ay * ay))
            ax, ay = boost * ax, boost * ay
    for term in law:
        if isinstance(term, Field):
            field_x, field_y = term.apply(xp, body)
            ax, ay = ax + field_x, ay + field_y
    return ax, ay


def accelerate(
    xp: Any, law: Law, body: Body, strengths: Array, sources: Array, smooth: bool = False
) -> tuple[Array, Array]:
    """The accelerations of bodies that lie along the first axis, of which those at `sources` pull."""
    dx, dy = body.x[sources, None] - body.x, body.y[sources, None] - body.y
    pull_x, pull_y = pull(xp, law, body.t, body.x, body.y, dx, dy, smooth)
    weights = strengths[sources, None]
    return respond(xp, law, body, xp.sum(weights * pull_x, axis=0), xp.sum(weights * pull_y, axis=0))


def uses_velocity(law: Law) -> bool:
    """Whether any field changes with velocity. It is tried out, so that no term can forget to say."""
    t, x, y, vx, vy = np.random.RandomState(0).normal(0, 1, (5, 64)) * np.geomspace(0.1, 30, 64)
    moving = Body(abs(t), x, y, vx, vy, np.ones(64))
    resting = moving._replace(vx=0 * vx, vy=0 * vy)
    with np.errstate(all="ignore"):
        return not np.array_equal(
            respond(np, law, moving, x, y), respond(np, law, resting, x, y), equal_nan=True
        )
