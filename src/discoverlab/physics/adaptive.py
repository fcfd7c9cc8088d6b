"""Integrates scenes under the smooth force, with error-controlled steps that end on the times asked for.

Each scene takes its own steps, so its result does not depend on the others, and it fails alone.

Probes pull nothing. So a crowd of sources is integrated once, in stretches that are kept, and the probes of
every scene with that crowd then move past it. Between its steps it is read from quintic splines.
"""

import threading
from collections.abc import Sequence
from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from discoverlab.physics.forces import scene_accelerations
from discoverlab.physics.law import Scene
from discoverlab.physics.layout import QUANTITIES, System, tabulate
from discoverlab.physics.program import Program, compile_program, floats
from discoverlab.physics.terms import Array

STOPS = 101
"""The most times of one scene, and the end of a stretch."""
STRETCH = 256
"""The steps that are tried in one stretch of a crowd's motion."""
FIRST_STEP = 0.01
KEPT_STRETCHES = 128

Stretch = tuple[np.ndarray, np.ndarray]
"""The times of a crowd's steps, padded with infinity, and at each its x, y, vx, vy, ax and ay × bodies."""


def resolve(
    system: System,
    scenes: Sequence[Scene],
    times: Sequence[Sequence[float]],
    tolerance: float,
    max_steps: int,
) -> list[np.ndarray | None]:
    """For each scene, (x, y, vx, vy) at each of its sorted times since release: times × bodies × 4.

    None stands for a scene that `max_steps` steps, rejected ones included, do not resolve to the tolerance.
    """
    order = list(dict.fromkeys((*system.held, *system.sources, *range(system.bodies))))
    back, paths = np.argsort(order), []
    with jax.enable_x64(True):  # for this thread only
        resolver = _resolver(system, jax.default_backend())
        for table, wanted in zip(tabulate(scenes)[:, :, order], times, strict=True):
            path = resolver.path(table, np.array(wanted, dtype=float), tolerance, max_steps)
            paths.append(path.swapaxes(1, 2)[:, back] if np.isfinite(path).all() else None)
    return paths


