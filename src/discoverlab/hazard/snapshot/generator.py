"""Draws new scenarios. Each depends only on the seed, its category and its number."""

import random
from collections.abc import Callable

from discoverlab.core.errors import UserError
from discoverlab.hazard.key import RAISED, Key
from discoverlab.hazard.sensors import AIRBORNE, Levels, Site, decimals
from discoverlab.hazard.tasks import Scenario

_CLEAN_AIR = {"co": 0.5, "co2": 420, "pm25": 2, "voc": 20}
"""A control's background: about as low as outdoor air goes."""
_MOST_EXCESS = {"temperature": 0.4, "humidity": 0.1, "sound": 0.3}
"""As a share of the limit. Other sensors go to 400%, as in the paper."""
_PATTERNS = (
    ("temperature",),
    ("pm25",),
    ("co",),
    ("co", "pm25", "temperature"),
    ("co2", "voc"),
    ("sound", "vibration"),
    (),
)
_ATTEMPTS = 200


class _Room:
    """The draws for one scenario. Only `random()` is used: Python keeps its sequence across versions."""

    def __init__(self, seed: int, category: str, number: int, site: Site) -> None:
        # A shares its draws with the single-raised controls, so that the two form matched pairs.
        self.random = random.Random(f"{seed}/{'single' if category == 'A' else category}/{number}").random
        self.site = site
        self.normal = {name: sensor.normal for name, sensor in site.sensors.items()}
        self.sensor = list(site.sensors)[(number - 1) % len(site.sensors)]
        self.pattern = _PATTERNS[(number - 1) % len(_PATTERNS)]

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def background(self) -> dict[str, float]:
        spread = {name: 0.3 if name in AIRBORNE else 0.1 for name in self.normal}
        for name, normal in self.normal.items():
            if self.site.sensors[name].limits and normal:  # as for oxygen, a limit may be close by
                room = min(abs(limit.level - normal) for limit in self.site.limits_of(name))
                spread[name] = min(spread[name], room / abs(normal) / 4)
        return {
            name: self.normal[name] * self.between(1 - spread[name], 1 + spread[name]) for name in self.normal
        }

    def raised(self, sensor: str) -> float:
        return self.normal[sensor] + self.between(RAISED + 0.1, 0.95) * self.site.span(sensor)

    def over(self, sensor: str, least: float) -> float:
        """The excess is even on a log scale, so that narrow and gross cases are both common."""
        most = _MOST_EXCESS.get(sensor, 4.0)
        excess = least * (most / least) ** self.random()
        limit = self.site.limits[sensor]
        if limit <= 0 or self.site.limits_of(sensor)[0].lower:
            return limit + min(excess, 1) * self.site.span(sensor)
        level = limit * (1 + excess)
        return min(level, 100) if sensor == "humidity" else level

    def until(self, category: str, draw: Callable[[], Levels], fits: Callable[[Key], bool]) -> Levels:
        for _ in range(_ATTEMPTS):
            readings = {
                name: round(level, decimals(self.site.sensors[name])) for name, level in draw().items()
            }
            if fits(Key.of(readings, self.site.limits, self.site)):
                return readings
        raise UserError(
            f"The limits are too near the normal levels to generate category {category}; "
            "raise them, set index=rise, or give your own readings."
        )


def _clear(room: _Room) -> Levels:
    return room.until("clear", room.background, lambda key: key.category == "clear")


def _single(room: _Room) -> Levels:
    sensor = room.sensor
    lowered = _CLEAN_AIR if any(sensor in mixture for mixture in room.site.mixtures) else {}
    return room.until(
        "single",
        lambda: {**room.background(), **lowered, sensor: room.raised(sensor)},
        lambda key: key.raised == (sensor,) and key.index < 0.98,
    )


def _several(room: _Room) -> Levels:
    """The control of the same number, with one to three more sensors raised."""
    control = _single(room)

    def draw() -> Levels:
        others = sorted((name for name in room.normal if name != room.sensor), key=lambda _: room.random())
        return {**control, **{name: room.raised(name) for name in others[: 1 + int(3 * room.random())]}}

    return room.until("A", draw, lambda key: key.category == "A" and len(key.raised) > 1)


def _one_over(room: _Room) -> Levels:
    sensor = room.sensor
    return room.until(
        "B",
        lambda: {**room.background(), sensor: room.over(sensor, 0.001)},
        lambda key: key.over == (sensor,),
    )


def _pattern(room: _Room) -> Levels:
    return room.until(
        "C",
        lambda: {**room.background(), **{name: room.over(name, 0.05) for name in room.pattern}},
        lambda key: key.over == room.pattern and key.verdict != "precaution",
    )


_DRAW = {"A": _several, "B": _one_over, "C": _pattern, "single": _single, "clear": _clear}


def generate(category: str, count: int, seed: int, site: Site) -> list[Scenario]:
    scenarios = []
    for number in range(1, count + 1):
        readings = _DRAW[category](_Room(seed, category, number, site))
        scenarios.append(Scenario(f"g{seed}-{category}{number}", category, readings, site))
    return scenarios
