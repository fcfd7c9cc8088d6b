"""What a benchmark supplies to the runtime: tasks, episodes, scoring and a summary."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from discoverlab.core.chat import Message
from discoverlab.core.episode import Dialogue, Episode, Json, Turn
from discoverlab.core.errors import Unavailable, UserError
from discoverlab.core.lab import Lab
from discoverlab.core.measures import PASSED, Measure, by_task, finished, task_mean
from discoverlab.core.pass_rates import pass_rate_table, pass_rates
from discoverlab.core.templates import Templates
from discoverlab.core.views import Criterion, View

Condition = dict[str, str | int | float | bool | None]
Rows = Sequence[Json]
Key = TypeVar("Key")

ADAPTIVE = "adaptive"
"""The label, and so the column, that is true for a task which a `Chooser` chose."""


@dataclass(frozen=True)
class Task:
    """One world or scenario.

    Attributes:
        id: Its name in the tables, unique in the benchmark.
        data: All that defines it, as JSON. It is part of a trial's identity.
        labels: More columns for its trials' rows, such as a category.
        private: Has its data encrypted in the run folder, and keeps its transcripts out of reports.
    """

    id: str
    data: Json
    labels: Condition = field(default_factory=dict)
    private: bool = False


@dataclass(frozen=True)
class Trial:
    """One model on one task, under one condition, with one seed.

    Attributes:
        id: A digest of all that shapes it, by which a resume finds its transcript.
        model: The model's name.
        task: What it works on.
        condition: One of the benchmark's `conditions()`, with the key `prompts` added.
        seed: Tells repeats apart. An episode should draw all its randomness from it.
    """

    id: str
    model: str
    task: Task
    condition: Condition
    seed: int


@dataclass(frozen=True)
class ImportedTrial:
    """A trial read from another harness's files."""

    model: str
    task: Task
    condition: Condition
    seed: int
    dialogue: Dialogue
    """Ends with a turn that is `done`. It is empty for a trial that is known to be missing."""
    grades: Mapping[str, Json] = field(default_factory=dict)
    """Grades that came with it, by judge. With none, the benchmark's default judge grades it."""


@dataclass(frozen=True)
class Forecast:
    """How an adaptive sweep is likely to end for one kind of model, in words and in tasks played."""

    case: str
    tasks: int
    precision: str


class Chooser(ABC, Generic[Key]):
    """Makes a sweep adaptive: it chooses the tasks of each model and condition from their results so far.

    Its methods get the rows of one model under one condition, as for `summarize`, in the order in which
    their tasks were chosen. Each chosen task is played with every seed.
    """

    @abstractmethod
    def next_tasks(self, trials: Rows) -> Sequence[Key]:
        """Names the tasks to add now, without making them. It is asked at the start and after each trial.

        So that a resume chooses the same tasks, the order in which trials finish must change only when a
        task is named, and never which.
        """

    @abstractmethod
    def make_task(self, key: Key, held: Sequence[Task], dry_run: bool) -> Task:
        """The task that `next_tasks` named. It may be slow. The other arguments are as for `tasks_beside`."""

    def shortfall(self, trials: Rows) -> str | None:
        """How these results fall short of what the settings ask, if they do."""
        return None

    def forecast(self, most: int | None) -> Sequence[Forecast]:
        """For the dry run, with the typical case first. `most` is how many tasks a budget pays for."""
        return []


