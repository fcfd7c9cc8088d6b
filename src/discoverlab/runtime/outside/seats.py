"""Where a player's requests meet its trial's rollout.

The rollout asks for each action, and says each time how the trial stands. So the seats hold nothing that a
transcript lacks, and are whole again a moment after a restart.
"""

import asyncio
import contextlib
import hashlib
import hmac
import json
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from discoverlab.core.chat import Message, Tool, ToolCall
from discoverlab.core.digest import digest
from discoverlab.models.proxy.relay import Piece
from discoverlab.models.proxy.request import AgentRequest
from discoverlab.runtime.outside.cell import CPU_FILE, TOOL_SECONDS_FILE, replace_text
from discoverlab.runtime.outside.short_lines import in_short_lines

MAX_WAITING = 8
MAX_OPEN_MODEL_CALLS = 64
DATA_FILE = Path("lab", "observations.json")
"""In a command's scratch folder."""
REQUESTS_PER_SECOND, BURST = 20, 100
KEPT_SECONDS = 600
"""A finished trial answers for this long, so that a lost answer can be asked for again."""
_REPEATED = (
    "This request repeats an earlier one, so you get the earlier answer, and nothing was spent. To make it "
    "anew, send a new Idempotency-Key header, or over MCP a new idempotency_key."
)


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


@dataclass
class ModelCall:
    """A call that the player makes to its own model, and the reply on its way back."""

    request: AgentRequest
    pieces: asyncio.Queue[Piece | Refused | None] = field(default_factory=asyncio.Queue)
    begun: bool = False
    held: Piece | None = None

    def add(self, piece: Piece) -> None:
        if piece.first and self.begun:  # a gateway that died has started again
            self.pieces.put_nowait(Refused(503, "The reply was lost."))
        elif piece.last:
            self.held = piece
        else:
            self.begun = True
            self.pieces.put_nowait(piece)

    def finish(self, problem: str | None) -> None:
        """The provider's own refusal is passed on, where there is one."""
        if self.held and (self.begun or not problem or self.held.status >= 400):
            self.pieces.put_nowait(self.held)
        if problem or not self.held:
            self.pieces.put_nowait(Refused(400, problem or "The model gave no reply."))
        self.pieces.put_nowait(None)

    async def reply(self) -> AsyncIterator[Piece]:
        while piece := await self.pieces.get():
            if isinstance(piece, Refused):
                raise piece
            yield piece


@dataclass(frozen=True)
class Leave:
    """The player has gone. Without a `problem`, it gave up."""

    problem: str | None = None


@dataclass(frozen=True)
class ToolOutcome:
    result: str
    """JSON text."""
    failed: bool
    messages: list[str]
    """What the lab said next."""
    done: bool
    repeated: bool = False


@dataclass(frozen=True)
class View:
    """All that a player may know of its trial."""

    messages: Sequence[Message]
    tools: Sequence[Tool]
    observations: str
    """All so far, as JSON."""
    done: bool = False
    tool_seconds: float = 0.0
    """What the lab's tools have used of the player's allowance."""

    @property
    def calls(self) -> list[ToolCall]:
        return [call for message in self.messages for call in message.tool_calls]

    @property
    def text(self) -> str:
        """The task, and what has happened since, for a player that joins or comes back."""
        texts = []
        for message in self.messages:
            calls = [f"You called {call.name} with {call.arguments}" for call in message.tool_calls]
            texts.append("\n".join(calls) or _readable(message))
        return "\n\n".join(texts)

    def outcome(self, call_id: str) -> ToolOutcome | None:
        for place, result in enumerate(self.messages):
            if result.tool_call_id == call_id:
                later = self.messages[place + 1 :]
                said = [message.content for message in takewhile(lambda m: m.role != "assistant", later)]
                done = self.done and len(said) == len(later)
                return ToolOutcome(_readable(result), result.is_error, said, done)
        return None


