"""The places where we change Ray's private code, as it has no switch for them. Tests guard each.

`fork_server` and `stand_in` also depend on its private worker script.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock


@contextmanager
def private_head() -> Iterator[None]:
    """A head without the API server, which probes cloud metadata even with the dashboard off.

    It also lacks the autoscaler and the log forwarder, two processes that would have nothing to do.
    """
    from ray._private import ray_constants
    from ray._private.node import Node

    # The constant was read from the environment too early, if the caller had already imported Ray.
    with (
        mock.patch.object(Node, "start_api_server"),
        mock.patch.object(Node, "start_monitor"),
        mock.patch.object(Node, "start_log_monitor"),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield


@contextmanager
def worker_script(path: str) -> Iterator[None]:
    """A node that is started meanwhile runs this file for each of its workers."""
    from ray._private.node import Node

    start_raylet = Node.start_raylet

    def start(node: Any, *args: Any, **options: Any) -> None:
        node._ray_params.worker_path = path
        start_raylet(node, *args, **options)

    with mock.patch.object(Node, "start_raylet", start):
        yield


def bind_replica_to_node_address() -> None:
    """A Serve replica would listen for gRPC on every interface. Call this in its constructor."""
    import ray
    from ray._common.network_utils import build_address
    from ray.serve._private import replica

    bind = replica.add_port_to_grpc_server

    def bind_to_node(server: Any, _address: str) -> int:
        return bind(server, build_address(ray.util.get_node_ip_address(), 0))

    replica.add_port_to_grpc_server = bind_to_node