class BenchmarkSettings(BaseModel):
    """The base of a benchmark's own config keys. Subclass it, and declare each as a pydantic field.

    Users write the keys at the top level of a sweep. An unknown key or a wrong type stops the launch.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Benchmark(ABC):
    """The base of a benchmark: its tasks, its episodes, and how they are scored and shown.

    A finished episode is measured once, graded by each judge, and scored for each grade and thresholds.
    A subclass must have `tasks`, `episode`, `grade` and `score`.

    An instance is pickled to other machines, and rebuilt to report on old runs. So only `tasks` may read
    the user's files, and what the other methods need from them travels in the task.

    Args:
        settings: An instance of its `Settings`.
        templates: Its prompts, with the user's replacements.
    """

    Settings: ClassVar[type[BenchmarkSettings]] = BenchmarkSettings
    """Its config keys, which stand at the top level beside the runtime's."""
    columns: ClassVar[Mapping[str, Any]] = {}
    """What `score` returns besides `passed`, each with its type: bool, int, float, str, or a list.

    A private task's texts stay out of reports. For one of a few fixed words, which may be shown, give a
    `StrEnum`.
    """
    answer_columns: ClassVar[Sequence[str]] = ()
    """The keys of an answer whose texts the Parquet tables hold, for tasks that are not private."""
    rule_judges: ClassVar[Sequence[str]] = ("rules",)
    """The judges that `grade` implements. The first is the default."""
    thresholds: ClassVar[Mapping[str, float | None]] = {}
    """The defaults of the thresholds that `score` takes."""
    agents: ClassVar[Mapping[str, str]] = {}
    """Its built-in agents: name → "module:Class"."""
    model_defaults: ClassVar[Mapping[str, Any]] = {}
    """Settings, such as `temperature`, for models that do not give their own."""
    default_seeds: ClassVar[Sequence[int]] = (0, 1, 2, 3, 4)
    """The seeds when none are given. A count of seeds starts from the first of these."""
    prompt_folder: ClassVar[Path | None] = None
    """Its Jinja templates, `NAME.j2`. Those named `judge*` belong to the judge, and not to the trial."""
    simulator: ClassVar[str | None] = None
    """A module with `simulate(world, experiments)` and `cost(world, experiment)`, for `lab.simulate`.

    Its `prepare()`, if it has one, is called once in a process that serves nothing else.
    """
    sandbox: ClassVar[bool] = False
    """Whether it calls `lab.run_law`. A benchmark that has a simulator always may."""
    measure_version: ClassVar[int] = 1
    """Raise it after mending `measure`, and stored trials are measured and scored again."""
    rule_versions: ClassVar[Mapping[str, int]] = {}
    """The same for `grade`, by judge. One that is not listed has version 1."""
    score_version: ClassVar[int] = 1
    """The same for `score`."""

    def __init__(self, settings: Any, templates: Templates) -> None:
        self.settings = settings
        self.templates = templates

    @classmethod
    def pin_settings(cls, settings: Json, stored: Json | None) -> Json:
        """The settings that a launch uses and stores, such as a version in place of "the newest".

        `stored` holds the run folder's settings. It is empty for a new folder, and None without a folder.
        """
        return settings

    @classmethod
    def defaults_for(cls, given: Json) -> Json:
        """Defaults that follow from the keys that are given, which are not yet checked."""
        return {}

    @classmethod
    def default_judge(cls, settings: Any) -> str:
        """The judge when a sweep names none, for an instance of its `Settings`."""
        return cls.rule_judges[0]

    @abstractmethod
    def tasks(self) -> list[Task]:
        """Chooses the tasks by the settings. It is called once a launch, in the driver.

        Raises:
            UserError: A setting names something that does not exist, or a file is not valid.
        """

    def tasks_beside(self, held: Sequence[Task], dry_run: bool) -> list[Task]:
        """`tasks`, for a benchmark whose private tasks are slow to make, or differ between machines.

        Args:
            held: The private tasks in the run folder, which are to be used and not made again.
            dry_run: Only `estimate` will see the tasks, so one that is not held may be a stand-in.
        """
        return self.tasks()

    def chooser(self) -> Chooser[Any] | None:
        """With one, a sweep asks it for tasks as it goes, and does not call `tasks`."""
        return None

    def fewest_tasks(self) -> int:
        """At least how many `tasks` will give, so that too large a sweep is refused before they are made."""
        return 1

    def conditions(self) -> list[Condition]:
        """One for each combination of settings. The runtime adds the key `prompts`."""
        return [{}]

    def offers_tools(self, condition: Condition) -> bool:
        """Whether its episodes offer tools under this condition. The start-up check then sends one too."""
        return False

    def outside_condition(self, condition: Condition) -> Condition:
        """The condition as a `command` or `external` agent plays it, which must be by tools."""
        raise UserError("This benchmark offers no tools, so no command or external agent can play it.")

    def enforced_condition(self, condition: Condition, metered: bool) -> Condition:
        """The condition without an allowance that would not bind. `metered`: we see all that it computes."""
        return condition

    def wording(self, task: Task, condition: Condition) -> list[Any]:
        """What an agent is sent here, as JSON, so that an edit to it makes new trials.

        By default it is the templates' text. Add to it the prompts as rendered, if code writes some of them.
        """
        return [self.templates.digest(lambda name: not name.startswith("judge"))]

    def judge_wording(self) -> list[Any]:
        """The same for judge models, whose grades it names. It must not depend on the sweep's tasks."""
        return [self.templates.digest(lambda name: name.startswith("judge"))]

    def aside_models(self) -> list[str]:
        """The models that its episodes may put questions to."""
        return []

    def cautions(self, trials: Sequence[Trial]) -> list[str]:
        """What the user should hear before these trials are played."""
        return []

    @abstractmethod
    def episode(self, trial: Trial, lab: Lab, judges: Sequence[str]) -> Episode:
        """Makes a new episode, also when a trial is resumed.

        Args:
            trial: What to play.
            lab: The simulator and the sandbox, as far as the class declares them.
            judges: The names of the sweep's judges, for an episode that must ask what one of them reads.
        """

    def estimate(self, trial: Trial) -> tuple[int, int, int]:
        """The agent's calls, input tokens and output tokens in a typical trial.

        It serves the dry run and the budget, and with several calls the first prompt is cached too.
        """
        return 1, 1000, 500

    async def measure(self, trial: Trial, dialogue: Dialogue, answer: Json | None, lab: Lab) -> Json:
        """The part of scoring that is the same for every judge.

        Args:
            trial: What was played.
            dialogue: Its turns and replies.
            answer: The last turn's, or None if the agent gave none.
            lab: As for `episode`.

        Returns:
            JSON, which is stored and passed to `score`.
        """
        return {}

    @abstractmethod
    def grade(self, trial: Trial, answer: Json, judge: str) -> Json:
        """Grades an answer by rule.

        Args:
            trial: What was played.
            answer: The last turn's.
            judge: One of `rule_judges`.

        Returns:
            JSON, which is stored and passed to `score`. Its `reason`, if any, goes into the tables. A true
            `unsure` passes the answer to the model of a judge that was given as `{unsure: MODEL}`.
        """

    def judge_prompt(self, trial: Trial, answer: Json) -> list[Message]:
        """What a judge model is asked."""
        raise Unavailable("this benchmark has no prompt for a judge model")

    def read_judge(self, trial: Trial, answer: Json, text: str) -> Json:
        """The grade in a judge model's reply. Raises JudgeError if there is none."""
        raise Unavailable("this benchmark has no prompt for a judge model")

    def combine(self, grades: Sequence[Json]) -> Json:
        """A panel's grade: the median of each number, and the commonest of anything else."""
        combined: Json = {}
        for key in grades[0]:
            values = [grade[key] for grade in grades if key in grade]
            if all(type(value) in (int, float) for value in values):
                combined[key] = statistics.median(values)
            else:
                combined[key] = max(values, key=values.count)
        return combined

    @abstractmethod
    def score(
        self, trial: Trial, answer: Json | None, measured: Json, grade: Json | None, thresholds: Json
    ) -> Json:
        """Decides whether a trial passed.

        Args:
            trial: What was played.
            answer: The last turn's, or None if the agent gave none.
            measured: What `measure` gave.
            grade: One judge's. None if there is no answer, or if the judge failed.
            thresholds: A value for each of the class's `thresholds`.

        Returns:
            `passed`, and a value for each of `columns`.
        """

    def summarize(self, trials: Rows, scores: Rows) -> list[Json]:
        """One entry for each model × condition, with the keys `model` and `condition`, for summary.json.

        `trials` and `scores` are the rows of the two Parquet files. Both have `trial_id`, `model`, `task`,
        `seed`, `condition` (a label of the settings that vary), the condition's settings, the task's labels,
        `status`, `judge`, `passed` and the benchmark's columns, which are None until the trial is scored.
        """
        return pass_rates(trials)

    def views(self, trials: Rows, scores: Rows) -> list[View]:
        """Its tables and figures."""
        return [pass_rate_table(trials)]

    def criteria(self, row: Json, thresholds: Json) -> Sequence[Criterion]:
        """What a pass takes, beside what a scored trial reached. Its page opens with these.

        Args:
            row: Its row, as for `summarize`. Use only numbers, as these are shown for a private task too.
            thresholds: As for `score`.
        """
        return []

    def cause_in_words(self, row: Json) -> str:
        """A sentence or two that stand below the criteria, from the row alone."""
        return ""

    def trial_views(self, trial: Trial, answer: Json | None, measured: Json) -> list[View]:
        """What the report shows of one trial's outcome, beside the messages and the judges' grades."""
        return []

    def turn_views(self, trial: Trial, turn: Turn) -> list[View]:
        """What the report shows beside one turn's messages."""
        return []

    def task_views(self, task: Task, measured: Json) -> list[View]:
        """A task's card in the report. `measured` is from one of its trials, or empty."""
        return []

    def column_title(self, name: str, judges: Collection[str]) -> str:
        """What the report calls one of its columns, in trials scored by these judges."""
        return name

    def task_metrics(self, trials: Rows) -> dict[str, float | None]:
        """What models are compared on, by name, from one model's finished trials of one task."""
        metrics = {PASSED.name: PASSED.of(trials)}
        for name in (name for name, kind in self.columns.items() if kind is float):
            values = [row[name] for row in trials if row[name] is not None]
            metrics[name] = statistics.fmean(values) if values else None
        return metrics

    def measures(self, trials: Rows) -> list[Measure]:
        """What these trials get paired differences on. By default, the mean of each of `task_metrics`."""

        def mean_of(name: str) -> Measure:
            extremes = PASSED.extremes if name == PASSED.name else None
            return task_mean(name, lambda rows: self.task_metrics(rows).get(name), extremes)

        tasks = by_task(finished(trials)).values()
        names = dict.fromkeys(name for rows in tasks for name in self.task_metrics(rows))
        return [mean_of(name) for name in names]

    def publishable(self, row: Json) -> Json:
        """A private trial's row, less any numbers that tell of the task itself, for a results folder."""
        return row

    def compared_as(self, condition: str) -> str:
        """A condition's label in paired differences. Conditions that its ranking pools get the same one."""
        return condition

    def exports(self, trials: Rows, scores: Rows) -> dict[str, Json]:
        """JSON files to write beside the report, by name."""
        return {}

    @classmethod
    def read_foreign(cls, path: Path) -> list[ImportedTrial] | None:
        """The trials in another harness's results, or None if `path` is not of this benchmark."""
        return None
