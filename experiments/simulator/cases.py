"""The worlds of the benchmark, written out apart from the product's own description of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import k1

from discoverlab.physics.bessel import bessel_k1
from discoverlab.physics.fields import Expansion
from discoverlab.physics.kernels import Poisson, Power, Yukawa
from discoverlab.physics.law import Scene
from discoverlab.physics.layout import System

STEP, SOFTENING, TIMES = 0.005, 0.05, 10
RIESZ = 0.16648396775085011


@dataclass(frozen=True)
class Case:
    apparatus: str
    system: System
    draw: Callable
    """From a random generator, the controls of an experiment and its scene."""
    kernel: Callable
    """Of `numpy` or `jax.numpy`, and r."""
    c_kernel: str
    expansion: float = 0.0


@dataclass(frozen=True)
class Batch:
    world: str
    experiments: list[dict]
    scenes: list[Scene]
    steps: list[list[int]]

    @property
    def case(self):
        return CASES[self.world]


def draw_batch(world, size, duration=10.0):
    """Uniform over the advised ranges, each with ten times of its own. A batch extends any smaller one."""
    rng, experiments, scenes, steps = np.random.default_rng(0), [], [], []
    for _ in range(size):
        controls, scene = CASES[world].draw(rng)
        times = [*np.sort(rng.uniform(0.1, duration, TIMES - 1)).round(2).tolist(), duration]
        experiments.append(
            {key: np.asarray(v).tolist() for key, v in controls.items()} | {"measurement_times": times}
        )
        scenes.append(scene)
        steps.append([round(time / STEP) for time in times])
    return Batch(world, experiments, scenes, steps)


def _pair(response):
    def draw(rng):
        (p1, p2), x, v = rng.uniform(0.1, 10, 2), rng.uniform(-10, 10, 2), rng.uniform(-5, 5, 2)
        rows = [(0, 0), x], [(0, 0), v], [p1, 0], [0, response(p2)], [0.0, 1.0]
        return {"p1": p1, "p2": p2, "pos2": x, "velocity2": v}, Scene(*map(np.array, rows), 0.0)

    return draw


def _duo(rng):
    p, x, v = rng.uniform(-5, 5, 2), rng.uniform(-10, 10, (2, 2)), rng.uniform(-3, 3, (2, 2))
    controls = {
        f"{key}{i + 1}": rows[i] for key, rows in (("p", p), ("pos", x), ("velocity", v)) for i in (0, 1)
    }
    return controls, Scene(x, v, p, p, np.ones(2), 0.0)


def _wheel(count, radius, speed):
    angles = 2 * np.pi * np.arange(count) / count
    cos, sin = np.append(0, np.cos(angles)), np.append(0, np.sin(angles))
    return radius * np.stack([cos, sin], axis=1), speed * np.stack([-sin, cos], axis=1)


def _ring(rng):
    radius, speed = rng.uniform(2, 10), rng.uniform(0, 2)
    scene = Scene(*_wheel(10, radius, speed), *np.ones((3, 11)), 0.0)
    return {"ring_radius": radius, "initial_tangential_velocity": speed}, scene


def _probes(reach, speed, background_x, background_v, strengths, responses):
    def draw(rng):
        x, v = rng.uniform(-reach, reach, (5, 2)), rng.uniform(-speed, speed, (5, 2))
        state = np.vstack([background_x, x]), np.vstack([background_v, v])
        scene = Scene(*state, strengths, responses, np.ones(len(strengths)), 0.0)
        return {"probe_positions": x, "probe_velocities": v}, scene

    return draw


def _system(law, bodies, sources, held=0, probes=0):
    indices = range(sources), range(held), range(bodies - probes, bodies)
    return System(law, "yoshida", STEP, bodies, *map(tuple, indices))


_SCATTER = np.random.RandomState(42).uniform(-10, 10, (30, 2))
_ANCHOR = np.eye(26)[0]
_POISSON = (lambda xp, r: 1 / (2 * np.pi) / r), "1 / (2 * M_PI) / (r * d)"

CASES = {
    "gravity": Case("pair", _system((Poisson(),), 2, 1, held=1), _pair(lambda p2: 1 / p2), *_POISSON),
    "yukawa": Case(
        "pair",
        _system((Yukawa(length=2.0),), 2, 1, held=1),
        _pair(lambda p2: 1 / p2),
        lambda xp, r: (k1(r / 2) if xp is np else bessel_k1(xp, r / 2)) / (4 * np.pi),
        "1 / (4 * M_PI) * k1(r / 2) / d",
    ),
    "coulomb": Case(
        "pair",
        _system((Power(exponent=2.0),), 2, 1, held=1),
        _pair(abs),
        lambda xp, r: 1 / r**2,
        "1 / (r2 * d)",
    ),
    "charges": Case(
        "duo",
        _system((Power(strength=-0.4, exponent=1.5),), 2, 2),
        _duo,
        lambda xp, r: -0.4 / (r * xp.sqrt(r)),
        "-0.4 / (r * sqrt(r) * d)",
    ),
    "circle": Case(
        "ring",
        _system((Power(strength=RIESZ, exponent=1.5),), 11, 11),
        _ring,
        lambda xp, r: RIESZ / (r * xp.sqrt(r)),
        f"{RIESZ} / (r * sqrt(r) * d)",
    ),
    "three_species": Case(
        "probes",
        _system((Poisson(),), 35, 30, probes=5),
        _probes(15, 2, _SCATTER, 0 * _SCATTER, np.repeat([1.0, 3, -2, 0], [10, 10, 10, 5]), np.ones(35)),
        *_POISSON,
    ),
    "hubble": Case(
        "weighted_probes",
        _system((Poisson(), Expansion(rate=0.05)), 26, 1, probes=5),
        _probes(22, 3, *_wheel(20, 5, np.sqrt(50 / (2 * np.pi) - 1.25)), 50 * _ANCHOR, 1 - _ANCHOR),
        *_POISSON,
        expansion=0.05,
    ),
}
