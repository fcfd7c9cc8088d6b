"""Reads grammar.yaml: the forms that a part of a ladder's law can have. They are no secret."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from discoverlab.core.files import read_yaml
from discoverlab.discovery.worlds.mechanisms import Constant, Distortion, Mechanism
from discoverlab.sandbox.instrument import Instrument

STRENGTH = "a"
STRONGEST = 8.0


@dataclass(frozen=True, eq=False)
class Form:
    """One mechanism, with each of its choices made, and its constants yet to be drawn."""

    mechanism: int
    """Its place in the grammar. A law has no mechanism twice."""
    text: Mapping[str, Any]
    """The keys of a part, but for its constants."""
    ranges: Mapping[str, tuple[float, float]]
    """Of each constant but the strength."""
    sign: int | None

    @property
    def kind(self) -> str:
        return str(self.text["kind"])

    @property
    def is_hidden(self) -> bool:
        return "window" in self.text

    def draw(self, rng: np.random.RandomState) -> dict[str, float]:
        """Values for all its constants but the strength."""
        return {name: float(f"{rng.uniform(*bounds):.5g}") for name, bounds in self.ranges.items()}

    def part(self, place: int, values: Mapping[str, float], strongest: float = STRONGEST) -> Mechanism:
        """Its names end in its place in the law, so that no two parts share one."""
        constants = {}
        for name, (low, high) in {STRENGTH: (-strongest, strongest), **self.ranges}.items():
            value = values[name]
            constants[name] = {"value": value, "low": min(low, value), "high": max(high, value)}
        own = "|".join([*constants, *self.text.get("let", ()), *self.text.get("state", ())])

        def numbered(item: Any) -> Any:
            if isinstance(item, dict):
                return {numbered(key): numbered(value) for key, value in item.items()}
            if isinstance(item, list):
                return list(map(numbered, item))
            return re.sub(rf"\b({own})\b", rf"\1_{place}", item) if isinstance(item, str) else item

        words = {key: self.text[key] for key in ("kind", "meaning")}
        return Mechanism.model_validate(numbered({**self.text, "constants": constants}) | words)


@cache
def forms() -> tuple[Form, ...]:
    entries = read_yaml(Path(__file__).with_suffix(".yaml"))
    return tuple(form for place, entry in enumerate(entries) for form in _forms_of(place, dict(entry)))


def _forms_of(place: int, entry: dict[str, Any]) -> Iterator[Form]:
    either = entry.pop("either", {})
    ranges = {name: (low, high) for name, (low, high) in entry.pop("constants").items()}
    sign = entry.pop("sign", None)
    for choices in itertools.product(*(options.items() for options in either.values())):
        chosen = {name: formula for name, (formula, _) in zip(either, choices, strict=True)}
        meaning = " ".join([entry["meaning"], *(words for _, words in choices)])
        yield Form(place, entry | {"meaning": meaning, "let": chosen | entry.get("let", {})}, ranges, sign)


def distortion(instrument: Instrument, values: Mapping[str, float]) -> Distortion:
    """A bulge in the middle of the scale. It fades well inside what a probe in free flight can reach."""
    distance = abs(complex(*instrument.station))
    middle = round(distance, 2) if instrument.reads == "range" else 0
    unit = round(57.3 / distance, 2) if instrument.reads == "bearing" else 1
    s = f"((u - {middle}) / {unit} / span)"
    constants = {
        name: Constant(value=values[name], low=min(low, values[name]), high=max(high, values[name]))
        for name, (low, high) in DISTORTION_RANGES.items()
    }
    return Distortion(formula=f"u + {unit} * (even + odd * {s}) * exp(-{s}**2 / 2)", constants=constants)


DISTORTION_RANGES = {"even": (-0.4, 0.4), "odd": (-0.5, 0.5), "span": (1.6, 2.6)}
