"""Runs one program in its cell, and holds it to its limits.

It is a process of its own, which reads the cell from its input. When the program exits, or that input closes
because the driver has died, it ends all that the program started and deletes its files.
"""

import contextlib
import os
import pickle
import resource
import select
import shutil
import signal
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

from discoverlab.runtime.outside import bubblewrap, landlock
from discoverlab.runtime.outside.cell import Cell
from discoverlab.runtime.outside.meter import Meter
from discoverlab.sandbox import kernel

CHECK_SECONDS = 0.5
THREADS_PER_PROCESS = 16


def main() -> int:
    cell: Cell = pickle.load(sys.stdin.buffer)
    if sys.platform == "linux":  # an orphan becomes our child, however it was detached
        kernel.call("prctl", kernel.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        meter = Meter(cell)
        meter.read([])
        program = _start(cell)
        status = _watch(program, cell, meter)
        with contextlib.suppress(OSError):  # without Linux, this is the only way to its orphans
            os.killpg(program.pid, signal.SIGKILL)
        return status
    except (OSError, subprocess.SubprocessError) as error:
        print(f"cannot start {cell.command[0]}: {error}", flush=True)
        return 127
    finally:
        while processes := _processes():
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            psutil.wait_procs(processes, timeout=0.1)
        subprocess.run(["chmod", "-R", "u+rwx", cell.scratch], capture_output=True)
        shutil.rmtree(cell.scratch, ignore_errors=True)


def _start(cell: Cell) -> subprocess.Popen[bytes]:
    # These stop one process at once. The watch below adds them all up, a little later.
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: cell.disk_mb << 20}
    if sys.platform == "linux":
        limits[resource.RLIMIT_DATA] = cell.memory_mb << 20
        running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        limits[resource.RLIMIT_NPROC] = running + THREADS_PER_PROCESS * cell.processes
    threading.stack_size(2**19)  # ours count too
    for kind, wanted in limits.items():
        ceiling = resource.getrlimit(kind)[1]
        allowed = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(kind, (allowed, allowed))
    if cell.mechanism == "bubblewrap":
        return bubblewrap.start(cell)
    if cell.mechanism == "Landlock":
        return landlock.start(cell)
    return subprocess.Popen(
        cell.command,
        env=cell.environment,
        cwd=cell.own / "work",
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )


def _watch(program: subprocess.Popen[bytes], cell: Cell, meter: Meter) -> int:
    next_check = time.monotonic() + CHECK_SECONDS
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == program.pid:
            meter.read(_processes())
            return _used_up(cell) if meter.is_in_reserve else os.waitstatus_to_exitcode(status) % 256
        if time.monotonic() > next_check:
            began = time.process_time()
            processes = _processes()
            meter.read(processes)
            if meter.left <= 0:
                return _used_up(cell)
            if meter.is_in_reserve:
                meter.stop_analysis(processes)
            if limit := _passed_limit(cell, processes, meter):
                print(f"\nIt was stopped, as it passed its limit of {limit}.", flush=True)
                break
            # With many files or processes a check is slow, and it should not take the program's core.
            next_check = time.monotonic() + max(CHECK_SECONDS, 20 * (time.process_time() - began))
    return 1


def _used_up(cell: Cell) -> int:
    """The status of a program that gave up, as this is a result, and no crash to be tried again."""
    print(f"\nIt used up its cpu_allowance of {cell.cpu_allowance} s.", flush=True)
    return 0


def _passed_limit(cell: Cell, processes: list[psutil.Process], meter: Meter) -> str | None:
    if meter.elapsed > cell.time_limit:
        return f"{cell.time_limit:g} s (time_limit)"
    if len(processes) > cell.processes:
        return f"{cell.processes} processes (processes)"
    if _memory(processes) > cell.memory_mb << 20:
        return f"{cell.memory_mb} MB of memory (memory_mb)"
    if _disk(cell.scratch, processes) > cell.disk_mb << 20:
        return f"{cell.disk_mb} MB of files (disk_mb)"
    return None


def _processes() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _memory(processes: list[psutil.Process]) -> int:
    """What forks share is counted once."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            used = process.memory_full_info()
            total += getattr(used, "pss", used.rss)
    return total


def _disk(scratch: Path, processes: list[psutil.Process]) -> int:
    """Its files, with those that are open and have no name."""
    files = {}
    for folder, _, names in os.walk(scratch):
        for name in names:
            with contextlib.suppress(OSError):
                found = Path(folder, name).lstat()
                files[found.st_dev, found.st_ino] = max(found.st_blocks * 512, 4096)
    for process in processes:
        with contextlib.suppress(OSError):
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                found = descriptor.stat()
                if stat.S_ISREG(found.st_mode) and not found.st_nlink:
                    files[found.st_dev, found.st_ino] = found.st_blocks * 512
    return sum(files.values())


if __name__ == "__main__":
    sys.exit(main())
