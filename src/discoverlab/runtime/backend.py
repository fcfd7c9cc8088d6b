"""Where workers run. The scheduler sees only this, so the same code runs on Ray and in one process."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, Generic, Literal, Protocol

from discoverlab.config.schema import SweepConfig
from discoverlab.core.benchmark import Benchmark
from discoverlab.core.lab import Lab
from discoverlab.models.handle import Handle, P, R, W
from discoverlab.runtime.local_lab import LocalLab, local_cores

Place = Literal["anywhere", "beside the driver"]


class ClusterLost(Exception):
    """The sweep's own Ray has died, and no worker will come back."""


class Backend(Protocol):
    cores: int
    lab: Lab

    def spawn(self, place: Place, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]: ...

    def serve(self, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        """A worker that answers the outside world, beside the driver. On Ray it is a Serve deployment."""

    async def tend(self) -> None:
        """Follows changes in the cluster until it is cancelled. Raises ClusterLost."""


class LocalHandle(Generic[W]):
    def __init__(self, worker: W) -> None:
        self._worker: Any = worker

    async def call(
        self, method: Callable[Concatenate[W, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        return await method(self._worker, *args, **kwargs)

    call_once = call

    async def stop(self) -> None:
        if hasattr(self._worker, "shut_down"):
            await self._worker.shut_down()


class LocalBackend:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.cores = local_cores()

    def spawn(self, place: Place, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        return LocalHandle(kind(*args, **kwargs))

    def serve(self, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        return LocalHandle(kind(*args, **kwargs))

    async def tend(self) -> None:
        return None


@contextmanager
def local_backend(config: SweepConfig, benchmark: Benchmark | None, unisolated: bool) -> Iterator[Backend]:
    simulator = benchmark.simulator if benchmark else None
    on_gpu = bool(config.scale.gpu)  # were it left to a batch's size, last digits would depend on timing
    with LocalLab(simulator, unisolated, config.scale.sandboxes, on_gpu) as lab:
        yield LocalBackend(lab)
