"""Fits a law's declared parameters to the agent's own measurements."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

import numpy as np

from discoverlab.core.lab import Lab
from discoverlab.discovery.formulas.jobs import run_law
from discoverlab.discovery.scoring.trajectories import noise_scales, reading_units
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.observations import DECIMALS, Measurement
from discoverlab.sandbox import Case, FitJob, JobResult, Limits

FINAL_SAMPLE = (4, 5)
"""The experiments, and the times of each, that a final fit takes."""
FINAL_LIMITS = Limits(cpu_seconds=180.0, calls=4_000)
PLAIN_LIMITS = Limits(cpu_seconds=60.0, calls=20_000)
ROBUST_LIMITS = Limits(cpu_seconds=60.0, call_seconds=5.0, calls=100_000)
_ROUNDING = 10.0**-DECIMALS / 12**0.5
"""The scatter that rounding gives a reading without noise."""
_RAN_OUT = "The fit used up its budget before it settled; these are its best values so far."


class Residual(TypedDict):
    experiment: int
    """Its number, counting from 1 those that gave data."""
    loss: float | None
    velocity_loss: NotRequired[float | None]


class Fit(TypedDict):
    """A fit's result, with the keys that agents are shown. Only a robust fit has those after `note`."""

    loss_before: float | None
    """With `loss_after`, the mean squared distance between the law's positions and the measured ones."""
    loss_after: float | None
    fitted_params: dict[str, float]
    declared_params: dict[str, Mapping[str, Any]]
    n_training: int
    error: str | None
    note: NotRequired[str]
    noise_floor: NotRequired[float | None]
    """The loss that the true law would have."""
    velocity_noise_floor: NotRequired[float | None]
    uncertainties: NotRequired[dict[str, float | None]]
    residuals: NotRequired[list[Residual]]
    observations_used: NotRequired[int]
    clearly_better: NotRequired[bool]


async def fit_law(
    lab: Lab,
    world: World,
    source: str,
    data: Sequence[Measurement],
    *,
    final: bool,
    setting: Setting,
    numbers: Sequence[int] | None = None,
) -> Fit:
    """`numbers` chooses some of the data, counting from 1. A `final` fit takes only a sample of them."""
    numbers = numbers or range(1, len(data) + 1)
    chosen = [data[number - 1] for number in numbers]
    if setting.rules.robust_fit:
        job = await robust_job(lab, world, source, chosen, setting)
    else:
        job = plain_job(world, source, chosen, final)
    result = await run_law(lab, world.apparatus, setting.rules, job)
    fit: Fit = {
        "loss_before": result.loss_before,
        "loss_after": result.loss_after,
        "fitted_params": dict(result.params),
        "declared_params": dict(result.declared),
        "n_training": result.cases_used,
        "error": result.error,
    }
    if note := " ".join(_remarks(result)):
        fit["note"] = note
    if job.robust:
        floor, *velocity_floor = job.losses([sigma**2 for sigma in job.noise])
        fit["noise_floor"] = _short(floor)
        if velocity_floor:
            fit["velocity_noise_floor"] = _short(velocity_floor[0])
        fit["uncertainties"] = {name: _short(error) for name, error in result.uncertainties.items()}
        fit["residuals"] = []
        for number, losses in zip(numbers, result.case_losses, strict=False):
            loss, velocity_loss = [*losses, None, None][:2]
            residual: Residual = {"experiment": number, "loss": _short(loss)}
            if velocity_floor:
                residual["velocity_loss"] = _short(velocity_loss)
            fit["residuals"].append(residual)
        fit["observations_used"] = result.readings_used
        fit["clearly_better"] = result.clearly_better
    return fit


def ran_out(fit: Fit) -> bool:
    """Whether a limit ended the fit. The words are all that a trial stores of that."""
    return _RAN_OUT in fit.get("note", "") or "CPU time" in (fit["error"] or "")


def plain_job(world: World, source: str, data: Sequence[Measurement], final: bool) -> FitJob:
    """It fits the positions alone."""
    cases = [_case(world, each, world.apparatus.positions(each.output)) for each in data]
    job = FitJob(source, cases, world.apparatus.returns_pair, limits=PLAIN_LIMITS)
    return replace(job, sample=FINAL_SAMPLE, limits=FINAL_LIMITS) if final else job


async def robust_job(
    lab: Lab, world: World, source: str, data: Sequence[Measurement], setting: Setting
) -> FitJob:
    apparatus = world.apparatus
    observed = [apparatus.observed(each.output, world.bodies.visible) for each in data]
    units: Any = 1.0
    if instrument := apparatus.instrument(setting.noise):
        noise = [instrument.noise] * (observed[0].shape[-1] if observed else 1)
    elif apparatus.named_readings:
        noise = [setting.noise]
        units = await reading_units(lab, world, setting.rules)
    else:
        position, velocity = await noise_scales(lab, world, setting.rules, setting.noise)
        noise = [position, position, velocity, velocity]
    return FitJob(
        source,
        [_case(world, *pair) for pair in zip(data, observed, strict=True)],
        apparatus.returns_pair,
        limits=replace(ROBUST_LIMITS, parameters=setting.rules.at(apparatus).max_parameters),
        may_add_velocities=True,
        may_take_times=apparatus.law_may_take_times,
        robust=True,
        noise=(np.hypot(noise, _ROUNDING) * units).tolist(),
        readings=apparatus.named_readings,
        instrument=instrument,
    )


def _case(world: World, measurement: Measurement, observed: np.ndarray) -> Case:
    experiment = measurement.experiment
    times = [float(time) for time in measurement.output["measurement_times"]]
    start_time = experiment.get("start_time", 0.0)
    return Case(world.law_arguments(experiment), times, observed.shape[1], start_time, observed.tolist())


def _remarks(result: JobResult) -> Iterator[str]:
    if result.cases_left_out:
        yield (
            f"Left out {result.cases_left_out} of the experiments, because they set start_time "
            "and the law has no argument of that name."
        )
    if result.out_of_budget:
        yield _RAN_OUT
    if result.warning:
        yield f"Some calls failed, and counted as outliers; the first: {result.warning}."


def _short(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.3g}")
