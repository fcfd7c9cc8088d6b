"""Each operation computes on the engine what it does in NumPy, and so does whatever a term may write."""

import jax
import numpy as np
import pytest

from discoverlab.physics import formulas, operations
from discoverlab.physics.equations import Equations
from discoverlab.physics.formulas import name
from discoverlab.physics.parsing import parse

rng = np.random.default_rng(0)
A = np.concatenate(
    [rng.uniform(-300, 300, 500), rng.uniform(-3, 3, 500), np.geomspace(1e-30, 600, 500), [0] * 4]
)
B = np.concatenate([rng.uniform(-3, 3, 750), rng.integers(-3, 4, 750), [0, 1.5, -1, 2]])


@pytest.mark.parametrize("operation", formulas.OPERATIONS)
def test_an_operation_meets_numpy(operation):
    binary = {"multiply", "add", "subtract", "power", "arctan2", "minimum", "maximum", "less", "only_if"}
    a = abs(A) + 1e-30 if operation == "bessel_k1" else A
    with jax.enable_x64(True), np.errstate(all="ignore"):
        expected = formulas.OPERATIONS[operation](*((a, B) if operation in binary else (a,)))
        found = jax.jit(operations.OPERATIONS[operation])(a, B)
    bounded = operation in ("sin", "cos", "tanh", "log")
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15 if bounded else 0)


ANYWHERE = "negative square cbrt exp2 expm1 tan sinc arctan sinh cosh arcsinh radians degrees ceil sign trunc"
OF_TWO = "hypot logaddexp mod fmod copysign heaviside"
WRITTEN = [
    *(getattr(np, each) for each in ANYWHERE.split()),
    *(lambda x, f=f: f(x / 4) for f in (np.log1p, np.arcsin, np.arccos, np.arctanh)),
    *(lambda x, f=f: f(x + 5) for f in (np.log2, np.log10, np.arccosh)),
    *(lambda x, f=f: getattr(np, f)(x, 0.7) for f in OF_TWO.split()),
    lambda x: np.where((x > 0) & ~(x >= 2) | (x == -1), np.log(abs(x)), np.clip(x, -2, 2.5)),
    lambda x: (x < 1).astype(float) + (x + 4) ** -2.5 + 2**x + x**3,
    lambda x: np.select([x < -1, x < 1], [x, x * x], 7) + np.interp(x, [-1, 0, 2], [3, 1, 2]),
    lambda x: np.sum(1 / np.sqrt(x[..., None] ** 2 + np.arange(1.0, 4.0)), axis=-1),
    lambda x: np.round(x / 7, 1) + np.around(x / 7, decimals=2) + np.rint(x / 7),
    lambda x: np.exp(np.asarray(x)) + np.polyval([1, 2, 3], x) + np.ones_like(x) + np.zeros(x.shape),
]


@pytest.mark.parametrize("function", WRITTEN)
def test_numpys_functions_become_formulas(function):
    x = np.linspace(-3, 3, 13) + np.array([0, 0.013] * 7)[:13]
    tape = Equations({"x": 0.0}, {"x": function(name("x"))}).tape
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(tape.rates_at(0, x[None], tape.numbers)[0], function(x), 1e-12, 1e-14)


def test_what_is_repeated_or_constant_is_worked_out_once():
    tape = Equations({"x": 0.0}, {"x": parse("exp(k) * sin(x) + sin(x) * 2 * 1")}).tape
    assert [each.operation for each in tape.setup] == ["exp"]
    assert [each.operation for each in tape.step].count("sin") == 1


def test_laws_that_differ_only_in_their_numbers_have_one_structure():
    law = Equations({"x": 1.0}, {"x": parse("k * x**n + w * cos(x)")})
    first, second = (law.fixing({"k": k, "n": n, "w": 0}).tape for k, n in ((2, 1.3), (5, 0.7)))
    assert first == second != law.tape
    assert [each.operation for each in first.step] == ["power", "multiply"]


@pytest.mark.parametrize(
    ("text", "roots"),
    [
        ("3 / sqrt(x**2 + (x - 1)**2 + 0.01) / sqrt(x**2 + (x - 1)**2 + 4)", 1),
        ("3 / sqrt(x**2 + 4 * x + 1) / sqrt(x**2 + 5 * x + 1)", 2),
    ],
)
def test_two_roots_become_one_only_if_neither_can_be_of_a_negative_number(text, roots):
    x = np.array([-3.0, 0.0, 2.0])
    tape = Equations({"x": 0.0}, {"x": parse(text)}).tape
    with np.errstate(invalid="ignore"):
        expected = parse(text, lambda _: x)
    assert [each.operation for each in tape.step].count("reciprocal_sqrt") == roots
    np.testing.assert_allclose(tape.rates_at(0, x[None], tape.numbers)[0], expected, 1e-14)


@pytest.mark.parametrize("function", [np.i0, np.spacing])
def test_a_function_that_the_engine_lacks_is_named(function):
    with pytest.raises(TypeError, match=f"cannot hold xp.{function.__name__}"):
        function(name("x"))
