"""A user's own world, and a user's own force term."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from discoverlab import Field, Kernel, UserError, simulate
from discoverlab.discovery.catalogue import find_world, named_worlds, select_worlds
from discoverlab.discovery.generate.source import law_source
from discoverlab.discovery.worlds import World
from discoverlab.interfaces.cli.app import app

EXAMPLE = Path(__file__).resolve().parents[3] / "examples" / "force_term"
CLEAN = "id: mine\napparatus: pair\nlaw:\n  - {term: yukawa, strength: 0.001, length: 2}\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="my world (2).yaml", **options):
        (tmp_path / name).write_text(text, **{"encoding": "utf-8"} | options)
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {"encoding": "utf-8-sig", "newline": "\r\n"}),
        (CLEAN, {"encoding": "utf-16"}),
        (CLEAN.replace("0.001", "1e-3"), {}),
        (CLEAN.replace("pair", "PAIR").replace("yukawa", "Yukawa"), {}),
        (CLEAN.replace("0.001", '"1e-3"').replace("2}", "'2'}"), {}),
        (CLEAN.replace("  - ", "  ") + "cases:\nbodies:\n", {}),
    ],
)
def test_an_untidy_file_gives_the_same_world(write, text, options):
    world = find_world(write(text, **options))
    assert world == find_world(write(CLEAN, "clean.yml"))
    assert (world.law[0].strength, world.suite) == (0.001, "custom")


def test_the_id_comes_from_the_name_of_the_file(write):
    assert find_world(write(CLEAN.removeprefix("id: mine\n"))).id == "my_world_2"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("length", "lenght", "'law.0' .* 'lenght' is not a key of yukawa; did you mean 'length'"),
        (", length: 2", "", "'law.0.length' is missing"),
        ("length: 2", "length: -2", "'law.0.length' is -2"),
        ("length: 2", "length: yes", "'length' cannot be true or false"),
        ("length: 2", "length: .nan", "'law.0.length' is nan"),
        ("length: 2", "length: 2, length: 3", "'length' is given twice"),
        ("yukawa", "yukava", "did you mean 'yukawa'"),
        ("apparatus", "aparatus", "did you mean 'apparatus'"),
        ("pair", "probes", "'bodies.kind' is missing; give species or halo"),
        ("pair", "pair\nbodies: {p1: cubic}", "'bodies.p1' is 'cubic'"),
        ("pair", "pair\nbodies: ring", "needs 'apparatus: ring'"),
        ("pair", "pair\ncases: [{p1: 1}]", "'cases.0' .* no 'p2'"),
        ("pair", "pair\nsuite: public", "'suite'"),
        ("mine", "gravity", "an id of its own"),
        ("2}", "2}\n  - {term: retardation, speed: 1}", "nothing that changes with time"),
        ("2}", "2}\n  - {term: drag, rate: 1}\nintegrator: yoshida", "use rk4"),
        ("0.001", "1e300", "no held-out cases"),
        ("0.001", "0", "no held-out cases"),
    ],
)
def test_a_mistake_is_named_with_its_key(write, old, new, message):
    with pytest.raises(UserError, match=message):
        select_worlds(write(CLEAN.replace(old, new)))


@pytest.mark.parametrize(
    "law",
    ["[{term: 'marker:Term'}]", "[marker]", "[poisson]\nplugins: [marker]", "!!python/module:marker ''"],
)
def test_a_world_file_runs_no_code(write, tmp_path, monkeypatch, law):
    write("", "marker.py")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError):
        find_world(write(f"apparatus: pair\nlaw: {law}"))
    assert "marker" not in sys.modules


def test_suites_ids_and_files_mix(write):
    worlds = named_worlds(["extended", "coulomb_easy", write(CLEAN), "delay"])
    assert [world.id for world in worlds[-3:]] == ["delay", "coulomb", "mine"]
    with pytest.raises(UserError, match="Two different worlds"):
        named_worlds([write(CLEAN), write(CLEAN.replace("2}", "3}"), "other.yaml")])
    rows = json.loads(CliRunner().invoke(app, ["worlds", "--json"]).output)
    assert [row["suite"] for row in rows] == ["public"] * 11 + ["extended"] * 11


def test_a_term_is_loaded_only_when_its_module_is_named():
    def worlds(*flags):
        # Listing a world must not wait for JAX either.
        code = (
            "import sys; sys.modules['jax'] = None; from discoverlab.interfaces.cli.app import main; main()"
        )
        command = [sys.executable, "-c", code, "worlds", EXAMPLE / "mist.yaml", "--json", *flags]
        return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(EXAMPLE)}, capture_output=True)

    assert b"'fading' is not a term" in worlds().stderr
    assert "0.2 exp(−r²/3.0²)" in json.loads(worlds("--plugin", "fading").stdout)[0]["equation"]


def test_the_example_term_in_a_sweep(sweep, server, monkeypatch):
    def script(request):
        law = law_source(find_world(EXAMPLE / "mist.yaml"))
        answer = f"<final_law>{law}</final_law><explanation>A fading pull.</explanation>"
        return "<score>10</score>" if request.model == "judge" else answer

    monkeypatch.syspath_prepend(EXAMPLE)
    server.script = script
    results = sweep(
        benchmark="discovery",
        plugins=["fading"],
        worlds=[str(EXAMPLE / "mist.yaml")],
        models=[server.entry(), "inertial"],
        judges=[server.entry("judge")],
        protocol="strict",
        rounds=2,
    )
    knowing, inertial = results.trials.to_pylist()
    assert (knowing["task"], knowing["passed"], inertial["passed"]) == ("mist", True, False)
    assert (knowing["norm_mse"], inertial["norm_mse"]) == pytest.approx((0, 1), abs=1e-9)
    assert any("fades like a Gaussian" in "".join(request.texts) for request in server.requests)


def test_a_term_that_cannot_work_says_why():
    class Branching(Kernel):
        name, formula, meaning = "branching", "1", "One."

        def apply(self, xp, r):
            return json.loads("1") * r if r.min() > 1 else r

    world = World(id="w", apparatus="pair", law=[Branching()])
    with pytest.raises(UserError, match="with xp"):
        simulate(world, [world.apparatus.example], "published")
    with pytest.raises(UserError, match="'branching' cannot be compiled"):
        law_source(world)
    with pytest.raises(ValueError, match=r"{size}, which is not a field"):

        class Misspelt(Branching):
            name, formula = "misspelt", "{size}"

    with pytest.raises(ValueError, match="is taken"):

        class Clashing(Branching):
            name = "poisson"


@pytest.mark.parametrize(
    ("base", "result", "wanted"),
    [
        (Kernel, None, "one value"),
        (Kernel, (1, 2), "one value"),
        (Field, 1.0, "ay"),
        (Field, (0, 0, 1), "ay"),
    ],
)
def test_a_term_that_returns_the_wrong_thing_is_named(base, result, wanted):
    class Odd(base):
        name, formula, meaning = "odd", "1", "One."

        def apply(self, xp, given):
            return result

    with pytest.raises(UserError, match=f"'odd' .* return .*{wanted}"):
        law_source(World(id="w", apparatus="pair", law=[Odd()]))


def test_a_term_with_a_list_is_told_to_use_a_tuple(write):
    class Series(Kernel):
        name, formula, meaning = "series", "1", "One."
        sizes: list[float]

        def apply(self, xp, r):
            return self.sizes[0] / r

    with pytest.raises(UserError, match="declare 'sizes' as a tuple"):
        find_world(write("apparatus: pair\nlaw: {term: series, sizes: [1]}"))
