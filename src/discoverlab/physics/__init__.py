"""Force laws and their integration. Only the integrators import JAX, so a law can be described without it."""

from discoverlab.physics import factors, fields, kernels
from discoverlab.physics.terms import Body, Boost, Delay, Factor, Field, Kernel, Pair, Term

__all__ = ["Body", "Boost", "Delay", "Factor", "Field", "Kernel", "Pair", "Term"]
__all__ += ["factors", "fields", "kernels"]
