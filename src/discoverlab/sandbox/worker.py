"""A warm interpreter that forks once for each job.

A job and its result travel in two nameless files that the worker passes on unread, so no fork inherits
anything of an earlier job.
"""

import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from discoverlab.sandbox.child import run_child
from discoverlab.sandbox.confine import Confinement
from discoverlab.sandbox.law import fix_randomness

PRELOADED = ("numpy.random", "scipy.integrate", "scipy.optimize", "scipy.special")


def serve(descriptor: int, isolated: bool, borrowed_paths: int) -> None:
    """Runs jobs until the parent closes the socket or dies."""
    parent = os.getppid()
    control = socket.socket(fileno=descriptor)
    _warm_up(borrowed_paths)
    confinement = Confinement(_readable()) if isolated else None
    exits, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    child = 0
    # A fork of the parent can keep the socket open, so its closing is not the only sign of death.
    while os.getppid() == parent:
        ready = select.select([descriptor, exits], [], [], 1.0)[0]
        if exits in ready:
            os.read(exits, 64)
            pid, status, usage = os.wait4(child, os.WNOHANG) if child else (0, 0, None)
            if pid and usage:
                child = 0
                end = {"code": os.waitstatus_to_exitcode(status), "cpu": usage.ru_utime + usage.ru_stime}
                control.sendall(json.dumps(end).encode() + b"\n")
        if descriptor in ready:
            try:
                message, files, _, _ = socket.recv_fds(control, 1, 2)
            except OSError:
                break
            if not message:
                break
            child = os.fork()
            if child == 0:
                signal.set_wakeup_fd(-1)
                os.close(exits)
                os.close(wake)
                run_child(control, files[0], files[1], confinement)
            for file in files:
                os.close(file)
    os.killpg(os.getpid(), signal.SIGKILL)


def _warm_up(borrowed_paths: int) -> None:
    """Loads NumPy and SciPy, then forgets where other packages are."""
    for name in PRELOADED:
        importlib.import_module(name)
    del sys.path[len(sys.path) - borrowed_paths :]
    for name in [name for name in sys.modules if name.partition(".")[0] == "discoverlab"]:
        del sys.modules[name]
    os.environ.clear()
    warnings.simplefilter("ignore")
    fix_randomness()
    gc.freeze()  # or a collection in a fork would touch, and so copy, every page


def _readable() -> Iterator[Path]:
    """The standard library, NumPy, SciPy and shared libraries."""
    # Entry by entry, because other packages may be installed inside the standard library's folder.
    # The import system has its listing already.
    for folder in map(Path, sys.path):
        entries = folder.iterdir() if folder.is_dir() else [folder]
        yield from (entry for entry in entries if not entry.name.endswith("-packages"))
    for name in ("numpy", "scipy"):
        start = Path(sys.modules[name].__path__[0], "__init__.py")
        yield from (start.parent, start.resolve().parent)  # some installers link each file to a cache
    yield Path("/etc/ld.so.cache")
    mapped = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    for folder in {Path(name).parent for name in mapped if name.startswith("/") and ".so" in name}:
        yield from (file for file in folder.glob("lib*.so*") if file.is_file())
