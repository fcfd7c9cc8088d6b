"""The actor that plays all the trials of one model × seed."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Dialogue, Turn, conversation
from discoverlab.core.faults import CAUSES, Unusable
from discoverlab.core.plugins import load_plugin
from discoverlab.models.failures import CallFailed
from discoverlab.models.gateway import Request
from discoverlab.results.events import Event, Replay
from discoverlab.results.transcript import Transcript
from discoverlab.runtime.rollout import Policy, Sink, program_reply, restore, rollout
from discoverlab.runtime.workers.worker import Services, Worker


class AgentActor(Worker):
    def __init__(self, services: Services, model: ModelSpec) -> None:
        super().__init__(services)
        self._model, self._plan = model, services.plan
        self._thread = ThreadPoolExecutor(1)  # the threads of one process share a core anyway

    async def run(self, trial: Trial, transcript: Transcript, sink: Sink) -> None:
        if transcript.error and transcript.error.replay:
            await sink(Replay())
        judges = [judge.name for judge in self._plan.config.judges]
        episode = restore(self._plan.benchmark.episode(trial, self.services.lab, judges), transcript.dialogue)
        agent = self._program(trial) if self._model.agent else self._language_model(trial, transcript, sink)

        async def policy(dialogue: Dialogue) -> Reply | None:
            turn = dialogue[-1]
            if not (isinstance(turn, Turn) and turn.aside):
                return await agent(dialogue)
            request = Request(
                trial.id, _place(transcript), len(transcript.failed_calls), turn.aside.messages, "aside"
            )
            return await self.services.asking(self._plan.config.asides[turn.aside.model], sink).reply(request)

        async def checked_sink(event: Event) -> None:
            if isinstance(event, Turn) and event.done and event.answer is None and self._model.id:
                self._require_a_whole_reply(transcript.replies)
            await sink(event)

        await rollout(episode, transcript.dialogue, policy, checked_sink)

    async def shut_down(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _language_model(self, trial: Trial, transcript: Transcript, sink: Sink) -> Policy:
        asking, (calls, _, _) = self.services.asking(self._model, sink), self._plan.benchmark.estimate(trial)

        async def policy(dialogue: Dialogue) -> Reply:
            earlier, failed = transcript.replies, len(transcript.failed_calls)
            continues = calls > 1 or bool(earlier)
            request = Request(
                trial.id, _place(transcript), failed, conversation(dialogue), continues=continues
            )
            return await asking.reply(request, earlier)

        return policy

    def _program(self, trial: Trial) -> Policy:
        agent = load_plugin(str(self._model.agent), "agent")(seed=trial.seed, **self._model.options)

        async def policy(dialogue: Dialogue) -> Reply:
            messages = conversation(dialogue)
            if inspect.iscoroutinefunction(agent.reply):
                return await program_reply(agent.reply(messages), self._model.name)
            said = await asyncio.get_running_loop().run_in_executor(self._thread, agent.reply, messages)
            return await program_reply(said, self._model.name)

        return policy

    def _require_a_whole_reply(self, replies: list[Reply]) -> None:
        """Without one, the lack of an answer says nothing about the model."""
        if replies and not any(reply.whole for reply in replies):
            last = replies[-1]
            unusable: Unusable = "cut_off" if last.truncated else "tool_call" if last.tool_calls else "empty"
            problem = f"gave no usable reply, as all were {CAUSES[unusable].words}; {CAUSES[unusable].fix}"
            raise CallFailed("unusable", f"The model '{self._model.name}' {problem}.")


def _place(transcript: Transcript) -> str:
    return f"{len(transcript.replaced_replies)}/{len(transcript.dialogue)}"
