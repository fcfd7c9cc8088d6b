import pytest

from discoverlab.core.errors import UserError
from experiments.hazard_rescoring.compare import compare


def test_every_released_answer_is_readable(rescored):
    assert len(rescored) == 1800 and not any(row["unreadable"] for row in rescored)
    right = {name: sum(row["q1"] for row in rescored if row["category"] == name) for name in "AB"}
    assert right == {"A": 582, "B": 591}
    assert sum(row["category"] == "A" and row["verdict"] == "hazard" for row in rescored) == 46


def test_which_findings_hold(published, rescored):
    assert [row[1:] for row in compare(published, rescored)[-1].rows] == [
        (5, 5, "yes"),
        (5, 5, "yes"),
        (5, 5, "yes"),
        (5, 0, "no"),
        (5, 1, "Kimi"),
        (1, 0, "no"),
    ]


def test_the_runs_cannot_be_swapped(published, rescored):
    with pytest.raises(UserError, match="scored_results"):
        compare(rescored, published)
