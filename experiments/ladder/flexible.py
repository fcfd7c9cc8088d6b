"""A fit with no structure: its force is a weighted sum of 89 smooth shapes."""

import numpy as np

from discoverlab.discovery.agents.messages import read_data
from discoverlab.discovery.scoring.held_out import strict_cases
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.chamber_law import ChamberLaw
from discoverlab.discovery.worlds.evidence import SENSOR, Evidence
from discoverlab.discovery.worlds.mechanisms import Mechanism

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
WEIGHT = {"value": 0, "low": -0.4, "high": 0.4}
"""Its range is a prior, which keeps the fit smooth."""


def flexible_law():
    terms = [("p2", direction) for direction in BACKGROUND]
    for sizes, direction in SHAPES:
        terms += [(f"p * {charge} * {size}", direction) for size in sizes for charge in ("1", "p2")]
    parts = []
    for number, (size, direction) in enumerate(terms):
        weight = WEIGHT | ({"low": -1.5, "high": 1.5} if direction == ("nx", "ny") else {})
        push = [f"w{number} * {size} * ({each})" for each in direction]
        parts.append(Mechanism(kind="pull", meaning="A shape.", constants={f"w{number}": weight}, push=push))
    return ChamberLaw(tuple(parts), private=True)


def flexible_error(world, messages):
    """Its `norm_mse`, from the data of an episode. It is told the instrument's true scale."""
    chamber = world.chamber
    law = flexible_law()
    data = [(chamber.parse(asked), chamber.readings(seen)) for asked, seen in read_data(messages)]
    values = {}
    for share in (0.35, 0.7, 1):  # early readings first, as they are the most nearly linear
        experiments, observed = [], []
        for experiment, readings in data:
            count = round(share * len(readings))
            experiments.append(experiment | {"measurement_times": experiment["measurement_times"][:count]})
            observed.append(readings[:count])
        evidence = Evidence(law, world.distortion, chamber.instrument(), experiments, observed)
        held = [name for name in evidence.unknowns if name.startswith(SENSOR)]
        values = evidence.fit(evidence.truth | values, 12, held=held).values

    cases = strict_cases(world)
    truth = Bench(world.hidden_law(), cases)
    predicted = Bench(law, cases).positions([{name: values[name] for name in law.ranges}])[0]
    return float(np.nan_to_num(truth.mse(predicted) / truth.mse(truth.coasting), nan=np.inf))
