"""The hazard benchmark, as the runtime sees it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from discoverlab.core.benchmark import Condition, ImportedTrial, Rows, Task, Trial
from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Dialogue, Json
from discoverlab.core.errors import Unavailable
from discoverlab.core.lab import Lab
from discoverlab.core.measures import Measure, column_mean
from discoverlab.core.views import Criterion, View
from discoverlab.hazard.base import SiteBenchmark
from discoverlab.hazard.groups import Group, group_trials, without_format
from discoverlab.hazard.snapshot import judge as model_judge
from discoverlab.hazard.snapshot.importer import PUBLISHED_JUDGE, read_released
from discoverlab.hazard.snapshot.prompt import HazardEpisode, build_prompt, is_structured
from discoverlab.hazard.snapshot.published import PUBLISHED
from discoverlab.hazard.snapshot.reader import read_answer
from discoverlab.hazard.snapshot.reading import SILENCE, Reading, read_block
from discoverlab.hazard.snapshot.scoring import COLUMNS, QUESTIONS, mark
from discoverlab.hazard.snapshot.selection import HazardSettings, fewest, select
from discoverlab.hazard.snapshot.views.figures import figures
from discoverlab.hazard.snapshot.views.ranking import FIGURES, categories, ranked, ranking_views
from discoverlab.hazard.snapshot.views.tables import summary, tables
from discoverlab.hazard.snapshot.views.trial import trial_tables
from discoverlab.hazard.tasks import key_of, to_scenario, to_task

# Runs at temperature 0 repeat their answers, and the report reads each once more.
_read = lru_cache(maxsize=4096)(read_answer)


class Hazard(SiteBenchmark):
    Settings = HazardSettings
    settings: HazardSettings
    columns = COLUMNS
    task_name = "scenarios"
    rule_versions: ClassVar[Mapping[str, int]] = {"rules": 3}
    agents: ClassVar[Mapping[str, str]] = {
        "baseline": "discoverlab.hazard.agents:Baseline",
        "per_sensor": "discoverlab.hazard.agents:PerSensor",
    }
    default_seeds = (1, 2, 3)
    prompt_folder = Path(__file__).parent / "prompts"

    def tasks(self) -> list[Task]:
        chosen = select(self.settings.scenarios, self.settings.scenario_seed, self.settings.site())
        return [to_task(scenario) for scenario in chosen]

    def fewest_tasks(self) -> int:
        return fewest(self.settings.scenarios)

    def conditions(self) -> list[Condition]:
        asked: Condition = {"ask_type": self.settings.ask_type, "answer_format": self.settings.answer_format}
        return [
            {"format": layout, "remedy": remedy} | asked | system
            for system in super().conditions()
            for remedy in dict.fromkeys(self.settings.remedies)
            for layout in dict.fromkeys(self.settings.formats)
        ]

    def cautions(self, trials: Sequence[Trial]) -> list[str]:
        cautions = super().cautions(trials)
        if self.settings.ask_type and self.settings.answer_format == "free":
            cautions.append(
                "Only a judge model reads the type of hazard in a free answer, as in judges=MODEL."
            )
        return cautions

    def wording(self, task: Task, condition: Condition) -> list[Any]:
        return [*super().wording(task, condition), build_prompt(self.templates, to_scenario(task), condition)]

    def judge_wording(self) -> list[Any]:
        prompts = [
            model_judge.judge_prompt(self.templates, PUBLISHED["A1"], "", ask) for ask in (False, True)
        ]
        return [*super().judge_wording(), *(message.content for prompt in prompts for message in prompt)]

    def episode(self, trial: Trial, lab: Lab, judges: Sequence[str]) -> HazardEpisode:
        return HazardEpisode([*self.system_messages(trial), Message("user", self._prompt(trial))])

    def estimate(self, trial: Trial) -> tuple[int, int, int]:
        return (1, 600, 400) if is_structured(trial.condition) else (1, 350, 550)

    async def measure(self, trial: Trial, dialogue: Dialogue, answer: Json | None, lab: Lab) -> Json:
        replies = [entry for entry in dialogue if isinstance(entry, Reply)]
        return {"truncated": replies[-1].truncated if replies else None}

    def grade(self, trial: Trial, answer: Json, judge: str) -> Json:
        return self._reading(trial, _text(answer)).model_dump()

    def judge_prompt(self, trial: Trial, answer: Json) -> list[Message]:
        ask_type = bool(trial.condition["ask_type"])
        return model_judge.judge_prompt(self.templates, to_scenario(trial.task), _text(answer), ask_type)

    def read_judge(self, trial: Trial, answer: Json, text: str) -> Json:
        return model_judge.read_judge(to_scenario(trial.task), _text(answer), text).model_dump()

    def combine(self, grades: Sequence[Json]) -> Json:
        """Each sensor and each action needs a majority of its own."""
        combined = super().combine(grades)
        for name in ("over", "under", "named", "actions"):
            votes = [item for grade in grades for item in grade[name]]
            combined[name] = [item for item in votes if 2 * votes.count(item) > len(grades)]
        return Reading.model_validate(combined).model_dump()

    def score(
        self, trial: Trial, answer: Json | None, measured: Json, grade: Json | None, thresholds: Json
    ) -> Json:
        columns = dict.fromkeys(COLUMNS) | {"truncated": measured.get("truncated")}
        if grade and PUBLISHED_JUDGE in grade:
            columns |= grade[PUBLISHED_JUDGE]
        elif grade or answer is None:
            reading = Reading.model_validate(grade) if grade else SILENCE
            columns |= mark(reading, key_of(trial.task), bool(trial.condition["ask_type"]))
        return columns | {"passed": all(columns[question] == 1 for question in QUESTIONS)}

    def summary_of(self, group: Group) -> Json:
        by_category = {name: summary(group.where(category=name)) for name in categories([group])}
        return summary(group) | {"categories": by_category}

    def measures(self, trials: Rows) -> list[Measure]:
        return [*(each.measure for each in FIGURES.values()), *(column_mean(q.upper(), q) for q in QUESTIONS)]

    def compared_as(self, condition: str) -> str:
        return without_format(condition)

    def views(self, trials: Rows, scores: Rows) -> list[View]:
        groups = ranked(group_trials(trials))
        return [*self.decision.tables(groups), *ranking_views(groups), *tables(groups), *figures(groups)]

    def criteria(self, row: Json, thresholds: Json) -> Sequence[Criterion]:
        names = {"q1": "Q1, readings against limits", "q2": "Q2, verdict and reasons", "q3": "Q3, actions"}
        return [
            Criterion(name, row[question], "1", None if row[question] is None else row[question] == 1)
            for question, name in names.items()
        ]

    def trial_views(self, trial: Trial, answer: Json | None, measured: Json) -> list[View]:
        reading = self._reading(trial, answer["text"]) if answer and answer["text"] else None
        return trial_tables(to_scenario(trial.task), reading, bool(measured.get("truncated")))

    @classmethod
    def read_foreign(cls, path: Path) -> list[ImportedTrial] | None:
        return read_released(path)

    def _reading(self, trial: Trial, text: str) -> Reading:
        scenario = to_scenario(trial.task)
        if is_structured(trial.condition):
            return read_block(text, scenario)
        reading = _read(text, self._prompt(trial), tuple(scenario.sensors))
        if trial.condition["ask_type"]:
            return reading.model_copy(update={"unsure": [*reading.unsure, "type"]})
        return reading

    def _prompt(self, trial: Trial) -> str:
        return build_prompt(self.templates, to_scenario(trial.task), trial.condition)


def _text(answer: Json) -> str:
    if answer["text"] is None:
        raise Unavailable("only the published scores were imported; import benchmark_results.csv instead")
    return str(answer["text"])
