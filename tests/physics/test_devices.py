"""The GPU's path, as far as a CPU can run it."""

import os
import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest

from discoverlab import UserError
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.protocols import PUBLISHED, STRICT
from discoverlab.discovery.simulator import simulate
from discoverlab.physics import check, devices, kernel, programs
from tests.support.chamber import wake


@pytest.fixture
def pretended_gpu(monkeypatch):
    """Each program has a GPU's shape and is lowered for CUDA, and then runs on the CPU."""
    lowered = []

    def compile_for_both(shape, tape, device, private):
        program = jax.jit(partial(kernel.run, shape, tape))
        with jax.enable_x64(True):
            text = jax.export.export(program, platforms=["cuda"])(*programs.arguments_of(shape)).mlir_module()
        assert "custom_call" not in text and shape.blocks == 2
        lowered.append((shape.task, bool(shape.crowd), bool(shape.slopes)))
        return program

    def choose(shape, tape, device, private):
        return (compile_for_both if device.platform == "gpu" else on_cpu)(shape, tape, device, private)

    on_cpu = programs._compile
    gpu = type("Gpu", (), {"platform": "gpu", "device_kind": "pretended"})()
    monkeypatch.setattr(programs, "_compile", programs.shared_cache(16)(choose))
    monkeypatch.setattr(programs, "GPU_BLOCKS", 2)
    monkeypatch.setattr(devices, "gpu", lambda: gpu)
    return lowered


def test_the_check_passes_with_a_gpus_programs(pretended_gpu):
    findings = list(check.check_devices(3))
    assert [each.agrees for each in findings] == [True] * 8
    assert [each.device for each in findings].count("pretended") == len(set(pretended_gpu)) == 4


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        ("wake", STRICT),
        ("yukawa", STRICT),
        ("dark_matter", STRICT),
        ("magnetic", PUBLISHED),
        ("hubble", PUBLISHED),
    ],
)
def test_every_kind_of_world_lowers_for_cuda_and_gives_what_the_cpu_does(pretended_gpu, name, protocol):
    world = wake() if name == "wake" else find_world(name)
    experiment = world.apparatus.parse(world.apparatus.example | {"measurement_times": [0.02, 0.05]})
    on_cpu, on_gpu = (simulate(protocol.physics(world), [experiment] * 3, gpu)[-1] for gpu in (False, True))
    assert len(pretended_gpu) == 1
    np.testing.assert_allclose(
        world.apparatus.positions(on_gpu), world.apparatus.positions(on_cpu), atol=1e-6
    )


def test_only_a_large_batch_goes_to_a_gpu_unasked(monkeypatch):
    monkeypatch.setattr(devices, "gpu", lambda: "gpu")
    chosen = [
        devices.choose(use, lanes) for use, lanes in ((True, 1), (None, 5000), (None, 64), (False, 5000))
    ]
    assert chosen == ["gpu", "gpu", devices.cpu(), devices.cpu()]


def test_jax_starts_without_preallocating_and_the_setting_is_put_back(monkeypatch):
    seen, name = [], "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(jax, "local_devices", lambda: seen.append(os.environ.get(name)))
    devices._start.__wrapped__()
    assert seen == ["false"] and name not in os.environ


def test_the_engine_needs_only_jax_and_runs_on_the_cpu_when_a_gpus_plugin_fails_to_start():
    script = """
import sys
sys.modules.update(pydantic=None, yaml=None, ray=None)
import jax.extend
def start():
    raise RuntimeError("the driver is too old")
jax.extend.backend.register_backend_factory("broken", start, priority=400, fail_quietly=False)
from discoverlab.physics import check, devices
print(check.samples()[0].run(1, gpu=True).failures, devices.gpu_problem())
"""
    environment = {key: value for key, value in os.environ.items() if key != "JAX_PLATFORMS"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.startswith("[0]") and "the driver is too old" in done.stdout, done.stderr


def test_a_sweep_leaves_a_gpu_alone_unless_it_asks_for_it(sweep, monkeypatch):
    asked = []
    monkeypatch.setattr(devices, "GPU_LANES", 1)
    monkeypatch.setattr(devices, "gpu", lambda: asked.append(True))
    results = sweep(benchmark="discovery", worlds=["gravity"], models=["inertial"], seeds=1, noise=0.013)
    assert (results.trials["status"].to_pylist(), asked) == (["scored"], [])


def test_a_sweep_that_asks_for_a_gpu_stops_without_one(sweep, server):
    if devices.gpu():
        pytest.skip("this machine has a GPU")
    with pytest.raises(UserError, match=r"scale\.gpu is true.*discoverlab\[cuda\]"):
        sweep(benchmark="discovery", worlds=["gravity"], models=["inertial"], scale={"gpu": True})
