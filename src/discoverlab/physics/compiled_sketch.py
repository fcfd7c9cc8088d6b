"""`sketch` as one compiled program, whatever the law and the bodies.

The bodies of many scenes lie side by side in the slots of a block, and each slot lists the slots that pull
it. So scenes can share their sources, and a body that pulls nothing and is not asked for is left out.
"""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from discoverlab.physics.caching import shared_cache
from discoverlab.physics.interpreter import Vocabulary, compile_for, decode, encode
from discoverlab.physics.law import Law, Scene, pull_per_distance, respond
from discoverlab.physics.program import Program, floats, whole_numbers
from discoverlab.physics.terms import Array, Body

SLOTS = 64
STEPS = 200
"""In one call."""
State = tuple[Array, ...]


def compiled_sketch(
    law: Law, scenes: Scene, rows: Sequence[int], step: float, ends: np.ndarray, substeps: int, smooth: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Times × (x, y, vx, vy) × slots, and the slot of each of `rows` in each scene.

    A scene's times after its own end hold anything.
    """
    table = np.empty((8, *scenes.strengths.shape))
    table[:2], table[2:4], table[4], table[5] = scenes[:4]
    table[6], table[7] = scenes.start_time, scenes.free
    sources = np.flatnonzero(scenes.strengths.any(axis=1)).tolist()
    kept = list(dict.fromkeys([*sources, *rows]))
    table, width = table[:, kept], SLOTS * -(-len(kept) // SLOTS)
    slots = _place(table, len(sources), ends, width)
    blocks = int(slots.max()) // width + 1
    bodies, lengths = np.zeros((8, blocks * width)), np.zeros(blocks, int)
    pullers, strengths = (
        np.zeros((len(sources), blocks * width), "int32"),
        np.zeros((len(sources), blocks * width)),
    )
    bodies[:, slots] = table
    pullers[:, slots], strengths[:, slots] = (
        slots[: len(sources), None] % width,
        table[4, : len(sources), None],
    )
    np.maximum.at(lengths, slots[0] // width, ends)

    states = np.zeros((int(ends.max()) + 1, 4, blocks * width))
    states[0] = bodies[:4]
    vocabulary, terms = encode(law)
    pulled_by, weights = np.zeros((width, width), "int32"), np.zeros((width, width))
    with jax.enable_x64(True):
        program = _program(vocabulary, width, smooth)
        for block, length in enumerate(lengths.tolist()):
            here = slice(block * width, (block + 1) * width)
            pulled_by[: len(sources)], weights[: len(sources)] = pullers[:, here], strengths[:, here]
            for done in range(0, length, STEPS):
                now, bodies[:4, here] = min(length - done, STEPS), states[done, :, here]
                counts = np.array([len(sources), done, now, substeps, step / substeps])
                saved = program(terms, bodies[:, here].copy(), pulled_by, weights, counts)
                states[done + 1 : done + now + 1, :, here] = np.asarray(saved)[:now]
    return states, slots[[kept.index(row) for row in rows]]


def _place(table: np.ndarray, sources: int, ends: np.ndarray, width: int) -> np.ndarray:
    """Each body's slot: bodies × scenes. Scenes whose sources move alike have one copy of them in a block."""
    others, scenes = table.shape[1] - sources, table.shape[2]
    shared = table[:, :sources] if table[7, :sources].any() else table[:4, :sources]
    keys = [column.tobytes() for column in shared.reshape(-1, scenes).T.copy()]
    groups: dict[bytes, list[int]] = {}
    for scene in np.argsort(ends, kind="stable").tolist():  # all in a block wait for the longest
        groups.setdefault(keys[scene], []).append(scene)
    first_source, first_other, free = [0] * scenes, [0] * scenes, 0
    for group in groups.values():
        room = 0
        for scene in group:
            if room < others or scene == group[0]:
                if -free % width < sources + others:
                    free += -free % width
                start, free = free, free + sources
            first_source[scene], first_other[scene] = start, free
            free += others
            room = -free % width
    return np.vstack(
        [np.add.outer(range(sources), first_source), np.add.outer(range(others), first_other)]
    ).astype(int)


@shared_cache(64)
def _program(vocabulary: Vocabulary, width: int, smooth: bool) -> Program:
    pairs = whole_numbers(width, width), floats(width, width)
    arguments = floats(*vocabulary.shape), floats(8, width), *pairs, floats(5)
    run = partial(_integrate, vocabulary, smooth)
    return compile_for(vocabulary, f"sketch {smooth}", run, arguments, private=True)


def _integrate(
    vocabulary: Vocabulary,
    smooth: bool,
    terms: Array,
    bodies: Array,
    pullers: Array,
    strengths: Array,
    counts: Array,
) -> Array:
    """STEPS × 4 × slots. `counts` are the sources, the steps done and to do, the substeps and their size."""
    law, h = decode(vocabulary, terms), counts[4]
    sources, done, steps, substeps = counts[:4].astype("int32")
    row = partial(lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)

    def rates(n: Array, state: State) -> State:
        t, (x, y, vx, vy) = bodies[6] + n * h, state

        def add_source(index: Array, total: State) -> State:
            dx, dy = (
                each.at[row(pullers, index)].get(mode="promise_in_bounds", wrap_negative_indices=False) - each
                for each in (x, y)
            )
            size = row(strengths, index) * pull_per_distance(jnp, law, t, x, y, dx, dy, smooth)
            return total[0] + size * dx, total[1] + size * dy

        pull = lax.fori_loop(np.int32(0), sources, add_source, (jnp.zeros_like(x), jnp.zeros_like(x)))
        ax, ay = respond(jnp, law, Body(t, x, y, vx, vy, bodies[5]), *pull)
        return vx, vy, bodies[7] * ax, bodies[7] * ay

    def advance(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, saved = _runge_kutta_step(rates, done * substeps + index, carry[0], h), carry[1]
        for place, each in enumerate(state):
            start = lax.div(index, substeps), np.int32(place), np.int32(0)
            saved = lax.dynamic_update_slice(saved, each[None, None], start, allow_negative_indices=False)
        return state, saved

    start = tuple(bodies[:4]), jnp.zeros((STEPS, *bodies[:4].shape))
    return lax.fori_loop(np.int32(0), steps * substeps, advance, start)[1]


def _runge_kutta_step(rates: Callable[[Array, State], State], n: Array, state: State, h: Array) -> State:
    """As a loop over its stages, so that the law is compiled once and not four times."""
    shares, weights = jnp.array([0, 0.5, 0.5, 1]), jnp.array([1.0, 2, 2, 1])

    def plus(first: State, factor: Array, second: State) -> State:
        return tuple(a + factor * b for a, b in zip(first, second, strict=True))

    def stage(index: Array, carry: tuple[State, State]) -> tuple[State, State]:
        slope = rates(n + shares[index], plus(state, shares[index] * h, carry[0]))
        return slope, plus(carry[1], weights[index], slope)

    zeros = tuple(map(jnp.zeros_like, state))
    return plus(state, h / 6, lax.fori_loop(0, 4, stage, (zeros, zeros))[1])
