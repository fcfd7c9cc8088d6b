"""The mathematics of the integrators, through the compiled path."""

import numpy as np
import pytest

from discoverlab.physics.factors import Oscillation
from discoverlab.physics.fields import Drag, Gyration
from discoverlab.physics.kernels import Poisson, Power
from discoverlab.physics.law import SOFTENING, Scene
from discoverlab.physics.layout import System
from discoverlab.physics.solve import solve

MASSES = np.array([3.0, 5.0, 8.0])
START = np.array([[2.0, 0.0, 0.1, 0.9], [-1.0, 2.0, -0.8, -0.3], [-0.5, -2.0, 0.6, -0.2]])
THREE = System((Poisson(),), "yoshida", 0.005, 3, sources=(0, 1, 2))


def path(system, state, steps):
    scene = Scene(state[:, :2], state[:, 2:], MASSES, np.ones(3), np.ones(3), 0.0)
    return solve(system, [scene], [steps])[0]


@pytest.mark.parametrize(("integrator", "fields"), [("yoshida", ()), ("rk4", (Drag(rate=0.3),))])
def test_the_order_is_four_under_a_force_that_changes_with_time(integrator, fields):
    law = (Poisson(), Oscillation(mean=1, amplitude=2, period=1.5), *fields)
    coarse, middle, fine = (
        path(System(law, integrator, 1 / n, 3, (0, 1, 2)), START, [n]) for n in (25, 50, 100)
    )
    assert np.log2(abs(coarse - middle).max() / abs(middle - fine).max()) == pytest.approx(4, abs=0.15)


def test_reversed_velocities_retrace_the_path():
    reverse = np.array([1, 1, -1, -1])
    [there] = path(THREE, START, [2000])
    [back] = path(THREE, there * reverse, [2000])
    assert abs(there - START).max() > 1
    np.testing.assert_allclose(back * reverse, START, rtol=0, atol=1e-10)


def test_momentum_angular_momentum_and_energy_are_conserved():
    x, y, vx, vy = path(THREE, START, list(range(0, 4001, 20))).transpose(2, 0, 1)
    for kept in (vx @ MASSES, vy @ MASSES, (x * vy - y * vx) @ MASSES):
        assert np.ptp(kept) < 1e-11
    i, j = np.triu_indices(3, 1)
    potential = np.arcsinh(np.hypot(x[:, i] - x[:, j], y[:, i] - y[:, j]) / SOFTENING) / (2 * np.pi)
    kinetic = (vx**2 + vy**2) @ MASSES / 2
    assert np.ptp(kinetic + potential @ (MASSES[i] * MASSES[j])) < 1e-6 * np.ptp(kinetic)


def test_drag_and_gyration_give_the_exact_spiral():
    system = System((Drag(rate=0.2), Gyration(rate=1.5)), "rk4", 0.005, 3, (0, 1, 2))
    [end], rate = path(system, START, [1000]), -0.2 + 1.5j
    x, v = START.view(complex).T
    exact = np.stack([x + v * np.expm1(5 * rate) / rate, v * np.exp(5 * rate)], axis=1)
    np.testing.assert_allclose(end, exact.view(float), rtol=0, atol=1e-9)


@pytest.mark.parametrize("exponent", [-2, -1.5, -0.5, 0, 0.5, 1, 1.37, 1.5, 2, 7.5])
def test_every_kind_of_exponent_is_a_power(exponent):
    r = np.geomspace(0.05, 100, 9)
    np.testing.assert_allclose(
        Power(strength=3, exponent=exponent).apply(np, r), 3 * r**-exponent, rtol=1e-14
    )
