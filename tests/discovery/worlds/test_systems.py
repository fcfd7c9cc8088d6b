"""Systems of equations as users write them, and as agents meet them."""

import asyncio
import json

import numpy as np
import pytest
import yaml

import discoverlab
from discoverlab import UserError
from discoverlab.discovery.catalogue import find_world, is_test_world, select_worlds
from discoverlab.discovery.generate.audit import audit, screen
from discoverlab.discovery.generate.reference import SETTING
from discoverlab.discovery.generate.source import law_source
from discoverlab.discovery.play.session import Session
from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.scoring.held_out import strict_cases, with_cases
from discoverlab.discovery.scoring.parts import find_parts
from discoverlab.discovery.scoring.trajectories import score_law
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.sciences import laid_over, sciences, textbooks
from discoverlab.interfaces.training.world_source import NamedWorlds
from discoverlab.runtime.local_lab import LocalLab
from tests.support.chamber import PULL, WAKE, described
from tests.support.systems import HARES, by_scipy, odebench

DECAYS = {
    "id": "decays",
    "apparatus": {"name": "system", "max_time": 4e-5},
    "description": "Two things decay.",
    "controls": {"cells": [1e9, 5e9], "charge": [1e-12, 4e-12]},
    "constants": {"k": 5e4, "m": 9e4},
    "state": {"n": {"start": "cells", "rate": "-k * n"}, "q": {"start": "charge", "rate": "-m * q"}},
}
DECAY_LAW = """
import numpy as np
def fit_parameters():
    return {"k": {"init": %r, "bounds": [0, 1e6]}, "m": {"init": %r, "bounds": [0, 1e6]}}
def discovered_law(cells, charge, times, k, m):
    return {"n": cells * np.exp(-k * times), "q": charge * np.exp(-m * times)}
"""


@pytest.fixture(scope="module")
def lab():
    with LocalLab("discoverlab.discovery.simulator", allow_unisolated=True, workers=1) as lab:
        yield lab


@pytest.fixture
def file(tmp_path):
    def write(world):
        path = tmp_path / "mine.yaml"
        path.write_text(yaml.safe_dump(world, sort_keys=False))
        return str(path)

    return write


def scored(lab, world, law):
    return asyncio.run(score_law(lab, World.model_validate(world), STRICT, law, None, with_parts=True))


def parts_found(world, law):
    """`law` is another system with the same controls and readings."""
    world = World.model_validate(world)
    outputs = discoverlab.simulate(World.model_validate(law), strict_cases(world))
    return find_parts(world, [world.apparatus.positions(output) for output in outputs])


def assert_as_scipy(world, controls, times):
    [output] = discoverlab.simulate(World.model_validate(world), controls | {"measurement_times": times})
    for name, expected in by_scipy(world, controls, times).items():
        assert output[name] == pytest.approx(expected, abs=1e-5 * abs(expected).max()), (world["id"], name)


def test_odebench_matches_scipy(reference):
    """With the next, a sample of what experiments/sciences/study.py checks."""
    for world, starts in list(odebench(reference / "odebench.jsonl"))[3::7]:
        assert_as_scipy(world, starts[0], [0.0, 0.5, 2.0])


def test_the_sciences_match_scipy_and_their_textbooks_fail():
    for entry in textbooks()[1::4]:
        world = laid_over(entry["textbook"], entry["departure"]) | {"id": entry["id"]}
        controls = {name: 0.3 * low + 0.7 * high for name, (low, high) in world["controls"].items()}
        assert_as_scipy(world, controls, [world["apparatus"]["max_time"] * share for share in (0, 0.2, 1)])
        assert screen(with_cases(sciences()[entry["id"]])).world, entry["id"]
    assert len(select_worlds("sciences")) >= 12


