"""Messages, replies, and the agents that turn one into the other."""

from collections.abc import Awaitable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Protocol

Fault = Literal["empty", "refused", "broken", "context", "tool_call"]
"""Why a call gave nothing that an episode could take for the agent's reply."""


@dataclass(frozen=True)
class Tool:
    """A function that an episode offers.

    Attributes:
        name: What a `ToolCall` names.
        description: What it does, for the model.
        parameters: A JSON schema of its arguments.
    """

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a function.

    Attributes:
        id: The provider's name for this call, which its result repeats.
        name: The function.
        arguments: JSON text as the model wrote it, which may not be valid.
    """

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Message:
    """One message of a conversation.

    Attributes:
        role: Who speaks. `tool` gives the result of a tool call.
        content: The text.
        observation: Marks bulky data, which may be dropped when the history outgrows a model's context.
        tool_calls: The functions that an `assistant` message asks for.
        tool_call_id: The call that a `tool` message answers.
        provider_blocks: What a provider wants back untouched beside its tool calls, such as signed thinking.
        is_error: Marks a `tool` message that says why the call failed.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    observation: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    provider_blocks: tuple[dict[str, Any], ...] = ()
    is_error: bool = False

    @property
    def size(self) -> int:
        """In characters."""
        return len(self.content) + sum(len(call.arguments) for call in self.tool_calls)


@dataclass(frozen=True)
class Reply:
    """One answered call.

    Attributes:
        text: The answer, without any reasoning.
        finish_reason: `stop`, `length` if it was cut off, or the provider's own word.
        model: The model that answered, as the provider named it.
        input_tokens: All input tokens, cached ones included.
        output_tokens: All output tokens, reasoning included.
        cached_tokens: The input tokens that were read from the provider's cache.
        reasoning_tokens: The output tokens that were spent on reasoning.
        cost_usd: None when it is unknown.
        reasoning: What the model thought before it answered, where the provider shows it.
        dropped: How many observations were left out of the request to make it fit.
        left_out: The place of each message that was left out, with the size in characters that the agent
            was told would fit. That size is 0 for one that was only old.
        tool_calls: As in `Message`.
        provider_blocks: As in `Message`.
        cpu_seconds: How much of its allowance a command's processes had used by then.
    """

    text: str
    finish_reason: str = "stop"
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = 0.0
    reasoning: str = ""
    dropped: int = 0
    left_out: tuple[tuple[int, int], ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    provider_blocks: tuple[dict[str, Any], ...] = ()
    cpu_seconds: float = 0.0

    @property
    def truncated(self) -> bool:
        """Whether it was cut off at a token limit."""
        return self.finish_reason == "length"

    @property
    def whole(self) -> bool:
        """Whether it holds text or a tool call, and was not cut off."""
        return bool(self.text.strip() or self.tool_calls) and not self.truncated


@dataclass(frozen=True)
class FailedCall:
    """A call that may have been paid for, and was not passed on. It uses none of the agent's rounds."""

    fault: Fault
    detail: str
    reply: Reply
    """What came. If its usage did not, the tokens and the cost are estimates."""
    caller: Literal["agent", "aside", "judge"] = "agent"


class Agent(Protocol):
    """An agent that is not a language model. One is built for each trial, as `Agent(seed=..., **options)`.

    Its reply must follow from the messages and the seed: a resumed trial gets a new instance.
    """

    def reply(self, messages: Sequence[Message]) -> str | Reply | Awaitable[str | Reply]:
        """Gives the agent's next message. A plain method runs in a thread, and an `async` one on the loop.

        Args:
            messages: The whole conversation so far.

        Returns:
            The reply's text, or a `Reply` with its usage or tool calls. A cost of 0 there is taken as not
            reported. An exception gives the trial the status `error`.
        """


def as_function(tool: Tool) -> dict[str, Any]:
    """As the chat completions API and chat templates take it."""
    return {"type": "function", "function": asdict(tool)}


def as_chat(message: Message) -> dict[str, Any]:
    """The same, for a message that an episode sends."""
    answered = {"tool_call_id": message.tool_call_id} if message.tool_call_id else {}
    return {"role": message.role, "content": message.content, **answered}
