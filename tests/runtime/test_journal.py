import asyncio

from discoverlab import Turn
from discoverlab.results.events import TrialError
from discoverlab.results.run import Run
from discoverlab.results.store import Entry, Store
from discoverlab.runtime.journal import Journal
from tests.support.counting import Episode
from tests.support.results import only_row, transcript


def test_an_event_that_cannot_be_stored_fails_its_own_trial_alone(sweep, monkeypatch):
    def start(self, usual=Episode.start):
        return Turn(notes={"odd": object()}) if self.task == "t1" else usual(self)

    monkeypatch.setattr(Episode, "start", start)
    assert sweep(tasks=3).trials["status"].to_pylist() == ["scored", "error", "scored"]


def test_a_stop_loses_no_event_that_is_being_stored(sweep):
    run = Run(sweep(tasks=3, rounds=1).path)
    journal = Journal(Store(run.path, run.plan))

    async def work():
        storing = asyncio.create_task(
            journal.record([(trial, Entry.of(TrialError("kept"))) for trial in run.trials])
        )
        for _ in range(3):
            await asyncio.sleep(0)
        storing.cancel()

    asyncio.run(work())
    assert [run.transcript(trial).error.message for trial in run.trials] == ["kept"] * 3


def test_a_reply_is_on_the_disk_before_it_is_acted_on(sweep, tmp_path, monkeypatch):
    async def step(self, reply, usual=Episode.step):
        run = Run(tmp_path / "run")
        assert len(run.transcript(run.trials[0]).replies) == len(self.said) + 1
        return await usual(self, reply)

    monkeypatch.setattr(Episode, "step", step)
    assert only_row(sweep(tasks=1))["status"] == "scored"


def test_a_simulator_that_loses_a_result_gives_an_error(sweep):
    results = sweep(benchmark="tests.support.plugins:Forgetful", tasks=1)
    assert "gave 1 result(s) for 2 experiment(s)" in only_row(results)["error"]
    assert "in measure" in transcript(results).error.traceback
