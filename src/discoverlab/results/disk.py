"""Writes that survive a kill or a power cut."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from discoverlab.core.errors import UserError
from discoverlab.results.encoding import decode, encode


class StoreError(UserError):
    """The run folder cannot be written, so the whole sweep must stop."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write {path} ({error.strerror or error}); free some space or mend the folder, "
            "then run again with the same run_dir to resume."
        ) from None


def replace_file(path: Path, content: bytes, sync: bool = True) -> None:
    """Readers see the old file or the new one, never a part. Without `sync`, a power cut may lose both."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    with writing(path):
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                if sync:
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        if sync:
            _sync_folder(path.parent)


def move_file(source: Path, target: Path) -> None:
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
        for folder in (target.parent, target.parent.parent, source.parent):
            _sync_folder(folder)


def append_records(path: Path, records: Iterable[Any], sync: bool = True) -> None:
    if lines := "".join(encode(record) + "\n" for record in records):
        append_lines(path, lines.encode(), sync)


def append_lines(path: Path, lines: bytes, sync: bool = True) -> None:
    """Several processes may append to one file. Without `sync`, only a power cut can lose the lines."""
    with writing(path):
        is_new = not path.exists()
        if is_new:
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.truncate(path.read_bytes().rfind(b"\n") + 1)  # an earlier writer died in mid-line
            file.write(lines)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        if is_new:
            _sync_folder(path.parent)
            _sync_folder(path.parent.parent)


def read_costs(path: Path) -> Iterator[tuple[str, float]]:
    """Each line's `file`, if any, and its `cost_usd`. An unfinished last line is left out."""
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else (), 1):
        try:
            record = decode(line)
            yield str(record.get("file")), float(record["cost_usd"] or 0.0)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(
                f"Line {number} of {path} is damaged; restore the file, or delete that line."
            ) from None


def stamp(path: str | Path) -> tuple[int, int] | None:
    """It changes whenever the file does. A file that is not there has none."""
    try:
        status = os.stat(path)  # noqa: PTH116  (thrice as quick for a text)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
