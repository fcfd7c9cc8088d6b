"""A small benchmark, and run folders of it written event by event."""

import json
import subprocess
import sys

from discoverlab.config.schema import JudgeSpec, ModelSpec, SweepConfig
from discoverlab.core.benchmark import Benchmark, BenchmarkSettings, Task
from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Turn
from discoverlab.core.views import Chart, Column, HeatMap, Series, Table, Text
from discoverlab.results.events import Grade, Measured, Score
from discoverlab.results.plan import make_plan
from discoverlab.results.run import Run
from discoverlab.results.store import Entry, Store
from discoverlab.results.tally import group_by

HOSTILE = (
    '</script><script>window.hacked=1</script><img src="http://127.0.0.1:9/x" onerror="window.hacked=1">'
    "<!--<script> [bold red]x[/] \x1b[2J\x1b]0;title\x07 \u202e \ud83d $x^$ {{ 7 * 7 }}"
)
MARKUP = HOSTILE.partition("<!--")[0]
SECRET = "the-private-law"


class ToySettings(BenchmarkSettings):
    levels: tuple[int, ...] = (1,)
    tasks: tuple[str, ...] = ("one", "two", "secret")
    release: int = 1


class Toy(Benchmark):
    Settings = ToySettings
    columns = {"mark": float, "remark": str}  # noqa: RUF012

    def tasks(self):
        data = {"release": self.settings.release}
        return [Task(name, data, private=name == "secret") for name in self.settings.tasks]

    def conditions(self):
        return [{"level": level} for level in self.settings.levels]

    def episode(self, trial, lab, judges):
        raise NotImplementedError

    grade = score = episode

    def summarize(self, trials, scores):
        return [
            {
                "model": model,
                "condition": condition,
                "passed": sum(row["passed"] for row in rows),
                "curve": [{"k": k, "mean": k * sum(row["passed"] for row in rows)} for k in (1, 2)],
            }
            for (model, condition), rows in group_by(trials, "model", "condition").items()
        ]

    def views(self, trials, scores):
        summary = self.summarize(trials, scores)
        rows = [[entry["model"], entry["condition"], entry["passed"]] for entry in summary]
        curves = [Series(entry["model"], [1, 2], [p["mean"] for p in entry["curve"]]) for entry in summary]
        models, tasks = (list(dict.fromkeys(row[key] for row in trials)) for key in ("model", "task"))
        cells = group_by(trials, "model", "task")
        ids = [[[row["trial_id"] for row in cells.get((m, t), [])] for t in tasks] for m in models]
        values = [[0.5] * len(tasks)] * len(models)
        return [
            Table(
                "board",
                "Board",
                [Column("Model"), Column("Condition"), Column("Passed")],
                rows,
                headline=True,
            ),
            Chart("curves", "Curves", "line", curves),
            HeatMap("heat", "Heat", models, tasks, values, [[HOSTILE] * len(tasks)] * len(models), ids),
        ]

    def trial_views(self, trial, answer, measured):
        return [Text("answer", "Answer", answer["text"], code=True)]

    def task_views(self, task, measured):
        return [Text("card", "", f"release {task.data['release']}")]


def plan_run(folder, models=("weak", "strong"), seeds=(0, 1), judge="rules", temperature=None, **settings):
    config = SweepConfig(
        benchmark="tests.report.toy:Toy",
        settings=settings,
        models=[ModelSpec(name=name, id=name, temperature=temperature) for name in models],
        judges=[JudgeSpec(name=judge)],
        seeds=seeds,
    )
    folder.mkdir(parents=True, exist_ok=True)
    store = Store(folder, make_plan(config))
    store.write_plan()
    return store


def play(store, trial, text="an answer"):
    """Every model but "weak" passes."""
    text = SECRET if trial.task.private else text
    passed, judge = trial.model != "weak", store.config.judges[0].name
    dialogue = [Turn([Message("user", "a question")]), Reply(text, input_tokens=7, cost_usd=0.25)]
    events = [*dialogue, Turn(done=True, answer={"text": text}), Measured({})]
    events.append(Grade(judge, store.plan.primary, "scored", {"reason": f"because {text}"}))
    columns = {"passed": passed, "mark": 0.9 if passed else 0.1 * trial.seed, "remark": text}
    events.append(Score(judge, store.plan.primary, store.plan.thresholds, "scored", None, text, columns))
    store.append([(trial, Entry.of(event)) for event in events])


def finished_run(folder, text="an answer", **options):
    store = plan_run(folder, **options)
    for trial in store.trials:
        play(store, trial, text)
    return Run(folder)


def offline_runs(run):
    """By model, as W&B's own reader gives them."""
    command = [sys.executable, "-m", "wandb", "leet", "summary"]
    folders = run.path.glob("wandb/offline-run-*")
    records = [json.loads(subprocess.check_output([*command, folder])) for folder in folders]
    assert len({record["config"]["model"] for record in records}) == len(records)
    return {record["config"]["model"]: record for record in records}
