"""The layout of blocks, and the programs that run them."""

import jax
import numpy as np
import pytest

from discoverlab.physics import Kernel, compilations, solve
from discoverlab.physics.kernels import Poisson
from discoverlab.physics.law import Scene
from discoverlab.physics.layout import System, lay_out, tabulate
from discoverlab.physics.sketch import sketch, stack

# A held source, two free ones, a bystander and two probes, in no order.
MIXED = System((Poisson(),), "rk4", 0.01, 6, sources=(1, 3, 5), held=(3,), probes=(0, 4))
PAIR = System((Poisson(),), "rk4", 0.01, 2, sources=(0,), held=(0,))


def draw_scenes(system, count):
    """They have three different backgrounds."""
    scenes, bodies = [], np.arange(system.bodies)
    for index in range(count):
        rng, free = np.random.default_rng(index % 3), 1.0 * ~np.isin(bodies, system.held)
        x, v = rng.uniform(-6, 6, (2, system.bodies, 2))
        x[list(system.probes)] += np.random.default_rng(index).normal(size=(len(system.probes), 2))
        strengths, responses = rng.uniform(1, 3, (2, system.bodies))
        scenes.append(
            Scene(x, v * free[:, None], strengths * np.isin(bodies, system.sources), responses, free, 0.0)
        )
    return scenes


def assert_meets_numpy(system, platform="cpu", count=1):
    scenes = draw_scenes(system, count)
    steps = [sorted(np.random.default_rng(index).integers(0, 300, 40).tolist()) for index in range(count)]
    expected = np.hstack(sketch(system.law, stack(scenes), system.step, 300))
    for index, path in enumerate(solve.Solver(system, platform).solve(scenes, steps)):
        np.testing.assert_allclose(
            path, expected[steps[index], :, :, index].swapaxes(1, 2), atol=1e-10, rtol=0
        )


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_each_devices_layout_meets_plain_numpy(platform):
    assert_meets_numpy(MIXED, platform, count=60)


def test_a_block_may_have_more_stops_than_one_call_takes():
    assert_meets_numpy(PAIR, count=64)


def test_scenes_with_one_background_share_it():
    tables, layout = tabulate(draw_scenes(MIXED, 24)), lay_out(MIXED, "cpu")
    assert list(layout.blocks(tables, [1] * 24)) == [[list(range(first, 24, 3))] for first in range(3)]


def test_short_scenes_are_kept_out_of_a_long_ones_block():
    ends = [40_000, *[10] * 128]
    *short, long = lay_out(PAIR, "cpu").blocks(tabulate(draw_scenes(PAIR, 129)), ends)
    assert (len(short), long) == (2, [[0]])


def test_a_kernel_may_use_operations_that_xla_cannot_compile_whole():
    class Sorting(Kernel):
        def apply(self, xp, r):
            return xp.sort(xp.stack([1 / r, 1 / r**2]), axis=0)[0]

    assert_meets_numpy(System((Sorting(),), "rk4", 0.01, 2, (0,), (0,)))


def test_the_callers_precision_is_left_alone():
    [path] = solve.solve(PAIR, draw_scenes(PAIR, 1), [[10]])
    assert (path.dtype, jax.numpy.ones(1).dtype) == ("float64", "float32")


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "discoverlab" / "compiled"


def test_a_program_is_compiled_once_and_then_read_from_disk(folder, monkeypatch):
    scenes = draw_scenes(PAIR, 70)
    [fresh] = solve.Solver(PAIR, "cpu").solve(scenes[:1], [[7]])
    monkeypatch.delattr("discoverlab.physics.integrators.integrate")
    loaded = solve.Solver(PAIR, "cpu").solve(scenes, [[7, 8, 20_000]] * 70)
    assert loaded[0][0].tolist() == fresh[0].tolist()


def test_an_edited_term_is_compiled_again(folder):
    for strength in (1.0, 2.0):

        class Edited(Kernel):
            def apply(self, xp, r, strength=strength):
                return strength / r

        assert_meets_numpy(System((Edited(),), "rk4", 0.01, 2, (0,), (0,)))
    assert len(list(folder.iterdir())) == 2


def times(factor, identity="same"):
    """1 times the factor of whichever program is found."""
    one = np.float32(1)
    return compilations.kept_on_disk(identity, jax.jit(lambda x: factor * x).lower(one).compile)(one)


def test_a_damaged_file_is_replaced(folder):
    assert (times(2), times(3)) == (2, 2)
    [file] = folder.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert (times(3), times(4)) == (3, 3)


def test_a_cache_that_cannot_be_written_is_harmless(folder):
    folder.parent.write_text("a file in the way")
    assert (times(2), times(3)) == (2, 3)


def test_nothing_is_loaded_from_a_folder_that_others_can_write(folder):
    times(2)
    folder.chmod(0o777)
    assert times(3) == 3


def test_a_process_that_outlives_an_upgrade_saves_nothing(folder, monkeypatch):
    monkeypatch.setattr(compilations, "_software", lambda: "newer")
    assert (times(2), times(3)) == (2, 3)


def test_the_cache_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(compilations, "MAX_FILES", 2)
    assert [times(2, identity) for identity in "abc"] == [2, 2, 2]
    assert len(list(folder.iterdir())) == 2
