"""Reads the text of a law that is written as formulas. It is an agent's, so every size has a limit."""

import re
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from discoverlab.core import loose_json
from discoverlab.core.errors import UserError, describe_invalid
from discoverlab.core.files import parse_yaml
from discoverlab.discovery.formulas.laws import Declared, Written, WrittenChamber, WrittenPair, WrittenSystem
from discoverlab.discovery.worlds.apparatus import Apparatus
from discoverlab.discovery.worlds.evidence import SENSOR
from discoverlab.discovery.worlds.mechanisms import Data, Distortion, Mechanism, Name, Text, check_push
from discoverlab.discovery.worlds.reading import Listed, check_known
from discoverlab.discovery.worlds.system import System
from discoverlab.physics.equations import Equations

MAX_CHARACTERS = 20_000
MAX_VALUES = 5_000
"""With those that YAML's aliases repeat."""
MAX_PARTS = 24
MAX_VARIABLES = 48
MAX_OPERATIONS = 2_000
_PART_KEYS = ("constants", "let", "state", "pull", "factor", "push")
_WORDS = ("kind", "meaning", "window")
"""Keys of a world's part that change no motion. A complaint of them would hint at what worlds hold."""
_SYSTEM_KEYS = ("constants", "let", "state", "readings")
_KEY = re.compile(r"""\b(parts|constants|state|readings|pull|push)["']?[ \t]*:""", re.IGNORECASE)
_PYTHON = re.compile(r"^[^#\n]*?\b(def[ \t]+\w+[ \t]*\(|discovered_law[ \t]*=)", re.MULTILINE)


def is_formulas(text: str) -> bool:
    """Whether it has a key of a law, and defines no function. A law in Python must define one."""
    return bool(_KEY.search(text)) and not _PYTHON.search(text)


class _Part(Mechanism):
    kind: str = "part"
    constants: dict[Name, Declared] = Field(default_factory=dict)  # type: ignore[assignment]
    let: dict[Name, Text] = Field(default_factory=dict)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_words(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            raise ValueError("give a mapping, such as {pull: p / r}")
        given = {key: value for key, value in raw.items() if key not in _WORDS and value is not None}
        for key in given:
            check_known(key, _PART_KEYS, "a key of a part")
        check_push(given.get("push"))
        return given

    @pydantic.model_validator(mode="after")
    def _acts(self) -> Self:
        """A part may only define what others use."""
        return self


class _Distortion(Distortion):
    constants: dict[Name, Declared] = Field(default_factory=dict)  # type: ignore[assignment]


class _Parts(Data):
    parts: Annotated[tuple[_Part, ...], Field(max_length=MAX_PARTS), Listed]
    distortion: _Distortion | None = None


class _Constants(Data):
    constants: dict[str, Declared]


def read_formulas(text: str, apparatus: Apparatus, max_constants: int) -> Written:
    """Raises ValueError, with the cause and the fix in words for the agent."""
    data = _data_in(text)
    try:
        written = (
            _read_system(data, apparatus) if apparatus.name == "system" else _read_parts(data, apparatus)
        )
    except pydantic.ValidationError as error:
        raise ValueError(_describe(error)) from None
    if len(written.constants) > max_constants:
        raise ValueError(
            f"it declares {len(written.constants)} constants, and the limit is {max_constants}; "
            "write the others into its formulas as numbers"
        )
    tape = written.tape
    if tape.variables > MAX_VARIABLES:
        raise ValueError(f"its state has {tape.variables} variables in all; use at most {MAX_VARIABLES}")
    readings = Equations({}, {f"reading {key}": each for key, each in written.law.readings.items()}).tape
    if sum(len(each.setup) + len(each.step) for each in (tape, readings)) > MAX_OPERATIONS:
        raise ValueError(f"it takes more than {MAX_OPERATIONS:,} operations; shorten it, or use Python")
    return written


def _data_in(text: str) -> dict[Any, Any]:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"formulas have at most {MAX_CHARACTERS:,} characters; shorten them, or use Python")
    text = loose_json.unfenced(text)
    try:
        if text.startswith(("{", "[", "//")) and "//" in text:  # YAML reads JSON, but not its comments
            data = loose_json.loads(text)
        else:
            data = parse_yaml(text.expandtabs(4), "it", MAX_VALUES)
    except UserError as error:
        raise ValueError(str(error).rstrip(".")) from None
    if not isinstance(data, dict | list):
        raise ValueError("it is no mapping; write only the law's keys and their values, in YAML or JSON")
    return data if isinstance(data, dict) else {"parts": data}


def _read_parts(data: dict[Any, Any], apparatus: Apparatus) -> Written:
    keys = ("parts", "distortion") if apparatus.name == "chamber" else ("parts",)
    beside = {key: value for key, value in data.items() if key not in ("parts", "distortion", *_WORDS)}
    for key in beside:
        check_known(key, [*keys, *_PART_KEYS], "a key of a law")
    given = _Parts.model_validate({"parts": data.get("parts"), "distortion": data.get("distortion") or None})
    if given.distortion and "distortion" not in keys:
        raise ValueError("this apparatus has no distortion; remove that key")
    parts = (*given.parts, _Part.model_validate(beside)) if beside else given.parts  # as one bare part is
    if any(part.factor for part in parts) and not any(part.pull for part in parts):
        raise ValueError("it has a factor but no pull for it to multiply; add one")
    law = WrittenChamber(parts) if apparatus.name == "chamber" else WrittenPair(parts)
    constants = {name: each for part in parts for name, each in part.constants.items()}
    of_distortion = given.distortion.constants if given.distortion else {}
    if shared := sorted(constants.keys() & of_distortion):
        raise ValueError(f"'{shared[0]}' is a constant of a part and of the distortion; rename one")
    inputs = {name: (name, 1.0) for name in constants} | {
        name: (SENSOR + name, 1.0) for name in of_distortion
    }
    return Written(law, constants | of_distortion, inputs, given.distortion)


def _read_system(data: dict[Any, Any], apparatus: Apparatus) -> Written:
    for key in data:
        check_known(key, _SYSTEM_KEYS, "a key of a law")
    constants = _Constants.model_validate({"constants": data.get("constants") or {}}).constants
    told = {
        "apparatus": {"max_time": apparatus.test_time},
        "description": "With one, the names stay as they are given.",
        "controls": apparatus.controls,
        "constants": {name: each.size for name, each in constants.items()},
        "state": data.get("state") or {"_": {"rate": 0}},  # the readings may be formulas of the time
    }
    system = System.model_validate(data | told)
    for name in system.readings:
        check_known(name, apparatus.fields, "a reading")
    for name in apparatus.fields:
        if name not in (*system.readings, *system.state, *system.let):
            raise ValueError(f"the reading '{name}' is missing; give its formula under 'readings'")
    readings = {name: system.readings.get(name, name) for name in apparatus.fields}
    values = {name: each.value for name, each in constants.items()}
    law = WrittenSystem(system.model_copy(update={"readings": readings}), values)
    return Written(
        law, constants, {name: (f"factor of {name}", each.size) for name, each in constants.items()}
    )


def _describe(error: pydantic.ValidationError) -> str:
    """Physicists' usual name for a length is a word of Python's, so a formula that has it cannot be read."""
    for each in error.errors():
        if isinstance(each["input"], str) and re.search(r"\blambda\b", each["input"]):
            return "'lambda' cannot be a name; choose another"
    return describe_invalid(error)