def test_a_system_has_exact_steps_under_any_protocol(file):
    experiment = {"stock": 3, "hunting": 0.1, "measurement_times": [2]}
    outputs = [discoverlab.simulate(file(HARES), experiment, name) for name in ("published", "strict")]
    assert outputs[0] == outputs[1]


def test_a_law_that_no_values_imitate_has_no_part():
    world = with_cases(sciences()["sciences-coil"])
    zeros = [np.zeros((len(case["measurement_times"]), 1, 2)) for case in strict_cases(world)]
    assert not any(find_parts(world, zeros).values())


@pytest.mark.parametrize(("size", "has_it"), [(0, False), (1, True)])
def test_a_part_does_not_stand_in_for_a_constant_that_is_far_off(size, has_it):
    def decay(k, boost):
        return {
            "id": "decay",
            "apparatus": "system",
            "controls": {"first": [1, 2]},
            "constants": {"k": k, "boost": boost},
            "state": {"x": {"start": "first", "rate": "-k * x * (1 + boost * step((x - 0.3) / 0.1))"}},
        }

    truth = decay(0.1, 1) | {"parts": {"quicker when high": "boost"}}
    assert parts_found(truth, decay(0.2 if has_it else 0.5, size)) == {"quicker when high": has_it}


def test_the_audit_tries_a_law_without_each_term(lab):
    checks = asyncio.run(audit(World.model_validate(HARES), STRICT, lab))
    assert all(check.passes() for check in checks)
    wrong = [check.name for check in checks if check.kind == "wrong"]
    assert len(wrong) == 5
    assert "without hunting * hares in dhares/dt" in wrong


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"controls": {"stock": [9, 1], "hunting": [0, 1]}}, "'controls.stock' .*lowest value"),
        ({"controls": {"stock": 3, "hunting": [0, 1]}}, "'controls.stock' .*give its range"),
        ({"controls": HARES["controls"] | {"rain": [0, 1]}}, "'controls.rain' is in no formula"),
        ({"controls": HARES["controls"] | {"times": [0, 1]}}, "'controls.times.*choose another"),
        ({"constants": {"a": 1, "b": 1, "c": 1}}, "'state.lynx.rate' uses 'd'.*add it to 'constants'"),
        ({"constants": HARES["constants"] | {"lynx": 1}}, "'state.lynx' is also under 'constants'"),
        ({"constants": HARES["constants"] | {"lambda": 1}}, "'constants.lambda.*such as lambda_"),
        ({"state": HARES["state"] | {"lynx": {"start": 2}}}, "'state.lynx.rate' is missing"),
        ({"state": HARES["state"] | {"lynx": {"rate": "2 c"}}}, "'state.lynx.rate' .*not a formula"),
        (
            {"state": HARES["state"] | {"lynx": {"start": "lynx", "rate": "c * d"}}},
            "lynx.start' is defined by",
        ),
        ({"readings": {"seen": "hare"}}, "'readings.seen' uses 'hare'.*did you mean 'hares'"),
        ({"parts": {"predation": ["b", "e"]}}, "'parts.predation' names 'e', which is no constant"),
        ({"state": {"x": {"rate": "max(x", "0)": None}}}, "'state.x' .*put it in quotes"),
        ({"reading": {"seen": "hares"}}, "did you mean 'readings'"),
        ({"apparatus": {"name": "system", "maxtime": 3}}, "did you mean 'max_time'"),
        ({"apparatus": {"max_time": 3}}, "give 'apparatus: {name: system}'"),
    ],
)
def test_a_mistake_is_named_with_its_key(file, keys, words):
    with pytest.raises(UserError, match=words):
        find_world(file(HARES | keys))


def test_a_stored_system_keeps_its_neutral_names():
    world = with_cases(World.model_validate(HARES))
    again = World.model_validate_json(json.dumps(world.model_dump(mode="json"), sort_keys=True))
    assert again == world
    assert again.apparatus.controls == {"u1": (1, 9), "u2": (0, 0.5)}


