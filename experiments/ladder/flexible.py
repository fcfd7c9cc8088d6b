"""A fit with no structure: its force is a weighted sum of 89 smooth shapes.

It is given far more than an agent could measure, so that it fails only for want of the mechanisms. It gets
the exact state and acceleration at 640 moments, and the test itself chooses how smooth it should be.
"""

from functools import cache

import numpy as np

from discoverlab.discovery.scoring.held_out import strict_cases
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.chamber_law import ChamberLaw
from discoverlab.discovery.worlds.mechanisms import MOTION, Mechanism
from discoverlab.physics.formulas import evaluate
from discoverlab.physics.methods import EXACT

POWERS = ["1 / r", "1 / r**2"]
SPLINE = [*POWERS, *(f"exp(-((r - {knot}) / 0.9)**2)" for knot in (1, 1.8, 2.6, 3.4, 4.2, 5, 6))]
SHAPES = [
    (SPLINE, ("nx", "ny")),
    (SPLINE, ("ny", "-nx")),
    (POWERS, ("vx", "vy")),
    (POWERS, ("vy", "-vx")),
    (POWERS, ("1", "0")),
    (POWERS, ("0", "1")),
    (POWERS, ("nx * nx - ny * ny", "2 * nx * ny")),
    (POWERS, ("-2 * nx * ny", "nx * nx - ny * ny")),
    (POWERS, ("vr * nx", "vr * ny")),
    (POWERS, ("speed * vx", "speed * vy")),
    (POWERS, ("cos(t / 2) * nx", "cos(t / 2) * ny")),
    (POWERS, ("cos(t) * nx", "cos(t) * ny")),
    (POWERS, ("sin(t) * nx", "sin(t) * ny")),
    (POWERS, ("(p1 + p3 - p) * nx", "(p1 + p3 - p) * ny")),
]
"""Of each source: functions of the distance, and a direction. Each comes with and without a factor of p2."""
BACKGROUND = [("1", "0"), ("0", "1"), ("x / 4", "y / 4"), ("vx", "vy"), ("vy", "-vx")]
RIDGES = np.geomspace(1e-6, 10, 8)
INSTANT = 0.002


@cache
def flexible_law():
    terms = [("p2", direction) for direction in BACKGROUND]
    for sizes, direction in SHAPES:
        terms += [(f"p * {charge} * {size}", direction) for size in sizes for charge in ("1", "p2")]
    parts = []
    for number, (size, direction) in enumerate(terms):
        push = [f"w{number} * {size} * ({each})" for each in direction]
        parts.append(Mechanism(kind="pull", meaning="A shape.", constants={f"w{number}": 1}, push=push))
    return ChamberLaw(tuple(parts), private=True)


def flexible_error(world):
    """Its least `norm_mse`."""
    law = flexible_law()
    experiments = world.chamber.draw_experiments(np.random.RandomState(0), 64, 10)
    times = np.array([each["measurement_times"] for each in experiments])

    def states_at(moments):
        timed = [each | {"measurement_times": own} for each, own in zip(experiments, moments, strict=True)]
        return Bench(world.hidden_law(), timed, EXACT).bodies([{}])[0, :, :, 0]

    accelerations = (states_at(times + INSTANT) - states_at(times - INSTANT))[..., 2:] / (2 * INSTANT)
    inputs = {name: each[:, None] for name, each in law.controls(experiments).items()}
    inputs |= dict(zip(MOTION, np.moveaxis(states_at(times), -1, 0), strict=True), t=times)
    one_at_a_time = dict(zip(law.ranges, np.eye(len(law.ranges))[..., None, None], strict=True))
    rates = [law.equations.rates["vx"], law.equations.rates["vy"]]
    shapes = np.stack(evaluate(rates, law.truth | inputs | one_at_a_time), axis=-1).reshape(
        len(law.ranges), -1
    )

    fits = []
    for ridge in RIDGES:
        weights = np.linalg.solve(
            shapes @ shapes.T + ridge * np.eye(len(shapes)), shapes @ accelerations.ravel()
        )
        fits.append(dict(zip(law.ranges, weights.tolist(), strict=True)))
    cases = strict_cases(world)
    test = Bench(world.hidden_law(), cases)
    errors = [test.mse(predicted) for predicted in Bench(law, cases).positions(fits)]
    return float(np.nanmin(errors) / test.mse(test.coasting))
