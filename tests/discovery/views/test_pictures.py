import numpy as np
import pytest

from discoverlab.core.benchmark import Task, Trial
from discoverlab.core.episode import Turn
from discoverlab.discovery.catalogue import find_world, select_worlds
from discoverlab.discovery.play.rendering import observation_message
from discoverlab.discovery.views import pictures
from discoverlab.report.figures import figure

# A private task reaches the report without its data.
TRIAL = Trial("id", "m", Task("w", {}, private=True), {}, 0)
PATHS = [{"times": [1, 2], "true": [[[0, 0]], [[1, 1]]], "predicted": [[[0, 0]], [[4, -3]]]}]
ONE_FOR_EACH_APPARATUS = {world.apparatus.name: world for world in select_worlds("all")}


@pytest.mark.parametrize("name", ONE_FOR_EACH_APPARATUS)
def test_a_round_is_drawn_from_what_the_agent_saw(name):
    world = ONE_FOR_EACH_APPARATUS[name]
    experiment = world.apparatus.parse(world.apparatus.example)
    x = np.arange(5 * world.bodies.visible * 2.0).reshape(5, -1, 2)
    output = world.apparatus.report(experiment, world.start([experiment])[0], np.concatenate([x, x], axis=-1))
    message = observation_message(
        [{"error": "refused"}, {key: np.asarray(v).tolist() for key, v in output.items()}]
    )
    fit = {"loss_before": 2.0, "loss_after": 1.0, "fitted_params": {"k": 3.0}, "error": None}
    chart, experiments, fitted = pictures.turn_views(
        TRIAL, Turn([message], {"experiments": [experiment], "fit": fit})
    )
    assert chart.series[-1].x[-6:] == [*x[:, -1, 0], None]
    assert experiments.rows[0][-1] == "5 from 1 to 5"
    assert fitted.rows == [[2, 1, 3]]


def test_an_answer_is_drawn_against_the_truth():
    found = pictures.trial_views(TRIAL, {"law": "code", "explanation": None}, {"paths": PATHS, "fit": None})
    views = {view.key: view for view in found}
    assert [(series.style, series.x) for series in views["paths"].series] == [
        ("solid", [0, 1, None]),
        ("points", [0, 4, None]),
    ]
    assert views["errors"].series[0].y == [None, 5]
    assert views["law"].text == "code"


def test_a_law_that_diverges_leaves_the_true_paths_visible():
    paths = [PATHS[0] | {"predicted": [[[0, 0]], [[1, 1e6]]]}]
    *_, chart, errors = pictures.trial_views(TRIAL, {"law": "code"}, {"paths": paths})
    assert figure(chart)["data"][1]["y"] == [0, None, None]
    assert "1 of them" in chart.note
    assert errors.series[0].y == [None, 1e6 - 1]


def test_a_card_has_the_equation_and_the_true_paths():
    world = find_world("yukawa")
    _, equation, orbits = pictures.task_views(Task(world.id, world.model_dump(mode="json")), {"paths": PATHS})
    assert (equation.text.splitlines(), orbits.series[0].y) == (world.equation.split("; "), [0, 1, None])


def test_the_rounding_of_an_older_trials_paths_is_not_drawn_as_error():
    paths = [PATHS[0] | {"predicted": [[[0.001, 0]], [[1.001, 0.999]]]}]
    errors = pictures.trial_views(TRIAL, {"law": "code"}, {"paths": paths})[-1]
    assert errors.text.startswith("Every distance is under 0.0015")