def test_systems_that_differ_only_in_order_keep_their_own_names(file):
    for readings in (["n", "q"], ["q", "n"]):
        experiment = {"cells": 2e9, "charge": 3e-12, "measurement_times": [0]}
        [output] = discoverlab.simulate(file(DECAYS | {"readings": readings}), experiment)
        assert (*output["n"], *output["q"]) == pytest.approx((2e9, 3e-12), rel=1e-9, abs=0)
    for controls in (["stock", "hunting"], ["hunting", "stock"]):
        world = HARES | {"controls": {name: HARES["controls"][name] for name in controls}}
        [output] = discoverlab.simulate(file(world), {"stock": 3, "hunting": 0.1, "measurement_times": [0]})
        assert output["hares"] == pytest.approx([3])


@pytest.mark.parametrize("first", ["loss 2", "loss rate"])
def test_parts_keep_the_names_that_they_are_given(first):
    world = World.model_validate(HARES | {"parts": {first: "b", "loss": "c"}})
    assert [part.name for part in world.hidden_law().parts] == [first, "loss"]


def test_a_chamber_takes_any_letter_case_and_an_empty_meaning(file):
    world = find_world(file(described() | {"parts": [PULL | {"kind": "PULL", "meaning": None}, WAKE]}))
    assert (world.parts[0].kind, world.parts[0].meaning) == ("pull", "")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"push": "-vx"}, "'parts.1.push' .*a list of two formulas"),
        ({"push": ["max(vx", "0)", 0]}, "'parts.1.push' .*in quotes"),
        ({"constants": {"lambda": 2}, "factor": "exp(-r / lambda)"}, "'parts.1.constants.lambda.* is taken"),
    ],
)
def test_a_mistake_in_a_chamber_is_named_with_its_key(file, keys, words):
    with pytest.raises(UserError, match=words):
        find_world(file(described() | {"parts": [PULL, {"kind": "shape"} | keys]}))


def test_a_stiff_world_is_refused_by_name(file):
    state = HARES["state"] | {"m": {"rate": "1e5 * (hares - m)"}}
    with pytest.raises(UserError, match="stiff"):
        select_worlds(file(HARES | {"state": state, "readings": ["m"]}))


def test_readings_of_any_size_weigh_alike(lab):
    assert scored(lab, DECAYS, DECAY_LAW % (5e4, 9e4))["norm_mse"] < 1e-12
    assert scored(lab, DECAYS, DECAY_LAW % (0, 9e4))["norm_mse"] == pytest.approx(0.5)
    half = scored(lab, DECAYS, DECAY_LAW % (5e4, 0))
    assert half["norm_mse"] == pytest.approx(0.5)
    assert half["parts"] == {"-k * n in dn/dt": True, "-m * q in dq/dt": False}
    nothing = scored(lab, HARES, "def discovered_law(times, **controls): return {}")
    assert (nothing["norm_mse"], any(nothing["parts"].values())) == (1, False)
    assert "each of the keys y1" in scored(lab, HARES, "def discovered_law(times, **c): return [1]")["error"]


def test_the_fit_tool_reaches_the_noise(lab):
    world = World.model_validate(DECAYS)
    session = Session(world, SETTING, 0, lab)
    rng = np.random.default_rng(0)
    asyncio.run(session.run_experiments([world.apparatus.random_experiment(rng) for _ in range(20)]))
    fit = asyncio.run(session.fit_law(DECAY_LAW % (3e4, 2e5)))
    assert fit["fitted_params"] == pytest.approx({"k": 5e4, "m": 9e4}, rel=0.03)
    assert (fit["noise_floor"], fit["loss_after"]) == pytest.approx((1, 1), rel=0.2)

    # Least squares, which the robust fit cannot better by the loss that it reports.
    best = []
    for reading, control in (("n", "cells"), ("q", "charge")):
        times = np.concatenate([each.output["measurement_times"] for each in session.data])
        starts = np.repeat([each.experiment[control] for each in session.data], 10)
        seen = np.concatenate([each.output[reading] for each in session.data])
        rates = np.linspace(4e4, 1e5, 6001)[:, None]
        best.append(float(rates[np.square(starts * np.exp(-rates * times) - seen).sum(axis=1).argmin(), 0]))
    session.end_round()
    again = asyncio.run(session.fit_law(DECAY_LAW % tuple(best)))
    assert again["loss_after"] <= again["loss_before"]


