"""A formula is a tree of operations on names and numbers. It can do nothing but compute.

One is made by doing NumPy's arithmetic on other formulas, which is how both text and a term's `apply` are
read. A plain float is a formula too.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

MAX_WHOLE_POWER = 16


def _bessel_k1(z: Any) -> Any:
    from scipy.special import k1  # slow to import, and seldom needed

    return k1(z)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "multiply": np.multiply,
    "add": np.add,
    "subtract": np.subtract,
    "reciprocal": lambda x: np.divide(1.0, x),
    "sqrt": np.sqrt,
    "reciprocal_sqrt": lambda x: np.divide(1.0, np.sqrt(x)),
    "exp": np.exp,
    "log": np.log,
    "power": np.power,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "absolute": np.absolute,
    "arctan2": np.arctan2,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "floor": np.floor,
    "less": lambda a, b: np.where(a < b, 1.0, 0.0),
    "only_if": lambda value, condition: np.where(condition != 0, value, 0.0),
    "bessel_k1": _bessel_k1,
}
"""All that the engine can compute, each as NumPy does it. Every other function is written in these."""


class Formula(NDArrayOperatorsMixin):
    """An operation and its operands. A name has the operation "name", and its text as the one operand."""

    shape = ()

    def __init__(self, operation: str, *operands: Any) -> None:
        self.operation = operation
        self.operands = operands

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, out: Any = None) -> Any:
        return self.__array_function__(function, (), operands, {})

    def __array_function__(self, function: Any, types: Any, operands: Any, keywords: Any) -> Any:
        called = function.__name__
        if called in _WRITTEN_OUT or called in OPERATIONS:
            work = _WRITTEN_OUT.get(called) or partial(apply, called)
            if isinstance(function, np.ufunc) and any(isinstance(each, np.ndarray) for each in operands):
                return np.frompyfunc(function, function.nin, 1)(*map(_boxed, operands))
            return work(*operands, **keywords)
        if not isinstance(function, np.ufunc):
            with suppress(TypeError, ValueError):  # sums and stacks work on objects
                return function(*map(_boxed, operands), **keywords)
        raise TypeError(f"a formula cannot hold xp.{called}")

    def __getitem__(self, index: Any) -> Any:
        return _boxed(self)[index]

    def __getattr__(self, called: str) -> Any:
        """NumPy takes the root of an array of objects by calling `sqrt` on each, and so on."""
        if called not in _WRITTEN_OUT and called not in OPERATIONS:
            raise AttributeError(called)
        return partial(getattr(np, called), self)

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot hold `if`")

    def astype(self, kind: Any) -> "Formula":
        """A comparison is 0 or 1 already."""
        return self


Value = Any
"""A Formula or a float."""


def _boxed(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_boxed, value))
    if not isinstance(value, Formula):
        return value
    box = np.empty((), object)
    box[()] = value
    return box


def name(text: str) -> Formula:
    return Formula("name", text)


def names_in(values: Iterable[Value]) -> set[str]:
    found = set()
    seen = set()
    waiting = list(values)
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            found.add(value)
        elif isinstance(value, Formula) and id(value) not in seen:
            seen.add(id(value))
            waiting.extend(value.operands)
    return found


def evaluate(values: Iterable[Value], given: Mapping[str, Any]) -> list[Any]:
    """The formulas' values in NumPy, from a number or an array for each of their names."""
    done: dict[int, Any] = {}

    def value_of(value: Value) -> Any:
        if not isinstance(value, Formula):
            return value
        if value.operation == "name":
            return given[value.operands[0]]
        if id(value) not in done:
            done[id(value)] = OPERATIONS[value.operation](*map(value_of, value.operands))
        return done[id(value)]

    with np.errstate(all="ignore"):
        return [value_of(value) for value in values]


def substitute(values: Iterable[Value], numbers: Mapping[str, Value]) -> list[Value]:
    """The formulas with these values in place of their names, and worked out as far as they then can be."""
    done: dict[int, Value] = {}

    def rewritten(value: Value) -> Value:
        if not isinstance(value, Formula):
            return value
        if value.operation == "name":
            return numbers.get(value.operands[0], value)
        if id(value) not in done:
            operands = map(rewritten, value.operands)
            is_power = value.operation == "power"
            done[id(value)] = _power(*operands) if is_power else apply(value.operation, *operands)
        return done[id(value)]

    return [rewritten(value) for value in values]


def apply(operation: str, *given: Value) -> Value:
    """Whatever can be worked out now is, so that the engine does not do it at every step."""
    operands = [each if isinstance(each, Formula) else float(each) for each in given]
    if not any(isinstance(each, Formula) for each in operands):
        with np.errstate(all="ignore"):
            return float(OPERATIONS[operation](*operands))
    match operation, *operands:
        case ("multiply", float(0.0), _) | ("multiply", _, float(0.0)):
            return 0.0
        case ("multiply", float(1.0), other) | ("multiply", other, float(1.0)):
            return other
        case ("add", float(0.0), other) | ("add" | "subtract", other, float(0.0)):
            return other
        case ("reciprocal", Formula(operation="sqrt", operands=[square])):
            return Formula("reciprocal_sqrt", square)
        case ("only_if", value, float(condition)):
            return value if condition else 0.0
        case ("multiply", Formula(operation="multiply", operands=[factor, first]), second):
            # The published 1/r force divides by two lengths, and their roots are most of its cost.
            a = _squared_length_below(first)
            b = _squared_length_below(second)
            if a is not None and b is not None and a is not b:
                return factor * Formula("reciprocal_sqrt", a * b)
    return Formula(operation, *operands)


