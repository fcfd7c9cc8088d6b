"""A law as data, so that one compiled program runs every law that is made of the same kinds of term.

The program holds a branch for each form of term in its vocabulary, and is given a table: a row for each of
the law's terms, with the number of its branch and its constants. All our own terms are in every vocabulary.
So only a plug-in's term needs a new program, and no program holds a world's constants.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from discoverlab.physics import factors, fields, kernels
from discoverlab.physics.devices import cpu
from discoverlab.physics.law import Law
from discoverlab.physics.program import Program, Shapes, compile_program, floats, traced
from discoverlab.physics.terms import Array, Body, Boost, Delay, Factor, Field, Kernel, Pair, Term
from discoverlab.physics.vector_math import VectorMath

MAX_TERMS = 16
KINDS = (Kernel, Delay, Factor, Boost, Field)
_XP = VectorMath()


def _images(term: Any, r: Array) -> Array:
    length = 2 * np.pi * term.radius

    def add_image(n: Array, total: Array) -> Array:
        squares = r * r + (n * length) ** 2
        return total + 1 / (squares * jnp.sqrt(squares))

    images = lax.fori_loop(1, kernels.IMAGES + 1, add_image, jnp.zeros_like(r))
    return term.strength * length / (4 * np.pi) * (1 / r**2 + 2 * r * images)


_REWRITTEN: dict[type, Callable[[Any, Any], Array]] = {
    kernels.Power: lambda term, r: term.strength * _XP.positive_power(r, -term.exponent),
    kernels.Images: _images,
    factors.Tilt: lambda term, pair: _XP.positive_power(pair.r / term.pivot, term.power),
}
"""In place of `apply`, where that looks at a constant's value or has no vector form."""


@dataclass(frozen=True)
class Form:
    """A term without the constants that a program takes as arguments."""

    term: type[Term]
    free: tuple[str, ...]
    fixed: tuple[tuple[str, Any], ...] = ()
    """The fields that are compiled in: those that are no floats, or all if `apply` needs their values."""

    def apply(self, constants: Array, given: Any) -> Array:
        values = {name: constants[index] for index, name in enumerate(self.free)}
        term: Any = self.term.model_construct(**values, **dict(self.fixed))
        if self.term in _REWRITTEN:
            return _REWRITTEN[self.term](term, given)
        return term.apply(_XP, given)


class Vocabulary:
    """Our own forms, and then some plug-ins'. There is one object for each such set."""

    def __init__(self, plugins: tuple[Form, ...]) -> None:
        self.plugins, forms = plugins, (*_OWN_FORMS.values(), *plugins)
        self.branches = [[form for form in forms if _kind(form) is kind] for kind in KINDS]
        self.shape = MAX_TERMS + 1, 1 + max(len(KINDS), *(len(form.free) for form in forms))
        """That of a law's table."""
        self.holds_constants = any(form.fixed for form in plugins)


_vocabulary = lru_cache(maxsize=256)(Vocabulary)
_OWN_FORMS = {
    term: Form(term, tuple(term.model_fields))
    for module in (kernels, factors, fields)
    for term in vars(module).values()
    if isinstance(term, type) and issubclass(term, Term) and term.__module__ == module.__name__
}


class Encoded(NamedTuple):
    vocabulary: Vocabulary
    table: np.ndarray
    """Its last row says where the terms of each kind begin and end."""


@lru_cache(maxsize=4096)
def encode(law: Law) -> Encoded:
    forms = [_form(term) for term in law]
    vocabulary = _vocabulary(tuple(dict.fromkeys(form for form in forms if form.term not in _OWN_FORMS)))
    table, row = np.zeros(vocabulary.shape), 0
    for place, (kind, branches) in enumerate(zip(KINDS, vocabulary.branches, strict=True), 1):
        for term, form in zip(law, forms, strict=True):
            if isinstance(term, kind):
                table[row, : len(form.free) + 1] = branches.index(form), *(vars(term)[n] for n in form.free)
                row += 1
        table[-1, place] = row
    return Encoded(vocabulary, table)


