"""Tables and live progress in the terminal."""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from typing import Self

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column as RichColumn
from rich.table import Table as RichTable
from rich.text import Text

from discoverlab.core.views import Table, View
from discoverlab.report.text import halves, one_line, printable

MAX_CELL_WIDTH = 44
QUIET_SECONDS = 60


def show(views: Iterable[View]) -> None:
    """Prints the headline tables."""
    console = Console()
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = 10_000  # one line for each row, for grep
    for view in views:
        if isinstance(view, Table) and view.headline:
            _print_table(console, view)


def say(text: str) -> None:
    """A remark on stderr, which leaves stdout to the results."""
    print(printable(text), file=sys.stderr, flush=True)


def _text(console: Console, text: str, style: str = "") -> Text:
    return Text(printable(text).encode(console.encoding, "replace").decode(console.encoding), style=style)


def _print_table(console: Console, table: Table) -> None:
    shown = [index for index, column in enumerate(table.columns) if column.brief]
    cells = {i: [one_line(table.columns[i].text(row[i])) for row in table.rows] for i in shown}
    is_text = {i: all(isinstance(row[i], str) for row in table.rows) for i in shown}
    # The leading text columns name a row, so each part of a wide table repeats them.
    labels = shown[: next((n for n, i in enumerate(shown) if not is_text[i]), 1)][:3]
    limit = min(MAX_CELL_WIDTH, console.width // (len(labels) + 1)) if console.width < 1000 else console.width
    widths = {i: min(limit, max(map(cell_len, [*cells[i], *halves(table.columns[i].name)]))) for i in shown}
    console.print()
    console.print(_text(console, table.title, "bold"))
    for part in _parts(labels, shown[len(labels) :], widths, console.width):
        grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for i in part:
            header = _text(console, table.columns[i].name)
            grid.add_column(
                header, justify="left" if i in labels else "right", width=widths[i], overflow="fold"
            )
        for row in zip(*(cells[i] for i in part), strict=True):
            grid.add_row(*(_text(console, cell) for cell in row))
        console.print(grid)
        console.print()
    if table.note:
        console.print(_text(console, table.note, "dim"), width=min(console.width, 110))


def _parts(labels: list[int], others: list[int], widths: Mapping[int, int], room: int) -> list[list[int]]:
    """Splits the columns into tables that fit, since a squeezed column would cut its numbers."""
    parts = [list(labels)]
    for index in others:
        if parts[-1] != labels and sum(widths[i] + 2 for i in parts[-1]) + widths[index] > room:
            parts.append(list(labels))
        parts[-1].append(index)
    return parts


class LiveProgress:
    """A bar on stderr. In a log, a line for each tenth of the work, or each minute in which it moved."""

    def __init__(self, total: int, budget_usd: float | None = None) -> None:
        self._total, self._budget = total, budget_usd
        self._console = Console(stderr=True)
        self._bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False, table_column=RichColumn(no_wrap=False)),
            TimeElapsedColumn(),
            console=self._console,
            refresh_per_second=2,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("starting", total=total)
        self._line = self._logged = ""
        self._logged_tenth, self._logged_at = -1, 0.0

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._bar.stop()
        else:
            self._log()

    def update(self, counts_by_status: Mapping[str, int], spent_usd: float | None) -> None:
        ended = {status: count for status, count in counts_by_status.items() if count and status != "pending"}
        done = sum(ended.values())
        parts = [f"{done}/{self._total} trials"]
        parts += [f"{count} {status}" for status, count in ended.items() if status != "scored"]
        if spent_usd is None:
            parts.append("cost unknown")
        elif spent_usd or self._budget is not None:
            cap = "" if self._budget is None else f" of {_dollars(self._budget)}"
            parts.append(f"{_dollars(spent_usd)}{cap} spent")
        self._line = ", ".join(parts)
        self._bar.update(self._task, completed=done, description=self._line)
        tenth, now = 10 * done // max(self._total, 1), time.monotonic()
        if not self._console.is_interactive and (
            tenth > self._logged_tenth or now > self._logged_at + QUIET_SECONDS
        ):
            self._logged_tenth, self._logged_at = tenth, now
            self._log()

    def note(self, text: str) -> None:
        self._console.print(_text(self._console, text), soft_wrap=True)

    def _log(self) -> None:
        if self._line != self._logged:
            self._logged = self._line
            self.note(self._line)


def _dollars(amount: float) -> str:
    return f"${amount:.2g}" if 0.0001 <= amount < 0.01 else f"${amount:,.2f}"
