"""Works off a run folder's backlog, with progress shown and a clean stop on a signal."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Self

from discoverlab.core.episode import Json
from discoverlab.models.failures import OverBudget
from discoverlab.models.routes import Route
from discoverlab.report.progress import LiveProgress
from discoverlab.report.tracking import Tracker
from discoverlab.results.backlog import Backlog
from discoverlab.results.privacy import trial_error
from discoverlab.runtime.backend import Backend, ClusterLost
from discoverlab.runtime.blocking import run_blocking
from discoverlab.runtime.journal import Journal
from discoverlab.runtime.players import Players
from discoverlab.runtime.scheduler import Scheduler

log = logging.getLogger(__name__)

MAX_NOTES = 20
PROGRESS_SECONDS = 0.5


class Sigterm:
    """Slurm sends it at a job's time limit. It stops the work as Ctrl-C does, but never the writing."""

    def __init__(self) -> None:
        self.received = False
        self._stop: Callable[[], object] | None = None

    def __enter__(self) -> Self:
        self._handles = threading.current_thread() is threading.main_thread()
        if self._handles:
            self._before = signal.signal(signal.SIGTERM, self._receive)
        return self

    def __exit__(self, *_: object) -> None:
        if self._handles:
            signal.signal(signal.SIGTERM, self._before or signal.SIG_DFL)

    @contextmanager
    def calls(self, stop: Callable[[], object]) -> Iterator[None]:
        """Outside such a block the signal is only noted."""
        self._stop = stop
        try:
            if self.received:
                stop()
            yield
        finally:
            self._stop = None

    def _receive(self, *_: object) -> None:
        again = self.received
        self.received = True
        if self._stop and not again:
            self._stop()


def _interrupt() -> None:
    raise KeyboardInterrupt


def drive(
    unopened: AbstractContextManager[Backend],
    journal: Journal,
    backlog: Backlog,
    routes: Sequence[Route],
    tracker: Tracker,
    players: Players | None,
    sigterm: Sigterm,
) -> KeyboardInterrupt | OverBudget | ClusterLost | None:
    """Returns what stopped it early, if anything did."""
    if not (backlog.to_play or backlog.to_score):
        return None
    try:
        with ExitStack() as stack:
            with sigterm.calls(_interrupt):
                backend = stack.enter_context(unopened)
                journal.store.remove_results()
                if players:
                    players.start(backend, journal)
            progress = stack.enter_context(LiveProgress())
            watch = _Watch(journal, tracker, progress, "playing" if backlog.playing else "scoring")
            scheduler = Scheduler(backend, journal, routes, watch.trial_changed, players)
            _run(_watched(scheduler.run(backlog), watch, sigterm))
    except (KeyboardInterrupt, ClusterLost) as stop:
        log.info("The launch stopped: %r", stop)
        return stop
    except Exception:
        if not sigterm.received:
            raise
        log.info("The launch stopped, and SIGTERM had already ended a part of it.", exc_info=True)
        return KeyboardInterrupt()
    return OverBudget() if scheduler.over_budget else None


@dataclass
class _Watch:
    """Keeps the terminal, `status` and W&B up to date."""

    journal: Journal
    tracker: Tracker
    progress: LiveProgress
    phase: str
    noted: set[str] = field(default_factory=set)

    def refresh(self) -> None:
        self.progress.update(self.journal.announce(self.phase))
        self.tracker.spent(self.journal.spent_usd)

    def trial_changed(self, row: Json) -> None:
        """It has ended, or an adaptive sweep has just chosen it."""
        if row["error"] and row["error"] not in self.noted and len(self.noted) < MAX_NOTES:
            self.noted.add(row["error"])
            error = trial_error(row, self.journal.store.withheld)
            self.progress.note(f"{row['model']}, {row['task']}, seed {row['seed']}: {error}")
        self.tracker.trial_finished(row, self.journal.spent_usd)


async def _watched(work: Coroutine[None, None, None], watch: _Watch, sigterm: Sigterm) -> None:
    running = asyncio.create_task(work)
    loop = asyncio.get_running_loop()
    try:
        with sigterm.calls(lambda: loop.call_soon_threadsafe(running.cancel)):
            while not running.done():
                await asyncio.wait([running], timeout=PROGRESS_SECONDS)
                watch.refresh()
    finally:
        running.cancel()
        await asyncio.wait([running])
    running.result()


def _run(work: Coroutine[None, None, None]) -> None:
    """Raises the first cause of a failure, and not the groups that hold it."""
    try:
        run_blocking(work)
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    except ExceptionGroup as group:
        cause: Exception = group
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        raise cause from cause.__cause__
