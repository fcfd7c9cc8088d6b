"""Runs a command, and measures it together with every process that it starts. The machine must be idle."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

TICK_SECONDS = 0.1
TICKS_BETWEEN_WEIGHINGS = 50  # reading shared memory is slow, and takes a core from the run


@dataclass
class Usage:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    """The whole machine's, less this program's and the server's, so no short-lived process is missed."""
    peak_bytes: int = 0
    """Of all processes together, with shared pages counted once."""
    driver_peak_bytes: int = 0


def _busy_seconds(bystanders: Sequence[psutil.Process]) -> float:
    machine = psutil.cpu_times()
    busy = machine.user + machine.nice + machine.system + machine.irq + machine.softirq
    return busy - sum(sum(process.cpu_times()[:2]) for process in bystanders)


def _weigh(driver: psutil.Process) -> int:
    memory = 0
    for process in [driver, *driver.children(recursive=True)]:
        with suppress(psutil.Error):
            memory += process.memory_full_info().pss
    return memory


def measure(command: Sequence[str], folder: Path, environment: dict[str, str]) -> Usage:
    bystanders = [psutil.Process(), *psutil.Process().children()]
    usage, started, busy = Usage(), time.monotonic(), _busy_seconds(bystanders)
    with (folder / "output.log").open("w+") as log:
        driver = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
        tick = 0
        while driver.poll() is None:
            with suppress(psutil.Error):
                usage.driver_peak_bytes = max(usage.driver_peak_bytes, driver.memory_info().rss)
                if tick % TICKS_BETWEEN_WEIGHINGS == 0:
                    usage.peak_bytes = max(usage.peak_bytes, _weigh(driver))
            tick += 1
            time.sleep(TICK_SECONDS)
        if driver.returncode:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()[-3000:]}")
    usage.seconds, usage.cpu_seconds = time.monotonic() - started, _busy_seconds(bystanders) - busy
    return usage
