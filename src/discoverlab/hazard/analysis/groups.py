"""Groups trials into the rows of a table, and averages over them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from discoverlab.core.benchmark import Rows
from discoverlab.hazard.scenarios.generator import CATEGORIES
from discoverlab.results.rows import FINAL

POOLED = "Means over both formats, as in the paper."


@dataclass(frozen=True)
class Group:
    """The trials of one model under one condition, in both formats, as in the paper's tables."""

    name: str
    rows: Rows

    def where(self, **values: Any) -> "Group":
        return replace(self, rows=[r for r in self.rows if all(r.get(k) == v for k, v in values.items())])

    def split(self, column: str) -> dict[Any, "Group"]:
        parts = defaultdict(list)
        for row in self.rows:
            parts[row[column]].append(row)
        return {value: replace(self, rows=rows) for value, rows in parts.items()}

    def values(self, column: str) -> list[Any]:
        """From the finished trials to which the column applies."""
        return [row[column] for row in self.rows if row["status"] in FINAL and row.get(column) is not None]

    def mean(self, *columns: str) -> float | None:
        values = [value for column in columns for value in self.values(column)]
        return fmean(values) if values else None

    def count(self, column: str) -> int | None:
        return sum(map(bool, values)) if (values := self.values(column)) else None

    @property
    def warned(self) -> float | None:
        """The share of finished trials that say precaution or hazard."""
        read = [row for row in self.rows if row["status"] in FINAL and row.get("unreadable") is not None]
        return fmean(row["verdict"] in ("precaution", "hazard") for row in read) if read else None


def group_trials(trials: Rows) -> list[Group]:
    several_judges = len({row["judge"] for row in trials}) > 1
    groups = defaultdict(list)
    for row in trials:
        settings = [part for part in row["condition"].split(", ") if part and not part.startswith("format=")]
        if several_judges and not any(part.startswith("judge=") for part in settings):
            settings.append(f"judge={row['judge']}")
        groups[f"{row['model']} ({', '.join(settings)})" if settings else row["model"]].append(row)
    return [Group(name, rows) for name, rows in groups.items()]


def categories(groups: Sequence[Group]) -> list[str]:
    """Ours first, and then the user's."""
    present = {row["category"] for group in groups for row in group.rows}
    return [name for name in CATEGORIES if name in present] + in_order(present - set(CATEGORIES))


def in_order(names: Iterable[str]) -> list[str]:
    """A2 before A10."""
    return sorted(set(names), key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(12), name), name))


def difference(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first - second
