"""The scores over all streams."""

import math
from functools import partial

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import Measure, Sums, ratio
from discoverlab.hazard.estimates import Figure, difference_interval, mean_interval, rate_interval
from discoverlab.hazard.monitor.scoring import STEPS_A_DAY
from discoverlab.hazard.monitor.stream import STEP_MINUTES


def _sums(rows: Rows, column: str, weight: str | None = None, per: float = 1) -> Sums:
    """The column times its weight, and the weight, as means over one stream's seeds."""

    def weigh(row: Json) -> float:
        if row[column] is None:
            return 0
        if weight is None:
            return 1
        # A missing trial has only the counts that follow from the key.
        return float(row.get(f"key_{weight}", 1) if row[weight] is None else row[weight]) / per

    total = math.fsum(weigh(row) * (row[column] or 0) for row in rows)
    return total / len(rows), math.fsum(map(weigh, rows)) / len(rows)


def _pooled(
    name: str, column: str, weight: str | None = None, ends: Sums | None = None, per: float = 1
) -> Measure:
    """`ends` are its worst value and its best."""
    extremes = ({column: ends[0]}, {column: ends[1]}) if ends else None
    return Measure(name, partial(_sums, column=column, weight=weight, per=per), extremes=extremes)


def _skill_sums(rows: Rows) -> Sums:
    return *_sums(rows, "coverage", "alarm_steps"), *_sums(rows, "false_alarm_share", "quiet_steps")


def _skill(totals: Sums) -> float | None:
    given = ratio(totals[:2])
    false = ratio(totals[2:])
    return None if given is None or false is None else given - false


_SKILL_ENDS = ({"coverage": 0, "false_alarm_share": 1}, {"coverage": 1, "false_alarm_share": 0})
FIGURES = {
    "skill": Figure(
        Measure("Skill", _skill_sums, _skill, _SKILL_ENDS),
        "events",
        difference_interval,
        higher_is_better=True,
        meaning="Skill is the share of due warnings that were given, less the share of quiet steps with a "
        "warning: always alarming and never alarming both score 0.",
    ),
    "missed": Figure(_pooled("Missed events", "missed", "events", (1, 0)), "missed"),
    "false_alarms_per_day": Figure(
        _pooled("False alarms a day", "false_alarms_per_day", "quiet_steps", (STEPS_A_DAY, 0), STEPS_A_DAY),
        "false_alarms_per_day",
        rate_interval,
        is_share=False,
    ),
    "delay_minutes": Figure(
        _pooled("Delay (min)", "delay_minutes", "events_caught"),
        "delay_minutes",
        partial(mean_interval, least_spread=STEP_MINUTES / math.sqrt(12)),  # delays come in whole steps
        is_share=False,
        meaning="A negative delay is lead time.",
    ),
    "pass_rate": Figure(_pooled("Streams passed", "passed", ends=(0, 1)), "passed", higher_is_better=True),
    "stood_down": Figure(
        _pooled("Stood down", "stood_down", "events_ended"), "stood_down", higher_is_better=True
    ),
    "fault_found": Figure(_pooled("Fault found", "fault_found"), "fault_found", higher_is_better=True),
    "hazard_as_fault": Figure(_pooled("Hazard taken for a fault", "hazard_as_fault"), "hazard_as_fault"),
    "action_score": Figure(
        _pooled("Actions", "action_score", "alarm_steps", (0, 1)), "action_score", higher_is_better=True
    ),
}
"""By their keys in summary.json."""
