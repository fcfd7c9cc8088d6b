"""Takes a sweep's Serve application off a shared cluster, even if its driver was killed.

Actors die with their driver, but Serve's applications and its controller belong to the cluster.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import ray
from ray import serve
from ray.exceptions import ActorDiedError, RayActorError
from ray.experimental import internal_kv
from ray.serve.context import _get_global_client

NAMESPACE = "discoverlab"
_STARTED_BY_A_SWEEP = "serve-started-by-a-sweep"
_HEAD = {"node:__internal_head__": 0.001}  # the one node that lasts as long as the cluster


@ray.remote(num_cpus=0, resources=_HEAD)
class Token:
    """Does nothing, but lives exactly as long as its owner."""

    def alive(self) -> bool:
        return True


@contextlib.contextmanager
def serve_lock() -> Iterator[None]:
    """Keeps one sweep from shutting Serve down while another is deploying. An actor's name is the lock."""
    while True:
        try:
            token = Token.options(name="serve-lock", namespace=NAMESPACE).remote()  # type: ignore[attr-defined]
            break
        except ValueError:
            time.sleep(0.2)
    try:
        yield
    finally:
        ray.kill(token)


def note_who_starts_serve() -> None:
    """Call under the lock, before Serve is started."""
    if _get_global_client(raise_if_no_controller_running=False) is None:
        internal_kv._internal_kv_put(_STARTED_BY_A_SWEEP, b"1", namespace=NAMESPACE)


@ray.remote(num_cpus=0, resources=_HEAD, max_concurrency=2)
class Janitor:
    def watch(self, driver_token: Any, application: str) -> None:
        while True:
            try:
                ray.get(driver_token.alive.remote())
            except ActorDiedError:
                break
            except RayActorError:
                pass  # out of reach, but not known to be dead
            time.sleep(1)
        try:
            remove(application)
        finally:
            ray.kill(ray.get_runtime_context().current_actor)


def remove(application: str) -> None:
    with serve_lock(), contextlib.suppress(ActorDiedError):  # without a controller, nothing is left
        if _get_global_client(raise_if_no_controller_running=False) is None:
            return
        serve.delete(application)
        ours = internal_kv._internal_kv_exists(_STARTED_BY_A_SWEEP, namespace=NAMESPACE)
        if ours and not serve.status().applications:
            internal_kv._internal_kv_del(_STARTED_BY_A_SWEEP, namespace=NAMESPACE)
            serve.shutdown()
