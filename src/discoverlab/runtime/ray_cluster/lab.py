"""The lab on a cluster: the simulator behind Serve, and sandbox actors."""

import pickle
import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ray import cloudpickle

from discoverlab.runtime.backend import Handle
from discoverlab.runtime.ray_cluster.handles import persist

DEPLOYMENT = "Simulator"
_pickle_world = lru_cache(maxsize=256)(cloudpickle.dumps)


class RayLab:
    def __init__(self, application: str, sandboxes: Sequence[Handle]) -> None:
        self._application, self._sandboxes = application, sandboxes
        self._busy = [0] * len(sandboxes)
        self._simulator: Any = None

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return RayLab, (self._application, self._sandboxes)

    async def simulate(self, world: Any, experiments: Sequence[Any]) -> list[Any]:
        if self._simulator is None:
            from ray import serve  # slow, and of no use to a benchmark without a simulator

            self._simulator = serve.get_deployment_handle(DEPLOYMENT, self._application).simulate
        # As bytes each way: Serve and Ray take longer to search and serialise objects than the physics takes.
        request = _pickle_world(world), cloudpickle.dumps(experiments)
        return pickle.loads(await persist(lambda: self._simulator.remote(*request)))

    async def run_law(self, job: Any) -> Any:
        place = min(range(len(self._busy)), key=lambda index: (self._busy[index], random.random()))
        self._busy[place] += 1
        try:
            return await self._sandboxes[place].call("run", job)
        finally:
            self._busy[place] -= 1
