"""The driver's side of the budget: it says which trials may begin, and tells the ledger of each.

A trial begins only when the money also covers every trial ahead of it in the plan. So a quick provider cannot
spend the share of a slow one, and the trials that finish are the fair sample that the plan begins with.
"""

import asyncio
import contextlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import Trial
from discoverlab.models.handle import Handle
from discoverlab.models.ledger import CAUTION, ROUNDING_USD, Account, Ledger, Outlook
from discoverlab.models.routes import Route
from discoverlab.report.estimate import judge_calls, likely_usd, playing_calls
from discoverlab.results.disk import StoreError, append_records
from discoverlab.results.run import SPEND, Run
from discoverlab.results.store import Store
from discoverlab.runtime.backend import Backend
from discoverlab.runtime.journal import Journal
from discoverlab.runtime.rollout import FREE

LOOK_SECONDS = 0.25


@dataclass(frozen=True)
class SpendFile:
    """A run folder's record of costs, for the workers beside the driver."""

    path: Path
    transcripts: dict[str, str]
    """Their names, by the trial's id."""

    @classmethod
    def of(cls, store: Store, trials: Sequence[Trial]) -> "SpendFile":
        return cls(store.path.resolve() / SPEND, {trial.id: store.transcript_name(trial) for trial in trials})

    def add(self, trial_id: str, usd: float) -> None:
        # A paid reply must not be lost over this. Its transcript holds the cost too.
        if usd and self.path.parent.exists():
            if trial_id not in self.transcripts:  # an adaptive sweep has chosen it since
                run = Run(self.path.parent)
                self.transcripts.update({trial.id: run.transcript_name(trial) for trial in run.trials})
            with contextlib.suppress(StoreError):
                append_records(self.path, [{"file": self.transcripts[trial_id], "cost_usd": usd}], sync=False)


class SweepBudget:
    """Without `budget.usd`, every trial may begin."""

    def __init__(self, backend: Backend, journal: Journal, routes: Sequence[Route], book: SpendFile) -> None:
        self._journal = journal
        self._store = journal.store
        self.ledger: Handle[Ledger] | None = None
        self._unopened: dict[str, Account] = {}
        self._expected: dict[str, tuple[Account, int]] = {}
        """By group: the next trial that an adaptive sweep may choose, and the ranks from each to the next."""
        self._covered: float = -1
        """The rank of the last trial that may begin."""
        self._paused: dict[str, set[str]] = {}
        self._looked = asyncio.Condition()
        self._changed = asyncio.Event()
        self.used_up = False

        config = self._store.config
        self._paying = {model.name: model for model in config.models if model.id or self._pays_itself(model)}
        if config.budget.usd is None or not (routes or self._paying):
            return
        self._prices = {route.id: route.price for route in routes}
        self._judges_usd = likely_usd(judge_calls(config), self._prices)
        settings = config.budget.usd, book, self._judges_usd, self._earlier_costs()
        self.ledger = backend.spawn("beside the driver", Ledger, *settings)

    def add(self, trial: Trial, rank: int) -> None:
        """A trial that is to be played, with its place in the order of play."""
        if account := self._account(trial, rank):
            self._unopened[trial.id] = replace(account, spent_usd=self._store.standing(trial).spent_usd)
            self._covered = min(self._covered, rank - 1)
            self._changed.set()

    def expect(self, like: Trial, rank: int, step: int) -> None:
        """Keeps money for trials like this that are yet to be chosen, at `rank` and every `step` on."""
        if account := self._account(like, rank):
            self._expected[account.group] = account, step

    def expect_no_more(self, like: Trial) -> None:
        self._expected.pop(self._group(like), None)

    def _account(self, trial: Trial, rank: int) -> Account | None:
        model = self._paying.get(trial.model)
        if not (self.ledger and model):
            return None
        estimate = likely_usd(playing_calls(self._store.plan, trial), self._prices)
        return Account(self._group(trial), rank, estimate, route_id=model.route_id)

    async def follow_ledger(self) -> None:
        while self.ledger:
            self._changed.clear()
            paused = set[str]().union(*self._paused.values())
            outlook = await self.ledger.call(Ledger.outlook, self._journal.spent_usd, paused)
            self.used_up = outlook.used_up
            self._covered = self._last_covered(outlook, paused)
            async with self._looked:
                self._looked.notify_all()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS):
                    await self._changed.wait()

    def covers(self, trial: Trial) -> bool:
        account = self._unopened.get(trial.id)
        return account is None or account.rank <= self._covered

    async def next_look(self) -> None:
        """Returns when `covers` and `used_up` have been brought up to date."""
        async with self._looked:
            await self._looked.wait()

    def pause(self, provider: str, route_ids: set[str]) -> None:
        self._paused[provider] = route_ids

    async def open(self, trial: Trial) -> None:
        if self.ledger and trial.id in self._unopened:
            await self.ledger.call(Ledger.open, trial.id, self._unopened[trial.id])
            del self._unopened[trial.id]

    async def played(self, trial: Trial) -> None:
        if self.ledger:
            await self.ledger.call(Ledger.played, trial.id)
            self._changed.set()

    async def close(self, trial: Trial) -> None:
        if self.ledger:
            await self.ledger.call(Ledger.close, trial.id)
            self._changed.set()

    def _last_covered(self, outlook: Outlook, paused: set[str]) -> float:
        if outlook.used_up:
            return -1
        left = outlook.unclaimed_usd
        # With nothing under way, one trial begins whatever is left. A resume finishes it.
        must_begin = not outlook.playing
        for account in self._in_line():
            if account.route_id in paused:
                continue
            left -= outlook.typical_usd.get(account.group, CAUTION * account.estimate_usd) + self._judges_usd
            if left < -ROUNDING_USD and not must_begin:
                return account.rank - 1
            must_begin = False
        return math.inf

    def _in_line(self) -> list[Account]:
        accounts = list(self._unopened.values())
        last = max((account.rank for account in accounts), default=0)
        for account, step in self._expected.values():
            accounts += (replace(account, rank=rank) for rank in range(account.rank, last, step))
        return sorted(accounts, key=attrgetter("rank"))

    def _pays_itself(self, model: ModelSpec) -> bool:
        """A plug-in agent makes its calls past the gateways. Under a budget of 0 it may still be free."""
        plug_in = model.agent and model.agent not in self._store.benchmark.agents.values()
        return bool(plug_in and model.price != FREE and self._store.config.budget.usd)

    def _earlier_costs(self) -> dict[str, list[float]]:
        costs = defaultdict(list)
        for trial in self._store.trials:
            standing = self._store.standing(trial)
            if standing.done:
                costs[self._group(trial)].append(standing.row["cost_usd"] or 0.0)
        return costs

    def _group(self, trial: Trial) -> str:
        return f"{trial.model}/{self._store.plan.label(trial.condition)}"
