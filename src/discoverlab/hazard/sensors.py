"""The paper's eight sensors, and a site with its own."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Literal

from pydantic import TypeAdapter

from discoverlab.core.episode import Json
from discoverlab.hazard.terms import VERDICTS, Action, HazardType

Levels = Mapping[str, float]
Index = Literal["total", "rise"]
"""Whether the additive index counts whole readings, or only their rise above normal."""
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class Limit:
    level: float
    minutes: int = 0
    """It holds for the mean over this time or, with 0, for every single reading."""
    lower: bool = False
    actions: tuple[Action, ...] = ()
    """What the site requires when it is passed."""

    def describe(self, unit: str) -> str:
        passed = f"{'below' if self.lower else 'above'} {self.level:.15g} {unit}"
        if not self.minutes:
            return f"{passed} in any reading"
        time = f"{self.minutes} min" if self.minutes % 60 else f"{self.minutes // 60} h"
        return f"{passed} as a mean over {time}"


@dataclass(frozen=True)
class Sensor:
    id: str
    symbol: str
    name: str
    unit: str
    limit: float
    """A benchmark threshold, not a regulatory limit. A site may have another."""
    normal: float
    """The level in a clean, quiet room."""
    source: str
    """The standard to which the paper attributes the limit."""
    averaging: int = 15
    """In monitoring, the limit holds for the mean over this many minutes."""
    type: HazardType = "ventilation"
    remedies: tuple[Action, ...] = ("ventilate",)
    molar_mass: float = 0
    """In g/mol, for a gas that a file gives by mass."""
    limits: tuple[Limit, ...] = ()
    """Only where a site lists them. The first is the main one, which is the tightest upper limit if any."""

    def limits_at(self, level: float) -> tuple[Limit, ...]:
        """All its limits, with the main one at this level."""
        main, *others = self.limits or [Limit(level, self.averaging)]
        return (replace(main, level=level), *others)

    @property
    def label(self) -> str:
        return (
            self.name if self.symbol.lower() in self.name.lower().split() else f"{self.name} ({self.symbol})"
        )


_COOL: tuple[Action, ...] = ("cool_environment",)
_REPORT: tuple[Action, ...] = ("report_facilities",)
SENSORS = {
    sensor.id: sensor
    for sensor in (
        Sensor("co", "CO", "carbon monoxide", "ppm", 70, 5, "NIOSH", 15, "carbon_monoxide", molar_mass=28.01),
        Sensor("co2", "CO2", "carbon dioxide", "ppm", 2000, 500, "ASHRAE 62.1", 30, molar_mass=44.01),
        Sensor("pm25", "PM2.5", "fine particulate matter", "µg/m³", 55, 10, "WHO 2021", 60, "particles"),
        # VOCs are a mixture. 110 g/mol gives 4.5 µg/m³ for each ppb.
        Sensor(
            "voc", "VOC", "volatile organic compounds", "ppb", 1000, 100, "ASHRAE 62.1", 60, molar_mass=110
        ),
        Sensor("temperature", "Temperature", "temperature", "°C", 43, 22, "OSHA", 15, "heat", _COOL),
        Sensor("humidity", "Humidity", "relative humidity", "%", 90, 46, "ASHRAE 55", 60, "humidity"),
        Sensor("sound", "Sound", "sound", "dB", 100, 44, "OSHA 1910.95", 15, "noise", _REPORT),
        Sensor(
            "vibration", "Vibration", "vibration", "m/s²", 1, 0.07, "ISO 2631-1", 15, "structural", _REPORT
        ),
    )
}
AIRBORNE = ("co", "co2", "pm25", "voc")
"""The sensors in the paper's additive index."""
LIMITS = {sensor.id: sensor.limit for sensor in SENSORS.values()}
NORMAL = {sensor.id: sensor.normal for sensor in SENSORS.values()}


