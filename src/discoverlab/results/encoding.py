"""Valid JSON in which NaN, infinity and a missing value stay distinct."""

import contextlib
import json
import math
import re
from typing import Any

_NAMES = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_MARK = "$float"
_MARK_OR_ESCAPED = re.compile(r"\$+float")


def encode(value: Any) -> str:
    """One line that `decode` reads back exactly. Infinity is {"$float": "Infinity"}."""
    with contextlib.suppress(ValueError):
        if f'{_MARK}"' not in (text := json.dumps(value, allow_nan=False)):
            return text
    return json.dumps(_spell(value, marked=True), allow_nan=False)


def decode(text: bytes) -> Any:
    return json.loads(text, object_hook=_unmark if b'float"' in text else None)


def readable(value: Any) -> str:
    """For people and their scripts. Infinity is "Infinity", which `float` reads."""
    return json.dumps(_spell(value, marked=False), allow_nan=False, indent=2) + "\n"


def _spell(value: Any, marked: bool) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return {_MARK: _NAMES[str(value)]} if marked else _NAMES[str(value)]
    if isinstance(value, dict):
        escape = marked and _has_mark(value)  # a model's own data may look like our mark
        return {f"${key}" if escape else key: _spell(item, marked) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spell(item, marked) for item in value]
    return value


def _unmark(item: dict[str, Any]) -> Any:
    if not _has_mark(item):
        return item
    [(key, value)] = item.items()
    return float(value) if key == _MARK else {key[1:]: value}


def _has_mark(item: dict[Any, Any]) -> bool:
    return len(item) == 1 and _MARK_OR_ESCAPED.fullmatch(str(next(iter(item)))) is not None
