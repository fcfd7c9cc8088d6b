"""Reads text as a formula. It takes arithmetic and a few functions, and runs no code."""

import ast
import math
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from discoverlab.physics.formulas import Value, name

MAX_CHARACTERS = 500

FUNCTIONS: dict[str, Any] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "abs": np.absolute,
    "fabs": np.absolute,
    "atan2": np.arctan2,
    "pow": np.power,
    "tan": np.tan,
    "min": np.minimum,
    "max": np.maximum,
    "step": lambda x: (1 + np.tanh(x / 2)) / 2,
}
"""Those that text may call. `step` is the logistic curve, which rises from 0 to 1 around 0."""
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


def parse(text: str, look_up: Callable[[str], Value] = name) -> Value:
    """`look_up` gives the value of a name. Raises ValueError for anything but arithmetic."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a formula has at most {MAX_CHARACTERS} characters; name its pieces under 'let'")
    try:
        with np.errstate(all="ignore"):
            return _read(_syntax(text), look_up)
    except (SyntaxError, MemoryError, OverflowError):
        raise ValueError(f"'{text:.60}' is not a formula; write it as in k * exp(-r / 2)") from None
    except RecursionError:
        raise ValueError("the formulas are nested too deeply; simplify them") from None


@lru_cache(maxsize=4096)
def _syntax(text: str) -> ast.expr:
    return ast.parse(" ".join(text.replace("^", "**").split()), mode="eval").body


def _read(node: ast.expr, look_up: Callable[[str], Value]) -> Value:
    match node:
        case ast.Name(id="pi"):
            return math.pi
        case ast.Name():
            return look_up(node.id)
        case ast.Constant(value=int() | float() as value) if type(value) is not bool and math.isfinite(value):
            return float(value)
        case ast.UnaryOp() if type(node.op) in _OPERATORS:
            return _OPERATORS[type(node.op)](_read(node.operand, look_up))
        case ast.BinOp() if type(node.op) in _OPERATORS:
            left = _read(node.left, look_up)
            right = _read(node.right, look_up)
            if isinstance(node.op, ast.Div) and isinstance(right, float) and right == 0:
                raise ValueError("a formula divides by zero; mend it")
            return _OPERATORS[type(node.op)](left, right)
        case ast.Call(func=ast.Name(id=called), keywords=[]) if called in FUNCTIONS:
            arguments = [_read(argument, look_up) for argument in node.args]
            if called in ("min", "max") and len(arguments) > 1:
                return reduce(FUNCTIONS[called], arguments)
            if len(arguments) == getattr(FUNCTIONS[called], "nin", 1):
                return FUNCTIONS[called](*arguments)
    raise ValueError(
        f"a formula cannot hold '{ast.unparse(node):.60}'; use numbers, names, + - * / **, "
        "exp, log, sqrt, sin, cos, tan, tanh, abs, step, min(a, b), max(a, b) and atan2(y, x)"
    )


def terms_of(text: str) -> list[tuple[int, str]]:
    """The sign and the text of each term of a sum. A sum that is divided as a whole has its terms too."""
    node = _syntax(text)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        terms = [(sign, ast.BinOp(term, node.op, node.right)) for sign, term in _terms(node.left, 1)]
        return [(sign, ast.unparse(term)) for sign, term in terms]
    return [(sign, ast.unparse(term)) for sign, term in _terms(node, 1)]


def _terms(node: ast.expr, sign: int) -> list[tuple[int, ast.expr]]:
    match node:
        case ast.BinOp(op=ast.Add()):
            return _terms(node.left, sign) + _terms(node.right, sign)
        case ast.BinOp(op=ast.Sub()):
            return _terms(node.left, sign) + _terms(node.right, -sign)
        case ast.UnaryOp(op=ast.USub()):
            return _terms(node.operand, -sign)
        case ast.Constant(value=0):
            return []
    return [(sign, node)]
