"""Reads a world of terms and bodies as equations."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from discoverlab.core.errors import UserError
from discoverlab.discovery.worlds.apparatus import APPARATUS, Experiment
from discoverlab.discovery.worlds.bodies import Bodies, Role
from discoverlab.discovery.worlds.law import Law, Variant
from discoverlab.discovery.worlds.terms import Boost, Delay, Factor, Field, Kernel, Term
from discoverlab.discovery.worlds.terms.base import Body, Pair
from discoverlab.discovery.worlds.terms.forces import Forces, Terms, softened
from discoverlab.discovery.worlds.terms.kernels import Images, Poisson, Power, Yukawa
from discoverlab.physics import equations
from discoverlab.physics.equations import Crowd, Equations
from discoverlab.physics.fit import Unknown
from discoverlab.physics.formulas import Formula, Value, name, names_in

MOTION = ("x", "y", "vx", "vy")
TILT = "tilt in r"
PLAIN = "plain pull"
"""The strength of a 1/r pull that the true law lacks. With the tilt it makes any power law."""


def read_terms(terms: Terms, bodies: Bodies, smooth: bool, private: bool) -> Law:
    """The published force keeps its size down to contact, where it jumps. A `smooth` one falls to 0 there."""
    kind = _FewBodies if bodies.visible <= 2 else _ManyBodies
    return kind(terms, bodies, smooth, private)


def uses_velocity(terms: Terms) -> bool:
    fields = [each for term in terms if isinstance(term, Field) for each in _formula_of(term)]
    return not names_in(fields).isdisjoint(("vx", "vy"))


class _TermLaw(Law):
    def __init__(self, terms: Terms, bodies: Bodies, smooth: bool, private: bool) -> None:
        super().__init__()
        self._terms = terms
        self._bodies = bodies
        self._smooth = smooth
        self._apparatus = APPARATUS[bodies.apparatus]
        self._kernels = [term for term in terms if isinstance(term, Kernel)]
        cycles = {term.cycle() for term in terms} - {None}
        self.cycle = cycles.pop() if len(cycles) == 1 else None

        named = [self._with_named_constants(term, place) for place, term in enumerate(terms)]
        self._forces = Forces(named, [self._add_term(term) for term in terms])
        self._roles = bodies.roles(self)
        if not self._kernels:  # nothing pulls, so there is nothing to discover of the bodies
            del self.parts[len(terms) :]
            self.wrong_laws = [each for each in self.wrong_laws if (each.part or 0) < len(terms)]
        self._add_near_misses()
        self.equations = Equations(*self._write_equations(), private=private)
        self._add_wrong_laws()

    def _write_equations(self) -> tuple[dict[str, Value], dict[str, Value], Crowd | None]:
        raise NotImplementedError

    def _with_named_constants(self, term: Term, place: int) -> Term:
        """A plug-in that uses `if` or `math` on its constants keeps their numbers."""
        floats = {f"{key} of term {place}": (key, value) for key, value in term if isinstance(value, float)}
        named = term.model_copy(update={key: name(text) for text, (key, _) in floats.items()})
        try:
            _formula_of(named)
        except UserError:
            _formula_of(term)
            return term
        self.truth |= {text: value for text, (_, value) in floats.items()}
        return named

    def _add_term(self, term: Term) -> Value:
        is_only_force = [each for each in self._terms if isinstance(each, Kernel | Field)] == [term]
        lack = None if is_only_force else f"without {term.name}"
        if not isinstance(term, Kernel):
            return self.add_part(term.name, lack)
        tilts = (TILT,) if len(self._kernels) == 1 else ()
        plain = {PLAIN: term.strength / (2 * np.pi)} if isinstance(term, Yukawa | Images) else {}
        weight = self.add_part(f"{term.name} fall-off", lack, tilts=tilts, replacement=plain)
        if plain:
            values = {self.parts[-1].weight: 0.0, **plain}
            self.wrong_laws.append(Variant(f"plain 1/r for {term.name}", values, part=len(self.parts) - 1))
        return weight

    def _pull_per_distance(self, t: Value, x: Value, y: Value, dx: Value, dy: Value) -> Value:
        """What the offset to a unit source is multiplied by to give its pull."""
        pair = softened(t, x, y, dx, dy)
        self.leeway[PLAIN] = Unknown(0.0, 0.1)
        kernel = self._forces.kernel(pair.r) + self.constant(PLAIN, 0.0) / pair.r
        pivot = 2.0 if self._bodies.visible == 2 else 6.0
        size = kernel * self._forces.factor(pair) * (pair.r / pivot) ** self.tilt(TILT)
        # The tiny number keeps bodies at one place from dividing by 0. They feel nothing.
        return size / (pair.r if self._smooth else np.sqrt(dx * dx + dy * dy + 1e-200))

    def _rates(self, t: Value, state: Sequence[Value], role: Role, pull: Sequence[Value]) -> list[Value]:
        x, y, vx, vy = state
        acceleration = list(self._forces.acceleration(Body(t, x, y, vx, vy, role.response), *pull))
        if self._bodies.visible == 2 and any(isinstance(term, Field) for term in self._terms):
            by_name = dict(zip(MOTION, state, strict=True))
            for axis in range(2):
                acceleration[axis] += self.linear_stand_in(MOTION[axis], by_name)
        return [vx, vy, *(role.free * each for each in acceleration)]

    def _add_near_misses(self) -> None:
        """Constants that move together can cancel, so they are also moved in turn up and down."""
        weights = {part.weight for part in self.parts}
        constants = {key: value for key, value in self.truth.items() if value and key not in weights}
        high = {key: 1.01 * value for key, value in constants.items()}
        mixed = {
            key: (1 - 0.01 * (-1) ** turn) * value for turn, (key, value) in enumerate(constants.items())
        }
        self.near_misses[:0] = [
            Variant("constants 1% high", high),
            Variant("constants 1% low and high", mixed),
        ]

    def _add_wrong_laws(self) -> None:
        of_terms = self.parts[: len(self._terms)]
        no_terms = dict.fromkeys((part.weight for part in of_terms), 0.0)
        self.wrong_laws.insert(0, Variant("no force", no_terms))
        alike = {part.weight: 0.0 for part in self.parts[len(of_terms) :] if self._bodies.visible > 2}
        if len(self._terms) > 1 or alike or not isinstance(self._terms[0], Poisson | Power):
            free = {PLAIN: Unknown(0.0, 1.0), TILT: Unknown(0.0, 3.0, -7.0, 5.0)}
            self.wrong_laws.append(Variant("best power law", no_terms | alike | {PLAIN: 1e-3}, free))

    def clearance(self, bodies: np.ndarray, within: float) -> np.ndarray:
        """A fixed background's own encounters cannot be avoided, so they do not count."""
        nearest = np.full(bodies.shape[:2], np.inf)
        for body in self.scored[-5:]:
            sources = [source for source in self._bodies.sources if source != body]
            gaps = bodies[:, :, sources] - bodies[:, :, [body]]
            x = gaps[..., 0] + 1j * gaps[..., 1]
            v = gaps[..., 2] + 1j * gaps[..., 3]
            closest = np.clip(-(x * v.conj()).real / (abs(v) ** 2 + 1e-12), -within, within)
            nearest = np.minimum(nearest, abs(x + closest * v).min(axis=-1))
        return nearest


