"""Requests and replies in the chat-completions format, which both clients speak."""

from collections.abc import Sequence
from typing import Any

from discoverlab.config.schema import ModelSpec, Price, Sampling
from discoverlab.core.chat import Message, Reply, without_reasoning
from discoverlab.models.catalog import cost_usd
from discoverlab.models.failures import CallFailed, classify


def request_fields(spec: ModelSpec, messages: Sequence[Message]) -> dict[str, Any]:
    sampling = spec.model_dump(include=set(Sampling.model_fields), exclude_none=True)
    return {"messages": _alternating(messages), **sampling, **spec.options}


def _alternating(messages: Sequence[Message]) -> list[dict[str, str]]:
    """Many servers refuse an empty message, or two in a row from one role."""
    joined: list[dict[str, str]] = []
    for message in messages:
        content = without_reasoning(message.content) if message.role == "assistant" else message.content
        content = content if content.strip() else "(no text)"
        if joined and joined[-1]["role"] == message.role:
            joined[-1]["content"] += "\n\n" + content
        else:
            joined.append({"role": message.role, "content": content})
    return joined


def read_response(body: Any, price: Price | None, known_cost: float | None = None) -> Reply:
    if isinstance(body, dict) and (error := body.get("error")) and not body.get("choices"):
        # A server that has begun its answer with status 200 can only put the real one in the body.
        code = error.get("code") if isinstance(error, dict) else None
        raise classify(code if isinstance(code, int) else 500, str(error))
    try:
        choice = body["choices"][0]
        message, usage = choice["message"], body.get("usage") or {}
        native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
        finish_reason = str(choice.get("finish_reason") or "unknown")
        text = _text(message.get("content") or message.get("refusal"))
        reasoning = _text(message.get("reasoning_content") or message.get("reasoning"))
        tokens_in, tokens_out = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
        cached = int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)
        thinking = int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError):
        raise CallFailed("transient", f"the server's answer is not a chat completion: {body!r}") from None
    if "error" in (finish_reason, native):
        raise CallFailed("transient", "the server broke off its answer with an error")
    if known_cost is None and price is not None and (tokens_in or price.input == price.output == 0):
        known_cost = cost_usd(price, tokens_in, tokens_out, cached)
    model = _text(str(body.get("model") or ""))
    return Reply(text, finish_reason, model, tokens_in, tokens_out, cached, thinking, known_cost, reasoning)


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content if part.get("type") == "text")
    # Half a surrogate pair is valid JSON, but could not be sent back in the next request.
    return (content or "").encode(errors="replace").decode()
