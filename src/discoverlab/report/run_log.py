"""run.log: retries, waits, restarts and errors from every worker. Warnings reach the terminal too."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from discoverlab.models.routes import Redactor
from discoverlab.report.terminal import say
from discoverlab.report.text import printable


class _Handler(logging.Handler):
    def __init__(self, path: Path, redactor: Redactor) -> None:
        super().__init__()
        self._path, self._redactor = path, redactor

    def emit(self, record: logging.LogRecord) -> None:
        text = printable(self._redactor.error(record.getMessage())).replace("\n", "\n    ")
        if record.levelno >= logging.WARNING:
            say(text)
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        with (
            suppress(OSError),
            self._path.open("a", encoding="utf-8") as file,
        ):  # the store reports a full disk
            file.write(f"{time} {record.levelname} {text}\n")


@contextmanager
def run_log(folder: Path, redactor: Redactor) -> Iterator[None]:
    logger, handler = logging.getLogger("discoverlab"), _Handler(folder / "run.log", redactor)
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
