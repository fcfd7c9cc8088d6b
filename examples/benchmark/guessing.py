"""A benchmark in which the agent finds a number from 1 to 100, and an agent that plays it."""

from collections.abc import Sequence
from typing import Any, ClassVar

from discoverlab import Benchmark, BenchmarkSettings, Message, Reply, Task, Trial, Turn

Json = dict[str, Any]
RULES = "Guess my number, from 1 to 100. Reply with the number alone."


class Game:
    def __init__(self, number: int, tries: int) -> None:
        self.number, self.tries, self.used = number, tries, 0

    def start(self) -> Turn:
        return Turn([Message("user", RULES)], {"used": 0})

    async def step(self, reply: Reply) -> Turn:
        self.used += 1
        guess = int(text) if (text := reply.text.strip()[:9]).isdecimal() else 0
        if guess == self.number or self.used == self.tries:
            return Turn(done=True, answer={"guess": guess})
        return Turn([Message("user", "higher" if guess < self.number else "lower")], {"used": self.used})

    def restore(self, turn: Turn) -> None:
        self.used = turn.notes["used"]


class Guessing(Benchmark):
    class Settings(BenchmarkSettings):
        tries: int = 7

    columns: ClassVar = {"miss": float}
    agents: ClassVar = {"bisect": f"{__name__}:Bisect"}

    def tasks(self) -> list[Task]:
        return [Task(f"number_{number}", {"number": number}) for number in (1, 25, 50, 99)]

    def conditions(self) -> list[Json]:
        return [{"tries": self.settings.tries}]

    def episode(self, trial: Trial, lab: Any, judges: Sequence[str]) -> Game:
        return Game(trial.task.data["number"], self.settings.tries)

    def grade(self, trial: Trial, answer: Json, judge: str) -> Json:
        return {"miss": abs(answer["guess"] - trial.task.data["number"])}

    def score(
        self, trial: Trial, answer: Json | None, measured: Json, grade: Json | None, thresholds: Json
    ) -> Json:
        miss = grade["miss"] if grade else None
        return {"miss": miss, "passed": miss == 0}


class Bisect:
    def __init__(self, seed: int) -> None:
        pass

    def reply(self, messages: Sequence[Message]) -> str:
        low, high = 1, 100
        for guess, hint in zip(messages[1::2], messages[2::2], strict=True):
            if hint.content == "higher":
                low = int(guess.content) + 1
            else:
                high = int(guess.content) - 1
        return str((low + high) // 2)
