"""A player's calls to its model. They run beside its trial's rollout, many at once."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial

from discoverlab.core.chat import FailedCall, Message, Reply
from discoverlab.core.digest import digest
from discoverlab.core.faults import CAUSES
from discoverlab.models.asking import Asking
from discoverlab.models.failures import CallFailed
from discoverlab.models.gateway import Gateway, Request
from discoverlab.models.handle import Handle
from discoverlab.models.proxy.relay import Piece, Relayed
from discoverlab.models.proxy.request import AgentRequest
from discoverlab.results.events import PlayerCall
from discoverlab.results.transcript import Transcript
from discoverlab.runtime.outside.seats import Seats
from discoverlab.runtime.rollout import Sink

MAX_MODEL_CALLS = 1000


@dataclass
class ModelCalls:
    trial_id: str
    transcript: Transcript
    sink: Sink
    seats: Handle[Seats]
    token: str
    model: Asking | None
    """The player's model, if its entry names one."""

    def __post_init__(self) -> None:
        self.stopped: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        """Why the trial cannot go on, as when the budget is spent."""
        self._running: dict[str, asyncio.Task[None]] = {}
        self._broken: dict[str, tuple[str, int]] = {}
        """By a request's digest, its place and its failures, so that the player's retries count as ours."""
        self._last_failure: CallFailed | None = None
        self._before_resume = self.transcript.player_calls[-1] if self.transcript.player_calls else None

    @contextlib.asynccontextmanager
    async def served(self) -> AsyncIterator[None]:
        taking = asyncio.create_task(self._take())
        try:
            yield
        except asyncio.CancelledError:
            for task in self._running.values():
                task.cancel()
            raise
        finally:
            taking.cancel()
            await self._settled()

    async def require_a_fair_chance(self) -> None:
        """That a program gave up says nothing about it or its model, if the provider had just failed it."""
        await self._settled()
        if self.stopped.done():
            raise self.stopped.result()
        calls = self.transcript.player_calls
        failure = self._last_failure
        if failure and not (failure.kind == "context" and calls):
            raise CallFailed(failure.kind, f"The command gave up after its model failed a call. {failure}")
        if calls and not any(call.reply.whole for call in calls):
            fix = CAUSES["cut_off"].fix
            raise CallFailed(
                "unusable", f"The command's model gave no usable reply, as all were cut off; {fix}."
            )

    async def _settled(self) -> None:
        """The calls under way will be billed, so they must be stored."""
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _take(self) -> None:
        while not self.stopped.done():
            try:
                calls = await self.seats.call(Seats.next_model_calls, self.token, set(self._running))
            except Exception as error:
                self.stopped.set_result(error)
                return
            if not calls or self.stopped.done():
                return
            for call_id, request in calls.items():
                self._running[call_id] = asyncio.create_task(self._serve(call_id, request))

    async def _serve(self, call_id: str, request: AgentRequest) -> None:
        forward = partial(_forward, self.seats, self.token, call_id)
        try:
            problem = await self._answer(call_id, Relayed(request, forward))
            await self.seats.call(Seats.finish_reply, self.token, call_id, problem)
        except Exception as error:
            if not self.stopped.done():
                self.stopped.set_result(error)

    async def _answer(self, call_id: str, relayed: Relayed) -> str | None:
        """What went wrong, if that is the player's to deal with."""
        request = relayed.request
        earlier = self.transcript.player_calls
        if self.model is None:
            return "This player's entry names no model; give it an id."
        if any(call.request.endswith(call_id) for call in earlier):  # by an actor that has since died
            return None
        sent = digest([request.format, request.streamed, request.counting, request.body])
        if (stored := self._before_resume) and stored.request.startswith(sent) and stored.answer:
            self._before_resume = None
            await relayed.forward(Piece(stored.answer.encode()))
            return None
        if len(earlier) + len(self.transcript.failed_calls) >= MAX_MODEL_CALLS:
            return f"The limit of {MAX_MODEL_CALLS:,} model calls in one trial is reached."
        try:
            if request.counting:
                count = await self.model.gateway.call(Gateway.count_tokens, self.model.route.id, request)
                await relayed.forward(count)
                return None
            result = await self._ask(self.model, call_id, relayed, sent)
        except CallFailed as failure:
            if request.counting:
                return str(failure)
            if failure.kind not in ("context", "rejected"):
                raise
            self._last_failure = failure
            return f"The prompt is too long. {failure}" if failure.kind == "context" else str(failure)
        if isinstance(result, FailedCall):
            self._last_failure = CallFailed("unusable", f"Its reply was not usable: {result.detail}.")
            return result.detail if result.fault == "broken" else None
        self._last_failure = None
        messages = _since_last_reply(request.messages())
        answer = ""
        if result.whole and not request.streamed:
            answer = await self.seats.call(Seats.held_reply, self.token, call_id)
        await self.sink(PlayerCall(f"{sent}/{call_id}", messages, result, answer))
        return None

    async def _ask(self, model: Asking, call_id: str, relayed: Relayed, sent: str) -> Reply | FailedCall:
        """A reply that the server spoils is asked for again, unless the player has seen a part of it."""
        place, failures = self._broken.pop(sent, (f"player/{call_id}", 0))
        while True:
            last_try = failures + 1 >= model.paid_tries
            call = Request(
                self.trial_id,
                place,
                failures,
                [Message(message.role, "") for message in relayed.request.messages()],
                continues=True,
                route_id=model.route.id,
                repeated=last_try,
                relayed=relayed,
            )
            result = await model.gateway.call(Gateway.complete, call)
            if isinstance(result, Reply):
                return result
            await self.sink(result)
            failures += 1
            if await self.seats.call(Seats.reply_has_begun, self.token, call_id):
                self._broken[sent] = place, failures
                return result
            if result.fault == "broken":  # the gateway counts those
                continue
            if last_try or result.fault == "context":
                return result


async def _forward(seats: Handle[Seats], token: str, call_id: str, piece: Piece) -> None:
    """The gateway calls this, with each piece of a reply."""
    await seats.call(Seats.add_to_reply, token, call_id, piece)


def _since_last_reply(messages: list[Message]) -> list[Message]:
    replies = [place for place, message in enumerate(messages) if message.role == "assistant"]
    return messages[replies[-1] + 1 :] if replies else messages
