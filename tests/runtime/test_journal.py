import asyncio

import pytest

from discoverlab.results.run import Run
from discoverlab.results.store import Store
from discoverlab.runtime.journal import Journal


@pytest.fixture
def journal(sweep):
    run = Run(sweep(tasks=3, rounds=1).path)
    return Journal(Store(run.path, run.plan))


def error(message):
    return {"event": "error", "message": message}


def stored(journal):
    return [journal.store.transcript(trial).error for trial in journal.store.trials]


def test_an_event_that_cannot_be_stored_fails_its_own_trial_alone(journal):
    async def work():
        events = error("first"), error(object()), error("third")
        return await asyncio.gather(
            *map(journal.record, journal.store.trials, events), return_exceptions=True
        )

    assert [type(outcome) for outcome in asyncio.run(work())] == [type(None), TypeError, type(None)]
    assert stored(journal) == ["first", None, "third"]


def test_a_cancelled_trial_loses_neither_its_event_nor_those_beside_it(journal):
    async def work():
        first, *others = (asyncio.create_task(journal.record(t, error("kept"))) for t in journal.store.trials)
        await asyncio.sleep(0)
        first.cancel()
        await asyncio.gather(*others)
        assert stored(journal) == ["kept"] * 3

    asyncio.run(work())
