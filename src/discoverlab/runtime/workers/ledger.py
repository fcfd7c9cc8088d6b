"""The sweep's spend, which every gateway asks before a call and tells after it."""

import asyncio
from dataclasses import dataclass

from discoverlab.runtime.backend import Handle


class Ledger:
    def __init__(self, cap_usd: float) -> None:
        self._cap, self._spent = cap_usd, 0.0
        self._known = asyncio.Event()

    async def at_least(self, spent_usd: float) -> None:
        """The driver repeats the stored total, so that a restarted ledger does not begin from nothing."""
        self._spent = max(self._spent, spent_usd)
        self._known.set()

    async def has_money(self) -> bool:
        await self._known.wait()
        return self._spent < self._cap

    async def pay(self, usd: float) -> None:
        await self._known.wait()
        self._spent += usd


@dataclass(frozen=True)
class LedgerPurse:
    ledger: Handle

    async def has_money(self) -> bool:
        return await self.ledger.call("has_money")

    async def pay(self, usd: float) -> None:
        await self.ledger.call("pay", usd)
