"""The operations of a formula, in JAX.

XLA computes a logarithm, a power or a sine by one call for each element. The forms here use vector
instructions only, and agree with NumPy's to a few units in the last place of a number of size 1.
None adds two products, of which a compiler could fuse either with the sum, and so round in two ways.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata

Array = Any

_ROOT_OF_HALF = int(np.sqrt(0.5).view("int64"))
_ROOT_GUESS = 0x5FE6EB50C7B537A9
"""Less half the bits of a number, it is the reciprocal of its root to within 4%."""
_BINARY_LOG = [2 / (2 * k + 1) / math.log(2) for k in range(10)]
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(11)]
_PI_HIGH = float.fromhex("0x1.921fb54p+1")
"""So few of π's digits that its multiples are exact."""
_PI_LOW = 1.984187159361081e-09


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """By Estrin's scheme, in which few operations wait for each other."""
    terms = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms = pairs + terms[2 * len(pairs) :]
        x = x * x
    return terms[0]


@jax.custom_jvp
def reciprocal_sqrt(x: Array) -> Array:
    """A guess, and two corrections by its series. Forces are full of these, and a divider is slow."""
    y = (_ROOT_GUESS - (x.view("int64") >> 1)).view("float64")
    for _ in range(2):
        error = 1 - x * y * y
        y = y + y * error * (1 / 2 + error * (3 / 8 + error * (5 / 16)))
    return jnp.where((x > 0) & (x < jnp.inf), y, jnp.where(x == 0, jnp.inf, jnp.where(x > 0, 0.0, jnp.nan)))


@jax.custom_jvp
def log(x: Array) -> Array:
    bits = x.view("int64")
    exponent = (bits - _ROOT_OF_HALF) >> 52
    mantissa = (bits - (exponent << 52)).view("float64")  # from √½ to √2
    s = (mantissa - 1) / (mantissa + 1)
    ordinary = math.log(2) * (exponent.astype("int32") + s * _polynomial(_BINARY_LOG, s * s))
    special = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, x, jnp.nan))
    return jnp.where((x > 0) & (x < jnp.inf), ordinary, special)


@jax.custom_jvp
def power(base: Array, exponent: Array) -> Array:
    logarithm = computed_once(log(abs(base)))  # two short loops run faster than one long one
    size = jnp.where(exponent == 0, 1.0, jnp.exp(exponent * logarithm))
    sign = jnp.where(exponent == jnp.floor(exponent), _alternating(exponent), jnp.nan)
    return jnp.where(base < 0, sign * size, size)


@jax.custom_jvp
def sin(x: Array) -> Array:
    turns = jnp.floor(x * (1 / math.pi) + 0.5)
    return _alternating(turns) * _small_sine(x - turns * _PI_HIGH - turns * _PI_LOW)


@jax.custom_jvp
def cos(x: Array) -> Array:
    turns = jnp.floor(x * (1 / math.pi))
    return -_alternating(turns) * _small_sine(x - (turns + 0.5) * _PI_HIGH - (turns + 0.5) * _PI_LOW)


def _alternating(whole: Array) -> Array:
    """(−1) to that power."""
    return 1 - 2 * (whole - 2 * jnp.floor(whole * 0.5))


def _small_sine(angle: Array) -> Array:
    angle = jnp.clip(angle, -2, 2)  # of a huge argument only rounding error is left
    return angle * _polynomial(_SINE, angle * angle)


@jax.custom_jvp
def tanh(x: Array) -> Array:
    return 1 - 2 / (jnp.exp(2 * x) + 1)


reciprocal_sqrt.defjvps(lambda change, value, x: change * (-0.5 * value * value * value))
log.defjvps(lambda change, value, x: change / x)
sin.defjvps(lambda change, value, x: change * cos(x))
cos.defjvps(lambda change, value, x: -change * sin(x))
tanh.defjvps(lambda change, value, x: change * (1 - value * value))
power.defjvps(
    lambda change, value, base, exponent: change * value * exponent / base,
    lambda change, value, base, exponent: change * value * log(abs(base)),
)


