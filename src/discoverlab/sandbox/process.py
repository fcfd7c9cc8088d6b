"""The parent's handle on one worker."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import psutil

from discoverlab.sandbox.job import GRACE_SECONDS, Job, JobResult, Limits, SandboxError
from discoverlab.sandbox.reading import read_result

TICK_SECONDS = 0.1
SLOW_SECONDS = 0.5
"""About what it costs to start another worker."""
START_SECONDS = 300.0
_OUT_OF_TIME = "the law ran past its limit of CPU time"
_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# Stand-ins for the two packages keep their __init__, and all that those import, out of the worker.
_BOOT = """import sys, types
descriptor, isolated, folder, *paths = sys.argv[1:]
sys.path += paths
for name in ("discoverlab", "discoverlab.sandbox"):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__path__ = [folder]
from discoverlab.sandbox.worker import serve
serve(int(descriptor), isolated == "True", len(paths))"""


class WorkerProcess:
    def __init__(self, isolated: bool) -> None:
        self._control, theirs = socket.socketpair()
        self._control.settimeout(TICK_SECONDS)
        self._unread = b""
        self._log = _nameless_file()
        self._stopping = threading.Lock()
        # Some interpreters need this variable in order to start. The worker clears them all.
        environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        environment |= dict.fromkeys(_ONE_THREAD, "1") | {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
        arguments = [str(theirs.fileno()), str(isolated), str(Path(__file__).parent), *_package_folders()]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-S", "-P", "-c", _BOOT, *arguments],
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=self._log,
                env=environment, cwd="/", pass_fds=[theirs.fileno()], start_new_session=True,
            )  # fmt: skip

    def alive(self) -> bool:
        with self._stopping:
            return self._process.poll() is None

    def run(self, job: Job, cancelled: threading.Event, on_slow: Callable[[], None]) -> JobResult:
        """Blocks until the job ends. `on_slow` is called, again and again, once it has taken a while."""
        with _nameless_file() as job_file, _nameless_file() as result_file:
            pickle.dump(job, job_file)
            job_file.seek(0)
            socket.send_fds(self._control, [b"j"], [job_file.fileno(), result_file.fileno()])
            ending, cpu_seconds = self._watch(self._await_start(cancelled), job.limits, cancelled, on_slow)
            result_file.seek(0)
            written = result_file.read(job.limits.output_mb << 20)
        if len(written) == job.limits.output_mb << 20:
            ending = f"the law wrote more than {job.limits.output_mb} MB"
        return replace(read_result(job, written, ending), cpu_seconds=cpu_seconds)

    def kill(self) -> None:
        """Ends the worker and its fork. Any thread may call this."""
        with self._stopping:
            if self._process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()

    def close(self) -> None:
        self.kill()
        self._control.close()
        self._log.close()

    def _await_start(self, cancelled: threading.Event) -> int:
        for _ in range(int(START_SECONDS / TICK_SECONDS)):
            if message := self._receive(cancelled):
                if "pid" not in message:
                    raise SandboxError(f"A sandbox job could not start: {message}")
                return int(message["pid"])
        raise SandboxError(f"A sandbox worker did not start within {START_SECONDS:g} s.")

    def _watch(
        self, pid: int, limits: Limits, cancelled: threading.Event, on_slow: Callable[[], None]
    ) -> tuple[str, float]:
        """Waits for the fork. Gives the words for an early end, and the CPU time."""
        idle = used = stopped = 0.0
        while not (end := self._receive(cancelled)):
            with suppress(psutil.Error):
                fork = psutil.Process(pid)
                before, used = used, sum(fork.cpu_times()[:2])
                # A fork that waits for a core is "running" on Linux. Elsewhere only its clock tells.
                status = fork.status()
                asleep = status == psutil.STATUS_SLEEPING if psutil.LINUX else used == before
                if status == psutil.STATUS_STOPPED:  # from outside, as a confined law can send no signal
                    stopped += TICK_SECONDS
                elif asleep:
                    idle += TICK_SECONDS
                if fork.memory_info().rss > limits.memory_mb << 20:
                    self.kill()
                    return "the law ran out of memory", used
            if used + idle > SLOW_SECONDS:
                on_slow()
            if used > limits.cpu_seconds + GRACE_SECONDS:
                self.kill()
                return _OUT_OF_TIME, used
            if idle > limits.idle_seconds:
                self.kill()
                return f"the law slept for more than {limits.idle_seconds:g} s", used
            if stopped > START_SECONDS:
                raise SandboxError(f"A sandbox job was suspended from outside for {START_SECONDS:g} s.")
        return _describe_end(end["code"], end["cpu"], limits), end["cpu"]

    def _receive(self, cancelled: threading.Event) -> dict[str, Any] | None:
        """The worker's next message, or None after one tick."""
        if cancelled.is_set():
            raise SandboxError("The sandbox job was cancelled.")
        while b"\n" not in self._unread:
            try:
                data = self._control.recv(4096)
            except TimeoutError:
                return None
            except ConnectionError:
                data = b""
            if not data:
                self._log.seek(0)
                last = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise SandboxError(f"A sandbox worker died. {last}".strip())
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return dict(json.loads(line))


def _describe_end(code: int, cpu_seconds: float, limits: Limits) -> str:
    if code == -signal.SIGVTALRM or cpu_seconds >= limits.cpu_seconds:
        return _OUT_OF_TIME
    if -code in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP):  # a confined law can send no signal
        raise SandboxError("A sandbox job was killed from outside, perhaps for lack of memory.")
    return "the law crashed the interpreter" if code < 0 else "the law ended its process"


def _package_folders() -> list[str]:
    """Where the worker finds NumPy and SciPy. It skips `site`, whose hooks could load anything."""
    specs = (find_spec(name) for name in ("numpy", "scipy"))
    return list(dict.fromkeys(str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin))


def _nameless_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # a full disk must not look like a fault of the law
        return os.fdopen(os.memfd_create("sandbox"), "w+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)