def _squared_length_below(value: Value) -> Value | None:
    """If it is 1 / √(x² + y² + softening), what is under the root. That is never negative."""
    match value:
        case Formula(operation="reciprocal_sqrt", operands=[Formula(operation="add") as total]):
            match total.operands:
                case [Formula(operation="add", operands=squares), float(softening)]:
                    if softening >= 0 and all(map(_is_square, squares)):
                        return total
    return None


def _is_square(value: Value) -> bool:
    is_product = isinstance(value, Formula) and value.operation == "multiply"
    return is_product and value.operands[0] is value.operands[1]


def bessel_k1(z: Any) -> Any:
    """The modified Bessel function K₁, of a formula or an array."""
    return Formula("bessel_k1", z) if isinstance(z, Formula) else _bessel_k1(z)


def _divide(a: Value, b: Value) -> Value:
    """Division is slow, so all that is divided by one value shares its reciprocal."""
    return apply("multiply", a, apply("reciprocal", b))


def _power(base: Value, exponent: Value) -> Value:
    """A multiple of ½ is done by products and a root, which are far quicker than a general power."""
    if isinstance(exponent, Formula) or exponent % 0.5 or abs(exponent) > MAX_WHOLE_POWER:
        return apply("power", base, exponent)
    if exponent < 0:
        base = apply("reciprocal", base)
    factors = [base] * int(abs(exponent))
    if exponent % 1:
        factors.append(apply("sqrt", base))
    return reduce(lambda a, b: apply("multiply", a, b), factors, 1.0)


def _where(condition: Value, yes: Value, no: Value) -> Value:
    return apply("only_if", yes, condition) + apply("only_if", no, 1 - condition)


def _clip(x: Value, min: Value = None, max: Value = None) -> Value:
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


def _round(x: Value, decimals: int = 0) -> Value:
    return np.floor(x * 10.0**decimals + 0.5) / 10.0**decimals


def _select(conditions: list[Value], choices: list[Value], default: Value = 0.0) -> Value:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = _where(condition, choice, default)
    return default


def _interpolate(x: Value, places: Any, values: Any) -> Value:
    total = values[0]
    for (left, right), (low, high) in zip(pairwise(places), pairwise(values), strict=True):
        total = total + (high - low) * _clip((x - left) / (right - left), 0.0, 1.0)
    return total


_WRITTEN_OUT: dict[str, Callable[..., Value]] = {
    "divide": _divide,
    "power": _power,
    "float_power": _power,
    "where": _where,
    "clip": _clip,
    "negative": lambda x: 0.0 - x,
    "positive": lambda x: x,
    "fabs": abs,
    "square": lambda x: x * x,
    "cbrt": lambda x: np.sign(x) * abs(x) ** (1 / 3),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "exp2": lambda x: np.exp(math.log(2) * x),
    "expm1": lambda x: np.exp(x) - 1,
    "log1p": lambda x: np.log(1 + x),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log1p(np.exp(-abs(a - b))),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "sinc": lambda x: np.where(x == 0, 1.0, np.sin(math.pi * x) / (math.pi * x)),
    "arctan": lambda x: np.arctan2(x, 1.0),
    "arcsin": lambda x: np.arctan2(x, np.sqrt(1 - x * x)),
    "arccos": lambda x: np.arctan2(np.sqrt(1 - x * x), x),
    "sinh": lambda x: (np.exp(x) - np.exp(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "arcsinh": lambda x: np.sign(x) * np.log(abs(x) + np.sqrt(x * x + 1)),
    "arccosh": lambda x: np.log(x + np.sqrt(x * x - 1)),
    "arctanh": lambda x: np.log((1 + x) / (1 - x)) / 2,
    "radians": lambda x: x * (math.pi / 180),
    "deg2rad": lambda x: x * (math.pi / 180),
    "degrees": lambda x: x * (180 / math.pi),
    "rad2deg": lambda x: x * (180 / math.pi),
    "fmin": np.minimum,
    "fmax": np.maximum,
    "copysign": lambda x, sign: np.where(sign < 0, -abs(x), abs(x)),
    "trunc": lambda x: np.sign(x) * np.floor(abs(x)),
    "fmod": lambda a, b: a - b * np.trunc(a / b),
    "ceil": lambda x: -np.floor(-x),
    "rint": _round,
    "round": _round,
    "around": _round,
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": lambda a, b: a - b * np.floor(a / b),
    "sign": lambda x: (x > 0) - (x < 0),
    "heaviside": lambda x, at_zero: (x > 0) + at_zero * (x == 0),
    "greater": lambda a, b: apply("less", b, a),
    "less_equal": lambda a, b: 1 - apply("less", b, a),
    "greater_equal": lambda a, b: 1 - apply("less", a, b),
    "not_equal": lambda a, b: apply("less", a, b) + apply("less", b, a),
    "equal": lambda a, b: 1 - (a != b),
    "logical_and": np.minimum,
    "bitwise_and": np.minimum,
    "logical_or": np.maximum,
    "bitwise_or": np.maximum,
    "logical_not": lambda x: 1 - x,
    "invert": lambda x: 1 - x,
    "select": _select,
    "interp": _interpolate,
    "ones_like": lambda x: 1.0,
    "zeros_like": lambda x: 0.0,
    "full_like": lambda x, value: value,
}
"""NumPy's other functions that work element by element. True is 1, and false is 0."""
