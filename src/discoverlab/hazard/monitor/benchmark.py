"""Hazard monitoring, as the runtime sees it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

from discoverlab.core.benchmark import Condition, Rows, Task, Trial
from discoverlab.core.episode import Json
from discoverlab.core.lab import Lab
from discoverlab.core.measures import Measure
from discoverlab.core.views import Criterion, View
from discoverlab.hazard.base import SiteBenchmark
from discoverlab.hazard.groups import Group, group_trials
from discoverlab.hazard.monitor.episode import Call, MonitorEpisode, read_call
from discoverlab.hazard.monitor.key import stream_keys
from discoverlab.hazard.monitor.page import criteria, stream_views
from discoverlab.hazard.monitor.scoring import COLUMNS, mark
from discoverlab.hazard.monitor.selection import MonitorSettings, fewest, select
from discoverlab.hazard.monitor.stream import Stream
from discoverlab.hazard.monitor.summary import FIGURES
from discoverlab.hazard.monitor.views import ranked, run_views


class HazardMonitor(SiteBenchmark):
    Settings = MonitorSettings
    settings: MonitorSettings
    columns = COLUMNS
    task_name = "streams"
    agents: ClassVar[Mapping[str, str]] = {
        "limits_only": "discoverlab.hazard.agents:LimitsOnly",
        "additive_index": "discoverlab.hazard.agents:AdditiveIndex",
        "trend": "discoverlab.hazard.agents:Trend",
        "all_evidence": "discoverlab.hazard.agents:AllEvidence",
        "always_alarm": "discoverlab.hazard.agents:AlwaysAlarm",
        "never_alarm": "discoverlab.hazard.agents:NeverAlarm",
    }
    default_seeds = (1,)
    prompt_folder = Path(__file__).parent / "prompts"

    def tasks(self) -> list[Task]:
        return select(self.settings)

    def fewest_tasks(self) -> int:
        return fewest(self.settings)

    def wording(self, task: Task, condition: Condition) -> list[Any]:
        opening = MonitorEpisode(Stream.of(task), self.templates).start()
        return [*super().wording(task, condition), *(message.content for message in opening.messages)]

    def episode(self, trial: Trial, lab: Lab, judges: Sequence[str]) -> MonitorEpisode:
        return MonitorEpisode(Stream.of(trial.task), self.templates, self.system_messages(trial))

    def estimate(self, trial: Trial) -> tuple[int, int, int]:
        stream = Stream.of(trial.task)
        steps = len(stream.ends)
        row = 5 + 4 * len(stream.readings)
        reply = 100
        # Each call is sent all that came before it.
        return (
            steps,
            sum(900 + row * end + (reply + 50) * n for n, end in enumerate(stream.ends)),
            steps * reply,
        )

    def grade(self, trial: Trial, answer: Json, judge: str) -> Json:
        stream = Stream.of(trial.task)
        calls = zip(stream.ends, _calls(stream, answer), strict=True)
        return {"calls": {stream.clock(end - 1): call and asdict(call) for end, call in calls}}

    def score(
        self, trial: Trial, answer: Json | None, measured: Json, grade: Json | None, thresholds: Json
    ) -> Json:
        if answer is not None and grade is None:
            return dict.fromkeys(COLUMNS) | {"passed": False}
        stream = Stream.of(trial.task)
        calls = [grade["calls"][stream.clock(end - 1)] if grade else None for end in stream.ends]
        return mark([Call(**call) if call else None for call in calls], stream_keys(stream))

    def summary_of(self, group: Group) -> Json:
        difficulties = group.split("difficulty")
        return group.progress | {
            "unreadable_steps": sum(group.values("unreadable_steps")),
            **{name: figure.summary(group) for name, figure in FIGURES.items()},
            "skill_by_difficulty": {
                name: FIGURES["skill"].summary(own) for name, own in difficulties.items() if name
            },
        }

    def measures(self, trials: Rows) -> list[Measure]:
        return [figure.measure for figure in FIGURES.values()]

    def views(self, trials: Rows, scores: Rows) -> list[View]:
        groups = ranked(group_trials(trials))
        return [*self.decision.tables(groups), *run_views(groups)]

    def criteria(self, row: Json, thresholds: Json) -> Sequence[Criterion]:
        return criteria(row)

    def trial_views(self, trial: Trial, answer: Json | None, measured: Json) -> list[View]:
        stream = Stream.of(trial.task)
        return stream_views(stream, _calls(stream, answer))

    def task_views(self, task: Task, measured: Json) -> list[View]:
        return stream_views(Stream.of(task))


def _calls(stream: Stream, answer: Json | None) -> list[Call | None]:
    calls: list[Call | None] = [None] * len(stream.ends)
    for step, text in enumerate(answer["replies"] if answer else ()):
        with suppress(ValueError):
            calls[step] = read_call(text, stream)
    return calls
