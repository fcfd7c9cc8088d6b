import itertools
import json
import math
import random
from types import SimpleNamespace

import jsonschema
import pytest

from discoverlab.discovery import views as analysis
from discoverlab.discovery.protocols import PUBLISHED, STRICT
from discoverlab.discovery.views.diagnosis import cause_in_words
from discoverlab.discovery.views.submission import exports
from discoverlab.discovery.views.thresholds import PROTOCOL_LIMITS, criteria
from discoverlab.discovery.worlds.levels import LEVELS
from discoverlab.discovery.worlds.mechanisms import KINDS
from discoverlab.report.comparison import paired_views
from discoverlab.report.export.paper import Layout
from discoverlab.report.export.tables import as_markdown


def row(model="m", task="w", seed=0, error=0.01, score=1.0, status="scored", judge="j", **settings):
    """With `error` None, there is no law."""
    scored = status in ("scored", "no_answer")
    close = error is not None and error < 0.1
    label = ", ".join(f"{key}={value}" for key, value in settings.items())
    return {
        **{"trial_id": f"{model}-{task}-{seed}-{label}", "model": model, "task": task, "seed": seed},
        **{"condition": label, "status": status, "judge": judge, "protocol": "published", **settings},
        **{"mse": error and 4 * error, "norm_mse": error, "no_force_norm_mse": 100.0 if scored else None},
        **{"explanation_score": score, "trajectory_passed": close, "passed": close and (score or 0) >= 0.9},
        **{"rounds_used": 2 if scored else None, "experiments_run": seed if scored else None},
        **{"input_tokens": 10, "output_tokens": 1, "cost_usd": 0.5, "judge_cost_usd": 0.0},
    }


def scoring(trial, **changes):
    return trial | {"thresholds": '{"explanation": 0.9, "norm_mse": null}', "primary": True} | changes


def views(trials, more=()):
    found = analysis.views(trials, [*map(scoring, trials), *more])
    assert len({view.key for view in found}) == len(found)
    return {view.key: view for view in found}


def records(table):
    return [dict(zip((column.name for column in table.columns), cells, strict=True)) for cells in table.rows]


MIXED = [
    row(task="a"),
    row(task="b", error=math.inf, score=0.5),
    row(task="c", error=None, score=0.0, status="no_answer"),
    row(task="d", error=None, score=None, status="error"),
    row(task="e", error=None, score=None, status="pending"),
]


def test_figures_are_from_finished_trials_and_a_crash_counts_as_no_force():
    (entry,) = analysis.summarize(MIXED, [])
    (point,) = entry["pass_at_k"]
    assert (point["exact"], point["could_be"], entry["missing"]) == (pytest.approx(100 / 3), (20, 60), 2)
    assert entry["explanation_score"]["could_be"] == (0.3, 0.7)
    assert (entry["explanation_score"]["mean"], entry["explanation_score"]["n"]) == (0.5, 3)
    assert entry["norm_mse"]["mean"] == pytest.approx(0.01)
    assert entry["norm_mse_with_failures"]["mean"] == pytest.approx((0.01 * 100 * 100) ** (1 / 3))
    assert entry["statuses"] == {"scored": 2, "no_answer": 1, "error": 1, "judge_error": 0, "pending": 1}
    assert not entry["complete"]
    table = views(MIXED)["leaderboard"]
    assert "2 of 5 trials missing" in table.title
    assert "| 33.3 (6–79) (could be 20.0 to 60.0) | 2 |" in as_markdown(table, Layout(columns=[1]))


def ladder(model, reach, levels=range(1, 7), secret="aaaaaaaa", worlds=3, played=math.inf):
    """It passes every world up to the level `reach`."""
    trials = []
    for place, (index, level) in enumerate(itertools.product(range(worlds), levels)):
        own = row(model, f"ladder-{secret}-{level}-{index}", score=float(level <= reach))
        if place >= played:
            own = row(model, own["task"], error=None, score=None, status="pending")
        trials.append(own | {"level": level})
    return trials


