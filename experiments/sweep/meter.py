"""Runs a command, and measures it together with every process that it starts."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

TICK_SECONDS = 0.1
TICKS_BETWEEN_SURVEYS = 10
TICKS_BETWEEN_WEIGHINGS = 100  # reading shared memory is slow, and takes a core from the run


@dataclass
class Usage:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    """Misses at most one tick of each process, and those that live under a second."""
    peak_bytes: int = 0
    """Of all processes together, with shared pages counted once."""
    driver_peak_bytes: int = 0


def measure(command: Sequence[str], folder: Path, environment: dict[str, str]) -> Usage:
    usage, cpu, started = Usage(), dict[int, float](), time.monotonic()
    with (folder / "output.log").open("w+") as log:
        driver = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
        family, tick = [driver], 0
        while driver.poll() is None:
            survey, weigh = tick % TICKS_BETWEEN_SURVEYS == 0, tick % TICKS_BETWEEN_WEIGHINGS == 0
            with suppress(psutil.Error):
                family = [driver, *driver.children(recursive=True)] if survey else family
                usage.driver_peak_bytes = max(usage.driver_peak_bytes, driver.memory_info().rss)
            memory = 0
            for process in family:
                with suppress(psutil.Error):
                    cpu[process.pid] = sum(process.cpu_times()[:2])
                    memory += process.memory_full_info().pss if weigh else 0
            usage.peak_bytes, tick = max(usage.peak_bytes, memory), tick + 1
            time.sleep(TICK_SECONDS)
        if driver.returncode:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()[-3000:]}")
    usage.seconds, usage.cpu_seconds = time.monotonic() - started, sum(cpu.values())
    return usage
