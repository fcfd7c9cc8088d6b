import pytest

from discoverlab import UserError
from discoverlab.config.folders import config_folders
from discoverlab.config.resolve import resolve
from discoverlab.results.run import Run
from discoverlab.runtime.sweep import run_sweep

TWO_AT_ONCE = {"default": {"concurrency": 2}}


def test_the_cap_covers_judges_checks_and_earlier_resumes(sweep, server):
    server.script = lambda request: "7"
    keys = {"tasks": 8, "judges": [server.entry("judge")], "providers": TWO_AT_ONCE}
    stopped = sweep(budget={"usd": 0.095}, **keys)
    assert 10 <= len(server.requests) <= 11  # $0.01 each, and one more may be in flight
    assert Run(stopped.path).spent_usd() == pytest.approx(0.01 * len(server.requests))
    # Trials keep no order, so one may have run ahead to its judge.
    judged = {call.texts[0].split()[1] for call in server.calls("judge")}
    assert {row["task"]: row["status"] for row in stopped.trials.to_pylist()} == {
        f"t{number}": "scored" if f"t{number}" in judged else "pending" for number in range(8)
    }

    made = len(server.requests)
    sweep(budget={"usd": 0.095}, **keys)
    assert len(server.requests) == made

    sweep(budget={"usd": 0.295}, **keys)
    assert 30 <= len(server.requests) <= 31
    assert sweep(budget={"usd": 10}, **keys).summary["complete"]
    assert (len(server.calls("m")), len(server.calls("judge"))) == (24, 8)


def test_a_trial_that_the_cap_stops_before_its_judge_is_pending(sweep, server):
    server.script = lambda request: "7"
    keys = {"tasks": 1, "judges": [server.entry("judge")], "preflight": False}
    assert sweep(budget={"usd": 0.025}, **keys).trials["status"].to_pylist() == ["pending"]
    assert [request.model for request in server.requests] == ["m"] * 3
    assert sweep(budget={"usd": 0.035}, **keys).trials["status"].to_pylist() == ["scored"]
    assert [request.model for request in server.requests] == ["m"] * 3 + ["judge"]


def test_a_cap_is_refused_without_a_price(sweep, server, tmp_path):
    with pytest.raises(UserError, match="price of 'm' is unknown"):
        sweep(models=[server.entry(price=None)], budget={"usd": 5})
    assert not server.requests and not (tmp_path / "run").exists()


def test_a_dry_run_estimates_and_touches_nothing(server, tmp_path):
    keys = {
        "benchmark": "tests.support.counting:Counting",
        "seeds": 5,
        "dry_run": True,
        "run_dir": str(tmp_path / "run"),
    }
    models = [server.entry(), server.entry("unpriced", price=None)]
    [table] = run_sweep(resolve(keys | {"models": models}, config_folders())).views
    assert table.rows[0] == ["m", "agent", 10, 10, 10_000, 5_000, pytest.approx(0.3)]
    assert table.rows[1][-1] is None and "unpriced" in table.note
    assert not server.requests and not (tmp_path / "run").exists()
