"""What a chamber's file holds: under `parts` the mechanisms of its law, and its instrument's distortion."""

import keyword
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator

from discoverlab.physics.formulas import names_in
from discoverlab.physics.parsing import parse

CORE = 1.0
"""Distances from the sources are softened by this much."""
KINDS = {
    "pull": "The main attraction of each source.",
    "screening": "A medium that cuts a force off, or gives it ripples or a shell.",
    "dipole": "A force that depends on an orientation, of a source or of the probe.",
    "three_body": "A force that needs both sources.",
    "vortex": "A force round a source, or across the probe's velocity.",
    "wave": "A force that swings in time, and travels outwards.",
    "wake": "The drag of a medium, or a wake in it.",
    "depletion": "A medium or a charge that is used up.",
    "memory": "A force that depends on the probe's past.",
    "unseen_body": "An unseen body, which the probe moves in turn.",
    "resonance": "A force that is strong only at one tuning of the properties.",
    "threshold": "A force that sets in only at extreme settings.",
    "shape": "A fall-off with distance that is no power law.",
    "coupling": "Properties whose effects do not separate.",
    "inner_state": "A hidden state of the probe, such as a vibration.",
    "clue": "A force that is strong in a narrow window, and faint outside it.",
}
"""Of parts. They only group the results. The ladder does not draw the last four."""
MOTION = ("x", "y", "vx", "vy")
CONTROLS = ("p1", "p2", "p3", "x3", "y3")
DERIVED = {
    "speed": "sqrt(vx**2 + vy**2)",
    "r1": f"sqrt(x**2 + y**2 + {CORE**2})",
    "nx1": "-x / r1",
    "ny1": "-y / r1",
    "r3": f"sqrt((x3 - x)**2 + (y3 - y)**2 + {CORE**2})",
    "nx3": "(x3 - x) / r3",
    "ny3": "(y3 - y) / r3",
    **{f"vr{i}": f"-(vx * nx{i} + vy * ny{i})" for i in "13"},
    **{f"vt{i}": f"vx * ny{i} - vy * nx{i}" for i in "13"},
}
OF_EACH_SOURCE = ("p", "r", "nx", "ny", "vr", "vt")
"""A formula with these holds for each source in turn: `r` is `r1` for source 1, `r3` for source 3."""
_RESERVED = {"t", "pi", *MOTION, *CONTROLS, *DERIVED, *OF_EACH_SOURCE}


def _checked(formula: str) -> str:
    if formula.count("(") > formula.count(")"):  # between braces, YAML ends a value at its first comma
        raise ValueError("a bracket is not closed; close it, or put a formula that has a comma in quotes")
    parse(formula)
    return formula


def _usable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,30}", text) or text in _RESERVED or keyword.iskeyword(text):
        raise ValueError("it is taken, or is no name; choose another, of letters and digits")
    return text


def _known_kind(raw: Any) -> str:
    kind = re.sub(r"[ -]", "_", str(raw).strip().lower())
    if kind not in KINDS:
        raise ValueError(f"it is not a kind of part; give one of {', '.join(KINDS)}")
    return kind


def _no_flag(raw: Any) -> Any:
    if isinstance(raw, bool):  # YAML reads yes, no, on and off as flags
        raise ValueError("it cannot be true or false; give its value")
    return raw


def check_push(raw: Any) -> Any:
    if raw is not None and not (isinstance(raw, list | tuple) and len(raw) == 2):
        raise ValueError("a push is a list of two formulas, [ax, ay]; put one that has a comma in quotes")
    return raw


Text = Annotated[str, AfterValidator(_checked)]
Name = Annotated[str, AfterValidator(_usable)]
Number = Annotated[float, BeforeValidator(_no_flag)]


