"""Why a trial failed, worked out from its law and its own data, without a judge."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np

from discoverlab.core.episode import Json
from discoverlab.core.lab import Lab
from discoverlab.discovery.formulas.jobs import run_law
from discoverlab.discovery.formulas.reading import is_formulas
from discoverlab.discovery.generate.source import sensor_source
from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.scoring.fitting import robust_job
from discoverlab.discovery.scoring.parts import differs_only_in_constants
from discoverlab.discovery.scoring.trajectories import score_law
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.apparatus import Experiment, SimulationFailure
from discoverlab.discovery.worlds.observations import Measurement
from discoverlab.sandbox import FitJob
from discoverlab.sandbox.instrument import whitening

CLEARLY = 15.0
"""How much lower the true law's χ² must be. The data are then about 1,800 times as likely under it."""
BEYOND_DOUBT = 300.0
"""With such a gain on a few experiments, the others need not be run."""
FIRST_LOOK = 4
"""Experiments."""
CPU_SECONDS = 20.0
"""A slow law is compared on the experiments that it gets through in this time."""


class Cause(StrEnum):
    no_answer = "no_answer"
    crash = "crash"
    weak_data = "weak_data"
    missing_part = "missing_part"
    wrong_constants = "wrong_constants"
    explanation = "explanation"


def cause_of(measured: Json, answered: bool, predicts_well: bool) -> Cause | None:
    """Of a trial that failed. None if it was measured without a `diagnosis`, as in training."""
    if not answered:
        return Cause.no_answer
    if math.isinf(measured["norm_mse"]):
        return Cause.crash
    if "diagnosis" not in measured:
        return None
    if predicts_well and all(measured.get("parts", {}).values()):
        return Cause.explanation
    # A law without a diagnosis meets the protocol's threshold, and only the user's stricter one failed it.
    return Cause(measured["diagnosis"] or Cause.wrong_constants)


async def diagnose(
    lab: Lab,
    world: World,
    setting: Setting,
    source: str,
    params: Mapping[str, float] | None,
    data: Sequence[Measurement],
    scored: Json,
) -> Cause | None:
    """What is wrong with a law that runs, if anything is. `scored` is from `score_law`."""
    parts = scored.get("parts", {})
    is_right = scored["norm_mse"] < setting.rules.threshold and all(parts.values())
    if is_right or math.isinf(scored["norm_mse"]):
        return None
    if not await _data_show_it(lab, world, setting, source, params, data):
        return Cause.weak_data
    if not parts:  # only the cases of strict are chosen so that each part shows
        scored = await score_law(lab, world, STRICT, source, params, with_parts=True)
    if all(scored["parts"].values()):
        return Cause.wrong_constants
    if math.isinf(scored["norm_mse"]):
        return Cause.crash
    predicted = [np.array(case["predicted"] or np.nan * np.array(case["true"])) for case in scored["paths"]]
    has_the_parts = await asyncio.to_thread(differs_only_in_constants, world, predicted)
    return Cause.wrong_constants if has_the_parts else Cause.missing_part


async def _data_show_it(
    lab: Lab,
    world: World,
    setting: Setting,
    source: str,
    params: Mapping[str, float] | None,
    data: Sequence[Measurement],
) -> bool:
    if not data:
        return False
    # An answer need not model the instrument, so only its motion is in question.
    if world.distortion and not is_formulas(source):
        source += sensor_source(world.distortion)
    job = await robust_job(lab, world, source, data, setting)
    job = replace(job, held=True, params=params, limits=replace(job.limits, cpu_seconds=CPU_SECONDS))
    step = math.ceil(len(data) / FIRST_LOOK)
    first = list(range(0, len(data), step))
    rest = [place for place in range(len(data)) if place % step]
    gain = 0.0
    for places in (first, rest):
        if places and gain < BEYOND_DOUBT:
            some = replace(job, cases=[job.cases[place] for place in places])
            gain += await _gain(lab, world, setting, some, [data[place].experiment for place in places])
    return gain > CLEARLY


async def _gain(
    lab: Lab, world: World, setting: Setting, job: FitJob, experiments: Sequence[Experiment]
) -> float:
    """The law's χ² less the true law's, over the experiments that the law got through."""
    result = await run_law(lab, world.apparatus, setting.rules, job, world.distortion)
    if not any(loss is not None for losses in result.case_losses for loss in losses):
        return math.inf
    floors = job.losses([sigma**2 for sigma in job.noise])
    true_misses = await _true_misses(lab, world, setting, job, experiments)
    gain = 0.0
    for losses, misses in zip(result.case_losses, true_misses, strict=True):
        is_read = np.isfinite(misses)
        counts = is_read.sum(axis=0)
        with np.errstate(invalid="ignore"):
            true_losses = job.losses((np.nansum(misses**2, axis=0) / counts).tolist())
        # A loss is a mean over one group of numbers, such as the positions.
        sizes = [group.sum() for group in np.split(counts, len(floors))]
        for loss, true_loss, floor, size in zip(losses, true_losses, floors, sizes, strict=False):
            if loss is not None and size:
                gain += size * (loss - true_loss) / floor
    return float(gain)


async def _true_misses(
    lab: Lab, world: World, setting: Setting, job: FitJob, experiments: Sequence[Experiment]
) -> list[np.ndarray]:
    """For each experiment, readings × numbers, with the same allowance for its release as a law gets."""
    observed = [np.reshape(case.observed or (), (-1, len(job.noise))) for case in job.cases]
    exact = await _exact_readings(lab, world, setting, experiments, observed)
    misses = [true - seen for true, seen in zip(exact, observed, strict=True)]
    if job.instrument is None or not job.instrument.release_error:
        return misses
    pushed = []
    for kick in job.instrument.release_error * np.eye(2):
        kicked = [each | {"velocity2": (each["velocity2"] + kick).tolist()} for each in experiments]
        pushed.append(await _exact_readings(lab, world, setting, kicked, observed))
    whitened = []
    for miss, true, *moved in zip(misses, exact, *pushed, strict=True):
        shifts = ((np.array(moved) - true) / job.noise).reshape(2, -1).T
        whitened.append((whitening(shifts) @ miss.ravel()).reshape(miss.shape))
    return whitened


async def _exact_readings(
    lab: Lab, world: World, setting: Setting, experiments: Sequence[Experiment], observed: list[np.ndarray]
) -> list[np.ndarray]:
    """What the apparatus would have shown without noise, in the shapes of `observed`."""
    apparatus = world.apparatus
    distort = world.distortion.apply if world.distortion else None
    outputs = await lab.simulate(setting.rules.physics(world), experiments)
    readings = []
    for experiment, output, seen in zip(experiments, outputs, observed, strict=True):
        if not isinstance(output, SimulationFailure):
            output = apparatus.observe(experiment, output, distort)
        if isinstance(output, SimulationFailure):
            readings.append(np.full(seen.shape, np.nan))
        else:
            readings.append(apparatus.observed(output, world.bodies.visible).reshape(seen.shape))
    return readings
