import pytest

from experiments.hazard_rescoring.agreement import DEVELOPMENT, FRESH, agreement, flips_caught, read_labels

TARGETS = {"Q1": 0.95, "safe or not": 0.95, "ventilate": 0.9, "evacuate": 0.9, "cut off": 0.95}


@pytest.mark.parametrize("labels", [None, DEVELOPMENT, FRESH], ids=["reference", "development", "fresh"])
def test_agreement_with_model_labelled_answers(released, reference, labels):
    shares = agreement(released, read_labels(labels or reference / "hazard" / "labels.jsonl"))
    assert {name: shares[name] for name, target in TARGETS.items() if shares[name] < target} == {}


def test_a_flipped_status_is_caught(released):
    caught, flips = flips_caught(released[::7])
    assert flips > 1900 and caught == flips
