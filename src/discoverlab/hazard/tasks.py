"""One snapshot of a site's readings, as the runtime's task and back."""

from dataclasses import dataclass
from functools import cached_property

from discoverlab.core.benchmark import Task
from discoverlab.hazard.key import Key
from discoverlab.hazard.sensors import PAPER, Levels, Sensor, Site


@dataclass(frozen=True)
class Scenario:
    id: str
    category: str
    readings: Levels
    """By sensor id. A user's scenario may leave sensors out."""
    site: Site = PAPER

    @property
    def sensors(self) -> list[Sensor]:
        return [sensor for sensor in self.site.sensors.values() if sensor.id in self.readings]

    @property
    def limits(self) -> Levels:
        return {name: self.site.limits[name] for name in self.readings}

    @cached_property
    def key(self) -> Key:
        return Key.of(self.readings, self.site.limits, self.site)


def to_task(scenario: Scenario) -> Task:
    key = scenario.key
    # As floats, so that 70 and 70.0 give a trial the same identity.
    readings = {name: float(level) for name, level in scenario.readings.items()}
    return Task(
        scenario.id,
        {"readings": readings} | scenario.site.to_data(readings),
        {
            "category": scenario.category,
            "expected_verdict": key.verdict,
            "expected_type": key.types[0] if key.types else None,
            "additive_index": float(key.index),
            "excess_pct": float(100 * (max(key.ratios.values()) - 1)) if key.over else 0.0,
        },
    )


def to_scenario(task: Task) -> Scenario:
    return Scenario(task.id, str(task.labels["category"]), task.data["readings"], Site.from_data(task.data))


def key_of(task: Task) -> Key:
    return to_scenario(task).key
