"""One trial's readings and key, beside what the rule-based reader found in its answer."""

from collections.abc import Sequence

from discoverlab.core.views import Column, Table, View
from discoverlab.hazard.key import Key, needs_text
from discoverlab.hazard.snapshot.reading import Reading
from discoverlab.hazard.tasks import Scenario
from discoverlab.hazard.terms import VERDICTS

_SAID = {(True, False): "over", (False, True): "under", (True, True): "both", (False, False): "not said"}


def trial_tables(scenario: Scenario, reading: Reading | None, truncated: bool) -> list[View]:
    key = scenario.key
    sensors = [
        (
            f"{sensor.symbol} ({sensor.unit})",
            scenario.readings[sensor.id],
            scenario.limits[sensor.id],
            "over" if sensor.id in key.over else "under",
            _SAID[sensor.id in reading.over, sensor.id in reading.under] if reading else None,
            sensor.id in key.raised,
        )
        for sensor in scenario.sensors
    ]
    columns = [
        Column("Sensor"),
        Column("Reading", "g"),
        Column("Limit", "g"),
        Column("Key"),
        Column("Answer"),
        Column("Raised", meaning="Raised: at least a third of the way from its normal level to a limit."),
    ]
    note = "The answer as the rules read it." + (" It was cut off." if truncated else "")
    if reading and reading.unsure:
        note += f" They are unsure of: {_list(reading.unsure)}."
    return [
        Table(
            "readings",
            "Readings",
            columns,
            sensors,
            f"Over means past a limit, upper or lower. The additive index is {float(key.index):.2f}.",
        ),
        Table("key", "Key and answer", [Column("Item"), *columns[3:5]], _findings(key, reading), note),
    ]


def _findings(key: Key, reading: Reading | None) -> list[tuple[str, str, str | None]]:
    expected = {
        "Verdict": " or ".join(verdict for verdict in reversed(VERDICTS) if key.accepts(verdict)),
        "Deciding sensors": _symbols(key.deciding, key),
        "Actions": needs_text(key),
        "Excessive actions": _list(key.excessive),
        "Type": " or ".join(key.types),
    }
    found = reading and {
        "Verdict": reading.verdict or "not said",
        "Deciding sensors": _symbols(reading.named, key),
        "Actions": _list(reading.actions),
        "Excessive actions": _list([action for action in reading.actions if action in key.excessive]),
        "Type": reading.hazard_type,
    }
    return [(item, value, found[item] if found else None) for item, value in expected.items()]


def _symbols(sensors: Sequence[str], key: Key) -> str:
    return _list([key.site.sensors[name].symbol for name in sensors])


def _list(names: Sequence[str]) -> str:
    return ", ".join(names) or "none"
