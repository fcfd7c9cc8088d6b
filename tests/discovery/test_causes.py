import asyncio
import json
import math

import numpy as np
import pytest

from discoverlab import Reply, ToolCall
from discoverlab.discovery.benchmark import Discovery
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.generate.source import law_source
from discoverlab.discovery.play.replies import read_probability
from discoverlab.interfaces.python.local_trial import LocalTrial, episode_plan, trial_in
from discoverlab.report.printed_trial import print_trial
from discoverlab.results.run import Run
from discoverlab.runtime.local_lab import LocalLab
from experiments.causes import study
from tests.support.chamber import DISTORTION, wake
from tests.support.scientist import ANSWER, EXPERIMENT, LAW, asking


@pytest.fixture(scope="module")
def lab():
    with LocalLab(Discovery.simulator, allow_unisolated=True, workers=1) as lab:
        yield lab


def play(lab, replies, **settings):
    async def finish():
        plan = episode_plan(settings, allow_unisolated=True)
        trial = LocalTrial(plan, lab, trial_in(find_world("gravity"), plan, seed=0))
        await trial.advance(*replies)
        await trial.finish()
        return await trial.score()

    return asyncio.run(finish())


def calling(name, **arguments):
    return Reply("", tool_calls=(ToolCall("id", name, json.dumps(arguments)),))


def test_each_way_of_failing_gets_its_cause_in_one_of_the_studys_worlds(lab):
    assert asyncio.run(study.study(lab, [0])) == {(way, way): 1 for way in study.WAYS}


def test_a_law_is_not_blamed_for_leaving_out_the_instruments_distortion(lab):
    world = wake(DISTORTION, reads="range", release_error=0.01)
    replies = study.script(world, "weak_data", np.random.default_rng(0))
    assert asyncio.run(study.play(lab, world, replies))["cause"] == "weak_data"


def test_a_right_law_with_a_wrong_form_fails_by_its_explanation(lab):
    answer = f"<final_law>{law_source(find_world('gravity'))}</final_law><explanation>A pull.</explanation>"
    columns = play(lab, [asking(EXPERIMENT), answer])
    assert (columns["trajectory_passed"], columns["cause"]) == (True, "explanation")


def test_laws_along_the_way_are_scored_and_the_probability_is_kept_with_tools(lab):
    replies = [
        calling("run_experiments", experiments=[EXPERIMENT]),
        calling("run_python", code="print(1)"),
        "Hm.",
        calling("fit_law", source=LAW),
        calling("run_experiments", experiments=[{"p1": "wrong"}]),
        calling("run_experiments", experiments=[EXPERIMENT]),
        calling("submit", law=LAW, explanation="A pull.", probability="80%"),
    ]
    columns = play(lab, replies, interface="tools", python_tool=True)
    fitted, submitted = columns["tried_norm_mse"]
    assert columns["tried_observations"] == [5, 10] and fitted < submitted == columns["norm_mse"]
    assert (columns["wasted_rounds"], columns["rounds_used"]) == (1, 6)
    assert (columns["pass_probability"], columns["cause"]) == (0.8, "wrong_constants")


@pytest.mark.parametrize("interface", ["tags", "tools"])
def test_a_round_with_an_analysis_is_not_wasted_although_the_rest_of_it_fails(lab, interface):
    reply = asking({}) + "\n<run_python>print(1)</run_python>"
    if interface == "tools":
        calls = calling("run_experiments", experiments=[{}]), calling("run_python", code="print(1)")
        reply = Reply("", tool_calls=tuple(each.tool_calls[0] for each in calls))
    columns = play(lab, [reply, asking({}), "Hm."], interface=interface, python_tool=True, rounds=3)
    assert (columns["wasted_rounds"], columns["rounds_used"]) == (2, 3)


def test_the_published_protocol_takes_no_probability(lab):
    columns = play(lab, ["Hm.", f"{ANSWER}<probability>0.9</probability>"], protocol="published")
    assert columns["pass_probability"] is None


@pytest.mark.parametrize(
    ("given", "read"),
    [(0.3, 0.3), (" 0,3 ", 0.3), ("1%", 0.01), (85, 0.85), (1, 1), ("high", None), ("nan", None), (-1, None)],
)
def test_a_probability_is_read_as_models_write_it(given, read):
    assert read_probability(given) == read


def test_a_report_tells_of_a_crash_after_wasted_rounds(sweep, server, capsys):
    def script(request):
        if "<questionnaire>" in request.texts[-1]:
            return "<answers>{}</answers>"
        if request.round == 4:
            return f"{asking(EXPERIMENT)}<run_mse_fit>{LAW}</run_mse_fit>"
        crashing = ANSWER.replace("return x, v", "return 1 / 0")
        return f"{crashing}<probability>0.9</probability>" if request.round == 5 else "Let me think."

    server.script = script
    results = sweep(benchmark="discovery", worlds="gravity", rounds=5)
    [row] = results.trials.to_pylist()
    assert (row["cause"], row["wasted_rounds"], row["tried_norm_mse"][1]) == ("crash", 3, math.inf)
    [summary] = results.summary["results"]
    assert summary["causes"]["crash"] == 1 and summary["brier_score"] == pytest.approx(0.81)

    run = Run(results.path)
    views = {view.key: view for view in run.benchmark.views(*run.rows())}
    assert views["cause_shares"].series[0].y == [0, 100, 0, 0, 0, 0]
    assert views["learning_curve"].series[0].x == [0, 5]
    assert views["calibration"].rows == [["m", 1, 90, 0, pytest.approx(0.81)]]
    print_trial(run, run.trials[0], None, include_private=False, whole=False)
    assert "The law crashes on the test. The agent wasted 3 of its 5 rounds." in capsys.readouterr().out
