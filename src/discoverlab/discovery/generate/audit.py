"""Shows that a world is a fair test: right laws pass, and laws that miss its point fail.

`audit` submits each law to the sandbox, as an agent would. `screen` makes the same checks roughly and
quickly on the engine alone, to sift generated worlds.
"""

import asyncio
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.lab import Lab
from discoverlab.discovery.generate.reference import TIMES, Findings, reference_findings
from discoverlab.discovery.generate.source import law_source
from discoverlab.discovery.protocols import STRICT, Protocol
from discoverlab.discovery.scoring.held_out import held_out_cases, strict_cases
from discoverlab.discovery.scoring.parts import find_parts
from discoverlab.discovery.scoring.trajectories import noise_scales, score_law
from discoverlab.discovery.worlds.apparatus.chamber import STANDARD_NOISE
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.evidence import Evidence
from discoverlab.discovery.worlds.world import World

WRONG_FACTOR = 2.0
"""A wrong law must reach this multiple of the threshold."""
STEP_SHARE = 0.01
"""The simulator's own error must stay below this share of the threshold."""
SIGMAS = 10.0
"""How far a wrong law must stand out from the noise, given the strict protocol's observations."""
SCREEN_MARGIN = 1.25
"""A generated world must meet each limit by this factor, which covers the screen's rough steps."""
REFERENCE_MARGIN = 4.0
"""The reference must pass a generated world by this factor, so that it also passes with other noise."""
SURVEYS = 3
SURVEY_SIZE = 32
"""A hidden part's clue is measured in so many sets of so many random experiments."""
STEP_NAME = "ten times finer step"
"""Its name in `--json` under every protocol. Controlled steps get a thousandth of their tolerance."""
_PART_MISSING = "a part is not found in it"

Kind = Literal["right", "wrong", "step", "signal", "effort"]


@dataclass(frozen=True)
class Check:
    name: str
    kind: Kind
    value: float
    """`norm_mse`; for a signal, standard deviations of the noise; for an effort, observations."""
    limit: float
    error: str | None = None
    """Why the law did not run. That proves nothing about the world, so the check fails."""

    @property
    def upper(self) -> bool:
        return self.kind in ("right", "step", "effort")

    def passes(self, margin: float = 1.0) -> bool:
        met = self.value * margin < self.limit if self.upper else self.value >= self.limit * margin
        return met and self.error is None


class _Attempt(NamedTuple):
    """A law that the audit tries."""

    name: str
    kind: Kind
    values: Mapping[str, float]
    part: int | None = None
    """The place of the part that it lacks."""
    misfit: float | None = None
    """How far it is from the reference's data, in standard deviations."""
    needs_parts: bool = False


def laws_to_try(world: World, bench: Bench, findings: Findings | None) -> Iterator[_Attempt]:
    """Where the reference has played, each wrong law is first fitted to its data."""
    law = bench.law
    if findings is None:
        for each in law.near_misses:
            yield _Attempt(each.name, "right", each.values)
        for each in sorted(law.wrong_laws, key=lambda variant: bool(variant.free)):
            yield _Attempt(each.name, "wrong", bench.fitted(each), each.part)
    else:
        whole = findings.fitted
        yield _Attempt("reference", "right", _of_law(bench, whole.values), needs_parts=True)
        for each in law.wrong_laws:
            held = () if each.part is None else law.parts[each.part].constants
            fitted = findings.evidence.fit(whole.values | dict(each.values), 12, held=held)
            misfit = math.sqrt(max(fitted.loss - whole.loss, 0))
            yield _Attempt(f"refitted {each.name}", "wrong", _of_law(bench, fitted.values), each.part, misfit)


def _of_law(bench: Bench, values: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in values.items() if name in bench.law.truth}


def _check(protocol: Protocol, name: str, kind: Kind, value: float, error: str | None = None) -> Check:
    # The published protocol promises no margin, so only a wrong law that passes its gate is a fault.
    shares = {"right": 1, "step": STEP_SHARE, "wrong": WRONG_FACTOR if protocol.chosen_cases else 1}
    return Check(name, kind, value, protocol.threshold * shares[kind], error)


def _signal(world: World, attempt: _Attempt, mse: float, sigma: float) -> Check:
    """√χ² between a wrong law and the truth, were the budget spent on experiments like the held-out ones."""
    readings = _budget(world) * len(world.scored)
    expected = math.sqrt(readings * mse) / max(sigma, 1e-300)
    return Check(attempt.name, "signal", expected if attempt.misfit is None else attempt.misfit, SIGMAS)


