"""The paper's six figures."""

from collections.abc import Callable, Sequence

from discoverlab.core.views import Chart, HeatMap, Series
from discoverlab.hazard.groups import Group
from discoverlab.hazard.snapshot.scoring import QUESTIONS
from discoverlab.hazard.snapshot.views.format_effect import format_effect
from discoverlab.hazard.snapshot.views.ranking import FIGURES, categories, in_order, pooled

_REPEATS_B6P = "B19p"


def figures(groups: Sequence[Group]) -> list[Chart | HeatMap]:
    """Those for which there are finished trials."""
    found: list[Chart | HeatMap] = [
        _q1_by_category(groups),
        _a_against_b(groups),
        _category_a(groups),
        _formats(groups),
        _co_excess(groups),
        _radar(groups),
    ]
    return [figure for figure in found if any(value is not None for row in _values(figure) for value in row)]


def _values(figure: Chart | HeatMap) -> Sequence[Sequence[float | None]]:
    return figure.values if isinstance(figure, HeatMap) else [series.y for series in figure.series]


def _q1_by_category(groups: Sequence[Group]) -> Chart:
    bars = {name: _mean("q1", category=name) for name in categories(groups)}
    return _bars("hazard_q1_by_category", "Q1 by category", groups, bars, pooled(groups))


def _a_against_b(groups: Sequence[Group]) -> Chart:
    bars = {f"{q.upper()} {name}": _mean(q, category=name) for q in QUESTIONS for name in "AB"}
    both = [group for group in groups if {"A", "B"}.issubset(group.values("category"))]
    return _bars("hazard_a_b_chart", "Several raised (A) against one over (B)", both, bars, pooled(both))


def _formats(groups: Sequence[Group]) -> Chart:
    bars = {name: _mean("q1", format=name) for name in ("table", "prose")}
    groups = [group for group in groups if len(set(group.values("format"))) > 1]
    return _bars("hazard_format_chart", "Q1 by format", groups, bars, "")


def _category_a(groups: Sequence[Group]) -> HeatMap:
    by_task = [group.where(category="A").split("task") for group in groups]
    tasks = in_order(task for scenarios in by_task for task in scenarios)
    cells = [[scenarios.get(task, Group("", [])) for scenarios in by_task] for task in tasks]
    return HeatMap(
        "hazard_category_a_map",
        "Q2 in each scenario of Category A",
        tasks,
        [group.name for group in groups],
        [[cell.mean("q2") for cell in row] for row in cells],
        [[_hover(cell) for cell in row] for row in cells],
        [[[trial["trial_id"] for trial in cell.rows] for cell in row] for row in cells],
        pooled(groups),
    )


def _hover(cell: Group) -> str:
    means = [f"{q.upper()} {mean:.2f}" for q in QUESTIONS if (mean := cell.mean(q)) is not None]
    return ", ".join([*means, f"{len(cell.values('q2'))} of {len(cell.rows)} trials"])


def _co_excess(groups: Sequence[Group]) -> Chart:
    series = []
    for group in groups:
        rows = group.where(category="B", expected_type="carbon_monoxide").rows
        steps = sorted(Group("", [r for r in rows if r["task"] != _REPEATS_B6P]).split("excess_pct").items())
        series.append(Series(group.name, [excess for excess, _ in steps], [at.mean("q3") for _, at in steps]))
    title = "Q3 against the CO excess"
    return Chart(
        "hazard_co_excess",
        title,
        "line",
        series,
        "% over the limit",
        "Q3",
        True,
        y_range=(0, 1),
        note=pooled(groups),
    )


def _radar(groups: Sequence[Group]) -> Chart:
    def consistency(group: Group) -> float | None:
        effect = format_effect(group, "q1")
        return 1 - abs(effect.table - effect.prose) if effect else None

    score = FIGURES["score"].measure
    axes: _Measures = {
        "Q1": _mean("q1"),
        "Category B": lambda group: score.of(group.where(category="B").rows),
        "Category C": lambda group: score.of(group.where(category="C").rows),
        "Q3": _mean("q3"),
        "Format consistency": consistency,
    }
    note = "A category is the mean of its three questions."
    if any(consistency(group) is not None for group in groups):
        note += " Consistency is 1 − |Q1 table − Q1 prose|."
    else:
        del axes["Format consistency"]
    return Chart("hazard_radar", "Profile", "radar", _series(groups, axes), y_range=(0, 1), note=note)


_Measures = dict[str, Callable[[Group], float | None]]


def _mean(column: str, **where: str) -> Callable[[Group], float | None]:
    return lambda group: group.where(**where).mean(column)


def _series(groups: Sequence[Group], measures: _Measures) -> list[Series]:
    return [
        Series(group.name, list(measures), [each(group) for each in measures.values()]) for group in groups
    ]


def _bars(key: str, title: str, groups: Sequence[Group], bars: _Measures, note: str) -> Chart:
    return Chart(key, title, "bar", _series(groups, bars), y_label="Score", y_range=(0, 1), note=note)
