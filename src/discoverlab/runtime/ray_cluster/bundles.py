"""Calls that are made at one moment travel in one actor call, which costs more than most of them do.

They still run, finish and fail one by one: the sender asks again until it has every outcome.
"""

import asyncio
import contextlib
import pickle
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

LINGER_SHARE, MAX_LINGER_SECONDS = 0.5, 0.05
"""An outcome waits for the others of its bundle, or bundles would fall apart in a few rounds.

A kill meanwhile loses a paid reply, so only a busy actor waits: for this share of the CPU time that it used
while the call ran, and at most this long.
"""
_Call = tuple[bytes, asyncio.Future[bytes]]


class BundleLost(Exception):
    """The actor was restarted between two exchanges."""


class Sender:
    def __init__(self, exchange: Callable[[bytes], Awaitable[bytes]]) -> None:
        self._exchange = exchange
        self._waiting: list[_Call] = []
        self._deliveries: set[asyncio.Task[None]] = set()  # the loop holds tasks only weakly

    async def call(self, request: bytes) -> Any:
        """`request` is a pickled method name and arguments."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._dispatch)
        self._waiting.append((request, outcome := loop.create_future()))
        result, error = pickle.loads(await outcome)
        if error is not None:
            raise error
        return result

    def _dispatch(self) -> None:
        calls, self._waiting = self._waiting, []
        delivery = asyncio.create_task(self._deliver(calls))
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)

    async def _deliver(self, calls: list[_Call]) -> None:
        name, requests = secrets.token_bytes(16), [request for request, _ in calls]
        awaited = {place: outcome for place, (_, outcome) in enumerate(calls)}
        try:
            while awaited:
                finished = pickle.loads(await self._exchange(pickle.dumps((name, requests))))
                if finished is None:
                    raise BundleLost
                requests = []
                for place, packed in finished.items():
                    if not (outcome := awaited.pop(place)).cancelled():
                        outcome.set_result(packed)
        except Exception as error:
            for outcome in awaited.values():
                if not outcome.cancelled():
                    outcome.set_exception(error)


class Receiver:
    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self._bundles: dict[bytes, dict[asyncio.Task[bytes], int]] = {}

    async def exchange(self, message: bytes) -> bytes:
        """Starts a bundle's calls if they come with it, and gives the next outcomes by their places."""
        name, requests = pickle.loads(message)
        if requests:
            self._bundles[name] = {asyncio.create_task(self._run(each)): n for n, each in enumerate(requests)}
        if (running := self._bundles.get(name)) is None:
            return pickle.dumps(None)
        began = time.process_time()
        done, pending = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        if pending:
            linger = min(LINGER_SHARE * (time.process_time() - began), MAX_LINGER_SECONDS)
            done, pending = await asyncio.wait(running, timeout=linger)
        if not pending:
            del self._bundles[name]
        return pickle.dumps({running.pop(task): task.result() for task in done})

    async def _run(self, request: bytes) -> bytes:
        try:
            method, args = pickle.loads(request)
            return pickle.dumps((await getattr(self._worker, method)(*args), None))
        except BaseException as error:  # a plugin's sys.exit would stop the loop, and every other call
            return pickle.dumps((None, _portable(error)))


def _portable(error: BaseException) -> Exception:
    """The error itself, if the sender could unpickle it and raise it."""
    if isinstance(error, Exception):
        with contextlib.suppress(Exception):
            pickle.loads(pickle.dumps(error))
            return error
    return RuntimeError(f"{type(error).__name__}: {error}")
