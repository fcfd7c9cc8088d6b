"""A pool of warm workers."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from discoverlab.core.errors import UserError
from discoverlab.sandbox.confine import isolation_problem
from discoverlab.sandbox.job import Job, JobResult, SandboxError
from discoverlab.sandbox.process import WorkerProcess


class Sandbox:
    """Runs up to `workers` jobs at once. Workers start when first needed, and belong to no event loop.

    `allow_unisolated` lets laws run with the limits alone on a machine that cannot isolate them.
    Where isolation is available, it is always used.
    """

    def __init__(self, workers: int, allow_unisolated: bool = False) -> None:
        self._allow_unisolated = allow_unisolated
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="sandbox")
        self._lock = threading.Lock()
        self._idle: list[WorkerProcess] = []
        self._busy: set[WorkerProcess] = set()
        self._closed = False

    async def run(self, job: Job) -> JobResult:
        """A fault of the law is a JobResult. A fault of the sandbox raises SandboxError."""
        if self._closed:
            raise SandboxError("The sandbox is closed.")
        cancelled = threading.Event()
        try:
            return await asyncio.wrap_future(self._threads.submit(self._run, job, cancelled))
        finally:
            cancelled.set()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()
        self._threads.shutdown()

    def _run(self, job: Job, cancelled: threading.Event) -> JobResult:
        worker, sound = None, False
        try:
            worker = self._take()
            outcome = worker.run(job, cancelled)
            sound = True
            return outcome
        except OSError as error:
            raise SandboxError(f"The sandbox failed: {error}") from None
        finally:
            if worker is not None:
                self._release(worker, sound)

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
