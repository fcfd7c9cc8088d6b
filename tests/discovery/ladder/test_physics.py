"""Each kind of part, against equations written out here and another integrator."""

import math

import numpy as np
import pytest
from scipy.integrate import odeint

import discoverlab
from discoverlab.discovery.generate.grammar import forms
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.chamber_law import ChamberLaw
from discoverlab.physics.formulas import evaluate

TIMES = [0, 0.7, 2.5, 5]
EXPERIMENT = {"p1": 1.8, "p2": 1.3, "pos2": [3, -1], "velocity2": [-0.4, 0.7], "p3": 1.1, "pos3": [-1, 2.5]}
PULL = {"kind": "pull", "pull": "0.6 * p / r"}


def simulated(parts, times=TIMES):
    world = World.model_validate({"id": "one", "apparatus": "chamber", "parts": parts})
    [output] = discoverlab.simulate(world, EXPERIMENT | {"measurement_times": times}, "strict")
    return world, np.hstack([output["pos2"], output["velocity2"]])


def integrated(rates, hidden):
    """By LSODA. `rates` takes the place and velocity as complex numbers, and the hidden variables."""

    def rate(state, t):
        a, changes = rates(complex(*state[:2]), complex(*state[2:4]), *state[4:])
        return [*state[2:4], a.real, a.imag, *changes]

    return odeint(rate, [3, -1, -0.4, 0.7, *hidden], TIMES, rtol=1e-11, atol=1e-11, mxstep=10**5)[:, :4]


def soft(offset):
    return math.hypot(abs(offset), 1)


def pulled(z, factor=lambda r: 1):
    return sum(0.6 * p * d / soft(d) ** 2 * factor(soft(d)) for p, d in ((1.8, -z), (1.1, -1 + 2.5j - z)))


def receding(z, v):
    return (v * z.conjugate()).real / soft(z)


def unseen(z, v, x, y, vx, vy):
    gap = z - complex(x, y)
    force = gap / (abs(gap) ** 2 + 2)
    return pulled(z) - force, [vx, vy, 1.3 * force.real, 1.3 * force.imag]


WRITTEN_OUT = {
    "shape": (
        {"factor": "exp(0.7 * sin(2 * r))"},
        lambda z, v: (pulled(z, lambda r: math.exp(0.7 * math.sin(2 * r))), []),
        [],
    ),
    "coupling": (
        {"factor": "exp(-r / p2^2)"},
        lambda z, v: (pulled(z, lambda r: math.exp(-r / 1.69)), []),
        [],
    ),
    "memory": (
        {"state": {"h": {"rate": "vr1 - abs(vr1) * h"}}, "factor": "1 + h"},
        lambda z, v, h: (pulled(z) * (1 + h), [receding(z, v) - abs(receding(z, v)) * h]),
        [0],
    ),
    "three_body": (
        {"let": {"s": "p1 * p3 * (nx1 * ny3 - ny1 * nx3) / r3"}, "push": ["s * vx", "s * vy"]},
        lambda z, v: (
            pulled(z)
            + 1.98 * v * (-z.conjugate() * (-1 + 2.5j - z)).imag / soft(z) / soft(-1 + 2.5j - z) ** 2,
            [],
        ),
        [],
    ),
    "inner_state": (
        {
            "state": {"phi": {"start": "atan2(vy, vx)", "rate": "vt1"}},
            "push": ["cos(phi) / 4", "sin(phi) / 4"],
        },
        lambda z, v, phi: (pulled(z) + np.exp(1j * phi) / 4, [(v * z.conjugate()).imag / soft(z)]),
        [math.atan2(0.7, -0.4)],
    ),
    "unseen_body": (
        {
            "let": {"g": "1 / ((x - ux)**2 + (y - uy)**2 + 2)"},
            "state": {
                "ux": {"start": 1, "rate": "wx"},
                "uy": {"start": 2, "rate": "wy"},
                "wx": {"rate": "p2 * g * (x - ux)"},
                "wy": {"rate": "p2 * g * (y - uy)"},
            },
            "push": ["g * (ux - x)", "g * (uy - y)"],
        },
        unseen,
        [1, 2, 0, 0],
    ),
    "clue": (
        {"push": [0, "2 / (1 + ((x - 2)**2 + y**2) / 0.04)"]},
        lambda z, v: (pulled(z) + 2j / (1 + abs(z - 2) ** 2 / 0.04), []),
        [],
    ),
}


