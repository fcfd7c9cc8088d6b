"""The one way to a provider: it holds the keys, the limits and the retry policy."""

import asyncio
import contextlib
import logging
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from discoverlab.config.schema import Limits, Retry
from discoverlab.core.chat import FailedCall, Message, Reply, Tool
from discoverlab.core.faults import Unusable
from discoverlab.models.endpoint import Endpoint, reply_of, size_of
from discoverlab.models.failures import FATAL, RETRIED, CallFailed
from discoverlab.models.handle import Handle
from discoverlab.models.health import Health, backoff
from discoverlab.models.ledger import Ledger, Reservation, SpendBook
from discoverlab.models.proxy.relay import Piece, Relayed
from discoverlab.models.proxy.request import AgentRequest
from discoverlab.models.routes import Redactor, Route, explain
from discoverlab.models.throttle import Throttle, Ticket
from discoverlab.models.traffic import Stage, Traffic

log = logging.getLogger(__name__)

REPLIES_KEPT = 1024


@dataclass(frozen=True)
class Request:
    trial_id: str
    place: str
    """Names the reply that is wanted, however many calls it takes."""
    failed_calls: int
    """In the trial so far. With `place`, it names this call."""
    messages: Sequence[Message]
    caller: Literal["agent", "aside", "judge"] = "agent"
    tools: Sequence[Tool] = ()
    continues: bool = False
    """More calls will begin with these messages, so they are worth caching."""
    route_id: str = ""
    repeated: bool = False
    """It has come back empty or refused too often for that to be chance."""
    left_out: tuple[tuple[int, int], ...] = ()
    relayed: Relayed | None = None
    """A coding agent's own request, which is sent in place of the messages."""

    @property
    def characters(self) -> int:
        return self.relayed.request.characters if self.relayed else size_of(self.messages)

    @property
    def opening(self) -> bool:
        """It is the first call of its trial."""
        later = self.failed_calls or any(message.role == "assistant" for message in self.messages)
        return self.caller == "agent" and not later


@dataclass(frozen=True)
class News:
    probes: list[tuple[str, Reply]]
    """The small calls that a gateway has made of its own accord, by the model's name, to be booked."""
    traffic: dict[str, Traffic]
    """By route."""

    @property
    def paused(self) -> set[str]:
        """The routes that are in an outage."""
        return {route_id for route_id, each in self.traffic.items() if each.paused_seconds is not None}


@dataclass
class _Model:
    endpoint: Endpoint
    health: Health
    first_call: asyncio.Lock = field(default_factory=asyncio.Lock)
    stages: dict[str, Stage] = field(default_factory=dict)
    """Of its calls under way."""
    retries: int = 0
    last_failure: str | None = None

    def traffic(self) -> Traffic:
        health = self.health
        waiting = dict(Counter(self.stages.values()))
        return Traffic(waiting, self.retries, self.last_failure, health.paused_seconds, health.stopped)


@dataclass
class _Bill:
    """For one attempt at a call."""

    usd: float = 0.0


