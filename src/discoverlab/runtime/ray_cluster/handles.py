"""Workers as Ray actors, and calls to them that outlast the death of an actor or of its node."""

import asyncio
import contextlib
import gc
import logging
import logging.handlers
import pickle
import queue
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache, cached_property
from typing import Any, Concatenate, Generic

import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError

from discoverlab.models.handle import P, R, W, WorkerLost

log = logging.getLogger(__name__)

MAX_RETRIES = 30
"""About four minutes: enough for Ray to notice a dead node, and to start the actor elsewhere."""
# Workers mostly wait, so they reserve no core, and cannot be starved by other work on the cluster.
# They ask for a little memory, since Ray puts an actor that asks for nothing on a random node.
_ACTOR = {
    "num_cpus": 0,
    "memory": 2**20,
    "max_restarts": -1,
    "max_concurrency": 100_000,
    "enable_task_events": False,
}


class Host:
    """Holds one worker in an actor or a Serve replica, and speaks in pickles.

    Ray's own serialiser costs several times as much, and warns of actor handles among an actor's arguments.
    Each answer carries what was logged since the last, so that the log finds its way to the driver.
    """

    def __init__(self, make: bytes) -> None:
        logger = logging.getLogger("discoverlab")
        self._records = queue.SimpleQueue[logging.LogRecord]()
        logger.addHandler(logging.handlers.QueueHandler(self._records))
        logger.setLevel(logging.INFO)
        logger.propagate = False
        gc.set_threshold(50_000)  # at Python's default, a list of readings sets off a collection
        self._worker = pickle.loads(make)()
        if ray.get_runtime_context().was_current_actor_reconstructed:
            log.info("The %s died, and was restarted.", type(self._worker).__name__)
        gc.freeze()  # or each full collection would walk all that was imported

    async def call(self, request: bytes) -> bytes:
        result = None
        error = None
        try:
            method, args, kwargs = pickle.loads(request)
            result = await getattr(self._worker, method)(*args, **kwargs)
        except BaseException as raised:  # a plug-in's sys.exit would stop the loop, and every other call
            error = _portable(raised)
            trace = "".join(traceback.format_exception(raised))
            error.add_note(f"In the {type(self._worker).__name__}:\n{trace}")
        return pickle.dumps((result, error, [self._records.get() for _ in range(self._records.qsize())]))


@cache
def actor_class(name: str) -> Any:
    """Ray shows the name in its logs, and as the title of the process."""
    return ray.remote(**_ACTOR)(type(name, (Host,), {}))


async def ask_ray(request: Callable[[], R]) -> R:
    """Like asyncio.to_thread, but a stop does not wait for it. Without its head, Ray blocks for a minute."""
    answer: Future[R] = Future()
    answer.set_running_or_notify_cancel()

    def ask() -> None:
        try:
            answer.set_result(request())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return await asyncio.wrap_future(answer)


def _portable(error: BaseException) -> Exception:
    """A copy without its notes, if the caller could unpickle it and raise it."""
    if isinstance(error, Exception):
        with contextlib.suppress(Exception):
            copy = pickle.loads(pickle.dumps(error))
            copy.__notes__ = []
            return copy
    return RuntimeError(f"{type(error).__name__}: {error}")


class ActorHandle(Generic[W]):
    def __init__(self, actor: Any) -> None:
        self.actor = actor

    async def call(
        self, method: Callable[Concatenate[W, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        for failures in range(MAX_RETRIES):
            with contextlib.suppress(WorkerLost):
                return await self.call_once(method, *args, **kwargs)
            if not failures:
                log.info("A call to %s was lost with its worker, and is retried.", method.__qualname__)
            await asyncio.sleep(min(0.1 * 2**failures, 10))
        return await self.call_once(method, *args, **kwargs)

    async def call_once(
        self, method: Callable[Concatenate[W, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        try:
            answer = await self.actor.call.remote(pickle.dumps((method.__name__, args, kwargs)))
        except (RayActorError, ObjectLostError, OutOfMemoryError) as lost:
            if getattr(lost, "actor_init_failed", False):
                raise
            raise WorkerLost(str(lost).strip().splitlines()[0]) from None
        result, error, records = pickle.loads(answer)
        for record in records:
            logging.getLogger(record.name).handle(record)
        if error is not None:
            raise error
        return result

    async def stop(self) -> None:
        task = asyncio.current_task()
        if task and task.cancelling():  # Ray may be dying too, so only the actor itself is told
            self.actor.call.remote(pickle.dumps(("shut_down", (), {})))
        else:
            await ask_ray(lambda: ray.kill(self.actor))


class ServedHandle(ActorHandle[W]):
    """To a worker behind Serve, which is removed with its application."""

    def __init__(self, name: str, application: str) -> None:
        self._address = name, application

    def __reduce__(self) -> tuple[Any, ...]:
        return ServedHandle, self._address

    @cached_property
    def actor(self) -> Any:
        return _deployment(*self._address)

    async def stop(self) -> None:
        return None


@cache
def _deployment(name: str, application: str) -> Any:
    """Once in each process, however many copies of a handle arrive there."""
    from ray import serve  # which takes a second, so only those who call it pay

    return serve.get_deployment_handle(name, application)
