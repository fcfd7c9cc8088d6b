"""The engine, on equations whose solutions are known."""

import jax
import numpy as np
import pytest

from discoverlab.physics import equations, programs
from discoverlab.physics.equations import Crowd, Equations
from discoverlab.physics.fit import Unknown, fit
from discoverlab.physics.formulas import name
from discoverlab.physics.methods import EXACT, ROUGH, Failure, Fixed
from discoverlab.physics.parsing import parse
from discoverlab.physics.solve import padded, solve

MOTION = ("x", "y", "vx", "vy")
STARTS = {each: name(f"{each}0") for each in MOTION}
MOVING = {"x": name("vx"), "y": name("vy")}
SPIRAL = Equations(STARTS, MOVING | {"vx": parse("a * vx - b * vy"), "vy": parse("a * vy + b * vx")})
THROW = {"x0": 2.0, "y0": 0.0, "vx0": 0.1, "vy0": 0.9}
THREE = {"x0": [2, -1, -0.5], "y0": [0, 2, -2], "vx0": [0.1, -0.8, 0.6], "vy0": [0.9, -0.3, -0.2]}
MASSES = np.array([3.0, 5.0, 8.0])


def one(rate, start=1.0):
    return Equations({"x": start}, {"x": parse(rate)})


def three_bodies(method, times, start=THREE, factor="1"):
    pull = parse(factor) / (2 * np.pi * (equations.dx**2 + equations.dy**2 + 0.05**2))
    rates = MOVING | {"vx": equations.pull_x, "vy": equations.pull_y}
    law = Equations(STARTS, rates, Crowd(pull, name("mass"), sources=3, probes=0))
    inputs = {key: np.array([values], float) for key, values in (start | {"mass": MASSES}).items()}
    return solve(law, inputs, padded([times]), method).states[0]


@pytest.mark.parametrize(("method", "error"), [(EXACT, 1e-9), (ROUGH, 1e-3), (Fixed(0.005, "rk4"), 1e-9)])
def test_drag_and_gyration_give_the_exact_spiral(method, error):
    times = np.array([0, 0, 0.5, *np.linspace(1, 5, 41)])
    states = solve(SPIRAL, THROW | {"a": -0.2, "b": 1.5}, times[None], method).states[0]
    rate, v = -0.2 + 1.5j, 0.1 + 0.9j
    exact = np.stack([2 + v * np.expm1(times * rate) / rate, v * np.exp(times * rate)], axis=1)
    np.testing.assert_allclose(states, exact.view(float), rtol=0, atol=error)


@pytest.mark.parametrize("solver", ["yoshida", "rk4"])
def test_a_fixed_step_has_order_four_under_a_force_that_changes_with_time(solver):
    coarse, middle, fine = (
        three_bodies(Fixed(1 / n, solver), [1], factor="1 + 2 * cos(4 * t)") for n in (25, 50, 100)
    )
    assert np.log2(abs(coarse - middle).max() / abs(middle - fine).max()) == pytest.approx(4, abs=0.15)


def test_reversed_velocities_retrace_yoshidas_path():
    reverse = np.array([[1], [1], [-1], [-1]])
    [there] = three_bodies(Fixed(0.005, "yoshida"), [10])
    [back] = three_bodies(Fixed(0.005, "yoshida"), [10], dict(zip(THREE, there * reverse, strict=True)))
    assert abs(there - list(THREE.values())).max() > 1
    np.testing.assert_allclose(back * reverse, list(THREE.values()), rtol=0, atol=1e-10)


def test_momentum_angular_momentum_and_energy_are_conserved():
    x, y, vx, vy = three_bodies(EXACT, np.linspace(0, 20, 50)).swapaxes(0, 1)
    i, j = np.triu_indices(3, 1)
    potential = np.log((x[:, i] - x[:, j]) ** 2 + (y[:, i] - y[:, j]) ** 2 + 0.05**2) / (4 * np.pi)
    energy = (vx**2 + vy**2) @ MASSES / 2 + potential @ (MASSES[i] * MASSES[j])
    for kept in (vx @ MASSES, vy @ MASSES, (x * vy - y * vx) @ MASSES, energy):
        assert np.ptp(kept) < 1e-6


