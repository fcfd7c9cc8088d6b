"""Forks a private Ray's workers from one process that has done their imports, most of a start's cost."""

import fcntl
import gc
import importlib
import os
import pickle
import resource
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

from discoverlab.runtime.ray_cluster import stand_in
from discoverlab.runtime.ray_cluster.patches import worker_script

# None of these may start a thread, open a connection or seed a random generator.
PRELOADED = (
    "ray._private.workers.default_worker",
    "ray._common.pydantic_compat",
    "starlette.datastructures",
    "pyarrow.json",
    "numpy",
    "discoverlab.runtime.ray_cluster.lab",
    "discoverlab.runtime.workers.agent",
)
# Ray gives our actors one BLAS thread too, unless the user has set a number.
_NO_THREADS = {"OMP_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}


@contextmanager
def forked_workers() -> Iterator[None]:
    """Start Ray and shut it down within this. Where no server can run, its workers start as usual."""
    with ExitStack() as stack:
        if sys.platform == "linux":  # elsewhere, system libraries do not survive a fork
            with suppress(OSError):  # such as a TMPDIR too long for a socket
                address = stack.enter_context(running_server())
                stack.enter_context(mock.patch.dict(os.environ, {stand_in.ADDRESS: address}))
                stack.enter_context(worker_script(stand_in.__file__))
        yield


@contextmanager
def running_server() -> Iterator[str]:
    """Yields its address, in a folder that only this user can enter."""
    with tempfile.TemporaryDirectory(prefix="discoverlab-") as folder:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address := f"{folder}/fork")
            listener.listen(socket.SOMAXCONN)
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno()), folder],
                pass_fds=[listener.fileno()],
                env=_NO_THREADS | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,  # closes when we die
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,  # out of reach of Ctrl-C
            )
        with server:
            try:
                yield address
            finally:
                server.kill()


def _serve(listener: socket.socket, folder: str) -> socket.socket:
    """Returns only in a new worker, with the connection to its stand-in."""
    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()  # or a collection would copy every shared page
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    with listener:
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            caller, _ = listener.accept()
            if os.fork() == 0:
                return caller
            caller.close()
    shutil.rmtree(folder, ignore_errors=True)
    sys.exit()


def _take_over(caller: socket.socket) -> None:
    """Takes on all that Ray gave the stand-in."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setpgid(0, 0)  # Ray kills a worker's whole group
    *streams, lifeline = socket.recv_fds(caller, 1, 4)[1]
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with caller.makefile("rb") as request:
        sys.argv[1:], environment, open_files = pickle.load(request)
    resource.setrlimit(resource.RLIMIT_NOFILE, open_files)
    os.environ.clear()
    os.environ.update(environment)
    _die_with(lifeline)
    caller.sendall(stand_in.STARTED)


def _die_with(lifeline: int) -> None:
    """Has the kernel kill us when the pipe's other end closes: Ray may signal the stand-in, and mean us."""
    assert sys.platform == "linux"
    os.set_inheritable(lifeline, False)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


if __name__ == "__main__":
    _caller = _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
    _take_over(_caller)
    runpy.run_path(stand_in.rays_worker_script(), run_name="__main__")
