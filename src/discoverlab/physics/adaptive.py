"""Integrates scenes under the smooth force, with error-controlled steps that end on the times asked for.

Each scene takes its own steps, so its result does not depend on the others, and it fails alone. Its law is
data, so scenes of different worlds share a call. Such steps suit no GPU, and always run on the CPU.

Probes pull nothing. So a crowd of sources is integrated once, in stretches that are kept, and the probes of
every scene with that crowd then move past it. Between its steps it is read from quintic splines.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from discoverlab.physics.caching import shared_cache
from discoverlab.physics.forces import scene_accelerations
from discoverlab.physics.interpreter import Vocabulary, compile_for, decode, encode
from discoverlab.physics.law import Law, Scene
from discoverlab.physics.layout import QUANTITIES, System, tabulate
from discoverlab.physics.program import Program, floats, whole_numbers
from discoverlab.physics.terms import Array

SCENES = 16
"""In one call."""
STOPS = 128
"""The times of all those scenes. It must hold the most that one has, and the end of a stretch."""
STRETCH = 256
"""The steps that are tried in one stretch of a crowd's motion."""
FIRST_STEP = 0.01
KEPT_STRETCHES = 256

Stretch = tuple[np.ndarray, np.ndarray]
"""The times of a crowd's steps, padded with infinity, and at each its x, y, vx, vy, ax and ay × bodies."""


class Structure(NamedTuple):
    """All that a program depends on. Its tables have the held bodies first, then the other sources."""

    vocabulary: Vocabulary
    bodies: int
    held: int
    sources: int
    crowded: bool
    private: bool

    @property
    def given(self) -> int:
        """How many bodies a scene's own steps do not move."""
        return self.sources if self.crowded else self.held


def structure_of(system: System) -> Structure:
    vocabulary, sources = encode(system.law).vocabulary, len({*system.held, *system.sources})
    crowded = bool(system.probes) and sources > 2 and not system.held
    private = system.private and vocabulary.holds_constants
    return Structure(vocabulary, system.bodies, len(system.held), sources, crowded, private)


def resolve(
    system: System,
    scenes: Sequence[Scene],
    times: Sequence[Sequence[float]],
    tolerance: float,
    max_steps: int,
    laws: Sequence[Law] | None = None,
) -> list[np.ndarray | None]:
    """For each scene, (x, y, vx, vy) at each of its sorted times since release: times × bodies × 4.

    None stands for a scene that `max_steps` steps, rejected ones included, do not resolve to the tolerance.
    With `laws`, each scene has its own, of the same vocabulary as the system's.
    """
    order = list(dict.fromkeys((*system.held, *system.sources, *range(system.bodies))))
    structure, tables, back = structure_of(system), tabulate(scenes)[:, :, order], np.argsort(order)
    encoded = [encode(law).table for law in laws] if laws else [encode(system.law).table] * len(scenes)
    control, paths = np.array([tolerance, FIRST_STEP, max_steps]), []
    with jax.enable_x64(True):  # for this thread only
        if structure.crowded:
            paths = [
                _pass_crowd(structure, *each, control) for each in zip(encoded, tables, times, strict=True)
            ]
        else:
            for part in _calls([len(each) for each in times]):
                paths += _visit(structure, encoded[part], tables[part], 0.0, times[part], control)[0]
    return [path.swapaxes(1, 2)[:, back] if np.isfinite(path).all() else None for path in paths]


def _calls(counts: Sequence[int]) -> Iterator[slice]:
    first = stops = 0
    for index, count in enumerate(counts):
        if index - first == SCENES or stops + count > STOPS:
            yield slice(first, index)
            first, stops = index, 0
        stops += count
    yield slice(first, len(counts))


def _visit(
    structure: Structure,
    laws: Sequence[np.ndarray],
    tables: np.ndarray,
    start: float,
    times: Sequence[Sequence[float]],
    control: np.ndarray,
    crowd: Stretch | None = None,
) -> tuple[list[np.ndarray], Array]:
    """Each scene's times × 4 × bodies, with NaN if its steps ran out, and the last scene's control.

    `control` is the tolerance, the next step, and how many steps are left.
    """
    all_laws, all_tables = np.zeros((SCENES, *laws[0].shape)), np.zeros((SCENES, *tables[0].shape))
    all_laws[: len(laws)], all_tables[: len(laws)] = laws, tables
    stops, bounds, end = np.full(STOPS + 1, start), np.zeros(SCENES + 2, "int32"), 0
    for index, wanted in enumerate(times, 1):
        stops[end : end + len(wanted)] = wanted
        bounds[index] = end = end + len(wanted)
    bounds[-1] = len(times)
    saved, control = _scene_program(structure)(all_laws, all_tables, stops, bounds, control, crowd)
    return np.split(np.asarray(saved)[:end], bounds[1 : len(times)]), control


