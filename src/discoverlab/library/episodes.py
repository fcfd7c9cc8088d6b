"""Plays one discovery episode, or scores one law, without Ray."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from discoverlab.core.chat import Agent, Message
from discoverlab.core.episode import Json, Turn, conversation
from discoverlab.core.errors import UserError
from discoverlab.discovery import scoring
from discoverlab.discovery.benchmark import Discovery
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.protocols import find_protocol
from discoverlab.library.solo import Solo, built_in_agent
from discoverlab.runtime.blocking import run_blocking
from discoverlab.runtime.local_lab import LocalLab


@dataclass(frozen=True)
class Played:
    """One finished episode."""

    messages: list[Message]
    law: str | None
    explanation: str | None
    scores: Json
    """`passed`, `mse`, `norm_mse` and the other columns of a trial. The questionnaire is its judge."""


def play(
    world: str | Path,
    agent: str | Agent | Callable[[Sequence[Message]], str | Awaitable[str]],
    *,
    seed: int = 0,
    allow_unisolated: bool = False,
    **settings: Any,
) -> Played:
    """Plays and scores one discovery episode in this process. Nothing is stored.

    `agent` is a built-in agent's name, an `Agent`, or a function from the messages to a reply.
    `settings` are a sweep's keys, such as `rounds`, `noise` and `protocol`.
    """
    program = built_in_agent(agent, seed) if isinstance(agent, str) else agent
    reply = getattr(program, "reply", program)

    async def finish(solo: Solo) -> Played:
        turn: Turn = solo.start(find_world(world), seed)
        while not turn.done:
            text = reply(conversation(solo.dialogue))  # type: ignore[operator]
            turn = await solo.step(await text if inspect.isawaitable(text) else text)
        answer = turn.answer or {}
        return Played(
            conversation(solo.dialogue), answer.get("law"), answer.get("explanation"), await solo.score()
        )

    with Solo(settings, allow_unisolated or isinstance(agent, str)) as solo:
        return run_blocking(finish(solo))


def score_law(
    world: str | Path,
    source: str,
    *,
    protocol: str = "published",
    params: Mapping[str, float] | None = None,
    allow_unisolated: bool = False,
) -> Json:
    """Scores a law's Python source on a world's held-out cases, in the sandbox.

    Returns `mse`, `norm_mse`, `trajectory_passed` and `error`. Without `params`, each keeps its `init`.
    """
    if not isinstance(source, str):
        raise UserError(f"A law must be Python source as text, not {type(source).__name__}.")
    found, rules = find_world(world), find_protocol(protocol)
    with LocalLab(Discovery.simulator, allow_unisolated, workers=1) as lab:
        scored = run_blocking(
            scoring.score_law(lab, found, rules, source, None if params is None else dict(params))
        )
    passed = scored["norm_mse"] < rules.threshold
    return {
        "mse": scored["mse"],
        "norm_mse": scored["norm_mse"],
        "trajectory_passed": passed,
        "error": scored["error"],
    }
