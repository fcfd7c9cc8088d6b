"""Tables, charts and files as W&B's objects."""

import math
from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go
import wandb

from discoverlab.core.episode import Json
from discoverlab.core.views import Chart, HeatMap, Table, View
from discoverlab.report.figures import figure, label
from discoverlab.report.text import printable
from discoverlab.report.tracking.records import RunResults
from discoverlab.results.rows import column_names


def run_media(results: RunResults) -> Json:
    names = column_names(results.trials)
    media = {"trial_rows": _table(names, (map(row.get, names) for row in results.trials))}
    for name, points in results.curves.items():
        x, y, *_ = columns = list(points[0])
        table = _table(columns, (point.values() for point in points))
        media[f"curves/{name}"] = wandb.plot.line(table, x, y, title=name)
    return media


def view_media(views: Iterable[View]) -> Json:
    media: Json = {}
    for view in views:
        if isinstance(view, Table):
            media[f"tables/{view.key}"] = _table([column.name for column in view.columns], view.rows)
        elif isinstance(view, Chart | HeatMap):
            drawn = figure(view)
            # Plotly's default template takes longer to load than the charts do to build.
            layout = drawn["layout"] | {"title": {"text": label(view.title)}, "template": {}}
            media[f"charts/{view.key}"] = wandb.Plotly(go.Figure(drawn["data"], layout))
    return media


def artifact(sweep_id: str, files: dict[str, bytes]) -> Any:
    results = wandb.Artifact(f"results-{sweep_id}", type="results")
    for name, content in files.items():
        with results.new_file(name, "wb") as file:
            file.write(content)
    return results


def _table(columns: list[str], rows: Iterable[Iterable[Any]]) -> Any:
    names = [
        name if name not in columns[:index] else f"{name} ({index})" for index, name in enumerate(columns)
    ]
    return wandb.Table(names, [[_cell(value) for value in row] for row in rows], allow_mixed_types=True)


def _cell(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no such number, and it must not pass for a missing one
    return printable(value) if isinstance(value, str) else value
