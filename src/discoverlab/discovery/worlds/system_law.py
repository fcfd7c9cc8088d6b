"""Reads a system as equations.

The engine wants times and states of order 1. So its time is in tenths of the longest experiment, each small
variable is in a unit of its own, and each constant is its value times a factor that is 1 in the true law.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from discoverlab.core.errors import suggest
from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.law import Law, Variant
from discoverlab.discovery.worlds.system import System
from discoverlab.physics.equations import Equations
from discoverlab.physics.fit import Unknown
from discoverlab.physics.formulas import Value, evaluate, name, names_in, substitute
from discoverlab.physics.methods import Controlled
from discoverlab.physics.parsing import parse, terms_of
from discoverlab.physics.solve import Solution

NEAR = 0.002
"""A law whose constants are off by this share must pass. Held-out cases end before it would fail."""
MOST_WEIGHT = 2.5
NUDGE = 1e-6
SAMPLES = 16
_LEEWAY = Unknown(middle=1.0, spread=0.5, low=0.4, high=2.5)
"""Of a constant's factor, where parts are sought. With more, the equations could imitate nearly any law."""
_REFIT = Unknown(middle=1.0, spread=0.5, low=0.02, high=50.0)


class SystemLaw(Law):
    """Making one raises ValueError, which names the key, for a name that is unknown or unused."""

    scored = (0,)
    loosest_match = 0.02
    rough = Controlled(tolerance=1e-5, max_steps=1500, solver="tsit5")

    def __init__(self, system: System, private: bool = False) -> None:
        super().__init__()
        self._system = system
        self._apparatus = system.as_apparatus()
        self._shown = dict(zip(system.controls, self._apparatus.controls, strict=True))
        self._known: dict[tuple[str, bool], Value | None] = {}
        self._used: set[str] = set()
        self.time_unit = self._apparatus.time_unit
        self._constants = {text: value * self._factor(text) for text, value in system.constants.items()}
        self._add_named_parts()

        starts = {text: self._look_up(text, "state", at_start=True) for text in system.state}
        rates = {text: self._rate(text) for text in system.state}
        readings = [self._read(formula, f"readings.{text}") for text, formula in system.read.items()]
        self._check_all_acts()
        self._add_variants()

        sizes = self._sizes(starts, rates)
        if not system.parts:
            rates = {text: rate + self._stand_in(text, sizes) for text, rate in rates.items()}
        units = {text: min(10.0 ** round(np.log10(size)), 1.0) for text, size in sizes.items()}
        scaled = {text: unit * name(text) for text, unit in units.items()}
        scaled["t"] = self.time_unit * name("t")
        self.readings = dict(zip(self._apparatus.fields, substitute(readings, scaled), strict=True))
        for text, rate in zip(units, substitute(rates.values(), scaled), strict=True):
            starts[text] = starts[text] / units[text]
            rates[text] = rate * (self.time_unit / units[text])
        self.equations = Equations(starts, rates, private=private)

    def _check_all_acts(self) -> None:
        for key in ("controls", "constants", "let"):
            if idle := [text for text in getattr(self._system, key) if text not in self._used]:
                raise ValueError(f"'{key}.{idle[0]}' is in no formula that acts; use it, or remove it")
        if not self.parts:
            raise ValueError("every rate under 'state' is 0; give one a formula")

    def _factor(self, text: str) -> Value:
        key = f"factor of {text}"
        if self._system.constants[text]:
            self.leeway[key] = _LEEWAY
        return self.constant(key, 1.0)

    def _add_named_parts(self) -> None:
        """A weight moves the part's constants from their values without it to their true ones."""
        parts = self._system.parts
        for title, absence in parts.items():
            weight = self.add_part(title, f"without {title}" if len(parts) > 1 else None, most=MOST_WEIGHT)
            for text, value in absence.items():
                if text not in self._constants:
                    hint = suggest(text, self._constants) if self._constants else "add it to 'constants'"
                    raise ValueError(
                        f"'parts.{title}' names '{text}', which is no constant; {hint.rstrip('.')}"
                    )
                if value == self._system.constants[text]:
                    raise ValueError(f"'parts.{title}.{text}' is its true value; give that without the part")
                self._constants[text] = value + weight * (self._constants[text] - value)
                self.leeway.pop(f"factor of {text}", None)  # the weight does its work
        if parts:
            no_parts = {part.weight: 0.0 for part in self.parts}
            self.wrong_laws.append(Variant("textbook law (no named part)", no_parts, part=0))

    def _rate(self, text: str) -> Value:
        formula = self._system.state[text].rate
        if self._system.parts:
            return self._read(formula, f"state.{text}.rate")
        total = 0.0
        for sign, term in terms_of(formula):
            title = f"{term} in d{text}/dt"
            weight = self.add_part(title, f"without {title}", most=MOST_WEIGHT)
            total = total + sign * weight * self._read(term, f"state.{text}.rate")
        return total

    def _add_variants(self) -> None:
        """A wrong law may fit its constants anew, as an agent would."""
        free = dict.fromkeys(self.leeway, _REFIT)
        self.wrong_laws = [replace(each, free=free) for each in self.wrong_laws]
        self.wide_leeway = dict.fromkeys(self.leeway, _REFIT._replace(spread=5.0))
        names = list(self.leeway) or [part.weight for part in self.parts]
        mixed = {key: 1 - NEAR * (-1) ** turn for turn, key in enumerate(names)}
        self.near_misses = [
            Variant(f"constants {NEAR:.1%} high", dict.fromkeys(names, 1 + NEAR)),
            Variant(f"constants {NEAR:.1%} low and high", mixed),
        ]

    def _read(self, formula: str, key: str, at_start: bool = False) -> Value:
        """Each text is read once, so that all its uses share one formula."""
        if (formula, at_start) not in self._known:
            self._known[formula, at_start] = None
            self._known[formula, at_start] = parse(formula, lambda text: self._look_up(text, key, at_start))
        if self._known[formula, at_start] is None:
            raise ValueError(f"'{key}' is defined by itself; write it in other names")
        return self._known[formula, at_start]

    def _look_up(self, text: str, key: str, at_start: bool) -> Value:
        system = self._system
        self._used.add(text)
        if text in system.let:
            return self._read(system.let[text], f"let.{text}", at_start)
        if text in system.state and at_start:
            return self._read(system.state[text].start, f"state.{text}.start", at_start)
        if text in system.constants:
            return self._constants[text]
        if text == "t" and at_start:
            return 0.0
        if text in ("t", *system.state, *system.controls):
            return name(text)
        hint = suggest(text, ["t", *system.state, *system.controls, *system.constants, *system.let])
        raise ValueError(
            f"'{key}' uses '{text:.40}', which is not defined; add it to 'constants' or 'controls', or else "
            + hint.rstrip(".")
        )

    def _samples(self, sizes: Mapping[str, float]) -> dict[str, Any]:
        """Some controls, times and states of these sizes, under the true law."""
        ranges = self._system.controls | {text: (0.5 * size, size) for text, size in sizes.items()}
        ranges["t"] = 0.0, self._apparatus.test_time
        rng = np.random.RandomState(0)
        return self.truth | {text: rng.uniform(*ends, SAMPLES) for text, ends in ranges.items()}

    def _sizes(self, starts: Mapping[str, Value], rates: Mapping[str, Value]) -> dict[str, float]:
        """Roughly how large each variable is: as its start, or else as far as its rate soon takes it."""
        sizes = dict(zip(starts, map(_size, evaluate(starts.values(), self._samples({}))), strict=True))
        for _ in starts:
            changes = dict(zip(rates, evaluate(rates.values(), self._samples(sizes)), strict=True))
            sizes = {text: size or self.time_unit * _size(changes[text]) for text, size in sizes.items()}
        return {text: size or 1.0 for text, size in sizes.items()}

    def _stand_in(self, text: str, sizes: Mapping[str, float]) -> Value:
        """For a rate's curved terms. It leaves out what a straight one has, whose weight it would blur."""
        first = self._samples(sizes)
        ends = {key: np.flip(value) for key, value in first.items()}
        middle = {key: (value + ends[key]) / 2 for key, value in first.items()}
        straight: set[str] = set()
        curved: set[str] = set()
        for _, term in terms_of(self._system.state[text].rate):
            formula = self._read(term, text)
            a, b, between = (evaluate([formula], each)[0] for each in (first, ends, middle))
            is_straight = _size(a + b - 2 * between) <= 1e-9 * _size(a)
            (straight if is_straight else curved).update(names_in([formula]))
        state = {each: 10 * name(each) / sizes[each] for each in sizes if each in curved - straight}
        return self.linear_stand_in(text, state) * sizes[text] / self.time_unit if state else 0.0

    def controls(
        self, experiments: Sequence[Experiment], only_telling: bool = False
    ) -> dict[str, np.ndarray]:
        return {text: np.array([each[shown] for each in experiments]) for text, shown in self._shown.items()}

    def start(self, experiments: Sequence[Experiment]) -> np.ndarray:
        """The readings at time 0, without the engine."""
        controls = self.controls(experiments)
        starts = evaluate(self.equations.starts.values(), self.truth | controls)
        states = np.stack([np.broadcast_to(each, len(experiments)) for each in starts], axis=-1)
        return self.bodies(states[:, None], controls, np.zeros((len(experiments), 1)))[:, 0]

    def bodies(self, states: np.ndarray, inputs: Mapping[str, np.ndarray], times: np.ndarray) -> np.ndarray:
        given: dict[str, Any] = self.truth | {key: each[:, None] for key, each in inputs.items()}
        given |= dict(zip(self.equations.rates, np.moveaxis(states, -1, 0), strict=True))
        readings = evaluate(self.readings.values(), given | {"t": times})
        return np.stack([np.broadcast_to(each, times.shape) for each in readings], axis=-1)[:, :, None]

    def slopes(
        self, solution: Solution, inputs: Mapping[str, np.ndarray], times: np.ndarray, names: Sequence[str]
    ) -> list[np.ndarray]:
        """A reading may be any function of the state and the constants."""
        here = self.bodies(solution.states, inputs, times)
        slopes = []
        for index, key in enumerate(names):
            states = solution.states + NUDGE * solution.slopes[..., index]
            there = self.bodies(states, {**inputs, key: inputs[key] + NUDGE}, times)
            slopes.append((there - here) / NUDGE)
        return slopes

    def positions(self, bodies: np.ndarray) -> np.ndarray:
        return bodies

    def coasting(self, start: np.ndarray, times: np.ndarray) -> np.ndarray:
        return start + 0 * times

    def units(self, truth: np.ndarray, coasting: np.ndarray) -> np.ndarray:
        """How far each reading typically moves. One that stays as it starts is measured by its size."""
        truth, coasting = (each.reshape(-1, len(self.readings)).T for each in (truth, coasting))
        sizes = np.array([_size(each) or 1.0 for each in truth])
        changes = np.array([_size(each) for each in truth - coasting])
        return np.where(changes > 1e-7 * sizes, changes, sizes)

    def spread(self, positions: np.ndarray) -> float:
        return 1.0

    def in_python(self) -> tuple[dict[str, str], str]:
        return {text: f"params[{shown!r}]" for text, shown in self._shown.items()}, ""


def _size(values: Any) -> float:
    """The root mean square of those that are finite and not huge."""
    values = np.ravel(values)
    values = values[abs(values) < 1e100]
    return float(np.sqrt(np.mean(values**2))) if values.size else 0.0
