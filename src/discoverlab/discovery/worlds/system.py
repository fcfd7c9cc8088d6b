"""What a system's file holds: controls, constants, a state with its rates, and readings."""

import keyword
import unicodedata
from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, WrapSerializer

from discoverlab.discovery.worlds.apparatus.controls import MAX_VALUE, Control
from discoverlab.discovery.worlds.apparatus.system import SystemApparatus
from discoverlab.discovery.worlds.mechanisms import Data, Number, Text, Variable

T = TypeVar("T")
_TAKEN = ("t", "pi")
_LAW_ARGUMENTS = ("times", "duration", "start_time", "params")
_TAKEN_IN_PLAY = (*_LAW_ARGUMENTS, "measurement_times", "bodies", "fields", "experiment", "error")


def _usable(text: str) -> str:
    if text in _TAKEN or keyword.iskeyword(text):
        raise ValueError(f"that name is taken; choose another, such as {text}_")
    if not text.isidentifier() or len(text) > 40 or text != unicodedata.normalize("NFKC", text):
        raise ValueError("it is no name; use up to 40 letters, digits and _, and begin with a letter")
    return text


def _usable_in_play(text: str) -> str:
    if text in _TAKEN_IN_PLAY:
        raise ValueError(f"experiments and laws use that name; choose another, such as {text}_")
    return text


def _as_mapping(raw: Any) -> Any:
    """An empty key is an empty mapping, and a list holds pairs as they are stored, or names of themselves."""
    raw = [raw] if isinstance(raw, str) else raw
    if isinstance(raw, list) and all(isinstance(each, str) for each in raw):
        return {each: each for each in raw}
    if isinstance(raw, list) and all(isinstance(each, list | tuple) and len(each) == 2 for each in raw):
        return {str(key): value for key, value in raw}
    if isinstance(raw, dict) and any(isinstance(key, bool) for key in raw):
        raise ValueError("a name such as no, on or off is read as true or false; put it in quotes")
    return {} if raw is None else raw


def _as_range(raw: Any) -> Any:
    if not isinstance(raw, list | tuple) or len(raw) != 2:
        raise ValueError("give its range, as in [0, 5]; what the agent cannot change is a constant")
    return raw


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("give its lowest value and then its highest")
    return ends


def _as_absence(raw: Any) -> Any:
    """Constants that are only named are 0 without the part."""
    names = [raw] if isinstance(raw, str) else raw
    return dict.fromkeys(map(str, names), 0.0) if isinstance(names, list) else raw


Name = Annotated[str, AfterValidator(_usable)]
ShownName = Annotated[Name, AfterValidator(_usable_in_play)]
Range = Annotated[tuple[Number, Number], BeforeValidator(_as_range), AfterValidator(_rising)]
Absence = Annotated[dict[str, Number], BeforeValidator(_as_absence), Field(min_length=1)]
Ordered = Annotated[
    T,
    BeforeValidator(_as_mapping),
    WrapSerializer(lambda value, dump: [list(pair) for pair in dump(value).items()]),
]
"""A mapping that is stored as pairs. Its order gives the neutral names, and JSON may sort an object."""


class Limits(Data):
    name: Literal["system"] = "system"
    max_time: Annotated[Number, Field(gt=0)] = 10.0
    experiments: Annotated[int, Field(ge=1, le=64, strict=True)] = 64
    observations: Annotated[int, Field(ge=1, le=640, strict=True)] = 640


class System(pydantic.BaseModel):
    model_config = Data.model_config

    apparatus: Limits
    description: Annotated[str, BeforeValidator(lambda raw: raw or ""), Field(max_length=4000)] = ""
    """For the agent. Without it, the controls and the readings have neutral names."""
    controls: Annotated[Ordered[dict[ShownName, Range]], Field(max_length=16)] = {}
    constants: Annotated[Ordered[dict[Name, Number]], Field(max_length=40)] = {}
    let: Annotated[Ordered[dict[Name, Text]], Field(max_length=32)] = {}
    state: Annotated[Ordered[dict[Name, Variable]], Field(min_length=1, max_length=16)]
    readings: Annotated[Ordered[dict[ShownName, Text]], Field(max_length=16)] = {}
    """By default, the whole state."""
    parts: Annotated[Ordered[dict[str, Absence]], Field(max_length=12)] = {}
    """For each, the values that some constants have without it. By default, the terms of the rates."""

    @pydantic.model_validator(mode="after")
    def _has_distinct_names(self) -> "System":
        keys: dict[str, str] = {}
        for key in ("controls", "constants", "let", "state"):
            for text in getattr(self, key):
                if keys.setdefault(text, key) != key:
                    raise ValueError(f"'{key}.{text}' is also under '{keys[text]}'; rename one of them")
        for text in set(self.read).intersection(_TAKEN_IN_PLAY):
            raise ValueError(f"'state.{text}' has a name that experiments and laws use; rename it")
        neutral = _neutral("u", self.controls)
        for text, own in zip(self.controls, neutral, strict=True):
            if text in neutral and text != own:
                raise ValueError(f"'controls.{text}' is another control's neutral name; list them in order")
        return self

    def __eq__(self, other: object) -> bool:
        """Order counts, as a law is kept for all equal systems, and gives its readings by their place."""
        return isinstance(other, System) and super().__eq__(other) and self._order() == other._order()

    def _order(self) -> list[str]:
        return [*self.controls, *self.constants, *self.let, *self.state, *self.readings, *self.parts]

    def __hash__(self) -> int:
        return hash((*self.constants.values(), *(each.rate for each in self.state.values())))

    @property
    def read(self) -> dict[str, str]:
        """The formula of each reading."""
        return self.readings or {text: text for text in self.state}

    def as_apparatus(self) -> SystemApparatus:
        names, aliases = tuple(self.controls), _neutral("u", self.controls)
        if not self.description:
            names, aliases = aliases, names
        knobs = tuple(
            Control(text, low, high, largest=max(MAX_VALUE, -10 * low, 10 * high))
            for text, (low, high) in zip(names, self.controls.values(), strict=True)
        )
        return SystemApparatus(
            knobs=knobs,
            named_readings=tuple(self.read) if self.description else _neutral("y", self.read),
            aliases=aliases,
            description=self.description.strip(),
            test_time=self.apparatus.max_time,
            experiments=self.apparatus.experiments,
            observations=self.apparatus.observations,
        )

    def lines(self) -> list[str]:
        """Its formulas and constants, for people."""
        lines = [f"d{text}/dt = {each.rate}, from {each.start}" for text, each in self.state.items()]
        lines += [f"{text} = {formula}" for text, formula in self.let.items()]
        lines += [f"{text} reads {formula}" for text, formula in self.read.items() if text != formula]
        if self.constants:
            lines.append(", ".join(f"{text} = {value:g}" for text, value in self.constants.items()))
        return lines

    def neutral_names(self) -> str:
        names = [*_neutral("u", self.controls), *_neutral("y", self.read)]
        pairs = zip(names, [*self.controls, *self.read], strict=True)
        return ", ".join(f"{neutral} is {own}" for neutral, own in pairs)


def _neutral(letter: str, named: dict[str, Any]) -> tuple[str, ...]:
    return tuple(f"{letter}{number}" for number in range(1, len(named) + 1))
