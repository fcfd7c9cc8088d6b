"""The benchmarks as Inspect's tasks. Inspect calls the model, and our episodes and judges do the rest."""

import atexit
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from uuid import uuid4

from inspect_ai import Task, task
from inspect_ai.agent import Agent, as_solver, react
from inspect_ai.dataset import Sample
from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef

from discoverlab.core import chat
from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import offered_tools
from discoverlab.core.errors import UserError
from discoverlab.interfaces.exports.inspect_messages import (
    as_message,
    as_reply,
    as_score,
    name_results,
    parameters_of,
)
from discoverlab.interfaces.exports.planning import MODEL, OWN_TOOLS, harness_plan, with_noise_key
from discoverlab.interfaces.python.local_trial import LocalTrial, require_isolation
from discoverlab.interfaces.training.shared_lab import result_of
from discoverlab.results.plan import Plan
from discoverlab.runtime.local_lab import LocalLab

MakeAgent = Callable[[list[Tool]], Agent]
ENDED = "The trial has ended."


@task
def discovery(agent: str | MakeAgent | None = None, allow_unisolated: bool = False, **keys: Any) -> Task:
    """Finds the law of a simulated world by experiment.

    Args:
        agent: `react`, or a function from the lab's tools to any agent of Inspect's. Each of its tool calls
            is a round. By default the model plays as in a sweep.
        allow_unisolated: Run the agent's laws even where the sandbox cannot isolate them.
        **keys: As in a sweep, such as `worlds`, `rounds` and `seeds`. The `interface` is `tools` by default.
    """
    require_isolation(allow_unisolated)
    if isinstance(agent, str) and agent != "react":
        raise UserError(f"There is no agent '{agent}'; give react, or in Python a function that makes one.")
    if agent and keys.get("interface", "tools") != "tools":
        raise UserError("An agent plays by function calls; leave interface out.")
    player = OWN_TOOLS if callable(agent) else MODEL
    samples = _Samples(harness_plan("discovery", {"interface": "tools"} | keys, player), allow_unisolated)
    if agent is None:
        return samples.task(_as_in_a_sweep(samples))
    return samples.task(_with_agent(_react if isinstance(agent, str) else agent))


@task
def hazard(**keys: Any) -> Task:
    """Reads a room's sensors, and says whether it is safe.

    Args:
        **keys: As in a sweep, such as `scenarios`, `formats` and `seeds`.
    """
    samples = _Samples(harness_plan("hazard", keys), allow_unisolated=False)
    return samples.task(_as_in_a_sweep(samples))


@dataclass
class _Samples:
    """A plan's trials, with those that are under way."""

    plan: Plan
    allow_unisolated: bool
    playing: dict[str, LocalTrial] = field(default_factory=dict)
    """By the sample's uuid."""

    def __post_init__(self) -> None:
        self.plan = with_noise_key(self.plan)
        self._trials = {self._name(trial): trial for trial in self.plan.trials}

    def _name(self, trial: Trial) -> str:
        return " ".join(filter(None, [trial.task.id, self.plan.label(trial.condition), f"seed={trial.seed}"]))

    def _local(self, trial: Trial) -> LocalTrial:
        return LocalTrial(self.plan, _lab(self.plan.benchmark.simulator, self.allow_unisolated), trial)

    def task(self, play: Solver) -> Task:
        dataset = [
            Sample(
                [as_message(message) for message in self._local(trial).episode.start().messages],
                id=name,
                metadata={"task": trial.task.id, "seed": trial.seed, **trial.condition, **trial.task.labels},
            )
            for name, trial in self._trials.items()
        ]
        return Task(
            dataset,
            setup=_open_the_lab(self),
            solver=play,
            scorer=passed(self),
            cleanup=self.forget,
            config=GenerateConfig(**self.plan.benchmark.model_defaults),
        )

    def begin(self, state: TaskState) -> LocalTrial:
        self.playing[state.uuid] = self._local(self._trials[str(state.sample_id)])
        return self.playing[state.uuid]

    async def forget(self, state: TaskState) -> None:
        self.playing.pop(state.uuid, None)


@cache
def _lab(simulator: str | None, allow_unisolated: bool) -> LocalLab:
    """It keeps to the shared event loop, since Inspect starts a new one for each evaluation."""
    lab = LocalLab(simulator, allow_unisolated)
    atexit.register(lab.close)
    return lab


@solver
def _open_the_lab(samples: _Samples) -> Solver:
    """It runs before any solver, which then finds the lab's tools in its state."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        trial = samples.begin(state)
        opening = await result_of(trial.advance())
        state.tools = [_tool(trial, tool) for tool in opening.tools]
        return state

    return solve


def _tool(trial: LocalTrial, tool: chat.Tool) -> Tool:
    async def execute(**kwargs: Any) -> str:
        if trial.transcript.done:
            return ENDED
        call = chat.ToolCall(f"call_{uuid4().hex}", tool.name, json.dumps(kwargs))
        turn = await result_of(trial.advance(chat.Reply("", tool_calls=(call,))))
        texts = [message.content for message in turn.messages]
        return "\n\n".join([*texts, ENDED] if turn.done else texts)

    # Inspect would otherwise cut a round's data at 16 kB.
    definition = ToolDef(execute, tool.name, tool.description, parameters_of(tool), max_output=0)
    return definition.as_tool()


@solver
def _as_in_a_sweep(samples: _Samples) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        trial = samples.playing[state.uuid]
        while not trial.transcript.done:
            state.output = await get_model().generate(state.messages, state.tools)
            state.messages.append(state.output.message)
            turn = await result_of(trial.advance(as_reply(state.output)))
            state.messages.extend(map(as_message, turn.messages))
            name_results(state.messages)
        return state

    return solve


@solver
def _with_agent(make_agent: MakeAgent) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        return await as_solver(make_agent(state.tools))(state, generate)

    return solve


def _react(tools: list[Tool]) -> Agent:
    """The lab has a tool named submit, so the agent needs none of its own."""
    return react(prompt=None, tools=tools, submit=False)


@scorer(metrics=[mean(), stderr(cluster="task")])
def passed(samples: _Samples) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        trial = samples.playing[state.uuid]
        if not trial.transcript.replies:  # another solver has played, and called none of the lab's tools
            _require_tools_offered(trial)
            await result_of(trial.advance(as_reply(state.output)))
        await result_of(trial.finish())
        return as_score(await result_of(trial.score()))

    return score


def _require_tools_offered(trial: LocalTrial) -> None:
    """`--solver react` ignores a task's tools, and its failures would be blamed on the model."""
    calls = [event for event in transcript().events if isinstance(event, ModelEvent)]
    offered = {tool.name for call in calls for tool in call.tools}
    if calls and any(tool.name not in offered for tool in offered_tools(trial.transcript.dialogue)):
        raise UserError("This solver gave the model none of the lab's tools; use -T agent=react instead.")
