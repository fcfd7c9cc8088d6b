"""Where workers run. The scheduler sees only this, so the same code runs on Ray and in one process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from discoverlab.config.schema import SweepConfig
from discoverlab.core.lab import Lab
from discoverlab.runtime.local_lab import LocalLab, local_cores


class Handle(Protocol):
    """A worker. It can be passed to other workers."""

    async def call(self, method: str, *args: Any) -> Any:
        """Calls a method, and calls it again if the worker died meanwhile."""

    async def stop(self) -> None: ...


class Backend(Protocol):
    cores: int
    lab: Lab

    def spawn(self, kind: type, *args: Any, beside_driver: bool = False) -> Handle: ...

    def tend(self) -> None:
        """Called now and then, off the event loop, to follow changes in the cluster."""


class LocalHandle:
    def __init__(self, worker: Any) -> None:
        self._worker = worker

    async def call(self, method: str, *args: Any) -> Any:
        return await getattr(self._worker, method)(*args)

    async def stop(self) -> None:
        if hasattr(self._worker, "close"):
            await self._worker.close()


class LocalBackend:
    def __init__(self, lab: Lab) -> None:
        self.cores, self.lab = local_cores(), lab

    def spawn(self, kind: type, *args: Any, beside_driver: bool = False) -> Handle:
        return LocalHandle(kind(*args))

    def tend(self) -> None:
        return None


@contextmanager
def open_backend(
    config: SweepConfig, simulator: str | None, allow_unisolated: bool, on_ray: bool
) -> Iterator[Backend]:
    if not on_ray:
        with LocalLab(simulator, allow_unisolated, config.scale.sandboxes) as lab:
            yield LocalBackend(lab)
        return
    from discoverlab.runtime.ray_cluster.connection import connect

    with connect(config.ray.address) as shared:
        from discoverlab.runtime.ray_cluster.backend import ray_backend

        with ray_backend(config, simulator, allow_unisolated, shared) as backend:
            yield backend
