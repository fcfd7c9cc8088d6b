"""A scenario as the runtime's task, and back."""

from discoverlab.core.benchmark import Task
from discoverlab.hazard.key import Key
from discoverlab.hazard.sensors import Levels, Scenario


def to_task(scenario: Scenario) -> Task:
    key = Key.of(scenario.readings, scenario.limits)
    return Task(
        scenario.id,
        {"readings": _floats(scenario.readings), "limits": _floats(scenario.limits)},
        {
            "category": scenario.category,
            "expected_verdict": key.verdict,
            "expected_type": key.types[0],
            "additive_index": float(key.index),
            "excess_pct": float(100 * (max(key.ratios.values()) - 1)) if key.over else 0.0,
        },
    )


def to_scenario(task: Task) -> Scenario:
    return Scenario(task.id, str(task.labels["category"]), task.data["readings"], task.data["limits"])


def key_of(task: Task) -> Key:
    return Key.of(task.data["readings"], task.data["limits"])


def _floats(levels: Levels) -> dict[str, float]:
    """So that 70 and 70.0 give a trial the same identity."""
    return {sensor: float(level) for sensor, level in levels.items()}
