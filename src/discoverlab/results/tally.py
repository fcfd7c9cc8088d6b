"""Groups rows, and counts their statuses, tokens and cost."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.results.rows import FINAL, STATUSES


@dataclass(frozen=True)
class Tally:
    trials: int
    statuses: dict[str, int]
    complete: bool
    input_tokens: int | None
    """With `output_tokens`, None if a trial came without counts, as an imported one does."""
    output_tokens: int | None
    cost_usd: float | None
    """None if the price of any call is unknown."""
    judge_cost_usd: float | None

    @property
    def tokens(self) -> int | None:
        return None if self.input_tokens is None else self.input_tokens + (self.output_tokens or 0)

    @property
    def unfinished(self) -> int:
        return self.trials - sum(self.statuses[status] for status in FINAL)


def group_by(rows: Rows, *keys: str) -> dict[tuple[Any, ...], list[Json]]:
    """The rows for each combination of values, in order of first appearance."""
    groups: dict[tuple[Any, ...], list[Json]] = {}
    for row in rows:
        groups.setdefault(tuple(row.get(key) for key in keys), []).append(row)
    return groups


def tally(rows: Rows) -> Tally:
    return Tally(
        trials=len(rows),
        statuses=dict.fromkeys(STATUSES, 0) | Counter(row["status"] for row in rows),
        complete=all(row["status"] in FINAL for row in rows),
        input_tokens=_tokens(rows, "input_tokens"),
        output_tokens=_tokens(rows, "output_tokens"),
        cost_usd=_dollars(rows, "cost_usd"),
        judge_cost_usd=_dollars(rows, "judge_cost_usd"),
    )


def _tokens(rows: Rows, column: str) -> int | None:
    counts = [row[column] for row in rows]
    return None if None in counts else sum(counts)


def _dollars(rows: Rows, column: str) -> float | None:
    costs = [row[column] for row in rows]
    return None if None in costs else math.fsum(costs)
