"""Tables and charts as plain data, so that the terminal, W&B, the report and the exports show the same.

Every string here is plain text: the renderers escape it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Cell = str | float | bool | None


@dataclass(frozen=True)
class Column:
    """A column of a `Table`: its heading, and how its cells are written."""

    name: str
    format: str = ""
    """A format spec for this column's numbers, such as ".3f"."""
    brief: bool = True
    """False leaves the column out of the terminal, where width is short."""

    def text(self, cell: Cell) -> str:
        """The cell as people read it."""
        if cell is None:
            return "–"
        if isinstance(cell, bool):
            return "yes" if cell else "no"
        if isinstance(cell, str):
            return cell
        return format(cell, self.format or ("" if isinstance(cell, int) else ".4g"))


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
    """The ids of the trials behind each row."""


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


@dataclass(frozen=True)
class Text:
    key: str
    title: str
    text: str
    code: bool = False
    section: str = ""


View = Table | Chart | HeatMap | Text
