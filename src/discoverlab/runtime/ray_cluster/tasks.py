"""Spreads plain function calls over Ray."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

from discoverlab.core.errors import UserError
from discoverlab.runtime.ray_cluster.connection import connect

T = TypeVar("T")
AHEAD = 8
"""Calls in flight for each core, so that one slow call leaves no core idle."""


def run_on_ray(
    calls: Sequence[Callable[[], T]], address: str | None, at_once: int | None = None
) -> Generator[T, None, None]:
    """Their results in order, each computed on one core. Without an address, on a Ray of our own."""
    with connect(address):
        import ray

        remote = ray.remote(num_cpus=1)(_call)
        limit = at_once or AHEAD * max(int(ray.cluster_resources().get("CPU", 1)), 1)
        running: deque[Any] = deque()
        try:
            for call in calls:
                running.append(remote.remote(call))
                if len(running) >= limit:
                    yield ray.get(running.popleft())
            while running:
                yield ray.get(running.popleft())
        except UserError as error:  # Ray's copy of it holds a traceback
            raise UserError(str(getattr(error, "cause", error))) from None
        finally:
            for task in running:
                ray.cancel(task)


def _call(call: Callable[[], T]) -> T:
    os.environ["JAX_PLATFORMS"] = "cpu"
    return call()
