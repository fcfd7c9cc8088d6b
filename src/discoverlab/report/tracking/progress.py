"""One W&B run's live totals."""

from collections import Counter

from discoverlab.core.episode import Json
from discoverlab.report.tracking.records import Outcome
from discoverlab.results.rows import STATUSES


class Progress:
    """Totals over the latest outcome of each trial, so that a retry or a resume counts none twice."""

    def __init__(self, planned: int) -> None:
        self._planned = planned
        self._outcomes: dict[str, Outcome] = {}
        self._sums: Counter[str] = Counter()
        self._cost = 0.0

    def record(self, outcome: Outcome) -> None:
        for sign, item in ((-1, self._outcomes.get(outcome.trial_id)), (1, outcome)):
            if item:
                amounts = {item.status: 1, "passed": item.passed, "tokens": item.tokens}
                self._sums.update({name: sign * amount for name, amount in amounts.items()})
                self._sums["unpriced"] += sign * (item.cost_usd is None)
                self._cost += sign * (item.cost_usd or 0.0)
        self._outcomes[outcome.trial_id] = outcome

    def metrics(self) -> Json:
        counts = {status: self._sums[status] for status in STATUSES if status != "pending"}
        done = sum(counts.values())
        counts |= {"done": done, "pending": self._planned - done, "passed": self._sums["passed"]}
        metrics: Json = {f"progress/{name}": count for name, count in counts.items()}
        cost = None if self._sums["unpriced"] else round(self._cost, 9)
        return metrics | {"spend/tokens": self._sums["tokens"], "spend/cost_usd": cost}
