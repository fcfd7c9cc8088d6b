"""A world is data: an apparatus, the bodies in it, and a law composed of terms."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import PlainSerializer, PlainValidator

from discoverlab.core.errors import UserError, suggest
from discoverlab.discovery.apparatus import APPARATUS, Apparatus, Experiment
from discoverlab.discovery.worlds import description
from discoverlab.discovery.worlds.bodies import BODIES, Bodies
from discoverlab.physics import Delay, Factor, Field, Kernel, Term
from discoverlab.physics.law import Scene, uses_velocity
from discoverlab.physics.terms import TERMS, Traits

_uses_velocity = lru_cache(maxsize=256)(uses_velocity)


def _named(name: Any, known: Mapping[str, Any], what: str) -> Any:
    if not isinstance(name, str) or name not in known:
        raise ValueError(
            f"'{name!s:.40}' is not a known {what}; {suggest(str(name)[:40], known).rstrip('.')}"
        )
    return known[name]


def _tagged(raw: Any, key: str, known: Mapping[str, Any], what: str) -> Any:
    """The object that a mapping's `key` names, with the other keys as its fields."""
    fields = {key: raw} if isinstance(raw, str) else raw
    if not isinstance(fields, dict) or key not in fields:
        raise ValueError(f"it needs a key '{key}', one of {', '.join(sorted(known))}")
    return _named(fields[key], known, what).model_validate({k: v for k, v in fields.items() if k != key})


def _read_term(raw: Any) -> Term:
    """A name is only looked up, never imported, so a world file cannot run code."""
    return raw if isinstance(raw, Term) else _tagged(raw, "term", TERMS, "term (is its plug-in loaded?)")


def _read_apparatus(raw: Any) -> Apparatus:
    return raw if isinstance(raw, Apparatus) else _named(raw, APPARATUS, "apparatus")


def _read_bodies(raw: Any) -> Bodies:
    return raw if isinstance(raw, Bodies) else _tagged(raw, "kind", BODIES, "kind of bodies")


def _read_case(raw: Any, info: pydantic.ValidationInfo) -> str:
    if "apparatus" not in info.data:
        return ""  # already reported
    try:
        return json.dumps(info.data["apparatus"].parse(raw))
    except UserError as error:
        raise ValueError(str(error).rstrip(".")) from None


_Apparatus = Annotated[Apparatus, PlainValidator(_read_apparatus), PlainSerializer(lambda a: a.name)]
_Term = Annotated[
    Term, PlainValidator(_read_term), PlainSerializer(lambda t: {"term": t.name, **t.model_dump(mode="json")})
]
_Bodies = Annotated[
    Bodies,
    PlainValidator(_read_bodies),
    PlainSerializer(lambda b: {"kind": b.kind, **b.model_dump(mode="json")}),
]
# Held as JSON text, which keeps a world hashable and quick to pickle.
_Case = Annotated[str, PlainValidator(_read_case), PlainSerializer(lambda text: json.loads(text))]


class World(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    id: Annotated[str, pydantic.StringConstraints(pattern=r"^\w[\w.-]*$", max_length=64)]
    suite: Literal["public", "extended", "private", "custom"] = "custom"
    apparatus: _Apparatus
    bodies: _Bodies
    law: Annotated[tuple[_Term, ...], pydantic.Field(max_length=12)]
    integrator: Literal["yoshida", "rk4"] | None = None
    """By default Yoshida's, unless the law depends on velocity."""
    step: float = pydantic.Field(0.005, ge=0.0005, le=0.05)
    cases: Annotated[tuple[_Case, ...], pydantic.Field(max_length=64)] = ()
    """The held-out cases of the published protocol. Without any, it uses the strict ones."""
    strict_cases: Annotated[tuple[_Case, ...], pydantic.Field(max_length=64)] = ()
    """The held-out cases of the strict protocol. Without any, they are chosen from a seed."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _default_bodies(cls, raw: Any) -> Any:
        if not isinstance(raw, dict) or not isinstance(bodies := raw.get("bodies") or {}, dict):
            return raw
        name = getattr(raw.get("apparatus"), "name", raw.get("apparatus"))
        kinds = [kind for kind in BODIES.values() if kind.apparatus == name]
        return raw | {"bodies": {"kind": kinds[0].kind} | bodies} if len(kinds) == 1 else raw

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.bodies.apparatus != self.apparatus.name:
            raise ValueError(
                f"'bodies.kind' is {self.bodies.kind}, which needs 'apparatus: {self.bodies.apparatus}'"
            )
        if not self._has(Kernel) and (not self.law or not all(isinstance(t, Field) for t in self.law)):
            raise ValueError("'law' has no kernel; add a term such as poisson or power")
        if self._has(Delay) and not self._has(Factor):
            raise ValueError(
                "'law' has a delay but nothing that changes with time; add a term such as oscillation"
            )
        if self.integrator == "yoshida" and _uses_velocity(self.law):
            raise ValueError(
                "'integrator' is yoshida, which cannot follow a force that depends on velocity; use rk4"
            )
        return self

    def _has(self, kind: type) -> bool:
        return any(isinstance(term, kind) for term in self.law)

    def changed(self, **fields: Any) -> "World":
        """A checked copy with other values for some fields."""
        return World.model_validate(self.model_dump(mode="json") | fields)

    @property
    def solver(self) -> str:
        return self.integrator or ("rk4" if _uses_velocity(self.law) else "yoshida")

    @property
    def scored(self) -> tuple[int, ...]:
        """Indices into the bodies of `apparatus.positions`."""
        return self.bodies.scored

    @property
    def rubric(self) -> str:
        return description.rubric(self.law, self.bodies)

    @property
    def equation(self) -> str:
        return description.equation(self.law, self.bodies)

    @property
    def facts(self) -> Traits:
        """The right answers to those questions of the questionnaire that this world settles."""
        return description.facts(self.law, self.bodies)

    def scene(self, experiment: Experiment) -> Scene:
        return self.bodies.scene(self.law, experiment)

    def law_arguments(self, experiment: Experiment) -> dict[str, Any]:
        """A submitted law's keyword arguments as JSON, but for `duration` and `start_time`."""
        scene, seen = self.scene(experiment), self.bodies.visible
        return self.apparatus.law_arguments(experiment, scene.positions[:seen], scene.velocities[:seen])
