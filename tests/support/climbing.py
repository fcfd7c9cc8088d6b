"""The ladder's chooser and tables, on worlds that cost nothing: a model passes up to the level it names."""

from discoverlab import Task
from discoverlab.discovery.climbing import Climbing
from tests.support import counting

NAME = "tests.support.climbing:Steps"


class Settings(counting.Settings):
    rounds: int = 1
    margin: float = 1.5
    most: int = 12


class Stairs(Climbing):
    def make_task(self, key, held, dry_run):
        level, number = key
        return Task(f"step-{level}-{number}", {"level": level}, {"level": level}, private=True)


class Steps(counting.Counting):
    Settings = Settings

    def chooser(self):
        return Stairs(self.settings.margin, self.settings.most)

    def grade(self, trial, answer, judge):
        return {"points": float(answer["said"][0]) - trial.task.data["level"] + 1}
