"""Workers as Ray actors, and calls to them that outlast the death of an actor or of its node."""

import asyncio
import contextlib
import gc
import logging
import logging.handlers
import pickle
import queue
import traceback
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, Concatenate, Generic

import ray
import tenacity
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayTaskError

from discoverlab.runtime.backend import P, R, W, WorkerLost

log = logging.getLogger(__name__)

SERVED = "Lab"
MAX_ATTEMPTS = 30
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


def actor_class(kind: Callable[..., object]) -> Any:
    """An actor that holds one worker of this kind, and speaks in pickles.

    Ray's own serialiser costs several times as much, and warns of actor handles among an actor's arguments.
    Each answer carries what was logged since the last, so that the log finds its way to the driver.
    """

    class Actor:
        def __init__(self, arguments: bytes) -> None:
            self._records = collect_log()
            if ray.get_runtime_context().was_current_actor_reconstructed:
                log.info("The %s died, and was restarted.", kind.__name__)
            args, kwargs = pickle.loads(arguments)
            self._worker = kind(*args, **kwargs)
            gc.freeze()  # or each full collection would walk all that was imported

        async def call(self, request: bytes) -> bytes:
            return await answer(self._worker, request, self._records)

    Actor.__name__ = Actor.__qualname__ = kind.__name__
    return ray.remote(**_ACTOR)(Actor)


def collect_log() -> queue.SimpleQueue[logging.LogRecord]:
    logger, records = logging.getLogger("discoverlab"), queue.SimpleQueue[logging.LogRecord]()
    logger.addHandler(logging.handlers.QueueHandler(records))
    logger.setLevel(logging.INFO)
    logger.propagate = False
    return records


async def answer(worker: object, request: bytes, records: queue.SimpleQueue[logging.LogRecord]) -> bytes:
    result, error = None, None
    try:
        method, args, kwargs = pickle.loads(request)
        result = await getattr(worker, method)(*args, **kwargs)
    except BaseException as raised:  # a plug-in's sys.exit would stop the loop, and every other call
        error = _portable(raised)
        error.add_note(f"In the {type(worker).__name__}:\n{''.join(traceback.format_exception(raised))}")
    return pickle.dumps((result, error, [records.get() for _ in range(records.qsize())]))


def _portable(error: BaseException) -> Exception:
    """A copy without its notes, if the caller could unpickle it and raise it."""
    if isinstance(error, Exception):
        with contextlib.suppress(Exception):
            copy = pickle.loads(pickle.dumps(error))
            copy.__notes__ = []
            return copy
    return RuntimeError(f"{type(error).__name__}: {error}")


async def once(send: Callable[[], Awaitable[R]]) -> R:
    """The result, or the worker's own exception, or WorkerLost."""
    try:
        return await send()
    except RayTaskError as error:
        cause = error.cause
        cause.add_note(error.traceback_str)
        raise cause from None
    except (RayActorError, ObjectLostError, OutOfMemoryError) as error:
        if getattr(error, "actor_init_failed", False):
            raise
        raise WorkerLost(str(error).strip().splitlines()[0]) from None


async def persist(name: str, send: Callable[[], Awaitable[R]]) -> R:
    """A call that died with its worker is sent again."""
    with contextlib.suppress(WorkerLost):
        return await once(send)
    log.info("A call to %s was lost with its worker, and is retried.", name)
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(WorkerLost),
        wait=tenacity.wait_exponential(0.2, max=10),
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        reraise=True,
    )
    return await retrying(once, send)


class ActorHandle(Generic[W]):
    def __init__(self, actor: Any) -> None:
        self.actor = actor

    async def call(
        self, method: Callable[Concatenate[W, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        request = pickle.dumps((method.__name__, args, kwargs))
        return _opened(await persist(method.__qualname__, lambda: self.actor.call.remote(request)))

    async def call_once(
        self, method: Callable[Concatenate[W, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        request = pickle.dumps((method.__name__, args, kwargs))
        return _opened(await once(lambda: self.actor.call.remote(request)))

    async def stop(self) -> None:
        await asyncio.to_thread(ray.kill, self.actor)


class ServedHandle(ActorHandle[W]):
    """To a worker behind Serve, which is removed with its application."""

    def __init__(self, application: str) -> None:
        self._application = application

    def __reduce__(self) -> tuple[Any, ...]:
        return ServedHandle, (self._application,)

    @cached_property
    def actor(self) -> Any:
        from ray import serve

        return serve.get_deployment_handle(SERVED, self._application)

    async def stop(self) -> None:
        return None


def _opened(answer: bytes) -> Any:
    result, error, records = pickle.loads(answer)
    for record in records:
        logging.getLogger(record.name).handle(record)
    if error is not None:
        raise error
    return result
