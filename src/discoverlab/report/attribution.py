"""Ties a benchmark's views to the models and trials that they are about."""

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from discoverlab.core.benchmark import Rows
from discoverlab.core.measures import FINISHED
from discoverlab.core.views import Cell, Chart, HeatMap, Series, Table, View
from discoverlab.report.figures import COLOURS
from discoverlab.results.tally import group_by

_CLEAREST = 5
"""So many of the colours come first, as they are the easiest to tell apart."""


def attributed(views: Sequence[View], trials: Rows) -> list[View]:
    """Each model gets one colour in all charts, each table row its trials, and each heat map its outcomes."""
    colours, by_id = model_colours({row["model"] for row in trials}), {row["trial_id"]: row for row in trials}
    names = {series.name for view in views if isinstance(view, Chart) for series in view.series}
    conditions = {name: found for name in names if (found := _split(name, colours))}
    order = sorted({condition for _, condition in conditions.values()}, key=lambda text: (len(text), text))

    def coloured(chart: Chart) -> Chart:
        # Only conditions that meet in one chart need telling apart.
        own = {conditions[series.name][1] for series in chart.series if series.name in conditions}
        places = {condition: place for place, condition in enumerate(each for each in order if each in own)}

        def look(series: Series) -> tuple[int, int] | None:
            found = conditions.get(series.name)
            return found and (colours[found[0]], places[found[1]])

        return replace(chart, series=[replace(series, look=look(series)) for series in chart.series])

    def outcomes(ids: Sequence[str]) -> tuple[int, int, int]:
        rows = [by_id[id_] for id_ in ids if id_ in by_id]
        counts = Counter(bool(row["passed"]) if row["status"] in FINISHED else None for row in rows)
        return counts[True], counts[False], counts[None]

    def attribute(view: View) -> View:
        if isinstance(view, Chart):
            return coloured(view)
        if isinstance(view, Table):
            return replace(view, trials=trials_of_rows(view, trials))
        if isinstance(view, HeatMap) and view.trials:
            return replace(view, outcomes=[list(map(outcomes, row)) for row in view.trials])
        return view

    return list(map(attribute, views))


def model_colours(models: Collection[str]) -> dict[str, int]:
    """A colour follows from the model's name, so that it holds across reports unless two would share it."""
    wanted = {model: zlib.crc32(model.encode(errors="replace")) % _CLEAREST for model in sorted(models)}
    colours: dict[str, int] = {}
    for model, number in wanted.items():
        if number not in colours.values():
            colours[model] = number
    free = (number for number in range(len(models) + len(COLOURS)) if number not in colours.values())
    return colours | {model: next(free) for model in wanted if model not in colours}


def trials_of_rows(table: Table, trials: Rows) -> Sequence[Sequence[str]]:
    """Its own, or else those of the model, and of any condition, that each row's first cells name."""
    if table.trials is not None:
        return table.trials
    by_model = {model: rows for (model,), rows in group_by(trials, "model").items()}

    def named(cells: Sequence[Cell]) -> list[str]:
        texts = [cell for cell in cells[:3] if isinstance(cell, str)]
        for text in texts[:2]:
            if found := _split(text, by_model):
                rows = by_model[found[0]]
                own = [row for row in rows if row["condition"] and row["condition"] in (found[1], *texts)]
                return [row["trial_id"] for row in own or rows]
        return []

    return list(map(named, table.rows))


def _split(name: str, models: Collection[str]) -> tuple[str, str] | None:
    """The model and the condition in "MODEL" or "MODEL (CONDITION)"."""
    if name in models:
        return name, ""
    fitting = [model for model in models if name.startswith(f"{model} (") and name.endswith(")")]
    if not fitting or ") − " in name:  # a difference is neither model's
        return None
    model = max(fitting, key=len)
    return model, name[len(model) + 2 : -1]
