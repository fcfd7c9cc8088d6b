"""The ladder: worlds from a secret, with the parts, the instrument and the budget that their level sets."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from discoverlab.discovery.generate import grammar
from discoverlab.discovery.generate.drawing import Dice, derived, first_fair, rounded
from discoverlab.discovery.generate.grammar import STRENGTH, Form
from discoverlab.discovery.worlds import World, levels
from discoverlab.discovery.worlds.apparatus.chamber import Chamber
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.chamber_law import ChamberLaw
from discoverlab.discovery.worlds.levels import EDITION, Level
from discoverlab.discovery.worlds.mechanisms import Distortion, Mechanism

STATION = 20.0
"""So far from the origin that a range and a bearing tell about as much."""
PULL_SIZE = (1.0, 1.8)
PART_SIZE = (0.6, 0.9)
HIDDEN_SIZE = (1.3, 1.8)
"""How far a part moves the probe in a typical experiment. For a hidden part, in one that is aimed at it."""
HIDDEN_KINDS = ("resonance", "threshold")


def ladder_fingerprint(secret: str) -> str:
    return derived(secret, f"ladder {EDITION} fingerprint").hex()[:8]


def ladder_id(secret: str, level: int, index: int) -> str:
    return f"ladder-{ladder_fingerprint(secret)}-{level}-{index}"


@lru_cache(maxsize=256)
def ladder_world(secret: str, level: int, index: int) -> World:
    """The secret's world of this number, from 0, on this level, from 1. It passes the audit.

    A part that turns out too faint is drawn again.
    """
    dice = Dice(derived(secret, f"ladder {EDITION} level {level} world {index}"))
    dials = levels.level(level)
    # Drawn once, so that an instrument with which worlds fail more often is no rarer for it.
    chamber = _chamber(dials, dice)
    fixed = {"id": ladder_id(secret, level, index), "suite": "private", "level": level, "ladder": EDITION}
    fixed |= {"apparatus": chamber, "distortion": _distortion(chamber, dice) if dials.distorted else None}
    forms: dict[int, Form] = {}
    parts: dict[int, Mechanism] = {}

    def draw(faint: Sequence[int]) -> World:
        for place in faint or range(dials.parts):
            taken = {form.mechanism for other, form in forms.items() if other != place}
            forms[place] = _draw_form(dials, place, taken, dice)
            parts[place] = draw_part(forms[place], place + 1, [parts[0]] if place else [], chamber, dice)
        return World.model_validate(fixed | {"parts": tuple(parts.values())})

    world = first_fair(draw, dice)
    observations = min(round(dials.budget * (world.reference_observations or 0)), chamber.observations)
    return world.model_copy(update={"apparatus": replace(chamber, observations=observations)})


def _chamber(dials: Level, dice: Dice) -> Chamber:
    angle = math.radians(dice.angle())
    return Chamber(
        reads=dice.pick(("range", "bearing")) if dials.reads == "one number" else dials.reads,
        station=(round(STATION * math.cos(angle), 1), round(STATION * math.sin(angle), 1)),
        distorted=dials.distorted,
        noise=0.01,
        release_error=dials.release_error,
        properties=(0.0, 2.0),
        places=4.0,
        speeds=1.0,
        max_time=6.0,
        beyond=0.5,
    )


def _distortion(chamber: Chamber, dice: Dice) -> Distortion:
    values = {name: dice.between(*bounds) for name, bounds in grammar.DISTORTION_RANGES.items()}
    for name in ("even", "odd"):
        values[name] = dice.sign() * dice.between(0.15, grammar.DISTORTION_RANGES[name][1])
    return grammar.distortion(chamber.instrument(), values)


def _draw_form(dials: Level, place: int, taken: set[int], dice: Dice) -> Form:
    """The pull comes first, and the hidden parts next."""
    if place == 0:
        allowed = [form for form in grammar.forms() if form.kind == "pull"]
    elif place <= dials.hidden:
        allowed = [form for form in grammar.forms() if form.kind == HIDDEN_KINDS[place - 1]]
    else:
        allowed = [form for form in grammar.forms() if form.kind != "pull" and not form.is_hidden]
    mechanism = dice.pick(sorted({form.mechanism for form in allowed} - taken))
    return dice.pick([form for form in allowed if form.mechanism == mechanism])


def draw_part(form: Form, place: int, pull: Sequence[Mechanism], chamber: Chamber, dice: Dice) -> Mechanism:
    """Its strength is set by how far it moves a probe that feels only the pull."""
    values = form.draw(dice.state)
    law = ChamberLaw((*pull, form.part(place, values | {STRENGTH: 0.0})), private=True)
    window = law.windows({})[0] if form.is_hidden else None
    experiments = chamber.draw_experiments(np.random.RandomState(dice.seed()), 32, 3, window=window)
    bench = Bench(law, experiments)
    name = f"{STRENGTH}_{place}"
    size = dice.between(*(HIDDEN_SIZE if form.is_hidden else PART_SIZE if pull else PULL_SIZE))
    strength = 0.05 * (form.sign or dice.sign())
    for _ in range(2):  # the shift is only roughly in proportion to the strength
        shifts = bench.errors(bench.positions([{name: strength}])[0], bench.truth)
        strength = rounded(strength * size / math.sqrt(np.quantile(shifts, 0.7, method="lower")))
    return form.part(place, values | {STRENGTH: strength}, strongest=2 * abs(strength))
