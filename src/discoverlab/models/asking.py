"""Gets one usable reply from a model, or fails. What a server spoils never reaches an episode."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from discoverlab.config.schema import Retry
from discoverlab.core.chat import FailedCall, Fault, Message, Reply
from discoverlab.core.faults import CAUSES
from discoverlab.models.context import History
from discoverlab.models.failures import CallFailed
from discoverlab.models.gateway import Request
from discoverlab.models.health import backoff
from discoverlab.models.routes import Route

log = logging.getLogger(__name__)

PAID_TRIES = 3
"""For one reply that keeps coming back empty, refused or as a tool call."""
SAME_CAP_TOKENS = 8
_AGAIN = {
    "empty": "[Your last reply arrived empty. Please give it again.]",
    "refused": "[Your last reply was withheld by a filter. Please answer again.]",
}


@dataclass
class Asking:
    """`send` makes one call, and `store` returns when a failed one is in the transcript."""

    route: Route
    retry: Retry
    send: Callable[[Request], Awaitable[Reply | FailedCall]]
    store: Callable[[FailedCall], Awaitable[None]]

    async def reply(self, request: Request, earlier: Sequence[Reply] = ()) -> Reply:
        """`earlier` holds the model's replies among the request's messages. Raises CallFailed."""
        history = History(request.messages, earlier, self.route.settings)
        tries, remark, at_first = Counter[Fault](), list[Message](), tuple(history.left_out.items())
        cuts = [reply.output_tokens for reply in earlier if reply.truncated]
        request = replace(request, route_id=self.route.spec.route_id)
        paid_tries = min(self.retry.attempts, PAID_TRIES)
        while True:
            repeated = tries.total() + 1 >= paid_tries
            messages, left_out = [*history.kept(), *remark], tuple(history.left_out.items())
            try:
                result = await self.send(
                    replace(request, messages=messages, left_out=left_out, repeated=repeated)
                )
            except CallFailed as failure:
                if failure.kind != "context" or not history.shrink(failure.context_window):
                    raise
                continue
            reply = history.recorded(result if isinstance(result, Reply) else result.reply)
            cut_prompt = (isinstance(result, Reply) or result.fault != "broken") and history.was_cut(reply)
            if cut_prompt:
                detail = f"the server read only {reply.input_tokens:,} tokens of the prompt"
                result = FailedCall("context", detail, reply, request.caller)
            elif isinstance(result, Reply):
                return reply
            elif result.fault == "context" and self._is_servers_cap(reply, history, cuts):
                return replace(reply, left_out=at_first)  # dropping history gained nothing, so it comes back
            elif (
                result.fault == "tool_call" and tries["tool_call"] and request.continues and reply.tool_calls
            ):
                return reply  # it has been told, so this is the agent's own doing
            await self.store(result)
            log.info(
                "A reply of '%s' in trial %s was not used: %s",
                self.route.spec.name,
                request.trial_id,
                result.detail,
            )
            request = replace(request, failed_calls=request.failed_calls + 1)
            if result.fault == "context":
                cuts.append(reply.output_tokens)
                self._make_room(history, result, cut_prompt)
            elif result.fault != "broken":  # the gateway counts those
                tries[result.fault] += 1
                # An empty answer with no tokens costs nothing, and is more often a passing fault.
                free = result.fault == "empty" and not (reply.input_tokens or reply.output_tokens)
                if tries.total() >= (self.retry.attempts if free else paid_tries):
                    problem = f"in {tries.total()} tries: it was {result.detail}; {CAUSES[result.fault].fix}"
                    raise CallFailed(
                        "unusable", f"The model '{self.route.spec.name}' gave no usable reply {problem}."
                    )
                if free and repeated:
                    await asyncio.sleep(backoff(self.retry, tries.total()))
                elif result.fault == "tool_call" or (tries.total() + 1 >= paid_tries and not free):
                    remark = _remark(result)

    def _is_servers_cap(self, reply: Reply, history: History, cuts: list[int]) -> bool:
        """A reply that stops short of our cap has filled the context, unless the server has a lower cap."""
        window = self.route.settings.context_window
        if not reply.truncated or (window and reply.input_tokens + reply.output_tokens >= 0.95 * window):
            return False
        return not history.can_shrink or any(
            abs(cut - reply.output_tokens) <= SAME_CAP_TOKENS for cut in cuts
        )

    def _make_room(self, history: History, call: FailedCall, cut_prompt: bool) -> None:
        name, tokens, window = self.route.spec.name, call.reply.input_tokens, self.route.spec.context_window
        # Ollama may cut a prompt to half of its window.
        if cut_prompt and not (window and tokens >= 0.45 * window and history.shrink(None)):
            raise CallFailed(
                "context",
                f"The model '{name}' did not see the whole conversation: {call.detail}. Raise its context "
                "(in Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), and give its entry that context_window.",
            )
        if not cut_prompt and not history.shrink(tokens + call.reply.output_tokens):
            problem = f"has too small a context for this conversation (its reply was {call.detail})"
            raise CallFailed("context", f"The model '{name}' {problem}.")


def _remark(call: FailedCall) -> list[Message]:
    """Added to the next request alone, since the same request would get the same answer."""
    if call.fault in _AGAIN or not call.reply.tool_calls:
        return [Message("assistant", ""), Message("user", _AGAIN.get(call.fault, _AGAIN["empty"]))]
    return [Message("assistant", "", tool_calls=call.reply.tool_calls)]
