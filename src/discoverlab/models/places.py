"""Bounds the trials that one provider plays at once, so that each comes round while its prompt is cached."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator


class Places:
    """Given out in order. A paused model takes none, and those that it holds are lent to the others."""

    def __init__(self, size: int) -> None:
        self._size, self._held, self._paused = size, Counter[str](), set[str]()
        self._waiting: list[tuple[str, asyncio.Future[None]]] = []

    @contextlib.asynccontextmanager
    async def taken_by(self, model: str) -> AsyncIterator[None]:
        self._waiting.append((model, granted := asyncio.get_running_loop().create_future()))
        self._grant()
        await granted
        try:
            yield
        finally:
            self._held[model] -= 1
            self._grant()

    def pause(self, models: set[str]) -> None:
        self._paused = models
        self._grant()

    def _grant(self) -> None:
        free = self._size - sum(count for model, count in self._held.items() if model not in self._paused)
        for model, granted in self._waiting if free > 0 else ():
            if free > 0 and not granted.done() and not (model in self._paused and self._held[model]):
                granted.set_result(None)
                self._held[model] += 1
                free -= 1
        self._waiting = [waiting for waiting in self._waiting if not waiting[1].done()]
