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
        self._group: list[tuple[Trial, Json]] = []

    async def read(self, trial: Trial) -> Transcript:
        return await asyncio.to_thread(self.store.transcript, trial)

    async def record(self, trial: Trial, event: Json) -> None:
        """Returns once the event is on the disk.

        Events that come together return together, so that their trials' next calls can share a bundle.
        """
        self.spent_usd += event.get("cost_usd") or 0.0
        if (place := len(self._group)) == 0:
            self._writing = asyncio.create_task(self._write_group())
        self._group.append((trial, event))
        if error := (await asyncio.shield(self._writing))[place]:
            raise error

    def record_check(self, event: Json) -> None:
        self.spent_usd += event.get("cost_usd") or 0.0
        self.store.append_check(event)

    async def _write_group(self) -> list[Exception | None]:
        group, self._group = self._group, []
        return await asyncio.to_thread(lambda: [self._try_append(trial, event) for trial, event in group])

    def _try_append(self, trial: Trial, event: Json) -> Exception | None:
        """One trial's failure must not lose the others' replies."""
        try:
            self.store.append(trial, event)
        except Exception as error:
            return error
        return None
