"""Runs a sweep's workers as Ray actors, and removes them afterwards."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from discoverlab.config.schema import SweepConfig
from discoverlab.core.lab import Lab
from discoverlab.runtime.backend import Handle
from discoverlab.runtime.ray_cluster.handles import ActorHandle, actor_class
from discoverlab.runtime.ray_cluster.lab import RayLab, Relay
from discoverlab.runtime.workers.sandbox import SandboxActor


def _on(node_id: str, soft: bool = True) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node_id, soft=soft)


class RayBackend:
    def __init__(self, config: SweepConfig, simulator: str | None, allow_unisolated: bool) -> None:
        self._config, self._simulator = config, simulator
        self._actors: list[Any] = []
        self._classes: dict[type, Any] = {}
        self._gpus = 0.0
        self.application = f"discoverlab-{secrets.token_hex(4)}"
        self.cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        self._sandboxes = self._start_sandboxes(allow_unisolated) if simulator else []
        self.lab: Lab = RayLab([], [])

    def spawn(self, kind: type, *args: Any, beside_driver: bool = False) -> Handle:
        here = _on(ray.get_runtime_context().get_node_id(), soft=False)
        return self._spawn(kind, args, here if beside_driver else "SPREAD")

    def _spawn(self, kind: type, args: tuple[Any, ...], strategy: Any) -> Handle:
        if kind not in self._classes:
            self._classes[kind] = actor_class(kind)
        actor = self._classes[kind].options(scheduling_strategy=strategy).remote(ray.cloudpickle.dumps(args))
        self._actors.append(actor)
        return ActorHandle(actor)

    def _start_sandboxes(self, allow_unisolated: bool) -> list[Handle]:
        """One actor on each node, with an even share of the workers."""
        workers = self._config.scale.sandboxes or self.cores
        nodes = sorted(
            (n for n in ray.nodes() if n["Alive"]), key=lambda node: -node["Resources"].get("CPU", 0)
        )
        nodes = ([node for node in nodes if node["Resources"].get("CPU")] or nodes)[:workers]
        return [
            self._spawn(
                SandboxActor, (len(range(index, workers, len(nodes))), allow_unisolated), _on(node["NodeID"])
            )
            for index, node in enumerate(nodes)
        ]

    def serve_simulator(self, cleanup: ExitStack, shared: bool) -> None:
        from discoverlab.runtime.ray_cluster import janitor, serving

        assert self._simulator is not None
        if shared:
            token = janitor.Token.remote()  # type: ignore[attr-defined]
            watcher = janitor.Janitor.options(lifetime="detached").remote()  # type: ignore[attr-defined]
            watcher.watch.remote(token, self.application)
            self._actors += [watcher, token]
            cleanup.callback(janitor.remove, self.application)
        with janitor.serve_lock() if shared else nullcontext():
            janitor.note_who_starts_serve()
            serving.start_serve()
            self._gpus = serving.gpu_share(self._config)
            serving.deploy(self.application, self._simulator, self._config, self._gpus)
        relays = [self.spawn(Relay, self.application) for _ in range(self._config.scale.simulators)]
        self.lab = RayLab(relays, self._sandboxes)

    def tend(self) -> None:
        """Moves the simulator to the CPU when the cluster has lost its last GPU."""
        if (
            self._simulator
            and self._gpus
            and self._config.scale.gpu is None
            and not ray.cluster_resources().get("GPU")
        ):
            from discoverlab.runtime.ray_cluster import serving

            self._gpus = 0.0
            serving.deploy(self.application, self._simulator, self._config, 0.0)

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)


@contextmanager
def ray_backend(
    config: SweepConfig, simulator: str | None, allow_unisolated: bool, shared: bool
) -> Iterator[RayBackend]:
    with ExitStack() as cleanup:
        backend = RayBackend(config, simulator, allow_unisolated)
        cleanup.callback(backend.close)
        if simulator:
            backend.serve_simulator(cleanup, shared)
        yield backend
