"""Reads a world in the chamber as equations: a probe between two held sources, with any hidden state.

a = Σ_sources (Σ pulls) · (Π factors) · n + Σ pushes,    and each hidden variable has its rate.

A push that speaks of "the source", as by `r`, is summed over both. Such a variable exists once for each.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.apparatus.chamber import INPUTS, Chamber
from discoverlab.discovery.worlds.law import Law
from discoverlab.discovery.worlds.mechanisms import DERIVED, MOTION, OF_EACH_SOURCE, Mechanism, Mechanisms
from discoverlab.physics.equations import Equations
from discoverlab.physics.formulas import Value, name
from discoverlab.physics.parsing import parse

_TILTS = {"tilt in r": "r / 3", "tilt in p": "(p + 0.001) / 1.5", "tilt in p2": "(p2 + 0.001) / 1.5"}


class ChamberLaw(Law):
    """Making one raises ValueError for a name that is unknown, unused or defined twice."""

    scored = (0,)
    spared_cases = Chamber.spared_cases

    def __init__(self, mechanisms: Mechanisms, private: bool = False) -> None:
        super().__init__()
        defined = [text for each in mechanisms for text in (*each.constants, *each.let, *each.state)]
        if twice := [text for text in defined if defined.count(text) > 1]:
            raise ValueError(f"'{twice[0]}' is defined twice, and the parts share their names; rename one")
        self._hidden = {text: variable for each in mechanisms for text, variable in each.state.items()}
        self._lets = DERIVED | {text: formula for each in mechanisms for text, formula in each.let.items()}
        self._known: dict[tuple[str, str, bool], Value | None] = {}
        self._used: set[str] = set()
        self._of_each_source = self._find_those_of_each_source()
        self._main_pull = next((each for each in mechanisms if each.pull), None)
        weighted = [(each, self._add_mechanism(each)) for each in mechanisms]

        starts = {text: name(f"start of {text}") for text in MOTION}
        rates = {"x": name("vx"), "y": name("vy")}
        rates["vx"] = self._acceleration(weighted, 0)
        rates["vy"] = self._acceleration(weighted, 1)
        for text, variable in self._hidden.items():
            for source in self._sources(text):
                starts[f"{text} {source}".strip()] = self._read(variable.start, source, at_release=True)
                rates[f"{text} {source}".strip()] = self._read(variable.rate, source)
        if idle := [text for text in defined if text not in self._used]:
            raise ValueError(f"'{idle[0]}' is in no formula that acts; use it, or remove it")
        self.equations = Equations(starts, rates, private=private)

    def _find_those_of_each_source(self) -> set[str]:
        uses = {text: _names(formula) for text, formula in self._lets.items()}
        uses |= {text: _names(each.start) | _names(each.rate) for text, each in self._hidden.items()}
        found = set(OF_EACH_SOURCE)
        while more := {text for text, used in uses.items() if used & found} - found:
            found |= more
        return found

    def _sources(self, formula: str) -> Sequence[str]:
        """For which it is read. One that speaks of no source is read once."""
        return ("1", "3") if _names(formula) & self._of_each_source else ("",)

    def _add_mechanism(self, mechanism: Mechanism) -> Value:
        for text, constant in mechanism.constants.items():
            self.truth[text] = constant.value
            self.ranges[text] = constant.low, constant.high
        details: dict[str, Value] = {"constants": tuple(mechanism.constants)}
        if mechanism is self._main_pull:
            # A law that lacks another part makes up for it in its pull, so that one's weight may be lower.
            details |= {"least": 0.25, "tilts": tuple(_TILTS)}
        if mechanism.window:
            if self._sources(mechanism.window) != ("",):
                raise ValueError("a window is one formula for both sources; write p1 or p3 for p, and so on")
            details["window"] = self._read(mechanism.window, at_release=True)
        return self.add_part(mechanism.kind, f"without {mechanism.kind}", **details)

    def _acceleration(self, weighted: list[tuple[Mechanism, Value]], axis: int) -> Value:
        total = self.linear_stand_in(MOTION[axis], {text: name(text) for text in MOTION})
        for source in "13":
            size = sum(weight * self._pull(each, source) for each, weight in weighted if each.pull)
            for each, weight in weighted:
                if each.factor:
                    size = size * (1 - weight + weight * self._read(each.factor, source))
            total = total + self.strength() * size * self._read(("nx", "ny")[axis], source)
        for each, weight in weighted:
            if each.push:
                formula = each.push[axis]
                total = total + weight * sum(self._read(formula, source) for source in self._sources(formula))
        return total

    def _pull(self, mechanism: Mechanism, source: str) -> Value:
        size = self._read(mechanism.pull or "0", source)
        if mechanism is self._main_pull:
            for text, base in _TILTS.items():
                size = size * self._read(base, source) ** self.tilt(text)
        return size

    def _read(self, formula: str, source: str = "", at_release: bool = False) -> Value:
        """Each text is read once for each source, so that all its uses share one formula."""
        key = formula, source, at_release
        if key not in self._known:
            self._known[key] = None
            self._known[key] = parse(formula, lambda text: self._look_up(text, source, at_release))
        if self._known[key] is None:
            [text, *_] = (text for text, each in self._lets.items() if each == formula)
            raise ValueError(f"'{text}' is defined by itself; make it a state with a rate")
        return self._known[key]

    def _look_up(self, text: str, source: str, at_release: bool) -> Value:
        if text in OF_EACH_SOURCE:
            text += source
        self._used.add(text)
        if text in self._lets:
            return self._read(self._lets[text], "" if text in DERIVED else source, at_release)
        if text in self.truth or text in INPUTS:
            return name(text)
        if text not in ("t", *MOTION, *self._hidden):
            raise ValueError(f"'{text:.40}' is not defined; add it to a part's constants, let or state")
        if not at_release:
            return name(f"{text} {source}" if text in self._of_each_source else text)
        if text in self._hidden:
            raise ValueError(f"a start cannot depend on the hidden variable '{text}'; use its start")
        return 0.0 if text == "t" else name(f"start of {text}")

    def controls(
        self, experiments: Sequence[Experiment], only_telling: bool = False
    ) -> dict[str, np.ndarray]:
        return {
            text: np.array([each[key] if index is None else each[key][index] for each in experiments], float)
            for text, (key, index) in INPUTS.items()
        }

    def bodies(self, states: np.ndarray, inputs: Mapping[str, np.ndarray], times: np.ndarray) -> np.ndarray:
        return states[:, :, None, :4]

    def in_python(self) -> tuple[dict[str, str], str]:
        controls = {
            text: key if index is None else f"{key}[{index}]" for text, (key, index) in INPUTS.items()
        }
        return controls, "state[:2], state[2:4]"


@lru_cache(maxsize=4096)
def _names(formula: str) -> frozenset[str]:
    """As it is written, so also those that are multiplied by 0."""
    found = set()

    def note(text: str) -> Value:
        found.add(text)
        return name(text)

    parse(formula, note)
    return frozenset(found)
