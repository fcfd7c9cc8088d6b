"""Counts the time of a program's processes, and holds them to the trial's allowance."""

import contextlib
import json
import resource
import time
from pathlib import Path

import psutil

from discoverlab.core.allowance import BRIEF_SECONDS, RESERVE
from discoverlab.runtime.outside.cell import CPU_FILE, TOOL_SECONDS_FILE, Cell, replace_text

_SHELLS = ("bash", "sh", "dash", "zsh")


class Meter:
    """It runs in the warden, of which every process of the program is a descendant."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._seen: dict[psutil.Process, float] = {}
        self._read_at = time.monotonic()
        self._cpu_seconds = 0.0
        self.elapsed = 0.0
        """Seconds since the start, less those in which the program waited for a core."""
        self.left = float("inf")
        """Of the allowance."""

    @property
    def is_in_reserve(self) -> bool:
        return self.left <= RESERVE * (self._cell.cpu_allowance or 0)

    def read(self, processes: list[psutil.Process]) -> None:
        """Parents must come before their children, or a child that ends meanwhile would count twice."""
        reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
        total = reaped.ru_utime + reaped.ru_stime
        wants_a_core = False
        for process in processes:
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                self._seen[process] = times.user + times.system
                total += sum(times[:4])  # with its children that have ended
                wants_a_core |= psutil.LINUX and process.status() == psutil.STATUS_RUNNING
        # The kernel forgets a child for which no parent waits, so what we saw of each counts too.
        total = max(total, sum(self._seen.values()), self._cpu_seconds)
        now = time.monotonic()
        passed = now - self._read_at
        self.elapsed += min(passed, total - self._cpu_seconds) if wants_a_core else passed
        self._read_at = now
        self._cpu_seconds = total
        if self._cell.cpu_allowance:
            self._report(self._cell.cpu_allowance)

    def _report(self, allowance: int) -> None:
        used = self._cell.cpu_used + self._cpu_seconds
        self.left = allowance - used
        with contextlib.suppress(FileNotFoundError):
            self.left -= float((self._cell.scratch / TOOL_SECONDS_FILE).read_text())
        reading = {"seconds_left": round(max(self.left, 0), 2), "used_by_processes": round(used, 2)}
        replace_text(self._cell.scratch / CPU_FILE, json.dumps(reading))

    def stop_analysis(self, processes: list[psutil.Process]) -> None:
        """Kills those that compute, but not the agent itself, which may still answer."""
        by_age = sorted(processes, key=lambda process: (process.create_time(), process.pid))
        bubblewraps = 2 if self._cell.mechanism == "bubblewrap" else 0
        for process in by_age[bubblewraps + 1 :]:
            with contextlib.suppress(psutil.Error):
                # An agent from npm is often a script that starts the real program from its package.
                if "node_modules" not in Path(process.exe()).parts:
                    _stop_unless_brief(process)


def _stop_unless_brief(process: psutil.Process) -> None:
    times = process.cpu_times()
    own = times.user + times.system
    if process.name() in _SHELLS:
        # An agent may wait for ever for a killed shell. So it outlives its commands, and is asked to end.
        if own > BRIEF_SECONDS:
            process.terminate()
    # With its children, as a pool's parent would wait for ever for its killed workers.
    elif own + times.children_user + times.children_system > BRIEF_SECONDS:
        process.kill()
