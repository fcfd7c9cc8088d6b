"""Our messages, tools and scores as Inspect's, and its replies as ours."""

import json
import math

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    Content,
    ContentReasoning,
    ContentText,
    ModelOutput,
)
from inspect_ai.scorer import Score
from inspect_ai.tool import ToolCall as InspectToolCall
from inspect_ai.tool import ToolParams

from discoverlab.core.chat import Message, Reply, Tool, ToolCall
from discoverlab.core.episode import Json
from discoverlab.interfaces.exports.transcripts import arguments_of


def as_message(entry: Message | Reply) -> ChatMessage:
    if isinstance(entry, Reply):
        content: list[Content] = [ContentReasoning(reasoning=entry.reasoning)] if entry.reasoning else []
        calls = [InspectToolCall(call.id, call.name, arguments_of(call)) for call in entry.tool_calls]
        return ChatMessageAssistant(
            content=[*content, ContentText(text=entry.text)], tool_calls=calls or None
        )
    if entry.role == "tool":
        return ChatMessageTool(content=entry.content, tool_call_id=entry.tool_call_id)
    kinds = {"system": ChatMessageSystem, "user": ChatMessageUser, "assistant": ChatMessageAssistant}
    return kinds[entry.role](content=entry.content)


def name_results(messages: list[ChatMessage]) -> list[ChatMessage]:
    """The viewer, and some providers, want each tool's result to name its function."""
    functions = {}
    for message in messages:
        if isinstance(message, ChatMessageAssistant):
            functions = {call.id: call.function for call in message.tool_calls or ()}
        elif isinstance(message, ChatMessageTool):
            message.function = functions.get(message.tool_call_id)
    return messages


def parameters_of(tool: Tool) -> ToolParams:
    parameters = ToolParams.model_validate(tool.parameters)
    for name, parameter in parameters.properties.items():
        parameter.description = parameter.description or name  # Inspect requires one
    return parameters


def as_reply(output: ModelOutput) -> Reply:
    if output.empty:
        return Reply("")
    calls = tuple(
        ToolCall(call.id, call.function, "not JSON" if call.parse_error else json.dumps(call.arguments))
        for call in output.message.tool_calls or ()
    )
    was_cut_off = output.stop_reason in ("max_tokens", "model_length")
    return Reply(output.message.text, "length" if was_cut_off else "stop", output.model, tool_calls=calls)


def as_score(columns: Json) -> Score:
    """1 for a pass and 0 otherwise, with all the trial's columns beside it."""
    spelled = {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in columns.items()
    }
    return Score(value=int(columns["passed"]), metadata=spelled)
