"""What a program is given and gives back. The host and the device both go by this.

A block is a table of rows × lanes. A lane is one experiment, or in a crowd one body.
"""

from typing import Any, Literal, NamedTuple

T, STEP, TRIES, TAKEN = range(4)
HEAD = 4
"""The first rows say where each lane has got to. Then come its state, its next stops and its inputs.

A program returns those first rows and the state, and then the state at each stop that was reached.
"""
STOPS = 12
"""The measurement times of a lane in one call."""
SLOPES = (0, 2, 8)
"""How many derivatives a lane may have in one call. In each row they follow the value."""
STRETCH = 128
"""The steps that are tried in one stretch of a crowd's recorded path."""
SHORTEST_STEP = 1e-13
"""A lane whose steps shrink below this has met a singularity, or has left the real numbers."""

Task = Literal["dopri8", "tsit5", "yoshida", "rk4", "record", "pass"]
"""A solver; or `record`, which gives a stretch of a crowd's path, or `pass`, which moves probes past one."""


class Shape(NamedTuple):
    """All that a program depends on, but for the tape of a compiled law."""

    task: Task
    lanes: int
    variables: int
    inputs: int
    crowd: int = 0
    """In a crowd, the lanes of one experiment. They share their steps."""
    slopes: int = 0
    registers: int = 0
    """With `instructions`, the room for a law that is data. It is 0 for one that is compiled."""
    instructions: int = 0
    blocks: int = 1
    """In one call. A GPU takes many."""

    @property
    def table(self) -> tuple[int, int, int, int]:
        return self.blocks, HEAD + self.variables + STOPS + self.inputs, 1 + self.slopes, self.lanes


class Settings(NamedTuple):
    """The numbers that all lanes of a call share."""

    tolerance: Any = 0.0
    most_steps: Any = 0.0
    """In this call. Other threads, and Ctrl-C, get their turn between calls."""
    fewest_busy: Any = 1.0
    """The call ends when fewer lanes are busy, so that the rest can be packed into full blocks."""
    until: Any = float("inf")
    sources: Any = 0.0
    first_probe: Any = 0.0
    bodies: Any = 0.0
    zero: Any = -0.0


def between(before: Any, after: Any, t: Any) -> tuple[Any, Any]:
    """Positions and velocities at t, from the quintic through two steps of a recorded path.

    Each step holds t, x, y, vx, vy, ax and ay. This serves NumPy and JAX alike.
    """
    h = after[0] - before[0]
    u = (t - before[0]) / h
    x = before[1:3]
    v = h * before[3:5]
    a = h * h / 2 * before[5:]
    # What the parabola from the step before leaves unexplained at the step after.
    dx = after[1:3] - x - v - a
    dv = h * after[3:5] - v - 2 * a
    da = h * h / 2 * after[5:] - a
    c3 = 10 * dx - 4 * dv + da
    c4 = 7 * dv - 15 * dx - 2 * da
    c5 = 6 * dx - 3 * dv + da
    position = x + u * (v + u * (a + u * (c3 + u * (c4 + u * c5))))
    velocity = (v + u * (2 * a + u * (3 * c3 + u * (4 * c4 + u * 5 * c5)))) / h
    return position, velocity
