"""Laws that are written as formulas, and the cases that a score spares."""

import asyncio
import json
import math

import numpy as np
import pytest
import yaml

import discoverlab
from discoverlab.core.chat import Reply, ToolCall
from discoverlab.core.templates import Templates
from discoverlab.discovery.benchmark import Discovery
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.causes import diagnose
from discoverlab.discovery.formulas import fitting
from discoverlab.discovery.formulas.reading import is_formulas
from discoverlab.discovery.generate.reference import PlainLab
from discoverlab.discovery.play.replies import read_reply
from discoverlab.discovery.play.session import Session
from discoverlab.discovery.play.tools import ToolsEpisode
from discoverlab.discovery.protocols import PUBLISHED, STRICT
from discoverlab.discovery.scoring.held_out import strict_cases, with_cases
from discoverlab.discovery.scoring.trajectories import score_law
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds import World
from discoverlab.runtime.local_lab import LocalLab
from tests.support.chamber import DISTORTION, FORMULAS, LAW, wake
from tests.support.systems import HARES

SETTING = Setting(protocol="strict", protocol_version=STRICT.version, velocity_noise=True, rounds=3)
OFF = FORMULAS.replace("0.43", "0.3").replace("1.17", "1").replace("1.7,", "1,").replace("0.22", "0")
LYNX = """
constants: {a: 1.6, b: 1.6, c: 2.7, d: {value: 1.62, low: 1.62, high: 1.62}, offset: 0, spare: 1}
state:
  h: {start: u1, rate: a * h - b * h * l - u2 * h}
  l: {start: 2, rate: d * h * l - c * l}
readings: {y1: h + offset}
"""


@pytest.fixture(scope="module")
def world():
    return with_cases(wake(DISTORTION, reads="range", noise=0.005, release_error=0.02))


def scored(world, law, params=None, protocol=STRICT, lab=None, with_parts=False):
    """PlainLab has no sandbox."""
    return asyncio.run(score_law(lab or PlainLab(), world, protocol, law, params, with_parts))


def with_data(world, experiments, **setting):
    session = Session(world, SETTING.model_copy(update=setting), 0, PlainLab())
    assert len(asyncio.run(session.run_experiments(experiments)).measurements) == len(experiments)
    return session


def in_chamber(world):
    experiments = world.chamber.draw_experiments(np.random.RandomState(0), 16, 8)
    experiments[0]["measurement_times"] += [0, 0, 1]
    return with_data(world, experiments)


def assert_near(fit, truth, share):
    for name, value in truth.items():
        assert abs(fit["fitted_params"][name] - value) < 4 * fit["uncertainties"][name] < share * value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FORMULAS, True),
        ("# like def discovered_law(x)\npull: p / r", True),
        ('{"parts": []}', True),
        (LAW, False),
        ("constants: dict = {}\n" + LAW, False),
        ("discovered_law = lambda **state: state", False),
        ("def law(state: list): pass", False),
        ("It attracts.", False),
    ],
)
def test_formulas_are_told_from_python(text, expected):
    assert is_formulas(text) == expected


def test_formulas_are_found_in_an_untidy_reply():
    assert read_reply(f"<final_law>\nHere:\n```yaml\n{FORMULAS}```\n</final_law>").law == FORMULAS.strip()
    assert read_reply('So <run_mse_fit>{"pull": "p"}</run_mse_fit>').fit == '{"pull": "p"}'
    assert read_reply('I will write <final_law>{"parts": [...]}</final_law> later.').law is None


def test_the_true_law_scores_as_written(world):
    as_json = json.dumps(yaml.safe_load(FORMULAS) | {"distortion": DISTORTION}, indent="\t")
    result = scored(world, as_json, with_parts=True)
    assert result["norm_mse"] < 1e-12 and all(result["parts"].values())
    assert scored(world, FORMULAS, {"k": 0.3})["norm_mse"] > 0.01
    assert scored(world, "parts: []")["norm_mse"] == pytest.approx(1)
    bare = "{kind: anything, constants: {k: 0.43, unused: 1}, pull: k * p * r**-1.17}"
    assert list(scored(world, bare, with_parts=True)["parts"].values()) == [True, False]


