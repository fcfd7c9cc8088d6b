"""Fixed-step solvers for diffrax. The state is (x, v), and `terms.vf` gives (v, a).

diffrax's time counts steps, so that it is exact however long the run is. `length` is that of one step.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import diffrax

from discoverlab.physics.runge_kutta import runge_kutta_step
from discoverlab.physics.terms import Array

State = tuple[Array, Array]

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
