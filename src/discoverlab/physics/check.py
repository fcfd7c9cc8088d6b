"""Checks the engine on each device against the CPU, and times it.

`discoverlab doctor` shows this. It also runs by itself, with larger batches, and then needs only JAX, diffrax
and NumPy:

    PYTHONPATH=src python -m discoverlab.physics.check
"""

import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from discoverlab.physics import devices, equations
from discoverlab.physics.equations import Crowd, Equations
from discoverlab.physics.formulas import name
from discoverlab.physics.methods import EXACT, Fixed, Method
from discoverlab.physics.parsing import parse
from discoverlab.physics.solve import Solution, solve

AGREEMENT = 1e-6
"""The largest difference from the CPU that counts as the same result."""
_MOTION = ("x", "y", "vx", "vy")


class Sample(NamedTuple):
    name: str
    equations: Equations
    method: Method
    slopes_by: tuple[str, ...] = ()

    def run(self, experiments: int, gpu: bool, method: Method | None = None) -> Solution:
        rng = np.random.default_rng(0)
        shape = (experiments, 11) if self.equations.crowd else (experiments,)
        inputs: dict[str, Any] = {f"{each}0": rng.uniform(-2, 2, shape) for each in _MOTION}
        times = np.tile(np.arange(1.0, 5.0), (experiments, 1))
        options: dict[str, Any] = {"slopes_by": self.slopes_by, "eager": True, "gpu": gpu}
        return solve(self.equations, inputs | {"k": 0.4}, times, method or self.method, **options)


class Finding(NamedTuple):
    device: str
    sample: str
    experiments: int
    difference: float
    microseconds: float
    """For each experiment, by the wall clock."""

    @property
    def agrees(self) -> bool:
        return self.difference < AGREEMENT


def samples() -> list[Sample]:
    """One for each kind of program."""
    starts = {each: name(f"{each}0") for each in _MOTION}
    pull = parse("-k * (x**2 + y**2 + 1)**-1.1")
    falling = {"x": name("vx"), "y": name("vy"), "vx": pull * name("x"), "vy": pull * name("y")}
    pushed = {"vx": falling["vx"] + parse("m * tanh(y) / 4"), "m": parse("(sin(vx) * exp(-y**2) - m) / 2")}
    with_memory = Equations(starts | {"m": 0.0}, falling | pushed)
    crowd = Crowd(1 / (equations.dx**2 + equations.dy**2 + 1), name("k"), sources=6, probes=5)
    crowded = Equations(starts, falling | {"vx": equations.pull_x, "vy": equations.pull_y}, crowd)
    return [
        Sample("controlled steps", with_memory, EXACT),
        Sample("derivatives", with_memory, EXACT, ("k",)),
        Sample("fixed step", Equations(starts, falling), Fixed(0.005, "yoshida")),
        Sample("many bodies", crowded, EXACT),
    ]


def check_devices(experiments: int) -> Iterator[Finding]:
    """Each is compared with steps on the CPU that are finer still."""
    found = [device for device in (devices.cpu(), devices.gpu()) if device]
    for sample in samples():
        count = experiments // 16 + 1 if sample.equations.crowd else experiments
        expected = sample.run(count, gpu=False, method=sample.method.refined())
        for device in found:
            on_gpu = device is not found[0]
            seconds = []
            for _ in range(3):  # the first compiles
                start = time.perf_counter()
                solution = sample.run(count, on_gpu)
                seconds.append(time.perf_counter() - start)
            gaps = [abs(solution.states - expected.states), abs(solution.slopes - expected.slopes)]
            difference = float(np.max([each.max(initial=0) for each in gaps]))
            yield Finding(device.device_kind, sample.name, count, difference, 1e6 * min(seconds) / count)


def describe(finding: Finding) -> str:
    verdict = "agrees" if finding.agrees else "DIFFERS"
    return (
        f"{finding.device}, {finding.sample}: {verdict} ({finding.difference:.0e}), "
        f"{finding.microseconds:,.1f} µs an experiment in a batch of {finding.experiments:,}"
    )


def main() -> int:
    if problem := devices.gpu_problem():
        print(f"No GPU: {problem}")
    findings = []
    for experiments in (64, 1024, 16_384):
        for finding in check_devices(experiments):
            print(describe(finding), flush=True)
            findings.append(finding)
    return 0 if all(finding.agrees for finding in findings) else 1


if __name__ == "__main__":
    sys.exit(main())
