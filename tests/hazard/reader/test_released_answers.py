import pytest

from experiments.hazard_rescoring.agreement import DEVELOPMENT, FRESH, agreement, flips_caught, read_labels

TARGETS = {"Q1": 1, "verdict": 1, "ventilate": 1, "evacuate": 0.98, "all actions": 0.98, "cut off": 1}


@pytest.mark.parametrize("labels", [None, DEVELOPMENT, FRESH], ids=["reference", "development", "fresh"])
def test_agreement_with_model_labelled_answers(released, reference, labels):
    shares = agreement(released, read_labels(labels or reference / "hazard" / "labels.jsonl"))
    assert {name: shares[name] for name, target in TARGETS.items() if shares[name] < target} == {}


def test_a_flipped_status_is_caught(released):
    caught, flips = flips_caught(released[::7])
    assert flips > 1900 and caught == flips