async def audit(world: World, protocol: Protocol, lab: Lab) -> list[Check]:
    protocol.admit(world)
    try:
        return await _audit(world, protocol, lab)
    except UserError as error:
        return [_check(protocol, "true law", "right", math.inf, str(error).rstrip("."))]


async def _audit(world: World, protocol: Protocol, lab: Lab) -> list[Check]:
    physics = protocol.physics(world)
    cases = await held_out_cases(world, protocol)
    sigma, _ = await noise_scales(lab, world, protocol, STANDARD_NOISE)
    findings = await asyncio.to_thread(reference_findings, world) if physics.law.ranges else None
    attempts = [_Attempt("true law", "right", {}, needs_parts=findings is not None)]
    bench = await asyncio.to_thread(Bench(world.hidden_law(), cases).reliable)
    attempts += await asyncio.to_thread(list, laws_to_try(world, bench, findings))
    scores = await asyncio.gather(*(_submitted(world, protocol, lab, bench, each) for each in attempts))
    checks = []
    signals = []
    for attempt, score in zip(attempts, scores, strict=True):
        error = score["error"] or (None if all(score.get("parts", {}).values()) else _PART_MISSING)
        checks.append(_check(protocol, attempt.name, attempt.kind, score["norm_mse"], error))
        if attempt.kind == "wrong" and math.isfinite(score["mse"]):
            signals.append(_signal(world, attempt, score["mse"], sigma))
    checks += await asyncio.to_thread(_step_checks, world, protocol, cases, scores[0]["no_force_norm_mse"])
    if findings:
        checks.append(Check("reference's observations", "effort", findings.observations, _budget(world) + 1))
        for place, clue in (await asyncio.to_thread(_clues, world)).items():
            signals.append(Check(f"clue to {bench.law.parts[place].name}", "signal", clue, SIGMAS))
    return checks + signals


async def _submitted(world: World, protocol: Protocol, lab: Lab, bench: Bench, attempt: _Attempt) -> Json:
    """A wrong law that runs away fails by its own fault. In the sandbox it would only use up its time."""
    if attempt.kind == "wrong" and await asyncio.to_thread(bench.runs_away, attempt.values):
        return {"mse": math.inf, "norm_mse": math.inf, "error": None}
    source = law_source(world, attempt.values, smooth=protocol.true_physics)
    return await score_law(lab, world, protocol, source, None, with_parts=attempt.needs_parts)


def _step_checks(world: World, protocol: Protocol, cases: Sequence[dict], no_force: float) -> list[Check]:
    physics = protocol.physics(world)
    bench = Bench(physics.law, cases, physics.method)
    if not bench.mse(bench.coasting) > 0:
        raise UserError("no force acts in the held-out cases")
    unit = bench.mse(bench.coasting) / no_force
    shift = float(bench.mse(Bench(physics.law, cases, physics.method.refined()).truth) / unit)
    checks = [_check(protocol, STEP_NAME, "step", shift)]
    if not checks[0].passes():
        # Then a score depends on the law's integrator, and a wrong law does best with the simulator's.
        checks.append(_check(protocol, "true law, with that step", "right", shift))
        for each in physics.law.wrong_laws:
            if each.part is not None:
                error = float(bench.mse(bench.positions([each.values])[0]) / unit)
                checks.append(_check(protocol, f"{each.name}, same step", "wrong", error))
    return checks


def _budget(world: World) -> int:
    return STRICT.at(world.apparatus).max_observations or 0


class Screening(NamedTuple):
    world: World | None
    """If it is fair. It then says how many observations the reference needed."""
    faint_parts: Sequence[int] = ()
    """If it is not, the places of any parts that are to blame."""


