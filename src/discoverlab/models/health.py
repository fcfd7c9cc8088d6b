"""Whether one model is worth calling: it may be down for a while, or give nothing but unusable replies."""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from discoverlab.config.schema import Retry
from discoverlab.core.faults import CAUSES, Unusable
from discoverlab.models.failures import FATAL, CallFailed

log = logging.getLogger(__name__)

CALLS_IN_AN_OUTAGE = 3
"""So many calls that find the provider unavailable are an outage, even if it answers a tiny request."""
PATIENCE_WHEN_PROVEN = 8
_UNAVAILABLE = (None, 429, 502, 503, 504, 529)

Probe = Callable[[], Awaitable[CallFailed | None]]
"""Makes one small call, and gives its failure if it has one."""


def backoff(retry: Retry, failures: int, retry_after: float | None = None) -> float:
    if retry_after:
        return retry_after + random.uniform(0, retry.first_wait)
    ceiling = min(retry.first_wait * 2.0 ** min(failures - 1, 64), retry.max_wait)
    return random.uniform(ceiling / 2, ceiling)


class Health:
    def __init__(self, name: str, retry: Retry, probe: Probe, reached: bool, proven: bool) -> None:
        self._name = name
        self._retry = retry
        self._probe = probe
        self._reached = reached
        self._proven = proven
        self._stopped: CallFailed | None = None
        self._checking: asyncio.Task[bool] | None = None
        self._turned_away: set[str] = set()
        self._down_since: float | None = None
        self._pauses = 0
        self._unusable = Counter[Unusable]()
        self._running = 0
        self._changed = asyncio.Event()

    @property
    def callable(self) -> bool:
        limit = (self._retry.stop_after or 0) * (PATIENCE_WHEN_PROVEN if self._proven else 1)
        return not (self._stopped or self._checking or 0 < limit <= self._unusable.total())

    @property
    def paused_seconds(self) -> float | None:
        return None if self._down_since is None or self._stopped else time.monotonic() - self._down_since

    @property
    def stopped(self) -> str | None:
        return self._stopped.message if self._stopped else None

    async def wait(self) -> None:
        """Returns when the model may be called. Raises CallFailed if it never will be again."""
        while not self.callable:
            if self._stopped:
                raise CallFailed(self._stopped.kind, self._stopped.message)
            # Bad replies come sooner than good ones, so the calls under way have the last word.
            if self._checking or self._running:
                self._changed.clear()
                await self._changed.wait()
            else:
                cause = CAUSES[self._unusable.most_common(1)[0][0]]
                count = self._unusable.total()
                message = f"is called no more, as {count} replies in a row were {cause.words}; {cause.fix}."
                self.stop(CallFailed("unusable", f"The model '{self._name}' {message}"))

    def stop(self, failure: CallFailed) -> None:
        if self._stopped is None:
            self._stopped = failure
            log.info("%s", failure)
            self._changed.set()

    def began(self) -> None:
        self._running += 1

    def ended(self) -> None:
        self._running -= 1
        self._changed.set()

    def answered(self, whole: bool, unusable: Unusable | None) -> None:
        """`unusable` is given only when no further try at this reply follows."""
        self._reached = True
        if not self._checking:  # a call from before an outage says nothing of its end
            if self._down_since is not None:
                log.warning("The model '%s' answers again.", self._name)
            self._down_since = None
            self._pauses = 0
            self._turned_away.clear()
        if whole:
            self._proven = True
            self._unusable.clear()
        elif unusable:
            self._unusable[unusable] += 1

    def gave_up(self, unusable: Unusable) -> None:
        self._unusable[unusable] += 1

    def failed(self, call: str, failure: CallFailed) -> None:
        self._reached |= failure.status not in (None, 200)
        partly_answered = failure.billed and not failure.timed_out
        if failure.status in _UNAVAILABLE and not partly_answered:
            self._turned_away.add(call)

    async def sit_out(self, failure: CallFailed) -> bool:
        """Checks whether a failure is the provider's and not the request's, and if so waits for its end.

        Returns whether there was an outage.
        """
        if not self._reached or self._stopped:
            return False
        self._checking = self._checking or asyncio.create_task(self._check(failure))
        return await asyncio.shield(self._checking)

    def close(self) -> None:
        if self._checking:
            self._checking.cancel()

    async def _check(self, failure: CallFailed) -> bool:
        try:
            if failure.kind in FATAL:
                await self._confirm()
                return False
            found = failure if len(self._turned_away) >= CALLS_IN_AN_OUTAGE else await self._probe()
            if found is None or not self._retry.outage:
                return False
            await self._pause(found)
            return True
        finally:
            self._checking = None
            self._changed.set()

    async def _confirm(self) -> None:
        """One stray 403 or 404 must not end a model's sweep."""
        for tries in (1, 2, 3):
            await asyncio.sleep(backoff(self._retry, tries))
            if (found := await self._probe()) is None or found.kind not in FATAL:
                return
            if tries == 3:
                self.stop(found)

    async def _pause(self, failure: CallFailed | None) -> None:
        assert failure is not None
        if self._down_since is None:
            self._down_since = time.monotonic()
            limit = _duration(self._retry.outage)
            log.warning("%s It is paused, and tried again for up to %s (retry.outage).", failure, limit)
        while failure and not self._stopped:
            if (left := self._down_since + self._retry.outage - time.monotonic()) <= 0:
                advice = f"It was down for {_duration(self._retry.outage)}; resume when it is back."
                self.stop(CallFailed(failure.kind, f"{failure} {advice}"))
                return
            self._pauses += 1
            wait = min(backoff(self._retry, self._pauses, failure.retry_after), left)
            log.info("%s Waiting %.1f s for the outage to end.", failure, wait)
            await asyncio.sleep(wait)
            if (failure := await self._probe()) and failure.kind in FATAL:
                await self._confirm()


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:.3g} h" if seconds >= 3600 else f"{seconds:.3g} s"
