"""Workers as Ray actors, and calls to them that outlast the death of an actor or of its node."""

import asyncio
import gc
import pickle
from collections.abc import Awaitable, Callable
from typing import Any

import ray
import tenacity
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayTaskError

from discoverlab.runtime.ray_cluster.bundles import BundleLost, Receiver, Sender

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


def actor_class(kind: type) -> Any:
    """An actor that holds one worker of this kind, and speaks in pickles.

    Ray's own serialiser costs several times as much, and warns of actor handles among an actor's arguments.
    """

    class Actor:
        def __init__(self, arguments: bytes) -> None:
            self._receiver = Receiver(kind(*pickle.loads(arguments)))
            gc.freeze()  # or each full collection would walk all that was imported

        async def exchange(self, message: bytes) -> bytes:
            return await self._receiver.exchange(message)

    Actor.__name__ = Actor.__qualname__ = kind.__name__
    return ray.remote(**_ACTOR)(Actor)


async def persist(send: Callable[[], Awaitable[Any]]) -> Any:
    """The result, or the worker's own exception. A call that died with its worker is sent again."""
    try:
        return await _unwrapped(send)
    except Exception as error:
        if not _died(error):
            raise
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(_died),
        wait=tenacity.wait_exponential(0.2, max=10),
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        reraise=True,
    )
    return await retrying(_unwrapped, send)


def _died(error: BaseException) -> bool:
    never_started = getattr(error, "actor_init_failed", False)
    lost = RayActorError | ObjectLostError | OutOfMemoryError | BundleLost
    return isinstance(error, lost) and not never_started


async def _unwrapped(send: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await send()
    except RayTaskError as error:
        raise error.cause from None


class ActorHandle:
    def __init__(self, actor: Any) -> None:
        self.actor = actor
        self._sender = Sender(actor.exchange.remote)

    def __reduce__(self) -> tuple[Any, ...]:
        return ActorHandle, (self.actor,)

    async def call(self, method: str, *args: Any) -> Any:
        request = pickle.dumps((method, args))
        return await persist(lambda: self._sender.call(request))

    async def stop(self) -> None:
        await asyncio.to_thread(ray.kill, self.actor)
