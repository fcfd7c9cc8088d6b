"""A stream: all the readings that a model will be shown, and when."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta

from discoverlab.core.benchmark import Condition, Task
from discoverlab.hazard.sensors import Limit, Site

ROW_MINUTES = 5
STEP_ROWS = 3
STEP_MINUTES = ROW_MINUTES * STEP_ROWS
HOUR_ROWS = 60 // ROW_MINUTES
MONITORED_ROWS = 6 * HOUR_ROWS

Channels = Mapping[str, Sequence[float | None]]
"""By column, a level for each row, or None for a gap."""
Links = Mapping[str, Mapping[str, float]]
"""By sensor, a factor for each of some other sensors."""


@dataclass(frozen=True)
class Stream:
    site: Site
    start: datetime
    """The time of the first row."""
    history: int
    """How many rows come before the first step's own. They are shown with it."""
    readings: Channels
    checks: Channels
    """What a second instrument shows at each of `check_rows`."""
    check_hours: int = 1
    """The time between spot checks, or 0 if there are none."""
    extremes: Channels = field(default_factory=dict)
    """From a log: the highest or lowest single reading in each row, for the limits that hold for those."""
    off_scale: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """From a log: 1 for each row with a reading above the sensor's scale, and −1 for one below it."""
    witnesses: Links = field(default_factory=dict)
    """How much a sensor's source adds to other sensors, for each unit of its own."""
    cross: Links = field(default_factory=dict)
    """How much too high a sensor reads, for each unit by which another is above normal."""
    began: int | None = None
    """The row at which the source or the fault began. Neither the model nor the key is told."""
    labels: Condition = field(default_factory=dict, compare=False)

    @property
    def length(self) -> int:
        return len(next(iter(self.readings.values())))

    @property
    def ends(self) -> list[int]:
        """For each step, how many rows have been shown by then."""
        return [*range(self.history + STEP_ROWS, self.length, STEP_ROWS), self.length]

    @property
    def check_rows(self) -> range:
        return check_rows(self.history, self.length, self.check_hours)

    def clock(self, row: int) -> str:
        return f"{self.start + timedelta(minutes=ROW_MINUTES * row):%H:%M}"

    def to_task(self, name: str) -> Task:
        data = {key: getattr(self, key) for key in _STORED} | {"start": self.start.isoformat()}
        return Task(name, data | self.site.to_data(self.readings), self.labels)

    @classmethod
    def of(cls, task: Task) -> "Stream":
        site = Site.from_data(task.data)
        data = {key: task.data[key] for key in _STORED if key in task.data}
        data["readings"] = {name: data["readings"][name] for name in site.sensors if name in data["readings"]}
        return cls(site, datetime.fromisoformat(task.data["start"]), **data, labels=task.labels)


_STORED = [each.name for each in fields(Stream) if each.name not in ("site", "start", "labels")]


def check_rows(history: int, length: int, hours: int = 1) -> range:
    """Spot checks close a step."""
    return range((history - 1) % HOUR_ROWS, length, hours * HOUR_ROWS) if hours else range(0)


def averaging_rows(limit: Limit) -> int:
    """0 for a limit that is held against single readings, as any of under five minutes is."""
    return -(-limit.minutes // ROW_MINUTES) if limit.minutes >= ROW_MINUTES else 0


def extreme_column(sensor: str, limit: Limit) -> str:
    return f"{sensor}_{'min' if limit.lower else 'max'}"
