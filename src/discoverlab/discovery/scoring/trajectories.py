"""Scores a law on the held-out cases. The law is given their inputs, and never their outcomes."""

import asyncio
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.lab import Lab
from discoverlab.discovery.formulas.jobs import run_law
from discoverlab.discovery.protocols import PUBLISHED, Physics, Protocol
from discoverlab.discovery.scoring.held_out import held_out_cases, strict_cases
from discoverlab.discovery.scoring.parts import find_parts
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.simulator import simulate
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.apparatus import Apparatus, Experiment, Output, SimulationFailure
from discoverlab.sandbox import Case, Job, Limits

KEPT_WORLDS = 512
PATH_DECIMALS = 3
LARGEST = 1e150
"""The square of a larger position might overflow."""

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(frozen=True)
class _Truth:
    cases: Sequence[Case]
    positions: Sequence[np.ndarray]
    """For each case, times × scored bodies × numbers."""
    coasting: Sequence[np.ndarray]
    """The same where nothing acts."""
    units: np.ndarray
    """What each number is measured in."""
    spared: int
    """How many of a law's worst cases are left out of its error."""
    no_force_mse: float
    normaliser: float


_Outcomes = tuple[list[Experiment], list[Output]]
_runs: dict[tuple[Physics, bool], asyncio.Task[_Outcomes]] = {}
_truths: dict[tuple[World, Protocol], _Truth] = {}
_spreads: dict[Physics, tuple[float, float]] = {}


def require_scorable(world: World, protocol: Protocol) -> None:
    """Runs the held-out cases in this process, so that a launch can refuse a world before it pays a call."""
    physics = protocol.physics(world)
    cases = [json.loads(case) for case in world.cases] or strict_cases(world)
    outputs = _resolved(world, simulate(physics, cases, gpu=False))  # these give the size of the noise
    if world.cases and protocol.chosen_cases:
        cases = strict_cases(world)
        outputs = _resolved(world, simulate(physics, cases, gpu=False))
    truth = _truth_from(world, protocol, cases, outputs)
    # Without a questionnaire a pass needs every part. The ladder's generator has checked that already.
    if not world.apparatus.has_questionnaire and not world.reference_observations:
        _require_all_parts(world, truth)


def _require_all_parts(world: World, truth: _Truth) -> None:
    for name, is_found in find_parts(world, truth.positions).items():
        if not is_found:
            part = "one of its parts" if world.suite == "private" else f"its part '{name}'"
            raise UserError(
                f"No law could pass '{world.id}', as {part} does not show in what is read; read more, make "
                "it stronger, or list only the others under 'parts'."
            )


