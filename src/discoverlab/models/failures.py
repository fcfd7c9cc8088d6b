"""Why a call failed, in one vocabulary for every client: by status and code first, and by wording last."""

import contextlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from discoverlab.core.chat import FailedCall

Kind = Literal[
    "throttled",
    "transient",
    "context",
    "filtered",
    "tool_call",
    "key",
    "quota",
    "name",
    "rejected",
    "unusable",
]
RETRIED: tuple[Kind, ...] = ("throttled", "transient")
FATAL: tuple[Kind, ...] = ("key", "quota", "name")
"""Every further call to the same model would fail in the same way."""
MAX_RETRY_AFTER = 3600.0

_CODES: dict[Kind, str] = {
    "quota": "insufficient_quota billing_hard_limit_reached billing_error billing_not_active credit_limit "
    "insufficient_balance exceeded_current_quota_error",
    "context": "context_length_exceeded exceed_context_size_error request_too_large string_above_max_length",
    "filtered": "content_filter content_policy_violation invalid_prompt responsibleaipolicyviolation "
    "moderation_blocked data_inspection_failed bio_policy cyber_policy",
    "tool_call": "tool_use_failed",
    "name": "model_not_found model_not_available model_decommissioned deploymentnotfound",
    "key": "invalid_api_key authentication_error api_key_invalid",
    "throttled": "overloaded_error rate_limit_error rate_limit_exceeded resource_exhausted",
    "transient": "output_parse_failed",
}
_CONTEXT = re.compile(
    r"context[ _-]?(length|window|size|limit)|(prompt|input) is too long|maximum model length|max_model_len"
    r"|exceeds the maximum (number of tokens|allowed length)|too many (input )?tokens|request too large"
    r"|max_new_tokens`? must be <=|max_tokens must be at least 1|exceeded model token limit",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:context (?:length|size|window)(?: is| of)?|max_new_tokens`? must be <=|maximum allowed length"
    r"|maximum model length of|tokens allowed|max_model_len|n_ctx|\): limit|token limit|(?:tokens|\d) >)"
    r"[ (:=\"']{0,3}(\d[\d,]{2,})",
    re.IGNORECASE,
)
_QUOTA = re.compile(
    r"insufficient[ _](quota|balance|credits)|credit balance|billing[ _]hard|api usage limits|spending limit",
    re.IGNORECASE,
)
_FILTER = re.compile(
    r"content[ _]?(filter|policy|management policy|exists risk)|usage polic"
    r"|(input|prompt|content|request|message) (was|is|has been) flagged",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api[ _-]?key.{0,20}(invalid|not valid)|(invalid|incorrect).{0,10}api[ _-]?key", re.I)
_BAD_NAME = re.compile(r"model.{0,80}(does not exist|not found|decommissioned)|not a valid model", re.I)
NO_TOOL_SUPPORT = re.compile(
    r"enable-auto-tool-choice|tool-call-parser|requires --jinja|does not support tools", re.IGNORECASE
)
"""As vLLM, llama.cpp and Ollama say it."""
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")


@dataclass(eq=False)
class CallFailed(Exception):
    """Holds plain values only, since the clients' own exceptions may not survive pickling."""

    kind: Kind
    message: str
    status: int | None = None
    """None when no HTTP answer came, and 200 for one that could not be read."""
    retry_after: float | None = None
    context_window: int | None = None
    """In tokens, if a refusal for length names it."""
    timed_out: bool = False
    """The request was sent, so the server may have done the work."""
    billed: FailedCall | None = None
    """What to store, if the provider had begun work that it will bill. Such a failure may pass."""

    def __post_init__(self) -> None:
        self.args = (self.kind, self.message)

    def __str__(self) -> str:
        return self.message


class OverBudget(Exception):
    """The sweep has reached its cap, so the call was not made."""


def classify(status: int | None, text: str, headers: Mapping[str, str] | None = None) -> CallFailed:
    """`text` is the answer's body, or what went wrong if there is none."""
    error = _error_object(text)
    if status is None and isinstance(code := error.get("code"), int) and 400 <= code < 600:
        status = code  # a server that has begun its answer can only put the status in the body
    # A body may quote the request or the model, so only its own message is searched for words.
    kind = _kind(status, _codes(error), str(error.get("message") or text), answered=bool(status or error))
    window = _WINDOW.search(text) if kind == "context" else None
    return CallFailed(
        kind,
        f"HTTP {status}: {text}" if status else text,
        status,
        _retry_after(headers or {}, text),
        int(window[1].replace(",", "")) if window else None,
    )


def _error_object(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        body = json.loads(text)
        body = body[0] if isinstance(body, list) and body else body
        if isinstance(body, dict):
            error = body.get("error", body)
            return error if isinstance(error, dict) else {"message": error}
    return {}


def _codes(error: dict[str, Any]) -> set[Kind]:
    given = {str(error.get(field)).lower() for field in ("code", "type", "status")}
    return {kind for kind, codes in _CODES.items() if given.intersection(codes.split())}


def _kind(status: int | None, codes: set[Kind], words: str, answered: bool) -> Kind:
    if status == 402 or "quota" in codes:
        return "quota"
    if status == 429:  # but no wait helps a request that is larger than the limit for a whole minute
        if "request too large" in words.lower():
            return "context"
        return "quota" if _QUOTA.search(words) else "throttled"
    if status == 401:
        return "key"
    if status == 413:
        return "context"
    if NO_TOOL_SUPPORT.search(words):  # llama.cpp gives it a status of 500, but no wait helps
        return "rejected"
    if coded := [kind for kind in _CODES if kind in codes]:
        return coded[0]
    if status == 529 or (answered and "overloaded" in words.lower() and (status or 500) >= 500):
        return "throttled"
    # llama.cpp's 500 speaks of the context too, when other requests have filled its shared cache.
    if not answered or (status and (status in (408, 409, 425) or status >= 500 or status < 400)):
        return "transient"
    wordings: dict[Kind, re.Pattern[str]] = {
        "quota": _QUOTA,
        "key": _BAD_KEY,
        "context": _CONTEXT,
        "filtered": _FILTER,
        "name": _BAD_NAME,
    }
    by_status: dict[int | None, Kind] = {None: "transient", 403: "key", 404: "name", 410: "name"}
    worded = [kind for kind, wording in wordings.items() if wording.search(words)]
    return worded[0] if worded else by_status.get(status, "rejected")


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    given = {name.lower(): value for name, value in headers.items()}
    try:
        if "retry-after-ms" in given:
            seconds = float(given["retry-after-ms"]) / 1000
        elif delay := _RETRY_DELAY.search(text):  # Gemini's
            seconds = float(delay[1])
        elif given["retry-after"].strip()[:1].isdigit():
            seconds = float(given["retry-after"])
        else:
            seconds = (parsedate_to_datetime(given["retry-after"]) - datetime.now(UTC)).total_seconds()
    except (KeyError, ValueError, TypeError):
        return None
    return min(seconds, MAX_RETRY_AFTER) if seconds > 0 else None
