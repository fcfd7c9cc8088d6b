"""A pool of warm workers."""

import asyncio
import math
import threading
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import NamedTuple

from discoverlab.core.errors import UserError
from discoverlab.sandbox.confine import isolation_problem
from discoverlab.sandbox.job import Job, JobResult, SandboxError
from discoverlab.sandbox.process import WorkerProcess

SPARE_WORKERS = 16
"""How many more may start, for owners that have none and for jobs that overtake."""


class _Waiting(NamedTuple):
    job: Job
    cancelled: threading.Event
    result: "Future[JobResult]"


class Sandbox:
    """Runs up to `workers` jobs at once. Workers start when first needed, and belong to no event loop.

    A free worker goes to the owner with the fewest. An owner with none does not wait at all, but gets a spare
    one: a fit may take a minute, and as limits count CPU time, sharing a core changes no result.

    `allow_unisolated` lets laws run with the limits alone on a machine that cannot isolate them.
    Where isolation is available, it is always used.
    """

    def __init__(self, workers: int, allow_unisolated: bool = False) -> None:
        self._workers, self._allow_unisolated = workers, allow_unisolated
        self._threads = ThreadPoolExecutor(workers + SPARE_WORKERS, thread_name_prefix="sandbox")
        self._lock = threading.Lock()
        self._queues: dict[str, deque[_Waiting]] = {}
        self._running: Counter[str] = Counter()
        self._idle: list[WorkerProcess] = []
        self._busy: set[WorkerProcess] = set()
        self._slow: set[WorkerProcess] = set()
        self._closed = False

    async def run(self, job: Job) -> JobResult:
        """A fault of the law is a JobResult. A fault of the sandbox raises SandboxError."""
        waiting = _Waiting(job, threading.Event(), Future())
        with self._lock:
            if self._closed:
                raise SandboxError("The sandbox is closed.")
            self._queues.setdefault(job.owner, deque()).append(waiting)
            self._dispatch()
        try:
            return await asyncio.wrap_future(waiting.result)
        finally:
            waiting.cancelled.set()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()
            for waiting in chain.from_iterable(self._queues.values()):
                if waiting.result.set_running_or_notify_cancel():
                    waiting.result.set_exception(SandboxError("The sandbox is closed."))
            self._queues.clear()
        self._threads.shutdown()

    def _dispatch(self) -> None:
        """Starts the jobs whose turn it is. The caller holds the lock."""
        while self._queues:
            owner = min(self._queues, key=lambda each: self._running[each])
            spare = (
                len(self._slow) * self._queues[owner][0].job.overtakes if self._running[owner] else math.inf
            )
            if self._running.total() >= self._workers + min(spare, SPARE_WORKERS):
                return
            queue = self._queues.pop(owner)
            waiting = queue.popleft()
            if queue:
                self._queues[owner] = queue  # at the back, so that ties take turns
            if waiting.result.set_running_or_notify_cancel():
                self._running[owner] += 1
                self._threads.submit(self._serve, waiting)

    def _serve(self, waiting: _Waiting) -> None:
        try:
            waiting.result.set_result(self._run(waiting.job, waiting.cancelled))
        except BaseException as error:
            waiting.result.set_exception(error)
        with self._lock:
            self._running[waiting.job.owner] -= 1
            self._dispatch()

    def _run(self, job: Job, cancelled: threading.Event) -> JobResult:
        worker, sound = None, False
        try:
            worker = self._take()
            result = worker.run(job, cancelled, partial(self._note_slow, worker))
            sound = True
            return result
        except OSError as error:
            raise SandboxError(f"The sandbox failed: {error}") from None
        finally:
            if worker is not None:
                self._release(worker, sound)

    def _note_slow(self, worker: WorkerProcess) -> None:
        with self._lock:
            self._slow.add(worker)
            self._dispatch()

    def _take(self) -> WorkerProcess:
        with self._lock:
            if self._closed:
                raise SandboxError("The sandbox is closed.")
            while self._idle and not self._idle[-1].alive():
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else self._start()
            self._busy.add(worker)
            return worker

    def _release(self, worker: WorkerProcess, sound: bool) -> None:
        with self._lock:
            self._busy.remove(worker)
            self._slow.discard(worker)
            if sound and not self._closed:
                self._idle.append(worker)
            else:
                worker.close()

    def _start(self) -> WorkerProcess:
        problem = isolation_problem()
        if problem and not self._allow_unisolated:
            raise UserError(
                f"Submitted code cannot be isolated here, because {problem}; to run it with your own rights "
                "anyway, set sandbox.allow_unisolated=true or pass --allow-unisolated."
            )
        return WorkerProcess(isolated=problem is None)
