"""Bundled calls, over a wire that is a plain coroutine."""

import asyncio
import pickle
import sys

import pytest

from discoverlab.models.failures import CallFailed
from discoverlab.runtime.ray_cluster.bundles import BundleLost, Receiver, Sender
from discoverlab.runtime.ray_cluster.handles import persist


class Unreadable(Exception):
    """Like the clients' own exceptions, it pickles but cannot be unpickled."""

    def __init__(self, message, *, response):
        super().__init__(message)


class Worker:
    def __init__(self):
        self.begun, self.released = [], asyncio.Event()

    async def echo(self, value, held=False):
        self.begun.append(value)
        if held:
            await self.released.wait()
        return value

    async def fail(self, how):
        if how == "worded":
            raise CallFailed("key", "no key")
        if how == "unreadable":
            raise Unreadable("odd", response=None)
        if how == "exit":
            sys.exit("gone")
        if how == "cancelled":
            raise asyncio.CancelledError("inside")
        return (number for number in ())


class Wire:
    def __init__(self):
        self.worker, self.exchanges, self.after_exchange = Worker(), 0, lambda: None
        self.receiver, self.sender = Receiver(self.worker), Sender(self.exchange)

    async def exchange(self, message):
        self.exchanges += 1
        answer = await self.receiver.exchange(message)
        self.after_exchange()
        return answer

    def call(self, method, *args):
        return self.sender.call(pickle.dumps((method, args)))


def run(work):
    return asyncio.run(asyncio.wait_for(work, 60))


def test_calls_of_one_moment_share_an_exchange_and_get_their_own_results():
    async def work():
        wire = Wire()
        values = [*range(20), None, ValueError]
        assert await asyncio.gather(*(wire.call("echo", value) for value in values)) == values
        assert wire.exchanges == 1
        assert await wire.call("echo", "later") == "later"
        assert wire.exchanges == 2
        assert not wire.receiver._bundles

    run(work())


def test_a_slow_call_holds_up_neither_its_bundle_nor_the_next():
    async def work():
        wire = Wire()
        slow = asyncio.create_task(wire.call("echo", "slow", True))
        assert await asyncio.create_task(wire.call("echo", "quick")) == "quick"
        assert await wire.call("echo", "next") == "next"
        assert not slow.done()
        wire.worker.released.set()
        assert await slow == "slow"
        assert wire.worker.begun == ["slow", "quick", "next"]
        assert not wire.receiver._bundles

    run(work())


@pytest.mark.parametrize(
    ("how", "kind", "text"),
    [
        ("worded", CallFailed, "no key"),
        ("unreadable", RuntimeError, "Unreadable: odd"),
        ("exit", RuntimeError, "SystemExit: gone"),
        ("cancelled", RuntimeError, "CancelledError: inside"),
        ("unpicklable result", TypeError, "cannot pickle 'generator' object"),
    ],
)
def test_a_failure_reaches_its_own_caller_alone(how, kind, text):
    async def work():
        wire = Wire()
        calls = wire.call("echo", 1), wire.call("fail", how), wire.call("echo", 3)
        return await asyncio.gather(*calls, return_exceptions=True)

    before, failure, after = run(work())
    assert (before, type(failure), str(failure), after) == (1, kind, text, 3)


def test_a_cancelled_caller_leaves_the_rest_of_its_bundle_alone():
    async def work():
        wire = Wire()
        dropped, kept = (asyncio.create_task(wire.call("echo", value, True)) for value in (1, 2))
        await asyncio.create_task(wire.call("echo", 3))
        dropped.cancel()
        wire.worker.released.set()
        assert await kept == 2

    run(work())


def test_a_broken_exchange_fails_every_call_that_is_still_open():
    def cut():
        raise ConnectionError("cut")

    async def work():
        wire = Wire()
        wire.after_exchange = cut
        return await asyncio.gather(wire.call("echo", 1), wire.call("echo", 2, True), return_exceptions=True)

    assert [type(outcome) for outcome in run(work())] == [ConnectionError, ConnectionError]


@pytest.mark.parametrize("persistent", [False, True])
def test_after_a_restart_between_exchanges_only_the_unfinished_call_is_sent_again(persistent):
    async def work():
        wire, second = Wire(), Worker()
        second.released.set()
        restarted = Receiver(second)
        wire.after_exchange = lambda: setattr(wire, "receiver", restarted)
        sends = [lambda: wire.call("echo", 1), lambda: wire.call("echo", 2, True)]
        calls = [persist(send) if persistent else send() for send in sends]
        return await asyncio.gather(*calls, return_exceptions=True), second.begun

    (first, second), repeated = run(work())
    assert first == 1
    assert (second, repeated) == (2, [2]) if persistent else isinstance(second, BundleLost)
