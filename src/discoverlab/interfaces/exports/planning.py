"""The trials that another harness is to play, chosen as a sweep would choose them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from discoverlab.config.benchmarks import find_benchmark
from discoverlab.config.folders import config_folders
from discoverlab.config.resolve import RUNTIME_KEYS, resolve
from discoverlab.config.schema import with_members
from discoverlab.core.errors import UserError
from discoverlab.discovery.settings import unenforced_allowance
from discoverlab.results.plan import Plan, make_plan

_TAKEN = ("seeds", "judges", "thresholds", "prompts", "plugins")
"""The keys of the runtime that shape a trial or its score. The harness has its own for the rest."""
MODEL = {"name": "model", "id": "harness/model"}
OWN_TOOLS = {"name": "baseline"}
AT_THE_LAB = {"name": "agent", "external": True}
"""A plan needs a player, and the harness brings the real one. Each of these stands for one kind."""


def harness_plan(benchmark: str, keys: Mapping[str, Any], player: Mapping[str, Any] = MODEL) -> Plan:
    for key in keys:
        if key in RUNTIME_KEYS and key not in _TAKEN:
            raise UserError(f"'{key}' has no effect in another harness; use that harness's own option.")
    config = resolve({**keys, "benchmark": benchmark, "models": [player]}, config_folders())
    if config.asides or any(judge.model for judge in with_members(config.judges)):
        raise UserError("Only a sweep can call a judge model or a critic; leave it out here.")
    if len(config.judges) > 1:
        raise UserError("Another harness takes one score; name one judge.")
    settings = find_benchmark(benchmark).pin_settings(config.settings, None)
    plan = make_plan(config.model_copy(update={"settings": settings}))
    if problem := unenforced_allowance(dict(keys), (trial.condition for trial in plan.trials)):
        raise UserError(problem)
    return plan


def with_noise_key(plan: Plan) -> Plan:
    """As for a new run folder, so that nobody can work the noise out."""
    settings = type(plan.benchmark).pin_settings(plan.config.settings, {})
    return replace(plan, config=plan.config.model_copy(update={"settings": settings}))
