"""The two ways to step, and the ways in which an experiment can fail."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

ORDERS = {"dopri8": 8, "tsit5": 5}


@dataclass(frozen=True)
class Controlled:
    """Steps that are chosen by their error, and that end on the times asked for."""

    tolerance: float = 1e-9
    """Of each step's error, both absolute and relative."""
    max_steps: int = 50_000
    """The effort that one experiment may take, with the steps that were tried and not kept."""
    solver: Literal["dopri8", "tsit5"] = "dopri8"

    def refined(self) -> "Controlled":
        return replace(self, tolerance=self.tolerance / 1000)

    def sketchy(self) -> "Controlled":
        """Enough for the derivatives that guide a fit, which need only point the right way."""
        return replace(self, tolerance=self.tolerance * 100)


@dataclass(frozen=True)
class Fixed:
    """Steps of one length. Each time is read at the nearest."""

    step: float
    solver: Literal["yoshida", "rk4"]

    def refined(self) -> "Fixed":
        return replace(self, step=self.step / 10)


Method = Controlled | Fixed
EXACT = Controlled()
ROUGH = Controlled(tolerance=1e-4, max_steps=400, solver="tsit5")
"""For trying many laws. It gives up early on one that is violent."""


class Failure(IntEnum):
    NONE = 0
    DIVERGES = 1
    """The state grows without bound, or leaves the real numbers."""
    STIFF = 2
    """Something relaxes so quickly that the steps must stay tiny, although the motion is smooth."""
    TOO_MANY_STEPS = 3


CAUSES = {
    Failure.DIVERGES: "it diverges: it overflows, or leaves the real numbers",
    Failure.STIFF: "the equations are stiff there, which needs steps that are too small",
    Failure.TOO_MANY_STEPS: "it needs too many steps",
}
