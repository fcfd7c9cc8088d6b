"""The actor that plays all the trials of one model × seed."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Dialogue, Episode, Turn, conversation, offered_tools
from discoverlab.core.faults import CAUSES, Unusable
from discoverlab.core.plugins import load_plugin
from discoverlab.models.failures import CallFailed
from discoverlab.models.gateway import Request
from discoverlab.models.handle import Handle
from discoverlab.models.ledger import Ledger, Reservation
from discoverlab.results.events import Event, Replay
from discoverlab.results.transcript import Transcript
from discoverlab.runtime.outside.model_calls import ModelCalls
from discoverlab.runtime.outside.policy import OutsidePolicy
from discoverlab.runtime.outside.seats import token_of
from discoverlab.runtime.rollout import FREE, Policy, Sink, program_reply, restore, rollout
from discoverlab.runtime.workers.worker import Services, Worker


class AgentActor(Worker):
    def __init__(self, services: Services, model: ModelSpec) -> None:
        super().__init__(services)
        self._model = model
        self._plan = services.plan
        self._built_in = model.agent in self._plan.benchmark.agents.values()
        # Our own agents compute, and a process's threads share a core. A user's may mostly wait.
        self._thread = ThreadPoolExecutor(1 if self._built_in else self._plan.config.scale.trials_per_agent)
        self._dearest_usd: float | None = None
        """Of a plug-in's replies so far."""
        self._first_reply = asyncio.Lock()

    async def run(self, trial: Trial, transcript: Transcript, sink: Sink) -> None:
        if transcript.error and transcript.error.replay:
            await sink(Replay())
        judges = [judge.name for judge in self._plan.config.judges]
        episode = restore(self._plan.benchmark.episode(trial, self.services.lab, judges), transcript.dialogue)
        if self._model.plays_outside:
            agent: Policy = self._outside(trial, episode, transcript, sink)
        else:
            agent = (
                self._program(trial) if self._model.agent else self._language_model(trial, transcript, sink)
            )

        async def policy(dialogue: Dialogue) -> Reply | None:
            turn = dialogue[-1]
            if not (isinstance(turn, Turn) and turn.aside):
                return await agent(dialogue)
            request = Request(
                trial.id, _place(transcript), len(transcript.failed_calls), turn.aside.messages, "aside"
            )
            return await self.services.asking(self._plan.config.asides[turn.aside.model], sink).reply(request)

        async def checked_sink(event: Event) -> None:
            if isinstance(event, Turn) and event.done and event.answer is None:
                self._require_a_whole_reply(transcript.replies, bool(offered_tools(transcript.dialogue)))
            await sink(event)

        if isinstance(agent, OutsidePolicy):
            async with agent.model_calls.served():
                await rollout(episode, transcript.dialogue, policy, checked_sink)
                await agent.show_end()
        else:
            await rollout(episode, transcript.dialogue, policy, checked_sink)

    async def shut_down(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _language_model(self, trial: Trial, transcript: Transcript, sink: Sink) -> Policy:
        asking = self.services.asking(self._model, sink)
        calls, _, _ = self._plan.benchmark.estimate(trial)

        async def policy(dialogue: Dialogue) -> Reply:
            earlier = transcript.replies
            failed = len(transcript.failed_calls)
            continues = calls > 1 or bool(earlier)
            request = Request(
                trial.id,
                _place(transcript),
                failed,
                conversation(dialogue),
                tools=offered_tools(dialogue),
                continues=continues,
            )
            return await asking.reply(request, earlier)

        return policy

    def _outside(self, trial: Trial, episode: Episode, transcript: Transcript, sink: Sink) -> OutsidePolicy:
        assert self.services.seats is not None
        seats, secret = self.services.seats
        token = token_of(secret, trial.id)
        model = self.services.asking(self._model, sink) if self._model.id else None
        model_calls = ModelCalls(trial.id, transcript, sink, seats, token, model)
        return OutsidePolicy(episode, transcript, seats, token, model_calls)

    def _program(self, trial: Trial) -> Policy:
        agent = load_plugin(str(self._model.agent), "agent")(seed=trial.seed, **self._model.options)
        name = self._model.name
        price = FREE if self._built_in else self._model.price

        async def policy(dialogue: Dialogue) -> Reply:
            messages = conversation(dialogue)
            if inspect.iscoroutinefunction(agent.reply):
                return await program_reply(agent.reply(messages), name, price)
            said = await asyncio.get_running_loop().run_in_executor(self._thread, agent.reply, messages)
            return await program_reply(said, name, price)

        ledger = self.services.ledger
        return self._within_budget(policy, trial, ledger) if ledger and price != FREE else policy

    def _within_budget(
        self, policy: Callable[[Dialogue], Awaitable[Reply]], trial: Trial, ledger: Handle[Ledger]
    ) -> Policy:
        """No gateway sees a plug-in's calls, so each reply reserves what the dearest so far has cost."""

        async def paying(dialogue: Dialogue) -> Reply:
            call_id = f"{trial.id}/{len(dialogue)}"
            reserve = self._dearest_usd or 0.0
            if reserve:
                await ledger.call(Ledger.reserve, Reservation(call_id, trial.id, reserve))
                await ledger.call(Ledger.book, trial.id, reserve)
            usd = 0.0
            try:
                reply = await policy(dialogue)
                usd = reply.cost_usd or 0.0
                self._dearest_usd = max(self._dearest_usd or 0.0, usd)
                return reply
            except asyncio.CancelledError:
                usd = reserve
                raise
            finally:
                await ledger.call(Ledger.book, trial.id, usd - reserve)
                await ledger.call(Ledger.settle, call_id, usd)

        async def first_alone(dialogue: Dialogue) -> Reply:
            async with self._first_reply:
                if self._dearest_usd is None:
                    return await paying(dialogue)
            return await paying(dialogue)

        return first_alone

    def _require_a_whole_reply(self, replies: list[Reply], has_tools: bool) -> None:
        """Without one from a provider, the lack of an answer says nothing about the model."""
        usable = any(reply.whole and (has_tools or reply.text.strip()) for reply in replies)
        if self._model.id and replies and not usable:
            last = replies[-1]
            unusable: Unusable = "tool_call" if last.tool_calls else "empty"
            if last.truncated:
                unusable = "cut_off"
            problem = f"gave no usable reply, as all were {CAUSES[unusable].words}; {CAUSES[unusable].fix}"
            raise CallFailed("unusable", f"The model '{self._model.name}' {problem}.")


def _place(transcript: Transcript) -> str:
    return f"{len(transcript.replaced_replies)}/{len(transcript.dialogue)}"
