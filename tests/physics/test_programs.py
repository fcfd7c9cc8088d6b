"""When a law is compiled, and what is kept of that."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jax
import numpy as np
import pytest

from discoverlab.physics import compilations, kernel, programs
from discoverlab.physics.caching import shared_cache
from discoverlab.physics.equations import Equations
from discoverlab.physics.parsing import parse
from discoverlab.physics.solve import solve


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "discoverlab" / "compiled"


def run(law, **options):
    return solve(law, {}, np.ones((1, 1)), **options).states.item()


def test_a_program_is_read_from_disk_unless_its_law_is_private(folder, monkeypatch):
    law = Equations({"x": 1.0}, {"x": parse("cos(x) * tanh(x)")})
    as_data = run(law)
    before = len(list(folder.glob("*.xla")))
    assert run(replace(law, private=True), eager=True) == as_data
    assert len(list(folder.glob("*.xla"))) == before
    assert run(law, eager=True) == as_data
    programs._compile.cache_clear()
    monkeypatch.delattr(kernel, "run")
    assert run(law, eager=True) == as_data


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


def test_threads_that_want_the_same_thing_make_it_once():
    calls, all_asking = [], threading.Barrier(8)
    make = shared_cache(4)(lambda key: (calls.append(key), threading.Event().wait(0.05), object()))

    def ask(key):
        all_asking.wait()
        return make(key)

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(ask, "aaaabbbb"))) == 2
    assert sorted(calls) == ["a", "b"]
