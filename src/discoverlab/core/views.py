"""Tables and charts as plain data, so that the terminal, W&B, the report and the exports show the same.

Every string here is plain text: the renderers escape it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

Cell = str | float | bool | None


@dataclass(frozen=True)
class Column:
    """A column of a `Table`: its heading, and how its cells are written."""

    name: str
    format: str = ""
    """A format spec for this column's numbers, such as ".3f"."""
    brief: bool = True
    """False leaves the column out of the terminal, and off the page until all columns are asked for."""
    paper: bool = True
    """False leaves it out of the Markdown and LaTeX exports, unless it is chosen."""
    interval: bool = False
    """It holds the interval of the column before it, and those exports set the two in one cell."""
    meaning: str = ""
    """A sentence that defines it, which stands below the table wherever the column is shown."""

    def text(self, cell: Cell) -> str:
        """The cell as people read it."""
        if cell is None:
            return "–"
        if isinstance(cell, bool):
            return "yes" if cell else "no"
        if isinstance(cell, str):
            return cell
        return format(cell, self.format or ("" if isinstance(cell, int) else ".4g"))


MISSING = Column(
    "Missing",
    meaning="Missing: trials that are not played yet, or that a server's or a judge's fault stopped. "
    "Every figure is from the finished trials.",
)


def could_be(figure: str) -> Column:
    """Follows a figure, and any interval of it, in a table that has missing trials."""
    meaning = "Could be: the least and the most that the figure can be once the missing trials have finished."
    return Column(f"{figure} could be", interval=True, meaning=meaning)


def range_text(ends: Sequence[float] | None, spec: str) -> str | None:
    if ends is None:
        return None
    low, high = (format(end, spec) for end in ends)
    return f"{low} to {high}"


@dataclass(frozen=True)
class Traced:
    """A cell with the ids of the trials that it was computed from."""

    value: Cell
    trials: Sequence[str]
    counted: Sequence[str] | None = None
    """For a count or a share, those of them that it counts."""


def trace(
    value: Cell, rows: Sequence[Mapping[str, Any]], counts: Callable[[Any], object] | None = None
) -> Traced:
    counted = None if counts is None else [row["trial_id"] for row in rows if counts(row)]
    return Traced(value, [row["trial_id"] for row in rows], counted)


def count(rows: Sequence[Mapping[str, Any]], counts: Callable[[Any], object]) -> Traced:
    return trace(sum(bool(counts(row)) for row in rows), rows, counts)


@dataclass(frozen=True)
class Table:
    """A table for `Benchmark.views`.

    Each row has one cell for each column: text, a number, a bool or None. The `note` stands below it.
    """

    key: str
    """A unique name in lower case, used for files and W&B panels."""
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    headline: bool = False
    """Also printed in the terminal after a run."""
    section: str = ""
    """The report's tab. Views that name none share the first."""
    trials: Sequence[Sequence[str]] | None = None
    """The ids of the trials behind each row. By default, those of the model that its first cells name."""
    behind: Sequence[Sequence[Traced | None]] | None = None
    """Rows × columns: for a cell that rests on only some of its row's trials, which those are."""

    @property
    def naming(self) -> int:
        """How many leading columns are text that names a row, and no result. The last column never is."""

        def names(place: int) -> bool:
            traced = any(row[place] for row in self.behind or () if place < len(row))
            is_text = all(isinstance(row[place], str) for row in self.rows)
            return is_text and not traced and not self.columns[place].interval

        return len(list(takewhile(names, range(len(self.columns) - 1))))

    def caption(self, columns: Iterable[Column] | None = None) -> str:
        """What these columns mean, by default all of them, and then the note."""
        meanings = dict.fromkeys(column.meaning for column in (self.columns if columns is None else columns))
        return " ".join(filter(None, [*meanings, self.note]))


Cells = dict[Column, Cell | Traced]
"""One row of a table, with each cell under its column."""


def table_of(key: str, title: str, rows: Sequence[Cells], **more: Any) -> Table:
    """From at least one row. All rows have the same columns.

    A row's trials are by default those of all its `Traced` cells.
    """
    behind = [[cell if isinstance(cell, Traced) else None for cell in row.values()] for row in rows]
    values = [[cell.value if isinstance(cell, Traced) else cell for cell in row.values()] for row in rows]
    if "trials" not in more:
        more["trials"] = [list({id_: 0 for cell in row if cell for id_ in cell.trials}) for row in behind]
    return Table(key, title, list(rows[0]), values, behind=behind, **more)


@dataclass(frozen=True)
class Series:
    """One line, or one set of bars or points, in a `Chart`. `x` and `y` have the same length."""

    name: str
    x: Sequence[str | float | None]
    y: Sequence[float | None]
    """None breaks a line."""
    low: Sequence[float | None] | None = None
    """With `high`, the ends of an interval around each y."""
    high: Sequence[float | None] | None = None
    style: Literal["solid", "dashed", "points"] | None = None
    """In a line chart, how this series is drawn. Series of one name share a colour and a legend entry."""
    muted: bool = False
    """Drawn in grey, as context for the others."""
    look: tuple[int, int] | None = None
    """Set by the report for a series that names a model: the number of its colour, and of its condition."""


@dataclass(frozen=True)
class Span:
    """A stretch of the x axis in one state, drawn in a strip under a line chart."""

    strip: str
    name: str
    start: float
    end: float
    tone: Literal["good", "mild", "warning", "bad", "unknown"]


@dataclass(frozen=True)
class Chart:
    """A figure for `Benchmark.views`, drawn in the report, in W&B and in the exports.

    Its `key`, `note` and `section` are as in a `Table`.
    """

    key: str
    title: str
    kind: Literal["line", "bar", "scatter", "radar"]
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    log_y: bool = False
    y_range: tuple[float, float] | None = None
    square: bool = False
    """Equal scales on both axes, for paths in a plane."""
    note: str = ""
    section: str = ""
    spans: Sequence[Span] = ()
    clock: bool = False
    """Its x values are hours since midnight, and are shown as times of day."""


@dataclass(frozen=True)
class HeatMap:
    key: str
    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    """Rows × columns, each from 0 to 1."""
    hover: Sequence[Sequence[str]] | None = None
    trials: Sequence[Sequence[Sequence[str]]] | None = None
    """The ids of the trials behind each cell."""
    note: str = ""
    section: str = ""
    outcomes: Sequence[Sequence[tuple[int, int, int]]] | None = None
    """Set by the report: how many of each cell's trials passed, failed, and are unfinished."""


@dataclass(frozen=True)
class Text:
    key: str
    title: str
    text: str
    code: bool = False
    section: str = ""
    numbered: bool = False
    """Code with line numbers."""
    marked_line: int | None = None
    half: bool = False
    """It stands beside its neighbour, where there is room."""


@dataclass(frozen=True)
class Criterion:
    """One of the things that a pass takes, for `Benchmark.criteria`.

    Attributes:
        name: What is tested.
        value: What the trial reached.
        needed: The threshold in words, such as "< 0.1".
        met: None if that is not known.
    """

    name: str
    value: Cell
    needed: str
    met: bool | None


View = Table | Chart | HeatMap | Text
