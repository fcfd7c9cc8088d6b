"""A probe between two held sources, under a law of formulas that may carry hidden state.

    a = Σ_sources (Σ pulls) · (Π factors) · n + Σ pushes,    and each hidden variable has its rate.

Nearly every such law has a structure of its own, and compiling it would cost more than all its experiments.
So it is evaluated by NumPy and SciPy, with its constants as arguments, and nothing of it is kept on disk.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator

from discoverlab.physics.formulas import FUNCTIONS, Writer, load, parse

CORE = 1.0
"""Distances from the sources are softened by this much."""
Kind = Literal["pull", "shape", "coupling", "memory", "three_body", "inner_state", "unseen_body", "clue"]
KINDS: tuple[Kind, ...] = get_args(Kind)
MOTION = ("x", "y", "vx", "vy")
CONTROLS = ("p1", "p2", "p3", "x3", "y3")
_DERIVED = {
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
_OF_EACH_SOURCE = ("p", "r", "nx", "ny", "vr", "vt")
"""In a pull or a factor, `r` is `r1` for source 1 and `r3` for source 3, and so on."""
_RESERVED = {"t", "pi", "abs", *MOTION, *CONTROLS, *_DERIVED, *_OF_EACH_SOURCE, *FUNCTIONS}


def _checked(formula: str) -> str:
    parse(formula)
    return formula


def _usable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,30}", name) or name in _RESERVED:
        raise ValueError("it is taken, or is no name; choose another, of letters and digits")
    return name


def _no_flag(raw: Any) -> Any:
    if isinstance(raw, bool):  # YAML reads yes, no, on and off as flags
        raise ValueError("it cannot be true or false; give its value")
    return raw


Formula = Annotated[str, AfterValidator(_checked)]
Name = Annotated[str, AfterValidator(_usable)]
Number = Annotated[float, BeforeValidator(_no_flag)]


class _Data(BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Constant(_Data):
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


class Variable(_Data):
    """A hidden variable. It takes its `start` at every release."""

    start: Formula = "0"
    rate: Formula


class Part(_Data):
    """One mechanism. All the parts of a law share their names."""

    kind: Kind
    meaning: Annotated[str, pydantic.Field(max_length=500)] = ""
    """What a full explanation says of it."""
    constants: Constants = {}
    let: Annotated[dict[Name, Formula], pydantic.Field(max_length=16)] = {}
    state: Annotated[dict[Name, Variable], pydantic.Field(max_length=8)] = {}
    pull: Formula | None = None
    factor: Formula | None = None
    push: tuple[Formula, Formula] | None = None

    @pydantic.model_validator(mode="after")
    def _acts(self) -> Self:
        if self.pull is self.factor is self.push is None:
            raise ValueError("it does nothing; give it a pull, a factor or a push")
        return self

    def __hash__(self) -> int:
        return hash((self.pull, self.factor, self.push, *sorted(c.value for c in self.constants.values())))

    def lines(self) -> list[str]:
        """Its formulas and constants, for people."""
        lines = [f"pull = {self.pull}"] * bool(self.pull) + [f"factor = {self.factor}"] * bool(self.factor)
        lines += [f"push = ({', '.join(self.push)})"] if self.push else []
        lines += [f"{name} = {formula}" for name, formula in self.let.items()]
        lines += [f"d{name}/dt = {each.rate}, from {each.start}" for name, each in self.state.items()]
        return lines + [f"{name} = {each.value:g}" for name, each in self.constants.items()]


class Distortion(_Data):
    """What an instrument reports in place of the true reading `u`."""

    formula: Formula
    constants: Constants = {}

    @pydantic.model_validator(mode="after")
    def _closed(self) -> Self:
        try:
            self.apply(np.zeros(1))
        except (ZeroDivisionError, RecursionError):
            raise ValueError("its formula divides by zero, or is nested too deeply; mend it") from None
        return self

    def __hash__(self) -> int:
        return hash(self.formula)

    def apply(self, u: np.ndarray, values: Mapping[str, Any] | None = None) -> np.ndarray:
        given = {name: each.value for name, each in self.constants.items()} if values is None else values
        with np.errstate(all="ignore"):
            return np.broadcast_to(load(self._source(), True)["distort"]({**given, "u": u}), u.shape)

    def _source(self) -> str:
        used: set[str] = set()

        def look_up(name: str) -> str:
            used.add(name)
            if name == "pi":
                return repr(math.pi)
            if name not in ("u", *self.constants):
                raise ValueError(f"'{name}' is not u or one of its constants; it can use nothing else")
            return f"given[{name!r}]"

        result = (writer := Writer(set())).write(self.formula, look_up)
        if "u" in self.constants:
            raise ValueError("'u' is the true reading; give the constant another name")
        if idle := sorted(self.constants.keys() - used):
            raise ValueError(f"'{idle[0]}' is not in its formula; use it, or remove it")
        return "\n    ".join(["def distort(given):", *writer.fixed_lines, f"return {result}"])


Parts = tuple[Part, ...]


def constants_of(parts: Sequence[Part]) -> dict[str, Constant]:
    return {name: constant for part in parts for name, constant in part.constants.items()}


def true_values(parts: Sequence[Part]) -> dict[str, float]:
    """The constants, and for each part its weight, `#0` and so on. A weight of 0 leaves the part out."""
    weights = {f"#{index}": 1.0 for index in range(len(parts))}
    return {name: constant.value for name, constant in constants_of(parts).items()} | weights


@lru_cache(maxsize=256)
def equations_source(parts: Parts) -> str:
    """Defines `equations(given)`, which gives the hidden variables' starts and `rate(t, state)`.

    `given` holds the controls, the release and `true_values`. Raises ValueError for a name that is unknown.
    """
    names = [name for part in parts for name in (*part.constants, *part.let, *part.state)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"'{twice[0]}' is defined twice, and the parts share their names; rename one")
    variables = {name: each for part in parts for name, each in part.state.items()}
    state = [f"{name}_" for name in (*MOTION, *variables)]
    scope = _Scope(parts, writer := Writer({"t_", *state}))
    try:
        starts = [scope.write(each.start, at_release=True) for each in variables.values()]
        rates = ["vx_", "vy_", *_acceleration(parts, scope)]
        rates += [scope.write(each.rate) for each in variables.values()]
    except RecursionError:
        raise ValueError("the formulas are nested too deeply; simplify them") from None
    if idle := [name for name in names if name not in scope.used]:
        raise ValueError(f"'{idle[0]}' is in no formula that acts; use it, or remove it")
    step = [f"{', '.join(state)} = state", *writer.changing_lines, f"return [{', '.join(rates)}]"]
    body = [*writer.fixed_lines, "def rate(t_, state):", *(f"    {line}" for line in step)]
    return "\n    ".join(["def equations(given):", *body, f"return [{', '.join(starts)}], rate"]) + "\n"


class _Scope:
    def __init__(self, parts: Parts, writer: Writer) -> None:
        self.writer, self._given = writer, {*CONTROLS, *constants_of(parts)}
        self._hidden = {name for part in parts for name in part.state}
        self._formulas = _DERIVED | {name: formula for part in parts for name, formula in part.let.items()}
        self._known: dict[tuple[str, str, bool], str | None] = {}
        self.used: set[str] = set()

    def given(self, name: str) -> str:
        return self.writer.line(f"given[{name!r}]")

    def write(self, formula: str, source: str = "", at_release: bool = False) -> str:
        return self.writer.write(formula, lambda name: self._look_up(name, source, at_release))

    def _look_up(self, name: str, source: str, at_release: bool) -> str:
        if name in _OF_EACH_SOURCE and not source:
            raise ValueError(f"'{name}' has a meaning only in a pull or a factor; write {name}1 or {name}3")
        name += source * (name in _OF_EACH_SOURCE)
        self.used.add(name)
        if name in self._given or (at_release and name in MOTION):
            return self.given(name)
        if name == "pi":
            return repr(math.pi)
        if at_release and name in self._hidden:
            raise ValueError(f"a start cannot depend on the hidden variable '{name}'; use its start")
        if name in ("t", *MOTION, *self._hidden):
            return "0.0" if at_release else f"{name}_"
        if name not in self._formulas:
            raise ValueError(f"'{name:.40}' is not defined; add it to a part's constants, let or state")
        if (key := (name, source, at_release)) not in self._known:
            self._known[key] = None
            self._known[key] = self.write(self._formulas[name], source, at_release)
        if (variable := self._known[key]) is None:
            raise ValueError(f"'{name}' is defined by itself; make it a state with a rate")
        return variable


def _acceleration(parts: Parts, scope: _Scope) -> list[str]:
    line, weights = scope.writer.line, [scope.given(f"#{index}") for index in range(len(parts))]

    def total(terms: list[str]) -> str:
        return line(" + ".join(["{}"] * len(terms)), *terms) if terms[1:] else (*terms, "0.0")[0]

    weighted = list(zip(parts, weights, strict=True))
    axes: tuple[list[str], list[str]] = [], []
    for source in "13":
        size = total([line("{} * {}", w, scope.write(p.pull, source)) for p, w in weighted if p.pull])
        for part, weight in weighted:
            if part.factor:
                factor = scope.write(part.factor, source)
                size = line("{} * ({} + {} * {})", size, line("1.0 - {}", weight), weight, factor)
        for terms, direction in zip(axes, ("nx", "ny"), strict=True):
            terms.append(line("{} * {}", size, scope.write(direction, source)))
    for part, weight in weighted:
        for terms, push in zip(axes, part.push or (), strict=False):
            terms.append(line("{} * {}", weight, scope.write(push)))
    return [total(terms) for terms in axes]


def check_law(parts: Parts) -> None:
    """Raises ValueError for parts that cannot be evaluated anywhere."""
    anywhere = dict.fromkeys((*MOTION, *CONTROLS), np.ones(1))
    try:
        sketch(parts, true_values(parts) | anywhere, np.ones((1, 1)), 1.0)
    except ZeroDivisionError:
        raise ValueError("a formula divides by zero; mend it") from None


def resolve(
    parts: Parts, given: Mapping[str, float], times: Sequence[float], tolerance: float, max_steps: int
) -> np.ndarray | None:
    """(x, y, vx, vy) at each sorted time, or None if that takes too many steps or leaves the real numbers."""
    from scipy.integrate import DOP853

    try:
        starts, rate = load(equations_source(parts), False)["equations"](given)
        state = np.array([*(given[name] for name in MOTION), *starts], dtype=float)
        if not np.isfinite(rate(0.0, state.tolist())).all():  # the solver would never settle on a first step
            return None
        rows = [state[:4] for time in times if time == 0]
        # No step may jump a narrow zone, and none depends on the times, so a reading is the same among any.
        solver = DOP853(lambda t, y: rate(t, y.tolist()), 0.0, state, np.inf, 0.5, tolerance, tolerance)
        for _ in range(max_steps):
            if len(rows) == len(times):
                return np.array(rows) if np.isfinite(rows).all() else None
            if solver.step() is not None:
                break
            if due := [time for time in times[len(rows) :] if time <= solver.t]:
                rows += list(solver.dense_output()(due).T[:, :4])
    except (ArithmeticError, ValueError):
        pass
    return None


def sketch(parts: Parts, given: Mapping[str, Any], times: np.ndarray, step: float) -> np.ndarray:
    """Many paths at once, by Runge–Kutta steps no longer than `step`: times × (x, y, vx, vy) × lanes.

    `times` is times × lanes, and each value of `given` a number or one for each lane.
    """
    with np.errstate(all="ignore"):
        starts, rate = load(equations_source(parts), True)["equations"](given)
        t = np.zeros(times.shape[1])
        state = np.array([t + value for value in (*(given[name] for name in MOTION), *starts)])
        slopes, rows = np.empty((4, *state.shape)), []
        for stop in times:
            count = max(math.ceil((stop - t).max() / step - 1e-9), 1)
            h = (stop - t) / count
            half, sixth = h / 2, h / 6
            for _ in range(count):
                for stage, lead in enumerate((None, half, half, h)):
                    at = (t, state) if lead is None else (t + lead, state + lead * slopes[stage - 1])
                    for row, value in enumerate(rate(*at)):
                        slopes[stage, row] = value
                t, state = t + h, state + sixth * (slopes[0] + 2 * (slopes[1] + slopes[2]) + slopes[3])
            rows.append(state[:4])
    return np.array(rows)
