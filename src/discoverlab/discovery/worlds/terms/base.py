"""The five kinds of term that a force law is composed of.

    pull_ij = s_j · Σ Kernel(r) · Π Factor(pair, at the time that Delay gives) · (x_j − x_i) / r
    a_i     = Π Boost(|p|) · p  +  Σ Field(body),   where p = response_i · Σ_j pull_ij

A term's fields are its constants. Its `apply` works element by element, with `xp` standing for NumPy. It is
also called on formulas in place of arrays, which is how it becomes equations.
"""

import inspect
from abc import abstractmethod
from collections.abc import Hashable
from string import Formatter
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import pydantic

Array = Any
"""A NumPy array, or a formula."""
Positive = Annotated[float, pydantic.Field(gt=0)]
Traits = dict[str, str | float | bool | None]
"""What a term makes true of a law, by name. None marks a question that the term makes ambiguous."""

TERMS: dict[str, type["Term"]] = {}
"""Every term class that has a name. Defining one adds it."""


class Pair(NamedTuple):
    """A body at (x, y), and a source at (x + dx, y + dy), a softened distance r away, at clock time t."""

    t: Array
    x: Array
    y: Array
    dx: Array
    dy: Array
    r: Array


class Body(NamedTuple):
    """A body at clock time t. `response` is its acceleration per unit of pull."""

    t: Array
    x: Array
    y: Array
    vx: Array
    vy: Array
    response: Array


class Term(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: ClassVar[str]
    """What world files call it."""
    formula: ClassVar[str]
    """Its mathematics as plain text, with `{constant}` for each constant."""
    meaning: ClassVar[str]
    """One sentence on what it does, with `{constant}` likewise."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "name" not in vars(cls):
            return
        if missing := [key for key in ("formula", "meaning") if not hasattr(cls, key)]:
            raise ValueError(f"the term '{cls.name}' needs a class attribute `{missing[0]}`")
        named = {
            key for text in (cls.formula, cls.meaning) for _, key, _, _ in Formatter().parse(text) if key
        }
        if unknown := sorted(named - set(cls.model_fields)):
            raise ValueError(
                f"the text of the term '{cls.name}' names {{{unknown[0]}}}, which is not a field"
            )
        if inspect.isabstract(cls) or not hasattr(cls, "apply"):
            raise ValueError(f"the term '{cls.name}' needs a method `apply`")
        holder = TERMS.get(cls.name, cls)
        if holder.__module__ != cls.__module__:
            raise ValueError(f"the term name '{cls.name}' is taken by {holder.__module__}")
        TERMS[cls.name] = cls

    @pydantic.model_validator(mode="after")
    def _can_be_a_key(self) -> Self:
        """Laws are kept by their terms."""
        for key, value in self:
            if not isinstance(value, Hashable):
                raise ValueError(f"a term cannot hold a {type(value).__name__}; declare '{key}' as a tuple")
        return self

    def fill(self, text: str) -> str:
        return text.format(**{key: float(f"{v:.4g}") if isinstance(v, float) else v for key, v in self})

    def traits(self) -> Traits:
        return {"other_effect": True}

    def cycle(self) -> float | None:
        """The time after which it repeats, if it is periodic."""
        return None


class Kernel(Term):
    """A term that says how a source's pull falls off. A law's kernels are added.

    Subclass it with the class attributes `name`, `formula` and `meaning`, a field for each constant, and
    `apply`. World files can then name it. Defining it raises ValueError if one of those is missing, if its
    text names an unknown constant, or if another module has taken its name.
    """

    @abstractmethod
    def apply(self, xp: Any, r: Array) -> Array:
        """The pull of a unit source at distance r. Positive attracts.

        Args:
            xp: NumPy. Work element by element, with `xp.where` in place of `if`.
            r: Softened distances, all positive.

        Returns:
            The pull at each distance, in the shape of `r`.
        """


class Delay(Term):
    """A term that makes a law's factors act late.

    Subclass it with the class attributes `name`, `formula` and `meaning`, a field for each constant, and
    `apply`. World files can then name it. Defining it raises ValueError if one of those is missing, if its
    text names an unknown constant, or if another module has taken its name.
    """

    @abstractmethod
    def apply(self, xp: Any, pair: Pair) -> Array:
        """How long ago the source sent the pull that arrives now.

        Args:
            xp: NumPy. Work element by element, with `xp.where` in place of `if`.
            pair: The clock `t`, the body's place `x`, `y`, the offset `dx`, `dy` to the source, and the
                softened distance `r`. They are arrays that broadcast together.

        Returns:
            The time for each pair. A law's delays are added, and taken from the `t` that its factors get.
        """


class Factor(Term):
    """A term that scales each pull by time, place or direction.

    Subclass it with the class attributes `name`, `formula` and `meaning`, a field for each constant, and
    `apply`. World files can then name it. Defining it raises ValueError if one of those is missing, if its
    text names an unknown constant, or if another module has taken its name.
    """

    @abstractmethod
    def apply(self, xp: Any, pair: Pair) -> Array:
        """What one source's pull on one body is multiplied by.

        Args:
            xp: NumPy. Work element by element, with `xp.where` in place of `if`.
            pair: The clock `t`, the body's place `x`, `y`, the offset `dx`, `dy` to the source, and the
                softened distance `r`. They are arrays that broadcast together.

        Returns:
            The factor for each pair. A law's factors are multiplied.
        """


class Boost(Term):
    """A term that scales the sum of the pulls by its own size.

    Subclass it with the class attributes `name`, `formula` and `meaning`, a field for each constant, and
    `apply`. World files can then name it. Defining it raises ValueError if one of those is missing, if its
    text names an unknown constant, or if another module has taken its name.
    """

    @abstractmethod
    def apply(self, xp: Any, acceleration: Array) -> Array:
        """What the acceleration due to all sources is multiplied by, given its size.

        Args:
            xp: NumPy. Work element by element, with `xp.where` in place of `if`.
            acceleration: Its size for each body, which may be 0.

        Returns:
            A finite factor for each body, in the shape of `acceleration`.
        """


class Field(Term):
    """A term that is added to each body's acceleration.

    Subclass it with the class attributes `name`, `formula` and `meaning`, a field for each constant, and
    `apply`. World files can then name it. Defining it raises ValueError if one of those is missing, if its
    text names an unknown constant, or if another module has taken its name.
    """

    @abstractmethod
    def apply(self, xp: Any, body: Body) -> tuple[Array, Array]:
        """An acceleration (ax, ay) that needs no visible source.

        Args:
            xp: NumPy. Work element by element, with `xp.where` in place of `if`.
            body: The clock `t`, the place `x`, `y`, the velocity `vx`, `vy`, and `response`, the body's
                acceleration per unit of pull. They are arrays that broadcast together.

        Returns:
            `(ax, ay)`, each in the shape of `body.x`. Held bodies ignore it.
        """
