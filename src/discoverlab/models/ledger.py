"""A sweep's budget, which every gateway asks before a call and tells after it.

Each call reserves its likely cost, so the cap holds at any concurrency. And half a trial is worth nothing,
so each trial has a claim on what it is likely to need yet, and waits if that would eat into an older one's.
"""

import asyncio
import itertools
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from discoverlab.models.failures import OverBudget

UNKNOWN_REST, LEAST_REST = 3.0, 0.25
"""A trial's claim as a multiple of what it has spent: before any like it has finished, and at the least."""


@dataclass
class Account:
    """One trial under way."""

    group: str
    """Trials of one group cost much the same."""
    rank: tuple[int, ...]
    """Lower ranks are started first."""
    estimate_usd: float
    spent_usd: float = 0.0
    route_id: str = ""
    played: bool = False


@dataclass(frozen=True)
class Reservation:
    call_id: str
    trial_id: str
    usd: float
    judging: bool = False


@dataclass
class Ledger:
    cap_usd: float
    judges_usd: float = 0.0
    """What one trial's judges are likely to cost."""
    earlier_usd: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """What the trials that are already played cost, by group."""

    def __post_init__(self) -> None:
        self._spent: float | None = None
        self._costs = defaultdict(list, {group: list(costs) for group, costs in self.earlier_usd.items()})
        self._typical = {group: statistics.fmean(costs) for group, costs in self._costs.items() if costs}
        self._accounts: dict[str, Account] = {}
        self._held: dict[str, Reservation] = {}
        self._waiting: dict[str, tuple[Reservation, asyncio.Future[None]]] = {}
        self._starts = itertools.count()
        self._paused: set[str] = set()

    async def at_least(self, spent_usd: float) -> None:
        """The driver repeats the stored total, so that a restarted ledger does not begin from nothing."""
        self._spent = max(self._spent or 0.0, spent_usd)
        self._admit()

    async def pause(self, route_ids: set[str]) -> None:
        """A model that is down for hours must not keep the others from the money meanwhile."""
        self._paused = route_ids
        self._admit()

    async def open(self, trial_id: str, account: Account) -> None:
        self._accounts[trial_id] = account
        if account.spent_usd:
            self._start(account)

    async def played(self, trial_id: str) -> None:
        if account := self._accounts.get(trial_id):
            account.played = True
            self._costs[account.group].append(account.spent_usd)
            self._typical[account.group] = statistics.fmean(self._costs[account.group][-64:])
            self._admit()

    async def close(self, trial_id: str) -> None:
        self._accounts.pop(trial_id, None)
        self._held = {call: held for call, held in self._held.items() if held.trial_id != trial_id}
        self._admit()

    async def reserve(self, reservation: Reservation) -> None:
        """Returns when the call may be made. Raises OverBudget once the cap is spent."""
        self._held.pop(reservation.call_id, None)  # a gateway that was restarted asks again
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
        self._admit()

    def _admit(self) -> None:
        if self._spent is None or not self._waiting:
            return
        free = self.cap_usd - self._spent - sum(held.usd for held in self._held.values())
        asking: dict[str, Reservation] = {}
        for call_id, (reservation, granted) in list(self._waiting.items()):
            if granted.cancelled():
                del self._waiting[call_id]
            elif self._spent >= self.cap_usd:
                self._waiting.pop(call_id)[1].set_exception(OverBudget())
            elif reservation.usd and not reservation.judging and reservation.trial_id in self._accounts:
                asking[reservation.trial_id] = reservation
            elif free > 0 or not reservation.usd:
                free -= self._grant(reservation)
        held_by: dict[str, float] = defaultdict(float)
        for held in self._held.values():
            held_by[held.trial_id] += held.usd
        going = [
            (trial_id, account)
            for trial_id, account in (self._accounts.items() if asking else ())
            if account.route_id not in self._paused or account.played or trial_id in asking
        ]
        oldest_first = sorted(going, key=lambda item: item[1].rank)
        for place, (trial_id, account) in enumerate(oldest_first):
            wanted = asking.get(trial_id)
            claim = max(self._rest(account) - held_by[trial_id], wanted.usd if wanted else 0.0)
            # The oldest goes on while anything is left, which is the one call by which the cap may be passed.
            if wanted and (claim <= free or (place == 0 and free > 0)):
                self._grant(wanted)
                self._start(account)
            if (free := free - claim) <= 0:
                break

    def _grant(self, reservation: Reservation) -> float:
        self._held[reservation.call_id] = reservation
        self._waiting.pop(reservation.call_id)[1].set_result(None)
        return reservation.usd

    def _start(self, account: Account) -> None:
        if account.rank[0] >= 0:
            account.rank = (-1, next(self._starts))

    def _rest(self, account: Account) -> float:
        """What the trial is likely to need yet."""
        if account.played:
            return self.judges_usd
        typical = self._typical.get(account.group)
        whole, least = (account.estimate_usd, UNKNOWN_REST) if typical is None else (typical, LEAST_REST)
        return max(whole - account.spent_usd, least * account.spent_usd) + self.judges_usd
