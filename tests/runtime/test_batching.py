import asyncio
import sys
import threading
from types import SimpleNamespace

import pytest

from discoverlab.runtime.batching import Batcher


@pytest.fixture
def release():
    return threading.Event()


@pytest.fixture
def batcher(monkeypatch, release):
    def simulate(world, experiments):
        if 1000 in experiments:
            assert release.wait(60)
        return [10 / experiment for experiment in experiments]

    module = SimpleNamespace(
        simulate=simulate, cost=lambda world, experiment: experiment // 100, __spec__=None
    )
    monkeypatch.setitem(sys.modules, "toy_simulator", module)
    return Batcher("toy_simulator")


def together(batcher, requests):
    async def ask_all():
        return await asyncio.gather(
            *(batcher.simulate("w", each) for each in requests), return_exceptions=True
        )

    return asyncio.run(ask_all())


def test_requests_that_come_together_form_one_batch(batcher):
    assert together(batcher, [[n, 1] for n in range(1, 65)]) == [[10 / n, 10] for n in range(1, 65)]
    assert batcher.batch_sizes == {64: 1}


def test_a_bad_request_fails_alone(batcher):
    good, bad, other = together(batcher, [[1], [0], [2]])
    assert (good, other, type(bad)) == ([10], [5], ZeroDivisionError)


def test_a_long_experiment_holds_up_no_short_one(batcher, release):
    async def race():
        long = asyncio.create_task(batcher.simulate("w", [1000]))
        await asyncio.sleep(0.01)
        short = await batcher.simulate("w", [1])
        release.set()
        return short, await long

    assert asyncio.run(race()) == ([10], [0.01])


def test_a_large_request_is_not_joined_with_a_small_one(batcher):
    assert together(batcher, [[1] * 2000, [2]]) == [[10] * 2000, [5]]
    assert batcher.batch_sizes == {1: 2}


def test_only_work_that_is_known_to_be_quick_runs_on_the_event_loop(batcher, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("discoverlab.runtime.batching.time", SimpleNamespace(monotonic=lambda: now[0]))

    def on_loop(experiments, pause=1.0, takes=0.0):
        def simulate(world, experiments):
            now[0] += takes
            return [threading.current_thread() is threading.main_thread()] * len(experiments)

        monkeypatch.setattr(batcher, "_simulate", simulate)
        now[0] += pause
        return together(batcher, [experiments])[0][0]

    assert not on_loop([1], takes=2.0), "it may have to compile"
    assert not on_loop([1]), "the last one was slow"
    assert on_loop([1])
    assert not on_loop([1], pause=0.0), "it may be part of a burst"
    assert not on_loop([300] * 10), "it costs too much"
