"""Worlds of formulas as users write them, and their instruments as agents meet them."""

import asyncio
import math

import numpy as np
import pytest
import yaml

import discoverlab
from discoverlab import UserError
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.generate.audit import audit
from discoverlab.discovery.generate.reference import SETTING, PlainLab, play_reference
from discoverlab.discovery.play.session import Refusal, Session
from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.scoring.held_out import strict_cases
from discoverlab.discovery.scoring.parts import find_parts
from discoverlab.discovery.scoring.trajectories import score_law
from discoverlab.discovery.worlds import World
from discoverlab.runtime.local_lab import LocalLab
from tests.support.chamber import DISTORTION, LAW, PULL, WAKE, described, wake

START = {"p1": 1, "p2": 1, "pos2": [3, 4], "velocity2": [0.5, 0]}


@pytest.fixture(scope="module")
def lab():
    with LocalLab("discoverlab.discovery.simulator", allow_unisolated=True, workers=1) as lab:
        yield lab


def measured(world, experiments, lab=None, **setting):
    session = Session(world, SETTING.model_copy(update=setting), 0, lab or PlainLab())
    return session, asyncio.run(session.run_experiments(experiments)).results


def with_part(**keys):
    return described() | {"parts": [PULL, WAKE | keys]}


@pytest.mark.parametrize(
    ("world", "words"),
    [
        (with_part(factor="__import__('os').getpid()"), "cannot hold"),
        (with_part(factor="x.real"), "cannot hold 'x.real'"),
        (with_part(factor="2 r"), "is not a formula"),
        (with_part(factor="-" * 499 + "x" * 9), "at most 500"),
        (with_part(factor="gamma"), "'gamma' is not defined"),
        (with_part(factor="1 / 0"), "divides by zero"),
        (with_part(factor="a", let={"a": "b", "b": "a"}), "defined by itself"),
        (with_part(let={"k": "1"}), "'k' is defined twice"),
        (with_part(let={"spare": "1"}), "'spare' is in no formula"),
        (with_part(let={"speed": "1"}), "is taken"),
        (with_part(window="p - 1"), "write p1 or p3"),
        (with_part(push=None), "does nothing"),
        (with_part(constants={"lag": True, "twist": 1}), "give a number"),
        (with_part(constants={"lag": {"value": 4, "low": 0, "high": 1}, "twist": 1}), "between low and high"),
        (with_part(kind="magic"), "parts.1.kind"),
        (described() | {"law": ["poisson"]}, "write its law as 'parts'"),
        (described() | {"parts": []}, "no force"),
        (described() | {"apparatus": "pair", "law": ["poisson"]}, "give 'apparatus: chamber'"),
        (described(read="range"), "did you mean 'reads'"),
        (described(reads="colour"), "'range' or 'bearing'"),
        (described(distorted=True), "disagrees with 'distortion'"),
        (described({"formula": "u", "constants": {"u": 1}}), "'u' is the true reading"),
        (described({"formula": "pi * u", "constants": {"b": 1}}), "'b' is not in its formula"),
        (described({"formula": "u + x"}), "'x' is not u"),
        (described() | {"strict_cases": [START | {"measurement_times": 9}]}, "raise 'apparatus.beyond'"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, world, words):
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(world))
    with pytest.raises(UserError, match=words):
        find_world(tmp_path / "mine.yaml")


def test_a_world_is_data_and_its_rubric_comes_from_its_parts():
    world = wake(DISTORTION, reads="range")
    assert World.model_validate_json(world.model_dump_json()) == world
    assert f"- {WAKE['meaning']}" in world.rubric
    assert "dm/dt = (speed - m) / lag" in world.rubric and "twist = 0.22" in world.equation


@pytest.mark.parametrize(
    ("reads", "fields"),
    [
        ("state", {"pos2": [[3, 4]], "velocity2": [[0.5, 0]]}),
        ("position", {"pos2": [[3, 4]]}),
        ("range", {"range": [math.hypot(3, 10)]}),
        ("bearing", {"bearing": [-math.degrees(math.atan(0.3))]}),
    ],
)
def test_an_instrument_reports_only_what_it_says(reads, fields):
    _, [result] = measured(wake(reads=reads, station=(0, -6)), [START | {"measurement_times": 0}], noise=0)
    assert result.output.keys() == {"measurement_times", *fields}
    for name, value in fields.items():
        assert result.output[name] == pytest.approx(np.array(value), abs=1e-4)


def test_the_noise_the_distortion_and_the_release_are_as_stated():
    world = wake(DISTORTION, reads="position", noise=0.003, release_error=0.2)
    _, results = measured(world, [START | {"measurement_times": [0] * 9 + [0.1]}] * 64)
    read = np.array([each.output["pos2"] for each in results])
    assert read[:, :9].mean(axis=(0, 1)) == pytest.approx(
        [u + 0.4 * math.sin(u / 3) for u in (3, 4)], abs=1e-3
    )
    assert read[:, :9].std(axis=(0, 1)) == pytest.approx([0.003] * 2, rel=0.15)
    assert read[:, 9].std(axis=0) == pytest.approx([0.2 * 0.1] * 2, rel=0.3)
    assert all(each.experiment["velocity2"] == [0.5, 0] for each in results)


def test_the_chambers_own_ranges_and_budget_are_enforced():
    changes = [{"p1": 3.1}, {"measurement_times": 5.5}, {"fields": ["pos2"]}, {}, {}]
    _, results = measured(wake(observations=3), [START | {"measurement_times": [1, 2]} | c for c in changes])
    assert [isinstance(each, Refusal) for each in results] == [True, True, True, False, True]
    assert "1 observations are left" in results[-1].reason


def test_held_out_cases_go_beyond_the_ranges_but_no_further_than_the_agent_is_told():
    cases = strict_cases(world := wake())
    _, results = measured(world, cases)
    assert sum(isinstance(each, Refusal) for each in results) == 12 and len(cases) == 24
    assert world.changed(strict_cases=cases).strict_cases


@pytest.mark.parametrize("reads", ["state", "range", "bearing"])
def test_the_fit_tool_works_through_the_instrument(lab, reads):
    world, rng = wake(DISTORTION, reads=reads, noise=0.005, release_error=0.02), np.random.RandomState(0)
    experiments = world.chamber.draw_experiments(rng, 8, 6)
    experiments[0]["measurement_times"] += [0, 0, 1, 1]
    session, _ = measured(world, experiments, lab)
    source = LAW + (
        "def sensor(u, bend, **params): return u + bend * np.sin(u / 3)\n"
        "def fit_parameters(): return {'k': {'init': 0.3}, 'twist': {'init': 0.1}, 'bend': {'init': 0}}\n"
    )
    fit = asyncio.run(session.fit_law(source))
    for name, truth in {"k": 0.43, "twist": 0.22, "bend": 0.4}.items():
        assert abs(fit["fitted_params"][name] - truth) < 4 * fit["uncertainties"][name] < 0.2 * truth
    assert 0.4 < fit["loss_after"] / fit["noise_floor"] < 2 and fit["clearly_better"]
    assert [each["experiment"] for each in fit["residuals"]] == list(range(1, 9))
    session.end_round()
    uncalibrated = asyncio.run(session.fit_law(LAW))
    assert uncalibrated["loss_after"] > 10 * fit["noise_floor"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / 0", "ZeroDivisionError in line 1"),
        ("return pos2, velocity2", "one [x, y] row for each time"),
    ],
)
def test_a_broken_law_is_told_why(lab, body, words):
    session, _ = measured(wake(), [START | {"measurement_times": [1, 2, 3]}], lab)
    fit = asyncio.run(session.fit_law(f"def discovered_law(pos2, velocity2, times, **rest): {body}"))
    assert words in fit["error"]