def test_derivatives_reach_through_the_start_and_come_in_any_number():
    names = [f"k{index}" for index in range(11)]
    law = one(f"-({' + '.join(f'{index} * k{index}' for index in range(11))}) * x / 55", start=parse("s**2"))
    times = np.array([[0.5, 2.0], [1.0, np.inf]])
    found = solve(law, dict.fromkeys(names, 1.0) | {"s": 3.0}, times, slopes_by=[*names, "s", "absent"])
    t = times[np.isfinite(times)][:, None]
    expected = np.hstack([-9 * t * np.arange(11) / 55, np.full_like(t, 6), 0 * t]) * np.exp(-t)
    np.testing.assert_allclose(found.slopes[np.isfinite(times)][:, 0], expected, atol=1e-8)


@pytest.mark.parametrize(
    ("rate", "bad", "cause"),
    [
        ("k * x**2", 5.0, Failure.DIVERGES),
        ("sqrt(1 - k * t)", 5.0, Failure.DIVERGES),
        ("k * x", 1e3, Failure.DIVERGES),
        ("k * (cos(t) - x)", 1e7, Failure.STIFF),
        ("k * (cos(t) - x)", 3e13, Failure.STIFF),
        ("k * (cos(t) - x)", 1e18, Failure.STIFF),
        ("k * cos(k * t)", 1e6, Failure.TOO_MANY_STEPS),
    ],
)
def test_an_experiment_fails_alone_and_with_its_cause(rate, bad, cause):
    found = solve(one(rate), {"k": np.array([0.1, bad, 0.1])}, np.ones((3, 1)))
    alone = solve(one(rate), {"k": 0.1}, np.ones((1, 1)))
    assert found.failures.tolist() == [0, cause, 0]
    assert found.states[[0, 2]].tolist() == alone.states.tolist() * 2


def test_a_stiff_experiment_is_given_up_early_and_a_mildly_stiff_one_is_integrated(monkeypatch):
    calls, call = [], programs.Program.__call__
    monkeypatch.setattr(programs.Program, "__call__", lambda *a, **k: calls.append(1) or call(*a, **k))
    assert solve(one("k * (cos(t) - x)"), {"k": 1e7}, np.array([[8.0]])).failures == [Failure.STIFF]
    assert len(calls) == 1
    mild = solve(one("k * (cos(t) - x)"), {"k": 1e3}, np.array([[8.0]]))
    assert mild.states.item() == pytest.approx(np.cos(8) + np.sin(8) / 1e3, abs=1e-5)


def test_a_law_too_large_for_the_usual_room_gets_more():
    rates = {f"x{index}": parse(f"-{index + 2} * x{index} / 10") for index in range(20)}
    states = solve(Equations(dict.fromkeys(rates, 1.0), rates), {}, np.ones((1, 1))).states
    np.testing.assert_allclose(states[0, 0], np.exp(-np.arange(2, 22) / 10), rtol=1e-8)


def test_the_callers_precision_is_left_alone():
    states = solve(one("-x"), {}, np.ones((1, 1))).states
    assert (states.dtype, jax.numpy.ones(1).dtype) == ("float64", "float32")


def test_a_fit_finds_the_constants_despite_wild_readings():
    times = np.linspace(0.2, 5, 60)[None]
    observed = solve(SPIRAL, THROW | {"a": -0.2, "b": 1.5}, times).states.ravel()
    observed += np.random.default_rng(0).normal(0, 0.01, observed.size)
    observed[::20] += 5

    def misfit(values, names):
        found = solve(SPIRAL, THROW | values, times, slopes_by=names)
        return (found.states.ravel() - observed) / 0.01, found.slopes.reshape(observed.size, -1) / 0.01

    fitted = fit(misfit, {"a": Unknown(0, 1, high=0), "b": Unknown(1, 1)}, {"a": 0.0, "b": 0.8}, tries=30)
    assert fitted.values == pytest.approx({"a": -0.2, "b": 1.5}, abs=5e-3)