@pytest.mark.parametrize(("angle", "force"), [(2.5, 2), (2.5, 1.5), (1.5, 1.5)])
def test_a_linear_spring_has_the_drive_and_lacks_the_sine(angle, force):
    def pendulum(spin):
        return {
            "id": "pendulum",
            "apparatus": "system",
            "description": "A pendulum.",
            "controls": {"angle0": [-angle, angle], "force": [0, force], "pace": [0.5, 3]},
            "state": {"angle": {"start": "angle0", "rate": "spin"}, "spin": {"rate": spin}},
        }

    truth = pendulum("-4 * sin(angle) - 0.3 * spin + force * cos(pace * t)")
    for stiffness in (4, 3):
        found = parts_found(truth, pendulum(f"-{stiffness} * angle - 0.3 * spin + force * cos(pace * t)"))
        assert [name for name in found if not found[name]] == ["-4 * sin(angle) in dspin/dt"]
    found = parts_found(truth, pendulum("-4 * angle + force * cos(pace * t)"))
    assert [name for name in found if found[name]] == [
        "spin in dangle/dt",
        "force * cos(pace * t) in dspin/dt",
    ]
    found = parts_found(truth, pendulum("-4 * angle - 0.3 * spin + 0 * force * pace"))
    assert [name for name in found if found[name]] == ["spin in dangle/dt", "0.3 * spin in dspin/dt"]


def test_held_out_cases_end_before_chaos(lab):
    rates = {"x": "s * (y - x)", "y": "r * x - y - x * z", "z": "x * y - b * z"}
    lorenz = {
        "id": "lorenz",
        "apparatus": {"name": "system", "max_time": 30},
        "controls": {"first": [1, 10]},
        "constants": {"s": 10, "r": 28, "b": 2.67},
        "state": {name: {"start": "first", "rate": rate} for name, rate in rates.items()},
    }
    nearly = World.model_validate(lorenz | {"constants": {"s": 10.01, "r": 28.02, "b": 2.668}})
    assert scored(lab, lorenz, law_source(nearly))["norm_mse"] < STRICT.threshold


def test_a_description_is_a_condition(sweep):
    results = sweep(
        benchmark="discovery", worlds=["sciences-wax"], models=["inertial"], description=[True, False]
    )
    assert sorted((row["description"], row["norm_mse"]) for row in results.trials.to_pylist()) == [
        (False, 1),
        (True, 1),
    ]
    for description in (True, False):
        said = str(discoverlab.play("sciences-wax", "inertial", description=description).messages)
        assert ("temperature" in said, "y1" in said) == (description, not description)
        assert "melt" not in said


def test_private_sciences_come_from_the_secret_and_stay_out_of_training(monkeypatch):
    monkeypatch.setenv("DISCOVERLAB_SECRET", "a secret for the sciences")
    [world] = select_worlds("sciences:1")
    assert (is_test_world(world.id), world.suite) == (True, "private")
    assert find_world(world.id) == world
    assert all(world.system != each.system for each in sciences().values())
    trained = NamedWorlds("sciences:1").first()
    assert trained.system != world.system
    with pytest.raises(UserError, match="stay out of training"):
        NamedWorlds(world.id)

    monkeypatch.delenv("DISCOVERLAB_SECRET")
    held, stand_in = select_worlds("sciences:2", [world], draw=False)
    assert (held, stand_in.id) == (world, "sciences-00000000-1")
