"""Puts a worker behind Ray Serve."""

import logging
from functools import partial
from typing import Any

import ray
from ray import serve

from discoverlab.models.handle import Handle, R
from discoverlab.runtime.ray_cluster.handles import Host, ServedHandle
from discoverlab.runtime.ray_cluster.patches import bind_replica_to_node_address

_REPLICA = {
    "max_ongoing_requests": 4096,
    "health_check_period_s": 2,
    "health_check_timeout_s": 120,
    "graceful_shutdown_wait_loop_s": 0.1,
    "graceful_shutdown_timeout_s": 2,
    "logging_config": {"log_level": "ERROR", "enable_access_log": False},
}


class Replica(Host):
    def __init__(self, make: bytes) -> None:
        bind_replica_to_node_address()
        super().__init__(make)


def start_serve() -> None:
    """Starts Serve without its HTTP proxy. One that is already running is left as it is."""
    logging.getLogger("ray.serve").setLevel(logging.CRITICAL)
    serve.start(proxy_location="Disabled")


def deploy(application: str, make: partial[R], replicas: int, **needs: Any) -> Handle[R]:
    name = make.func.__name__
    options = {"num_cpus": 0, **needs}
    deployment = serve.deployment(
        Replica, name=name, num_replicas=replicas, ray_actor_options=options, **_REPLICA
    )
    serve.run(deployment.bind(ray.cloudpickle.dumps(make)), name=application, route_prefix=None)
    return ServedHandle(name, application)
