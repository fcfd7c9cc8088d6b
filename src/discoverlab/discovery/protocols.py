"""The rules that a trial is played and scored by."""

from dataclasses import dataclass, replace

import numpy as np

from discoverlab.core.errors import UserError
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.apparatus import MAX_TIME, Apparatus, Experiment
from discoverlab.discovery.worlds.apparatus.selection import parse_with_selection
from discoverlab.discovery.worlds.law import Law
from discoverlab.physics.methods import EXACT, Controlled, Fixed, Method


@dataclass(frozen=True)
class Physics:
    """What the simulator is given: a world, and how its steps are taken."""

    world: World
    method: Method

    @property
    def law(self) -> Law:
        """Controlled steps need a smooth force. The fixed step has the published one."""
        return self.world.hidden_law(smooth=isinstance(self.method, Controlled))


@dataclass(frozen=True, kw_only=True)
class Protocol:
    name: str
    version: str
    """Changes whenever a rule, a prompt, a grader or the choice of held-out cases does."""

    # The laboratory
    true_physics: bool
    """Forces are smooth through contact, and steps are error-controlled. Otherwise steps are fixed."""
    enforces_ranges: bool
    """An experiment with a control outside its range is refused."""
    noisy_velocities: bool
    selectable_data: bool
    """An experiment may ask for only some outputs, and has a number by which a fit may choose it."""
    max_experiments: int | None
    """In an episode. None is no limit."""
    max_observations: int | None
    """In an episode. An observation is one measurement time of one experiment."""
    max_time: float

    # The fit
    formula_laws: bool
    """A law may be written as formulas, as well as in Python."""
    max_parameters: int
    robust_fit: bool
    """A fit weighs readings by their noise, takes velocities too, and discounts outliers."""
    final_fit: bool
    """The submitted law is fitted to the agent's data once more before it is scored."""

    # The score
    threshold: float
    """A law passes when its `norm_mse` is below this."""
    chosen_cases: bool
    """The held-out cases are chosen so that wrong laws show. Otherwise they are the published ones."""
    relative_to_no_force: bool
    """`norm_mse` is relative to the error of no force. Otherwise, to the variance of the positions."""
    counts_parts: bool
    """The score says which of the world's parts the law has."""
    grades_findings: bool
    """The questionnaire pays only for what is there, and a judge model gets the finer scale."""
    asks_probability: bool
    """With its law, an agent may state its probability of passing. That changes no score."""

    @property
    def id(self) -> str:
        return f"{self.name}@{self.version}"

    def admit(self, world: World) -> None:
        if world.apparatus.needs_true_physics and not self.true_physics:
            raise UserError(
                f"'{world.id}' cannot be played or scored under {self.id}; use the protocol strict."
            )

    def at(self, apparatus: Apparatus) -> "Protocol":
        """The rules at one apparatus, which may have a budget of its own."""
        return replace(self, **apparatus.budget._asdict()) if apparatus.budget else self

    def offers_selection(self, apparatus: Apparatus) -> bool:
        """Whether an experiment may ask for only some bodies or fields."""
        return self.selectable_data and apparatus.selectable

    def offers_formulas(self, apparatus: Apparatus) -> bool:
        return self.formula_laws and apparatus.name in ("chamber", "pair", "system")

    def physics(self, world: World) -> Physics:
        if self.true_physics or world.apparatus.needs_true_physics:
            return Physics(world, EXACT)
        return Physics(world, Fixed(world.step, world.solver))

    def parse(self, world: World, raw: object) -> Experiment:
        """Checks an experiment's form, and fills in its defaults."""
        if self.offers_selection(world.apparatus):
            return parse_with_selection(world.apparatus, raw, world.bodies.visible)
        return world.apparatus.parse(raw)

    def check(self, apparatus: Apparatus, experiment: Experiment) -> None:
        """Refuses a parsed experiment that is outside the ranges, where these are enforced."""
        if not self.enforces_ranges:
            return
        for name, (low, high) in (apparatus.controls | {"measurement_times": (0, self.max_time)}).items():
            given = experiment[name]
            for value in (given,) if isinstance(given, float) else np.ravel(given).tolist():
                if not low <= value <= high:
                    raise UserError(f"'{name}' holds {value:g}; keep it from {low:g} to {high:g}.")


PUBLISHED = Protocol(
    name="published",
    version="1",
    true_physics=False,
    enforces_ranges=False,
    noisy_velocities=False,
    selectable_data=False,
    max_experiments=None,
    max_observations=None,
    max_time=MAX_TIME,
    formula_laws=False,
    max_parameters=5,
    robust_fit=False,
    final_fit=True,
    threshold=0.1,
    chosen_cases=False,
    relative_to_no_force=False,
    counts_parts=False,
    grades_findings=False,
    asks_probability=False,
)
STRICT = Protocol(
    name="strict",
    version="3",
    true_physics=True,
    enforces_ranges=True,
    noisy_velocities=True,
    selectable_data=True,
    max_experiments=64,
    max_observations=640,
    max_time=20.0,
    formula_laws=True,
    max_parameters=20,
    robust_fit=True,
    final_fit=False,
    threshold=0.01,  # midway, in logarithm, between the audit's worst right law and its best wrong one
    chosen_cases=True,
    relative_to_no_force=True,
    counts_parts=True,
    grades_findings=True,
    asks_probability=True,
)

PROTOCOLS = {name: protocol for protocol in (PUBLISHED, STRICT) for name in (protocol.name, protocol.id)}
RETIRED = {"strict@1": "7b7fe34", "strict@2": "7b7fe34"}
"""Versions whose stored trials are still shown, each with the last commit that can play and score it."""


def find_protocol(name: str) -> Protocol:
    """By its name, or by its name and version, as in `strict@3`."""
    if isinstance(name, str) and name in PROTOCOLS:
        return PROTOCOLS[name]
    if isinstance(name, str) and name in RETIRED:
        raise UserError(
            f"The protocol {name} can no longer be played or scored; check out commit {RETIRED[name]} "
            f"for that, or use strict, which is now {STRICT.id}, in a new run folder."
        )
    raise UserError(f"There is no protocol '{name!s:.40}'; choose published or strict.")
