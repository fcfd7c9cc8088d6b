"""Takes the constants out of a law for the fixed step, where that cannot change a digit of its results.

Those are released. XLA fuses products and sums in other ways around an argument than around a constant, so
this is safe only for a lone power law, whose constants meet no sum. Other laws are compiled with theirs.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from discoverlab.physics.kernels import Poisson, Power
from discoverlab.physics.law import Law
from discoverlab.physics.terms import Array, Kernel


class Separated(NamedTuple):
    structure: Hashable
    """Laws with the same can use one program."""
    constants: np.ndarray


class _PowerLaw(Kernel):
    strength: Any
    exponent: Any

    def apply(self, xp: Any, r: Array) -> Array:
        if isinstance(self.exponent, float):
            return Power.apply(self, xp, r)  # type: ignore[arg-type]
        return self.strength / r**self.exponent


def separate(law: Law) -> Separated:
    if len(law) != 1 or not isinstance(term := law[0], Poisson | Power) or type(term) not in (Poisson, Power):
        return Separated(law, np.zeros(0))
    if isinstance(term, Poisson):
        return Separated(1.0, np.array([term.strength / (2 * np.pi)]))
    # A multiple of ½ is computed by products and a root, and so is part of the structure.
    if term.exponent % 0.5 == 0:
        return Separated(float(term.exponent), np.array([term.strength], dtype=float))
    return Separated("any exponent", np.array([term.strength, term.exponent], dtype=float))


def with_arguments(law: Law, constants: Array) -> Law:
    """Inside a program: the law, with `constants` in place of those that `separate` found."""
    if not constants.size:
        return law
    exponent = constants[1] if constants.size == 2 else separate(law).structure
    return (_PowerLaw(strength=constants[0], exponent=exponent),)
