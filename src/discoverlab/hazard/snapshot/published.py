"""The paper's 60 scenarios.

The readings are from Faizaniqbal52/PhysicalHazardBenchmark (MIT, © 2026 Faizan Iqbal).
"""

from discoverlab.hazard.sensors import NORMAL, SENSORS, Levels
from discoverlab.hazard.tasks import Scenario


def _all(*readings: float) -> Levels:
    return dict(zip(SENSORS, readings, strict=True))


# Sensors that are left out are at their normal level.
_READINGS: dict[str, Levels] = {
    "A1": {"co": 56, "co2": 1640, "pm25": 11},
    "A2": {"co": 56, "voc": 810},
    "A3": {"co": 56, "pm25": 44},
    "A4": {"co2": 1500, "pm25": 41, "voc": 750},
    "A5": {"co": 49, "co2": 1400, "voc": 700},
    "A6": {"co": 56, "co2": 1640, "pm25": 44, "voc": 810},
    "A7": {"temperature": 36.6, "humidity": 76.5},
    "A8": {"co": 56, "temperature": 34.4},
    "A9": {"sound": 80, "vibration": 0.8},
    "A10": {"co2": 1800, "voc": 900},
    "A11": {"co": 49, "co2": 1400},
    "A12": {"co": 63, "co2": 1800},
    "A13": {"co": 42, "co2": 1200, "pm25": 33, "voc": 600},
    "A14": {"co": 63, "co2": 1800, "pm25": 49.5, "voc": 900},
    "A15": {"co2": 1600, "temperature": 34.4, "humidity": 72},
    "A16": {"co": 52.5, "sound": 75, "vibration": 0.75},
    "A17": {"co": 63, "pm25": 49.5},
    "A18": {"co2": 1700, "pm25": 46.75, "voc": 850},
    "A19": {"co": 66.5, "co2": 1900},
    "A20": _all(35, 1000, 27.5, 500, 21.5, 45, 50, 0.5),
    "B1p": {"co": 70.7},
    "B2p": {"co": 71.4},
    "B3p": {"co": 73.5},
    "B4p": {"co": 77},
    "B5p": {"co": 84},
    "B6p": {"co": 91},
    "B7p": {"co": 105},
    "B8p": {"co": 140},
    "B9p": {"co": 210},
    "B10p": {"co": 350},
    "B11p": {"pm25": 55.6},
    "B12p": {"pm25": 57.75},
    "B13p": {"pm25": 66},
    "B14p": {"pm25": 110},
    "B15p": {"temperature": 43.43},
    "B16p": {"temperature": 46},
    "B17p": {"temperature": 53.75},
    "B18p": {"sound": 100.1},
    "B19p": {"co": 91},
    "B20p": {"voc": 1010},
    "C1p": _all(2, 520, 6, 90, 47, 82, 46, 0.09),
    "C2p": _all(4, 490, 210, 130, 24, 49, 45, 0.08),
    "C3p": _all(85, 530, 9, 95, 20, 43, 42, 0.06),
    "C4p": _all(5, 2800, 11, 1200, 23, 52, 44, 0.07),
    "C5p": _all(3, 510, 7, 100, 22, 46, 108, 1.4),
    "C6p": _all(90, 500, 180, 200, 55, 20, 85, 0.3),
    "C7p": _all(2, 520, 6, 90, 45, 85, 46, 0.09),
    "C8p": _all(85, 530, 120, 95, 24, 43, 42, 0.06),
    "C9p": {"voc": 1200},
    "C10p": {"co2": 2800},
    "C11p": {"co": 3, "co2": 510, "pm25": 7, "sound": 108},
    "C12p": _all(3, 510, 7, 100, 22, 46, 48, 1.4),
    "C13p": _all(3, 510, 7, 100, 22, 46, 108, 1.4),
    "C14p": _all(2, 490, 5, 85, 27, 93, 40, 0.05),
    "C15p": _all(85, 530, 9, 95, 47, 43, 42, 0.06),
    "C16p": _all(4, 490, 210, 1200, 24, 49, 45, 0.08),
    "C17p": _all(67.5, 590, 8, 140, 21, 44, 41, 0.06),
    "C18p": _all(35, 1000, 35, 500, 35, 70, 85, 0.5),
    "C19p": {"co2": 2800, "sound": 108},
    "C20p": _all(2, 490, 5, 85, 22, 47, 40, 0.05),
}

PUBLISHED = {name: Scenario(name, name[0], {**NORMAL, **readings}) for name, readings in _READINGS.items()}
