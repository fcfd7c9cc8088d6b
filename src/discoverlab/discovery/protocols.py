"""The rules that a trial is played and scored by."""

from dataclasses import dataclass

import numpy as np

from discoverlab.core.errors import UserError, suggest
from discoverlab.discovery.apparatus import MAX_TIME, Apparatus, Experiment


@dataclass(frozen=True)
class Protocol:
    name: str
    version: str
    """Changes whenever a constant here, the choice of held-out cases, or the generator of worlds does."""
    threshold: float
    """A law passes when its `norm_mse` is below this."""
    strict: bool = False
    max_experiments: int | None = None
    """In an episode. None is no limit."""
    max_observations: int | None = None
    """In an episode. An observation is one measurement time of one experiment."""
    max_time: float = MAX_TIME

    @property
    def noisy_velocities(self) -> bool:
        return self.strict

    def check(self, apparatus: Apparatus, experiment: Experiment) -> None:
        """Refuses a parsed experiment that is outside the ranges, where these are enforced."""
        if not self.strict:
            return
        for name, (low, high) in (apparatus.controls | {"measurement_times": (0, self.max_time)}).items():
            for value in np.ravel(experiment[name]):
                if not low <= value <= high:
                    raise UserError(f"'{name}' holds {value:g}; keep it from {low:g} to {high:g}.")

    def normaliser(self, variance: float, no_force_mse: float) -> float:
        """What `mse` is divided by to give `norm_mse`."""
        return no_force_mse if self.strict else variance


PUBLISHED = Protocol("published", "1", threshold=0.1)
# The threshold lies midway, in logarithm, between the worst right law and the best wrong one of the audit.
STRICT = Protocol("strict", "1", 0.01, strict=True, max_experiments=64, max_observations=640, max_time=20.0)


def find_protocol(name: str) -> Protocol:
    protocols = {protocol.name: protocol for protocol in (PUBLISHED, STRICT)}
    if name not in protocols:
        raise UserError(f"There is no protocol '{name:.40}'; {suggest(name, protocols)}")
    return protocols[name]
