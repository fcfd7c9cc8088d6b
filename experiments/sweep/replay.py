"""A benchmark that only says recorded messages, so that a run costs what the harness costs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from discoverlab import Benchmark, BenchmarkSettings, Message, Reply, Task, Trial, Turn


class Recital:
    def __init__(self, turns: list[list[dict[str, Any]]]) -> None:
        self.turns, self.said = turns, 0

    def start(self) -> Turn:
        self.said += 1
        return Turn([Message(**message) for message in self.turns[self.said - 1]], {"said": self.said})

    async def step(self, reply: Reply) -> Turn:
        return self.start() if self.said < len(self.turns) else Turn(done=True, answer={"text": reply.text})

    def restore(self, turn: Turn) -> None:
        self.said = turn.notes["said"]


class Replay(Benchmark):
    class Settings(BenchmarkSettings):
        conversations: str

    def tasks(self) -> list[Task]:
        recorded = json.loads(Path(self.settings.conversations).read_text())
        return [Task(world, {"turns": turns}) for world, turns in recorded.items()]

    def episode(self, trial: Trial, lab: Any, judges: Sequence[str]) -> Recital:
        return Recital(trial.task.data["turns"])

    def grade(self, trial: Trial, answer: dict[str, Any], judge: str) -> dict[str, Any]:
        return {"passed": "</" in answer["text"]}

    def score(self, trial: Trial, answer: Any, measured: Any, grade: Any, thresholds: Any) -> dict[str, Any]:
        return grade
