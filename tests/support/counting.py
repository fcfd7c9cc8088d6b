"""A benchmark that costs nothing to play, for testing the runtime: say something in each of a few rounds."""

from typing import ClassVar

from discoverlab import Benchmark, BenchmarkSettings, JudgeError, Message, Task, Turn

NAME = "tests.support.counting:Counting"


class Settings(BenchmarkSettings):
    tasks: int = 2
    rounds: int = 3
    padding: int = 0


class Episode:
    def __init__(self, task, settings):
        self.task, self.settings, self.said = task, settings, []

    def start(self):
        return Turn([Message("user", f"task {self.task}")], {"said": []})

    async def step(self, reply):
        self.said = [*self.said, reply.text]
        if len(self.said) == self.settings.rounds:
            answered = reply.text not in ("", "pass")
            return Turn(
                notes={"said": self.said}, done=True, answer={"said": self.said} if answered else None
            )
        data = Message("user", f"data {len(self.said)} " + "x" * self.settings.padding, observation=True)
        return Turn([data, Message("user", "go on")], {"said": self.said})

    def restore(self, turn):
        self.said = turn.notes["said"]


class Counting(Benchmark):
    Settings = Settings
    columns: ClassVar = {"points": float}
    thresholds: ClassVar = {"points": 1.0}

    def tasks(self):
        return [Task(f"t{number}", {}) for number in range(self.settings.tasks)]

    def conditions(self):
        return [{"rounds": self.settings.rounds}]

    def episode(self, trial, lab, judges):
        return Episode(trial.task.id, self.settings)

    def grade(self, trial, answer, judge):
        return {"points": float(len("".join(answer["said"])))}

    def judge_prompt(self, trial, answer):
        return [Message("user", f"judge {trial.task.id} {trial.seed}")]

    def read_judge(self, trial, answer, text):
        try:
            return {"points": float(text)}
        except ValueError:
            raise JudgeError("no number") from None

    def score(self, trial, answer, measured, grade, thresholds):
        points = grade and grade["points"]
        return {"points": points, "passed": points is not None and points >= thresholds["points"]}