class _FewBodies(_TermLaw):
    """The state is that of each free body in turn."""

    def _write_equations(self) -> tuple[dict[str, Value], dict[str, Value], None]:
        self.scored = self._free = [body for body, role in enumerate(self._roles) if role.free]
        t = equations.t + (name("start_time") if "start_time" in self._apparatus.controls else 0.0)
        states: list[Any] = [[0.0] * 4] * len(self._roles)
        for body in self._free:
            states[body] = [name(f"{each}{body}") for each in MOTION]
        starts = {}
        rates = {}
        for body in self._free:
            x, y = states[body][:2]
            source = 1 - body
            dx = states[source][0] - x
            dy = states[source][1] - y
            size = self.strength() * self._roles[source].strength * self._pull_per_distance(t, x, y, dx, dy)
            changes = self._rates(t, states[body], self._roles[body], (size * dx, size * dy))
            for variable, change in zip(MOTION, changes, strict=True):
                starts[f"{variable}{body}"] = name(f"start of {variable}{body}")
                rates[f"{variable}{body}"] = change
        return starts, rates, None

    def controls(
        self, experiments: Sequence[Experiment], only_telling: bool = False
    ) -> dict[str, np.ndarray]:
        start = self._bodies.start(self._terms, experiments)
        controls = {key: np.array([each[key] for each in experiments]) for key in self._properties()}
        for body in self._free:
            controls |= {f"start of {each}{body}": start[:, body, row] for row, each in enumerate(MOTION)}
        return controls

    def bodies(self, states: np.ndarray, inputs: Mapping[str, np.ndarray], times: np.ndarray) -> np.ndarray:
        bodies = np.zeros((*states.shape[:2], len(self._roles), 4))
        bodies[:, :, self._free] = states.reshape(*states.shape[:2], -1, 4)
        return bodies

    def in_python(self) -> tuple[dict[str, str], str]:
        controls = {key: key for key in self._properties()}
        for body in self._free:
            x, v = f"positions[{body}]", f"velocities[{body}]"
            if self._apparatus.returns_pair:
                x, v = "pos2", "velocity2"
            given = [f"{x}[0]", f"{x}[1]", f"{v}[0]", f"{v}[1]"]
            controls |= {f"start of {each}{body}": text for each, text in zip(MOTION, given, strict=True)}
        return (
            controls,
            "state[:2], state[2:]" if self._apparatus.returns_pair else "state.reshape(-1, 4)[:, :2]",
        )

    def _properties(self) -> list[str]:
        return [knob.name for knob in self._apparatus.knobs if not knob.shape]


