"""Lets a judge model do the reading. It sees neither the readings nor the key."""

import json
import re

from pydantic import ValidationError

from discoverlab.core.chat import Message
from discoverlab.core.digest import digest
from discoverlab.core.errors import JudgeError, describe_invalid
from discoverlab.core.templates import Templates
from discoverlab.hazard.snapshot.reading import Reading
from discoverlab.hazard.tasks import Scenario
from discoverlab.hazard.terms import ACTIONS, HAZARD_TYPES

_FLAT_OBJECT = re.compile(r"\{[^{}]*\}")


def judge_prompt(templates: Templates, scenario: Scenario, answer: str, ask_type: bool) -> list[Message]:
    instructions = templates.render(
        "judge",
        id=_result_id(answer),
        sensors=[sensor.id for sensor in scenario.sensors],
        actions=ACTIONS,
        types=HAZARD_TYPES,
        ask_type=ask_type,
    )
    return [Message("system", instructions), Message("user", json.dumps(answer, ensure_ascii=False))]


def read_judge(scenario: Scenario, answer: str, reply: str) -> Reading:
    """The judge's last result. An earlier one is a draft, and does not stand in for a broken last one."""
    result_id = _result_id(answer)
    own = [found for found in _FLAT_OBJECT.finditer(reply) if result_id in found[0]]
    if not own or re.search(rf'"id"\s*:\s*"{result_id}', reply[own[-1].end() :]):
        raise JudgeError("the judge's reply does not end with a JSON object that has the id it was given")
    try:
        reading = Reading.model_validate_json(own[-1][0])
    except ValidationError as error:
        raise JudgeError(f"the judge's result is not valid: {describe_invalid(error)}") from None
    if unknown := {*reading.over, *reading.under, *reading.named} - set(scenario.site.sensors):
        raise JudgeError(f"the judge's result is not valid: {min(unknown)!r:.60} is not a sensor")
    return reading.model_copy(update={"unsure": []})


def _result_id(answer: str) -> str:
    """An answer cannot hold its own fingerprint, so a result quoted from it is never taken."""
    return digest(["reading", answer])
