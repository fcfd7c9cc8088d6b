"""One model at its provider: sends a request once, and says what came of it and what it cost."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Sequence
from dataclasses import replace

from discoverlab.core.chat import FailedCall, Message, Reply, Tool, ToolCall
from discoverlab.core.reasoning import split_reasoning
from discoverlab.models.failures import RETRIED, CallFailed
from discoverlab.models.pricing import Usage, cost_usd
from discoverlab.models.proxy.relay import Piece, Relay, Relayed
from discoverlab.models.proxy.request import AgentRequest
from discoverlab.models.routes import Redactor, Route, by_responses_api
from discoverlab.models.sampling import CHARACTERS_PER_TOKEN
from discoverlab.models.wire import Client, Received, wire_request

log = logging.getLogger(__name__)

PING = [Message("user", "Reply with the word OK.")]
PING_TOOL = Tool("wait", "Never needed.", {"type": "object", "properties": {"seconds": {"type": "number"}}})
PING_SECONDS = 60.0
USUAL_OUTPUT_TOKENS = 1000
USUAL_CHARACTERS_PER_TOKEN = 3
STALLED_TIMEOUTS = 10
"""Keep-alive lines are not silence, but a reply that stands still for this many time-outs is given up."""
_ABORTED = {
    "abort",
    "aborted",
    "cancelled",
    "error",
    "network_error",
    "insufficient_system_resource",
    "timeout",
}
_REFUSED = {"content_filter", "content_filtered", "refusal", "safety", "sensitive", "guardrail_intervened"}
_CUT_OFF = {"length", "max_tokens", "max_output_tokens"}
_CONTEXT_FULL = {"model_context_window_exceeded", "model_length"}
_TOOL_TROUBLE = {"malformed_function_call", "unexpected_tool_call"}
_RAW_TOOL_CALL = re.compile(
    r"<(\w+:)?tool_call>|\[TOOL_CALLS]|<function=|<\|python_tag\|>|<\|tool_call|<｜tool▁call|to=functions\."
    r'|\A\s*\[?\s*\{\s*"name"\s*:\s*"\w+"\s*,\s*"(arguments|parameters)"'
)
"""How the common families write a call, which a server without their parser passes on as text."""


class Endpoint:
    def __init__(self, route: Route, timeout: float, redactor: Redactor) -> None:
        self.route = route
        self._timeout = timeout
        self._redactor = redactor
        self._clients = {False: _client(route, timeout)}
        """By whether they call the Responses API."""
        self._relay = Relay(route, timeout, redactor)
        self._last: tuple[int, Usage] | None = None
        """The size in characters of the last request in a trial, and its usage."""
        self._most_output = 0

    @property
    def priced(self) -> bool:
        """Whether a call has shown what this model's calls cost."""
        return self._last is not None

    def likely_usage(self, characters: int) -> Usage:
        if self._last is None:
            cap = self.route.settings.cap_for(characters)
            return Usage(characters // CHARACTERS_PER_TOKEN, min(cap, USUAL_OUTPUT_TOKENS))
        size, last = self._last
        # A short prompt is mostly the chat template, so its ratio says little about a long one.
        grown = characters - size
        rate = min(last.input / max(size, 1), 1.0)
        tokens = max(last.input + round(grown * rate), round(characters * rate), 1)
        return Usage(tokens, last.output, cached=round(tokens * last.cached / max(last.input, 1)))

    def likely_usd(self, characters: int) -> float:
        return cost_usd(self.route, self.likely_usage(characters)) or 0.0

    def reservation_usd(self, characters: int) -> float:
        """A generous guess, which the real cost should seldom pass."""
        prompt = max(self.likely_usage(characters).input, characters // CHARACTERS_PER_TOKEN)
        output = self.route.settings.cap_for(characters)
        if self.priced:
            output = max(min(4 * self._most_output, output), self._most_output)
        return cost_usd(self.route, Usage(prompt, output)) or 0.0

    async def send(
        self, messages: Sequence[Message], tools: Sequence[Tool], cache: bool, trial: bool = True
    ) -> Reply | FailedCall:
        """Raises CallFailed, which says what was billed."""
        characters = size_of(messages)
        while True:
            settings = self.route.settings
            by_responses = bool(tools) and settings.tools_by_responses
            route = by_responses_api(self.route) if by_responses else self.route
            if by_responses not in self._clients:
                self._clients[by_responses] = _client(route, self._timeout)
            cap = settings.cap_for(characters)
            fields = wire_request(route.model, messages, tools) | {settings.cap_field: cap} | settings.fields
            if self.route.spec.stream:
                fields["stream"] = True
            received = Received()
            try:
                await self._receive(self._clients[by_responses].complete(fields, cache, received), received)
            except CallFailed as failure:
                adapted = settings.after(failure, bool(tools))
                if adapted == settings or (failure.kind == "context" and adapted.cap_for(characters) >= cap):
                    return self._failed(failure, received, characters)
                if self.route.settings is settings:  # calls under way meet the same refusal
                    self.route = replace(self.route, settings=adapted)
                    for note in adapted.notes if failure.kind == "rejected" else ():
                        log.warning("The model '%s' %s", self.route.spec.name, note)
            else:
                if trial:
                    self._learn(characters, received.usage)
                return self._judged(received, characters, cap, bool(tools))

    async def relay(self, call: Relayed) -> Reply | FailedCall:
        """As `send`, for a coding agent's own request. Its reply goes to the agent as it comes."""
        characters = call.request.characters
        received = Received()
        takes_options = "stream_options" in self.route.settings.fields
        try:
            await self._receive(self._relay.complete(call, received, takes_options), received)
        except CallFailed as failure:
            return self._failed(failure, received, characters)
        self._learn(characters, received.usage)
        return self._judged(received, characters, cap=0, has_tools=True)  # the cap is the agent's affair

    async def count_tokens(self, request: AgentRequest) -> Piece:
        return await self._relay.count_tokens(request, self.likely_usage(request.characters).input)

    def _learn(self, characters: int, usage: Usage | None) -> None:
        if usage and usage.input:
            self._last = characters, usage
            self._most_output = max(self._most_output, usage.output)

    async def ping(self) -> tuple[Reply | FailedCall | CallFailed, Reply | None]:
        """One small call with the model's real settings: what came of it, and what was paid for."""
        tools = [PING_TOOL] if self.route.with_tools else []
        try:
            async with asyncio.timeout(PING_SECONDS):
                result = await self.send(PING, tools, cache=False, trial=False)
        except TimeoutError:
            return CallFailed("transient", f"no answer within {PING_SECONDS:g} s"), None
        except CallFailed as failure:
            return failure, failure.billed.reply if failure.billed else None
        return result, reply_of(result)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()
        await self._relay.close()

    async def _receive(self, reading: Awaitable[None], received: Received) -> None:
        # The client's own time-out is on silence, and starts again with every byte.
        call = asyncio.ensure_future(reading)
        try:
            seen = -1
            patience = STALLED_TIMEOUTS * self._timeout
            while not call.done() and received.chunks > seen:
                seen = received.chunks
                await asyncio.wait([call], timeout=patience)
            if not call.done():
                raise CallFailed(
                    "transient", f"nothing but keep-alive lines for {patience:g} s", timed_out=True
                )
            call.result()
        finally:
            call.cancel()
        if received.finish_reason is None and not received.closed_by_usage:
            raise CallFailed("transient", "the stream ended before the reply did")
        if received.finish_reason in _ABORTED:
            raise CallFailed("transient", f"the server broke off its reply ({received.finish_reason})")

    def _reply(self, received: Received, has_tools: bool = False) -> Reply:
        text, reasoning = map(self._redactor.reply, received.joined())
        finish_reason = received.finish_reason or "unknown"
        if cut_off := finish_reason in _CUT_OFF | _CONTEXT_FULL:
            finish_reason = "length"
        split = split_reasoning(text, cut_off, self.route.opened_in_prompt and not reasoning)
        if split.opened_in_prompt and not self.route.opened_in_prompt:
            self.route = replace(self.route, opened_in_prompt=True)
        usage = received.usage or Usage()
        price = self.route.price
        free = price is not None and price.input == price.output == 0
        cost = cost_usd(self.route, usage) if usage.input or free else None
        calls = [
            replace(call, arguments=self._redactor.reply(call.arguments)) for call in received.tool_calls
        ]
        return Reply(
            split.answer,
            "stop" if finish_reason in ("end_turn", "eos") else finish_reason,
            received.model,
            usage.input,
            usage.output,
            usage.cached,
            usage.reasoning,
            received.reported_cost if price is None else cost,
            "\n".join(filter(None, (reasoning, split.reasoning))),
            tool_calls=tuple(calls),
            provider_blocks=received.opaque_blocks(self.route.model) if calls or has_tools else (),
        )

    def _judged(self, received: Received, characters: int, cap: int, has_tools: bool) -> Reply | FailedCall:
        reply = self._reply(received, has_tools)
        reason = received.finish_reason
        said = bool(reply.text.strip() or reply.reasoning or reply.tool_calls)
        refused = received.refused or reason in _REFUSED
        # Anthropic reports a usage for a refusal that comes before any output, and does not bill it.
        if not said and (not reply.input_tokens or (refused and "claude" in self.route.model)):
            reply = replace(reply, cost_usd=0.0 if self.route.price else None)
        elif reply.cost_usd is None and self.priced:  # this one reply has lost its usage
            reply = replace(reply, cost_usd=cost_usd(self.route, self._guessed_usage(reply, characters)))
        if refused:
            return FailedCall("refused", f"refused ({reply.text.strip()[:200] or reason})", reply)
        if reason in _CONTEXT_FULL or (reply.truncated and 0 < reply.output_tokens < 0.9 * cap):
            detail = f"cut off at {reply.output_tokens:,} tokens, though {cap:,} were allowed"
            return FailedCall(
                "context", detail, replace(reply, finish_reason=reason) if reason in _CONTEXT_FULL else reply
            )
        unparsed = reason == "tool_calls" or _RAW_TOOL_CALL.search(reply.text)
        if has_tools and unparsed and not (reply.tool_calls or reply.truncated):
            return FailedCall("tool_call", "a tool call that the server did not parse", reply)
        if (
            reply.text.strip()
            or (has_tools and reply.tool_calls)
            or (reply.truncated and (said or reply.output_tokens))
        ):
            return reply
        if reply.tool_calls or reason in _TOOL_TROUBLE:
            return FailedCall("tool_call", "a tool call that could not be taken", reply)
        detail = "nothing but reasoning, as from a wrong reasoning parser" if reply.reasoning else "empty"
        return FailedCall("empty", detail, reply)

    def _guessed_usage(self, reply: Reply, characters: int) -> Usage:
        likely = self.likely_usage(characters)
        written = (
            len(reply.text) + len(reply.reasoning) + sum(len(call.arguments) for call in reply.tool_calls)
        )
        return replace(likely, output=written // USUAL_CHARACTERS_PER_TOKEN if written else likely.output)

    def _failed(self, failure: CallFailed, received: Received, characters: int) -> FailedCall:
        """Raises unless the failure stands for a reply."""
        failure = replace(failure, message=" ".join(self._redactor.error(failure.message).split()))
        reply = self._reply(received)
        # A stream that has begun is billed, though hidden reasoning leaves nothing to see.
        begun = received.chunks and failure.status != 200
        billed = bool(begun or failure.timed_out or reply.text or reply.reasoning or reply.input_tokens)
        if billed and not reply.input_tokens:
            usage = self._guessed_usage(reply, characters)
            reply = replace(
                reply, input_tokens=usage.input, output_tokens=usage.output, cached_tokens=usage.cached
            )
            reply = replace(reply, cost_usd=cost_usd(self.route, usage))
        elif not billed:
            reply = replace(reply, cost_usd=0.0 if self.route.price else None)
        if failure.kind == "filtered":
            return FailedCall("refused", f"refused ({failure.message[:400]})", reply)
        if failure.kind == "tool_call":  # the server's complaint holds what the model wrote
            call = ToolCall("refused", "(not offered)", failure.message[:4000])
            return FailedCall(
                "tool_call", "a tool call that could not be taken", replace(reply, tool_calls=(call,))
            )
        if billed and failure.kind in RETRIED:
            raise replace(failure, billed=FailedCall("broken", failure.message[:400], reply))
        raise failure


def reply_of(result: Reply | FailedCall) -> Reply:
    return result if isinstance(result, Reply) else result.reply


def size_of(messages: Sequence[Message]) -> int:
    return sum(message.size for message in messages)


def _client(route: Route, timeout: float) -> Client:
    # Each library is slow to import, and a gateway seldom needs both.
    if route.client == "openai":
        from discoverlab.models.openai_client import OpenAIClient

        return OpenAIClient(route, timeout)
    from discoverlab.models.litellm_client import LitellmClient

    return LitellmClient(route, timeout)
