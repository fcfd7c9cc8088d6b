"""A guess at the law: some of the grammar's forms, with values for their constants."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from discoverlab.discovery.generate import grammar
from discoverlab.discovery.generate.grammar import STRENGTH, forms
from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.chamber_law import ChamberLaw
from discoverlab.discovery.worlds.evidence import SENSOR, Evidence
from discoverlab.discovery.worlds.mechanisms import Mechanism
from discoverlab.physics.fit import Values
from discoverlab.sandbox.instrument import Instrument

_PLAIN_SCALE = {name: sum(bounds) / 2 for name, bounds in grammar.DISTORTION_RANGES.items()}


class Theory(NamedTuple):
    parts: tuple[int, ...]
    """The number of each one's form, in rising order. So the pull comes first."""
    values: Values
    """A constant's name ends in its form's number."""

    @classmethod
    def first(cls) -> "Theory":
        values = {name: each.value for name, each in part_of(0).constants.items()}
        return cls((0,), values | {SENSOR + name: value for name, value in _PLAIN_SCALE.items()})

    def changed(
        self, without: Sequence[int], added: int | None = None, values: Values | None = None
    ) -> "Theory":
        parts = {*self.parts} - {*without}
        gone = {name for number in without for name in part_of(number).constants}
        kept = {name: value for name, value in self.values.items() if name not in gone}
        if added is not None:
            parts.add(added)
        return Theory(tuple(sorted(parts)), kept | (values or {}))

    def as_formulas(self) -> str:
        parts = []
        for part in map(part_of, self.parts):
            written = part.model_dump(exclude={"kind", "meaning", "window"}, exclude_defaults=True)
            parts.append(written | {"constants": {name: self.values[name] for name in part.constants}})
        return json.dumps({"parts": parts})

    def in_words(self) -> str:
        sentences = []
        for part in map(part_of, self.parts):
            constants = ", ".join(f"{name} = {self.values[name]:.4g}" for name in part.constants)
            sentences.append(f"{part.meaning} ({constants})")
        return " ".join(sentences)


@cache
def part_of(number: int) -> Mechanism:
    """With its constants in the middle of their ranges."""
    form = forms()[number]
    middles = {name: sum(bounds) / 2 for name, bounds in form.ranges.items()}
    return form.part(number, middles | {STRENGTH: 0.3})


@lru_cache(maxsize=128)
def law_of(parts: tuple[int, ...]) -> ChamberLaw:
    return ChamberLaw(tuple(map(part_of, parts)), private=True)


@dataclass(frozen=True)
class Data:
    instrument: Instrument
    experiments: Sequence[Experiment]
    observed: Sequence[np.ndarray]

    def evidence(self, theory: Theory) -> Evidence:
        distortion = grammar.distortion(self.instrument, _PLAIN_SCALE) if self.instrument.distorted else None
        return Evidence(law_of(theory.parts), distortion, self.instrument, self.experiments, self.observed)
