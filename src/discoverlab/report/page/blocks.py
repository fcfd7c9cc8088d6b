"""Views as the JSON that the page's scripts draw."""

import math
from typing import Any

from discoverlab.core.episode import Json
from discoverlab.core.views import Cell, Chart, Column, HeatMap, Table, Text, View
from discoverlab.report.figures import figure
from discoverlab.report.text import printable


def block(view: View) -> Json:
    head = {"key": view.key, "title": printable(view.title), "note": printable(getattr(view, "note", ""))}
    match view:
        case Table():
            return head | _table(view)
        case Chart():
            return head | {"kind": "chart", "square": view.square, "figure": figure(view)}
        case HeatMap():
            return head | _heat_map(view)
        case Text():
            return head | {"kind": "text", "text": printable(view.text), "code": view.code}


def _table(table: Table) -> Json:
    return {
        "kind": "table",
        "columns": [printable(column.name) for column in table.columns],
        "rows": [[_cell(*pair) for pair in zip(table.columns, row, strict=True)] for row in table.rows],
        "trials": table.trials,
    }


def _cell(column: Column, value: Cell) -> Any:
    """Text, or for a number its text and the value to sort it by."""
    text = printable(column.text(value))
    if isinstance(value, str | bool):
        return text
    return [text, None if value is None or math.isnan(value) else max(-1e308, min(value, 1e308))]


def _heat_map(view: HeatMap) -> Json:
    return {
        "kind": "heatmap",
        "rows": [printable(name) for name in view.rows],
        "columns": [printable(name) for name in view.columns],
        "values": [[None if v is None or not math.isfinite(v) else v for v in row] for row in view.values],
        "hover": view.hover,
        "trials": view.trials,
    }
