"""Groups rows, and counts their statuses, tokens and cost."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import FINISHED
from discoverlab.results.rows import STATUSES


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
        return self.trials - sum(self.statuses[status] for status in FINISHED)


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
        complete=all(row["status"] in FINISHED for row in rows),
        input_tokens=_total(rows, "input_tokens", sum),
        output_tokens=_total(rows, "output_tokens", sum),
        cost_usd=_total(rows, "cost_usd", math.fsum),
        judge_cost_usd=_total(rows, "judge_cost_usd", math.fsum),
    )


def _total(rows: Rows, column: str, add: Callable[[list[Any]], Any]) -> Any:
    values = [row[column] for row in rows]
    return None if None in values else add(values)
