"""How one worker, such as a gateway, calls another, which may be in another process."""

from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

W = TypeVar("W", covariant=True)
P = ParamSpec("P")
R = TypeVar("R")


class WorkerLost(Exception):
    """The worker died during the call, which it may have carried out in part."""


class Handle(Protocol[W]):
    """A worker. It can be passed to other workers."""

    async def call(
        self, method: Callable[Concatenate[W, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Calls a method, and calls it again if the worker died meanwhile."""

    async def call_once(
        self, method: Callable[Concatenate[W, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Raises WorkerLost instead."""

    async def stop(self) -> None: ...
