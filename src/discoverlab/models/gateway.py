"""The one way to a provider: it holds the keys, the limits and the retry policy."""

import asyncio
import os
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import tenacity

from discoverlab.config.schema import Limits, Retry
from discoverlab.core.chat import Message, Reply
from discoverlab.models.failures import HOPELESS, RETRIED, CallFailed, OverBudget
from discoverlab.models.routes import Route, secret_values
from discoverlab.models.throttle import Throttle

CHARACTERS_PER_TOKEN = 2  # low, as tables of numbers are dense in tokens
USUAL_OUTPUT_TOKENS = 1000
REPLIES_KEPT = 1024


class Client(Protocol):
    async def complete(self, messages: Sequence[Message]) -> Reply: ...

    async def close(self) -> None: ...


class Purse(Protocol):
    async def has_money(self) -> bool: ...

    async def pay(self, usd: float) -> None: ...


class Gateway:
    def __init__(
        self,
        routes: Sequence[Route],
        credentials: dict[str, str],
        limits: Limits,
        retry: Retry,
        purse: Purse | None = None,
        abandoned: Callable[[], bool] = lambda: False,
    ) -> None:
        os.environ.update(credentials)  # litellm reads some providers' settings only from there
        self._routes = {route.spec.route_id: route for route in routes}
        self._clients = {
            route_id: _client(route, credentials.get(route.key_env or ""), retry.timeout)
            for route_id, route in self._routes.items()
        }
        self._secrets = secret_values(routes, credentials)
        self._throttle, self._retry, self._purse = Throttle(limits), retry, purse
        self._abandoned = abandoned
        self._calls: dict[str, asyncio.Task[Reply]] = {}
        self._hopeless: dict[str, CallFailed] = {}

    async def complete(self, model: str, call_id: str, messages: Sequence[Message]) -> Reply:
        """The reply of the model with this `route_id`.

        A caller that died, and asks again with the same `call_id`, gets the reply that was already paid for.
        """
        if call_id not in self._calls:
            self._forget_old_replies()
            self._calls[call_id] = asyncio.create_task(self._with_retries(model, messages))
        try:
            return await asyncio.shield(self._calls[call_id])
        except Exception:
            self._calls.pop(call_id, None)
            raise

    async def close(self) -> None:
        for call in self._calls.values():
            call.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)
        for client in self._clients.values():
            await client.close()

    def _forget_old_replies(self) -> None:
        if len(self._calls) % REPLIES_KEPT == 0:
            finished = [call_id for call_id, call in self._calls.items() if call.done()]
            for call_id in finished[:-REPLIES_KEPT]:
                del self._calls[call_id]

    async def _with_retries(self, model: str, messages: Sequence[Message]) -> Reply:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, CallFailed) and e.kind in RETRIED),
            stop=tenacity.stop_after_attempt(self._retry.attempts),
            wait=self._wait,
            reraise=True,
        )
        try:
            return await retrying(self._attempt, model, messages)
        except CallFailed as failure:
            if failure.kind == "filtered":  # asking again would not help, so the episode goes on without it
                return Reply("", "content_filter", cost_usd=0.0 if self._routes[model].price else None)
            raise CallFailed(failure.kind, self._explain(self._routes[model], failure)) from None

    def _wait(self, state: tenacity.RetryCallState) -> float:
        failure = state.outcome.exception() if state.outcome else None
        if isinstance(failure, CallFailed) and failure.retry_after:
            return failure.retry_after + random.uniform(0, self._retry.first_wait)
        ceiling = min(self._retry.first_wait * 2.0 ** min(state.attempt_number - 1, 64), self._retry.max_wait)
        return random.uniform(ceiling / 2, ceiling)

    async def _attempt(self, model: str, messages: Sequence[Message]) -> Reply:
        expected = sum(len(message.content) for message in messages) // CHARACTERS_PER_TOKEN
        expected += self._routes[model].spec.max_tokens or USUAL_OUTPUT_TOKENS
        await self._check_worthwhile(model)  # before queueing too, so that a stop waits for no limit
        async with self._throttle.admit(expected) as ticket:
            await self._check_worthwhile(model)
            if self._abandoned():
                raise RuntimeError("the sweep's driver is gone, so nothing would store the reply")
            try:
                reply = await self._send(model, messages)
            except CallFailed as failure:
                ticket.tokens = 0
                if failure.kind == "throttled":
                    self._throttle.throttled(ticket, failure.retry_after)
                elif failure.kind in HOPELESS:
                    self._hopeless[model] = failure
                raise
            ticket.tokens = reply.input_tokens + reply.output_tokens or expected
            self._throttle.succeeded()
            if self._purse and reply.cost_usd:  # while the place is held, so that the next call sees it
                await self._purse.pay(reply.cost_usd)
        return replace(reply, text=self._redact(reply.text), reasoning=self._redact(reply.reasoning))

    async def _check_worthwhile(self, model: str) -> None:
        if failure := self._hopeless.get(model):
            raise CallFailed(failure.kind, failure.message)
        if self._purse and not await self._purse.has_money():
            raise OverBudget

    async def _send(self, model: str, messages: Sequence[Message]) -> Reply:
        try:
            # The clients' own timeouts restart with every byte, so a trickle would never end.
            async with asyncio.timeout(self._retry.timeout):
                reply = await self._clients[model].complete(messages)
        except TimeoutError:
            raise CallFailed("transient", f"no answer within {self._retry.timeout:g} s") from None
        if self._purse and reply.cost_usd is None:
            self._hopeless[model] = CallFailed(
                "rejected", "its server reports no token counts, so budget.usd cannot hold"
            )
        return reply

    def _explain(self, route: Route, failure: CallFailed) -> str:
        detail = " ".join(self._redact(failure.message).split())[:400]
        key = route.key_env or (
            "its api_key_env" if route.client == "openai" else f"the key for {route.provider}"
        )
        cause = {
            "key": f"was refused access; check {key}",
            "quota": f"has no credit left; top up the account behind {key}",
            "name": "is not known to its provider; check its id and address",
            "context": "has too small a context for this conversation",
            "rejected": "refused the request; check its settings",
        }.get(failure.kind, f"failed {self._retry.attempts} attempt(s)")
        return f"The model '{route.spec.name}' {cause} ({detail})."

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


def _client(route: Route, key: str | None, timeout: float) -> Client:
    # Each library is slow to import, and a gateway seldom needs both.
    if route.client == "openai":
        from discoverlab.models.openai_client import OpenAIClient

        return OpenAIClient(route, key, timeout)
    from discoverlab.models.litellm_client import LitellmClient

    return LitellmClient(route, key, timeout)