class _ManyBodies(_TermLaw):
    """The equations are those of any one body. An input marks the bodies that have each role."""

    def _write_equations(self) -> tuple[dict[str, Value], dict[str, Value], Crowd]:
        self.scored = self._bodies.scored
        # The engine wants the sources first, and the probes last.
        self._order = list(dict.fromkeys([*self._bodies.sources, *range(len(self._roles))]))
        self._telling = [body for body in self._order if body in self._bodies.sources or body in self.scored]
        distinct = {id(role): role for role in self._roles}.values()
        self._marks = {
            f"role {number}": np.array([float(each is role) for each in self._roles])
            for number, role in enumerate(distinct)
        }
        role = Role(*(_marked(list(self._marks), values) for values in zip(*distinct, strict=True)))

        state = [name(each) for each in MOTION]
        given = [role.free * name(f"start of {each}") for each in MOTION]
        starts = [given[0] + role.held_x, given[1] + role.held_y, *given[2:]]
        rates = self._rates(equations.t, state, role, (equations.pull_x, equations.pull_y))
        pull = self._pull_per_distance(equations.t, state[0], state[1], equations.dx, equations.dy)
        crowd = Crowd(
            pull, self.strength() * role.strength, len(self._bodies.sources), self._apparatus.probes
        )
        return dict(zip(MOTION, starts, strict=True)), dict(zip(MOTION, rates, strict=True)), crowd

    def controls(
        self, experiments: Sequence[Experiment], only_telling: bool = False
    ) -> dict[str, np.ndarray]:
        order = self._telling if only_telling else self._order
        start = self._bodies.start(self._terms, experiments)[:, order]
        marks = {key: np.tile(mark[order], (len(experiments), 1)) for key, mark in self._marks.items()}
        return marks | {f"start of {each}": start[..., row] for row, each in enumerate(MOTION)}

    def bodies(self, states: np.ndarray, inputs: Mapping[str, np.ndarray], times: np.ndarray) -> np.ndarray:
        order = self._order if states.shape[-1] == len(self._order) else self._telling
        bodies = np.zeros((*states.shape[:2], len(self._order), 4))
        bodies[:, :, order] = states.swapaxes(2, 3)
        return bodies

    def in_python(self) -> tuple[dict[str, str], str]:
        visible = self._bodies.visible
        example = self._apparatus.parse(self._apparatus.example)
        unseen = self._bodies.start(self._terms, [example])[0, visible:]
        controls = {key: f"np.array({mark[self._order].tolist()})" for key, mark in self._marks.items()}
        for row, each in enumerate(MOTION):
            given = f"np.array({'positions' if row < 2 else 'velocities'})[:, {row % 2}]"
            controls[f"start of {each}"] = f"np.append({given}, {unseen[:, row].tolist()})[{self._order}]"
        return controls, f"state.reshape(4, -1)[:2, {np.argsort(self._order)[:visible].tolist()}].T"


def _marked(marks: Sequence[str], values: Sequence[Value]) -> Value:
    """Each body's own value, from that of each role."""
    if all(not isinstance(value, Formula) and value == values[0] for value in values):
        return values[0]
    return sum(name(mark) * value for mark, value in zip(marks, values, strict=True))


def _formula_of(term: Any) -> Any:
    given: Any = name("r")
    if isinstance(term, Factor | Delay):
        given = Pair(*map(name, Pair._fields))
    elif not isinstance(term, Kernel | Boost):
        given = Body(*map(name, Body._fields))
    try:
        result = term.apply(np, given)
    except (TypeError, AttributeError, ValueError, IndexError) as error:
        raise UserError(
            f"The term '{term.name}' cannot be compiled ({error}); write its `apply` element by element, "
            "in xp's elementary functions and not math's, and with xp.where in place of if."
        ) from error
    is_pair = len(result) == 2 if isinstance(result, tuple | list) else np.shape(result) == (2,)
    if result is None or is_pair != isinstance(term, Field):
        wanted = "(ax, ay)" if isinstance(term, Field) else "one value"
        raise UserError(
            f"The term '{term.name}' gives the wrong kind of result; make `apply` return {wanted}."
        )
    return result
