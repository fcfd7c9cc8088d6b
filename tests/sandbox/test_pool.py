import asyncio
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from discoverlab.core.errors import UserError
from discoverlab.sandbox import Case, Job, Limits, Sandbox, SandboxError, pool

CASES = [Case({}, [1.0], 1)]
GOOD = Job("def discovered_law(duration):\n    return [[duration, 0]]", CASES)
ENDLESS = Job("while True: pass", CASES)


@pytest.fixture
def own():
    sandbox = Sandbox(1, allow_unisolated=True)
    yield sandbox
    sandbox.close()


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(check):
    deadline = time.monotonic() + 60
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


async def start_endless(sandbox):
    """The running job, its worker and its fork."""
    await sandbox.run(GOOD)
    worker = psutil.Process(sandbox._idle[0]._process.pid)
    task = asyncio.ensure_future(sandbox.run(ENDLESS))
    (fork,) = await asyncio.to_thread(eventually, worker.children)
    return task, worker, fork


def test_jobs_queue_and_keep_their_own_results(sandbox):
    async def many():
        jobs = [Job(GOOD.source, [Case({}, [time], 1)]) for time in range(20)]
        return await asyncio.gather(*map(sandbox.run, jobs))

    assert [outcome.positions[0][0][0][0] for outcome in asyncio.run(many())] == list(range(20))


@pytest.mark.parametrize("victim", ["worker", "fork"])
def test_a_kill_from_outside_is_not_the_fault_of_the_law(own, victim):
    async def scene():
        task, worker, fork = await start_endless(own)
        (worker if victim == "worker" else fork).kill()
        with pytest.raises(SandboxError):
            await task
        eventually(lambda: ended(fork))
        return await own.run(GOOD)

    assert asyncio.run(scene()).error is None


def test_a_job_that_is_suspended_from_outside_is_not_taken_for_a_law_that_sleeps(own, monkeypatch):
    monkeypatch.setattr(f"{__name__}.ENDLESS", replace(ENDLESS, limits=Limits(idle_seconds=0.2)))

    async def suspend():
        task, _, fork = await start_endless(own)
        await asyncio.to_thread(eventually, lambda: fork.cpu_times().user > 0.1)
        monkeypatch.setattr("discoverlab.sandbox.process.START_SECONDS", 0.5)
        fork.suspend()
        await task

    with pytest.raises(SandboxError, match="suspended from outside"):
        asyncio.run(suspend())


def test_an_idle_worker_that_died_is_replaced(own):
    asyncio.run(own.run(GOOD))
    worker = psutil.Process(own._idle[0]._process.pid)
    worker.kill()
    eventually(lambda: ended(worker))
    assert asyncio.run(own.run(GOOD)).error is None


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_a_job_that_nobody_awaits_is_stopped(own, how):
    async def scene():
        task, _, fork = await start_endless(own)
        task.cancel() if how == "cancel" else own.close()
        with pytest.raises((asyncio.CancelledError, SandboxError)):
            await task
        return fork

    fork = asyncio.run(scene())
    eventually(lambda: ended(fork))


def test_workers_die_with_their_parent():
    script = (
        "import asyncio\nfrom discoverlab.sandbox import *\n"
        "asyncio.run(Sandbox(1, True).run(Job('while True: pass', [], limits=Limits(call_seconds=200))))"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        family = psutil.Process(parent.pid).children
        try:
            eventually(lambda: len(family(recursive=True)) == 2)
            orphans = family(recursive=True)
        finally:
            parent.kill()
    eventually(lambda: all(map(ended, orphans)))


def test_without_isolation_laws_need_the_opt_in(own, monkeypatch):
    monkeypatch.setattr(pool, "isolation_problem", lambda: "this is a toaster")
    with pytest.raises(UserError, match=r"toaster.*sandbox\.allow_unisolated=true"):
        asyncio.run(Sandbox(1).run(GOOD))
    assert asyncio.run(own.run(GOOD)).positions == [[[[1.0, 0.0]]]]


def test_the_parent_imports_no_numerics():
    script = "import sys, discoverlab.sandbox\nassert not {'numpy', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_one_owners_slow_jobs_hold_up_only_its_own(own):
    async def scene():
        slow = [asyncio.ensure_future(own.run(replace(ENDLESS, owner="slow"))) for _ in range(3)]
        behind = asyncio.ensure_future(own.run(replace(GOOD, owner="slow")))
        await asyncio.sleep(0)
        results = await asyncio.gather(*(own.run(replace(GOOD, owner="quick")) for _ in range(3)))
        assert not any(task.done() for task in (*slow, behind)) and len(own._busy) == 1
        for task in slow:
            task.cancel()
        return [*results, await behind]

    assert [result.error for result in asyncio.run(scene())] == [None] * 4


def test_closing_ends_the_jobs_that_wait(own):
    async def scene():
        tasks = [asyncio.ensure_future(own.run(ENDLESS)) for _ in range(3)]
        await asyncio.sleep(0)
        own.close()
        return await asyncio.gather(*tasks, return_exceptions=True)

    assert [type(error) for error in asyncio.run(scene())] == [SandboxError] * 3
