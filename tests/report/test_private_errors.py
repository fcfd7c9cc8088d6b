import json
import logging
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from discoverlab.core.benchmark import Task
from discoverlab.core.chat import Message
from discoverlab.core.episode import Turn
from discoverlab.interfaces.cli.app import app
from discoverlab.models.routes import Redactor
from discoverlab.report.live.following import Following
from discoverlab.report.run_log import run_log
from discoverlab.results.events import Grade, Score, TrialError
from discoverlab.results.privacy import log_line
from discoverlab.results.store import Entry
from tests.report.toy import plan_run
from tests.support.counting import Counting
from tests.support.server import Raw

LAW = "the-private-law"


@pytest.mark.parametrize("status", [400, 500, 402])
def test_a_server_that_quotes_a_private_task_is_heard_only_in_the_transcript(
    sweep, server, monkeypatch, capfd, status
):
    tasks = Counting.tasks
    monkeypatch.setattr(
        Counting, "tasks", lambda self: [Task(t.id, t.data, private=True) for t in tasks(self)]
    )
    server.script = lambda request: (
        Raw(status, f"cannot take ({LAW}). Sorry") if request.round == 2 else "fine"
    )
    run = sweep(retry={"attempts": 2, "first_wait": 0.01, "outage": 0})

    def printed(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output

    trial = run.trials["trial_id"][0].as_py()
    said = "".join(capfd.readouterr()) + printed("status", run.path) + printed("status", run.path, "--json")
    assert f"HTTP {status}" in said
    assert LAW not in said + printed("show", run.path, trial, "--full")
    assert LAW in printed("show", run.path, trial, "--include-private")
    for file in filter(lambda path: path.is_file(), run.path.iterdir()):
        text = str(pq.read_table(file).to_pylist()) if file.suffix == ".parquet" else file.read_text()
        assert LAW not in text, file.name


def test_the_log_keeps_our_words_and_no_traceback_of_a_private_trial():
    assert LAW not in log_line(f"Trial ab12 failed: Traceback\nValueError: {LAW}", {"ab12"})
    assert LAW in log_line(f"Trial cd34 failed: ValueError: {LAW}", {"ab12"})
    pause = "It is paused, and tried again for up to 1 h (retry.outage)."
    told = log_line(f"The model 'm' did not answer (HTTP 503: {LAW}). {pause}", {"ab12"})
    assert LAW not in told and told.endswith(pause)


def test_the_log_withholds_the_error_of_a_private_trial_that_is_chosen_during_the_launch(tmp_path):
    store = plan_run(tmp_path)
    whole = store.plan
    later = next(trial for trial in whole.trials if trial.task.private)
    store.replan(replace(whole, trials=[trial for trial in whole.trials if trial is not later]))
    with run_log(store, Redactor([])):
        store.replan(whole)
        logging.getLogger("discoverlab.runtime").info("Trial %s failed: ValueError: %s", later.id, LAW)
    logged = (tmp_path / "run.log").read_text()
    assert later.id in logged and LAW not in logged


QUOTING = f"The model 'm' did not answer (HTTP 503: {LAW})."


@pytest.mark.parametrize(
    "event",
    [
        TrialError(QUOTING, f"Traceback\nCallFailed: {QUOTING}"),
        Grade("second", "second", "judge_error", None, QUOTING),
        Score("rules", "rules", "{}", "judge_error", QUOTING, None, {}),
    ],
)
def test_a_public_trial_does_not_repeat_what_a_server_said_of_a_private_one(event, tmp_path):
    store = plan_run(tmp_path)
    public = next(trial for trial in store.trials if not trial.task.private)
    store.append([(public, Entry.of(each)) for each in (Turn([Message("user", "a question")]), event)])

    def shown(*options):
        arguments = ["show", str(tmp_path), public.id, "--full", *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    served = json.dumps(Following([tmp_path], include_private=False).trial(public.id, ""))
    for told in (shown(), served):
        assert "HTTP 503" in told and LAW not in told
    assert LAW in shown("--include-private")
