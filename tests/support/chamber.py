"""A small world in the chamber, and its law as an agent would write it."""

from discoverlab.discovery.worlds import World

PULL = {"kind": "pull", "constants": {"k": 0.43, "n": 1.17}, "pull": "k * p * r**-n"}
WAKE = {
    "kind": "memory",
    "meaning": "The probe is pushed sideways by its recent speed.",
    "constants": {"lag": {"value": 1.7, "low": 0.5, "high": 3}, "twist": 0.22},
    "state": {"m": {"rate": "(speed - m) / lag"}},
    "push": ["-twist * m * ny1", "twist * m * nx1"],
}
DISTORTION = {"formula": "u + bend * sin(u / 3)", "constants": {"bend": 0.4}}

FORMULAS = """\
parts:
  - constants: {k: 0.43, n: {value: 1.17, low: 0, high: 3}}
    pull: k * p * r**-n
  - constants: {lag: 1.7, twist: 0.22}
    state: {m: {rate: (speed - m) / lag}}
    push: [-twist * m * ny1, twist * m * nx1]
"""
LAW = """\
import numpy as np
from scipy.integrate import solve_ivp

def discovered_law(pos2, velocity2, p1, p2, p3, pos3, times, k=0.43, n=1.17, twist=0.22, **params):
    def rate(t, s):
        x, v, m = s[:2], s[2:4], s[4]
        r1, r3 = np.sqrt(x @ x + 1), np.sqrt((pos3 - x) @ (pos3 - x) + 1)
        a = k * (p3 * (pos3 - x) / r3 ** (n + 1) - p1 * x / r1 ** (n + 1))
        return [*v, *(a + twist * m * np.array([x[1], -x[0]]) / r1), (np.hypot(*v) - m) / 1.7]
    y = solve_ivp(rate, (0, times[-1]), [*pos2, *velocity2, 0], t_eval=times, rtol=1e-6, atol=1e-6).y
    return y[:2].T, y[2:4].T
"""


def described(distortion=None, **apparatus):
    world = {
        "id": "wake",
        "apparatus": {"name": "chamber", "max_time": 5, **apparatus},
        "parts": [PULL, WAKE],
    }
    return world | ({"distortion": distortion} if distortion else {})


def wake(distortion=None, **apparatus):
    return World.model_validate(described(distortion, **apparatus))