def test_a_model_that_passed_all_that_it_played_is_not_shown_to_have_failed():
    trials = ladder("stopped", 6, played=5) + ladder("waiting", 6, played=0) + ladder("whole", 3)
    found = views(trials)
    stopped, whole, waiting = records(found["ladder"])
    assert (stopped["Level"], stopped["Missing"], whole["Level"], waiting["Level"]) == (
        "above 5",
        13,
        "3.5",
        None,
    )
    assert (stopped["Level could be"], whole["Level could be"]) == ("below 1 to above 6", None)
    first = records(found["leaderboard"])[0]
    assert (first["pass@1"], first["pass@1 could be"]) == (100, "27.8 to 100.0")
    assert found["threshold_error"].series[0].y[-1] == 100


def test_only_rows_that_took_the_same_test_are_ranked_together():
    trials = ladder("baseline", 1, levels=[1], secret="bbbbbbbb") + ladder("model", 3) + ladder("better", 4)
    found = views(trials)
    assert [line[0] for line in found["leaderboard"].rows] == ["better", "model"]
    assert [line[0] for line in found["ladder_2"].rows] == ["baseline"]
    assert (
        "at level 1 of the first ladder, from the secret with fingerprint bbbbbbbb"
        in found["leaderboard_2"].title
    )
    assert "differ in worlds" in found["leaderboard"].note
    assert [entry["ranking"] for entry in analysis.summarize(trials, [])] == [1, 1, 2]


def test_each_gap_is_the_size_that_the_ranking_shows():
    trials = ladder("a", 4, worlds=4) + ladder("b", 2, worlds=4)
    (table,) = paired_views(SimpleNamespace(measures=analysis.ranking_measures, compared_as=str), trials)
    level, passes, *_ = records(table)
    a, b = analysis.summarize(trials, [])
    assert level["A − B"] == pytest.approx(a["ladder"]["level"] - b["ladder"]["level"]) == 2
    assert 0 < level["95% low"] < 2 < level["95% high"]
    assert (level["A higher"], level["B higher"]) == (8, 0)
    assert passes["A − B"] == pytest.approx(a["pass_at_k"][0]["exact"] - b["pass_at_k"][0]["exact"])
    assert passes["p"] < passes["Holm p"] < 0.05


def climb(model, reach, **labels):
    """It meets the levels on both sides of its reach, and so passes half of its worlds."""
    trials = ladder(model, reach, levels=range(reach - 1, reach + 3), worlds=5)
    return [trial | {"ladder": 2, "adaptive": True} | labels for trial in trials]


def paired(trials):
    (table,) = paired_views(SimpleNamespace(measures=analysis.ranking_measures, compared_as=str), trials)
    return records(table)


def test_models_that_met_other_levels_are_ranked_and_compared_by_level_alone():
    trials = climb("a weak one", 3) + climb("strong", 9)
    found = views(trials)
    assert [line[:2] for line in found["ladder"].rows] == [["strong", "9.5"], ["a weak one", "3.5"]]
    assert not {"leaderboard", "pass_at_k", "worlds", "threshold_ranks"} & found.keys()
    first, second = analysis.summarize(trials, [])
    assert (first["ranking"], second["ranking"], first["pass_at_k"], first["norm_mse"]) == (1, 1, [], None)
    (gap,) = paired(trials)
    assert gap["95% low"] < gap["A − B"] == pytest.approx(-6) and gap["Holm p"] < 0.05
    dots, curve, mark = found["ladder_curve"].series[:3]
    assert (dots.y, mark.x) == ([100, 100, 0, 0], [9.5, 9.5])
    assert curve.y[curve.x.index(9.5)] == 50 and curve.y[0] > 95


def test_a_setting_is_compared_by_level_where_levels_were_chosen():
    trials = climb("m", 3, rounds=4, condition="rounds=4") + climb("m", 9, rounds=8, condition="rounds=8")
    found = views(trials)
    assert found["ablation_rounds_level"].series[0].y == pytest.approx((3.5, 9.5))
    assert "ablation_rounds_pass" not in found


def test_the_first_ladder_is_never_ranked_or_pooled_with_todays():
    first = ladder("m", 2, secret="bbbbbbbb")
    trials = first + climb("m", 9) + ladder("other", 5, secret="bbbbbbbb")
    summary = [
        (each["model"], each["ranking"], each["ladder"]["edition"], each["ladder"]["level"])
        for each in analysis.summarize(trials, [])
    ]
    assert summary == [("m", 1, 2, 9.5), ("other", 2, 1, pytest.approx(5.5, abs=0.02)), ("m", 2, 1, 2.5)]
    found = views(trials)
    assert "of the first ladder" in found["ladder_2"].title
    assert records(found["ladder_levels_2"])[4]["Adds"] == "A poor instrument"
    assert [gap["Measure"] for gap in paired(trials)] == ["Level on the first ladder (within those played)"]


