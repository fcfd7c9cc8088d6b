"""The lab on a cluster: the simulator behind Serve, and sandbox actors."""

import os
import pickle
import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ray import cloudpickle

from discoverlab.runtime.backend import Handle
from discoverlab.runtime.local_lab import LocalLab
from discoverlab.runtime.ray_cluster.handles import persist
from discoverlab.runtime.workers.sandbox import SandboxActor

DEPLOYMENT = "Simulator"
_pickle_world = lru_cache(maxsize=256)(cloudpickle.dumps)


class Relay:
    """Calls the simulator for other actors, each of which would spend a second on importing Serve."""

    def __init__(self, application: str) -> None:
        # Nothing blocks this actor's loop. Serve reads the variable when it is first imported.
        os.environ.setdefault("RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP", "0")
        from ray import serve

        self._simulator = serve.get_deployment_handle(DEPLOYMENT, application).simulate

    async def simulate(self, world: bytes, experiments: bytes) -> bytes:
        return await persist("the simulator", lambda: self._simulator.remote(world, experiments))


class RayLab:
    """What the benchmark did not declare has no shared workers, and is left to the caller's process."""

    def __init__(
        self,
        relays: Sequence[Handle[Relay]],
        sandboxes: Sequence[Handle[SandboxActor]],
        unisolated: bool = False,
    ) -> None:
        self._relays, self._sandboxes = relays, sandboxes
        self._undeclared = LocalLab(None, unisolated, workers=1)
        self._busy = [0] * len(sandboxes)

    async def simulate(self, world: Any, experiments: Sequence[Any]) -> list[Any]:
        if not self._relays:
            return await self._undeclared.simulate(world, experiments)
        # As bytes each way: Serve and Ray take longer to search and serialise objects than the physics takes.
        request = _pickle_world(world), cloudpickle.dumps(experiments)
        return pickle.loads(await random.choice(self._relays).call(Relay.simulate, *request))

    async def run_law(self, job: Any) -> Any:
        if not self._sandboxes:
            return await self._undeclared.run_law(job)
        place = min(range(len(self._busy)), key=lambda index: (self._busy[index], random.random()))
        self._busy[place] += 1
        try:
            return await self._sandboxes[place].call(SandboxActor.run, job)
        finally:
            self._busy[place] -= 1