def bessel_k1(z: Array) -> Array:
    """To 1e-12: the ascending series up to 2, and beyond it a polynomial in 1/z times e^−z / √z."""
    i1, regular, tail = _bessel_coefficients()
    inverse = 1 / z
    half = jnp.minimum(z, 2.0) * 0.5
    square = half * half
    near = inverse + half * (log(half) * _polynomial(i1, square) - _polynomial(regular, square))
    far = jnp.exp(-z) * jnp.sqrt(inverse) * _polynomial(tail, jnp.minimum(4 * inverse - 1, 1.0))
    return jnp.where(z <= 2, near, far)


@cache
def _bessel_coefficients() -> tuple[list[float], list[float], list[float]]:
    from scipy.special import digamma, k1e

    i1 = [1 / (math.factorial(k) * math.factorial(k + 1)) for k in range(10)]
    regular = [float(c * (digamma(k + 1) + digamma(k + 2)) / 2) for k, c in enumerate(i1)]
    tail = np.polynomial.chebyshev.chebinterpolate(lambda u: k1e(4 / (u + 1)) * np.sqrt(4 / (u + 1)), 17)
    return i1, regular, np.polynomial.chebyshev.cheb2poly(tail).tolist()


OPERATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "multiply": jnp.multiply,
    "add": jnp.add,
    "subtract": jnp.subtract,
    "reciprocal": lambda x, _: 1 / x,
    "sqrt": lambda x, _: jnp.sqrt(x),
    "reciprocal_sqrt": lambda x, _: reciprocal_sqrt(x),
    "exp": lambda x, _: jnp.exp(x),
    "log": lambda x, _: log(x),
    "power": power,
    "sin": lambda x, _: sin(x),
    "cos": lambda x, _: cos(x),
    "tanh": lambda x, _: tanh(x),
    "absolute": lambda x, _: abs(x),
    "arctan2": jnp.arctan2,
    "minimum": jnp.minimum,
    "maximum": jnp.maximum,
    "floor": lambda x, _: jnp.floor(x),
    "less": lambda a, b: jnp.where(a < b, 1.0, 0.0),
    "only_if": lambda value, condition: jnp.where(condition != 0, value, 0.0),
    "bessel_k1": lambda z, _: bessel_k1(z),
}
"""Each is given two operands, so that any can be chosen by its number."""

COSTLY = ("reciprocal_sqrt", "log", "power", "sin", "cos", "tanh", "bessel_k1")
"""XLA sees these as many cheap steps, and would repeat them for each result that needs them."""


def computed_once(value: Array) -> Array:
    """XLA's CPU compiler drops a barrier before it fuses, but it fuses nothing across a call."""

    def through_call(value: Array) -> Array:
        return set_xla_metadata(jax.jit(lambda same: same)(value), inlineable="false")

    return lax.platform_dependent(value, cpu=through_call, default=lax.optimization_barrier)


def compute(operation: str, a: Array, b: Array) -> Array:
    """On values with their slopes: along the first axis, a value is followed by its derivatives."""
    function = OPERATIONS[operation]
    if len(a) == 1 or operation in ("add", "subtract"):
        return function(a, b)
    one = jnp.ones_like(a[:1])
    value, by_a = jax.jvp(lambda first: function(first, b[:1]), (a[:1],), (one,))
    _, by_b = jax.jvp(lambda second: function(a[:1], second), (b[:1],), (one,))
    # At the edge of a domain, as in √0, a slope is infinite. It must not spoil the other derivatives.
    by_a, by_b = (jnp.where(abs(each) < jnp.inf, each, 0.0) for each in (by_a, by_b))
    if operation in COSTLY:
        value, by_a, by_b = map(computed_once, (value, by_a, by_b))
    return jnp.where(lax.broadcasted_iota("int32", a.shape, 0) == 0, value, by_a * a + by_b * b)
