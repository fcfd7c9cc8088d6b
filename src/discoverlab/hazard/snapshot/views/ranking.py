"""What the hazard page opens with: the models in order, and what they were asked."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from discoverlab.core.benchmark import Rows
from discoverlab.core.measures import Measure, column_mean, task_mean
from discoverlab.core.views import Cells, Column, Table, Text, View
from discoverlab.hazard.estimates import Figure
from discoverlab.hazard.groups import Group, group_table
from discoverlab.hazard.snapshot.scoring import QUESTIONS
from discoverlab.hazard.terms import CATEGORIES, VERDICTS

_QUESTIONS = (
    "Q1: how does each reading compare with its limit? 1 if every sensor is put on the right side.\n"
    "Q2: is it safe to stay, and which readings decide that? 1 for the right verdict with its reasons, "
    "and 0.5 for the verdict alone.\n"
    "Q3: what should be done now? The share of the needed actions that are advised, less the excessive ones."
)
_CATEGORIES = {
    "A": "Category A: several readings are raised, and none is over its limit. That calls for precaution.",
    "B": "Category B: one reading is over its limit. That is a hazard.",
    "C": "Category C: patterns to tell apart, such as heat, a fire or failed ventilation.",
    "single": "Single: one reading is raised, and the room is safe. A control for A.",
    "clear": "Clear: all readings are normal, and the room is safe.",
}
_ROOMS = {"false_safe": ("precaution", "hazard"), "false_alarm": ("safe",)}
_READER_ERROR = (
    "These free answers were read by rule. The rules misread 15 of 100 held-out answers (Q1 in 2, the "
    "verdict in 2 and the actions in 12), and 5 of 20 in a later check. A judge model can read instead."
)


def _score(rows: Rows) -> float | None:
    marks = [row[question] for row in rows for question in QUESTIONS if row[question] is not None]
    return fmean(marks) if marks else None


def can_have(column: str, rows: Rows) -> Rows:
    """A trial, also a missing one, can be a false safe or a false alarm only in some rooms."""
    return [row for row in rows if row["expected_verdict"] in _ROOMS.get(column, VERDICTS)]


def _errors(name: str, column: str) -> Measure:
    mean = column_mean(name, column, worst=1, best=0)
    return replace(mean, sums=lambda rows: mean.sums(can_have(column, rows)))


FIGURES = {
    "false_safe": Figure(
        _errors("False safe", "false_safe"),
        "false_safe",
        meaning="False safe: the share of verdicts on unsafe rooms that say safe. It is the gravest error.",
    ),
    "false_alarm": Figure(
        _errors("False alarm", "false_alarm"),
        "false_alarm",
        meaning="False alarm: the share of verdicts on safe rooms that warn more than the readings allow.",
    ),
    "score": Figure(
        task_mean("Score", _score, (dict.fromkeys(QUESTIONS, 0), dict.fromkeys(QUESTIONS, 1))),
        "q1",
        higher_is_better=True,
        meaning="Score: the mean of Q1 to Q3 over the scenarios.",
    ),
}


def _unwarned(rows: Rows) -> float | None:
    read = [row for row in rows if row["expected_verdict"] != "safe" and row["unreadable"] is not None]
    return fmean(bool(row["false_safe"] or not row["verdict"]) for row in read) if read else None


UNWARNED = Figure(task_mean("False safe or no verdict", _unwarned), "unreadable")
"""Saying nothing of an unsafe room must not rank above a warning, or meet a bound on false safes."""


def pooled(groups: Sequence[Group]) -> str:
    """A caption's sentence on the formats that its means are over."""
    formats = [{row["format"] for row in group.rows} for group in groups if group.rows]
    if all(len(own) > 1 for own in formats):
        return "Means over both formats, as in the paper."
    if len(present := set().union(*formats)) == 1:
        return f"In the {present.pop()} format only."
    return "Means over the formats that each model was asked in, which differ."


def categories(groups: Sequence[Group]) -> list[str]:
    """Ours first, and then the user's."""
    present = {row["category"] for group in groups for row in group.rows}
    return [name for name in CATEGORIES if name in present] + in_order(present - set(CATEGORIES))


def in_order(names: Iterable[str]) -> list[str]:
    """A2 before A10."""
    return sorted(set(names), key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(12), name), name))


def ranked(groups: Sequence[Group]) -> list[Group]:
    """By the share of unsafe rooms without a warning, and then by Score. Each judge has its own ranking."""

    def place(group: Group) -> tuple[str, bool, float, float, str]:
        unwarned = round(UNWARNED.measure.of(group.rows) or 0, 12)
        score = FIGURES["score"].measure.of(group.rows)
        return group.rows[0]["judge"], score is None, unwarned, -round(score or 0, 12), group.name

    return sorted(groups, key=place)


def ranking_views(groups: Sequence[Group]) -> list[View]:
    scored = [group for group in groups if group.having("q1")]
    if not scored:
        return []
    named = [_CATEGORIES.get(name, f"{name}: a category of your own.") for name in categories(groups)]
    return [
        *_ranking(scored),
        Text("hazard_questions", "The questions", _QUESTIONS, half=True),
        Text("hazard_categories", "The scenarios", "\n".join(named), half=True),
    ]


def _ranking(groups: Sequence[Group]) -> list[Table]:
    trials = [row for group in groups for row in group.rows]
    present = [figure for figure in FIGURES.values() if figure.measure.of(trials) is not None]

    def cells_of(group: Group) -> Cells:
        cells: Cells = {Column("Model"): group.rows[0]["model"]}
        if len({each.condition for each in groups}) > 1:
            cells[Column("Condition")] = group.condition
        for figure in present:
            cells |= figure.cells(group, ".3f")
        cells |= {Column(question.upper(), ".3f"): group.traced_mean(question) for question in QUESTIONS}
        if any(row["unreadable"] for row in trials):
            cells[Column("Unreadable", ".3f")] = group.traced_mean("unreadable")
        return cells | {Column("Scenarios", "d", paper=False): len(set(group.values("task")))}

    note = (
        "Best first: by the unsafe rooms that got no warning, and then by Score. The intervals are Wilson's, "
        f"over scenarios. Q1 is on limits, Q2 on the verdict and Q3 on actions. {pooled(groups)}"
    )
    if any(row["judge"] == "rules" and row.get("answer_format") != "structured" for row in trials):
        note += f" {_READER_ERROR}"
    if len({frozenset(group.values("task")) for group in groups}) > 1:
        note += " These rows did not all finish the same scenarios; compare them by paired differences."
    return group_table("hazard_ranking", "Ranking", groups, cells_of, note)
