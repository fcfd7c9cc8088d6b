"""`jax.numpy`, but with vector forms of the functions that XLA computes by a call for each element."""

import math
from typing import Any

import jax.numpy as jnp

from discoverlab.physics.bessel import polynomial, vector_log
from discoverlab.physics.terms import Array

_TWICE_ATANH = [2 / (2 * k + 1) for k in range(11)]
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(11)]
_PI_HIGH = float.fromhex("0x1.921fb54p+1")
"""So few of π's digits that its multiples are exact."""
_PI_LOW = 1.984187159361081e-09


class VectorMath:
    """Each agrees with NumPy's to a few units in the last place of a number of size 1."""

    def __getattr__(self, name: str) -> Any:
        return getattr(jnp, name)

    def log(self, x: Array) -> Array:
        x = jnp.asarray(x, float)
        special = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, x, jnp.nan))
        return jnp.where((x > 0) & (x < jnp.inf), vector_log(x, _TWICE_ATANH), special)

    def positive_power(self, base: Array, exponent: Array) -> Array:
        return jnp.exp(exponent * vector_log(base, _TWICE_ATANH))

    def sin(self, x: Array) -> Array:
        turns = jnp.floor(x / math.pi + 0.5)
        return _signed_sine(x - turns * _PI_HIGH - turns * _PI_LOW, turns)

    def cos(self, x: Array) -> Array:
        turns = jnp.floor(x / math.pi)
        return _signed_sine(x - (turns + 0.5) * _PI_HIGH - (turns + 0.5) * _PI_LOW, turns + 1)


def _signed_sine(angle: Array, turns: Array) -> Array:
    """sin(angle + π · turns), for an angle within a right angle of 0."""
    sign = 1 - 2 * (turns - 2 * jnp.floor(turns / 2))
    angle = jnp.clip(angle, -2, 2)  # of a huge argument only rounding error is left
    return sign * angle * polynomial(_SINE, angle * angle)
