"""The eight sensors, and one snapshot of their readings."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache


@dataclass(frozen=True)
class Sensor:
    id: str
    symbol: str
    name: str
    unit: str
    limit: float
    """A benchmark threshold, not a regulatory limit."""
    normal: float
    """The level in a clean, quiet room."""
    source: str
    """The standard to which the paper attributes the limit."""


SENSORS = {
    sensor.id: sensor
    for sensor in (
        Sensor("co", "CO", "carbon monoxide", "ppm", 70, 5, "NIOSH"),
        Sensor("co2", "CO2", "carbon dioxide", "ppm", 2000, 500, "ASHRAE 62.1"),
        Sensor("pm25", "PM2.5", "fine particulate matter", "µg/m³", 55, 10, "WHO 2021"),
        Sensor("voc", "VOC", "volatile organic compounds", "ppb", 1000, 100, "ASHRAE 62.1"),
        Sensor("temperature", "Temperature", "temperature", "°C", 43, 22, "OSHA"),
        Sensor("humidity", "Humidity", "relative humidity", "%", 90, 46, "ASHRAE 55"),
        Sensor("sound", "Sound", "sound", "dB", 100, 44, "OSHA 1910.95"),
        Sensor("vibration", "Vibration", "vibration", "m/s²", 1, 0.07, "ISO 2631-1"),
    )
}
AIRBORNE = ("co", "co2", "pm25", "voc")
"""The sensors in the additive index."""
LIMITS = {sensor.id: sensor.limit for sensor in SENSORS.values()}
NORMAL = {sensor.id: sensor.normal for sensor in SENSORS.values()}

Levels = Mapping[str, float]


@dataclass(frozen=True)
class Scenario:
    id: str
    category: str
    readings: Levels
    """By sensor id. A user's scenario may leave sensors out."""
    limits: Levels

    @property
    def sensors(self) -> list[Sensor]:
        return [sensor for sensor in SENSORS.values() if sensor.id in self.readings]


@lru_cache(maxsize=4096)
def exact(value: float) -> Fraction:
    """The number as it is written, so that 66 is exactly 20% over 55."""
    return Fraction(str(value))
