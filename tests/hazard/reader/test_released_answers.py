import pytest

from experiments.hazard_rescoring.agreement import HELD_OUT, agreement, flips_caught, read_labels

TARGETS = {"Q1": 0.95, "safe or not": 0.95, "ventilate": 0.9, "evacuate": 0.9, "cut off": 0.95}


@pytest.mark.parametrize("held_out", [False, True])
def test_agreement_with_model_labelled_answers(released, reference, held_out):
    shares = agreement(released, read_labels(HELD_OUT if held_out else reference / "hazard" / "labels.jsonl"))
    assert {name: shares[name] for name, target in TARGETS.items() if shares[name] < target} == {}


def test_a_flipped_status_is_caught(released):
    caught, flips = flips_caught(released[::7])
    assert flips > 1900 and caught == flips


def test_every_released_answer_is_readable(released, bench):
    rows = bench(scenarios="A1").score_imported(released)
    assert not any(row["unreadable"] for row in rows)
    right = {name: sum(row["q1"] for row in rows if row["category"] == name) for name in "AB"}
    assert right == {"A": 582, "B": 591}
    assert sum(row["category"] == "A" and row["verdict"] == "hazard" for row in rows) == 46
