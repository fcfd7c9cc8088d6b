"""The actor that measures and grades finished trials."""

from discoverlab.config.benchmarks import import_plugins
from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply, without_reasoning
from discoverlab.core.episode import Dialogue, Json
from discoverlab.core.errors import JudgeError
from discoverlab.runtime.workers.kit import Kit


class JudgeActor:
    def __init__(self, kit: Kit) -> None:
        import_plugins(kit.config.plugins)
        self._kit = kit

    async def measure(self, trial: Trial, dialogue: Dialogue, answer: Json | None) -> Json:
        return await self._kit.benchmark.measure(trial, dialogue, answer, self._kit.lab)

    async def grade(self, trial: Trial, answer: Json, judge: str) -> Json:
        return self._kit.benchmark.grade(trial, answer, judge)

    async def ask(self, trial: Trial, answer: Json, judge: ModelSpec, attempt: int) -> Reply:
        call_id = f"{trial.id}/judge/{judge.identity}/{attempt}"
        return await self._kit.ask(judge, call_id, self._kit.benchmark.judge_prompt(trial, answer))

    async def read(self, trial: Trial, answer: Json, reply: Reply) -> Json:
        if reply.truncated:  # whatever score it holds is not the final one
            raise JudgeError("the judge's reply was cut off; raise its max_tokens")
        return self._kit.benchmark.read_judge(trial, answer, without_reasoning(reply.text))
