"""Messages, replies, and the agents that turn one into the other."""

import re
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True)
class Message:
    """One message of a conversation."""

    role: Literal["system", "user", "assistant"]
    content: str
    observation: bool = False
    """Bulky data, which may be dropped when the history outgrows a model's context."""


@dataclass(frozen=True)
class Reply:
    """One answered call."""

    text: str
    finish_reason: str = "stop"
    model: str = ""
    """The model that answered, as the provider named it."""
    input_tokens: int = 0
    """All input tokens, cached ones included."""
    output_tokens: int = 0
    """All output tokens, reasoning included."""
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = 0.0
    """None when the price is unknown."""
    reasoning: str = ""
    dropped: int = 0
    """How many of the oldest observations were left out of the request to make it fit."""

    @property
    def truncated(self) -> bool:
        return self.finish_reason == "length"


class Agent(Protocol):
    """An agent that is not a language model. One is built for each trial, as `Agent(seed=..., **options)`.

    Its reply must follow from the messages and the seed: a resumed trial gets a new instance.
    A plain method runs off the event loop, and an `async` one on it.
    """

    def reply(self, messages: Sequence[Message]) -> str | Awaitable[str]: ...


_THINK = re.compile(r"\s*<(think|thinking|reasoning)>", re.IGNORECASE)
_LATER_THINK = re.compile(r"(?<!`)<(think(?:ing)?)>.*?(</\1>|\Z)", re.IGNORECASE | re.DOTALL)
_BARE_END = re.compile(r"(?:^|(?<=[\s.]))</think>", re.IGNORECASE)


def without_reasoning(text: str) -> str:
    """The text without the reasoning that some servers leave in it."""
    position = 0
    while opened := _THINK.match(text, position):
        closed = re.compile(f"</{opened[1]}>", re.IGNORECASE).search(text, opened.end())
        if closed is None:
            return ""  # cut off while thinking
        position = closed.end()
    # Some chat templates open the block in the prompt, so only its end is in the reply.
    if position == 0 and (end := _BARE_END.search(text)) and "<think>" not in text[: end.start()].lower():
        position = end.end()
    return _LATER_THINK.sub(lambda block: "" if block[2] else block[0], text[position:])
