"""Valid JSON in which NaN, infinity and a missing value stay distinct."""

import json
import math
from collections.abc import Callable
from typing import Any

_NAMES = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def _spell(value: Any, wrap: Callable[[str], Any]) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return wrap(_NAMES[str(value)])
    if isinstance(value, dict):
        return {key: _spell(item, wrap) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spell(item, wrap) for item in value]
    return value


def _unwrap(item: dict[str, Any]) -> Any:
    if len(item) == 1 and item.get("$float") in _NAMES.values():
        return float(item["$float"])
    return item


def encode(value: Any) -> str:
    """One line that `decode` reads back exactly. Infinity is {"$float": "Infinity"}."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(_spell(value, lambda name: {"$float": name}), allow_nan=False)


def decode(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_unwrap)


def readable(value: Any) -> str:
    """For people and their scripts. Infinity is "Infinity", which `float` reads."""
    return json.dumps(_spell(value, str), allow_nan=False, indent=2) + "\n"
