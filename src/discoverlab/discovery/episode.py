"""A session played by tags in text: reads each reply, acts on it, and says what came of it."""

from collections.abc import Sequence
from copy import copy

from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Aside, Turn
from discoverlab.core.templates import Templates
from discoverlab.discovery.notes import Awaited, Notes, measurements, noted, notes_of
from discoverlab.discovery.rendering import Renderer, batch_message, fit_message
from discoverlab.discovery.replies import Actions, read_answers, read_explanation, read_reply
from discoverlab.discovery.session import NotAllowed, Reach, Session

FIRST_CRITIC_ROUND = 2


class DiscoveryEpisode:
    def __init__(self, session: Session, templates: Templates) -> None:
        self.session = session
        self._say = Renderer(templates, session.world.apparatus, session.setting, Reach.of(session.world))
        self._awaits: Awaited | None = None

    def start(self) -> Turn:
        self._awaits = "action"
        return self._next_round(self._say.opening(), {})

    async def step(self, reply: Reply) -> Turn:
        checkpoint = copy(self.session)
        try:
            turn = await self._respond(reply)
        except BaseException:  # the reply may be played again, and must not be charged twice
            self.session = checkpoint
            raise
        self._awaits = notes_of(turn).get("awaits")
        return turn

    def restore(self, turn: Turn) -> None:
        notes, session = notes_of(turn), self.session
        self._awaits = notes.get("awaits")
        session.data += tuple(measurements(turn))
        session.round, session.answer = notes["round"] + 1, notes.get("answer")

    async def _respond(self, reply: Reply) -> Turn:
        match self._awaits:
            case "action":
                return await self._play_round(reply)
            case "critic":
                comment = reply.text.strip()
                return self._next_round([self._say.critic_comment(comment)] if comment else [], {})
            case "explanation":
                self.session.explain(read_explanation(reply.text, reply.truncated))
            case "form" | "form again":
                try:
                    self.session.answer_form(read_answers(reply.text))
                except ValueError as error:
                    if self._awaits == "form":
                        return self._ask(self._say.ask_questionnaire(str(error)), "form again")
                    self.session.answer_form({})
            case None:
                raise RuntimeError("the episode has ended, or has not been started")
        return self._after_answer()

    async def _play_round(self, reply: Reply) -> Turn:
        session, number = self.session, self.session.round
        actions = read_reply(reply.text, reply.truncated, can_run=not session.is_last_round)
        too_early = []
        if actions.law is not None:
            try:
                session.submit(actions.law, actions.explanation)
                return self._after_answer()
            except NotAllowed as refusal:
                too_early.append(str(refusal))
        if session.is_last_round:
            session.end_round()
            return Turn(notes={"round": number}, done=True)
        messages, notes, refusals = await self._act(actions)
        remarks = [*actions.problems, *_about_reply(reply), *refusals, *too_early]
        if not messages:
            remarks.append(self._say.reminder())
        if remarks:
            messages.append(Message("user", "\n".join(remarks)))
        session.end_round()
        if (critic := session.setting.critic) and number >= FIRST_CRITIC_ROUND:
            question = self._say.ask_critic(number, reply.text, messages)
            return Turn(
                messages, dict(notes | {"round": number, "awaits": "critic"}), Aside(critic, question)
            )
        return self._next_round(messages, notes)

    async def _act(self, actions: Actions) -> tuple[list[Message], Notes, list[str]]:
        """The results, what to record of them, and why an action was refused."""
        messages, notes, refusals = [], Notes(), []
        try:
            if actions.experiments:
                batch = await self.session.run_experiments(actions.experiments)
                messages.append(batch_message(batch, numbered=self.session.setting.rules.revised))
                notes = noted(batch.measurements)
        except NotAllowed as refusal:
            refusals.append(str(refusal))
        try:
            if actions.fit is not None:
                notes["fit"] = await self.session.fit_law(actions.fit, actions.fit_experiments)
                messages.append(fit_message(notes["fit"]))
        except NotAllowed as refusal:
            refusals.append(str(refusal))
        return messages, notes, refusals

    def _next_round(self, messages: Sequence[Message], notes: Notes) -> Turn:
        session = self.session
        heading = self._say.round(session.round, len(session.data), session.observations)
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
        return Turn([message], dict(Notes(round=answer["round"], awaits=awaits, answer=answer)))


def _about_reply(reply: Reply) -> list[str]:
    if reply.truncated:
        return ["Your reply was cut off at the token limit; think and write less."]
    return [] if reply.text.strip() else ["Your reply was empty."]
