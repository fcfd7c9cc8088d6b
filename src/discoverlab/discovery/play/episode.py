"""The course of an episode: its rounds, then the explanation and the form. It is played by tags in text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace

from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Aside, Turn
from discoverlab.core.templates import Templates
from discoverlab.discovery.play.notes import Awaited, Notes, measurements, notes_of
from discoverlab.discovery.play.rendering import Renderer, fit_message, observation_message, python_message
from discoverlab.discovery.play.replies import (
    read_answers,
    read_explanation,
    read_reply,
    stated_probability,
    tags_in,
)
from discoverlab.discovery.play.session import NotAllowed, Session

FIRST_CRITIC_ROUND = 2
MAX_REMINDERS = 16
"""So many replies after the law may try something else, before they count as tries at what was asked for."""


@dataclass
class Outcome:
    """What came of the actions in one reply."""

    results: list[Message] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """Why something was not done, where no result says so."""
    notes: Notes = field(default_factory=lambda: Notes())
    only_python: bool = False
    """Such a reply uses no round."""
    calls: list[str] = field(default_factory=list)
    """The names of the functions that it called."""


class DiscoveryEpisode:
    """Another way to play replaces only `_act`."""

    def __init__(self, session: Session, templates: Templates, system_prompt: str | None = None) -> None:
        self.session = session
        self._say = Renderer.of(templates, session.world, session.setting, system_prompt)
        self._awaits: Awaited | None = None
        self._reminders = 0

    @property
    def tool_seconds(self) -> float:
        """The lab takes these from the allowance of a command."""
        return self.session.tool_seconds

    def start(self) -> Turn:
        return self._next_round(self._say.opening())

    async def step(self, reply: Reply) -> Turn:
        self.session.program_seconds = reply.cpu_seconds
        checkpoint = copy(self.session)
        try:
            return await self._respond(reply)
        except BaseException:  # the reply may be played again, and must not be charged twice
            self.session = checkpoint
            raise

    def restore(self, turn: Turn) -> None:
        notes = notes_of(turn)
        session = self.session
        self._awaits = notes.get("awaits")
        self._reminders = notes.get("reminders", 0)
        session.data += tuple(measurements(turn))
        session.round = notes["round"] + 1
        session.answer = notes.get("answer")
        session.analyses = notes.get("analyses", 0)
        session.tool_seconds = notes.get("tool_seconds", 0.0)

    def _turn(self, messages: Sequence[Message], awaits: Awaited | None) -> Turn:
        """With the notes that `restore` reads. It ends the episode if it awaits nothing."""
        session = self.session
        answer = session.answer
        self._awaits = awaits
        notes = Notes(round=answer["round"] if answer else session.round - 1)
        if session.tool_seconds:
            notes["tool_seconds"] = session.tool_seconds
        if awaits is None:
            return Turn(messages, dict(notes), done=True, answer=dict(answer) if answer else None)
        notes["awaits"] = awaits
        if answer:
            notes["answer"] = answer
        elif session.analyses:
            notes["analyses"] = session.analyses
        if self._reminders:
            notes["reminders"] = self._reminders
        return Turn(messages, dict(notes))

    async def _respond(self, reply: Reply) -> Turn:
        if self._awaits is None:
            raise RuntimeError("the episode has ended, or has not been started")
        if self._awaits == "critic":
            comment = reply.text.strip()
            return self._next_round([self._say.critic_comment(comment)] if comment else [])
        had = len(self.session.data)
        outcome = await self._act(reply)
        if measured := self.session.data[had:]:
            outcome.notes["experiments"] = [each.experiment for each in measured]
        if self._awaits == "action":
            turn = self._after_actions(reply, outcome)
        elif self._awaits == "explanation":
            turn = self._take_explanation(reply, outcome.calls)
        else:
            turn = self._take_form(reply, outcome.calls)
        return replace(
            turn, messages=[*outcome.results, *turn.messages], notes={**outcome.notes, **turn.notes}
        )

    async def _act(self, reply: Reply) -> Outcome:
        """Does what the tags ask for. Once there is a law, they ask for nothing."""
        session = self.session
        outcome = Outcome()
        if session.answer:
            return outcome
        actions = read_reply(reply.text, reply.truncated, can_run=not session.is_last_round)
        not_taken: list[str] = []
        if actions.law is not None:
            with _noting_refusal(not_taken):
                await session.check_law(actions.law)
                session.submit(actions.law, actions.explanation, stated_probability(reply.text))
        may_run_scripts = session.setting.python_tool and 0 < len(actions.scripts) <= session.analyses_left
        outcome.only_python = actions.only_scripts and may_run_scripts
        if session.answer or (session.is_last_round and not outcome.only_python):
            return outcome
        outcome.remarks += [*actions.problems, *about_reply(reply)]
        if actions.experiments:
            with _noting_refusal(outcome.remarks):
                batch = await session.run_experiments(actions.experiments)
                outcome.results.append(observation_message(batch.outputs(), batch.drawn))
        if actions.fit is not None:
            with _noting_refusal(outcome.remarks):
                outcome.notes["fit"] = await session.fit_law(actions.fit, actions.fit_experiments)
                outcome.results.append(fit_message(outcome.notes["fit"]))
        with _noting_refusal(outcome.remarks):
            for script in actions.scripts:
                output = await session.run_python(script)
                outcome.results.append(python_message(output, session.analyses_left))
        outcome.remarks += not_taken
        return outcome

    def _after_actions(self, reply: Reply, outcome: Outcome) -> Turn:
        session = self.session
        if session.answer:
            return self._after_answer()
        if outcome.only_python:
            return self._next_round([])
        number = session.round
        session.end_round()
        if session.done:
            return self._turn([], None)
        remarks = outcome.remarks if outcome.results else [*outcome.remarks, self._say.reminder()]
        messages = [Message("user", "\n".join(remarks))] if remarks else []
        if (critic := session.setting.critic) and number >= FIRST_CRITIC_ROUND:
            question = self._say.ask_critic(number, reply, [*outcome.results, *messages])
            return replace(self._turn(messages, "critic"), aside=Aside(critic, question))
        return self._next_round(messages)

    def _next_round(self, messages: Sequence[Message]) -> Turn:
        session = self.session
        heading = self._say.round(session.round, len(session.data), session.observations)
        return self._turn([*messages, heading], "action")

    def _after_answer(self) -> Turn:
        """Asks for what the answer still lacks."""
        if self.session.done:
            return self._turn([], None)
        if self.session.lacks_explanation:
            return self._turn([self._say.ask_explanation()], "explanation")
        return self._turn([self._say.ask_questionnaire()], "form")

    def _take_explanation(self, reply: Reply, calls: list[str]) -> Turn:
        if self.session.lacks_explanation:
            tags = tags_in(reply.text)
            has_strayed = calls or (tags and not tags & {"explanation", "final_law"})
            if has_strayed and self._reminders < MAX_REMINDERS:
                return self._remind(self._say.ask_explanation())
            self.session.explain(read_explanation(reply.text, reply.truncated))
        return self._after_answer()

    def _take_form(self, reply: Reply, calls: list[str]) -> Turn:
        """It is asked for twice. An agent that has functions may also write it out."""
        if self.session.done:
            return self._after_answer()
        if calls:
            return self._without_form("answer_form was not given one", "answer_form" not in calls)
        try:
            self.session.answer_form(read_answers(reply.text))
        except ValueError as error:
            tags = tags_in(reply.text)
            return self._without_form(str(error), bool(tags) and "answers" not in tags)
        return self._after_answer()

    def _without_form(self, problem: str, has_strayed: bool) -> Turn:
        if has_strayed and self._reminders < MAX_REMINDERS:
            return self._remind(self._say.ask_questionnaire())
        if self._awaits == "form":
            return self._turn([self._say.ask_questionnaire(problem)], "form again")
        self.session.answer_form({})
        return self._after_answer()

    def _remind(self, question: Message) -> Turn:
        """Asks again, without using up a try, after a reply that did something else."""
        self._reminders += 1
        return self._turn([question], self._awaits)


@contextmanager
def _noting_refusal(remarks: list[str]) -> Iterator[None]:
    try:
        yield
    except NotAllowed as refusal:
        remarks.append(str(refusal))


def about_reply(reply: Reply) -> list[str]:
    if reply.truncated:
        return ["Your reply was cut off at the token limit; think and write less."]
    return [] if reply.text.strip() or reply.tool_calls else ["Your reply was empty."]
