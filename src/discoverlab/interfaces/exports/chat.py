"""JSON Lines for fine-tuning, with each trial's messages as the chat completions API has them."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from discoverlab.core.chat import Message, Reply, as_chat, as_function
from discoverlab.core.episode import Json
from discoverlab.interfaces.exports.transcripts import Conversation, json_bytes


def write(conversations: Iterable[Conversation], path: Path) -> None:
    """Hugging Face datasets takes a file's schema from its start, so one line of each shape goes first."""
    shapes = set()
    with path.open("wb") as first, tempfile.TemporaryFile(dir=path.parent) as rest:
        for conversation in conversations:
            messages = [_message(entry) for entry in conversation.entries]
            line = {
                "messages": messages,
                "tools": [as_function(tool) for tool in conversation.tools],
                **conversation.labels,
            }
            keys = frozenset(key for message in messages for key in message)
            shape = keys, bool(conversation.tools)
            file = rest if shape in shapes else first
            file.write(json_bytes(line) + b"\n")
            shapes.add(shape)
        rest.seek(0)
        shutil.copyfileobj(rest, first)


def _message(entry: Message | Reply) -> Json:
    if isinstance(entry, Message):
        return as_chat(entry)
    message: Json = {"role": "assistant", "content": entry.text}
    if entry.reasoning:
        message["reasoning_content"] = entry.reasoning
    if entry.tool_calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in entry.tool_calls
        ]
    return message
