"""An outside player as a rollout's policy: each tool call that it makes is one reply."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any

from discoverlab.core.chat import Reply, ToolCall
from discoverlab.core.episode import Dialogue, Episode, conversation, offered_tools
from discoverlab.core.errors import UserError
from discoverlab.models.handle import Handle
from discoverlab.results.transcript import Transcript
from discoverlab.runtime.outside.model_calls import ModelCalls
from discoverlab.runtime.outside.seats import Leave, Seats, View


@dataclass
class OutsidePolicy:
    episode: Episode
    transcript: Transcript
    seats: Handle[Seats]
    token: str
    model_calls: ModelCalls

    async def __call__(self, dialogue: Dialogue) -> Reply:
        stopped = self.model_calls.stopped
        view = view_of(self.episode, dialogue)
        action = asyncio.ensure_future(self.seats.call(Seats.next_action, self.token, view))
        try:
            either: list[asyncio.Future[Any]] = [action, stopped]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            action.cancel()
        if stopped.done():
            raise stopped.result()
        match action.result():
            case ToolCall() as call:
                used = await self.seats.call(Seats.cpu_seconds, self.token)
                return Reply("", "tool_calls", tool_calls=(call,), cpu_seconds=used)
            case Leave(problem=str() as problem):
                raise UserError(problem)
            case Leave():
                await self.model_calls.require_a_fair_chance()
                if not self.transcript.replies and not self.transcript.player_calls:
                    raise UserError("The command ended without a call to the lab; see its log in programs/.")
                return Reply("(The player has left.)")
        raise UserError("The trial was stopped.")

    async def show_end(self) -> None:
        view = view_of(self.episode, self.transcript.dialogue, done=True)
        await self.seats.call(Seats.next_action, self.token, view)


def view_of(episode: Episode, dialogue: Dialogue, done: bool = False) -> View:
    observations = episode.data_as_json() if hasattr(episode, "data_as_json") else []
    tool_seconds = getattr(episode, "tool_seconds", 0.0)
    return View(conversation(dialogue), offered_tools(dialogue), json.dumps(observations), done, tool_seconds)
