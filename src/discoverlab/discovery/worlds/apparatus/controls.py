"""Reads the values of an experiment. Agents see these messages, so they speak only of what was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from discoverlab.core.errors import UserError

MAX_TIMES = 100
MAX_TIME = 200.0
MAX_VALUE = 1e6


@dataclass(frozen=True)
class Control:
    name: str
    low: float
    """With `high`, the advised range of each coordinate."""
    high: float
    shape: tuple[int, ...] = ()
    default: float | None = None
    """Of each coordinate. None makes the control required."""
    sign: Literal["any", "nonzero", "positive"] = "any"
    largest: float = MAX_VALUE

    def read(self, raw: Any) -> Any:
        if not is_blank(raw):
            return self._nested(raw, self.shape)
        if self.default is None:
            raise UserError(f"The experiment has no '{self.name}'; give it as {self._form()}.")
        return [self.default] * self.shape[0] if self.shape else self.default

    def draw(self, rng: np.random.Generator) -> Any:
        return rng.uniform(self.low, self.high, self.shape).round(3).tolist()

    def _nested(self, raw: Any, shape: tuple[int, ...]) -> Any:
        if shape:
            raw = _plain(raw)
            if not isinstance(raw, (list, tuple)) or len(raw) != shape[0]:
                raise UserError(f"'{self.name}' has the wrong shape; give it as {self._form()}.")
            if len(shape) == 1 and self.sign == "any" and _are_plain(raw):
                return list(raw)
            return [self._nested(item, shape[1:]) for item in raw]
        value = read_number(self.name, raw, self.largest)
        if (self.sign == "positive" and value <= 0) or (self.sign == "nonzero" and value == 0):
            raise UserError(f"'{self.name}' cannot be {value:g}; use {self.low:g} to {self.high:g}.")
        return value

    def _form(self) -> str:
        if len(self.shape) == 2:
            return f"a list of {self.shape[0]} [x, y] pairs"
        return f"a list of {self.shape[0]} numbers" if self.shape else "one number"


def is_blank(raw: Any) -> bool:
    """Some providers make a model fill every optional argument, which it then does with an empty value."""
    return raw is None or (isinstance(raw, (str, list, tuple, dict)) and not raw)


def read_number(name: str, raw: Any, largest: float = MAX_VALUE) -> float:
    if type(raw) is float and -largest <= raw <= largest:
        return raw
    try:
        value = float(raw)
    except (TypeError, ValueError, OverflowError):
        value = float("nan")
    if isinstance(raw, bool) or not abs(value) <= largest:
        shown = "a huge number" if type(raw) is int else f"{raw!r:.40}"
        raise UserError(f"'{name}' holds {shown}; use a finite number within ±{largest:,.0f}.")
    return value


def read_times(raw: Any, latest: float = MAX_TIME) -> list[float]:
    """Sorted. A lone number is a list of one."""
    raw = _plain(raw)
    if raw is None or (isinstance(raw, (list, tuple)) and not raw):
        raise UserError("The experiment has no 'measurement_times'; give a list such as [1, 2, 3].")
    items = raw if isinstance(raw, (list, tuple)) else [raw]
    if len(items) > MAX_TIMES:
        raise UserError(f"'measurement_times' has {len(items)} times; give at most {MAX_TIMES}.")
    if not _are_plain(items):
        items = [read_number("measurement_times", item, max(latest, MAX_VALUE)) for item in items]
    times = sorted(items)
    if times[0] < 0 or times[-1] > latest:
        outside = times[0] if times[0] < 0 else times[-1]
        raise UserError(f"'measurement_times' holds {outside:g}; use times from 0 to {latest:g}.")
    return times


def _are_plain(items: Sequence[Any]) -> bool:
    """Whether `read_number` would leave each as it is."""
    return set(map(type, items)) == {float} and sum(map(abs, items)) <= MAX_VALUE


def _plain(raw: Any) -> Any:
    return raw.tolist() if isinstance(raw, np.ndarray) else raw
