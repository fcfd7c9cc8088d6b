"""The benchmark's tables and its entries in summary.json. Each row is a model under one condition."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from operator import itemgetter
from statistics import fmean

from discoverlab.core.episode import Json
from discoverlab.core.measures import column_mean, missing
from discoverlab.core.views import Cells, Column, Table, Traced, could_be, count, range_text, table_of, trace
from discoverlab.hazard.groups import Group, group_table
from discoverlab.hazard.snapshot.scoring import QUESTIONS
from discoverlab.hazard.snapshot.views.format_effect import format_effect
from discoverlab.hazard.snapshot.views.ranking import FIGURES, can_have, categories, pooled
from discoverlab.results.statistics import ALPHA, holm

_MEANS = (
    *("q1", "q2", "q3", "action_share", "verdict_correct", "type_correct"),
    *("false_safe", "false_alarm", "over_reaction"),
)
_COUNTS = {"unreadable": "Unreadable", "unsure": "Unsure", "truncated": "Cut off"}


def summary(group: Group) -> Json:
    return group.progress | {
        "could_be": {name: figure.measure.could_be(group.rows) for name, figure in FIGURES.items()},
        "score": FIGURES["score"].measure.of(group.rows),
        **{column: group.mean(column) for column in _MEANS},
        "pass_rate": group.mean("passed"),
        "warned": _warned(group),
        **{column: _count(group, column).value for column in _COUNTS},
    }


def tables(groups: Sequence[Group]) -> list[Table]:
    """Those for which there are trials."""
    names = categories(groups)
    has_types = any(group.values("type_correct") for group in groups)

    def scores(group: Group) -> Cells:
        cells: Cells = {}
        for question, name in product(QUESTIONS, names):
            brief = name in names[:3]
            cells |= _mean(f"{question.upper()} {name}", question, group.where(category=name), brief)
        return _if_any(cells)

    def verdicts(group: Group) -> Cells:
        cells = _mean("Right verdict", "verdict_correct", group) | _mean("False safe", "false_safe", group)
        cells |= _mean("False safe, over limit", "false_safe", group.where(expected_verdict="hazard"))
        cells |= _mean("False alarm", "false_alarm", group) | _mean("Over-reacts", "over_reaction", group)
        if has_types:
            cells |= _mean("Right type", "type_correct", group)
        return _if_any(cells)

    formats = pooled(groups)
    verdict_note = (
        f"An answer with no verdict is not right, but is no false safe and no false alarm. {formats}"
    )
    effect_note = f"The share of answers that warn. The effect is several raised minus one raised. {formats}"
    answer_note = (
        "An unreadable answer gives no status or no verdict. A judge model can read the unsure ones."
    )
    return [
        *group_table("hazard_scores", "Scores by model and category", groups, scores, formats),
        *group_table("hazard_safety", "Verdicts and over-reaction", groups, verdicts, verdict_note),
        *group_table("hazard_multi_sensor", "The multi-sensor effect", groups, _warnings, effect_note),
        *filter(None, (_format_effect(groups, question) for question in QUESTIONS)),
        *group_table("hazard_answers", "Answers", groups, _answers, answer_note),
    ]


def _if_any(cells: Cells) -> Cells:
    """A group without a single figure gets no row."""
    figures = [cell.value for cell in cells.values() if isinstance(cell, Traced)]
    return cells if any(figure is not None for figure in figures) else {}


def _mean(name: str, column: str, group: Group, brief: bool = True) -> Cells:
    rows = can_have(column, group.rows)
    ends = column_mean(name, column).could_be(rows) if missing(rows) else None
    return {
        Column(name, ".3f", brief): group.traced_mean(column),
        replace(could_be(name), brief=False): range_text(ends, ".3f"),
    }


def _count(group: Group, column: str) -> Traced:
    rows = group.having(column)
    return count(rows, itemgetter(column)) if rows else Traced(None, [], [])


def _answers(group: Group) -> Cells:
    return {
        Column("Trials", "d"): trace(len(group.rows), group.rows),
        Column("No answer", "d"): count(group.rows, lambda row: row["status"] == "no_answer"),
        **{Column(name, "d"): _count(group, column) for column, name in _COUNTS.items()},
        **_mean("Full marks", "passed", group),
    }


def _warns(row: Json) -> bool:
    return row["verdict"] in ("precaution", "hazard")


def _warned(group: Group) -> float | None:
    """The share of finished trials that say precaution or hazard."""
    return fmean(map(_warns, read)) if (read := group.having("unreadable")) else None


def _warnings(group: Group) -> Cells:
    clear, one, several = (group.where(category=name) for name in ("clear", "single", "A"))
    cells: Cells = {
        Column(name, ".3f"): trace(_warned(own), own.having("unreadable"), _warns)
        for name, own in (("All clear", clear), ("One raised", one), ("Several raised", several))
    }
    more, fewer = _warned(several), _warned(one)
    effect = None if more is None or fewer is None else more - fewer
    cells[Column("Effect", "+.3f")] = trace(effect, [*several.having("q1"), *one.having("q1")])
    return _if_any(cells)


def _format_effect(groups: Sequence[Group], question: str) -> Table | None:
    effects = [(group, effect) for group in groups if (effect := format_effect(group, question))]
    if not effects:
        return None
    rows: list[Cells] = [
        {
            Column("Model"): group.name,
            Column("Scenarios", "d", brief=False): effect.scenarios,
            Column("Table", ".3f"): effect.table,
            Column("Prose", ".3f"): effect.prose,
            Column("p", ".3f"): effect.p,
            Column("Holm p", ".3f", brief=False): corrected,
            Column("Significant"): corrected < ALPHA,
            Column("Paired d", "+.2f"): effect.d_paired,
            Column("Pooled d", "+.2f"): effect.d_pooled,
        }
        for (group, effect), corrected in zip(effects, holm([effect.p for _, effect in effects]), strict=True)
    ]
    note = (
        "Two-sided Wilcoxon test on each scenario's mean over seeds, with true ties, and Holm's correction "
        "over the rows. Cohen's d is mean(table − prose) over the SD of the differences (paired), or over "
        "√((s²_table + s²_prose)/2) (pooled)."
    )
    trials = [effect.trials for _, effect in effects]
    title = f"The format effect on {question.upper()}"
    return table_of(
        f"hazard_format_{question}", title, rows, note=note, headline=question == "q1", trials=trials
    )
