"""Fits a long conversation into a model's context, by leaving out its oldest observations."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from discoverlab.config.schema import ModelSpec
from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Dialogue, Turn, conversation
from discoverlab.models.failures import CallFailed

OBSERVATION_DROPPED = (
    "[Results were dropped here, as they did not fit your context. Any fit still uses them.]"
)
REPLY_DROPPED = "[Your reply was dropped here, as it did not fit your context.]"
SHRINK = 0.75
"""Cutting deep leaves the start of the history alone for some rounds, which keeps the prompt cache useful."""

Ask = Callable[[Sequence[Message], int], Awaitable[Reply]]
"""Takes the messages, and how many were dropped from them."""


async def ask_within_context(ask: Ask, spec: ModelSpec, dialogue: Dialogue) -> Reply:
    messages = conversation(dialogue)
    order = _dropping_order(messages)
    count, tokens_per_character = _last_call(dialogue)
    if spec.context_window and tokens_per_character:
        room = spec.context_window - min(spec.max_tokens or 4096, spec.context_window // 2)
        if _size(messages, order[:count]) * tokens_per_character > room:
            count = _count_to_fit(messages, order, count, SHRINK * room / tokens_per_character)
    while True:
        try:
            reply = await ask(_without(messages, order[:count]), count)
        except CallFailed as failure:
            if failure.kind != "context" or count >= len(order):
                raise
            count = _count_to_fit(messages, order, count + 1, SHRINK * _size(messages, order[:count]))
        else:
            return replace(reply, dropped=sum(messages[index].observation for index in order[:count]))


def _dropping_order(messages: Sequence[Message]) -> list[int]:
    """Old observations go first, then the agent's old replies, and the newest observation last."""
    observations = [index for index, message in enumerate(messages) if message.observation]
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    return observations[:-1] + replies[:-1] + observations[-1:] + replies[-1:]


def _last_call(dialogue: Dialogue) -> tuple[int, float | None]:
    """How many observations the agent's last call dropped, and its tokens per character."""
    for end in range(len(dialogue) - 1, 0, -1):
        turn, reply = dialogue[end - 1], dialogue[end]
        if isinstance(reply, Reply) and isinstance(turn, Turn) and turn.aside is None:
            sent = conversation(dialogue[:end])
            dropped = [index for index, message in enumerate(sent) if message.observation][: reply.dropped]
            return reply.dropped, reply.input_tokens / max(_size(sent, dropped), 1)
    return 0, None


def _count_to_fit(messages: Sequence[Message], order: list[int], count: int, characters: float) -> int:
    """Stops short of the agent's replies and the newest observation, which go only when a server insists."""
    old_observations = max(sum(message.observation for message in messages) - 1, 0)
    old_replies = max(sum(message.role == "assistant" for message in messages) - 1, 0)
    limit = old_observations if count <= old_observations else old_observations + old_replies
    while count < limit and _size(messages, order[:count]) > characters:
        count += 1
    return count


def _without(messages: Sequence[Message], dropped: Sequence[int]) -> list[Message]:
    kept = list(messages)
    for index in dropped:
        kept[index] = replace(
            kept[index], content=OBSERVATION_DROPPED if kept[index].observation else REPLY_DROPPED
        )
    return kept


def _size(messages: Sequence[Message], dropped: Sequence[int]) -> int:
    return sum(len(message.content) for message in _without(messages, dropped))
