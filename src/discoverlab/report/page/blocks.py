"""Views as the JSON that the page's scripts draw."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any

from discoverlab.core.benchmark import Benchmark
from discoverlab.core.episode import Json
from discoverlab.core.views import Cell, Chart, Column, HeatMap, Table, Text, Traced, View
from discoverlab.report.figures import figure
from discoverlab.report.text import printable

MAX_NAMING_COLUMNS = 3


class TrialSets:
    """The sets of trials that cells lead to. Each is kept once, as steps down the list of trials."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._places = {trial_id: place for place, trial_id in enumerate(ids)}
        self._numbers: dict[tuple[int, ...], int] = {}

    def add(self, ids: Sequence[str]) -> int:
        places = tuple(sorted({self._places[each] for each in ids if each in self._places}))
        return self._numbers.setdefault(places, len(self._numbers))

    def packed(self) -> list[list[int]]:
        return [[b - a for a, b in pairwise((0, *places))] for places in self._numbers]


def block(view: View, sets: TrialSets | None = None) -> Json:
    """With `sets`, its cells lead to their trials."""
    head = {"key": view.key, "title": printable(view.title), "note": printable(getattr(view, "note", ""))}
    match view:
        case Table():
            return head | _table(view) | (_links(view, sets) if sets and view.trials else {})
        case Chart():
            return head | {"kind": "chart", "square": view.square, "figure": figure(view)}
        case HeatMap():
            return head | _heat_map(view, sets)
        case Text():
            look = {"code": view.code, "numbered": view.numbered, "marked": view.marked_line}
            return head | {"kind": "text", "text": printable(view.text), "half": view.half} | look


def _table(table: Table) -> Json:
    return {
        "kind": "table",
        "columns": [printable(column.name) for column in table.columns],
        "meanings": [printable(column.meaning) for column in table.columns],
        "extra": [place for place, column in enumerate(table.columns) if not column.brief],
        "intervals": [place for place, column in enumerate(table.columns) if column.interval],
        "rows": [[_cell(*pair) for pair in zip(table.columns, row, strict=True)] for row in table.rows],
    }


def _links(table: Table, sets: TrialSets) -> Json:
    def link(cell: Traced | None) -> list[int] | None:
        if cell is None:
            return None
        return [sets.add(ids) for ids in (cell.trials, cell.counted) if ids is not None]

    naming, names = _row_names(table)
    return {
        "naming": naming,
        "names": names,
        "sets": list(map(sets.add, table.trials or ())),
        "behind": table.behind and [list(map(link, row)) for row in table.behind],
    }


def _row_names(table: Table) -> tuple[int, list[str]]:
    """How many columns tell the rows apart, and by what. An address holds this, as rows may move."""
    least = min(max(table.naming, 1), MAX_NAMING_COLUMNS)

    def name(row: Sequence[Cell], size: int) -> str:
        texts = [column.text(cell) for column, cell in zip(table.columns[:size], row, strict=False)]
        labelled = [f"{table.columns[place].name} {texts[place]}" for place in range(least, len(texts))]
        return printable(" · ".join(filter(None, [*texts[:least], *labelled])))

    for size in range(least, MAX_NAMING_COLUMNS + 3):
        if len(set(names := [name(row, size) for row in table.rows])) == len(names):
            return size, names
    return least, [f"{name(row, least)} ({place})" for place, row in enumerate(table.rows, 1)]


def _cell(column: Column, value: Cell) -> Any:
    """Text, or for a number its text and the value to sort it by."""
    text = printable(column.text(value))
    if isinstance(value, str | bool):
        return text
    return [text, None if value is None or math.isnan(value) else max(-1e308, min(value, 1e308))]


def _heat_map(view: HeatMap, sets: TrialSets | None) -> Json:
    return {
        "kind": "heatmap",
        "names": [printable(name) for name in view.rows],
        "columns": [printable(name) for name in view.columns],
        "values": [[None if v is None or not math.isfinite(v) else v for v in row] for row in view.values],
        "hover": view.hover,
        "outcomes": view.outcomes,
        "behind": sets and view.trials and [[[sets.add(ids)] for ids in row] for row in view.trials],
    }


def number_columns(benchmark: Benchmark, judges: Collection[str]) -> dict[str, Column]:
    return {
        name: Column(benchmark.column_title(name, judges), ".3g" if kind is float else "")
        for name, kind in benchmark.columns.items()
        if kind in (float, int)
    }
