"""One step of the classical Runge–Kutta scheme, for NumPy and JAX alike."""

from collections.abc import Callable

from discoverlab.physics.terms import Array


def runge_kutta_step(
    accelerate: Callable[[Array, Array, Array], Array], n: Array, x: Array, v: Array, length: Array
) -> tuple[Array, Array]:
    """From step number n to the next. `accelerate` takes a step number, positions and velocities."""
    a1 = accelerate(n, x, v)
    v2 = v + length / 2 * a1
    a2 = accelerate(n + 0.5, x + length / 2 * v, v2)
    v3 = v + length / 2 * a2
    a3 = accelerate(n + 0.5, x + length / 2 * v2, v3)
    v4 = v + length * a3
    a4 = accelerate(n + 1, x + length * v3, v4)
    return x + length / 6 * (v + 2 * (v2 + v3) + v4), v + length / 6 * (a1 + 2 * (a2 + a3) + a4)
