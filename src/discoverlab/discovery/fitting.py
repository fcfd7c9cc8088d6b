"""Fits a law's declared parameters to the agent's own measurements."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from discoverlab.core.lab import Lab
from discoverlab.discovery.observations import Measurement
from discoverlab.discovery.protocols import PUBLISHED, Protocol
from discoverlab.discovery.worlds import World
from discoverlab.sandbox import Case, Job, JobResult, Limits

FINAL_SAMPLE = (4, 5)
"""The experiments, and the times of each, that the published protocol fits before it scores."""
FINAL_LIMITS = Limits(cpu_seconds=180.0, calls=4_000)
TOOL_LIMITS = Limits(cpu_seconds=60.0, calls=20_000)


class Fit(TypedDict):
    """A fit's result, with the keys that agents are shown."""

    loss_before: float | None
    """With `loss_after`, the mean squared distance between the law's positions and the measured ones."""
    loss_after: float | None
    fitted_params: dict[str, float]
    declared_params: dict[str, Mapping[str, Any]]
    n_training: int
    error: str | None
    note: NotRequired[str]


async def fit_law(
    lab: Lab,
    world: World,
    source: str,
    data: Sequence[Measurement],
    *,
    final: bool,
    protocol: Protocol = PUBLISHED,
) -> Fit:
    """The agent may see the result.

    The fit tool uses all the data, and the published `final` fit a sample. A strict one repeats the tool's,
    because the noise in so small a sample would fail most right laws.
    """
    job = fitting_job(world, source, data, sampled=final and not protocol.strict)
    outcome: JobResult = await lab.run_law(job)
    result: Fit = {
        "loss_before": outcome.loss_before,
        "loss_after": outcome.loss_after,
        "fitted_params": dict(outcome.params),
        "declared_params": dict(outcome.declared),
        "n_training": outcome.cases_used,
        "error": outcome.error,
    }
    notes = []
    if outcome.cases_left_out:
        notes.append(
            f"Left out {outcome.cases_left_out} of the experiments, because they set start_time "
            "and the law has no argument of that name."
        )
    if outcome.out_of_budget:
        notes.append("The fit used up its budget before it settled; these are its best values so far.")
    if notes:
        result["note"] = " ".join(notes)
    return result


def fitting_job(world: World, source: str, data: Sequence[Measurement], *, sampled: bool) -> Job:
    cases = []
    for each in data:
        experiment, output = each.experiment, each.output
        observed = world.apparatus.positions(output)
        arguments, start_time = world.law_arguments(experiment), experiment.get("start_time", 0.0)
        times = [float(time) for time in output["measurement_times"]]
        cases.append(Case(arguments, times, observed.shape[1], start_time, observed.tolist()))
    sample, limits = (FINAL_SAMPLE, FINAL_LIMITS) if sampled else (None, TOOL_LIMITS)
    return Job(source, cases, world.apparatus.returns_pair, fit=True, sample=sample, limits=limits)
