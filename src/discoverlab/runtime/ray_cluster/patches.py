"""The places where we change Ray's private code, to hold it to loopback. Tests guard each."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def private_head() -> Iterator[None]:
    """A head without the API server, which probes cloud metadata even with the dashboard off.

    It also lacks the autoscaler and the log forwarder, two processes that would have nothing to do.
    """
    from ray._private import ray_constants
    from ray._private.node import Node

    with ExitStack() as undo:
        for name in ("start_api_server", "start_monitor", "start_log_monitor"):
            undo.callback(setattr, Node, name, getattr(Node, name))
            setattr(Node, name, lambda *_, **__: None)
        # The constant was read from the environment too early, if the caller had already imported Ray.
        undo.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
        ray_constants.ENABLE_RAY_CLUSTER = False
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
