"""Arithmetic as text. A formula is parsed and written out anew, so it can do nothing but compute."""

import ast
import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

MAX_CHARACTERS = 500
FUNCTIONS = {"exp": 1, "log": 1, "sqrt": 1, "sin": 1, "cos": 1, "tanh": 1, "fabs": 1, "atan2": 2, "pow": 2}
"""With how many arguments each takes. `math` and NumPy have them all under these names."""
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


@lru_cache(maxsize=4096)
def parse(formula: str) -> ast.expr:
    """Raises ValueError for anything but numbers, names, + - * / ** and the functions above."""
    if len(formula) > MAX_CHARACTERS:
        raise ValueError(f"a formula has at most {MAX_CHARACTERS} characters; name its pieces under 'let'")
    try:
        tree = ast.parse(" ".join(formula.replace("^", "**").split()), mode="eval").body
        _check(tree)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError(f"'{formula:.60}' is not a formula; write it as in k * exp(-r / 2)") from None
    return tree


def _check(node: ast.expr) -> None:
    match node:
        case ast.Name():
            pass
        case ast.Constant(value=int() | float() as value) if type(value) is not bool and math.isfinite(value):
            pass
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            _check(node.operand)
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow()):
            _check(node.left)
            _check(node.right)
        case ast.Call(func=ast.Name(), keywords=[]) if FUNCTIONS.get(_function(node)) == len(node.args):
            for argument in node.args:
                _check(argument)
        case _:
            raise ValueError(
                f"a formula cannot hold '{ast.unparse(node):.60}'; use numbers, names, + - * / **, "
                "exp, log, sqrt, sin, cos, tanh, abs and atan2(y, x)"
            )


def _function(call: ast.Call) -> str:
    name = ast.unparse(call.func)
    return "fabs" if name == "abs" else name


class Writer:
    """Writes formulas as Python, one operation a line. None is written twice.

    Lines that depend on nothing in `changing` are kept apart, to be run once and not at every step.
    """

    def __init__(self, changing: set[str]) -> None:
        self.fixed_lines: list[str] = []
        self.changing_lines: list[str] = []
        self.changing = changing
        self._written: dict[str, str] = {}

    def write(self, formula: str, look_up: Callable[[str], str]) -> str:
        """The variable that holds the formula's value. `look_up` gives that of a name."""
        return self._value(parse(formula), look_up)

    def line(self, pattern: str, *operands: str) -> str:
        if (text := pattern.format(*operands)) not in self._written:
            name = self._written[text] = f"_{len(self._written)}"
            if changes := not self.changing.isdisjoint(operands):
                self.changing.add(name)
            (self.changing_lines if changes else self.fixed_lines).append(f"{name} = {text}")
        return self._written[text]

    def _value(self, node: ast.expr, look_up: Callable[[str], str]) -> str:
        match node:
            case ast.Name():
                return look_up(node.id)
            case ast.Constant(value=int() | float() as number):
                return repr(float(number))
            case ast.UnaryOp():
                operand = self._value(node.operand, look_up)
                return self.line("-{}", operand) if isinstance(node.op, ast.USub) else operand
            case ast.BinOp():
                left, right = self._value(node.left, look_up), self._value(node.right, look_up)
                if not isinstance(node.op, ast.Pow):
                    return self.line(f"{{}} {_OPERATORS[type(node.op)]} {{}}", left, right)
                return self.line("{0} * {0}" if right == "2.0" else "pow({}, {})", left, right)
        assert isinstance(node, ast.Call)
        arguments = [self._value(argument, look_up) for argument in node.args]
        return self.line(f"{_function(node)}({', '.join(['{}'] * len(arguments))})", *arguments)


@lru_cache(maxsize=256)
def load(source: str, arrays: bool) -> Mapping[str, Any]:
    """The names that a Writer's source defines, over NumPy's arrays or over plain numbers."""
    names = {name: getattr(np if arrays else math, name) for name in FUNCTIONS}
    exec(compile(source, "<formulas>", "exec"), names)
    return names
