"""Draws the experiments that held-out cases are chosen from, and finds how long each stays well behaved."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from discoverlab.discovery.apparatus import Experiment
from discoverlab.discovery.apparatus.controls import Control
from discoverlab.discovery.held_out.variants import Variant, near_misses, true_law
from discoverlab.discovery.worlds.bodies import Species
from discoverlab.discovery.worlds.world import World
from discoverlab.physics.law import Scene
from discoverlab.physics.sketch import sketch

STEP = 0.05
CLEARANCE = 0.4
"""How near a body that the agent places may come to a source."""
REACH = 4.0
"""A case ends once its bodies are this far from their straight paths, so that no case outweighs the rest."""
ROOM = 1.5
"""It also ends where they leave this multiple of the region that an agent may place them in."""
SENSITIVITY = 0.004
"""The most that a near miss may cost in one case, as a share of the no-force error. It rules out chaos."""


@dataclass(frozen=True)
class Pool:
    experiments: list[Experiment]
    x: np.ndarray
    """The true paths, like `v`: times × 2 × bodies × experiments."""
    v: np.ndarray
    ends: np.ndarray
    """The step at which each ends, a multiple of 10. 0 marks one that is of no use."""
    late: np.ndarray
    """Which start whole periods after time 0, in a periodic world."""


def scored_rows(world: World) -> list[int]:
    """The scored bodies' places in a scene."""
    return [1] if world.apparatus.returns_pair else list(world.scored)


def substeps(world: World) -> int:
    """Scattered bodies pass close to each other whatever the experiment, which takes a finer step."""
    return 4 if isinstance(world.bodies, Species) else 1


def draw_pool(world: World, rng: np.random.RandomState) -> Pool:
    size = {"pair": 400, "duo": 200, "weighted_probes": 160}.get(world.apparatus.name, 24)
    cycles = {cycle for term in world.law if (cycle := term.cycle())}
    cycle = cycles.pop() if len(cycles) == 1 else None
    experiments = [_draw(world, rng, cycle) for _ in range(size)]
    late = np.array([bool(cycle and experiment.get("start_time")) for experiment in experiments])
    scenes = true_law(world).scenes(world, experiments)
    x, v = sketch(world.law, scenes, STEP, 100 if world.apparatus.name == "probes" else 200, substeps(world))
    with np.errstate(all="ignore"):
        return Pool(experiments, x, v, _ends(world, experiments, scenes, x, late), late)


def _ends(world: World, experiments: list[Experiment], scenes: Scene, x: np.ndarray, late: np.ndarray) -> Any:
    rows = scored_rows(world)

    def gap(other: np.ndarray) -> np.ndarray:
        return np.mean(np.sum((other[:, :, rows] - x[: len(other), :, rows]) ** 2, axis=1), axis=1)

    def miss(variant: Variant) -> np.ndarray:
        return gap(sketch(variant.law, variant.scenes(world, experiments), STEP, last, substeps(world))[0])

    times = STEP * np.arange(len(x))[:, None, None, None]
    bend = gap(scenes.positions + times * scenes.velocities)
    region = max(knob.high for knob in world.apparatus.knobs if "pos" in knob.name or "radius" in knob.name)
    inside = abs(x[:, :, rows[-5:]]).max(axis=(1, 2)) <= ROOM * region
    sound = np.logical_and.accumulate(inside & (bend <= REACH**2) & (_nearest(world, x) >= CLEARANCE))
    last = max(int(sound.sum(axis=0).max()) - 1, 0)
    misses = np.max([miss(variant) for variant in near_misses(world)], axis=0)
    ends, size = np.zeros(len(experiments), dtype=int), np.zeros(len(experiments))
    # An error in a period grows with the clock, and only one late case is used, so it may cost more.
    allowed = SENSITIVITY * np.where(late, 6, 1)
    for end in range(30, last + 1, 10):
        read = np.arange(1, 6) * end // 5
        good = sound[end] & (misses[read].sum(axis=0) <= allowed * bend[read].sum(axis=0))
        ends[good], size[good] = end, bend[end, good]
    # Cases that hardly bend would carry no weight.
    floor = np.clip(np.quantile(size, 0.9), 1e-20, REACH**2) / 8
    return np.where(size >= floor, ends, 0)


def _nearest(world: World, x: np.ndarray) -> np.ndarray:
    """Times × experiments. A fixed background's own encounters cannot be avoided, so they do not count."""
    nearest = np.full((len(x), x.shape[-1]), np.inf)
    for row in scored_rows(world)[-5:]:
        for source in set(world.bodies.sources) - {row}:
            nearest = np.minimum(nearest, np.hypot(*(x[:, :, row] - x[:, :, source]).swapaxes(0, 1)))
    return nearest


def _draw(world: World, rng: np.random.RandomState, cycle: float | None) -> Experiment:
    # The probes of one experiment share a scale and a heading, so that a case can single out one regime.
    bearings = rng.uniform(0, 2 * np.pi, 5)
    headings = bearings + rng.uniform(0, 2 * np.pi) + rng.uniform(-0.7, 0.7, 5)
    values = {}
    for knob in world.apparatus.knobs:
        if knob.shape[-1:] == (2,):
            angles = np.roll(headings if "velocit" in knob.name else bearings, knob.name.endswith("1"))
            value = _vectors(knob, angles, rng)
        else:
            value = _scalars(knob, rng, cycle)
        exact = knob.name == "start_time" and cycle
        values[knob.name] = np.clip(value if exact else np.round(value, 2), knob.low, knob.high).tolist()
    return values


def _vectors(knob: Control, angles: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    many = len(knob.shape) == 2
    scale = rng.uniform(0.2, 1.6) if many else np.exp(rng.uniform(np.log(0.05), 0))
    lengths = knob.high * scale * rng.uniform(0.8, 1.2, 5)
    vectors = lengths[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return vectors if many else vectors[0]


def _scalars(knob: Control, rng: np.random.RandomState, cycle: float | None) -> Any:
    if knob.name == "start_time":
        # Whole periods, so that a right law passes whether or not it takes `start_time`.
        start = rng.uniform(knob.low, knob.high) * (rng.uniform() < 0.5)
        return start // cycle * cycle if cycle else start
    if knob.low < 0:
        return knob.high * rng.uniform(0.2, 1) * rng.choice([-1, 1])
    if knob.low > 0:
        return np.exp(rng.uniform(np.log(max(knob.low, 0.3)), np.log(knob.high), knob.shape))
    return rng.uniform(knob.low, knob.high)
