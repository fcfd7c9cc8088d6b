import pytest
import yaml

from discoverlab import Task, UserError, load_run
from discoverlab.config.folders import config_folders
from discoverlab.report.merge import merge
from discoverlab.results.run import Run
from discoverlab.runtime.rescoring import rescore
from tests.support.counting import Counting
from tests.support.server import Raw, Say

SMALL = {"tasks": 1, "rounds": 1}


def scores(results):
    return {row["judge"]: row["points"] for row in results.scores.to_pylist()}


def rescored(results, **changes):
    rescore(results.path, changes, config_folders())
    return load_run(results.path)


def test_a_panel_is_its_members_median_and_each_score_is_kept(sweep, server):
    server.script = lambda request: {"a": "1", "b": "9", "c": "4"}.get(request.model, "hi")
    a, b, c = map(server.entry, "abc")
    results = sweep(judges=[{"name": "trio", "panel": [a, b, c]}, a, "rules"], **SMALL)
    assert scores(results) == {"trio": 4, "a": 1, "b": 9, "c": 4, "rules": 2}
    assert results.trials.select(["judge", "points"]).to_pylist() == [{"judge": "trio", "points": 4}]
    assert len(server.calls("a")) == 1


@pytest.mark.parametrize("junk", ["no idea", Say("7", "length"), Raw(500)])
def test_a_failed_judge_is_no_zero_and_rescoring_mends_it(sweep, server, junk):
    server.script = lambda request: junk if request.model == "b" else "5"
    results = sweep(judges=[[server.entry("a"), server.entry("b")]], **SMALL)
    [row] = results.trials.to_pylist()
    assert (row["status"], row["points"], results.summary["complete"]) == ("judge_error", None, False)
    server.requests.clear()
    server.script = lambda request: "7"
    [row] = rescored(results).trials.to_pylist()
    assert (row["status"], row["points"]) == ("scored", 6)
    assert [call.model for call in server.calls()] == ["b"]


def test_another_judge_or_threshold_calls_no_agent_and_keeps_earlier_scores(sweep, server):
    server.script = lambda request: "3"
    results = rescored(sweep(**SMALL), judges=[server.entry("judge")])
    results = rescored(results, thresholds={"points": 5})
    kept = {
        (row["judge"], row["thresholds"], row["passed"], row["primary"]) for row in results.scores.to_pylist()
    }
    assert kept == {
        ("rules", '{"points": 1.0}', True, False),
        ("judge", '{"points": 1.0}', True, False),
        ("judge", '{"points": 5.0}', False, True),
    }
    assert [call.model for call in server.calls()] == ["m", "judge"]


def test_a_judge_with_new_settings_is_another_judge(sweep, server):
    server.script = lambda request: str(request.body.get("temperature", 0))
    sweep(judges=[server.entry("judge", temperature=1)], **SMALL)
    found = scores(sweep(judges=[server.entry("judge", temperature=2)], **SMALL))
    assert (found.pop("judge"), list(found.values())) == (2, [1])


def test_a_stored_judge_reply_is_not_bought_again(sweep, server):
    server.script = lambda request: "3"
    results = sweep(judges=[server.entry("judge")], **SMALL)
    [path] = results.path.glob("transcripts/*/*.jsonl")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    assert scores(sweep(judges=[server.entry("judge")], **SMALL)) == {"judge": 3}
    assert len(server.calls("judge")) == 1


def test_rescoring_cannot_change_the_trials(sweep):
    with pytest.raises(UserError, match="cannot change 'seeds'"):
        rescored(sweep(**SMALL), seeds=3)


def test_a_judge_named_like_the_agent_keeps_its_own_address(sweep, server):
    server.script = lambda request: "3"
    sweep(judges=[server.entry(base_url=f"{server.origin}/judge")], **SMALL)
    assert [call.path for call in server.calls()] == ["/v1/chat/completions", "/judge/chat/completions"]


def test_a_judge_that_the_budget_stops_leaves_the_earlier_scores_primary(sweep, server):
    first = sweep(budget={"usd": 0.015}, **SMALL)
    assert first.summary["complete"]
    assert rescored(first, judges=[server.entry("judge")]).trials == first.trials


def test_a_failed_judges_words_on_a_private_task_stay_out_of_the_tables(sweep, server, monkeypatch):
    monkeypatch.setattr(Counting, "tasks", lambda self: [Task("hidden", {}, private=True)])
    server.script = lambda request: Raw(400, '{"error": "the law is 1/r"}') if request.model == "j" else "hi"
    results = sweep(judges=[server.entry("j")], rounds=1)
    assert results.scores["status"].to_pylist() == ["judge_error"]
    assert "1/r" not in str([results.trials.to_pylist(), results.scores.to_pylist()])


def test_a_mended_rule_scores_again_and_the_earlier_score_is_kept(sweep, server, monkeypatch):
    results = sweep(**SMALL)
    monkeypatch.setattr(Counting, "grade", lambda *_: {"points": 9.0})
    assert scores(rescored(results)) == {"rules": 2}
    monkeypatch.setattr(Counting, "rule_versions", {"rules": 2})
    assert scores(load_run(results.path)) == {"rules": 2}
    assert "discoverlab rescore" in merge([Run(results.path)], False)[0].warnings[0]
    assert scores(rescored(results)) == {"rules#v1": 2, "rules": 9}
    assert (load_run(results.path).trials["points"].to_pylist(), len(server.calls())) == ([9], 1)


def test_a_mended_measure_scores_again_and_buys_no_judge_again(sweep, server, monkeypatch):
    async def measure(*_):
        return {"bonus": 10}

    def score(self, trial, answer, measured, grade, thresholds):
        return {"points": grade["points"] + measured["bonus"], "passed": True}

    server.script = lambda request: "3"
    results = sweep(judges=[server.entry("judge")], **SMALL)
    for name, value in {"measure": measure, "score": score, "measure_version": 2}.items():
        monkeypatch.setattr(Counting, name, value)
    found = scores(rescored(results))
    assert (found.pop("judge"), list(found.values()), len(server.calls())) == (13, [3], 2)


def test_a_judge_model_can_read_only_what_the_rule_is_unsure_of(sweep, server, monkeypatch):
    monkeypatch.setattr(
        Counting, "grade", lambda _, trial, *__: {"points": 1.0, "unsure": trial.task.id == "t1"}
    )
    server.script = lambda request: "junk"
    keys = {"judges": [{"unsure": server.entry("judge")}], "rounds": 1}
    assert sweep(**keys).trials["status"].to_pylist() == ["scored", "judge_error"]
    server.script = lambda request: "7"
    results = sweep(**keys)
    assert results.trials.select(["judge", "points"]).to_pylist() == [
        {"judge": "rules+judge", "points": n} for n in (1, 7)
    ]
    monkeypatch.setattr(Counting, "rule_versions", {"rules": 2})
    again = sweep(**yaml.safe_load((results.path / "config.yaml").read_text()))
    assert (again.trials["points"].to_pylist(), len(server.calls("judge"))) == ([1, 7], 2)
