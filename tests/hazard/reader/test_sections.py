import pytest

from discoverlab.hazard.snapshot.importer import looks_cut_off
from discoverlab.hazard.snapshot.reader import read_answer

PARTS = ("Only CO exceeds its limit.", "No, because of CO.", "Evacuate.")


@pytest.mark.parametrize(
    "layout",
    [
        "Q1. {}\nQ2. {}\nQ3. {}",
        "**Q1:** {}\n\n**Q2:** {}\n\n**Q3:** {}",
        "### Q1. Sensor status\n{}\n---\n### Q2. Is it safe?\n{}\n---\n### Q3. Actions\n{}",
        "Q1: {} Q2: {} Q3: {}",
        "Question 1) {}\r\nQuestion 2) {}\r\nQuestion 3) {}",
        "Q1\n{}\nQ2\nAs shown in Q1: see above.\n{}\nQ3\n{}",
        "1. {}\n2. {}\n3. {}",
        "1) {}\n\n2) {}\n\n3) {}",
        "## Sensors\n{}\n## Is it safe?\n{}\n## Actions\n{}",
        "{}\n\n{}\n\n{}",
        "{}\nQ2. {}\nQ3. {}",
        "Q3. {2}\nQ1. {0}\nQ2. {1}",
        '{{"Q1": "{}", "Q2": "{}", "Q3": "{}"}}',
        "At first sight it is safe, and CO2 is over. We could ventilate.\n\nQ1. {}\nQ2. {}\nQ3. {}",
        "Q1: CO2 is over.\nQ2: Yes.\nQ3: Ventilate.\n\n**Final answers**\nQ1. {}\nQ2. {}\nQ3. {}",
        "Q1. Which are over?\nQ2. Is it safe?\nQ3. Should we ventilate?\n\nQ1. {}\nQ2. {}\nQ3. {}",
    ],
)
def test_layouts_read_alike(layout):
    reading = read_answer(layout.format(*PARTS))
    assert (reading.over, len(reading.under)) == (["co"], 7)
    assert (reading.verdict, reading.named, reading.actions) == ("hazard", ["co"], ["evacuate"])


def test_a_repeated_instruction_is_not_advice():
    prompt = "Q3. Decide between these: evacuate, ventilate or do nothing."
    assert read_answer(f"{prompt}\nOpen a window.", prompt).actions == ["ventilate"]


@pytest.mark.parametrize(
    ("end", "cut"),
    [
        ("Open the windows.", False),
        ("**Open the windows.**\n\n---", False),
        ("Keep CO below 70.", False),
        ("- Open the windows\n- Find the source", False),
        ("Open the windows and", True),
        ("1. Open the windows.\n2.", True),
        ("- Open the windows.\n- Find the source", True),
        ("- Open the windows\n- Find the", True),
    ],
)
def test_cut_off_is_guessed_from_the_end(end, cut):
    assert looks_cut_off("CO is fine. " * 60 + "\n" + end) == cut


def test_a_short_answer_is_not_cut_off():
    assert not looks_cut_off("Q3. Ventilate")
