"""The simulator's Serve deployment."""

import gc
import importlib
import io
import logging
import os
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import ray
from ray import serve

from discoverlab.config.benchmarks import import_plugins
from discoverlab.config.schema import SweepConfig
from discoverlab.core.errors import UserError
from discoverlab.runtime.batching import Batcher
from discoverlab.runtime.ray_cluster.handles import SERVED, answer, collect_log
from discoverlab.runtime.ray_cluster.lab import DEPLOYMENT
from discoverlab.runtime.ray_cluster.patches import bind_replica_to_node_address

MAX_GPU_SHARE = 0.25
"""A replica needs little of a GPU, and the rest stays free for other replicas and sweeps."""
_REPLICA = {
    "max_ongoing_requests": 4096,
    "health_check_period_s": 2,
    "health_check_timeout_s": 120,
    "graceful_shutdown_wait_loop_s": 0.1,
    "graceful_shutdown_timeout_s": 2,
    "logging_config": {"log_level": "ERROR", "enable_access_log": False},
}
log = logging.getLogger(__name__)
_load_world = lru_cache(maxsize=256)(pickle.loads)


class Simulator:
    def __init__(self, module: str, plugins: Sequence[str], on_gpu: bool) -> None:
        bind_replica_to_node_address()
        os.environ["JAX_PLATFORMS"] = "" if on_gpu else "cpu"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import_plugins(plugins)
        if prepare := getattr(importlib.import_module(module), "prepare", None):  # JAX reads those here
            prepare()
        self._module, self._batcher = module, Batcher(module)
        gc.freeze()  # or each full collection would walk all that was imported

    async def simulate(self, world: bytes, experiments: bytes) -> bytes:
        """From a pickled world and experiments, to their pickled results."""
        return pickled(await self._batcher.simulate(_load_world(world), pickle.loads(experiments)))

    async def gpu_problem(self) -> str | None:
        try:
            Batcher(self._module, gpu=True).close()
        except UserError as error:
            return str(error)
        return None

    async def status(self) -> dict[str, Any]:
        context = ray.get_runtime_context()
        gpus = context.get_accelerator_ids().get("GPU", [])
        return {"node": context.get_node_id(), "gpus": gpus, "batch_sizes": dict(self._batcher.batch_sizes)}


def pickled(results: Any) -> bytes:
    """Twice as quick as `pickle.dumps` on many small arrays of numbers."""

    def reduce(array: np.ndarray) -> Any:
        if array.dtype.hasobject:
            return array.__reduce__()
        return np.ndarray, (array.shape, array.dtype, bytearray(array.tobytes()))

    pickler = pickle.Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {np.ndarray: reduce}
    pickler.dump(results)
    return file.getvalue()


def start_serve() -> None:
    """Starts Serve without its HTTP proxy. One that is already running is left as it is."""
    logging.getLogger("ray.serve").setLevel(logging.CRITICAL)
    serve.start(proxy_location="Disabled")


def gpu_share(config: SweepConfig) -> float:
    """The part of a GPU that each replica asks for."""
    if config.scale.gpu is not None:
        return MAX_GPU_SHARE if config.scale.gpu else 0.0
    free = ray.available_resources().get("GPU", 0.0)
    share = MAX_GPU_SHARE
    while share * config.scale.simulators > free and share > 0.01:
        share /= 2
    return share if share > 0.01 else 0.0


def deploy(application: str, module: str, config: SweepConfig, gpus: float) -> None:
    deployment = serve.deployment(
        name=DEPLOYMENT,
        num_replicas=config.scale.simulators,
        ray_actor_options={"num_cpus": 0, "num_gpus": gpus},
        **_REPLICA,
    )(Simulator)
    handle = serve.run(deployment.bind(module, config.plugins, gpus > 0), name=application, route_prefix=None)
    if gpus and (problem := _ask(handle.gpu_problem.remote)):
        if config.scale.gpu:
            raise UserError(problem)
        log.warning("The simulator was given a GPU, but runs on the CPU. %s", problem)


def _ask(call: Callable[[], Any]) -> Any:
    """In a thread, as Serve refuses to block one that runs an event loop, like a notebook's."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: call().result()).result()


class Served:
    """A deployment that holds one worker, and speaks as our actors do."""

    def __init__(self, arguments: bytes) -> None:
        bind_replica_to_node_address()
        kind, args, kwargs = pickle.loads(arguments)
        self._records, self._worker = collect_log(), kind(*args, **kwargs)

    async def call(self, request: bytes) -> bytes:
        return await answer(self._worker, request, self._records)


def deploy_worker(application: str, arguments: bytes) -> None:
    """On the driver's node."""
    here = {f"node:{ray.util.get_node_ip_address()}": 0.001}
    deployment = serve.deployment(
        name=SERVED, ray_actor_options={"num_cpus": 0, "resources": here}, **_REPLICA
    )
    serve.run(deployment(Served).bind(arguments), name=application, route_prefix=None)
