"""Reads a free-text answer by rule.

Every rule works on one sentence, and sentences have a greatest length, so time is linear in the answer.
"""

from discoverlab.hazard.reader.actions import read_actions
from discoverlab.hazard.reader.hazard_type import read_hazard_type
from discoverlab.hazard.reader.sections import split_sections
from discoverlab.hazard.reader.statuses import read_reasons, read_statuses
from discoverlab.hazard.reader.text import read_lines
from discoverlab.hazard.reader.verdict import read_verdict
from discoverlab.hazard.reading import Reading
from discoverlab.hazard.sensors import Sensor


def read_answer(text: str, prompt: str = "", sensors: tuple[Sensor, ...] = ()) -> Reading:
    """What `text` says. Sentences that it repeats from `prompt` are not its own, and say nothing."""
    sections = split_sections(text)
    parts = {part: read_lines(part, prompt) for part in set(sections)}
    q1, q2, q3, q4 = (parts[part] for part in sections)
    over, under = read_statuses(q1)
    named, cites_readings = read_reasons(q2)
    return Reading.model_validate(
        {
            "over": over,
            "under": under,
            "verdict": read_verdict(q2),
            "named": named,
            "cites_readings": cites_readings,
            "actions": read_actions(q3),
            "hazard_type": read_hazard_type(q4),
        }
    )
