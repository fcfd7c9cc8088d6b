"""Tables and figures as files for a paper."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from discoverlab.core.benchmark import Rows
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.measures import ratio
from discoverlab.core.views import Chart, Column, HeatMap, Table, View
from discoverlab.report.export.paper import Layout
from discoverlab.report.export.tables import as_csv, as_latex, as_markdown
from discoverlab.report.merge import Merged
from discoverlab.results.disk import replace_file, writing
from discoverlab.results.rows import as_tabled, column_names

_SET_TABLES = {"md": as_markdown, "tex": as_latex}
_FIGURES = ("pdf", "svg")
_ALIASES = {"markdown": "md", "latex": "tex"}


def read_formats(given: Iterable[str]) -> list[str]:
    names = [name for text in given for name in re.findall(r"[^,\s.]+", text.lower())]
    formats = list(dict.fromkeys(_ALIASES.get(name, name) for name in names))
    for name in formats:
        if name not in (known := ["csv", *_SET_TABLES, *_FIGURES]):
            raise UserError(f"Cannot export as '{name}'; {suggest(name, known)}")
    return formats


def export_parts(
    parts: Sequence[tuple[Merged, list[View]]],
    formats: Sequence[str],
    out: Path,
    layouts: Callable[[Table], Layout],
) -> list[Path]:
    """Writes tables/KEY.FORMAT and figures/KEY.FORMAT. As CSV, every trial's row is written too."""
    written = []
    for part, views in parts:
        prefix = f"{part.name}_" if len(parts) > 1 else ""
        wanted = list(product([*views, *_passes(views)], formats))
        if "csv" in formats:
            wanted.append((_every_row(part.trials), "csv"))
        for view, suffix in wanted:
            name = re.sub(r"[^\w-]+", "_", prefix + view.key)
            if content := _content(view, name, suffix, layouts):
                path = out / ("figures" if suffix in _FIGURES else "tables") / f"{name}.{suffix}"
                with writing(path):
                    path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(path, content)
                written.append(path)
    return written


def _content(view: View, name: str, suffix: str, layouts: Callable[[Table], Layout]) -> bytes | None:
    """None if the view has no form in this format."""
    if isinstance(view, Table) and suffix == "csv":
        return as_csv(view).encode()
    if isinstance(view, Table) and suffix in _SET_TABLES:
        return _SET_TABLES[suffix](replace(view, key=name), layouts(view)).encode()
    if isinstance(view, Chart | HeatMap) and suffix in _FIGURES:
        from discoverlab.report.export.plots import as_image

        return as_image(view, suffix)
    return None


def _passes(views: Sequence[View]) -> Iterator[HeatMap]:
    """Each heat map again, as the page's switch shows it."""
    for view in views:
        if isinstance(view, HeatMap) and view.outcomes:
            shares = [[ratio((won, won + lost)) for won, lost, _ in row] for row in view.outcomes]
            yield replace(
                view, key=f"{view.key}_passes", title="Share of finished trials passed", values=shares
            )


def _every_row(trials: Rows) -> Table:
    names = column_names(trials)
    values = ([row.get(name) for name in names] for row in map(as_tabled, trials))
    rows = [
        [", ".join(map(str, value)) if isinstance(value, list) else value for value in row] for row in values
    ]
    return Table("trials", "Trials", [Column(name) for name in names], rows)
