"""The lab on a cluster: the simulator behind Serve, and sandbox actors."""

import importlib
import os
import pickle
import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ray import cloudpickle

from discoverlab.config.benchmarks import import_plugins
from discoverlab.models.handle import Handle
from discoverlab.runtime.batching import Batcher
from discoverlab.runtime.local_lab import LocalLab
from discoverlab.sandbox import Job, JobResult, Sandbox

_pickle_world = lru_cache(maxsize=256)(cloudpickle.dumps)
_load_world = lru_cache(maxsize=256)(pickle.loads)


class Simulator:
    def __init__(self, module: str, plugins: Sequence[str], on_gpu: bool) -> None:
        os.environ["JAX_PLATFORMS"] = "" if on_gpu else "cpu"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import_plugins(plugins)
        if prepare := getattr(importlib.import_module(module), "prepare", None):  # JAX reads those here
            prepare()
        self._batcher = Batcher(module, on_gpu)

    async def simulate(self, world: bytes, experiments: bytes) -> list[Any]:
        """They come pickled, so that a world is packed and unpacked only once."""
        return await self._batcher.simulate(_load_world(world), pickle.loads(experiments))

    async def require_gpu(self) -> None:
        self._batcher.require_gpu()

    async def batch_sizes(self) -> dict[int, int]:
        return self._batcher.batch_sizes


class RayLab:
    """What the benchmark did not declare has no shared workers, and is left to the caller's process."""

    def __init__(
        self, simulator: Handle[Simulator] | None, sandboxes: Sequence[Handle[Sandbox]], unisolated: bool
    ) -> None:
        self._simulator = simulator
        self._sandboxes = sandboxes
        self._undeclared = LocalLab(None, unisolated, workers=1)
        self._busy = [0] * len(sandboxes)

    async def simulate(self, world: Any, experiments: Sequence[Any]) -> list[Any]:
        if self._simulator is None:
            return await self._undeclared.simulate(world, experiments)
        request = _pickle_world(world), cloudpickle.dumps(experiments)
        return await self._simulator.call(Simulator.simulate, *request)

    async def run_law(self, job: Job) -> JobResult:
        if not self._sandboxes:
            return await self._undeclared.run_law(job)
        place = min(range(len(self._busy)), key=lambda index: (self._busy[index], random.random()))
        self._busy[place] += 1
        try:
            return await self._sandboxes[place].call(Sandbox.run, job)
        finally:
            self._busy[place] -= 1
