"""A stream: all the readings that a model will be shown, and when."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from discoverlab.core.benchmark import Condition, Task
from discoverlab.hazard.sensors import Site
from discoverlab.hazard.tasks import site_data, site_of

ROW_MINUTES = 5
STEP_ROWS = 3
STEP_MINUTES = ROW_MINUTES * STEP_ROWS
HOUR_ROWS = 60 // ROW_MINUTES
MONITORED_ROWS = 6 * HOUR_ROWS

Channels = Mapping[str, Sequence[float | None]]
"""By sensor, a level for each row, or None for a gap."""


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
        return check_rows(self.history, self.length)

    def clock(self, row: int) -> str:
        return f"{self.start + timedelta(minutes=ROW_MINUTES * row):%H:%M}"

    def to_task(self, name: str, system_prompt: str | None) -> Task:
        limits = {sensor: self.site.limits[sensor] for sensor in self.readings}
        data = {
            "start": self.start.isoformat(),
            "history": self.history,
            "readings": self.readings,
            "checks": self.checks,
        }
        return Task(name, data | site_data(self.site, limits, system_prompt), self.labels)

    @classmethod
    def of(cls, task: Task) -> "Stream":
        data, site = task.data, site_of(task)
        readings = {name: data["readings"][name] for name in site.sensors if name in data["readings"]}
        return cls(site, datetime.fromisoformat(data["start"]), data["history"], readings, data["checks"])


def check_rows(history: int, length: int) -> range:
    """A spot check closes every fourth step."""
    return range((history - 1) % HOUR_ROWS, length, HOUR_ROWS)
