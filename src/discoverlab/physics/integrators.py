"""The solvers, in diffrax: two with a fixed step, and one whose steps are controlled by their error.

With a fixed step the state is (x, v), and `terms.vf` gives (v, a). diffrax's time then counts steps, so that
it is exact however long the run is. `length` is that of one step.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import diffrax
import jax.numpy as jnp

from discoverlab.physics.runge_kutta import runge_kutta_step
from discoverlab.physics.terms import Array

State = tuple[Array, Array]

LONGEST_STEP = 1.0
"""So that a body in free flight cannot step over a force of short range."""
_W = 1 / (2 - 2 ** (1 / 3))
_DRIFTS = (_W / 2, (1 - _W) / 2, (1 - _W) / 2, _W / 2)
_KICKS = (_W, 1 - 2 * _W, _W)


class _FourthOrder(diffrax.AbstractSolver):
    term_structure: ClassVar = diffrax.ODETerm
    interpolation_cls: ClassVar = diffrax.LocalLinearInterpolation

    length: float

    def advance(self, accelerate: Any, n: Array, x: Array, v: Array) -> State:
        raise NotImplementedError

    def order(self, terms: Any) -> int:
        return 4

    def init(self, terms: Any, t0: Any, t1: Any, y0: State, args: Any) -> None:
        return None

    def func(self, terms: Any, t0: Any, y0: State, args: Any) -> Any:
        return terms.vf(t0, y0, args)

    def step(
        self, terms: Any, t0: Any, t1: Any, y0: State, args: Any, solver_state: Any, made_jump: Any
    ) -> Any:
        y1 = self.advance(lambda n, x, v: terms.vf(n, (x, v), args)[1], t0, *y0)
        return y1, None, {"y0": y0, "y1": y1}, None, diffrax.RESULTS.successful


class Yoshida(_FourthOrder):
    """Symplectic, in drift-kick-drift order. For forces that do not depend on velocity."""

    def advance(self, accelerate: Any, n: Array, x: Array, v: Array) -> State:
        for drift, kick in zip(_DRIFTS, _KICKS, strict=False):
            x, n = x + drift * self.length * v, n + drift
            v = v + kick * self.length * accelerate(n, x, v)
        return x + _DRIFTS[-1] * self.length * v, v


class RungeKutta(_FourthOrder):
    """The classical scheme, for any force."""

    def advance(self, accelerate: Any, n: Array, x: Array, v: Array) -> State:
        return runge_kutta_step(accelerate, n, x, v, self.length)


SOLVERS: dict[str, type[_FourthOrder]] = {"yoshida": Yoshida, "rk4": RungeKutta}


class WholeSteps(diffrax.AbstractStepSizeController):
    """Steps of exactly 1. Those of `ConstantStepSize` are rounded in a way that depends on the last time."""

    def wrap(self, direction: Any) -> "WholeSteps":
        return self

    def init(self, terms: Any, t0: Any, *_: Any, **__: Any) -> tuple[Any, None]:
        return t0 + 1, None

    def adapt_step_size(self, t0: Any, t1: Any, *_: Any, **__: Any) -> Any:
        return True, t1, t1 + 1, False, None, diffrax.RESULTS.successful


def integrate(
    accelerate: Callable[[Array, Array, Array], Array],
    integrator: str,
    length: float,
    state: State,
    start: Array,
    stop: Array,
) -> State:
    """From step number `start` to `stop`. `accelerate` takes a step number, positions and velocities."""
    # With `dt0`, `SaveAt(ts=...)` or `throw`, diffrax would add checks that call back into Python.
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(lambda n, y, _: (y[1], accelerate(n, *y))),
        SOLVERS[integrator](length),
        t0=start,
        t1=stop,
        dt0=None,
        y0=state,
        stepsize_controller=WholeSteps(),
        adjoint=diffrax.ForwardMode(),
        max_steps=None,
        throw=False,
    )
    x, v = solution.ys
    return x[0], v[0]


class _ErrorControl(diffrax.AbstractStepSizeController):
    """The usual control of a step by its error. Its state is the next step, and how many more may be tried.

    Unlike `PIDController` it carries both from one leg to the next, whose end does not shrink the step.
    """

    tolerance: Array
    step: Array
    left: Array

    def wrap(self, direction: Any) -> "_ErrorControl":
        return self

    def init(self, terms: Any, t0: Any, *_: Any, **__: Any) -> Any:
        return t0 + self.step, (self.step, self.left)

    def adapt_step_size(
        self, t0: Any, t1: Any, y0: Array, y1: Array, args: Any, error: Array, order: Any, state: Any
    ) -> Any:
        planned, left = state
        ratio = jnp.max(abs(error) / (1 + abs(y1))) / self.tolerance
        keep = ratio < 1
        growth = jnp.nan_to_num(jnp.clip(0.8 * ratio ** (-1 / order), 0.2, 4.0), nan=0.2)
        step = jnp.minimum((t1 - t0) * growth, LONGEST_STEP)
        step = jnp.where(keep & (t1 - t0 < 0.99 * planned), jnp.maximum(step, planned), step)
        start = jnp.where(keep, t1, t0)
        result = diffrax.RESULTS.where(
            left > 0, diffrax.RESULTS.successful, diffrax.RESULTS.max_steps_reached
        )
        return keep, start, start + step, False, (step, left - 1), result


def integrate_adaptively(
    accelerate: Callable[[Array, Array, Array], Array],
    state: Array,
    start: Array,
    stop: Array,
    control: Array,
) -> tuple[Array, Array]:
    """The state (x, y, vx, vy) at the time `stop`, or NaN if the steps ran out.

    `control` is the tolerance, the next step, and how many steps are left. It comes back updated.
    """
    saved = diffrax.SaveAt(t1=True, controller_state=True)
    solution = _solve_adaptively(accelerate, state, start, stop, control, saved, None)
    state = jnp.where(solution.result == diffrax.RESULTS.successful, solution.ys[0], jnp.nan)
    return state, jnp.stack([control[0], *solution.controller_state])


def record_steps(
    accelerate: Callable[[Array, Array, Array], Array],
    state: Array,
    start: Array,
    step: Array,
    tolerance: Array,
    tries: int,
) -> tuple[Array, Array, Array]:
    """The times and states at the start and after each kept step, padded with infinity; and the next step."""
    saved = diffrax.SaveAt(t0=True, steps=True, controller_state=True)
    control, never = jnp.stack([tolerance, step, jnp.inf]), start + 2 * tries * LONGEST_STEP
    solution = _solve_adaptively(accelerate, state, start, never, control, saved, tries)
    return solution.ts, solution.ys, solution.controller_state[0]


def _solve_adaptively(
    accelerate: Callable[[Array, Array, Array], Array],
    state: Array,
    start: Array,
    stop: Array,
    control: Array,
    saved: diffrax.SaveAt,
    max_steps: int | None,
) -> Any:
    return diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, y, _: jnp.vstack([y[2:], accelerate(t, y[:2], y[2:])])),
        diffrax.Dopri8(),
        t0=start,
        t1=stop,
        dt0=None,
        y0=state,
        saveat=saved,
        stepsize_controller=_ErrorControl(control[0], control[1], control[2]),
        adjoint=diffrax.ForwardMode(),
        max_steps=max_steps,
        throw=False,
    )
