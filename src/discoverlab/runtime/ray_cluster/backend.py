"""Runs a sweep's workers as Ray actors, and removes them afterwards."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import psutil
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from discoverlab.config.schema import SweepConfig
from discoverlab.core.errors import UserError
from discoverlab.core.lab import Lab
from discoverlab.runtime.backend import ClusterLost, Handle, P, Place, R
from discoverlab.runtime.ray_cluster.handles import ActorHandle, ServedHandle, actor_class
from discoverlab.runtime.ray_cluster.lab import RayLab, Relay
from discoverlab.runtime.workers.sandbox import SandboxActor


def _on(node_id: str, soft: bool = True) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node_id, soft=soft)


class RayBackend:
    def __init__(
        self, config: SweepConfig, simulator: str | None, own_processes: list[psutil.Process]
    ) -> None:
        self._config, self._simulator, self._own_processes = config, simulator, own_processes
        self._actors: list[Any] = []
        self._classes: dict[object, Any] = {}
        self._gpus = 0.0
        self.application = f"discoverlab-{secrets.token_hex(4)}"
        self.cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        self.lab: Lab
        self.cleanup = ExitStack()
        self.cleanup.callback(self._kill_actors)

    def spawn(self, place: Place, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        here = _on(ray.get_runtime_context().get_node_id(), soft=False)
        return self._spawn("SPREAD" if place == "anywhere" else here, kind, *args, **kwargs)

    def _spawn(self, strategy: Any, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        if kind not in self._classes:
            self._classes[kind] = actor_class(kind)
        arguments = ray.cloudpickle.dumps((args, kwargs))
        self._actors.append(self._classes[kind].options(scheduling_strategy=strategy).remote(arguments))
        return ActorHandle(self._actors[-1])

    def start_sandboxes(self, allow_unisolated: bool) -> list[Handle[SandboxActor]]:
        """One actor on each node, with an even share of the workers."""
        workers = self._config.scale.sandboxes or self.cores
        nodes = sorted(
            (n for n in ray.nodes() if n["Alive"]), key=lambda node: -node["Resources"].get("CPU", 0)
        )
        nodes = ([node for node in nodes if node["Resources"].get("CPU")] or nodes)[:workers]
        return [
            self._spawn(
                _on(node["NodeID"]), SandboxActor, len(range(index, workers, len(nodes))), allow_unisolated
            )
            for index, node in enumerate(nodes)
        ]

    def serve_simulator(self) -> list[Handle[Relay]]:
        from discoverlab.runtime.ray_cluster import serving

        assert self._simulator is not None
        if self._config.scale.gpu and self._own_processes and not ray.cluster_resources().get("GPU"):
            raise UserError(
                "scale.gpu is true, but this machine has no GPU; join a cluster, or leave the key out."
            )
        with self._deploying(self.application):
            self._gpus = serving.gpu_share(self._config)
            serving.deploy(self.application, self._simulator, self._config, self._gpus)
        return [self.spawn("anywhere", Relay, self.application) for _ in range(self._config.scale.simulators)]

    def serve(self, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        from discoverlab.runtime.ray_cluster import serving

        with self._deploying(application := f"{self.application}-lab"):
            serving.deploy_worker(application, ray.cloudpickle.dumps((kind, args, kwargs)))
        return ServedHandle(application)

    @contextmanager
    def _deploying(self, application: str) -> Iterator[None]:
        from discoverlab.runtime.ray_cluster import janitor, serving

        if shared := not self._own_processes:
            token = janitor.Token.remote()  # type: ignore[attr-defined]
            watcher = janitor.Janitor.options(lifetime="detached").remote()  # type: ignore[attr-defined]
            watcher.watch.remote(token, application)
            self._actors += [watcher, token]
            self.cleanup.callback(janitor.remove, application)
        with janitor.serve_lock() if shared else nullcontext():
            janitor.note_who_starts_serve()
            serving.start_serve()
            yield

    async def tend(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            if dead := self._dead():
                raise ClusterLost(f"This sweep's Ray has died (its {dead}), as it may when memory runs out.")
            if self._gpus and self._config.scale.gpu is None and not self._own_processes:
                await asyncio.to_thread(self._follow_gpus)

    def _dead(self) -> str | None:
        for process in self._own_processes:
            if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                return f"process {process.pid}"
        return None

    def _follow_gpus(self) -> None:
        """Moves the simulator to the CPU when the cluster has lost its last GPU."""
        if self._simulator and not ray.cluster_resources().get("GPU"):
            from discoverlab.runtime.ray_cluster import serving

            self._gpus = 0.0
            serving.deploy(self.application, self._simulator, self._config, 0.0)

    def _kill_actors(self) -> None:
        for actor in [] if self._own_processes else self._actors:  # our own Ray takes them with it
            ray.kill(actor)


@contextmanager
def ray_backend(
    config: SweepConfig,
    simulator: str | None,
    sandbox: bool,
    unisolated: bool,
    own_processes: list[psutil.Process],
) -> Iterator[RayBackend]:
    backend = RayBackend(config, simulator, own_processes)
    with backend.cleanup:
        sandboxes = backend.start_sandboxes(unisolated) if sandbox else []
        relays = backend.serve_simulator() if simulator else []
        backend.lab = RayLab(relays, sandboxes, unisolated)
        yield backend