class Data(BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Constant(Data):
    """A value, and the range that someone who knows only the law's structure would search for it."""

    value: Number
    low: Number
    high: Number

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_number(cls, raw: Any) -> Any:
        """A bare number is sought between 0 and the next power of 3 that is well above it."""
        if isinstance(raw, dict | Constant):
            return raw
        try:
            value = float(_no_flag(raw))
            end = math.copysign(3.0 ** math.ceil(math.log(1.2 * abs(value) or 1, 3)), value)
        except (TypeError, ValueError, OverflowError):
            raise ValueError("give a number, or a mapping with value, low and high") from None
        return {"value": value, "low": min(end, 0), "high": max(end, 0)}

    @pydantic.model_validator(mode="after")
    def _inside(self) -> Self:
        if not (self.low <= self.value <= self.high and self.low < self.high):
            raise ValueError("its value must lie between low and high, and those must differ")
        return self


Constants = Annotated[dict[Name, Constant], pydantic.Field(max_length=16)]


class Variable(Data):
    """A variable of the state. It takes its `start` in every experiment."""

    start: Text = "0"
    rate: Text

    @pydantic.model_validator(mode="before")
    @classmethod
    def _is_whole(cls, raw: Any) -> Any:
        if not isinstance(raw, dict | Variable):
            raise ValueError("give its start and its rate, as in {start: 1, rate: -k * x}")
        if isinstance(raw, dict) and any(")" in str(key) for key in raw):
            raise ValueError('a comma has cut a formula short; put it in quotes, as in "max(x, 0)"')
        return raw


class Mechanism(Data):
    """One part of a law, as it is written. All the parts of a law share their names."""

    kind: Annotated[str, BeforeValidator(_known_kind)]
    meaning: Annotated[str, BeforeValidator(lambda raw: raw or ""), pydantic.Field(max_length=500)] = ""
    """What a full explanation says of it."""
    constants: Constants = {}
    let: Annotated[dict[Name, Text], pydantic.Field(max_length=16)] = {}
    state: Annotated[dict[Name, Variable], pydantic.Field(max_length=8)] = {}
    pull: Text | None = None
    factor: Text | None = None
    push: Annotated[tuple[Text, Text] | None, BeforeValidator(check_push)] = None
    window: Annotated[Text | None, pydantic.Field(exclude_if=lambda text: text is None)] = None
    """For a hidden part, a formula of the settings that lies between -1.5 and 1.5 where it acts in full."""

    @pydantic.model_validator(mode="after")
    def _acts(self) -> Self:
        if self.pull is self.factor is self.push is None:
            raise ValueError("it does nothing; give it a pull, a factor or a push")
        return self

    def __hash__(self) -> int:
        return hash((self.pull, self.factor, self.push, *sorted(c.value for c in self.constants.values())))

    def lines(self) -> list[str]:
        """Its formulas and constants, for people."""
        lines = []
        if self.pull:
            lines.append(f"pull = {self.pull}")
        if self.factor:
            lines.append(f"factor = {self.factor}")
        if self.push:
            lines.append(f"push = ({', '.join(self.push)})")
        lines += [f"{key} = {formula}" for key, formula in self.let.items()]
        lines += [f"d{key}/dt = {each.rate}, from {each.start}" for key, each in self.state.items()]
        return lines + [f"{key} = {each.value:g}" for key, each in self.constants.items()]


class Distortion(Data):
    """What an instrument reports in place of the true reading `u`."""

    formula: Text
    constants: Constants = {}

    @pydantic.model_validator(mode="after")
    def _closed(self) -> Self:
        used = names_in([parse(self.formula)])
        if "u" in self.constants:
            raise ValueError("'u' is the true reading; give the constant another name")
        if unknown := sorted(used - {"u", *self.constants}):
            raise ValueError(f"'{unknown[0]}' is not u or one of its constants; it can use nothing else")
        if idle := sorted(self.constants.keys() - used):
            raise ValueError(f"'{idle[0]}' is not in its formula; use it, or remove it")
        return self

    def __hash__(self) -> int:
        return hash(self.formula)

    def apply(self, u: np.ndarray, values: Mapping[str, Any] | None = None) -> np.ndarray:
        """`values` replaces its constants."""
        given = {key: each.value for key, each in self.constants.items()} | dict(values or {}) | {"u": u}
        return np.broadcast_to(parse(self.formula, given.__getitem__), u.shape)


Mechanisms = tuple[Mechanism, ...]
