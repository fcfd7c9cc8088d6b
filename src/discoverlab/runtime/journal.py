"""The driver's side of the workers: it gives them trials, and stores each event that they hand back."""

import asyncio
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Json
from discoverlab.models.handle import Handle, WorkerLost
from discoverlab.results.progress import Progress, write_progress
from discoverlab.results.store import Entry, Store
from discoverlab.runtime.workers.worker import EventId, Worker

log = logging.getLogger(__name__)

MAX_RESTARTS = 5
"""Without progress in between. An agent that kills its actor must not do so for ever."""


class Journal:
    def __init__(self, store: Store, statuses: Mapping[str, str] | None = None) -> None:
        self.store = store
        self.spent_usd = store.book_earlier_spend()
        self.progress = Progress(store, store.booked(), statuses or {})

    def announce(self, phase: str | None) -> Json:
        """Tells `status` and `view` how far the launch is."""
        snapshot = self.progress.snapshot(self.spent_usd, phase)
        write_progress(self.store.path, snapshot)
        return snapshot

    @contextmanager
    def announced(self) -> Iterator[None]:
        self.announce("starting")
        try:
            yield
        finally:
            self.announce(None)

    async def record(self, entries: Sequence[tuple[Trial, Entry]]) -> None:
        """Returns once they are on the disk. A stop meanwhile does not lose them."""
        self.spent_usd += sum(entry.cost_usd for _, entry in entries)
        self.progress.stored(entries)
        await asyncio.shield(asyncio.to_thread(self.store.append, entries))

    def record_check(self, name: str, reply: Reply) -> None:
        self.spent_usd += reply.cost_usd or 0.0
        self.store.append_check(name, reply)


class Assignments:
    """One worker's trials. `store_events` must run for as long as any does."""

    def __init__(self, worker: Handle[Worker], journal: Journal) -> None:
        self._worker = worker
        self._journal = journal
        self._jobs: dict[int, Trial] = {}
        self._numbers = itertools.count()
        self._storing = asyncio.Lock()

    async def run(self, trial: Trial) -> None:
        """If the worker dies, its successor goes on from the stored transcript, as a resume would."""
        earlier = None
        restarts = 0
        while restarts <= MAX_RESTARTS:
            transcript = await asyncio.to_thread(self._journal.store.transcript, trial)
            progress = len(transcript.dialogue), len(transcript.scores)
            restarts = restarts + 1 if progress == earlier else 1
            earlier = progress
            self._jobs[job := next(self._numbers)] = trial
            try:
                return await self._worker.call_once(Worker.work, job, trial, transcript)
            except WorkerLost:
                log.info("The worker of trial %s died; it goes on when that is restarted.", trial.id)
            finally:
                del self._jobs[job]
            await self._worker.call(Worker.ready)
            async with self._storing:  # the dead worker's last events may be on their way to the disk
                pass
        raise RuntimeError(
            "the trial's actor keeps dying; look for a crash or a lack of memory in Ray's logs"
        )

    async def store_events(self) -> None:
        stored: list[EventId] = []
        while True:
            try:
                entries = await self._worker.call(Worker.take_events, stored)
            except Exception:  # the worker is beyond reach, which its trials find out and report
                await asyncio.sleep(1)
                continue
            stored = list(entries)
            async with self._storing:
                await self._journal.record(
                    [(self._jobs[job], entry) for (job, _), entry in entries.items() if job in self._jobs]
                )
