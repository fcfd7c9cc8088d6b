"""A plug-in that has every actor call Serve by itself, to measure what the relay saves."""

from functools import cache
from typing import Any

from discoverlab.runtime.backend import LocalHandle
from discoverlab.runtime.ray_cluster import backend, lab

_own_relay = cache(lab.Relay)
_spawn = backend.RayBackend.spawn


class InTheCaller:
    def __init__(self, application: str) -> None:
        self._application = application

    async def call(self, method: Any, *args: Any) -> Any:
        return await LocalHandle(_own_relay(self._application)).call(method, *args)


def spawn(self: Any, place: Any, kind: Any, *args: Any) -> Any:
    return InTheCaller(*args) if kind is lab.Relay else _spawn(self, place, kind, *args)


backend.RayBackend.spawn = spawn
