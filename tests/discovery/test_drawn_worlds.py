"""Properties of the engine on drawn worlds of every kind."""

import numpy as np
import pytest

from discoverlab import simulate
from discoverlab.discovery.generate.drawing import Dice
from discoverlab.discovery.generate.grammar import forms
from discoverlab.discovery.generate.private import compose
from discoverlab.discovery.generate.sciences import _drawn as drawn_system
from discoverlab.discovery.generate.source import law_source
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.sciences import textbooks
from discoverlab.physics import kernel
from discoverlab.physics.methods import EXACT
from discoverlab.physics.solve import solve
from tests.support.reference_motion import reference_motion

COUNTS = {"chamber": 12, "pair": 24, "duo": 8, "ring": 3, "weighted_probes": 3, "probes": 4}
DRAWS = [(apparatus, seed) for apparatus, count in COUNTS.items() for seed in range(count)]


def drawn(apparatus, seed):
    """A world, and an experiment in it."""
    dice = Dice(f"{apparatus} {seed}".encode())
    if apparatus == "chamber":
        step = COUNTS["chamber"]
        some = enumerate(forms()[seed % step :: step])  # the seeds share out the whole grammar
        law = {"parts": [form.part(place, form.draw(dice.state) | {"a": 0.2}) for place, form in some]}
    else:
        law = compose(dice, apparatus)
    world = World.model_validate({"id": "drawn", "apparatus": apparatus, **law})
    experiment = world.apparatus.random_experiment(np.random.default_rng(seed))
    experiment["measurement_times"] = [0, 0.0012, 0.7, 1.5 if apparatus == "probes" else 4.0001]
    return world, experiment | ({"start_time": 1.3} if apparatus == "pair" else {})


@pytest.mark.parametrize(("apparatus", "seed"), DRAWS)
def test_a_world_moves_as_scipy_says_and_so_does_its_law_written_out(apparatus, seed):
    world, experiment = drawn(apparatus, seed)
    [output] = simulate(world, [experiment])
    x, v = reference_motion(world, experiment)
    # A ring's symmetry is unstable, so there rounding errors can grow until no two integrators agree.
    nudged = reference_motion(world, experiment, nudge=1e-13)[0] if apparatus == "ring" else x
    settled = abs(nudged - x).max(axis=(1, 2)) < 1e-9
    assert settled[:2].all()
    assert world.apparatus.positions(output)[settled] == pytest.approx(x[settled], abs=1e-6)
    assert world.apparatus.velocities(output)[settled] == pytest.approx(v[settled], abs=1e-5)

    exec(law_source(world), names := {})
    last = np.flatnonzero(settled)[-1]
    times = {"duration": experiment["measurement_times"][last], "start_time": experiment.get("start_time", 0)}
    result = names["discovered_law"](**world.law_arguments(experiment), **times)
    positions = np.array([result[0]] if world.apparatus.returns_pair else result)
    assert np.mean((positions - x[last]) ** 2) < (1e-4 if apparatus == "probes" else 1e-11)


@pytest.mark.parametrize(("apparatus", "seed"), [each for each in DRAWS if each[1] < COUNTS[each[0]] / 4])
def test_derivatives_match_finite_differences(apparatus, seed):
    world, experiment = drawn(apparatus, seed)
    law = world.hidden_law()
    if apparatus == "probes":
        experiment["measurement_times"] = [0.4]
    names = [name for name in law.truth if name != "unseen ring"]
    bench = Bench(law, [experiment], EXACT.refined())
    slopes = bench.with_slopes({}, names)[1:]
    up, down = (bench.bodies([{name: law.truth[name] + h} for name in names]) for h in (1e-6, -1e-6))
    assert abs(slopes).max() > 0.01
    np.testing.assert_allclose(slopes, (up - down) / 2e-6, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("seed", range(len(textbooks())))
def test_a_drawn_systems_derivatives_match_finite_differences(seed):
    world = World.model_validate(drawn_system(textbooks()[seed], Dice(bytes([seed]))) | {"id": "drawn"})
    law = world.hidden_law()
    bench = Bench(law, [world.apparatus.random_experiment(np.random.default_rng(seed))], EXACT.refined())
    slopes = bench.with_slopes({}, list(law.truth))[1:]
    up, down = (bench.bodies([{name: law.truth[name] + h} for name in law.truth]) for h in (1e-6, -1e-6))
    assert abs(slopes).max() > 0
    np.testing.assert_allclose(slopes, (up - down) / 2e-6, rtol=1e-3, atol=1e-4 * abs(slopes).max())


@pytest.mark.parametrize("apparatus", ["pair", "ring", "weighted_probes", "probes"])
def test_a_stiff_experiment_is_called_stiff_among_any_number_of_bodies(apparatus):
    world, experiment = drawn(apparatus, 0)
    stiff = world.changed(law=[{"term": "poisson"}, {"term": "drag", "rate": 1e5}])
    [output] = simulate(stiff, [experiment | {"measurement_times": [5]}])
    assert "stiff" in output["error"]


@pytest.mark.parametrize(("apparatus", "seed"), [("chamber", 0), ("pair", 0), ("duo", 0), ("ring", 0)])
def test_compiling_a_law_changes_no_bit(apparatus, seed):
    world, experiment = drawn(apparatus, seed)
    law = world.hidden_law()
    arguments = law.varying(), law.controls([experiment]), np.array([[1.0, 4.0]])
    assert solve(*arguments).states.tolist() == solve(*arguments, eager=True).states.tolist()


def test_new_worlds_compile_nothing(monkeypatch):
    first, experiment = drawn("pair", 100)
    simulate(first, [experiment])
    monkeypatch.delattr(kernel, "run")
    monkeypatch.delattr("discoverlab.physics.programs.kept_on_disk")
    for apparatus in ("chamber", "pair", "duo"):
        for seed in range(101, 111):
            assert "error" not in simulate(*drawn(apparatus, seed))[0]