@pytest.mark.parametrize(
    ("change", "passes", "parts"),
    [
        (("", ""), True, [True, True]),
        (("twist=0.22", "twist=0"), False, [True, False]),
        (("twist=0.22", "twist=-0.22"), False, [None, False]),
        (("a = k *", "a = (p2 / 1.5) ** 0.6 * k *"), False, [False, None]),
        (("n=1.17", "n=2"), False, [False, None]),
        (("k=0.43, n=1.17, twist=0.22", "k=0, n=1, twist=0"), False, [False, False]),
        (("return y", "return None * y"), False, [False, False]),
    ],
)
def test_a_law_is_scored_on_the_true_state_and_part_by_part(lab, change, passes, parts):
    world = wake(DISTORTION, reads="bearing", release_error=0.1)
    scored = asyncio.run(score_law(lab, world, STRICT, LAW.replace(*change), None, with_parts=True))
    assert (scored["norm_mse"] < 1e-8) == passes and list(scored["parts"]) == ["pull", "memory"]
    assert all(wanted in (None, found) for wanted, found in zip(parts, scored["parts"].values(), strict=True))


PENDULUM = {
    "spring": {"kind": "pull", "constants": {"k": 1.3}, "push": ["-k * sin(x)", "-k * sin(y)"]},
    "drive": {"kind": "clue", "constants": {"a": 0.6, "w": 0.9}, "push": ["a * cos(w * t)", 0]},
    "drag": {"kind": "memory", "constants": {"b": 0.25}, "push": ["-b * vx", "-b * vy"]},
}


