"""One W&B run's live totals."""

from collections import Counter

from discoverlab.core.episode import Json
from discoverlab.report.tracking.records import TrialState
from discoverlab.results.rows import STATUSES


class Progress:
    """Totals over the latest state of each trial, so that a retry or a resume counts none twice."""

    def __init__(self, planned: int) -> None:
        self._planned = planned
        """At the start. An adaptive sweep adds to them."""
        self._states: dict[str, TrialState] = {}
        self._sums: Counter[str] = Counter()
        self._cost = 0.0

    def record(self, state: TrialState) -> None:
        for sign, item in ((-1, self._states.get(state.trial_id)), (1, state)):
            if item:
                amounts = {item.status: 1, "passed": item.passed, "tokens": item.tokens or 0}
                self._sums.update({name: sign * amount for name, amount in amounts.items()})
                self._sums["unpriced"] += sign * (item.cost_usd is None)
                self._sums["uncounted"] += sign * (item.tokens is None)
                self._cost += sign * (item.cost_usd or 0.0)
        self._states[state.trial_id] = state

    def metrics(self) -> Json:
        counts: dict[str, int] = {status: self._sums[status] for status in STATUSES if status != "pending"}
        done = sum(counts.values())
        planned = max(self._planned, len(self._states))
        counts |= {"done": done, "pending": planned - done, "passed": self._sums["passed"]}
        metrics: Json = {f"progress/{name}": count for name, count in counts.items()}
        cost = None if self._sums["unpriced"] else round(self._cost, 9)
        tokens = None if self._sums["uncounted"] else self._sums["tokens"]
        return metrics | {"spend/tokens": tokens, "spend/cost_usd": cost}