def spared_cases(apparatus: Apparatus, cases: int) -> int:
    """How many of so many held-out cases are left out of a law's error: those where it does worst."""
    return min(apparatus.spared_cases, cases // 12)


async def field_noise(lab: Lab, world: World, setting: Setting) -> dict[str, float]:
    """The standard deviation of each field of an output that has noise."""
    apparatus = world.apparatus
    if instrument := apparatus.instrument(setting.noise):
        return dict.fromkeys(apparatus.fields, instrument.noise)
    if apparatus.named_readings:
        units = await reading_units(lab, world, setting.rules)
        return dict(zip(apparatus.fields, (setting.noise * units).tolist(), strict=True))
    position, velocity = await noise_scales(lab, world, setting.rules, setting.noise)
    sigmas = dict.fromkeys(apparatus.position_fields, position)
    if setting.velocity_noise:
        sigmas |= dict.fromkeys(apparatus.velocity_fields, velocity)
    return sigmas


async def reading_units(lab: Lab, world: World, protocol: Protocol) -> np.ndarray:
    return (await _truth(lab, world, protocol)).units


async def noise_scales(lab: Lab, world: World, protocol: Protocol, noise: float) -> tuple[float, float]:
    """The standard deviations for positions, and for velocities where those are noisy.

    Each is `noise` times the spread of that quantity in the published cases, under the protocol's physics.
    Named readings are measured in units of their spread.
    """
    if world.apparatus.named_readings:
        return noise, noise
    if (physics := protocol.physics(world)) not in _spreads:
        outputs = (await _simulate(lab, world, protocol, PUBLISHED))[1]
        position, velocity = (
            float(np.concatenate([read(output).ravel() for output in outputs]).std())
            for read in (world.apparatus.positions, world.apparatus.velocities)
        )
        _keep(_spreads, physics, (position, velocity))
    position, velocity = _spreads[physics]
    return noise * position, noise * velocity


async def score_law(
    lab: Lab,
    world: World,
    protocol: Protocol,
    source: str | None,
    params: Mapping[str, float] | None,
    with_parts: bool = False,
) -> Json:
    """The errors are infinite for a law that fails, and None without a law.

    With `params` None, each declared parameter keeps its `init`. `with_parts` adds `parts` under strict.
    """
    protocol.admit(world)
    truth = await _truth(lab, world, protocol)
    mse, error, predicted = None, None, None
    if source is not None:
        job = Job(
            source,
            truth.cases,
            world.apparatus.returns_pair,
            params,
            limits=Limits(parameters=protocol.at(world.apparatus).max_parameters),
            may_add_velocities=protocol.robust_fit,
            may_take_times=world.apparatus.law_may_take_times,
            readings=world.apparatus.named_readings,
            spared=truth.spared,
        )
        outcome = await run_law(lab, world.apparatus, protocol, job)
        mse, error = math.inf, outcome.error
        if outcome.positions is not None:
            predicted = [_path(world, *pair) for pair in zip(outcome.positions, truth.coasting, strict=True)]
            mse = _mse(predicted, truth.positions, truth.units, truth.spared)
        if error is None and not math.isfinite(mse / truth.normaliser):
            mse, error, predicted = math.inf, "the law's positions are too large to score", None
    found: Json = {}
    if protocol.counts_parts and with_parts:
        found["parts"] = await asyncio.to_thread(find_parts, world, predicted)
    if world.apparatus.named_readings:
        found["readings"] = list(world.apparatus.named_readings)
    return found | {
        "mse": mse,
        "norm_mse": None if mse is None else mse / truth.normaliser,
        "no_force_norm_mse": truth.no_force_mse / truth.normaliser,
        "error": error,
        "paths": [
            _stored(world, truth, index, predicted[index] if predicted else None)
            for index in range(len(truth.cases))
        ],
    }


def _path(world: World, returned: Any, coasting: np.ndarray) -> np.ndarray:
    """It is NaN in a case on which the law failed or ran away. An empty one says that nothing changes."""
    path = np.array(returned)[:, world.scored] if returned is not None else np.nan * coasting
    if not path.size:
        return coasting
    return path if abs(path).max() < LARGEST else np.nan * coasting


def _stored(world: World, truth: _Truth, index: int, predicted: np.ndarray | None) -> Json:
    rounded = world.apparatus.rounded
    true = truth.positions[index]
    case = {"times": list(truth.cases[index].times), "true": rounded(true, PATH_DECIMALS).tolist()}
    if predicted is None or np.isnan(predicted).any():
        return case | {"predicted": None, "distance": None}
    distance = _distance((predicted - true) / truth.units)
    return case | {"predicted": rounded(predicted, PATH_DECIMALS).tolist(), "distance": distance}


def _distance(gaps: np.ndarray) -> list[float]:
    """At each time, the RMS over the bodies. The stored paths are too coarse to give it for a good law."""
    return [float(f"{each:.3g}") for each in np.sqrt((gaps**2).sum(axis=-1).mean(axis=-1))]


async def _truth(lab: Lab, world: World, protocol: Protocol) -> _Truth:
    if (world, protocol) not in _truths:
        cases, outputs = await _simulate(lab, world, protocol, protocol)
        _keep(_truths, (world, protocol), _truth_from(world, protocol, cases, outputs))
    return _truths[world, protocol]


def _keep(cache: dict[Key, Value], key: Key, value: Value) -> None:
    if len(cache) >= KEPT_WORLDS:
        cache.pop(next(iter(cache)), None)
    cache[key] = value


async def _simulate(lab: Lab, world: World, protocol: Protocol, cases_of: Protocol) -> _Outcomes:
    """One protocol's held-out cases under another's physics. Episodes that ask at once share one run."""
    key = protocol.physics(world), cases_of.chosen_cases or not world.cases

    async def run() -> _Outcomes:
        cases = await held_out_cases(world, cases_of)
        return cases, _resolved(world, await lab.simulate(key[0], cases))

    task = _runs.get(key)
    if task is None or not _can_serve(task):
        _keep(_runs, key, task := asyncio.create_task(run()))
    return task.result() if task.done() else await asyncio.shield(task)


def _can_serve(task: asyncio.Task[_Outcomes]) -> bool:
    if task.done():
        return not task.cancelled() and task.exception() is None
    return task.get_loop() is asyncio.get_running_loop()


def _resolved(world: World, outputs: list[Any]) -> list[Output]:
    for output in outputs:
        if isinstance(output, SimulationFailure):
            raise UserError(
                f"A held-out case of '{world.id}' cannot be run, as {output.cause}; change its law "
                "or the case."
            )
    return outputs


def _truth_from(
    world: World, protocol: Protocol, experiments: list[Experiment], outputs: list[Output]
) -> _Truth:
    paths = [world.apparatus.positions(output) for output in outputs]
    cases = [
        Case(world.law_arguments(e), e["measurement_times"], path.shape[1], e.get("start_time", 0.0))
        for e, path in zip(experiments, paths, strict=True)
    ]
    scored = [path[:, world.scored] for path in paths]
    law = protocol.physics(world).law
    coasting = [
        law.coasting(start, np.reshape(case.times, (-1, 1, 1)))
        for start, case in zip(world.start(experiments), cases, strict=True)
    ]
    units = law.units(np.concatenate(scored), np.concatenate(coasting))
    spared = spared_cases(world.apparatus, len(cases))
    no_force = _mse(coasting, scored, units, spared)
    variance = float(np.concatenate([path.ravel() for path in paths]).var())
    normaliser = no_force if protocol.relative_to_no_force else variance
    if not normaliser > 0:
        raise UserError(f"Nothing moves in the held-out cases of '{world.id}'; change its law or the cases.")
    return _Truth(cases, scored, coasting, units, spared, no_force, normaliser)


def _mse(
    predicted: Sequence[np.ndarray], true: Sequence[np.ndarray], units: np.ndarray, spared: int
) -> float:
    """The mean squared distance over times, bodies, and all but the worst `spared` cases."""
    with np.errstate(over="ignore"):
        squares = [
            (((one - other) / units) ** 2).sum(axis=-1) for one, other in zip(predicted, true, strict=True)
        ]
        best_first = np.argsort([each.mean() for each in squares], kind="stable")  # NaN comes last
        kept = sorted(best_first[: len(squares) - spared])
        return float(np.concatenate([squares[index] for index in kept]).mean())
