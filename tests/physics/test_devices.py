"""The GPU's path, as far as a CPU can run it."""

import os

import jax
import pytest

from discoverlab import UserError
from discoverlab.physics import devices, solve
from tests.physics.test_solve import MIXED, PAIR, draw_scenes


def test_only_the_readings_are_copied_back(monkeypatch):
    copied, get = [], jax.device_get
    monkeypatch.setattr(jax, "device_get", lambda array: copied.append(array.nbytes) or get(array))
    monkeypatch.delattr(solve, "_pick_in_place")
    paths = solve.Solver(MIXED, "gpu").solve(draw_scenes(MIXED, 3), [[5, 20, 600]] * 3)
    readings = sum(path.nbytes for path in paths)
    assert readings <= sum(copied) < 2 * readings


def test_a_batch_goes_to_whichever_device_was_timed_as_quicker_for_its_size(monkeypatch):
    clock, cost = [0.0], {"cpu": 1.0, "gpu": 10.0}

    def pretend(self, scenes, steps):
        clock[0] += cost[self._platform]
        return self._platform

    monkeypatch.setattr(solve.Solver, "solve", pretend)
    monkeypatch.setattr(solve.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(solve, "_solver", solve.Solver)
    monkeypatch.setattr(devices, "cores", lambda: 2)
    monkeypatch.setattr(devices, "gpu", devices.cpu)

    def chosen(count, gpu=True):
        return solve.solve(PAIR, draw_scenes(PAIR, 1) * count, [[100]] * count, gpu)

    assert [chosen(count) for count in (8, 1200, 1400, 4096)] == ["cpu", "cpu", "gpu", "gpu"]
    assert chosen(4096, gpu=False) == "cpu"


def test_jax_starts_without_preallocating_and_the_setting_is_put_back(monkeypatch):
    seen, name = [], "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(jax, "local_devices", lambda: seen.append(os.environ.get(name)))
    devices._start.__wrapped__()
    assert seen == ["false"] and name not in os.environ


def test_a_sweep_that_asks_for_a_gpu_stops_without_one(sweep, server):
    if devices.gpu():
        pytest.skip("this machine has a GPU")
    with pytest.raises(UserError, match=r"scale\.gpu is true.*discoverlab\[cuda\]"):
        sweep(benchmark="discovery", worlds=["gravity"], models=["inertial"], scale={"gpu": True})
