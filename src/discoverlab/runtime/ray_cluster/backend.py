"""Runs a sweep's workers as Ray actors, and removes them afterwards."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any

import psutil
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

from discoverlab.config.schema import SweepConfig
from discoverlab.core.benchmark import Benchmark
from discoverlab.core.errors import UserError
from discoverlab.core.lab import Lab
from discoverlab.models.handle import Handle, P, R
from discoverlab.runtime.backend import ClusterLost, Place
from discoverlab.runtime.blocking import run_blocking
from discoverlab.runtime.ray_cluster.handles import ActorHandle, actor_class
from discoverlab.runtime.ray_cluster.lab import RayLab, Simulator
from discoverlab.sandbox import Sandbox

GPU_SHARE = 0.25
"""A replica needs little of a GPU, and the rest stays free for other replicas and sweeps."""


class RayBackend:
    """On a shared cluster, `cleanup` removes all that it started. Our own Ray takes that with it."""

    lab: Lab

    def __init__(self, config: SweepConfig, own_processes: list[psutil.Process]) -> None:
        self.cleanup = ExitStack()
        self._config = config
        self._own_processes = own_processes
        self._application = f"discoverlab-{secrets.token_hex(4)}"
        self._actors: list[Any] = []
        self.cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        if not own_processes:
            self.cleanup.callback(lambda: [ray.kill(actor) for actor in self._actors])

    def start_lab(self, benchmark: Benchmark | None, unisolated: bool) -> None:
        simulator, sandbox = (benchmark.simulator, benchmark.sandbox) if benchmark else (None, False)
        sandboxes = self._start_sandboxes(unisolated) if sandbox or simulator else []
        self.lab = RayLab(self._start_simulator(simulator) if simulator else None, sandboxes, unisolated)

    def spawn(self, place: Place, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        here = OnNode(ray.get_runtime_context().get_node_id(), soft=False)
        return self._spawn("SPREAD" if place == "anywhere" else here, partial(kind, *args, **kwargs))

    def serve(self, kind: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Handle[R]:
        here = {f"node:{ray.util.get_node_ip_address()}": 0.001}
        with self._deploying(f"{self._application}-lab") as deploy:
            return deploy(partial(kind, *args, **kwargs), 1, resources=here)

    async def tend(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            for process in self._own_processes:
                if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                    cause = f"(its process {process.pid}), as it may when memory runs out"
                    raise ClusterLost(f"This sweep's Ray has died {cause}.")

    def _spawn(self, strategy: Any, make: partial[R]) -> Handle[R]:
        placed = actor_class(make.func.__name__).options(scheduling_strategy=strategy)
        self._actors.append(placed.remote(ray.cloudpickle.dumps(make)))
        return ActorHandle(self._actors[-1])

    def _start_sandboxes(self, unisolated: bool) -> list[Handle[Sandbox]]:
        """One actor on each node, with an even share of the workers."""
        workers = self._config.scale.sandboxes or self.cores
        cores = {node["NodeID"]: node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]}
        nodes = sorted(cores, key=lambda node: -cores[node])
        nodes = ([node for node in nodes if cores[node]] or nodes)[:workers]
        shares = {node: len(range(index, workers, len(nodes))) for index, node in enumerate(nodes)}
        return [
            self._spawn(OnNode(node, soft=True), partial(Sandbox, share, unisolated))
            for node, share in shares.items()
        ]

    def _start_simulator(self, module: str) -> Handle[Simulator]:
        scale = self._config.scale
        plugins = self._config.plugins
        if scale.gpu and self._own_processes and not ray.cluster_resources().get("GPU"):
            raise UserError(
                "scale.gpu is true, but this machine has no GPU; join a cluster, or leave the key out."
            )
        # Only with scale.gpu does the simulator run a sweep's small batches on a GPU.
        make = partial(Simulator, module, plugins, bool(scale.gpu))
        with self._deploying(self._application) as deploy:
            simulator = deploy(make, scale.simulators, num_gpus=GPU_SHARE if scale.gpu else 0)
        if scale.gpu:
            run_blocking(simulator.call(Simulator.require_gpu))
        return simulator

    @contextmanager
    def _deploying(self, application: str) -> Iterator[Callable[..., Handle[Any]]]:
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
            yield partial(serving.deploy, application)
