"""A sweep's budget, which every gateway asks before a call and tells after it.

Each call reserves its likely cost, so the budget holds at any concurrency. Half a trial is worth nothing, so
each trial also has a claim on what it is likely to need yet, and waits if the claims ahead of it leave less.
"""

import asyncio
import statistics
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from discoverlab.models.failures import OverBudget

CAUTION = 10.0
"""Until a trial like it has finished, a trial claims this many times what is known of its cost.

So if the estimate is far too low, the trials that are left unfinished have spent about a tenth of the budget.
"""
COSTS_KEPT = 64
ROUNDING_USD = 1e-9


class SpendBook(Protocol):
    def add(self, trial_id: str, usd: float) -> None:
        """Puts a cost on the disk. A negative one takes back what was booked ahead of a call."""


@dataclass
class Account:
    """One trial under way."""

    group: str
    """Trials of one group cost much the same."""
    rank: int
    """Its place in the order of play."""
    estimate_usd: float
    spent_usd: float = 0.0
    route_id: str = ""
    played: bool = False
    rest_usd: float | None = None
    """What the dearer trials of its group went on to spend, on average. None if there are none."""


@dataclass(frozen=True)
class Reservation:
    call_id: str
    trial_id: str
    usd: float
    urgent: bool = False
    """It goes ahead of every claim, as a judge's call does."""


@dataclass(frozen=True)
class Outlook:
    """What is left for the trials that have not begun."""

    used_up: bool
    unclaimed_usd: float
    playing: bool
    typical_usd: Mapping[str, float]
    """What a trial costs, for each group in which one has finished."""


class Ledger:
    """`judges_usd` is the likely cost of judging a trial. `earlier_usd` holds the costs of played trials."""

    def __init__(
        self, cap_usd: float, book: SpendBook, judges_usd: float, earlier_usd: Mapping[str, Sequence[float]]
    ) -> None:
        self._cap_usd = cap_usd
        self._book = book
        self._judges_usd = judges_usd
        self._costs: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=COSTS_KEPT))
        for group, costs in earlier_usd.items():
            self._costs[group].extend(costs)
        self._spent: float | None = None
        self._accounts: dict[str, Account] = {}
        self._held: dict[str, Reservation] = {}
        self._waiting: dict[str, tuple[Reservation, asyncio.Future[None]]] = {}
        self._paused: set[str] = set()

    async def outlook(self, stored_usd: float, paused: set[str]) -> Outlook:
        """The driver repeats the stored total, so that a restarted ledger does not begin from nothing.

        The trials of `paused` routes claim nothing, as a model may be down for hours.
        """
        self._spent = max(self._spent or 0.0, stored_usd)
        self._paused = paused
        self._admit()
        claims = self._claims({})
        return Outlook(
            used_up=self._used_up(),
            unclaimed_usd=self._free_usd() - sum(claims.values()),
            playing=any(not self._accounts[trial_id].played for trial_id in claims),
            typical_usd={group: statistics.fmean(costs) for group, costs in self._costs.items() if costs},
        )

    async def open(self, trial_id: str, account: Account) -> None:
        self._accounts[trial_id] = account
        self._forecast(account)

    async def played(self, trial_id: str) -> None:
        if account := self._accounts.get(trial_id):
            account.played = True
            self._costs[account.group].append(account.spent_usd)
            for other in self._accounts.values():
                if other.group == account.group:
                    self._forecast(other)
            self._admit()

    async def close(self, trial_id: str) -> None:
        self._accounts.pop(trial_id, None)
        self._held = {call: held for call, held in self._held.items() if held.trial_id != trial_id}
        self._admit()

    async def reserve(self, reservation: Reservation) -> None:
        """Returns when the call may be made. Raises OverBudget once the budget is spent."""
        if lost := self._held.get(reservation.call_id):  # with a worker that died, and may have been billed
            await self.settle(lost.call_id, lost.usd)
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[reservation.call_id] = reservation, granted
        self._admit()
        await granted

    async def settle(self, call_id: str, usd: float) -> None:
        held = self._held.pop(call_id, None)
        if self._spent is not None:
            self._spent += usd
        if held and (account := self._accounts.get(held.trial_id)):
            account.spent_usd += usd
            self._forecast(account)
        self._admit()

    async def book(self, trial_id: str, usd: float) -> None:
        """For a worker on another node, which cannot reach the run folder."""
        self._book.add(trial_id, usd)

    def _used_up(self) -> bool:
        return (self._spent or 0.0) >= self._cap_usd - ROUNDING_USD

    def _free_usd(self) -> float:
        return self._cap_usd - (self._spent or 0.0) - sum(held.usd for held in self._held.values())

    def _forecast(self, account: Account) -> None:
        rests = [cost - account.spent_usd for cost in self._costs[account.group]]
        dearer = [rest for rest in rests if rest > ROUNDING_USD]
        account.rest_usd = statistics.fmean(dearer) if dearer else None

    def _admit(self) -> None:
        if self._spent is None:
            return
        free = self._free_usd()
        asking: dict[str, Reservation] = {}
        for call_id, (reservation, granted) in list(self._waiting.items()):
            if granted.cancelled():
                del self._waiting[call_id]
            elif self._used_up():
                del self._waiting[call_id]
                granted.set_exception(OverBudget())
            elif reservation.usd and not reservation.urgent and reservation.trial_id in self._accounts:
                asking[reservation.trial_id] = reservation
            elif free > ROUNDING_USD or not reservation.usd:
                self._grant(reservation)
                free -= reservation.usd
        if asking:
            self._admit_in_order(asking, free)

    def _admit_in_order(self, asking: Mapping[str, Reservation], free: float) -> None:
        first = True
        for trial_id, claim in self._claims(asking).items():
            if free <= ROUNDING_USD:
                return
            # The first goes on while anything is left. That is the one call that may pass the budget.
            if trial_id in asking and (first or claim <= free + ROUNDING_USD):
                self._grant(asking[trial_id])
            free -= claim
            first = first and self._accounts[trial_id].played

    def _grant(self, reservation: Reservation) -> None:
        self._held[reservation.call_id] = reservation
        _, granted = self._waiting.pop(reservation.call_id)
        granted.set_result(None)

    def _claims(self, asking: Mapping[str, Reservation]) -> dict[str, float]:
        """What each trial is likely to need beyond what it holds, in the order in which they are served."""
        holds: dict[str, float] = defaultdict(float)
        for held in self._held.values():
            holds[held.trial_id] += held.usd
        claims = {}
        for trial_id, account in sorted(self._accounts.items(), key=lambda item: _precedence(item[1])):
            if account.route_id in self._paused and not account.played and trial_id not in asking:
                continue
            wanted = asking[trial_id].usd if trial_id in asking else 0.0
            need = self._rest_usd(account, wanted + holds[trial_id]) + self._judges_usd
            claims[trial_id] = max(need - holds[trial_id], wanted)
        return claims

    def _rest_usd(self, account: Account, call_usd: float) -> float:
        if account.played:
            return 0.0
        if account.rest_usd is not None:
            return account.rest_usd
        return CAUTION * max(account.estimate_usd, account.spent_usd, call_usd)


def _precedence(account: Account) -> tuple[bool, bool, int]:
    """Trials that only lack their judges come first, and then those on which money has been spent."""
    return not account.played, not account.spent_usd, account.rank
