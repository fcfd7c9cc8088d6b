"""Joins many agents' experiments into batches, for the simulator.

Serve's own batching has one queue and a fixed wait. Here a lone request waits for nothing, and each
world, length of experiment and size of request has its own queue, so that long work holds up no
short work.
"""

import asyncio
import importlib
import math
import time
from collections import Counter, deque
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from discoverlab.core.errors import UserError

MAX_BATCH = 4096
QUIET_SECONDS = 0.003
MAX_LINGER_SECONDS = 0.05
MAX_REST_SECONDS = 0.25
FULL_ENOUGH = 8
QUICK_SECONDS = 0.01
"""Work shorter than this may run on the event loop. That saves two changes of thread."""
IDLE_SECONDS = 0.001


class Request(NamedTuple):
    world: Any
    experiments: Sequence[Any]
    future: "asyncio.Future[list[Any]]"


class Batcher:
    """Beyond what `Benchmark.simulator` describes, the module may have `require_gpu()`.

    That raises UserError if it has none that works, and the module's `simulate` then takes `gpu` too.
    """

    def __init__(self, simulator: str, gpu: bool | None = None) -> None:
        self._simulator = importlib.import_module(simulator)
        self._simulate = self._simulator.simulate
        if hasattr(self._simulator, "require_gpu"):
            self._simulate = partial(self._simulate, gpu=gpu)
        self._threads = ThreadPoolExecutor(64)
        self._queues: dict[Hashable, list[Request]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._quick: deque[Hashable] = deque(maxlen=32)
        """The queues whose last batch was quick."""
        self._last_end = 0.0
        self.batch_sizes: Counter[int] = Counter()
        """How many batches held each number of requests."""

    def require_gpu(self) -> None:
        if hasattr(self._simulator, "require_gpu"):
            self._simulator.require_gpu()

    async def simulate(self, world: Any, experiments: Sequence[Any]) -> list[Any]:
        if not experiments:
            return []
        longest = max(self._simulator.cost(world, experiment) for experiment in experiments)
        queue = (world, _magnitude(longest), _magnitude(len(experiments) / 16))
        future: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        fresh: list[Request] = []
        waiting = self._queues.setdefault(queue, fresh)
        waiting.append(Request(world, experiments, future))
        if waiting is fresh:
            task = asyncio.create_task(self._drain(queue, waiting))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        return await future

    async def _drain(self, queue: Hashable, waiting: list[Request]) -> None:
        try:
            while waiting:
                batch = []
                size = 0
                while waiting and size < MAX_BATCH:
                    batch.append(waiting.pop(0))
                    size += len(batch[-1].experiments)
                started = time.monotonic()
                await self._run(queue, batch)
                if 0 < len(waiting) < FULL_ENOUGH:  # others want this world, and a batch costs what one does
                    await asyncio.sleep(min(2 * (time.monotonic() - started), MAX_REST_SECONDS))
                await self._linger(waiting)
        finally:
            del self._queues[queue]

    async def _linger(self, waiting: list[Request]) -> None:
        """Requests that came during a batch are a burst: let the rest of it arrive."""
        deadline = time.monotonic() + MAX_LINGER_SECONDS
        seen = 0
        while len(waiting) > seen and time.monotonic() < deadline:
            seen = len(waiting)
            await asyncio.sleep(QUIET_SECONDS)

    async def _run(self, queue: Hashable, batch: list[Request]) -> None:
        self.batch_sizes[len(batch)] += 1
        joined = [experiment for request in batch for experiment in request.experiments]
        try:
            computed = list(await self._compute(queue, batch[0].world, joined))
            if len(computed) != len(joined):
                counts = f"{len(computed)} result(s) for {len(joined)} experiment(s)"
                raise UserError(
                    f"The simulator {self._simulator.__name__} gave {counts}; return one for each."
                )
        except Exception as error:
            if len(batch) > 1:  # find the request at fault, and let the others through
                for request in batch:
                    await self._run(queue, [request])
            elif not batch[0].future.done():
                batch[0].future.set_exception(error)
            return
        results = iter(computed)
        for _, experiments, future in batch:
            share = [next(results) for _ in experiments]
            if not future.done():
                future.set_result(share)

    async def _compute(self, queue: Hashable, world: Any, experiments: list[Any]) -> list[Any]:
        start = time.monotonic()
        run = partial(self._simulate, world, experiments)
        if was_quick := queue in self._quick:
            self._quick.remove(queue)
        idle = start - self._last_end > IDLE_SECONDS  # in a burst the loop must stay free, to gather it
        milliseconds = sum(self._simulator.cost(world, each) for each in experiments)
        if was_quick and idle and milliseconds < 1e3 * QUICK_SECONDS:
            results = run()
        else:
            results = await asyncio.get_running_loop().run_in_executor(self._threads, run)
        self._last_end = time.monotonic()
        if self._last_end - start < QUICK_SECONDS:
            self._quick.append(queue)
        return results

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _magnitude(size: float) -> int:
    return int(math.log(max(size, 1.0), 4))
