"""Plays one discovery episode, or scores one law, without Ray."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from discoverlab.core.chat import Agent, Message, Reply
from discoverlab.core.episode import Dialogue, Json, conversation
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.plugins import load_plugin
from discoverlab.discovery.benchmark import Discovery
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.protocols import find_protocol
from discoverlab.discovery.scoring import trajectories as scoring
from discoverlab.discovery.scoring.parts import share_found
from discoverlab.interfaces.python.local_trial import LocalTrial, episode_plan, trial_in
from discoverlab.runtime.blocking import run_blocking
from discoverlab.runtime.local_lab import LocalLab
from discoverlab.runtime.rollout import program_reply


@dataclass(frozen=True)
class Played:
    """One finished episode.

    Attributes:
        messages: The whole conversation.
        law: The Python source that was submitted, if any.
        explanation: The words that came with it.
        scores: `passed`, `mse`, `norm_mse` and a trial's other columns. The questionnaire is its judge.
    """

    messages: list[Message]
    law: str | None
    explanation: str | None
    scores: Json


def play(
    world: str | Path,
    agent: str | Agent | Callable[[Sequence[Message]], str | Reply | Awaitable[str | Reply]],
    *,
    seed: int = 0,
    allow_unisolated: bool = False,
    **settings: Any,
) -> Played:
    """Plays and scores one discovery episode in this process. Nothing is stored.

    Args:
        world: An id, or a YAML file.
        agent: A built-in agent's name, an `Agent`, or a function from the messages to a reply.
        seed: Fixes the noise, and a built-in agent's choices.
        allow_unisolated: Run the agent's laws even where the sandbox cannot isolate them.
        **settings: One value each for `rounds`, `noise`, `velocity_noise`, `protocol`, `experiments`,
            `experiments_per_round`, `fit_tool`, `interface`, `python_tool`, `cpu_allowance`,
            `description` and `system_prompt`. A function stands for a language model, so `cpu_allowance`
            covers its runs of the Python tool. An `Agent` has no allowance.

    Returns:
        The conversation, the answer and its scores.

    Raises:
        UserError: An argument or a reply is not valid, or laws cannot be isolated.
    """
    if isinstance(agent, str) and agent not in Discovery.agents:
        raise UserError(f"There is no built-in agent '{agent}'; {suggest(agent, Discovery.agents)}")
    program: Any = (
        load_plugin(Discovery.agents[agent], "agent")(seed=seed) if isinstance(agent, str) else agent
    )
    reply = getattr(program, "reply", program)

    async def policy(dialogue: Dialogue) -> Reply:
        return await program_reply(reply(conversation(dialogue)))

    async def finish(trial: LocalTrial) -> Played:
        await trial.play(policy)
        messages, answer = conversation(trial.transcript.dialogue), trial.transcript.answer or {}
        return Played(messages, answer.get("law"), answer.get("explanation"), await trial.score())

    unisolated = allow_unisolated or isinstance(agent, str)
    plan = episode_plan(settings, unisolated, world, metered=not hasattr(program, "reply"))
    with LocalLab(Discovery.simulator, unisolated, workers=1) as lab:
        return run_blocking(finish(LocalTrial(plan, lab, trial_in(find_world(world), plan, seed))))


def score_law(
    world: str | Path,
    source: str,
    *,
    protocol: str = "strict",
    params: Mapping[str, float] | None = None,
    allow_unisolated: bool = False,
) -> Json:
    """Scores a law on a world's held-out cases. Python runs in the sandbox, and formulas on the engine.

    Args:
        world: An id, or a YAML file.
        source: Python that defines `discovered_law`, or under `strict` formulas in YAML or JSON.
        protocol: Decides the physics, the cases and the threshold: `strict` or `published`.
        params: Values for the declared parameters. Without them, each keeps its `init`.
        allow_unisolated: Run the law even where the sandbox cannot isolate it.

    Returns:
        `mse`, `norm_mse`, `trajectory_passed` and `error`. A law that fails has infinite errors.
        Under `strict`, also `parts_found`, and `parts`, which says of each whether the law has it.

    Raises:
        UserError: An argument is not valid, or the law cannot be isolated.
    """
    if not isinstance(source, str):
        raise UserError(f"A law must be Python source or formulas, as text, not {type(source).__name__}.")
    found, rules = find_world(world), find_protocol(protocol)
    with LocalLab(Discovery.simulator, allow_unisolated, workers=1) as lab:
        scored = run_blocking(
            scoring.score_law(
                lab, found, rules, source, None if params is None else dict(params), with_parts=True
            )
        )
    result = {
        "mse": scored["mse"],
        "norm_mse": scored["norm_mse"],
        "trajectory_passed": scored["norm_mse"] < rules.threshold,
        "error": scored["error"],
    }
    if "parts" in scored:
        result |= {"parts_found": share_found(scored["parts"]), "parts": scored["parts"]}
    return result
