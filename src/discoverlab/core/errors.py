"""The exceptions that cross package borders. Each holds one string, so that it survives pickling."""

import difflib
from collections.abc import Iterable

from pydantic import ValidationError


class UserError(Exception):
    """A mistake in what the user gave us. The message names the cause and the fix.

    The commands print it without a traceback, and exit with status 2. Raise it from a plug-in for the same.
    """


class JudgeError(Exception):
    """A judge's reply could not be read. Raise it from `Benchmark.read_judge`.

    The trial is not scored zero: it has the status `judge_error`, and a resume or a rescore asks again.
    """


class Unavailable(Exception):
    """This judge can never score this trial, because what it reads was not recorded."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown name: the nearest match, or the choices."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.7)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}."


def describe_invalid(error: ValidationError) -> str:
    """Pydantic's first complaint as one clause that names the key."""
    # A misspelt key also shows up as a missing one, and the misspelling is the cause.
    first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    key = ".".join(str(part) for part in first["loc"])
    if first["type"] == "extra_forbidden":
        return f"'{key}' is not a known key"
    if first["type"] == "missing":
        return f"'{key}' is missing"
    reason = first["msg"].removeprefix("Value error, ")
    reason = reason[:1].lower() + reason[1:]
    return f"'{key}' is {first['input']!r:.60}: {reason}" if key else reason
