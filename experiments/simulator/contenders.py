"""The simulators that are compared.

Each takes a batch and gives a function to time, whose result `positions` can read. Only the product's
interfaces check and convert their input inside that function.
"""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from cases import CASES, SOFTENING, STEP, TIMES


def positions(results):
    """Experiments × times × bodies × 2, from the product's outputs or from arrays of (x, y, ...)."""

    def read(result):
        if not isinstance(result, dict):
            return np.asarray(result)[..., :2]
        return result["positions"] if "positions" in result else np.stack([result["pos1"], result["pos2"]], 1)

    return np.array([read(result) for result in results])


def in_process(batch):
    from discoverlab import simulate

    return lambda: simulate(batch.world, batch.experiments)


def kernels(batch):
    from discoverlab.physics.solve import solve

    return lambda: solve(batch.case.system, batch.scenes, batch.steps)


def c_loop(batch, finer=1):
    function, tables, steps = _c_function(batch.world), _tables(batch), finer * np.array(batch.steps, "long")

    def run():
        saved = np.empty((*steps.shape, 4, tables.shape[2]))
        function(*steps.shape, STEP / finer, tables.ctypes.data, steps.ctypes.data, saved.ctypes.data)
        return saved.swapaxes(2, 3)

    return run


@cache
def _c_function(world):
    from discoverlab.physics.bessel import _coefficients

    case, system = CASES[world], CASES[world].system
    macros = {"BODIES": system.bodies, "SOURCES": len(system.sources), "HELD": len(system.held)}
    macros |= {"KERNEL": case.c_kernel, "EXPANSION": case.expansion, "SOFTENING": SOFTENING}
    for name, values in zip(("K1_I1", "K1_REGULAR", "K1_TAIL"), _coefficients(), strict=True):
        macros[name] = ",".join(map(repr, values))
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-shared", "-fPIC", *(f"-D{key}={v}" for key, v in macros.items())]
        subprocess.run(
            ["cc", *flags, Path(__file__).with_name("loop.c"), "-o", f"{folder}/loop.so", "-lm"], check=True
        )
        function = ctypes.CDLL(f"{folder}/loop.so").simulate
    function.argtypes, function.restype = (
        [ctypes.c_long] * 2 + [ctypes.c_double] + [ctypes.c_void_p] * 3,
        None,
    )
    return function


def scan(batch):
    import jax

    function, tables, steps = _scan_function(batch.world), _tables(batch), np.array(batch.steps)

    def run():
        with jax.enable_x64(True):
            return np.asarray(function(tables, steps, int(steps.max()))).swapaxes(2, 3)

    return run


@cache
def _scan_function(world):
    """One `lax.scan` over the steps, under `vmap`. A step is saved in the row of the next reading."""
    import jax
    import jax.numpy as jnp

    w = 1 / (2 - 2 ** (1 / 3))

    def one(table, steps, length):
        def step(carry, n):
            x, v, saved = carry
            for drift, kick in ((w / 2, w), ((1 - w) / 2, 1 - 2 * w), ((1 - w) / 2, w)):
                x = x + drift * STEP * v
                v = v + kick * STEP * _accelerations(jnp, CASES[world], table, x)
            x = x + w / 2 * STEP * v
            return (x, v, saved.at[jnp.sum(steps < n)].set(jnp.vstack([x, v]))), None

        start = table[:2], table[2:4], jnp.zeros((TIMES, *table[:4].shape))
        saved = jax.lax.scan(step, start, jnp.arange(1, length + 1))[0][2]
        return saved[jnp.searchsorted(steps, steps)]

    return jax.jit(jax.vmap(one, (0, 0, None)), static_argnums=2)


def dop853(batch):
    from scipy.integrate import solve_ivp

    def one(table, steps):
        def derivative(_, state):
            x, v = state.reshape(2, 2, -1)
            return np.concatenate([v, _accelerations(np, batch.case, table, x)]).ravel()

        times, repeats = np.unique(STEP * np.array(steps), return_inverse=True)
        path = solve_ivp(
            derivative, (0, times[-1]), table[:4].ravel(), "DOP853", times, rtol=1e-10, atol=1e-10
        )
        return path.y.reshape(4, -1, len(times)).T[repeats]

    tables = _tables(batch)
    return lambda: [one(*each) for each in zip(tables, batch.steps, strict=True)]


def ias15(batch):
    """REBOUND, for the inverse-square law. Its softening has another form, matched here to first order."""
    import rebound

    def one(scene, steps):
        simulation, path = rebound.Simulation(), []
        simulation.softening = SOFTENING * (2 / 3) ** 0.5
        (x, y), (vx, vy) = scene.positions[1], scene.velocities[1]
        simulation.add(m=scene.strengths[0] * scene.responses[1])
        simulation.add(x=x, y=y, vx=vx, vy=vy)
        source, body = simulation.particles[0], simulation.particles[1]
        for step in steps:
            simulation.integrate(step * STEP)
            path.append([(source.x, source.y, source.vx, source.vy), (body.x, body.y, body.vx, body.vy)])
        return path

    return lambda: [one(*each) for each in zip(batch.scenes, batch.steps, strict=True)]


def _accelerations(xp, case, table, x):
    sources = len(case.system.sources)
    offset = x[:, :sources, None] - x[:, None]
    squared = offset[0] ** 2 + offset[1] ** 2
    # The maximum changes no value, but keeps XLA from choosing a slow reciprocal root, as in the product.
    r = (
        xp.sqrt(squared + SOFTENING**2)
        if xp is np
        else xp.maximum(xp.sqrt(squared + SOFTENING**2), SOFTENING)
    )
    size = table[4, :sources, None] * case.kernel(xp, r) / xp.maximum(xp.sqrt(squared), 1e-100)
    pull = table[5] * (size * offset).sum(axis=1)
    return pull + case.expansion * x if case.expansion else pull


def _tables(batch):
    return np.array([[*s.positions.T, *s.velocities.T, s.strengths, s.responses] for s in batch.scenes])
