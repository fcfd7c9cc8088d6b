"""The one message that a model sees, and the episode that ends with its reply."""

from dataclasses import dataclass
from typing import Literal

from discoverlab.core.benchmark import Condition
from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Json, Turn
from discoverlab.core.templates import Templates
from discoverlab.hazard.key import policy_lines
from discoverlab.hazard.sensors import Sensor
from discoverlab.hazard.tasks import Scenario
from discoverlab.hazard.terms import ACTIONS, HAZARD_TYPES

Format = Literal["table", "prose"]
Remedy = Literal["none", "joint", "steps", "index"]


@dataclass(frozen=True)
class HazardEpisode:
    messages: list[Message]

    def start(self) -> Turn:
        return Turn(self.messages)

    async def step(self, reply: Reply) -> Turn:
        return last_turn(reply)

    def restore(self, turn: Turn) -> None:
        """There is no state to restore."""


def last_turn(reply: Reply) -> Turn:
    text = reply.text.strip()
    return Turn(done=True, answer={"text": text} if text else None)


def build_prompt(templates: Templates, scenario: Scenario, condition: Condition) -> str:
    key = scenario.key
    site = scenario.site
    values = {
        "sensors": [_describe(sensor, scenario) for sensor in scenario.sensors],
        "index": f"{float(key.index):.3f}",
        "mixture": [site.sensors[name].symbol for name in key.mixture],
        "rise": site.index == "rise",
        "ask_type": condition["ask_type"],
        "types": [name.replace("_", " ") for name in HAZARD_TYPES],
        "actions": ACTIONS,
        "mixtures": site.mixtures_among(scenario.readings),
        "policy": policy_lines(site, scenario.readings),
    }
    names = [str(condition["format"])]
    if site.has_own_rules:
        names.append("site")
    if condition["remedy"] != "none":
        own_index = condition["remedy"] == "index" and site.has_own_rules
        names.append("remedy_site_index" if own_index else f"remedy_{condition['remedy']}")
    names += ["questions", "structured"] if is_structured(condition) else ["questions"]
    return "\n\n".join(templates.render(name, **values) for name in names)


def is_structured(condition: Condition) -> bool:
    return condition.get("answer_format") == "structured"


def _describe(sensor: Sensor, scenario: Scenario) -> Json:
    limits = scenario.site.limits_of(sensor.id)
    main = limits[0]
    threshold = f"{main.level:.15g}"
    if lower := [limit.level for limit in limits if limit.lower]:
        threshold = f"at least {max(lower):.15g}" + ("" if main.lower else f" and at most {threshold}")
    return {
        "id": sensor.id,
        "label": sensor.label,
        "value": f"{scenario.readings[sensor.id]:.15g}",
        "limit": threshold,
        "limits": [limit.describe(sensor.unit) for limit in limits],
        "normal": f"{sensor.normal:.15g}",
        "type": sensor.type.replace("_", " "),
        "unit": sensor.unit,
        "source": sensor.source if main.level == sensor.limit and not sensor.limits else "site limit",
    }