@pytest.mark.parametrize(
    ("law", "words"),
    [
        ("pull: k * p", "'k' is not defined"),
        ("parts: [{pul: p}]", "did you mean 'pull'"),
        ("pull: p\npull: r", "given twice"),
        ("pull: __import__('os')", "cannot hold"),
        ("pull: !!python/name:os.system", "not valid YAML"),
        ("pull: !!bool maybe", "not valid YAML"),
        ("pull: exp(-r / lambda)", "'lambda' cannot be a name"),
        ("push: [max(x, 0), 0]", "in quotes"),
        ("pull: p\nconstants: {k: {init: 1}}", "choose from high, low, value"),
        ("pull: p\nconstants: {k: {value: 1, low: 2}}", "between low and high"),
        ("pull: p\nconstants: " + str({f"k{i}": 1 for i in range(61)}), "the limit is 60"),
        ("pull: p #" + "x" * 20_000, "at most 20,000"),
        ("pull: &a0 [0, 0]\n" + "".join(f"b{i}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)), "expands"),
        ("pull: a0\nlet: " + str({f"a{i}": f"sin(a{i + 1})" for i in range(900)}), "nested too deeply"),
        (
            str([{"pull": f"(r + {i})**16 * (x + {i})**16 * (vr + {i})**16"} for i in range(24)]),
            "2,000 operations",
        ),
        ("pull: sqrt(-r)", "fails in 24 of 24 cases, as it diverges"),
        ("push: [-1e9 * vx, 0]", "stiff"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named(world, law, words):
    result = scored(world, law)
    assert words in result["error"] and result["norm_mse"] == math.inf


def test_formulas_are_refused_where_they_are_not_offered():
    assert "write Python" in scored(find_world("gravity"), "pull: p / r", protocol=PUBLISHED)["error"]


def test_a_fit_allows_for_the_instrument(world):
    law = OFF + "distortion: {formula: u + bend * sin(u / 3), constants: {bend: 0}}"
    fit = asyncio.run(in_chamber(world).fit_law(law))
    assert_near(fit, {"k": 0.43, "n": 1.17, "lag": 1.7, "twist": 0.22, "bend": 0.4}, 0.4)
    assert 0.5 < fit["loss_after"] / fit["noise_floor"] < 1.3 and fit["clearly_better"]
    assert fit["declared_params"]["n"] == {"init": 1, "bounds": [0, 3]}
    assert (len(fit["residuals"]), fit["observations_used"], fit["error"]) == (16, 131, None)
    assert scored(world, law, fit["fitted_params"])["norm_mse"] < 0.01


def test_a_fit_ends_at_its_count_of_steps(world, monkeypatch):
    monkeypatch.setattr(fitting, "EFFORT", 2e4)
    first, second = (asyncio.run(in_chamber(world).fit_law(OFF)) for _ in range(2))
    assert "used up its budget" in first["note"] and first == second


def test_a_system_is_fitted_in_the_names_that_were_told():
    hares = World.model_validate(HARES)
    rng = np.random.default_rng(0)
    session = with_data(hares, [hares.apparatus.random_experiment(rng) for _ in range(12)], noise=0.01)
    fit = asyncio.run(session.fit_law(LYNX))
    assert_near(fit, {"a": 1.84, "b": 1.45, "c": 3}, 0.05)
    assert fit["uncertainties"]["spare"] is None and fit["fitted_params"]["d"] == 1.62
    assert scored(hares, LYNX, fit["fitted_params"])["norm_mse"] < 0.01
    assert "the reading 'y1' is missing" in scored(hares, "state: {h: {rate: 1}}")["error"]


def test_the_pair_has_one_sharp_source_and_a_clock():
    gravity = find_world("gravity")
    law = "{constants: {k: 0.1}, pull: k * p / p2 / r}"
    experiments = strict_cases(gravity)
    experiments[0]["fields"] = ["pos2"]
    fit = asyncio.run(with_data(gravity, experiments, noise=0.01).fit_law(law))
    assert_near(fit, {"k": 1 / (2 * math.pi)}, 0.05)
    assert [each["velocity_loss"] is None for each in fit["residuals"][:2]] == [True, False]
    assert discoverlab.score_law("gravity", law, params={"k": 1 / (2 * math.pi)})["norm_mse"] < 1e-12
    late = [gravity.apparatus.example | {"start_time": 7}]
    timed, steady = (
        asyncio.run(with_data(gravity, late).fit_law(f"push: [{push}, 0]"))
        for push in ("step(99 * (t - 6))", 1)
    )
    assert timed["loss_after"] == pytest.approx(steady["loss_after"])


def test_a_failure_is_diagnosed_through_the_true_distortion(world):
    data = in_chamber(world).data

    def cause(law, data):
        result = scored(world, law, with_parts=True)
        return asyncio.run(diagnose(PlainLab(), world, SETTING, law, None, data, result))

    assert cause("pull: 0.43 * p * r**-1.17", data) == "missing_part"
    at_release = with_data(world, [world.apparatus.example | {"measurement_times": [0] * 9}]).data
    assert cause("pull: 0.43 * p * r**-1.17", at_release) == "weak_data"


def test_unreadable_formulas_are_not_taken_before_the_last_round(world):
    episode = ToolsEpisode(
        Session(world, SETTING, 0, PlainLab(), round=2), Templates(Discovery.prompt_folder)
    )
    episode.start()
    submit = Reply("", tool_calls=[ToolCall("1", "submit", '{"law": "pull: k", "explanation": "A pull."}')])
    assert "not taken" in asyncio.run(episode.step(submit)).messages[0].content
    assert asyncio.run(episode.step(submit)).answer["law"] == "pull: k"


def test_the_two_worst_cases_are_spared(world):
    lowest = sorted(case["pos3"][0] for case in strict_cases(world))
    with LocalLab(Discovery.simulator, allow_unisolated=True, workers=1) as lab:
        for lost, passes in [(2, True), (3, False)]:
            edge = (lowest[lost - 1] + lowest[lost]) / 2
            laws = [
                FORMULAS + f"  - push: [0, 1e-9 * sqrt(x3 - {edge})]",
                LAW.replace("    def rate", f"    assert pos3[0] > {edge}\n    def rate"),
                LAW.replace("y[:2].T", f"y[:2].T * (1 if pos3[0] > {edge} else 1e200)"),
            ]
            for law in laws:
                result = scored(world, law, lab=lab)
                assert (result["norm_mse"] < 1e-6, result["error"] is None) == (passes, passes)
                if passes:
                    assert sum(case["predicted"] is None for case in result["paths"]) == 2
