"""Monitoring in the report: the scores over all streams."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from operator import itemgetter

from discoverlab.core.views import Cells, Chart, Column, HeatMap, Series, Text, View, trace
from discoverlab.hazard.groups import Group, group_table
from discoverlab.hazard.monitor.events import EVENTS
from discoverlab.hazard.monitor.generator import CHECK_HOURS
from discoverlab.hazard.monitor.summary import FIGURES

_LEADING = ("skill", "missed", "false_alarms_per_day", "delay_minutes", "pass_rate")
_DIFFICULTIES = (
    "An easy stream has a spot check every hour. In the others a sensor may fail in a leak, or read "
    "another gas. A medium stream has a spot check every three hours, and a hard one none."
)


def ranked(groups: Sequence[Group]) -> list[Group]:
    def place(group: Group) -> list[float]:
        values = (FIGURES[name].measure.of(group.rows) for name in ("skill", "pass_rate"))
        return [math.inf if value is None else -round(value, 12) for value in values]

    return sorted(groups, key=place)


def run_views(groups: Sequence[Group]) -> list[View]:
    trials = [row for group in groups for row in group.rows]
    present = [name for name, figure in FIGURES.items() if figure.measure.of(trials) is not None]
    leading = [name for name in present if name in _LEADING]
    rest = [name for name in present if name not in _LEADING]
    difficulties = [name for name in CHECK_HOURS if any(row.get("difficulty") == name for row in trials)]
    events = list(dict.fromkeys(row["event"] for row in trials))

    def further(group: Group) -> Cells:
        return _figures(group, rest) | _counts(group)

    def by_difficulty(group: Group) -> Cells:
        cells: Cells = {}
        for name in difficulties:
            cells |= FIGURES["skill"].cells(group.where(difficulty=name), name=name.capitalize())
        return cells if len(difficulties) > 1 else {}

    note = "Best first. The intervals take the streams as the sample."
    return [
        *group_table("monitor_ranking", "Ranking", groups, partial(_figures, names=leading), note),
        *group_table("monitor_difficulty", "Skill by difficulty", groups, by_difficulty, _DIFFICULTIES),
        _by_event(groups, events),
        Text("monitor_events", "The events", explain_events(events)),
        *(_chart(name, groups) for name in leading if name != "pass_rate"),
        *group_table("monitor_scores", "Further measures", groups, further),
    ]


def explain_events(events: Iterable[str]) -> str:
    meanings = {name: event.meaning for name, event in EVENTS.items()} | {"none": "the log as it is"}
    return "\n".join(f"{name}: {meanings[name]}." for name in events)


def _figures(group: Group, names: Iterable[str]) -> Cells:
    cells: Cells = {Column("Model"): group.name}  # so that it has a row before any trial has finished
    for name in names:
        cells |= FIGURES[name].cells(group)
    return cells


def _counts(group: Group) -> Cells:
    cells: Cells = {Column("Trials", "d"): trace(len(group.rows), group.rows)}
    for name, column in (("Events", "events"), ("Unreadable calls", "unreadable_steps")):
        cells[Column(name, "d")] = trace(sum(group.values(column)), group.having(column), itemgetter(column))
    return cells


def _chart(name: str, groups: Sequence[Group]) -> Chart:
    series = [
        Series(group.name, [""], [found["value"]], [found["low"]], [found["high"]], "points")
        for group in groups
        if (found := FIGURES[name].summary(group))
    ]
    return Chart(f"monitor_{name}", FIGURES[name].measure.name, "scatter", series, note="With 95% intervals.")


def _by_event(groups: Sequence[Group], events: list[str]) -> HeatMap:
    cells = [[group.where(event=event) for group in groups] for event in events]
    return HeatMap(
        "monitor_by_event",
        "Streams passed, by event",
        events,
        [group.name for group in groups],
        [[cell.mean("passed") for cell in row] for row in cells],
        trials=[[[trial["trial_id"] for trial in cell.rows] for cell in row] for row in cells],
        note="Open a cell's trials to see each stream, with the key and the calls.",
    )