def test_an_open_level_is_marked_wherever_it_is_shown():
    top = len(LEVELS) + 1
    trials = climb("high", top - 1) + climb("low", 3)
    found = views(trials)
    assert [line[1] for line in found["ladder"].rows] == [f"{top - 0.5} (open)", "3.5"]
    assert f"{top} (open)" in [line[1] for line in found["ladder_levels"].rows]
    assert top + 0.5 in [span.end for span in found["ladder_curve"].spans]
    high, low = (each["ladder"] for each in analysis.summarize(trials, []))
    assert (high["open"], high["open_levels"][-1], low["open"]) == (True, top + 1, False)


def test_the_kinds_that_a_trial_missed_are_named_and_explained():
    trials = [
        trial | {"found_pull": 1.0, "found_wake": 1 if trial["passed"] else 0.5} for trial in climb("m", 3)
    ]
    found = views(trials)
    assert found["ladder_kinds"].rows == [["Pull", KINDS["pull"]], ["Wake", KINDS["wake"]]]
    assert [line[-1] for line in found["ladder_missed"].rows] == ["Wake"] * 10
    assert cause_in_words(trials[0]) == ""
    assert cause_in_words(trials[-1]).endswith(f"these kinds. Wake: {KINDS['wake']}")


def test_seeds_of_one_world_are_not_independent():
    trials = [row(task=task, seed=seed, score=float(task == "a")) for task in "ab" for seed in range(20)]
    assert analysis.summarize(trials, [])[0]["explanation_score"]["se"] == 0.5


@pytest.mark.parametrize("version", [None, "1", "2"])
def test_trials_of_a_retired_protocol_are_still_shown(version):
    trial = row() | {"protocol": "strict", "protocol_version": version}
    assert "norm_mse < 0.01 " in views([trial])["leaderboard"].note
    assert criteria(trial, {})[0].needed == "< 0.01"
    assert {each.name: each.threshold for each in (PUBLISHED, STRICT)} == PROTOCOL_LIMITS


def test_one_unknown_price_makes_the_cost_unknown():
    assert analysis.summarize([row(), row(seed=1) | {"cost_usd": None}], [])[0]["cost_usd"] is None


def test_a_questionnaire_is_named_as_one_and_ranked_apart():
    trials = [row("a"), row("b", judge="questionnaire")]
    found = views(trials)
    (judged,), (asked,) = records(found["leaderboard"]), records(found["leaderboard_2"])
    assert (judged["Model"], judged["Explanation score"]) == ("a", 1)
    assert (asked["Model"], asked["Questionnaire score"]) == ("b", 1)
    assert "explanation_score" not in analysis.summarize(trials, [])[1]


def test_the_heat_map_is_in_order_of_pass_at_k_and_leads_to_its_trials():
    trials = [row("often", "a", s) for s in (0, 1)] + [row("often", "b", s, score=0.8) for s in (0, 1)]
    trials += [row("wide", task, s, score=float(s)) for task in "ab" for s in (0, 1)]
    heat = views(trials)["worlds"]
    assert (heat.rows, heat.columns, heat.values) == (["wide", "often"], ["a", "b"], [[0.5, 0.5], [1, 0.8]])
    assert heat.trials[0][1] == ["wide-b-0-", "wide-b-1-"]
    assert "0.50 ± 0.50" in heat.hover[0][0]
    assert "norm_mse 0.01" in heat.hover[0][0]


def test_the_pareto_front_leaves_out_a_model_that_is_worse_on_both():
    trials = [
        row("a", error=0.001, score=0.5),
        row("b", error=0.1, score=0.9),
        row("c", error=0.2, score=0.6),
    ]
    assert list(views(trials)["pareto"].series[-1].y) == [0.5, 0.9]


