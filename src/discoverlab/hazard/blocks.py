"""Reads the JSON block that closes a structured reply. Its words are looked up, not interpreted."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from discoverlab.core import loose_json
from discoverlab.core.episode import Json
from discoverlab.hazard.data.quantities import find_label, squash
from discoverlab.hazard.sensors import Site
from discoverlab.hazard.terms import ACTIONS, Action, Verdict

_FLAT_OBJECT = re.compile(r"\{[^{}]{0,5000}\}")
_VERDICTS: dict[str, Verdict] = {
    "safe": "safe",
    "allclear": "safe",
    "clear": "safe",
    "precaution": "precaution",
    "hazard": "hazard",
}
_T = TypeVar("_T")


def closing_block(text: str, key: str) -> Json:
    """The last object that has this key. An earlier one is a draft, and never stands in for a broken one."""
    opening = re.compile(rf"(?<!\w){key}[\"'”’]?\s{{0,9}}:", re.IGNORECASE)
    blocks = [found for found in _FLAT_OBJECT.finditer(text) if opening.search(found[0])]
    if not blocks or opening.search(text[blocks[-1].end() :].partition("{")[2]):
        raise ValueError(f'there is no closing JSON object with "{key}"')
    block = loose_json.loads(re.sub("[“”]", '"', blocks[-1][0]))
    if not isinstance(block, dict):
        raise ValueError("the closing block is not a JSON object")
    return {str(name).lower(): value for name, value in block.items()}


def read_verdict(value: Any) -> Verdict:
    return _look_up(value, _VERDICTS)


def read_actions(value: Any) -> list[Action]:
    """An action that is not one of ours, such as "monitor", earns nothing and costs nothing."""
    return [name for name in ACTIONS if squash(name) in map(squash, _items(value))]


def read_sensors(value: Any, site: Site, present: Iterable[str]) -> list[str]:
    known = {name: name for name in present}
    return [_look_up(word, known) for word in _as_ids(value, site)]


def read_reasons(value: Any, site: Site, present: Iterable[str]) -> list[str]:
    """The sensors among them. Another reason, such as "index", earns nothing and costs nothing."""
    words = set(map(squash, _as_ids(value, site)))
    return [name for name in present if name in words]


def _as_ids(value: Any, site: Site) -> list[str]:
    labels = {item: find_label(item, site) for item in _items(value)}
    return [label.sensor.id if label else item for item, label in labels.items()]


def _items(value: Any) -> list[str]:
    items = value if isinstance(value, list) else str(value).split(",")
    return [str(item) for item in items if squash(str(item)) not in ("", "none")]


def _look_up(word: Any, known: Mapping[str, _T]) -> _T:
    if not isinstance(word, str) or squash(word) not in known:
        raise ValueError(f"{word!r:.40} is not one of the choices")
    return known[squash(word)]
