"""What a private Ray starts for each worker: it has the fork server make one, and lives as long as that does.

If none comes, it becomes an ordinary worker. It runs for every actor, so it imports little.
"""

import os
import pickle
import resource
import socket
import sys
from importlib.util import find_spec

ADDRESS = "DISCOVERLAB_FORK_SERVER"
"""The variable that holds the path of the server's socket."""
STARTED = b"!"


def rays_worker_script() -> str:
    spec = find_spec("ray")
    assert spec is not None and spec.origin is not None
    return spec.origin.removesuffix("__init__.py") + "_private/workers/default_worker.py"


def main() -> None:
    lifeline, _open_until_exit = os.pipe()
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)  # Ray raises it after the server has started
    with socket.socket(socket.AF_UNIX) as worker:
        try:
            worker.connect(os.environ[ADDRESS])
            socket.send_fds(worker, [b"?"], [0, 1, 2, lifeline])
            worker.sendall(pickle.dumps((sys.argv[1:], dict(os.environ), open_files)))
            started = worker.recv(1) == STARTED
        except OSError:
            started = False
        if not started:
            os.execv(sys.executable, [sys.executable, rays_worker_script(), *sys.argv[1:]])
        worker.recv(1)  # returns when the worker has gone


if __name__ == "__main__":
    main()
