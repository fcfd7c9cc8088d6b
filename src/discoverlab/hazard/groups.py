"""Groups trials by model and condition, averages over them, and sets the groups side by side."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import column_mean, finished, missing
from discoverlab.core.views import MISSING, Cells, Column, Table, Traced, could_be, table_of, trace
from discoverlab.results.tally import group_by


@dataclass(frozen=True)
class Group:
    """The trials of one model under one condition, in all its formats, as in the paper's tables."""

    name: str
    rows: Rows
    condition: str = ""
    """Without the format."""

    def where(self, **values: Any) -> "Group":
        return replace(self, rows=[r for r in self.rows if all(r.get(k) == v for k, v in values.items())])

    def split(self, column: str) -> dict[Any, "Group"]:
        return {value: replace(self, rows=rows) for (value,), rows in group_by(self.rows, column).items()}

    def values(self, column: str) -> list[Any]:
        """From the finished trials to which the column applies."""
        return [row[column] for row in self.having(column)]

    def having(self, column: str) -> Rows:
        """The trials that `values` are from."""
        return [row for row in finished(self.rows) if row.get(column) is not None]

    def traced_mean(self, column: str) -> Traced:
        """A share also knows the trials that it counts."""
        rows = self.having(column)
        is_share = bool(rows) and isinstance(rows[0][column], bool)
        return trace(self.mean(column), rows, itemgetter(column) if is_share else None)

    def mean(self, column: str) -> float | None:
        return column_mean(column, column).of(self.rows)

    @property
    def progress(self) -> Json:
        """How every entry in summary.json begins."""
        return {
            "trials": len(self.rows),
            "statuses": dict(sorted(Counter(row["status"] for row in self.rows).items())),
            "complete": not missing(self.rows),
            "missing": len(missing(self.rows)),
        }


def without_format(condition: str) -> str:
    return ", ".join(part for part in condition.split(", ") if not part.startswith("format="))


def group_trials(trials: Rows) -> list[Group]:
    several_judges = len({row["judge"] for row in trials}) > 1
    groups = defaultdict(list)
    for row in trials:
        settings = [part for part in without_format(row["condition"]).split(", ") if part]
        if several_judges and not any(part.startswith("judge=") for part in settings):
            settings.append(f"judge={row['judge']}")
        groups[row["model"], ", ".join(settings)].append(row)
    return [
        Group(f"{model} ({condition})" if condition else model, rows, condition)
        for (model, condition), rows in groups.items()
    ]


def group_table(
    key: str, title: str, groups: Sequence[Group], cells_of: Callable[[Group], Cells], note: str = ""
) -> list[Table]:
    """A table of the groups that have cells, if any do. Only with missing trials has it columns on those."""
    rows: list[Cells] = [
        {Column("Model"): group.name, **cells, MISSING: len(missing(group.rows))}
        for group in groups
        if (cells := cells_of(group))
    ]
    if not any(missing(group.rows) for group in groups):
        unneeded = (MISSING.meaning, could_be("").meaning)
        rows = [{column: row[column] for column in row if column.meaning not in unneeded} for row in rows]
    return [table_of(key, title, rows, note=note, headline=True)] if rows else []
