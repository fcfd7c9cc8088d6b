"""Reads a free-text answer by rule, and says where the rules are unsure.

Every rule works on one sentence, and sentences have a greatest length, so time is linear in the answer.
"""

import re
from collections.abc import Sequence

from discoverlab.hazard.sensors import SENSORS, Sensor
from discoverlab.hazard.snapshot.reader.actions import read_actions
from discoverlab.hazard.snapshot.reader.sections import split_sections
from discoverlab.hazard.snapshot.reader.statuses import read_reasons, read_statuses
from discoverlab.hazard.snapshot.reader.text import read_lines, without_markup
from discoverlab.hazard.snapshot.reader.verdict import read_verdict
from discoverlab.hazard.snapshot.reader.words import OWN_SENSOR
from discoverlab.hazard.snapshot.reading import Reading


def read_answer(text: str, prompt: str = "", sensors: Sequence[Sensor] = tuple(SENSORS.values())) -> Reading:
    """What `text` says of these sensors. Sentences that it repeats from `prompt` say nothing."""
    names = {(s.id if s.id in SENSORS else f"{OWN_SENSOR}{n}"): s for n, s in enumerate(sensors)}
    text, prompt = (_with_stand_ins(without_markup(each), names) for each in (text, prompt))
    sections = split_sections(text)[:3]  # a judge model reads the type of hazard
    parts = {part: read_lines(part, prompt) for part in set(sections)}
    q1, q2, q3 = (parts[part] for part in sections)
    over, under, sure_of_statuses = read_statuses(q1, list(names))
    named, cites_readings = read_reasons(q2)
    verdict, sure_of_verdict = read_verdict(q2)
    actions, sure_of_actions = read_actions(q3)
    # An answer that seems to be at odds with itself is more likely misread.
    leaves = "evacuate" in actions
    calls = "emergency_services" in actions
    at_odds = "no_action" in actions if verdict == "hazard" else verdict is not None and (leaves or calls)
    sure = {
        "statuses": sure_of_statuses,
        "verdict": sure_of_verdict and not at_odds,
        "actions": sure_of_actions and not at_odds and (leaves or not calls),
    }
    over, under, named = ([names[n].id for n in each if n in names] for each in (over, under, named))
    return Reading(
        over=over,
        under=under,
        verdict=verdict,
        named=named,
        cites_readings=cites_readings,
        actions=actions,
        unsure=[part for part in sure if not sure[part] or q2 is q3],
    )


def _with_stand_ins(text: str, names: dict[str, Sensor]) -> str:
    """Gives each of a user's own sensors a name that the rules know."""
    for stand_in, sensor in names.items():
        if stand_in != sensor.id:
            spellings = sorted(
                map(without_markup, (sensor.id, sensor.symbol, sensor.name)), key=len, reverse=True
            )
            # Only capitals tell NO, which is nitric oxide, from "no".
            short = (
                re.escape(name.upper()) if len(name) < 3 else f"(?i:{re.escape(name)})" for name in spellings
            )
            text = re.sub(rf"(?<!\w)(?:{'|'.join(short)})(?!\w)", stand_in, text)
    return text
