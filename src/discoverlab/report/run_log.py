"""run.log: retries, waits, restarts and errors from every worker. Warnings reach the terminal too."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from discoverlab.models.routes import Redactor
from discoverlab.report.terminal import say
from discoverlab.report.text import printable
from discoverlab.results.privacy import log_line
from discoverlab.results.run import Run


class _Handler(logging.Handler):
    def __init__(self, run: Run, redactor: Redactor) -> None:
        super().__init__()
        self._run = run
        self._redactor = redactor

    def emit(self, record: logging.LogRecord) -> None:
        # An adaptive sweep gains private trials as it goes, so they are looked up for each line.
        told = log_line(self._redactor.error(record.getMessage()), self._run.withheld)
        text = printable(told).replace("\n", "\n    ")
        if record.levelno >= logging.WARNING:
            say(text)
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        # The store reports a full disk.
        with suppress(OSError), (self._run.path / "run.log").open("a", encoding="utf-8") as file:
            file.write(f"{time} {record.levelname} {text}\n")


@contextmanager
def run_log(run: Run, redactor: Redactor) -> Iterator[None]:
    logger = logging.getLogger("discoverlab")
    handler = _Handler(run, redactor)
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