@pytest.mark.parametrize(
    ("changed", "push", "missing"),
    [
        ("spring", ["-k * sin(x)", "-k * sin(y)"], []),
        ("spring", ["-k * x", "-k * y"], ["pull"]),
        ("spring", ["-k * x / 2", "-k * y / 2"], ["pull"]),
        ("spring", ["-k * tanh(x)", "-k * tanh(y)"], ["pull"]),
        ("drive", ["0 * a * w", 0], ["clue"]),
        ("drive", ["a * w", 0], ["clue"]),
        ("drive", ["a * cos(2.5 * w * t)", 0], ["clue"]),
        ("drag", ["0 * b", 0], ["memory"]),
    ],
)
def test_a_law_with_something_else_in_place_of_a_part_lacks_that_part_and_no_other(changed, push, missing):
    world = wake().changed(apparatus={"name": "chamber", "places": 3}, parts=list(PENDULUM.values()))
    other = world.changed(parts=list((PENDULUM | {changed: PENDULUM[changed] | {"push": push}}).values()))
    predicted = [np.array(each["pos2"])[:, None] for each in discoverlab.simulate(other, strict_cases(world))]
    assert [part for part, found in find_parts(world, predicted).items() if not found] == missing


def test_a_law_may_take_one_duration_at_a_time(lab):
    single = LAW.replace("def discovered_law", "def path") + (
        "def discovered_law(duration, **given): return [each[0] for each in path(times=[duration], **given)]"
    )
    assert asyncio.run(score_law(lab, wake(), STRICT, single, None))["norm_mse"] < 1e-8


def test_the_reference_fits_the_constants_to_its_readings():
    other = wake().changed(parts=[PULL | {"constants": {"k": 0.6, "n": 0.9}}, WAKE])

    class OtherLab(PlainLab):
        async def simulate(self, world, experiments):
            return await super().simulate(STRICT.physics(other), experiments)

    session = Session(wake(), SETTING, 0, OtherLab())
    findings = asyncio.run(play_reference(session))
    values = findings.fitted.values
    assert [values["k"], values["n"]] == pytest.approx([0.6, 0.9], rel=0.05)
    assert findings.observations == session.observations


@pytest.mark.parametrize(
    ("world", "faults"),
    [
        (wake(), set()),
        (wake(reads="range", noise=3, observations=12), {"reference", "refitted without memory"}),
        # Alone this is a large effect, but another exponent and strength stand in for it.
        (
            wake().changed(parts=[PULL, {"kind": "shape", "factor": "2 * r**-0.3"}]),
            {"refitted without shape"},
        ),
    ],
)
def test_the_audit_passes_only_a_fair_world(lab, world, faults):
    failed = {check.name for check in asyncio.run(audit(world, STRICT, lab)) if not check.passes()}
    assert faults <= failed and bool(faults) == bool(failed)


def test_the_older_protocols_refuse_it(tmp_path):
    (tmp_path / "wake.yaml").write_text(yaml.safe_dump(described()))
    with pytest.raises(UserError, match="use the protocol strict"):
        discoverlab.play(tmp_path / "wake.yaml", "inertial", protocol="published")
