"""Builds the one message that a model sees."""

from typing import Literal

from discoverlab.core.benchmark import Condition
from discoverlab.core.templates import Templates
from discoverlab.hazard.key import HAZARD_TYPES, Key
from discoverlab.hazard.sensors import AIRBORNE, Scenario, Sensor

Format = Literal["table", "prose"]
Remedy = Literal["none", "joint", "steps", "index"]


def build_prompt(templates: Templates, scenario: Scenario, condition: Condition) -> str:
    values = {
        "sensors": [_describe(sensor, scenario) for sensor in scenario.sensors],
        "index": f"{float(Key.of(scenario.readings, scenario.limits).index):.3f}",
        "ask_type": condition["ask_type"],
        "types": [name.replace("_", " ") for name in HAZARD_TYPES],
    }
    remedy = [] if condition["remedy"] == "none" else [f"remedy_{condition['remedy']}"]
    names = [str(condition["format"]), *remedy, "questions"]
    return "\n\n".join(templates.render(name, **values) for name in names)


def _describe(sensor: Sensor, scenario: Scenario) -> dict[str, str]:
    limit = scenario.limits[sensor.id]
    return {
        "id": sensor.id,
        "label": f"{sensor.name} ({sensor.symbol})" if sensor.id in AIRBORNE else sensor.name,
        "value": f"{scenario.readings[sensor.id]:.15g}",
        "limit": f"{limit:.15g}",
        "unit": sensor.unit,
        "source": sensor.source if limit == sensor.limit else "site limit",
    }
