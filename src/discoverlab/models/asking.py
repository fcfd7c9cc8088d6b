"""Gets one usable reply from a model, or fails. What a server spoils never reaches an episode."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from discoverlab.config.schema import Retry
from discoverlab.core.chat import FailedCall, Fault, Message, Reply
from discoverlab.core.faults import CAUSES, Unusable
from discoverlab.models.context import History
from discoverlab.models.endpoint import reply_of
from discoverlab.models.failures import CallFailed
from discoverlab.models.gateway import Gateway, Request
from discoverlab.models.handle import Handle
from discoverlab.models.health import backoff
from discoverlab.models.routes import Route
from discoverlab.models.thinking import checks_history, refuses_thinking, unsigned, without_stale_thinking

log = logging.getLogger(__name__)

PAID_TRIES = 3
"""For one reply that keeps coming back empty, refused or as a tool call."""
SAME_CAP_TOKENS = 8
_AGAIN = {
    "tool_call": "[Your last reply was a tool call that the server could not take. Please try again.]",
    "empty": "[Your last reply arrived empty. Please give it again.]",
    "refused": "[Your last reply was withheld by a filter. Please answer again.]",
}


@dataclass
class Asking:
    """`store` returns when a failed call is in the transcript."""

    route: Route
    gateway: Handle[Gateway]
    retry: Retry
    store: Callable[[FailedCall], Awaitable[None]]

    async def reply(self, request: Request, earlier: Sequence[Reply] = ()) -> Reply:
        """`earlier` holds the model's replies among the request's messages. Raises CallFailed."""
        history = History(request.messages, earlier, self.route.settings)
        tries = Counter[Fault]()
        remark: list[Message] = []
        at_first = tuple(history.left_out.items())
        cuts = [reply.output_tokens for reply in earlier if reply.truncated]
        lenient = request.continues and not request.tools
        request = replace(request, route_id=self.route.id)
        while True:
            repeated = tries.total() + 1 >= self.paid_tries
            result = await self._send_what_fits(replace(request, repeated=repeated), history, remark, earlier)
            reply = history.recorded(reply_of(result))
            if remark and checks_history(self.route.model):  # no later request holds the remark
                reply = unsigned(reply)
            cut_prompt = (isinstance(result, Reply) or result.fault != "broken") and history.was_cut(reply)
            if cut_prompt:
                detail = f"the server read only {reply.input_tokens:,} tokens of the prompt"
                result = FailedCall("context", detail, reply, request.caller)
            elif isinstance(result, Reply):
                return reply
            elif result.fault == "context" and self._is_servers_cap(reply, history, cuts):
                # Dropping history gained nothing, so it comes back.
                return reply if reply.left_out == at_first else replace(unsigned(reply), left_out=at_first)
            elif result.fault == "tool_call" and tries["tool_call"] and reply.tool_calls and lenient:
                return reply  # it has been told that there are no tools, so this is its own doing
            await self.store(result)
            log.info("A reply in trial %s was not used: %s", request.trial_id, result.detail)
            request = replace(request, failed_calls=request.failed_calls + 1)
            if result.fault == "context":
                cuts.append(reply.output_tokens)
                self._make_room(history, result, cut_prompt)
            elif result.fault != "broken":  # the gateway counts those
                tries[result.fault] += 1
                remark = await self._before_asking_again(
                    result, result.fault, tries.total(), bool(request.tools)
                )

    @property
    def paid_tries(self) -> int:
        return min(self.retry.attempts, PAID_TRIES)

    async def _send_what_fits(
        self, request: Request, history: History, remark: list[Message], earlier: Sequence[Reply]
    ) -> Reply | FailedCall:
        thinking_refused = False
        while True:
            messages = history.kept()
            if thinking_refused:
                messages = [unsigned(message) for message in messages]
            elif checks_history(self.route.model):
                messages = without_stale_thinking(messages, earlier, history.left_out)
            left_out = tuple(history.left_out.items())
            fitted = replace(request, messages=[*messages, *remark], left_out=left_out)
            try:
                return await self.gateway.call(Gateway.complete, fitted)
            except CallFailed as failure:
                if refuses_thinking(failure) and not thinking_refused:  # as after a change of account
                    thinking_refused = True
                elif failure.kind != "context" or not history.shrink(failure.context_window):
                    raise

    async def _before_asking_again(
        self, call: FailedCall, fault: Unusable, tries: int, has_tools: bool
    ) -> list[Message]:
        """What to add to the next request alone, where the same request would get the same answer."""
        # An empty answer with no tokens costs nothing, and is more often a passing fault.
        free = fault == "empty" and not (call.reply.input_tokens or call.reply.output_tokens)
        if tries >= (self.retry.attempts if free else self.paid_tries):
            problem = f"gave no usable reply in {tries} tries: it was {call.detail}; {CAUSES[fault].fix}"
            raise CallFailed("unusable", f"The model '{self.route.spec.name}' {problem}.")
        if free and tries >= self.paid_tries:
            await asyncio.sleep(backoff(self.retry, tries))
        if fault == "tool_call" and call.reply.tool_calls and not has_tools:
            return [Message("assistant", "", tool_calls=call.reply.tool_calls)]
        if fault == "tool_call" or (tries + 1 >= self.paid_tries and not free):
            return [Message("assistant", ""), Message("user", _AGAIN[fault])]
        return []

    def _is_servers_cap(self, reply: Reply, history: History, cuts: list[int]) -> bool:
        """A reply that stops short of our cap has filled the context, unless the server has a lower cap."""
        window = self.route.settings.context_window
        if not reply.truncated or (window and reply.input_tokens + reply.output_tokens >= 0.95 * window):
            return False
        return not history.can_shrink or any(
            abs(cut - reply.output_tokens) <= SAME_CAP_TOKENS for cut in cuts
        )

    def _make_room(self, history: History, call: FailedCall, cut_prompt: bool) -> None:
        name = self.route.spec.name
        tokens = call.reply.input_tokens
        window = self.route.spec.context_window
        # Ollama may cut a prompt to half of its window.
        if cut_prompt and not (window and tokens >= 0.45 * window and history.shrink(None)):
            raise CallFailed(
                "unusable",
                f"The model '{name}' did not see the whole conversation: {call.detail}. Raise its context "
                "(in Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), and give its entry that context_window.",
            )
        if not cut_prompt and not history.shrink(tokens + call.reply.output_tokens):
            problem = f"has too small a context for this conversation (its reply was {call.detail})"
            raise CallFailed("context", f"The model '{name}' {problem}.")
