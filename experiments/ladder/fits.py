"""The CPU time of the fit tool for one law, written as formulas and in Python.

    python experiments/ladder/fits.py

Both get the same data and the same start. The Python is as quick as an agent would make it: one call for each
experiment, plain floats, and the tolerance at which the engine fits.
"""

import asyncio
import time

import numpy as np
import yaml

from discoverlab.discovery.formulas.jobs import run_law
from discoverlab.discovery.play.session import Session
from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.scoring.fitting import robust_job
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds import World
from discoverlab.runtime.local_lab import LocalLab

EXPERIMENTS = 32
TIMES = 10
SETTING = Setting(protocol="strict", protocol_version=STRICT.version, velocity_noise=True)
TRUTH = {"k": 0.6, "n": 1.2, "reach": 6.0, "drag": 0.05, "twist": 0.2, "lag": 1.7}
START = {"k": 0.45, "n": 1.0, "reach": 8.0, "drag": 0.03, "twist": 0.26, "lag": 1.2}
INSTRUMENTS = {
    "state": {"reads": "state"},
    "range, uncertain release": {"reads": "range", "release_error": 0.01},
}

PYTHON = """
from math import exp, hypot, sqrt
from scipy.integrate import solve_ivp

def discovered_law(pos2, velocity2, p1, p2, p3, pos3, times, k, n, reach, drag, twist, lag):
    x3, y3 = pos3

    def rates(t, state):
        x, y, vx, vy, m = state.tolist()
        r1 = sqrt(x * x + y * y + 1)
        r3 = sqrt((x3 - x) ** 2 + (y3 - y) ** 2 + 1)
        a1 = k * p1 * r1 ** (-n - 1) * exp(-r1 / reach)
        a3 = k * p3 * r3 ** (-n - 1) * exp(-r3 / reach)
        ax = a3 * (x3 - x) - a1 * x - drag * vx + twist * m * y / r1
        ay = a3 * (y3 - y) - a1 * y - drag * vy - twist * m * x / r1
        return vx, vy, ax, ay, (hypot(vx, vy) - m) / lag

    path = solve_ivp(rates, (0, times[-1]), [*pos2, *velocity2, 0], t_eval=times, rtol=1e-6, atol=1e-6).y
    return path[:2].T, path[2:4].T

def fit_parameters():
    return {name: {"init": value} for name, value in START.items()}
"""


def parts(constants: dict[str, float]) -> list[dict]:
    return [
        {"kind": "pull", "constants": constants, "pull": "k * p * r**-n * exp(-r / reach)"},
        {"kind": "wake", "push": ["-drag * vx", "-drag * vy"]},
        {
            "kind": "memory",
            "state": {"m": {"rate": "(speed - m) / lag"}},
            "push": ["-twist * m * ny1", "twist * m * nx1"],
        },
    ]


async def cpu_seconds(lab: LocalLab, session: Session, title: str, source: str) -> float:
    """Formulas run in this process, and Python in a fork of a sandbox worker."""
    job = await robust_job(lab, session.world, source, session.data, SETTING)
    began = time.process_time()
    result = await run_law(lab, session.world.apparatus, STRICT, job)
    seconds = result.cpu_seconds or time.process_time() - began
    assert result.error is None and not result.out_of_budget, result
    worst = max(abs(result.params[name] - true) / result.uncertainties[name] for name, true in TRUTH.items())
    print(f"  {title:26} {seconds:6.2f} s   loss {result.loss_after:.3g}   worst constant {worst:.1f} σ off")
    return seconds


async def main(lab: LocalLab) -> None:
    formulas = yaml.safe_dump({"parts": parts(START)})
    for place, (title, instrument) in enumerate(INSTRUMENTS.items()):
        world = World.model_validate({"id": "fits", "apparatus": instrument, "parts": parts(TRUTH)})
        session = Session(world, SETTING, 0, lab)
        await session.run_experiments(
            world.chamber.draw_experiments(np.random.RandomState(0), EXPERIMENTS, TIMES)
        )
        print(f"{title}: {len(TRUTH)} constants, {session.observations} observations")
        if place == 0:
            await cpu_seconds(lab, session, "formulas, a process's first", formulas)
        quick = await cpu_seconds(lab, session, "formulas", formulas)
        slow = await cpu_seconds(lab, session, "Python", f"START = {START}\n{PYTHON}")
        print(f"  Python takes {slow / quick:.0f} times as long")


if __name__ == "__main__":
    with LocalLab("discoverlab.discovery.simulator", allow_unisolated=True, workers=1) as local:
        asyncio.run(main(local))