class Gateway:
    def __init__(
        self,
        routes: Sequence[Route],
        environment: dict[str, str],
        limits: Limits,
        retry: Retry,
        book: SpendBook,
        ledger: Handle[Ledger] | None,
        abandoned: Callable[[], bool],
    ) -> None:
        # The clients read proxies, and some providers' settings, only from the environment.
        os.environ.update(environment)
        self._throttle = Throttle(limits)
        self._retry = retry
        self._book = book
        self._ledger = ledger
        self._abandoned = abandoned
        redactor = Redactor(routes)
        self._models = {route.id: self._model(route, redactor) for route in routes}
        self._calls: dict[str, asyncio.Task[Reply | FailedCall]] = {}
        self._failures: dict[str, tuple[int, CallFailed]] = {}
        """For each reply that is still wanted, how many attempts at it have failed, and the last."""
        self._probes: list[tuple[str, Reply]] = []

    def _model(self, route: Route, redactor: Redactor) -> _Model:
        endpoint = Endpoint(route, self._retry.timeout, redactor)
        health = Health(
            route.spec.name, self._retry, lambda: self._probe(endpoint), route.reached, route.proven
        )
        return _Model(endpoint, health)

    async def complete(self, request: Request) -> Reply | FailedCall:
        """A call that may have been paid for returns at once, to be stored. Other failures are retried here.

        A caller that died, and makes the same request again, gets what was already paid for.
        """
        call_id = f"{request.trial_id}/{request.place}/{request.failed_calls}"
        if call_id not in self._calls:
            self._forget_old_replies()
            self._calls[call_id] = asyncio.create_task(self._with_retries(call_id, request))
            stages = self._models[request.route_id].stages
            self._calls[call_id].add_done_callback(lambda _: stages.pop(call_id, None))
        try:
            return await asyncio.shield(self._calls[call_id])
        except Exception:
            self._calls.pop(call_id, None)
            raise

    async def count_tokens(self, route_id: str, request: AgentRequest) -> Piece:
        """It costs nothing, so only the limits apply."""
        async with self._throttle.admit(0):
            return await self._models[route_id].endpoint.count_tokens(request)

    async def news(self) -> News:
        probes, self._probes = self._probes, []
        return News(probes, {route_id: model.traffic() for route_id, model in self._models.items()})

    async def shut_down(self) -> None:
        for call in self._calls.values():
            call.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)
        for model in self._models.values():
            model.health.close()
            await model.endpoint.close()

    def _forget_old_replies(self) -> None:
        if len(self._calls) % REPLIES_KEPT == 0:
            finished = [call_id for call_id, call in self._calls.items() if call.done()]
            for call_id in finished[:-REPLIES_KEPT]:
                del self._calls[call_id]

    async def _with_retries(self, call_id: str, request: Request) -> Reply | FailedCall:
        model = self._models[request.route_id]
        wanted = f"{request.trial_id}/{request.place}"
        while True:
            count, failure = self._failures.pop(wanted, (0, None))
            if failure:
                model.stages[call_id] = "retry"
                model.retries += 1
                model.last_failure = str(explain(model.endpoint.route, failure))
                count = await self._before_retry(model, wanted, count, failure)
            model.stages[call_id] = "outage"
            await model.health.wait()
            try:
                if result := await self._attempt(model, call_id, request):
                    return result
                if failure:
                    self._failures[wanted] = count, failure
            except CallFailed as new:
                if new.kind not in RETRIED and not _may_be_stray(new):
                    raise explain(model.endpoint.route, new) from None
                model.health.failed(wanted, new)
                self._failures[wanted] = count + 1, new
                if new.billed:
                    return replace(new.billed, caller=request.caller)

    async def _before_retry(self, model: _Model, wanted: str, count: int, failure: CallFailed) -> int:
        """Waits, and gives the number of failures that count: those of an outage do not."""
        route = model.endpoint.route
        attempts = self._retry.attempts
        # Before the last attempt and not after it, or an outage that has just ended would cost the trial.
        if failure.kind in FATAL or count == max(attempts - 1, 1):
            if await model.health.sit_out(explain(route, failure)):
                return 0
            await model.health.wait()
        if count >= attempts:
            if failure.billed:
                model.health.gave_up("broken")
            raise explain(route, failure, count)
        wait = backoff(self._retry, count, failure.retry_after)
        log.info("%s Retry %d of %s after a wait of %.2f s.", explain(route, failure), count, wanted, wait)
        await asyncio.sleep(wait)
        return count

    async def _attempt(self, model: _Model, call_id: str, request: Request) -> Reply | FailedCall | None:
        """None if the model was paused or stopped while the call was in the queue."""
        model.stages[call_id] = "budget"
        async with self._reserved(model, call_id, request) as bill:
            model.stages[call_id] = "limits"
            likely = model.endpoint.likely_usage(request.characters)
            async with self._throttle.admit(likely.input + likely.output, request.opening) as ticket:
                if self._abandoned():
                    raise RuntimeError("the sweep's driver is gone, so nothing would store the reply")
                if not model.health.callable:
                    ticket.tokens = 0
                    return None
                model.stages[call_id] = "answer"
                result = await self._send(model, request, ticket, bill)
                reply = replace(reply_of(result), left_out=request.left_out)
                ticket.tokens = reply.input_tokens + reply.output_tokens or ticket.tokens
                self._throttle.succeeded()
                self._note(model, request, result)
        return reply if isinstance(result, Reply) else replace(result, reply=reply, caller=request.caller)

    async def _send(self, model: _Model, request: Request, ticket: Ticket, bill: _Bill) -> Reply | FailedCall:
        """Books the call's reserve first, so that a kill leaves it booked, and corrects that afterwards."""
        endpoint = model.endpoint
        characters = request.characters
        if self._ledger or endpoint.priced:
            reserve = endpoint.reservation_usd(characters)
        else:  # many first calls may be under way, and each would be booked at its whole max_tokens
            reserve = endpoint.likely_usd(characters)
        self._book.add(request.trial_id, reserve)
        bill.usd = reserve
        model.health.began()
        try:
            if request.relayed:
                result = await endpoint.relay(request.relayed)
            else:
                result = await endpoint.send(request.messages, request.tools, request.continues)
            bill.usd = reply_of(result).cost_usd or 0.0
            return result
        except CallFailed as failure:
            if failure.billed:
                bill.usd = failure.billed.reply.cost_usd or 0.0
                raise
            bill.usd = 0.0
            ticket.tokens = 0
            if failure.kind == "throttled":
                self._throttle.throttled(ticket, failure.retry_after)
            elif failure.kind in FATAL and not _may_be_stray(failure):
                model.health.stop(explain(endpoint.route, failure))  # before the next call is let in
            raise
        finally:
            model.health.ended()
            self._book.add(request.trial_id, bill.usd - reserve)

    def _note(self, model: _Model, request: Request, result: Reply | FailedCall) -> None:
        model.health.answered(isinstance(result, Reply) and result.whole, _unusable(request, result))
        if self._ledger and reply_of(result).cost_usd is None:
            name = model.endpoint.route.spec.name
            cause = "reports no token counts, so budget.usd cannot hold; try stream: false in its entry"
            model.health.stop(CallFailed("rejected", f"The server of the model '{name}' {cause}."))

    @contextlib.asynccontextmanager
    async def _reserved(self, model: _Model, call_id: str, request: Request) -> AsyncIterator[_Bill]:
        """Holds the call's likely cost in the budget, and then pays the bill."""
        bill = _Bill()
        if self._ledger is None:
            yield bill
            return
        endpoint = model.endpoint
        characters = request.characters
        async with contextlib.AsyncExitStack() as first_call:
            # What a model's calls cost is a guess until one has come back, so the first goes alone.
            if not endpoint.priced and endpoint.reservation_usd(characters):
                await first_call.enter_async_context(model.first_call)
                if endpoint.priced:
                    await first_call.aclose()
            urgent = request.caller == "judge" or not endpoint.priced
            try:
                usd = endpoint.reservation_usd(characters)
                await self._ledger.call(Ledger.reserve, Reservation(call_id, request.trial_id, usd, urgent))
                yield bill
            finally:
                await self._ledger.call(Ledger.settle, call_id, bill.usd)

    async def _probe(self, endpoint: Endpoint) -> CallFailed | None:
        if self._abandoned():
            raise RuntimeError("the sweep's driver is gone")
        result, paid = await endpoint.ping()
        if paid and paid.cost_usd:
            self._probes.append((endpoint.route.spec.name, paid))
            if self._ledger:
                await self._ledger.call(Ledger.settle, "probe", paid.cost_usd)
        if isinstance(result, CallFailed) and result.kind in (*RETRIED, *FATAL):
            return explain(endpoint.route, result)
        return None


def _may_be_stray(failure: CallFailed) -> bool:
    """A proxy or one bad replica can answer so, and the model is then checked before it is given up."""
    return failure.kind in ("key", "name") and failure.status in (403, 404)


def _unusable(request: Request, result: Reply | FailedCall) -> Unusable | None:
    if isinstance(result, Reply) or result.fault == "context":
        cut_off = not isinstance(result, Reply) or result.truncated
        # A model that is told of its first long reply may well write a shorter one.
        return "cut_off" if cut_off and not (request.opening and request.continues) else None
    return result.fault if request.repeated else None
