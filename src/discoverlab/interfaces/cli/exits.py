"""How a command ends: what it prints last, and its exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from discoverlab.core.errors import UserError
from discoverlab.report.terminal import say, show

if TYPE_CHECKING:
    from discoverlab.report.conclusion import SweepResult

FAILED_TRIALS = 1
BAD_INPUT = 2
INTERRUPTED = 130


@contextmanager
def user_errors() -> Iterator[None]:
    """A user's mistake gets one line for each cause, and no traceback."""
    try:
        yield
    except UserError as error:
        say(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def conclude(result: "SweepResult") -> int:
    """Prints the result, and returns the exit status."""

    show(result.views)
    sys.stdout.flush()
    for remark in filter(None, [result.incomplete, *result.remarks]):
        say(remark)
    if result.path is not None:
        say(f"Report: {result.path / 'report.html'}")
    if result.interrupted:
        return INTERRUPTED
    return FAILED_TRIALS if result.failed else 0
