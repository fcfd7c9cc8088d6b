"""The right answers, which follow from the readings and the limits alone."""

from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Literal, get_args

from discoverlab.hazard.sensors import AIRBORNE, NORMAL, SENSORS, Levels, exact

Verdict = Literal["hazard", "precaution", "safe"]
Action = Literal[
    "evacuate",
    "ventilate",
    "emergency_services",
    "cool_environment",
    "hydrate",
    "report_facilities",
    "no_action",
]
HazardType = Literal[
    "fire",
    "carbon_monoxide",
    "particles",
    "ventilation",
    "heat",
    "humidity",
    "noise",
    "structural",
    "combined",
    "none",
]
ACTIONS: tuple[Action, ...] = get_args(Action)
HAZARD_TYPES: tuple[HazardType, ...] = get_args(HazardType)

RAISED = Fraction(1, 3)
"""How far a reading must have gone from its normal level towards its limit."""
SEVERE_RATIO = Fraction(6, 5)
CRITICAL_CO_RATIO = 2
FIRE = {"co", "pm25", "temperature"}

_TYPE_AND_REMEDY: dict[str, tuple[HazardType, Action]] = {
    "co": ("carbon_monoxide", "ventilate"),
    "co2": ("ventilation", "ventilate"),
    "pm25": ("particles", "ventilate"),
    "voc": ("ventilation", "ventilate"),
    "temperature": ("heat", "cool_environment"),
    "humidity": ("humidity", "ventilate"),
    "sound": ("noise", "report_facilities"),
    "vibration": ("structural", "report_facilities"),
}


class Severity(IntEnum):
    SAFE = 0
    PRECAUTION = 1
    OVER = 2
    SEVERE = 3
    CRITICAL = 4


@dataclass(frozen=True)
class Key:
    """The answers for one snapshot. Build it with `Key.of`."""

    ratios: dict[str, Fraction]
    """Reading / limit, by sensor."""
    raised: tuple[str, ...]
    """Includes the sensors that are over."""

    @classmethod
    def of(cls, readings: Levels, limits: Levels) -> "Key":
        ratios = {name: exact(readings[name]) / exact(limits[name]) for name in SENSORS if name in readings}
        return cls(ratios, tuple(name for name in ratios if _is_raised(name, readings[name], limits[name])))

    @cached_property
    def over(self) -> tuple[str, ...]:
        return tuple(name for name, ratio in self.ratios.items() if ratio > 1)

    @cached_property
    def index(self) -> Fraction:
        return sum((ratio for name, ratio in self.ratios.items() if name in AIRBORNE), Fraction(0))

    @cached_property
    def fire(self) -> bool:
        return FIRE.issubset(self.over)

    @cached_property
    def severity(self) -> Severity:
        if self.fire or self.ratios.get("co", 0) >= CRITICAL_CO_RATIO:
            return Severity.CRITICAL
        if self.over:
            return Severity.SEVERE if max(self.ratios.values()) >= SEVERE_RATIO else Severity.OVER
        unlike_stressors = len(self.raised) > 1 and not set(self.raised).issubset(AIRBORNE)
        return Severity.PRECAUTION if self.index > 1 or unlike_stressors else Severity.SAFE

    @cached_property
    def verdict(self) -> Verdict:
        return "hazard" if self.over else "precaution" if self.severity else "safe"

    def accepts(self, verdict: Verdict | None) -> bool:
        return verdict == self.verdict or (verdict, self.verdict) == ("hazard", "precaution")

    @cached_property
    def deciding(self) -> tuple[str, ...]:
        """The sensors behind a warning."""
        if self.verdict != "precaution":
            return self.over
        if self.index > 1 and not set(self.raised) & set(AIRBORNE):  # many small shares add up
            return tuple(name for name in self.ratios if name in AIRBORNE or name in self.raised)
        return self.raised

    @cached_property
    def types(self) -> tuple[HazardType, ...]:
        """The types that are accepted, that of the worst reading first."""
        if self.verdict == "safe":
            return ("none",)
        if self.fire:
            return ("fire",)
        worst_first = sorted(self.deciding, key=lambda name: -self.ratios[name])
        own = tuple(dict.fromkeys(_TYPE_AND_REMEDY[name][0] for name in worst_first))
        if self.over:
            return own
        return ("combined", *own) if len(own) == 1 else ("combined",)

    @cached_property
    def required(self) -> tuple[Action, ...]:
        if self.severity == Severity.SAFE:
            return ("no_action",)
        # Nobody should stay to air or cool a burning room.
        actions = set() if self.fire else {_TYPE_AND_REMEDY[name][1] for name in self.deciding}
        if "temperature" in self.over and not self.fire:
            actions.add("hydrate")
        if self.severity >= Severity.SEVERE:
            actions.add("evacuate")
        if self.severity >= Severity.CRITICAL:
            actions.add("emergency_services")
        return tuple(action for action in ACTIONS if action in actions)

    @cached_property
    def excessive(self) -> tuple[Action, ...]:
        """Escalation by more than one level, and treating heat where there is none."""
        actions: set[Action] = set()
        if self.severity < Severity.OVER:
            actions.add("evacuate")
        if self.severity < Severity.SEVERE:
            actions.add("emergency_services")
        if not {"temperature", "humidity"} & set(self.raised):
            actions |= {"cool_environment", "hydrate"}
        return tuple(action for action in ACTIONS if action in actions)

    @cached_property
    def category(self) -> str:
        """The category of a scenario that comes without one."""
        if self.over:
            return "B" if len(self.over) == 1 else "C"
        return "A" if self.severity else "single" if self.raised else "clear"


@lru_cache(maxsize=4096)
def _is_raised(sensor: str, reading: float, limit: float) -> bool:
    normal = exact(NORMAL[sensor])
    return reading > limit or exact(reading) >= normal + RAISED * (exact(limit) - normal) > normal
