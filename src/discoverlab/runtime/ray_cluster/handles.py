"""Calls to Ray actors that outlast the death of an actor or of its node."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import ray
import tenacity
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayTaskError

MAX_ATTEMPTS = 30
"""About four minutes: enough for Ray to notice a dead node, and to start the actor elsewhere."""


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
    return isinstance(error, RayActorError | ObjectLostError | OutOfMemoryError) and not never_started


async def _unwrapped(send: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await send()
    except RayTaskError as error:
        raise error.cause from None


@dataclass(frozen=True)
class ActorHandle:
    actor: Any

    async def call(self, method: str, *args: Any) -> Any:
        return await persist(lambda: getattr(self.actor, method).remote(*args))

    async def stop(self) -> None:
        await asyncio.to_thread(ray.kill, self.actor)