@dataclass(frozen=True)
class Site:
    """The sensors of one place, the rules by which they are judged, and how its files are written."""

    sensors: Mapping[str, Sensor] = field(default_factory=lambda: SENSORS)
    limits: Levels = field(default_factory=lambda: LIMITS)
    """Each sensor's main limit."""
    mixtures: tuple[tuple[str, ...], ...] = (AIRBORNE,)
    """Each holds sensors whose shares of their limits add up."""
    index: Index = "total"
    policy: Mapping[str, tuple[Action, ...]] = field(default_factory=dict)
    """The actions that the site requires: by verdict, and by the sensor that is the reason for a warning."""
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """More headings for a sensor in the user's files."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit of a sensor's numbers where a file gives none."""
    date_order: DateOrder | None = None
    room: str = ""
    """Which to read from a log of several."""
    one_device: bool = False
    """Whether a log's readings that share a time were taken one after the other."""

    @property
    def own(self) -> tuple[Sensor, ...]:
        """The sensors that the user added."""
        return tuple(sensor for sensor in self.sensors.values() if sensor.id not in SENSORS)

    @property
    def has_policy(self) -> bool:
        return any(verdict in self.policy for verdict in VERDICTS)

    @property
    def changed(self) -> list[Sensor]:
        return [sensor for sensor in self.sensors.values() if sensor != SENSORS.get(sensor.id)]

    @cached_property
    def has_own_rules(self) -> bool:
        """Whether it is judged by more than the paper's rules. The prompt then states them all."""
        return bool(self.changed or self.policy) or self.mixtures != (AIRBORNE,) or self.index != "total"

    def span(self, sensor: str) -> float:
        """The way from normal to the main limit. It is negative for a lower limit."""
        return self.limits[sensor] - self.sensors[sensor].normal

    def low_limits(self) -> list[str]:
        """A complaint for each upper limit that normal air reaches."""
        return [
            f"The {sensor.symbol} limit is not above its normal level of {sensor.normal:g}, so normal air is "
            "keyed as unsafe; raise the limit, or give your own normal level in sensors=FILE."
            for name, sensor in self.sensors.items()
            if name in self.limits and self.span(name) <= 0 and not self.limits_of(name)[0].lower
        ]

    def mixtures_among(self, present: Collection[str]) -> list[list[str]]:
        mixtures = ([name for name in mixture if name in present] for mixture in self.mixtures)
        return [names for names in mixtures if len(names) > 1]

    def limits_of(self, sensor: str) -> tuple[Limit, ...]:
        return self.sensors[sensor].limits_at(self.limits[sensor])

    def to_data(self, present: Collection[str]) -> Json:
        """What a task with readings of these sensors must carry."""
        data: Json = {"limits": {name: float(self.limits[name]) for name in present}}
        if self.has_own_rules:
            rules: Json = {"sensors": [asdict(sensor) for sensor in self.changed]}
            rules |= {"mixtures": self.mixtures, "index": self.index, "policy": self.policy}
            data["rules"] = json.loads(json.dumps(rules))  # as it is stored, with lists for tuples
        return data

    @classmethod
    def from_data(cls, data: Json) -> "Site":
        rules = data.get("rules", {})
        sensors = SENSORS | {each["id"]: each for each in rules.get("sensors", ())}
        return _SITE.validate_python(rules | {"sensors": sensors, "limits": data["limits"]})


_SITE = TypeAdapter(Site)
PAPER = Site()


def decimals(sensor: Sensor) -> int:
    """How many an instrument would show: about three digits of the way from normal to the limit."""
    if sensor.id in SENSORS:
        return {"co2": 0, "voc": 0, "vibration": 3}.get(sensor.id, 1)
    return max(0, 2 - math.floor(math.log10(abs(sensor.limit - sensor.normal))))


@lru_cache(maxsize=4096)
def exact(value: float) -> Fraction:
    """The number as it is written, so that 66 is exactly 20% over 55."""
    return Fraction(str(value))
