"""The one loop that plays an episode: in a sweep's agent actors, in `play` and in the environment."""

import inspect
from collections.abc import Awaitable, Callable

from discoverlab.core.chat import Reply
from discoverlab.core.episode import Dialogue, Episode, Turn
from discoverlab.core.errors import UserError
from discoverlab.core.reasoning import split_reasoning
from discoverlab.results.events import Event

Policy = Callable[[Dialogue], Awaitable[Reply | None]]
"""Answers the dialogue's last turn. None pauses the rollout, which a later call takes up."""
Sink = Callable[[Event], Awaitable[None]]
"""Returns when the event is stored, and applied to the transcript."""


async def rollout(episode: Episode, dialogue: Dialogue, policy: Policy, sink: Sink) -> None:
    """Plays on from the end of `dialogue`, which grows through `sink`. Only what is stored is acted on."""
    while True:
        last = dialogue[-1] if dialogue else None
        if last is None:
            await sink(episode.start())
        elif isinstance(last, Reply):
            await sink(await episode.step(last))
        elif last.done or (reply := await policy(dialogue)) is None:
            return
        else:
            await sink(reply)


def restore(episode: Episode, dialogue: Dialogue) -> Episode:
    for entry in dialogue:
        if isinstance(entry, Turn):
            episode.restore(entry)
    return episode


async def program_reply(said: object, name: str = "") -> Reply:
    """What a program, and not a provider, gave as its reply."""
    text = await said if inspect.isawaitable(said) else said
    if not isinstance(text, str):
        raise UserError(f"A reply must be text, not {type(text).__name__}; return a str.")
    split = split_reasoning(text)
    return Reply(split.answer, model=name, reasoning=split.reasoning)
