"""A trial in the caller's process: a sweep's rollout and judging, with no run folder."""

from collections.abc import Mapping
from typing import Any

from discoverlab.config.schema import JudgeSpec, SweepConfig
from discoverlab.config.validation import validate
from discoverlab.core.allowance import ALLOWANCE
from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Dialogue, Json, Turn
from discoverlab.core.errors import UserError
from discoverlab.core.lab import Lab
from discoverlab.discovery.benchmark import QUESTIONNAIRE, Discovery, as_task
from discoverlab.discovery.settings import LADDER_DEFAULTS, names_ladder, unenforced_allowance
from discoverlab.discovery.worlds import World
from discoverlab.results.events import Event
from discoverlab.results.plan import Plan
from discoverlab.results.transcript import Transcript
from discoverlab.runtime.judging import Judging
from discoverlab.runtime.rollout import Policy, program_reply, rollout
from discoverlab.sandbox import isolation_problem

_OF_A_SWEEP = ("worlds", "level_margin", "max_worlds")


def episode_plan(
    settings: Mapping[str, Any], allow_unisolated: bool, worlds: object = None, metered: bool = True
) -> Plan:
    """`worlds` are those that will be played, on which the defaults depend."""
    if key := next((key for key in _OF_A_SWEEP if settings.get(key) is not None), None):
        raise UserError(f"'{key}' chooses a sweep's worlds, and has no effect here; leave it out.")
    given = (LADDER_DEFAULTS if names_ladder(worlds) else {}) | dict(settings)
    checked = validate(Discovery.Settings, given, "the episode's settings").model_dump(mode="json")
    if not (metered and any(checked["python_tool"])):
        if problem := unenforced_allowance(dict(settings), []):
            raise UserError(problem)
        checked[ALLOWANCE] = [None]
    judges, thresholds = (JudgeSpec(name=QUESTIONNAIRE),), dict(Discovery.thresholds)
    config = SweepConfig(settings=Discovery.pin_settings(checked, None), judges=judges, thresholds=thresholds)
    plan = Plan(config, {}, [], QUESTIONNAIRE)
    if len(plan.benchmark.conditions()) > 1 or plan.benchmark.aside_models():
        raise UserError(
            "One episode takes one value for each setting, and no critic; use run_sweep for those."
        )
    require_isolation(allow_unisolated)
    return plan


def require_isolation(allow_unisolated: bool) -> None:
    if not allow_unisolated and (problem := isolation_problem()):
        raise UserError(
            f"A law cannot be isolated here ({problem}); accept the risk with allow_unisolated=True."
        )


def trial_in(world: World, plan: Plan, seed: int) -> Trial:
    [condition] = plan.benchmark.conditions()
    return Trial("local", "agent", as_task(world), condition, seed)


class LocalTrial:
    """The plan has one judge, which is a rule."""

    def __init__(self, plan: Plan, lab: Lab, trial: Trial) -> None:
        self._plan = plan
        self._lab = lab
        self.trial = trial
        self.episode = plan.benchmark.episode(trial, lab, [plan.config.judges[0].name])
        self.transcript = Transcript()

    async def play(self, policy: Policy) -> None:
        await rollout(self.episode, self.transcript.dialogue, policy, self._keep)

    async def advance(self, *replies: str | Reply) -> Turn:
        """Plays until the episode wants a reply beyond these. Without any, it gives the opening."""
        waiting = list(replies)

        async def policy(dialogue: Dialogue) -> Reply | None:
            return await program_reply(waiting.pop(0)) if waiting else None

        dialogue = self.transcript.dialogue
        if dialogue and isinstance(dialogue[-1], Reply):  # its step raised, and the caller has moved on
            dialogue.pop()
        await self.play(policy)
        assert isinstance(dialogue[-1], Turn)
        return dialogue[-1]

    async def finish(self) -> None:
        """Ends the episode as an agent would that says no more."""
        while not self.transcript.done:
            await self.advance("")

    async def score(self) -> Json:
        """A finished trial's columns, and the `threshold` of its protocol if it has one."""
        judging = Judging(self._plan, self.trial, self.transcript, self._keep)
        await judging.measure(self._lab)
        await judging.score()
        [score] = self.transcript.scores.values()
        measured = self.transcript.measured or {}
        return score.columns | ({"threshold": measured["threshold"]} if "threshold" in measured else {})

    async def _keep(self, event: Event) -> None:
        self.transcript.apply(event)
