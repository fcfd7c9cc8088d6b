"""Integrators that share nothing with the engine: SciPy's, on each term's `apply` or Python's `eval`."""

import math
import re

import numpy as np
from scipy.integrate import solve_ivp

from discoverlab.discovery.worlds.terms.base import Body, Boost, Delay, Factor, Field, Kernel, Pair

EFFECTS = {"proportional": float, "magnitude": abs, "inverse": np.reciprocal, "square": np.square}

OF_A_SOURCE = ("p", "r", "nx", "ny", "vr", "vt")


def accelerate(law, body, strengths):
    """Of bodies along one axis, under the smooth force."""

    def terms(kind):
        return [term for term in law if isinstance(term, kind)]

    sources = np.flatnonzero(strengths)
    dx, dy = body.x[sources, None] - body.x, body.y[sources, None] - body.y
    pair = Pair(body.t, body.x, body.y, dx, dy, np.sqrt(dx**2 + dy**2 + 0.05**2))
    size = strengths[sources, None] * sum(term.apply(np, pair.r) for term in terms(Kernel)) / pair.r
    sent = pair._replace(t=body.t - sum(term.apply(np, pair) for term in terms(Delay)))
    size = size * math.prod(term.apply(np, sent) for term in terms(Factor))
    a = body.response * np.array([np.sum(size * dx, axis=0), np.sum(size * dy, axis=0)])
    for term in terms(Boost):
        a = a * term.apply(np, np.hypot(*a))
    return a + sum(np.array(term.apply(np, body)) for term in terms(Field))


def charges(bodies, experiment):
    """Each body's strength and response, and whether it moves."""
    p1, p2 = experiment.get("p1"), experiment.get("p2")
    match bodies.kind:
        case "held":
            s, c = (EFFECTS.get(how, lambda _: 1)(float(p)) for how, p in ((bodies.p1, p1), (bodies.p2, p2)))
            return [s, 0], [0, c], [0, 1]
        case "free":
            p1, p2 = (p1, p2) if bodies.signed else (abs(p1), abs(p2))
            return [p1, p2], [bodies.reaction * p1, p2], 1
        case "ring":
            return [1] * 11, 1, 1
        case "species":
            return [*np.array(bodies.strengths)[np.arange(30) * len(bodies.strengths) // 30], *[0] * 5], 1, 1
        case "halo":
            return [1] * 20 + [0] * 5 + [bodies.unseen_strength] * 10, 1, 1
    return [bodies.anchor_strength] + [0] * 25, [0] + [1] * 25, 1


def term_rates(world, experiment):
    strengths, responses, free = map(np.array, charges(world.bodies, experiment))

    def rates(t, state):
        body = Body(t + experiment.get("start_time", 0), *state.reshape(4, -1), responses)
        return np.concatenate([body.vx, body.vy, *(free * accelerate(world.law, body, strengths))])

    return rates, world.bodies.start(world.law, [experiment])[0].T.ravel()


def chamber_rates(world, experiment):
    """Each hidden variable is kept twice, once for each source, whether or not it depends on that."""
    parts = world.parts
    hidden = {name: each for part in parts for name, each in part.state.items()}
    lets = {name: formula for part in parts for name, formula in part.let.items()}
    fixed = vars(math) | {name: each.value for part in parts for name, each in part.constants.items()}
    fixed |= {name: experiment[name] for name in ("p1", "p2", "p3")}
    fixed |= {"abs": abs, "min": min, "step": lambda u: (1 + math.tanh(u / 2)) / 2}
    fixed |= dict(zip(("x3", "y3"), experiment["pos3"], strict=True))
    codes = {}

    class Names(dict):
        def __missing__(self, name):
            return value(lets[name], self)

    def value(formula, names):
        if formula not in codes:
            codes[formula] = compile(formula.replace("^", "**"), "", "eval")
        return eval(codes[formula], {}, names)

    def speaks_of_a_source(formula):
        words = set()
        formulas = lets | {name: f"{each.start} {each.rate}" for name, each in hidden.items()}
        while more := set(re.findall(r"\w+", formula)) - words:
            words |= more
            formula = " ".join(formulas.get(word, "") for word in more)
        return bool(words & set(OF_A_SOURCE))

    def names_at(t, state, source):
        z, v = complex(*state[:2]), complex(*state[2:4])
        names = Names(fixed, t=t, x=z.real, y=z.imag, vx=v.real, vy=v.imag, speed=abs(v))
        names.update(zip(hidden, state[4 + len(hidden) * (source == "3") :], strict=False))
        for i, d in (("1", -z), ("3", complex(*experiment["pos3"]) - z)):
            n = d / math.hypot(abs(d), 1)
            along = -v * n.conjugate()
            values = math.hypot(abs(d), 1), n.real, n.imag, along.real, along.imag
            names.update(zip((name + i for name in OF_A_SOURCE[1:]), values, strict=True))
        names.update({name: names[name + source] for name in OF_A_SOURCE})
        return names

    pushes = [
        (each, unit, 1 if speaks_of_a_source(each) else 0.5)
        for part in parts
        for each, unit in zip(part.push or (), (1, 1j), strict=False)
    ]

    def rates(t, state):
        a, changes = 0, []
        for source in "13":
            names = names_at(t, state.tolist(), source)
            a += sum(share * unit * value(formula, names) for formula, unit, share in pushes)
            factor = math.prod(value(part.factor, names) for part in parts if part.factor)
            pull = sum(value(part.pull, names) for part in parts if part.pull)
            a += pull * factor * complex(names["nx"], names["ny"])
            changes += [value(each.rate, names) for each in hidden.values()]
        return [*state[2:4], a.real, a.imag, *changes]

    start = [*experiment["pos2"], *experiment["velocity2"]]
    starts = [value(each.start, names_at(0, start, source)) for source in "13" for each in hidden.values()]
    return rates, [*start, *starts]


def reference_motion(world, experiment, tolerance=1e-11, nudge=0.0):
    """The positions and velocities of the bodies that a law returns, each times × bodies × 2."""
    rates, start = (chamber_rates if world.parts else term_rates)(world, experiment)
    start = start + nudge * np.random.default_rng(0).normal(size=len(start))
    times = np.array(experiment["measurement_times"])
    path = solve_ivp(rates, (0, times[-1]), start, "DOP853", times, rtol=tolerance, atol=tolerance).y
    path = path[:4, None].T if world.parts else path.reshape(4, -1, len(times)).T[:, : world.bodies.visible]
    rows = slice(-1, None) if world.apparatus.returns_pair else slice(None)
    return path[:, rows, :2], path[:, rows, 2:]