@dataclass
class Seat:
    scratch: Path
    """The files there are kept up to date if it exists, as it does for a command."""
    view: View | None = None
    closed: str | None = None
    """Why no more is taken. It is empty if the trial came to its end."""
    waiting: deque[ToolCall | Leave] = field(default_factory=deque)
    model_calls: dict[str, ModelCall] = field(default_factory=dict)
    changed: asyncio.Condition = field(default_factory=asyncio.Condition)
    allowance: float = BURST
    last_request: float = 0.0

    @property
    def data_file(self) -> Path:
        return self.scratch / DATA_FILE

    def count_request(self) -> None:
        now = time.monotonic()
        self.allowance = min(self.allowance + (now - self.last_request) * REQUESTS_PER_SECOND, BURST)
        self.last_request = now
        if self.allowance < 1:
            raise Refused(429, f"Too many requests; the limit is {REQUESTS_PER_SECOND} a second.")
        self.allowance -= 1

    async def look(self) -> View:
        async with self.changed:
            await self.changed.wait_for(lambda: self.view or self.closed)
        if self.view is None:
            raise Refused(503, str(self.closed))
        return self.view

    async def task(self) -> str:
        text = (await self.look()).text
        if not self.data_file.exists():
            return text
        return (
            f"{text}\n\nThe file {self.data_file} always holds all your observations so far, as a JSON list "
            "with the `input` and the `output` of each experiment. Load it in your shell to analyse them."
        )

    def show(self, view: View) -> None:
        if self.view is None or view.observations != self.view.observations:
            replace_text(self.data_file, in_short_lines(json.loads(view.observations)))
        if view.tool_seconds:
            replace_text(self.scratch / TOOL_SECONDS_FILE, str(view.tool_seconds))
        self.view = view
        finished = {call.id for call in view.calls}
        self.waiting = deque(
            each for each in self.waiting if isinstance(each, Leave) or each.id not in finished
        )

    async def call_tool(self, name: str, arguments: str, key: str | None) -> ToolOutcome:
        """A request with a known key, or without one and equal to the last, gets the earlier outcome.

        One that was refused is made anew, as it may be allowed in this round.
        """
        view = await self.look()
        if name not in [tool.name for tool in view.tools]:
            raise Refused(
                404, f"There is no such tool; choose from {', '.join(tool.name for tool in view.tools)}."
            )
        made = {call.id: call for call in view.calls}
        made |= {call.id: call for call in self.waiting if isinstance(call, ToolCall)}
        call = ToolCall(f"call_{digest(key) if key else len(made) + 1}", name, arguments)
        last = next(reversed(made.values()), None)
        if not key and last and (last.name, last.arguments) == (name, arguments):
            earlier = view.outcome(last.id)
            call = call if earlier and earlier.failed and not earlier.done else last
        if made.get(call.id, call) != call:
            raise Refused(422, "That Idempotency-Key was used for another request; send a new one.")
        repeated = call.id in made
        async with self.changed:
            if not repeated:
                self._add(call)
            await self.changed.wait_for(lambda: self._ended or self._outcome(call.id))
        if (outcome := self._outcome(call.id)) is None:
            raise self._too_late()
        return (
            replace(outcome, messages=[_REPEATED, *outcome.messages], repeated=True) if repeated else outcome
        )

    async def call_model(self, request: AgentRequest) -> ModelCall:
        await self.look()
        async with self.changed:
            if self._ended:  # after its last tool call a program asks once more, which need not be paid for
                raise self.refusal_of_model_call()
            if len(self.model_calls) >= MAX_OPEN_MODEL_CALLS:
                raise Refused(429, f"Too many calls; at most {MAX_OPEN_MODEL_CALLS} may be open at once.")
            call = ModelCall(request)
            self.model_calls[secrets.token_hex(8)] = call
            self.changed.notify_all()
        return call

    def refusal_of_model_call(self) -> Refused:
        """Not 409, which a provider's client would try again."""
        return Refused(503, self.closed) if self.closed else Refused(400, "The trial has ended.")

    @property
    def _ended(self) -> bool:
        return bool(self.closed or (self.view and self.view.done))

    def _outcome(self, call_id: str) -> ToolOutcome | None:
        return self.view.outcome(call_id) if self.view else None

    def _too_late(self) -> Refused:
        return Refused(503, self.closed) if self.closed else Refused(409, "The trial has ended.")

    def _add(self, call: ToolCall) -> None:
        if self._ended:
            raise self._too_late()
        if len(self.waiting) >= MAX_WAITING:
            raise Refused(429, f"Too many requests; at most {MAX_WAITING} may wait at once.")
        self.waiting.append(call)
        self.changed.notify_all()