def compile_for(vocabulary: Vocabulary, name: str, run: Program, arguments: Shapes, private: bool) -> Program:
    """For the CPU. A `private` law's program stays off the disk if a plug-in's constants are compiled in."""
    device = cpu()
    if private and vocabulary.holds_constants:
        return compile_program(run, arguments, device, None)
    plugins = [(_kind(form), traced(form.apply, *_examples(form))) for form in vocabulary.plugins]
    return compile_program(run, arguments, device, f"{name} {arguments} {plugins}")


def decode(vocabulary: Vocabulary, table: Array) -> Law:
    """Inside a program: one term of each kind, which stands for all the table's terms of that kind."""
    stand_ins = (_Kernels, _Delays, _Factors, _Boosts, _Fields)
    return tuple(
        stand_in(fold=partial(_fold, vocabulary.branches[place], table, place))
        for place, stand_in in enumerate(stand_ins)
    )


def _form(term: Term) -> Form:
    if type(term) in _OWN_FORMS:
        return _OWN_FORMS[type(term)]
    free = tuple(name for name, value in term if isinstance(value, float))
    form = Form(type(term), free, tuple((name, value) for name, value in term if name not in free))
    return form if _takes_arguments(form) else Form(type(term), (), tuple(term))


@lru_cache(maxsize=256)
def _takes_arguments(form: Form) -> bool:
    """A plug-in may use `if` or `math` on its own constants."""
    try:
        with jax.enable_x64(True):
            jax.eval_shape(form.apply, *_examples(form))
    except Exception:  # a fault that has another cause shows again when the term is compiled
        return False
    return True


def _examples(form: Form) -> tuple[Any, Any]:
    """The shapes of its constants, and of what it is given."""
    arrays = [floats(2)] * 6
    given: dict[type, Any] = {Delay: Pair(*arrays), Factor: Pair(*arrays), Field: Body(*arrays)}
    return floats(len(form.free)), given.get(_kind(form), arrays[0])


def _kind(form: Form) -> type:
    return next(kind for kind in KINDS if issubclass(form.term, kind))


def _fold(forms: Sequence[Form], table: Array, place: int, join: Callable[..., Array], start: Array) -> Array:
    """Passes `start` through `join(total, apply)` for each term of one kind."""

    def branch(form: Form, constants: Array, total: Array) -> Array:
        return join(total, partial(form.apply, constants))

    def next_term(index: Array, total: Array) -> Array:
        row = lax.dynamic_index_in_dim(table, index, keepdims=False, allow_negative_indices=False)
        return lax.switch(row[0].astype("int32"), [partial(branch, form) for form in forms], row[1:], total)

    first, end = table[-1, place].astype("int32"), table[-1, place + 1].astype("int32")
    return lax.fori_loop(first, end, next_term, start)


class _Kernels(Kernel):
    fold: Any

    def apply(self, xp: Any, r: Array) -> Array:
        return self.fold(lambda total, term: total + term(r), jnp.zeros_like(r))


class _Delays(Delay):
    fold: Any

    def apply(self, xp: Any, pair: Pair) -> Array:
        return self.fold(lambda total, term: total + term(pair), jnp.zeros_like(pair.r))


class _Factors(Factor):
    fold: Any

    def apply(self, xp: Any, pair: Pair) -> Array:
        return self.fold(lambda total, term: total * term(pair), jnp.ones_like(pair.r))


class _Boosts(Boost):
    fold: Any

    def apply(self, xp: Any, acceleration: Array) -> Array:
        """Each acts on what those before it have made."""
        return self.fold(
            lambda total, term: total * term(abs(total) * acceleration), jnp.ones_like(acceleration)
        )


class _Fields(Field):
    fold: Any

    def apply(self, xp: Any, body: Body) -> tuple[Array, Array]:
        def join(total: tuple[Array, Array], term: Callable[[Body], Array]) -> tuple[Array, Array]:
            ax, ay = term(body)
            return total[0] + ax, total[1] + ay

        return self.fold(join, (jnp.zeros_like(body.x), jnp.zeros_like(body.x)))
