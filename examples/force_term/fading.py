"""A force term of one's own. Load it with `--plugin fading`, or with `plugins=[fading]` in a sweep."""

from typing import Any

from discoverlab import Kernel


class Fading(Kernel):
    name = "fading"
    formula = "{strength} exp(−r²/{reach}²)"
    meaning = (
        "The force is about {strength} close in, and fades like a Gaussian beyond a distance of {reach}."
    )

    strength: float = 1.0
    reach: float

    def apply(self, xp: Any, r: Any) -> Any:
        return self.strength * xp.exp(-((r / self.reach) ** 2))
