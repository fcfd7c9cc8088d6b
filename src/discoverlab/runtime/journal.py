"""The driver's record of a sweep in progress: it stores each event, and keeps the spend."""

import asyncio

from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import Json
from discoverlab.results.store import Store
from discoverlab.results.transcript import Transcript


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.spent_usd = store.spent_usd()

    async def read(self, trial: Trial) -> Transcript:
        return await asyncio.to_thread(self.store.transcript, trial)

    async def record(self, trial: Trial, event: Json) -> None:
        """Returns once the event is on the disk."""
        self.spent_usd += event.get("cost_usd") or 0.0
        await asyncio.to_thread(self.store.append, trial, event)

    def record_check(self, event: Json) -> None:
        self.spent_usd += event.get("cost_usd") or 0.0
        self.store.append_check(event)