def _pass_crowd(
    structure: Structure, law: np.ndarray, table: np.ndarray, wanted: Sequence[float], control: np.ndarray
) -> np.ndarray:
    table, times, rows = table.copy(), np.array(wanted, dtype=float), []
    crowd, start, step = table[:, : structure.sources].copy(), 0.0, FIRST_STEP
    tolerance, _, max_steps = control.tolist()
    for _ in range(int(max_steps) // STRETCH):
        stretch, last, step = _stretch(structure, law.tobytes(), crowd.tobytes(), start, step, tolerance)
        end = min(stretch[0][last], times[-1])
        now, times = times[times <= end], times[times > end]
        [saved], control = _visit(structure, [law], table[None], start, [[*now, end]], control, stretch)
        rows.append(saved[:-1])
        if not times.size:
            return np.concatenate(rows)
        if not last or not np.isfinite(saved).all():
            break
        table[:4], crowd[:4], start = saved[-1], stretch[1][last, :4], end
    return np.array(np.nan)


@shared_cache(KEPT_STRETCHES)
def _stretch(
    structure: Structure, law: bytes, crowd: bytes, start: float, step: float, tolerance: float
) -> tuple[Stretch, int, float]:
    """With the index of its last step, and the step to try next. No time that is asked for shapes it."""
    times, states, after = _crowd_program(structure.vocabulary, structure.sources, structure.private)(
        np.frombuffer(law).reshape(structure.vocabulary.shape),
        np.frombuffer(crowd).reshape(QUANTITIES, -1),
        np.array([start, step, tolerance]),
    )
    return (np.asarray(times), np.asarray(states)), int(np.isfinite(times).sum()) - 1, float(after)


@shared_cache(64)
def _scene_program(structure: Structure) -> Program:
    vocabulary, bodies, held, sources, crowded, private = structure
    scenes = floats(SCENES, *vocabulary.shape), floats(SCENES, QUANTITIES, bodies)
    crowd = (floats(STRETCH + 1), floats(STRETCH + 1, 6, sources)) if crowded else None
    arguments = (*scenes, floats(STOPS + 1), whole_numbers(SCENES + 2), floats(3), crowd)
    run = partial(_visit_scenes, structure)
    return compile_for(vocabulary, f"adaptive scenes {held} {sources}", run, arguments, private)


@shared_cache(64)
def _crowd_program(vocabulary: Vocabulary, sources: int, private: bool) -> Program:
    arguments = floats(*vocabulary.shape), floats(QUANTITIES, sources), floats(3)
    return compile_for(vocabulary, "adaptive crowd", partial(_record_steps, vocabulary), arguments, private)


def _visit_scenes(
    structure: Structure, laws: Array, tables: Array, stops: Array, bounds: Array, first: Array, crowd: Array
) -> tuple[Array, Array]:
    """STOPS × 4 × bodies, and the last control. The given bodies are held, or are read from `crowd`.

    The last stop is the time of the tables. The last bound is the number of scenes, and the others say where
    each scene's stops begin and end.
    """
    # diffrax is slow to import, and only compiling needs it.
    from discoverlab.physics.integrators import integrate_adaptively

    given = structure.given

    def visit_scene(scene: Array, outer: tuple[Array, Array]) -> tuple[Array, Array]:
        table, law = tables[scene], decode(structure.vocabulary, laws[scene])

        def others(t: Array) -> Array:
            return table[:4, :given] if crowd is None else _between_steps(crowd[0], crowd[1], t)

        def accelerate(t: Array, x: Array, v: Array) -> Array:
            return scene_accelerations(law, given, structure.sources, table, others(t)[:2], t, x, v)

        def visit(index: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            saved, control, state, now = carry
            state, control = integrate_adaptively(accelerate, state, now, stops[index], control)
            row = jnp.hstack([others(stops[index]), state])
            return lax.dynamic_update_index_in_dim(saved, row, index, 0), control, state, stops[index]

        start = outer[0], first, table[:4, given:], stops[-1]
        return lax.fori_loop(bounds[scene], bounds[scene + 1], visit, start)[:2]

    return lax.fori_loop(
        np.int32(0), bounds[-1], visit_scene, (jnp.zeros((STOPS, 4, structure.bodies)), first)
    )


def _record_steps(
    vocabulary: Vocabulary, law: Array, table: Array, start: Array
) -> tuple[Array, Array, Array]:
    """A stretch, and the step to try next. `start` is its time, its first step and the tolerance."""
    from discoverlab.physics.integrators import record_steps

    pull = partial(scene_accelerations, decode(vocabulary, law), 0, table.shape[1], table, table[:2, :0])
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
