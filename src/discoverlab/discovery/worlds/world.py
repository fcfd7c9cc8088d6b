"""A world is data: an apparatus, and a law that is written as terms, as a chamber's parts or as a system."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from discoverlab.discovery.worlds import description
from discoverlab.discovery.worlds.apparatus import APPARATUS, Experiment
from discoverlab.discovery.worlds.apparatus.chamber import Chamber
from discoverlab.discovery.worlds.apparatus.controls import Control
from discoverlab.discovery.worlds.bodies import BODIES
from discoverlab.discovery.worlds.chamber_law import ChamberLaw
from discoverlab.discovery.worlds.law import Law
from discoverlab.discovery.worlds.mechanisms import Distortion, Mechanism
from discoverlab.discovery.worlds.reading import (
    Case,
    Listed,
    NamedApparatus,
    TaggedBodies,
    TaggedTerm,
    check_known,
)
from discoverlab.discovery.worlds.system import Limits, System
from discoverlab.discovery.worlds.system_law import SystemLaw
from discoverlab.discovery.worlds.term_law import read_terms, uses_velocity
from discoverlab.discovery.worlds.terms import Delay, Factor, Field, Kernel
from discoverlab.discovery.worlds.terms.base import Traits

LIBRARY = Path(__file__).parent / "library"
KEPT_LAWS = 256
_read_terms = lru_cache(maxsize=KEPT_LAWS)(read_terms)
_read_mechanisms = lru_cache(maxsize=KEPT_LAWS)(ChamberLaw)
_read_system = lru_cache(maxsize=KEPT_LAWS)(SystemLaw)
_uses_velocity = lru_cache(maxsize=KEPT_LAWS)(uses_velocity)
_ONLY_IN_CHAMBER = ("parts", "distortion", "level", "ladder", "reference_observations")
_NOT_IN_CHAMBER = ("law", "bodies", "integrator", "step", "cases")
_BESIDE_SYSTEM = ("id", "suite", "strict_cases")


class World(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    id: Annotated[str, pydantic.StringConstraints(pattern=r"^\w[\w.-]*$", max_length=64)]
    suite: Literal["public", "extended", "sciences", "private", "custom"] = "custom"
    apparatus: NamedApparatus
    bodies: TaggedBodies
    law: Annotated[tuple[TaggedTerm, ...], pydantic.Field(max_length=12), Listed]
    integrator: Literal["yoshida", "rk4"] | None = None
    """By default Yoshida's, unless the law depends on velocity."""
    step: float = pydantic.Field(0.005, ge=0.0005, le=0.05)
    cases: Annotated[tuple[Case, ...], pydantic.Field(max_length=64), Listed] = ()
    """The held-out cases of the published protocol. Without any, it uses the strict ones."""
    strict_cases: Annotated[tuple[Case, ...], pydantic.Field(max_length=64), Listed] = ()
    """The held-out cases of the strict protocol. Without any, they are chosen from a seed."""
    parts: Annotated[tuple[Mechanism, ...], pydantic.Field(max_length=12), Listed] = ()
    """The law of a world in the chamber. Only such a world has this and the fields below."""
    distortion: Distortion | None = None
    level: Annotated[int, pydantic.Field(ge=1, le=100, strict=True)] | None = None
    """On the ladder."""
    ladder: Annotated[Literal[2] | None, pydantic.Field(exclude_if=lambda edition: edition is None)] = None
    """The edition of the ladder that `level` is on. Without one, it is on the first, of nine levels."""
    reference_observations: pydantic.PositiveInt | None = None
    """How many the reference scientist needed."""
    system: System | None = None
    """The law of a world whose apparatus is `system`. In a file and a dump, its keys stand at the top."""

    @pydantic.model_serializer(mode="wrap")
    def _own_fields(self, dump: Any) -> Any:
        """A dump is part of a trial's identity, so a world has no field that it cannot use."""
        data = dump(self)
        if system := data.pop("system", None):
            return {key: value for key, value in data.items() if key in _BESIDE_SYSTEM} | system
        unused = _NOT_IN_CHAMBER if self.parts else _ONLY_IN_CHAMBER
        return {key: value for key, value in data.items() if key not in unused}

    @pydantic.model_validator(mode="before")
    @classmethod
    def _with_default_bodies(cls, raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        given = raw.get("apparatus")
        name = given.get("name", Chamber.name) if isinstance(given, dict) else getattr(given, "name", given)
        name = str(name).strip().lower()
        if name == "system":
            return _with_system(raw)
        if "state" in raw:
            raise ValueError("'state' stands at the top only in a system; give 'apparatus: {name: system}'")
        for key in raw:
            check_known(key, cls.model_fields.keys() - {"system"}, "a key of a world")
        for key in _NOT_IN_CHAMBER if name == Chamber.name else _ONLY_IN_CHAMBER:
            if key in raw and name in (Chamber.name, *APPARATUS):
                fix = "write its law as 'parts'" if name == Chamber.name else "give 'apparatus: chamber'"
                raise ValueError(f"'{key}' means nothing with the apparatus {name}; remove it, or {fix}")
        if name == Chamber.name:
            if isinstance(given, str | dict):
                given = {"distorted": bool(raw.get("distortion"))} | (
                    given if isinstance(given, dict) else {}
                )
            return raw | {"apparatus": given, "bodies": {"kind": Chamber.name}, "law": []}
        if not isinstance(bodies := raw.get("bodies") or {}, dict):
            return raw
        kinds = [kind for kind in BODIES.values() if kind.apparatus == name]
        if len(kinds) > 1 and "kind" not in bodies:
            raise ValueError(f"'bodies.kind' is missing; give {' or '.join(kind.kind for kind in kinds)}")
        return raw | {"bodies": {"kind": kinds[0].kind} | bodies} if kinds else raw

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.system:
            self.hidden_law()  # reading it finds any name that is unknown
            return self._with_cases_inside(self.apparatus.knobs, "change it")
        if isinstance(self.apparatus, Chamber):
            return self._consistent_in_chamber()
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

    def _consistent_in_chamber(self) -> Self:
        if not any(part.pull or part.push for part in self.parts):
            raise ValueError("'parts' has no force; add a part with a pull or a push")
        if any(part.factor for part in self.parts) and not any(part.pull for part in self.parts):
            raise ValueError("'parts' has a factor but no pull for it to multiply; add one")
        self.hidden_law()  # reading it finds any name that is unknown
        if self.chamber.distorted != (self.distortion is not None):
            raise ValueError("'apparatus.distorted' disagrees with 'distortion'; remove the former")
        return self._with_cases_inside(self.chamber.test_knobs, "change it, or raise 'apparatus.beyond'")

    def _with_cases_inside(self, knobs: Sequence[Control], fix: str) -> Self:
        limits = {knob.name: (knob.low, knob.high) for knob in knobs}
        for case in map(json.loads, self.strict_cases):
            for name, (low, high) in (limits | {"measurement_times": (0, self.apparatus.test_time)}).items():
                if np.min(case[name]) < low or np.max(case[name]) > high:
                    raise ValueError(
                        f"a held-out case has '{name}' outside {low:g} to {high:g}, the limits that the "
                        f"agent is told; {fix}"
                    )
        return self

    @property
    def chamber(self) -> Chamber:
        """The apparatus of a world that has `parts`."""
        assert isinstance(self.apparatus, Chamber)
        return self.apparatus

    def _has(self, kind: type) -> bool:
        return any(isinstance(term, kind) for term in self.law)

    def changed(self, **fields: Any) -> "World":
        """A checked copy with other values for some fields."""
        return World.model_validate(self.model_dump(mode="json") | fields)

    @property
    def solver(self) -> Literal["yoshida", "rk4"]:
        return self.integrator or ("rk4" if _uses_velocity(self.law) else "yoshida")

    @property
    def scored(self) -> tuple[int, ...]:
        """Indices into the bodies of `apparatus.positions`."""
        return self.bodies.scored

    @property
    def rubric(self) -> str:
        if self.system:
            return description.system_rubric(self.system, self.hidden_law().parts)
        if self.parts:
            return description.chamber_rubric(self.parts, self.bodies)
        return description.rubric(self.law, self.bodies)

    @property
    def equation(self) -> str:
        if self.system:
            return "; ".join(self.system.lines())
        if self.parts:
            return description.chamber_equation(self.parts, self.bodies)
        return description.equation(self.law, self.bodies)

    @property
    def facts(self) -> Traits:
        """The right answers to those questions of the questionnaire that this world settles."""
        return description.facts(self.law, self.bodies)

    def hidden_law(self, smooth: bool = True) -> Law:
        """Its law as equations. Without `smooth`, a force jumps at contact as the published one does."""
        private = self.suite == "private"
        if self.system:
            return _read_system(self.system, private)
        if self.parts:
            return _read_mechanisms(self.parts, private)
        return _read_terms(self.law, self.bodies, smooth, private)

    def start(self, experiments: Sequence[Experiment]) -> np.ndarray:
        """Experiments × visible bodies × numbers, at time 0."""
        if self.system:
            return _read_system(self.system, self.suite == "private").start(experiments)
        return self.bodies.start(self.law, experiments)[:, : self.bodies.visible]

    def law_arguments(self, experiment: Experiment) -> dict[str, Any]:
        """A submitted law's keyword arguments as JSON, but for `duration` and `start_time`."""
        start = self.start([experiment])[0]
        return self.apparatus.law_arguments(experiment, start[:, :2], start[:, 2:])


def _with_system(raw: dict[str, Any]) -> dict[str, Any]:
    """The fields of a world, from the keys of a system's file."""
    for key in raw:
        check_known(key, [*System.model_fields, *_BESIDE_SYSTEM], "a key of a system")
    limits = raw["apparatus"] if isinstance(raw["apparatus"], dict) else {}
    for key in limits:
        check_known(key, Limits.model_fields, "a key of a system's apparatus")
    own = {key: value for key, value in raw.items() if key not in _BESIDE_SYSTEM}
    system = System.model_validate(own | {"apparatus": limits | {"name": "system"}})
    fields = {"system": system, "apparatus": system.as_apparatus(), "bodies": {"kind": "system"}, "law": []}
    return {key: value for key, value in raw.items() if key in _BESIDE_SYSTEM} | fields
