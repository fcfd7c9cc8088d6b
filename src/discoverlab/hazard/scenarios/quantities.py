"""Reads sensors' names, units and numbers as people type them. A ValueError's text goes to the user."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from discoverlab.core.errors import suggest
from discoverlab.hazard.sensors import SENSORS, Sensor

_ALIASES = {
    "pm25": ("particulatematter", "particulates"),
    "voc": ("vocs", "tvoc"),
    "temperature": ("temp",),
    "humidity": ("rh",),
    "sound": ("soundlevel", "noise", "noiselevel"),
}
_SAME = (Decimal(1), Decimal(0))
_THOUSANDFOLD = (Decimal(1000), Decimal(0))
_FAHRENHEIT = (Decimal(5) / 9, Decimal(-160) / 9)
# By the sensor's own unit: the spellings that it takes, each with a factor and an offset.
_UNITS = {
    "ppm": {"ppm": _SAME, "ppb": (Decimal("0.001"), Decimal(0))},
    "ppb": {"ppb": _SAME, "ppm": _THOUSANDFOLD},
    "µg/m³": {"ugm3": _SAME, "mgm3": _THOUSANDFOLD},
    "°C": dict.fromkeys(("c", "degc", "celsius"), _SAME)
    | dict.fromkeys(("f", "degf", "fahrenheit"), _FAHRENHEIT),
    "%": dict.fromkeys(("%", "pct", "percent", "%rh"), _SAME),
    "dB": dict.fromkeys(("db", "dba"), _SAME),
    "m/s²": {"ms2": _SAME},
}
_LIMIT = re.compile(r"(?<![a-z])(?:limit|threshold)s?(?![a-z])", re.IGNORECASE)
_QUANTITY = re.compile(r"([-+]?[.,]?\d(?:[\d.,]|[ '’](?=\d{3}))*(?:[eE][-+]?\d{1,3})?) ?(\D.*)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([., '’])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_LONGEST = 100


def squash(text: str) -> str:
    """Lower-case letters and digits only, so that "PM₂.₅", "pm2_5" and "PM 2,5" are one name."""
    plain = unicodedata.normalize("NFKC", text.replace("º", "°")).lower().replace("μ", "u")
    return re.sub(r"[^\w%]|_", "", plain)


_NAMES = {
    squash(name): sensor
    for sensor in SENSORS.values()
    for name in (sensor.id, sensor.name, f"{sensor.name} {sensor.symbol}", *_ALIASES.get(sensor.id, ()))
}


@dataclass(frozen=True)
class Label:
    """What a column's heading or a YAML key says, such as "CO limit (ppm)"."""

    sensor: Sensor
    unit: str = ""
    is_limit: bool = False


def find_label(text: str) -> Label | None:
    """The label, with its unit unchecked, or None if `text` does not start with a sensor's name."""
    rest, is_limit = _LIMIT.subn(" ", text[:_LONGEST])
    words = re.findall(r"[^\W_]+|%", unicodedata.normalize("NFKC", rest.replace("º", "°")))
    for end in range(len(words), 0, -1):
        if sensor := _NAMES.get(squash("".join(words[:end]))):
            unit = [word for word in words[end:] if word.lower() not in ("level", "in", "reading", "value")]
            return Label(sensor, " ".join(unit), bool(is_limit))
    return None


def read_label(text: str) -> Label:
    if not text:
        raise ValueError("the sensor is missing; fill it in.")
    label = find_label(text)
    if label is None:
        raise ValueError(f"{text!r:.60} is not a known sensor; {suggest(text[:_LONGEST], SENSORS)}")
    _conversion(label.sensor, label.unit)
    return label


def decimal_marks(cells: Iterable[str]) -> str:
    """Which of the point and the comma these cells clearly use for decimals."""
    numbers = (found[1] for cell in cells if (found := _QUANTITY.fullmatch(cell[:_LONGEST])))
    clear = "".join(
        n for n in numbers if not _THOUSANDS_OR_DECIMALS.fullmatch(n) and not _GROUPED.fullmatch(n)
    )
    return "".join(mark for mark in ".," if mark in clear)


def read_level(value: object, label: Label, marks: str = ".") -> float:
    """A reading or a limit in the sensor's own unit. `marks` are the file's decimal marks."""
    sensor = label.sensor
    what = f"the {sensor.symbol} {'limit' if label.is_limit else 'reading'}"
    text = "" if value is None else " ".join(str(value).replace("−", "-").split())
    if not text:
        raise ValueError(f"{what} is missing; fill it in.")
    found = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST else None
    if found is None:
        raise ValueError(f"{what} is {text!r:.60}; give one number.")
    factor, offset = _conversion(sensor, found[2] or label.unit)
    if found[2] and label.unit and (factor, offset) != _conversion(sensor, label.unit):
        raise ValueError(f"{what} is {text!r}, but its heading says {label.unit}; use one unit.")
    # Where readings run into thousands, "1.640" is too likely a slip to go by the file's other numbers.
    in_thousands = sensor.limit >= 1000 and factor == 1
    decimals = 2 if (factor, offset) == _FAHRENHEIT else 9  # a model should not see 22.222222222 °C
    level = float(round(_number(found[1], "" if in_thousands else marks, what) * factor + offset, decimals))
    _check_range(level, label, f"{what} is {text!r}")
    return level


def _conversion(sensor: Sensor, unit: str) -> tuple[Decimal, Decimal]:
    conversion = _UNITS[sensor.unit].get(squash(unit)) if unit else _SAME
    if conversion is None:
        raise ValueError(f"{unit!r:.60} is not a known unit of {sensor.symbol}; give it in {sensor.unit}.")
    return conversion


def _number(text: str, marks: str, what: str) -> Decimal:
    if doubtful := _THOUSANDS_OR_DECIMALS.fullmatch(text):
        if doubtful[1] != marks:
            whole, part = text.split(doubtful[1])
            raise ValueError(f"{what} '{text}' is ambiguous; write {whole}{part} or {whole}.{part}0.")
    elif grouped := _GROUPED.fullmatch(text):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    try:
        number = Decimal(text.replace(",", "."))
    except ArithmeticError:
        raise ValueError(f"{what} is '{text}'; give one number.") from None
    if abs(number) > 10**9:
        raise ValueError(f"{what} is '{text}'; give a number up to 1e9.")
    return number


def _check_range(level: float, label: Label, problem: str) -> None:
    lowest = -273.15 if label.sensor.id == "temperature" else 0
    highest = 100 if label.sensor.id == "humidity" else math.inf
    if label.is_limit and level <= 0:
        raise ValueError(f"{problem}; give a limit above 0.")
    if not lowest <= level <= highest:
        raise ValueError(f"{problem}, which is not possible; check its sign and its unit.")
