"""A session played by tags in text: reads each reply, acts on it, and says what came of it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Aside, Turn
from discoverlab.core.templates import Templates
from discoverlab.discovery.play.notes import Awaited, Notes, measurements, notes_of
from discoverlab.discovery.play.rendering import Renderer, batch_message, fit_message, python_message
from discoverlab.discovery.play.replies import (
    Actions,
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


class DiscoveryEpisode:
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
        self._awaits = "action"
        return self._next_round(self._say.opening(), {})

    async def step(self, reply: Reply) -> Turn:
        self.session.program_seconds = reply.cpu_seconds
        checkpoint = copy(self.session)
        try:
            turn = await self._respond(reply)
        except BaseException:  # the reply may be played again, and must not be charged twice
            self.session = checkpoint
            raise
        self._awaits = notes_of(turn).get("awaits")
        self._reminders = notes_of(turn).get("reminders", 0)
        if self.tool_seconds:
            notes_of(turn)["tool_seconds"] = self.tool_seconds
        return turn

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

    async def _respond(self, reply: Reply) -> Turn:
        match self._awaits:
            case "action":
                return await self._play_round(reply)
            case "critic":
                comment = reply.text.strip()
                return self._next_round([self._say.critic_comment(comment)] if comment else [], {})
            case "explanation":
                return await self._take_explanation(reply)
            case "form" | "form again":
                return await self._take_form(reply)
            case None:
                raise RuntimeError("the episode has ended, or has not been started")

    async def _play_round(self, reply: Reply) -> Turn:
        session = self.session
        actions = read_reply(reply.text, reply.truncated, can_run=not session.is_last_round)
        not_taken = []
        if actions.law is not None:
            try:
                await session.check_law(actions.law)
                session.submit(actions.law, actions.explanation, stated_probability(reply.text))
                return self._after_answer()
            except NotAllowed as refusal:
                not_taken.append(str(refusal))
        if (
            actions.only_scripts
            and 0 < len(actions.scripts) <= session.analyses_left
            and session.setting.python_tool
        ):
            return self._next_round((await self._act(actions))[0], {})
        if session.is_last_round:
            return self._without_answer()
        messages, notes, refusals = await self._act(actions)
        remarks = [*actions.problems, *about_reply(reply), *refusals, *not_taken]
        if not messages:
            remarks.append(self._say.reminder())
        return self._end_round(reply.text, messages, remarks, notes)

    def _end_round(self, said: str, messages: list[Message], remarks: list[str], notes: Notes) -> Turn:
        session = self.session
        number = session.round
        if remarks:
            messages = [*messages, Message("user", "\n".join(remarks))]
        session.end_round()
        if (critic := session.setting.critic) and number >= FIRST_CRITIC_ROUND:
            question = self._say.ask_critic(number, said, messages)
            return Turn(
                messages, dict(notes | {"round": number, "awaits": "critic"}), Aside(critic, question)
            )
        return self._next_round(messages, notes)

    def _without_answer(self) -> Turn:
        self.session.end_round()
        return Turn(notes={"round": self.session.round - 1}, done=True)

    async def _take_explanation(self, reply: Reply) -> Turn:
        tags = tags_in(reply.text)
        if tags and not tags & {"explanation", "final_law"} and (reminder := self._remind()):
            return reminder
        self.session.explain(read_explanation(reply.text, reply.truncated))
        return self._after_answer()

    async def _take_form(self, reply: Reply) -> Turn:
        try:
            self.session.answer_form(read_answers(reply.text))
        except ValueError as error:
            tags = tags_in(reply.text)
            if tags and "answers" not in tags and (reminder := self._remind()):
                return reminder
            return self._without_form(str(error))
        return self._after_answer()

    def _remind(self) -> Turn | None:
        """Asks again, without using up a try, after a reply that did something else."""
        if self._reminders >= MAX_REMINDERS:
            return None
        assert self._awaits is not None
        asked = (
            self._say.ask_explanation() if self._awaits == "explanation" else self._say.ask_questionnaire()
        )
        turn = self._ask(asked, self._awaits)
        return replace(turn, notes={**turn.notes, "reminders": self._reminders + 1})

    def _without_form(self, problem: str) -> Turn:
        """The form is asked for twice."""
        if self._awaits == "form":
            return self._ask(self._say.ask_questionnaire(problem), "form again")
        self.session.answer_form({})
        return self._after_answer()

    async def _act(self, actions: Actions) -> tuple[list[Message], Notes, list[str]]:
        """The results, what to record of them, and why an action was refused."""
        messages = []
        notes = Notes()
        refusals = []
        try:
            if actions.experiments:
                batch = await self.session.run_experiments(actions.experiments)
                messages.append(batch_message(batch, numbered=self.session.setting.rules.selectable_data))
                notes["experiments"] = [each.experiment for each in batch.measurements]
        except NotAllowed as refusal:
            refusals.append(str(refusal))
        try:
            if actions.fit is not None:
                notes["fit"] = await self.session.fit_law(actions.fit, actions.fit_experiments)
                messages.append(fit_message(notes["fit"]))
        except NotAllowed as refusal:
            refusals.append(str(refusal))
        try:
            for script in actions.scripts:
                output = await self.session.run_python(script)
                messages.append(python_message(output, self.session.analyses_left))
        except NotAllowed as refusal:
            refusals.append(str(refusal))
        return messages, notes, refusals

    def _next_round(self, messages: Sequence[Message], notes: Notes) -> Turn:
        session = self.session
        heading = self._say.round(session.round, len(session.data), session.observations)
        notes = notes | {"analyses": session.analyses} if session.analyses else notes
        return Turn([*messages, heading], dict(notes | {"round": session.round - 1, "awaits": "action"}))

    def _after_answer(self) -> Turn:
        answer = self.session.answer
        assert answer is not None
        if self.session.done:
            return Turn(notes={"round": answer["round"]}, done=True, answer=dict(answer))
        if answer["explanation"] is None:
            return self._ask(self._say.ask_explanation(), "explanation")
        return self._ask(self._say.ask_questionnaire(), "form")

    def _ask(self, message: Message, awaits: Awaited) -> Turn:
        answer = self.session.answer
        assert answer is not None
        notes = Notes(round=answer["round"], awaits=awaits, answer=answer)
        if self._reminders:
            notes["reminders"] = self._reminders
        return Turn([message], dict(notes))


def about_reply(reply: Reply) -> list[str]:
    if reply.truncated:
        return ["Your reply was cut off at the token limit; think and write less."]
    return [] if reply.text.strip() or reply.tool_calls else ["Your reply was empty."]