class Seats:
    """Each is found by a digest of its token, so that the time of a look-up tells nothing."""

    def __init__(self, temporary: Path) -> None:
        self._temporary = temporary
        self._seats: dict[bytes, Seat] = {}

    def find(self, token: str) -> Seat:
        if (seat := self._seats.get(_hashed(token))) is None:
            raise Refused(401, "That token opens no trial; send it as Authorization: Bearer TOKEN.")
        seat.count_request()
        return seat

    async def open(self, token: str) -> None:
        self.seat(token)

    async def next_action(self, token: str, view: View) -> ToolCall | Leave | None:
        """Shows the player this view, and waits for its next action, unless the trial is done."""
        seat = self.seat(token)
        async with seat.changed:
            seat.show(view)
            seat.changed.notify_all()
            await seat.changed.wait_for(lambda: view.done or seat.closed or seat.waiting)
        # An action stays in the queue until a view shows its outcome, in case its actor dies meanwhile.
        return None if view.done or seat.closed else seat.waiting[0]

    async def cpu_seconds(self, token: str) -> float:
        """What the player's processes have used of its allowance, if it has one."""
        try:
            return float(json.loads((self.seat(token).scratch / CPU_FILE).read_text())["used_by_processes"])
        except FileNotFoundError:
            return 0.0

    async def next_model_calls(self, token: str, taken: set[str]) -> dict[str, AgentRequest]:
        """Waits for some. Gives none once the seat is closed."""
        seat = self.seat(token)
        async with seat.changed:
            await seat.changed.wait_for(lambda: seat.closed is not None or seat.model_calls.keys() - taken)
        return {name: call.request for name, call in seat.model_calls.items() if name not in taken}

    async def add_to_reply(self, token: str, call_id: str, piece: Piece) -> None:
        if call := self.seat(token).model_calls.get(call_id):
            call.add(piece)

    async def reply_has_begun(self, token: str, call_id: str) -> bool:
        call = self.seat(token).model_calls.get(call_id)
        return call is None or call.begun

    async def held_reply(self, token: str, call_id: str) -> str:
        call = self.seat(token).model_calls.get(call_id)
        return call.held.data.decode(errors="replace") if call and call.held else ""

    async def finish_reply(self, token: str, call_id: str, problem: str | None) -> None:
        if call := self.seat(token).model_calls.pop(call_id, None):
            call.finish(problem)

    async def leave(self, token: str, problem: str | None) -> None:
        seat = self.seat(token)
        async with seat.changed:
            seat.waiting.append(Leave(problem))
            seat.changed.notify_all()

    async def close(self, token: str, finished: bool) -> None:
        seat = self.seat(token)
        async with seat.changed:
            seat.closed = "" if finished else "The trial was stopped, and goes on when its sweep is resumed."
            while seat.model_calls:
                _, call = seat.model_calls.popitem()
                call.pieces.put_nowait(seat.refusal_of_model_call())
            seat.changed.notify_all()
        asyncio.get_running_loop().call_later(KEPT_SECONDS, self._seats.pop, _hashed(token), None)

    def seat(self, token: str) -> Seat:
        if _hashed(token) not in self._seats:
            self._seats[_hashed(token)] = Seat(scratch_of(self._temporary, token))
        return self._seats[_hashed(token)]


def token_of(secret: bytes, trial_id: str) -> str:
    """It tells nothing of the trial. The secret lasts for one launch, and is written nowhere."""
    return hmac.new(secret, trial_id.encode(), "sha256").hexdigest()[:40]


def scratch_of(temporary: Path, token: str) -> Path:
    """A command's folder. It follows from the token, so that a restarted lab finds it."""
    return temporary / f"agent-{_hashed(token).hex()[:12]}"


def _readable(message: Message) -> str:
    if message.role == "tool":
        with contextlib.suppress(ValueError):
            # Text that an error quotes from the agent must not pass for one of the lab's tags.
            return in_short_lines(json.loads(message.content)).replace("<", "\\u003c")
    return message.content


def _hashed(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
