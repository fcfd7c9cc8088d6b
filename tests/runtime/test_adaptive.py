import asyncio
import random
import time

import pytest

from discoverlab.results.progress import read_progress
from discoverlab.results.store import Store
from discoverlab.runtime import scheduler
from tests.support.climbing import NAME, Steps
from tests.support.launching import rows
from tests.support.server import Raw

REACH = {"weak": 3, "strong": 11}


@pytest.fixture
def climb(sweep, server, monkeypatch):
    monkeypatch.setenv("DISCOVERLAB_SECRET", "example")
    monkeypatch.setattr("discoverlab.report.conclusion.write_report", lambda _, out, *more: out.touch())
    server.script = reply

    def run(*models, **keys):
        entries = [server.entry(name) for name in models or REACH]
        return sweep(**{"benchmark": NAME, "models": entries, "preflight": False} | keys)

    return run


def reply(request):
    """Its reach varies with the world, and is the same each time."""
    return str(REACH[request.model] + random.Random(request.texts[0]).choice((-1, 0, 1)))


def played(results, model=None):
    rows = results.trials.to_pylist()
    return [(r["model"], r["task"], r["seed"], r["passed"]) for r in rows if model in (None, r["model"])]


def test_the_same_trials_are_chosen_whatever_the_order_and_however_often_it_stops(
    climb, server, tmp_path, monkeypatch
):
    def slowly(request):
        time.sleep(random.random() / 50)
        return reply(request)

    server.script = slowly
    whole = climb()
    assert len(played(whole, "weak")) > 6 and server.most_running > 3
    assert whole.summary["complete"] and read_progress(whole.path)["choosing"] is False
    assert {"step-5-0", "step-13-0"} <= {task for _, task, _, _ in played(whole, "weak")[:6]}
    levels = {row["model"]: row["level"] for row in rows(whole.path)}  # of each one's last trial
    assert levels["weak"] < 7 < levels["strong"]

    server.script = reply
    server.requests.clear()
    keys = {"run_dir": tmp_path / "stopped", "scale": {"trials_per_agent": 1}}
    with monkeypatch.context() as patch:  # as if killed between a trial's end and the next choice
        patch.setattr(scheduler, "further_trials", lambda *_: [])
        assert len(played(climb(**keys))) == 12
    assert read_progress(tmp_path / "stopped")["choosing"]
    assert not climb(**keys, budget={"usd": 0.15}).summary["complete"]
    assert played(climb(**keys)) == played(whole)
    assert len(server.calls()) == len(played(whole))

    monkeypatch.setattr(Store, "append", lambda *_: pytest.fail("a finished folder was added to"))
    assert played(climb(**keys)) == played(whole)


def test_an_error_is_no_failure_and_holds_up_only_its_own_model(climb, server, tmp_path):
    whole = played(climb(run_dir=tmp_path / "whole"))
    third = [task for model, task, _, _ in whole if model == "weak"][2]
    server.script = lambda r: Raw(400) if (r.model, r.texts) == ("weak", [f"task {third}"]) else reply(r)
    broken = climb()
    assert [passed for *_, passed in played(broken, "weak")].count(None) == 1
    assert played(broken, "strong") == [trial for trial in whole if trial[0] == "strong"]
    server.script = reply
    assert played(climb()) == whole


def test_a_later_model_seed_or_limit_buys_only_what_is_new(climb, server, tmp_path):
    first = played(climb("weak", most=8))
    assert played(climb(most=8), "weak") == first
    narrower = played(climb("weak"), "weak")
    assert narrower[: len(first)] == first != narrower
    results = climb("weak", seeds=2)
    assert len(server.calls()) == len(played(results))
    assert [trial for trial in played(results, "weak") if trial[2] == 0] == narrower
    assert played(climb("weak", run_dir=tmp_path / "at once")) == narrower


def test_a_quick_model_leaves_a_slow_one_its_share_of_the_budget(climb, server):
    def unevenly(request):
        time.sleep(0.2 if request.model == "weak" else 0)
        return reply(request)

    server.script = unevenly
    results = climb(margin=0.1, most=40, budget={"usd": 0.2})
    assert abs(len(server.calls("weak")) - len(server.calls("strong"))) <= 2
    assert read_progress(results.path)["spent_usd"] == pytest.approx(0.2)


class TwoPaces(Steps):
    """Under one of its conditions, a trial is scored only once the other has played all that it may."""

    def conditions(self):
        return [{"pace": "slow"}, {"pace": "quick"}]

    async def measure(self, trial, dialogue, answer, lab):
        await asyncio.sleep(2 if trial.condition["pace"] == "slow" else 0)
        return {}


def test_a_trial_that_waits_for_money_holds_up_none_that_is_chosen_ahead_of_it(climb, server, monkeypatch):
    def run(self, backlog, usual=scheduler.Scheduler.run):
        return asyncio.wait_for(usual(self, backlog), 60)

    monkeypatch.setattr(scheduler.Scheduler, "run", run)
    benchmark = "tests.runtime.test_adaptive:TwoPaces"
    results = climb("weak", benchmark=benchmark, margin=0.1, most=40, budget={"usd": 0.2})
    assert len(server.calls()) == 20
    assert read_progress(results.path)["spent_usd"] == pytest.approx(0.2)


def test_a_private_task_that_is_chosen_later_is_withheld_too(climb, server, capsys):
    server.script = lambda r: Raw(400, "a telling quote") if r.texts[0].endswith("-1") else reply(r)
    results = climb("weak", margin=0.5, most=40)
    told = capsys.readouterr().err + str(rows(results.path)) + (results.path / "run.json").read_text()
    assert results.summary["statuses"]["error"] and "a telling quote" not in told
    assert '"data": {"level"' not in told
