"""The summary of a benchmark that brings none of its own."""

from collections import Counter
from collections.abc import Sequence

from discoverlab.core.episode import Json
from discoverlab.core.views import Column, Table


def pass_rates(trials: Sequence[Json]) -> list[Json]:
    planned = Counter((row["model"], row["condition"]) for row in trials)
    passed = Counter((row["model"], row["condition"]) for row in trials if row["passed"])
    return [
        {"model": key[0], "condition": key[1], "trials": count, "pass_rate": passed[key] / count}
        for key, count in planned.items()
    ]


def pass_rate_table(trials: Sequence[Json]) -> Table:
    columns = [Column("Model"), Column("Condition"), Column("Trials"), Column("Passed", ".1%")]
    rows = [list(entry.values()) for entry in pass_rates(trials)]
    return Table("pass_rates", "Pass rates", columns, rows, "Every planned trial counts.", headline=True)
