import shutil

import pytest

from discoverlab.core.errors import UserError
from discoverlab.core.pass_rates import pass_rate_table, pass_rates
from discoverlab.core.secret import SECRET_VARIABLE
from discoverlab.report.comparison import compare_named, paired_views
from discoverlab.report.export.tables import as_markdown
from discoverlab.report.merge import merge
from discoverlab.results.resuming import with_earlier_trials
from discoverlab.results.run import Run
from discoverlab.results.store import Store
from discoverlab.results.tally import group_by
from tests.report.toy import finished_run, plan_run, play


def entries(*runs):
    (merged,) = merge(runs, include_private=False)
    assert len({row["trial_id"] for row in merged.trials}) == len(merged.trials) == len(merged.scores)
    return {key: len(rows) for key, rows in group_by(merged.trials, "model", "condition").items()}


def run(folder, **options):
    return finished_run(folder, **{"models": ["m"], "tasks": ["one"]} | options)


def test_a_trial_in_two_runs_counts_once_and_the_finished_one_wins(tmp_path):
    store = plan_run(tmp_path / "early", models=["m"], tasks=["one"])
    shutil.copytree(store.path, tmp_path / "copy")
    for trial in store.trials:
        play(store, trial)
    runs = [Run(tmp_path / "copy"), Run(store.path), run(tmp_path / "more", seeds=[1, 2])]
    assert entries(*runs) == {("m", ""): 3}
    assert merge(runs, False)[0].warnings[0].startswith("Left out 3 repeat")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"levels": [1]}, {"levels": [2]}, [("m", "level=1"), ("m", "level=2")]),
        ({"judge": "x"}, {"judge": "y"}, [("m", "judge=x"), ("m", "judge=y")]),
        ({"temperature": 0}, {"temperature": 1}, [("m [temperature=0.0]", ""), ("m [temperature=1.0]", "")]),
        ({"release": 1}, {"release": 2}, [("m", "run=1:a"), ("m", "run=2:b")]),
    ],
)
def test_what_differs_between_runs_is_never_pooled(tmp_path, first, second, expected):
    assert entries(run(tmp_path / "a", **first), run(tmp_path / "b", **second)) == dict.fromkeys(expected, 2)


@pytest.mark.parametrize("task", ["one", "secret"])
def test_a_task_that_was_edited_between_runs_is_another_task(tmp_path, monkeypatch, task):
    monkeypatch.setenv(SECRET_VARIABLE, "a secret")
    models = ("weak", "strong")
    runs = [run(tmp_path / name, models=[name], tasks=[task], release=n) for n, name in enumerate(models)]
    (merged,) = merge(runs, False)
    assert len({row["task"] for row in merged.trials}) == 2
    assert paired_views(merged.benchmark, merged.trials) == []


def test_a_run_with_both_versions_of_a_task_joins_each_to_its_like(tmp_path):
    both = run(tmp_path / "both", release=1).path
    edited = plan_run(tmp_path / "draft", models=["m"], tasks=["one"], release=2).plan
    Store(both, with_earlier_trials(both, edited)).write_plan()
    (merged,) = merge([Run(both), run(tmp_path / "other", models=["other"], release=1)], False)
    tasks = {row["model"]: row["task"] for row in merged.trials}
    assert tasks["other"] == tasks["m [earlier]"] != tasks["m"]


def test_of_two_results_the_first_played_counts_in_any_order_unless_it_is_redone(tmp_path):
    early, late = (run(tmp_path / name, text=name, seeds=[0]) for name in ("z", "a"))
    assert early.standing(early.trials[0]).answered_at < late.standing(late.trials[0]).answered_at
    for runs in ([early, late], [late, early]):
        (merged,) = merge(runs, False)
        assert merged.trials[0]["remark"] == "z"
        assert "z (passed) counts, and not a (passed)" in merged.warnings[-1]

    store = Store(early.path, early.plan)
    store.set_aside(store.trials[0])
    (merged,) = merge([Run(early.path), late], False)
    assert (merged.trials[0]["remark"], merged.trials[0]["redone"]) == ("a", 1)
    play(store, store.trials[0], "again")
    assert merge([late, Run(early.path)], False)[0].trials[0]["remark"] == "again"


def test_pairs_are_from_finished_trials_with_the_missing_count_and_range(tmp_path):
    store = plan_run(tmp_path)
    for trial in store.trials[:-1]:
        play(store, trial)
    (table,) = paired_views(store.benchmark, store.rows()[0])
    gap = ["passed (%)", 100, "+83.33 to +100.00", 1]
    assert table.rows[0] == ["strong", "weak", *gap, None, None, 3, 3, 0, 0.25, 0.5]
    assert table.rows[1][2:4] == ["mark", pytest.approx(0.85)]


def test_default_pass_rates_are_from_finished_trials(tmp_path):
    store = plan_run(tmp_path, models=["m"], tasks=["one"], seeds=range(4))
    assert pass_rates(store.rows()[0])[0]["pass_rate"] is None
    play(store, store.trials[0])
    (entry,) = pass_rates(store.rows()[0])
    assert (entry["pass_rate"], entry["missing"], entry["could_be"]) == (1, 3, (0.25, 1))
    assert "| 100.0% (could be 25.0% to 100.0%) | 3 |" in as_markdown(pass_rate_table(store.rows()[0]))


def test_an_interval_on_percentages_ends_at_100(tmp_path):
    store = plan_run(tmp_path, seeds=[0])
    for trial in store.trials:
        play(store, trial)
    trials = [row | {"passed": row["passed"] and row["task"] != "one"} for row in store.rows()[0]]
    (table,) = paired_views(store.benchmark, trials)
    assert table.rows[0][3:6] == pytest.approx([66.667, -76.755, 100], abs=0.001)


def test_two_judges_scores_are_not_compared(tmp_path):
    parts = merge([run(tmp_path / "a", judge="x"), run(tmp_path / "b", judge="y")], False)
    assert paired_views(parts[0].benchmark, parts[0].trials) == []
    with pytest.raises(UserError, match="one judge"):
        compare_named(parts, "m (judge=x)", "m (judge=y)")