@pytest.mark.parametrize("kind", WRITTEN_OUT)
def test_a_part_moves_the_probe_as_its_equations_say(kind):
    part, rates, hidden = WRITTEN_OUT[kind]
    _, path = simulated([PULL, {"kind": kind, **part}])
    assert path == pytest.approx(integrated(rates, hidden), abs=2e-6)
    assert abs(path - simulated([PULL])[1]).max() > 0.1


def test_a_push_or_a_variable_that_speaks_of_the_source_holds_for_each():
    part = {"kind": "depletion", "let": {"f": "p * used"}, "state": {"used": {"rate": "(1 - used) / r"}}}
    _, path = simulated([PULL, part | {"push": ["f * ny", "-f * nx"]}])

    def rates(z, v, *used):
        offsets = (-z, -1 + 2.5j - z)
        swirls = [-1j * p * u * d / soft(d) for p, u, d in zip((1.8, 1.1), used, offsets, strict=True)]
        return pulled(z) + sum(swirls), [(1 - u) / soft(d) for u, d in zip(used, offsets, strict=True)]

    assert path == pytest.approx(integrated(rates, [0, 0]), abs=2e-6)


def test_a_name_that_is_multiplied_by_nothing_is_still_known():
    _, path = simulated([PULL, {"kind": "wake", "push": ["0 * p", "0.1"]}])
    assert path == pytest.approx(integrated(lambda z, v: (pulled(z) + 0.1j, []), []), abs=2e-6)


def acceleration(form, **inputs):
    """At release, or a little after it for a part that must first build up."""
    law = ChamberLaw((form.part(1, form.draw(np.random.RandomState(0)) | {"a": 1.0}),))
    start = {"x": 1.0, "y": -2.0, "vx": 0.3, "vy": 0.5, "t": 1.0}
    hidden = dict.fromkeys(law.equations.rates, 0.4)
    rates = law.equations.rates
    return evaluate([rates["vx"], rates["vy"]], law.truth | hidden | start | inputs)


@pytest.mark.parametrize("form", forms(), ids=lambda form: form.kind)
def test_no_form_acts_in_a_null_experiment_and_one_rule_holds_for_both_sources(form):
    assert acceleration(form, p1=0, p2=0, p3=0, x3=2, y3=1) == [0, 0]
    seen = acceleration(form, p1=0.7, p2=1.1, p3=1.6, x3=2, y3=1)
    assert np.hypot(*seen) > 0
    if form.kind != "unseen_body":  # which is no source, and has a place of its own
        swapped = acceleration(form, p1=1.6, p2=1.1, p3=0.7, x3=-2, y3=-1, x=-1.0, y=-3.0)
        assert swapped == pytest.approx(seen)


def test_a_reading_hardly_depends_on_the_other_times():
    parts = [PULL, {"kind": "memory", **WRITTEN_OUT["memory"][0]}]
    assert simulated(parts, [2.5])[1][0] == pytest.approx(simulated(parts)[1][2], abs=1e-7)


@pytest.mark.parametrize("pull", ["log(x)", "p * exp(400 * r) * exp(400 * r)"])
def test_motion_that_leaves_the_real_numbers_is_an_error_and_no_reading(pull):
    world = World.model_validate({"id": "one", "apparatus": "chamber", "parts": [PULL | {"pull": pull}]})
    [output] = discoverlab.simulate(
        world, EXPERIMENT | {"pos2": [-1, 0], "pos3": [0, 0], "measurement_times": 1}
    )
    assert "could not be resolved, as it diverges" in output["error"]
