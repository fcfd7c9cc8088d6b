"""An episode: the benchmark's side of one conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from discoverlab.core.chat import Message, Reply

Json = dict[str, Any]


@dataclass(frozen=True)
class Aside:
    """A question for a model other than the agent, such as a critic."""

    model: str
    messages: Sequence[Message]


@dataclass(frozen=True)
class Turn:
    """What an episode says or does next."""

    messages: Sequence[Message] = ()
    """Added to the agent's conversation."""
    notes: Json = field(default_factory=dict)
    """Whatever the episode needs in order to restore itself. The agent never sees it."""
    aside: Aside | None = None
    """If set, the next reply comes from that model and stays out of the agent's conversation."""
    done: bool = False
    answer: Json | None = None
    """With `done`: what is to be scored, or None if the agent gave no answer."""


class Episode(Protocol):
    """A benchmark's side of one conversation. It knows nothing of Ray or of providers."""

    def start(self) -> Turn:
        """The opening messages."""

    async def step(self, reply: Reply) -> Turn:
        """Acts on a reply."""

    def restore(self, turn: Turn) -> None:
        """Takes the state that it had after giving `turn`. A resumed trial replays its turns in order."""


Dialogue = Sequence[Turn | Reply]
"""Turns and replies, alternating, from the opening turn on."""


def conversation(dialogue: Dialogue) -> list[Message]:
    """The messages that the agent has seen and written."""
    messages: list[Message] = []
    aside = False
    for entry in dialogue:
        if isinstance(entry, Turn):
            messages.extend(entry.messages)
            aside = entry.aside is not None
        elif not aside:
            messages.append(Message("assistant", entry.text))
    return messages
