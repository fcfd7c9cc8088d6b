"""Why a call failed, in one vocabulary for every client."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

Kind = Literal["throttled", "transient", "context", "filtered", "key", "quota", "name", "rejected"]
RETRIED: tuple[Kind, ...] = ("throttled", "transient")
HOPELESS: tuple[Kind, ...] = ("key", "quota", "name")
"""Every further call to the same model would fail in the same way."""
MAX_RETRY_AFTER = 3600.0

_CONTEXT = re.compile(
    r"context[ _-]?(length|window|size|limit)|(prompt|input) is too long|maximum model length|max_model_len"
    r"|exceeds the maximum number of tokens|too many (input )?tokens|request[ _]too[ _]large",
    re.IGNORECASE,
)
_QUOTA = re.compile(r"insufficient[ _](quota|balance|credits)|credit balance|billing[ _]hard", re.IGNORECASE)
_FILTER = re.compile(r"content[ _]?(filter|policy|management policy)|usage polic|flagged|moderation", re.I)
_BAD_KEY = re.compile(r"api[ _-]?key.{0,20}(invalid|not valid)|(invalid|incorrect).{0,10}api[ _-]?key", re.I)


class CallFailed(Exception):
    """Holds plain values only, since the clients' own exceptions may not survive pickling."""

    def __init__(self, kind: Kind, message: str, retry_after: float | None = None) -> None:
        super().__init__(kind, message, retry_after)
        self.kind, self.message, self.retry_after = kind, message, retry_after

    def __str__(self) -> str:
        return self.message


class OverBudget(Exception):
    """The sweep has reached its cap, so the call was not made."""


def classify(status: int | None, text: str, headers: Mapping[str, str] | None = None) -> CallFailed:
    """`status` is None when no HTTP answer came."""
    message = f"HTTP {status}: {text}" if status else text
    return CallFailed(_kind(status, text), message, _retry_after(headers or {}))


def _kind(status: int | None, text: str) -> Kind:
    if status == 402 or _QUOTA.search(text):
        return "quota"
    if status in (429, 529):
        return "throttled"
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(text)):
        return "key"
    if status == 413 or (status and _CONTEXT.search(text)):
        return "context"
    if status is None or status in (408, 409, 425) or status >= 500 or status < 400:
        return "transient"
    if _FILTER.search(text):
        return "filtered"
    return "key" if status == 403 else "name" if status == 404 else "rejected"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    given = {name.lower(): value for name, value in headers.items()}
    try:
        if "retry-after-ms" in given:
            seconds = float(given["retry-after-ms"]) / 1000
        elif given["retry-after"].strip()[:1].isdigit():
            seconds = float(given["retry-after"])
        else:
            seconds = (parsedate_to_datetime(given["retry-after"]) - datetime.now(UTC)).total_seconds()
    except (KeyError, ValueError, TypeError):
        return None
    return min(seconds, MAX_RETRY_AFTER) if seconds > 0 else None