class _Resolver:
    """Its tables have the held bodies first, then the other sources, then the rest."""

    def __init__(self, system: System, platform: str) -> None:
        self._system, self._platform = system, platform
        self._sources = len({*system.held, *system.sources})
        self._crowded = bool(system.probes) and self._sources > 2 and not system.held
        self._programs: dict[str, Program] = {}
        self._compiling = threading.Lock()
        self._stretch = lru_cache(maxsize=KEPT_STRETCHES)(self._integrate_stretch)

    def path(self, table: np.ndarray, times: np.ndarray, tolerance: float, max_steps: int) -> np.ndarray:
        """Times × 4 × bodies, with NaN if the steps ran out."""
        if not self._crowded:
            return self._visit(table, 0.0, times, np.array([tolerance, FIRST_STEP, max_steps]))[0]
        table, control, rows = table.copy(), np.array([tolerance, FIRST_STEP, max_steps]), []
        crowd, start, step = table[:, : self._sources].copy(), 0.0, FIRST_STEP
        for _ in range(max_steps // STRETCH):
            stretch, last, step = self._stretch(crowd.tobytes(), start, step, tolerance)
            end = min(stretch[0][last], times[-1])
            now, times = times[times <= end], times[times > end]
            saved, control = self._visit(table, start, np.append(now, end), control, stretch)
            rows.append(saved[:-1])
            if not times.size:
                return np.concatenate(rows)
            if not last or not np.isfinite(saved).all():
                break
            table[:4], crowd[:4], start = saved[-1], stretch[1][last, :4], end
        return np.array(np.nan)

    def _visit(
        self,
        table: np.ndarray,
        start: float,
        times: np.ndarray,
        control: np.ndarray,
        crowd: Stretch | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """`control` is the tolerance, the next step, and how many steps are left. It comes back updated."""
        stops = np.zeros(STOPS + 1)
        stops[0], stops[1 : len(times) + 1] = start, times
        saved, control = self._run("scene", table, stops, np.int64(len(times)), control, crowd)
        return np.asarray(saved)[: len(times)], np.asarray(control)

    def _integrate_stretch(
        self, crowd: bytes, start: float, step: float, tolerance: float
    ) -> tuple[Stretch, int, float]:
        """With the index of its last step, and the step to try next. No time that is asked for shapes it."""
        table = np.frombuffer(crowd).reshape(QUANTITIES, -1)
        times, states, after = self._run("crowd", table, np.array([start, step, tolerance]))
        return (np.asarray(times), np.asarray(states)), int(np.isfinite(times).sum()) - 1, float(after)

    def _run(self, name: str, table: np.ndarray, *arguments: object) -> Array:
        with self._compiling:
            if name not in self._programs:
                self._programs[name] = self._compile(name, table, arguments)
        return self._programs[name](table, *arguments)

    def _compile(self, name: str, table: np.ndarray, arguments: tuple[object, ...]) -> Program:
        system = self._system
        given = self._sources if self._crowded and name == "scene" else len(system.held)
        accelerate = partial(scene_accelerations, system.law, given, self._sources)
        run = (
            partial(_visit_stops, accelerate, given)
            if name == "scene"
            else partial(_record_steps, accelerate)
        )
        shapes = jax.tree.map(
            lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), (table, *arguments)
        )
        free = floats(2, table.shape[1] - given)
        identity = (
            f"adaptive {name} {shapes}",
            accelerate,
            (shapes[0], floats(2, given), floats(), free, free),
        )
        return compile_program(run, shapes, self._platform, None if system.private else identity)


_resolver = lru_cache(maxsize=256)(_Resolver)


def _visit_stops(
    accelerate: Program, given: int, table: Array, stops: Array, count: Array, control: Array, crowd: Array
) -> tuple[Array, Array]:
    """STOPS × 4 × bodies, and the control. The first `given` bodies are held, or are read from `crowd`."""
    # diffrax is slow to import, and only compiling needs it.
    from discoverlab.physics.integrators import integrate_adaptively

    def others(t: Array) -> Array:
        return table[:4, :given] if crowd is None else _between_steps(crowd[0], crowd[1], t)

    def visit(index: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        state, control, saved = carry
        state, control = integrate_adaptively(
            lambda t, x, v: accelerate(table, others(t)[:2], t, x, v),
            state,
            stops[index],
            stops[index + 1],
            control,
        )
        row = jnp.hstack([others(stops[index + 1]), state])
        return state, control, lax.dynamic_update_index_in_dim(saved, row, index, 0)

    start = table[:4, given:], control, jnp.zeros((STOPS, 4, table.shape[1]))
    _, control, saved = lax.fori_loop(0, count, visit, start)
    return saved, control


def _record_steps(accelerate: Program, table: Array, start: Array) -> tuple[Array, Array, Array]:
    """A stretch, and the step to try next. `start` is its time, its first step and the tolerance."""
    from discoverlab.physics.integrators import record_steps

    pull = partial(accelerate, table, table[:2, :0])
    times, states, step = record_steps(pull, table[:4], start[0], start[1], start[2], STRETCH)
    pulls = lax.map(lambda each: pull(each[0], each[1][:2], each[1][2:]), (times, states))
    return times, jnp.concatenate([states, pulls], axis=1), step


def _between_steps(times: Array, states: Array, t: Array) -> Array:
    """(x, y, vx, vy) × bodies, from the quintic that has each body's x, v and a at the steps around t."""
    index = jnp.maximum(jnp.searchsorted(times, t, method="scan_unrolled") - 1, 0)
    (before, after), (start, end) = (lax.dynamic_slice_in_dim(array, index, 2) for array in (states, times))
    h = end - start
    u = (t - start) / h
    x, v, a = before[:2], h * before[2:4], h * h / 2 * before[4:]
    # What the parabola from the step before leaves unexplained at the step after.
    dx, dv, da = after[:2] - x - v - a, h * after[2:4] - v - 2 * a, h * h / 2 * after[4:] - a
    c3, c4, c5 = 10 * dx - 4 * dv + da, 7 * dv - 15 * dx - 2 * da, 6 * dx - 3 * dv + da
    position = x + u * (v + u * (a + u * (c3 + u * (c4 + u * c5))))
    return jnp.vstack([position, (v + u * (2 * a + u * (3 * c3 + u * (4 * c4 + u * 5 * c5)))) / h])
