"""The modified Bessel function K₁, which JAX lacks, to a relative error of 1e-12."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from discoverlab.physics.terms import Array

_SERIES_TERMS = 10
_TAIL_DEGREE = 17


def bessel_k1(xp: Any, z: Array) -> Array:
    """K₁(z) for z > 0: the ascending series up to 2, and beyond it a polynomial in 1/z times e^−z / √z."""
    i1, regular, tail = _coefficients()
    close, inverse = z <= 2, 1 / z
    # XLA has a vector logarithm only in float32. The exponential that the tail needs anyway corrects it.
    rough = xp.log(xp.asarray(xp.maximum(xp.minimum(z / 2, 1.0), 1e-30), dtype="float32")).astype("float64")
    decay = xp.exp(-xp.where(close, rough, z))
    small = xp.minimum(z, 2.0) / 2
    miss = small * decay - 1
    log, q = rough + miss * (1 - miss / 2), small * small
    near = inverse + small * (log * _horner(i1, q) - _horner(regular, q))
    far = decay * xp.sqrt(inverse) * _horner(tail, xp.minimum(4 * inverse - 1, 1.0))
    return xp.where(close, near, far)


def _horner(coefficients: Sequence[float], x: Array) -> Array:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


@cache
def _coefficients() -> tuple[list[float], list[float], list[float]]:
    from scipy.special import digamma, k1e

    i1 = [1 / (math.factorial(k) * math.factorial(k + 1)) for k in range(_SERIES_TERMS)]
    regular = [float(c * (digamma(k + 1) + digamma(k + 2)) / 2) for k, c in enumerate(i1)]
    tail = np.polynomial.chebyshev.chebinterpolate(
        lambda u: k1e(4 / (u + 1)) * np.sqrt(4 / (u + 1)), _TAIL_DEGREE
    )
    return i1, regular, np.polynomial.chebyshev.cheb2poly(tail).tolist()
