"""The driver's side of an episode: it asks an agent actor for each entry, and stores it."""

import asyncio
from contextlib import AsyncExitStack

from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Turn
from discoverlab.results.transcript import dialogue_event
from discoverlab.runtime.backend import Handle
from discoverlab.runtime.journal import Journal

MAX_REOPENINGS = 5
"""Without progress in between. An agent that kills its actor must not do so for ever."""


async def play(trial: Trial, agent: Handle, journal: Journal, compute_locks: list[asyncio.Semaphore]) -> None:
    """Plays the trial on from where its transcript ends. The locks are held while the agent replies."""
    reached, failures = -1, 0
    while failures <= MAX_REOPENINGS:
        position, last = await _open(trial, agent, journal)
        while not (isinstance(last, Turn) and last.done):
            async with AsyncExitStack() as held:
                if isinstance(last, Turn) and last.aside is None:
                    for lock in compute_locks:
                        await held.enter_async_context(lock)
                last = await agent.call("advance", trial.id, position)
            if last is None:
                break
            await journal.record(trial, dialogue_event(last))
            position += 1
        else:
            return
        reached, failures = position, failures + 1 if position == reached else 1
    raise RuntimeError("the agent's actor keeps dying; look for a crash or a lack of memory in Ray's logs")


async def _open(trial: Trial, agent: Handle, journal: Journal) -> tuple[int, Turn | Reply | None]:
    dialogue = (await journal.read(trial)).dialogue
    await agent.call("open", trial, dialogue)
    return len(dialogue), dialogue[-1] if dialogue else None
