"""Tables and live progress in the terminal."""

import os
import sys
from collections.abc import Iterable, Mapping

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from discoverlab.core.views import Table, View
from discoverlab.report.text import halves, one_line, printable

MAX_CELL_WIDTH = 44


def stdout_console() -> Console:
    console = Console()
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = 10_000  # one line for each row, for grep
    return console


def show(views: Iterable[View]) -> None:
    """Prints the headline tables."""
    console = stdout_console()
    for view in views:
        if isinstance(view, Table) and view.headline:
            _print_table(console, view)


def say(text: str) -> None:
    """A remark on stderr, which leaves stdout to the results."""
    print(printable(text), file=sys.stderr, flush=True)


def plain(console: Console, text: str, style: str = "") -> Text:
    return Text(printable(text).encode(console.encoding, "replace").decode(console.encoding), style=style)


def wrapped_table(console: Console, table: Table) -> RichTable:
    """For a table of words, whose cells may break over lines."""
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in table.columns:
        grid.add_column(plain(console, column.name), overflow="fold")
    for row in table.rows:
        grid.add_row(*(plain(console, c.text(cell)) for c, cell in zip(table.columns, row, strict=True)))
    return grid


def _print_table(console: Console, table: Table) -> None:
    shown = [index for index, column in enumerate(table.columns) if column.brief]
    cells = {i: [one_line(table.columns[i].text(row[i])) for row in table.rows] for i in shown}
    is_text = {i: all(isinstance(row[i], str) for row in table.rows) for i in shown}
    # The leading text columns name a row, so each part of a wide table repeats them.
    labels = shown[: next((n for n, i in enumerate(shown) if not is_text[i]), 1)][:3]
    limit = min(MAX_CELL_WIDTH, console.width // (len(labels) + 1)) if console.width < 1000 else console.width
    widths = {i: min(limit, max(map(cell_len, [*cells[i], *halves(table.columns[i].name)]))) for i in shown}
    console.print()
    console.print(plain(console, table.title, "bold"))
    for part in _parts(labels, shown[len(labels) :], widths, console.width):
        grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for i in part:
            header = plain(console, table.columns[i].name)
            grid.add_column(
                header, justify="left" if i in labels else "right", width=widths[i], overflow="fold"
            )
        for row in zip(*(cells[i] for i in part), strict=True):
            grid.add_row(*(plain(console, cell) for cell in row))
        console.print(grid)
        console.print()
    if caption := table.caption(table.columns[i] for i in shown):
        console.print(plain(console, caption, "dim"), width=min(console.width, 110))


def _parts(labels: list[int], others: list[int], widths: Mapping[int, int], room: int) -> list[list[int]]:
    """Splits the columns into tables that fit, since a squeezed column would cut its numbers."""
    parts = [list(labels)]
    for index in others:
        if parts[-1] != labels and sum(widths[i] + 2 for i in parts[-1]) + widths[index] > room:
            parts.append(list(labels))
        parts[-1].append(index)
    return parts
