"""An episode: the benchmark's side of one conversation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from discoverlab.core.chat import Message, Reply, Tool

Json = dict[str, Any]


@dataclass(frozen=True)
class Aside:
    """A question for a model other than the agent, such as a critic."""

    model: str
    messages: Sequence[Message]


@dataclass(frozen=True)
class Turn:
    """What an episode says or does next.

    Attributes:
        messages: Added to the agent's conversation.
        notes: Whatever the episode needs in order to restore itself, as JSON. The agent never sees it.
        aside: If set, the next reply comes from that model, and stays out of the agent's conversation.
        done: Ends the episode.
        answer: With `done`, what is to be scored, as JSON. None means that the agent gave no answer.
        tools: In the opening turn, the functions that the agent may call. Each call that a reply makes
            must be answered by a `tool` message at the start of the next turn.
    """

    messages: Sequence[Message] = ()
    notes: Json = field(default_factory=dict)
    aside: Aside | None = None
    done: bool = False
    answer: Json | None = None
    tools: Sequence[Tool] = ()


class Episode(Protocol):
    """A benchmark's side of one conversation. It knows nothing of Ray or of providers."""

    def start(self) -> Turn:
        """Begins the episode.

        Returns:
            The turn that holds the opening messages.
        """

    async def step(self, reply: Reply) -> Turn:
        """Acts on a reply.

        Args:
            reply: The agent's, or the answer to the last turn's `aside`. Its reasoning is already split off.
                A provider's refusal or empty reply never comes here, but a reply that was cut off does.

        Returns:
            The next turn. An exception gives the trial the status `error`, and a resume repeats the step.
        """

    def restore(self, turn: Turn) -> None:
        """Takes the state that it had after giving `turn`.

        Args:
            turn: A stored turn. A resumed trial gets a new episode, and all of its turns in order.
        """


Dialogue = Sequence[Turn | Reply]
"""Turns and replies, alternating, from the opening turn on."""


def agents_side(dialogue: Dialogue) -> list[Message | Reply]:
    """What the agent was sent, and its replies. An aside and its answer are not among them."""
    entries: list[Message | Reply] = []
    aside = False
    for entry in dialogue:
        if isinstance(entry, Turn):
            entries.extend(entry.messages)
            aside = entry.aside is not None
        elif not aside:
            entries.append(entry)
    return entries


def conversation(dialogue: Dialogue) -> list[Message]:
    """The messages that the agent has seen and written."""
    return [
        Message("assistant", entry.text, tool_calls=entry.tool_calls, provider_blocks=entry.provider_blocks)
        if isinstance(entry, Reply)
        else entry
        for entry in agents_side(dialogue)
    ]


def offered_tools(dialogue: Dialogue) -> Sequence[Tool]:
    return dialogue[0].tools if dialogue and isinstance(dialogue[0], Turn) else ()


def agent_replies(dialogue: Dialogue) -> list[Reply]:
    """The agent's own replies, without those to asides."""
    return [entry for entry in agents_side(dialogue) if isinstance(entry, Reply)]
