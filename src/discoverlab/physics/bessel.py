"""The modified Bessel function K₁, which JAX lacks, to a relative error of 1e-12."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from discoverlab.physics.terms import Array

_SERIES_TERMS = 10
_TAIL_DEGREE = 17
_ROOT_OF_HALF = int(np.sqrt(0.5).view("int64"))
_TWICE_ATANH = [2 / (2 * k + 1) for k in range(8)]


def bessel_k1(xp: Any, z: Array) -> Array:
    """K₁(z) for z > 0: the ascending series up to 2, and beyond it a polynomial in 1/z times e^−z / √z."""
    i1, regular, tail = _coefficients()
    inverse, half = 1 / z, xp.minimum(z, 2.0) / 2
    q = half * half
    near = inverse + half * (vector_log(half) * polynomial(i1, q) - polynomial(regular, q))
    far = xp.exp(-z) * xp.sqrt(inverse) * polynomial(tail, xp.minimum(4 * inverse - 1, 1.0))
    return xp.where(z <= 2, near, far)


def vector_log(x: Array, series: Sequence[float] = _TWICE_ATANH) -> Array:
    """For positive float64. XLA's own logarithm is a call for each element, and has no vector form."""
    bits = x.view("int64")
    exponent = (bits - _ROOT_OF_HALF) >> 52
    mantissa = (bits - (exponent << 52)).view("float64")  # from √½ to √2
    s = (mantissa - 1) / (mantissa + 1)
    return exponent.astype("int32") * math.log(2) + s * polynomial(series, s * s)


def polynomial(coefficients: Sequence[Array], x: Array) -> Array:
    """By Estrin's scheme, in which few operations wait for each other."""
    terms = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


@cache
def _coefficients() -> tuple[list[float], list[float], list[float]]:
    from scipy.special import digamma, k1e

    i1 = [1 / (math.factorial(k) * math.factorial(k + 1)) for k in range(_SERIES_TERMS)]
    regular = [float(c * (digamma(k + 1) + digamma(k + 2)) / 2) for k, c in enumerate(i1)]
    tail = np.polynomial.chebyshev.chebinterpolate(
        lambda u: k1e(4 / (u + 1)) * np.sqrt(4 / (u + 1)), _TAIL_DEGREE
    )
    return i1, regular, np.polynomial.chebyshev.cheb2poly(tail).tolist()