def test_an_ablation_holds_the_other_settings_equal():
    trials = [
        row(score=float(r > 2 and fit), rounds=r, fit_tool=fit) for r in (16, 2, 4) for fit in (True, False)
    ]
    found = views(trials)
    assert len(found["leaderboard"].rows) == 6
    assert {s.name: (list(s.x), list(s.y)) for s in found["ablation_rounds_pass"].series} == {
        "m (fit_tool=True)": ([2, 4, 16], [0, 100, 100]),
        "m (fit_tool=False)": ([2, 4, 16], [0, 0, 0]),
    }
    assert found["ablation_fit_tool_pass"].series[0].x == ["without", "with"]
    assert "ablation_noise_pass" not in found


def test_an_ablation_says_how_many_experiments_each_arm_ran():
    trials = [row(seed=seed, experiments="guided") for seed in (2, 4)] + [row(seed=7, experiments="random")]
    trials.append(row(seed=8, error=None, score=None, status="pending", experiments="random"))
    assert views(trials)["ablation_effort"].rows == [
        ["m", "experiments=guided", 2, 3, 0],
        ["m", "experiments=random", 2, 7, 1],
    ]


def test_the_leaderboard_states_the_thresholds_that_it_was_scored_by():
    trials = [row(), row(protocol="strict")]
    note, other = (views(trials)[key].note for key in ("leaderboard", "leaderboard_2"))
    assert "differ in protocol" in note and "ablation_protocol_pass" in views(trials)
    assert "published protocol, a pass is norm_mse < 0.1 and explanation score ≥ 0.9" in note
    assert f"strict protocol, a pass is norm_mse < {STRICT.threshold:g} and" in other
    scores = [scoring(trials[0], thresholds='{"explanation": 0.75, "norm_mse": 1.0}')]
    assert "norm_mse < 1 and explanation score ≥ 0.75" in analysis.views(trials[:1], scores)[0].note


def test_ranks_move_with_the_thresholds():
    found = views([row("exact", error=0.001, score=0.8), row("eloquent", error=0.05, score=1.0)])
    ranks = {each["Model"]: each for each in records(found["threshold_ranks"])}
    assert [ranks["exact"][name] for name in ("As run", "<0.01, ≥0.75", "<0.1, ≥0.5")] == [2, 1, 1]
    assert [ranks["eloquent"][name] for name in ("As run", "<0.01, ≥0.75", "<0.1, ≥0.5")] == [1, 2, 1]


def test_agreement_is_over_answers_that_both_judges_scored():
    trials = [row(seed=seed, score=score) for seed, score in enumerate([1.0, 0.9, 0.2, 0.1, 1.0])]
    trials.append(row(seed=5, error=None, score=0.0, status="no_answer"))
    second = [
        scoring(trial, judge="k", primary=False, explanation_score=score)
        for trial, score in zip(trials, [1.0, 0.5, 0.2, 0.1, None, 0.0], strict=True)
    ]
    (pair,) = records(views(trials, second)["judge_agreement"])
    assert (pair["Trials"], pair["Same side of threshold"], pair["Cohen's κ"]) == (4, 0.75, 0.5)
    assert pair["Mean gap"] == pytest.approx(0.1)


def five_seeds():
    draw = random.Random(0)
    trials = [
        row(model, task, seed, draw.choice([0.0, 0.01, 3.0, math.inf]), draw.choice([0.2, 1.0]))
        for model in ("x/same", "y/same", "x/other")
        for task in "abc"
        for seed in range(5)
    ]
    trials += [row("mute", task, seed, None, 0.0, "no_answer") for task in "abc" for seed in range(5)]
    return trials + [row("waiting", task, seed, None, None, "pending") for task in "abc" for seed in range(5)]


def test_the_order_of_trials_changes_no_number():
    assert analysis.summarize(five_seeds(), []) == analysis.summarize(five_seeds()[::-1], [])


def test_leaderboard_json_fits_the_public_schema(reference):
    schema = json.loads((reference / "discovery" / "leaderboard.schema.json").read_text())
    document = json.loads(json.dumps(exports(five_seeds(), [])["leaderboard.json"], allow_nan=False))
    assert {result["model"] for result in document["results"]} == {"x/same", "y/same", "other", "mute"}
    assert document["metadata"]["complete"] is False
    assert document["metadata"]["missing"]["waiting"]["pass_at_k_could_be"]["5"] == [0, 100]
    for result in document["results"]:
        jsonschema.validate(result, schema)


def test_four_seeds_give_no_leaderboard_json():
    assert exports([trial for trial in five_seeds() if trial["seed"]], []) == {}