def screen(world: World) -> Screening:
    """Cheap checks come first, and the first that fails ends it."""
    law = world.hidden_law()
    bench = Bench(law, strict_cases(world))
    no_force = float(bench.mse(bench.coasting))
    if not 0 < no_force < math.inf:
        return Screening(None)
    findings = None
    if law.ranges:
        is_distinct = _distinct_effects(bench) >= WRONG_FACTOR * STRICT.threshold * 1.1
        if faint := np.flatnonzero(~is_distinct).tolist():
            return Screening(None, faint)
        if faint := [place for place, clue in _clues(world).items() if not clue >= SIGMAS * SCREEN_MARGIN]:
            return Screening(None, faint)
        findings = reference_findings(world)
        # A budget that was only just enough might not be with other noise.
        if not findings or len(findings.evidence.experiments) >= world.chamber.experiments:
            return Screening(None)
    noisy = Bench(law, [json.loads(case) for case in world.cases]).reliable() if world.cases else bench
    sigma = STANDARD_NOISE * law.spread(noisy.truth[noisy.is_read])
    for attempt in laws_to_try(world, bench, findings):
        predicted = bench.positions([attempt.values])[0]
        mse = float(bench.mse(predicted))
        margin = REFERENCE_MARGIN if attempt.needs_parts else SCREEN_MARGIN
        is_fair = _check(STRICT, attempt.name, attempt.kind, mse / no_force).passes(margin)
        if attempt.kind == "wrong":
            is_fair = is_fair and math.isfinite(mse) and _signal(world, attempt, mse, sigma).passes(margin)
        if not is_fair or (attempt.needs_parts and not all(find_parts(world, list(predicted)).values())):
            return Screening(None, () if attempt.part is None else [attempt.part])
    return Screening(world.model_copy(update={"reference_observations": findings and findings.observations}))


def _distinct_effects(bench: Bench) -> np.ndarray:
    """For each part, a quick guess at the `norm_mse` of the law without it, with the others fitted anew."""
    law = bench.law
    halves = np.array([(high - low) / 2 for low, high in law.ranges.values()])
    slopes = bench.scored(bench.with_slopes({}, list(law.ranges)))[1:].reshape(len(halves), -1).T * halves
    effects = bench.positions([{part.weight: 0.0} for part in law.parts]) - bench.truth
    unit = np.sum((bench.truth - bench.coasting) ** 2)
    left = []
    for part, effect in zip(law.parts, effects.reshape(len(effects), -1), strict=True):
        others = slopes[:, [name not in part.constants for name in law.ranges]]
        ridge = 0.005 * unit  # the constants cannot move far and stay linear
        left.append(_unexplained(effect, others, ridge))
    return np.sum(np.square(left), axis=1) / unit


def _clues(world: World) -> dict[int, float]:
    """By the place of each hidden part: how many σ it typically shows in a survey that is not aimed at it.

    The other parts make up for it as far as they can, to first order.
    """
    law = world.hidden_law()
    hidden = [place for place, part in enumerate(law.parts) if part.window is not None]
    if not hidden:
        return {}
    experiments = world.chamber.draw_experiments(np.random.RandomState(0), SURVEYS * SURVEY_SIZE, TIMES)
    evidence = Evidence(law, world.distortion, world.chamber.instrument(), experiments)
    whiten = evidence.whitening(evidence.truth)
    slopes = evidence.slopes(evidence.truth, whiten)
    readings = evidence.expand(evidence.truth)[0]
    clues = {}
    for place in hidden:
        part = law.parts[place]
        shifts = evidence.expand(evidence.truth | {part.weight: 0.0})[0] - readings
        effect = (whiten @ shifts[..., None]).reshape(SURVEYS, -1, 1)
        others = slopes[..., [name not in part.constants for name in evidence.unknowns]]
        others = others.reshape(SURVEYS, -1, others.shape[-1])
        left = _unexplained(effect, others, ridge=1.0)
        clues[place] = float(np.median(np.linalg.norm(left, axis=(1, 2))))
    return clues


def _unexplained(effect: np.ndarray, slopes: np.ndarray, ridge: float) -> np.ndarray:
    """What is left of an effect after a ridge regression on these slopes."""
    curvature = slopes.mT @ slopes + ridge * np.eye(slopes.shape[-1])
    moves = np.linalg.solve(curvature, slopes.mT @ effect)
    return effect - slopes @ moves


def discreet(checks: Sequence[Check]) -> list[Check]:
    """Only the worst of each kind, unnamed, since the list of checks gives a world's parts away."""
    names = {
        "right": "worst right law",
        "wrong": "best wrong law",
        "step": STEP_NAME,
        "signal": "faintest part",
        "effort": "reference's observations",
    }
    worst = {}
    for check in sorted(checks, key=lambda c: (not c.passes(), c.value if c.upper else -c.value)):
        worst[check.kind] = replace(check, name=names[check.kind], error=check.error and "it did not run")
    return [worst[kind] for kind in get_args(Kind) if kind in worst]
