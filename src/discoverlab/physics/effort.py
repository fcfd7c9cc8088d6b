"""Limits the work of the engine by a count, which is the same on any machine, however busy."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_left: ContextVar[float] = ContextVar("effort left", default=float("inf"))


class OutOfEffort(Exception):
    pass


@contextmanager
def limited_effort(effort: float) -> Iterator[None]:
    """Within it, the solve that passes this effort raises OutOfEffort.

    The unit is one operation of the rates, in one step of one block, for the values or one derivative.
    """
    token = _left.set(effort)
    try:
        yield
    finally:
        _left.reset(token)


def spend(effort: float) -> None:
    _left.set(_left.get() - effort)
    if _left.get() < 0:
        raise OutOfEffort
