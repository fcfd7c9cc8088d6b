"""What all the environments of a process share: one event loop, one simulator and one pool of sandboxes.

Every step runs on that loop, whichever thread asked for it. So threads do not fight over the interpreter,
and what they ask for at the same time is batched.
"""

import asyncio
import os
import threading
from collections import Counter
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from discoverlab.config.schema import SweepConfig
from discoverlab.core.lab import Lab
from discoverlab.discovery.benchmark import Discovery
from discoverlab.runtime.local_lab import LocalLab, local_cores

T = TypeVar("T")


class _Process:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A fork has none of its parent's threads, and must not use its parent's workers."""
        self.lock = threading.Lock()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.labs: dict[object, LocalLab] = {}
        self.users: Counter[object] = Counter()


_process = _Process()
os.register_at_fork(after_in_child=_process.forget)


def submit(work: Coroutine[Any, Any, T]) -> "Future[T]":
    with _process.lock:
        if _process.loop is None:
            _process.loop = asyncio.new_event_loop()
            _process.loop.set_default_executor(ThreadPoolExecutor(local_cores() + 4))
            threading.Thread(target=_process.loop.run_forever, name="discoverlab", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _process.loop)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


async def result_of(work: Coroutine[Any, Any, T]) -> T:
    """`wait_for`, from another event loop."""
    return await asyncio.wrap_future(submit(work))


@contextmanager
def local_lab(config: SweepConfig) -> Iterator[Lab]:
    """Its workers stop when the last environment that uses it is closed."""
    key = config.sandbox.allow_unisolated, config.scale.sandboxes, config.scale.gpu
    labs = _process.labs
    users = _process.users
    lock = _process.lock
    with lock:
        if key not in labs:
            labs[key] = LocalLab(Discovery.simulator, *key)
        users[key] += 1
    try:
        yield labs[key]
    finally:
        if labs is _process.labs:
            with lock:
                users[key] -= 1
                unused = None if users[key] else labs.pop(key)
            if unused:
                unused.close()
