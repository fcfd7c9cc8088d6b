"""One agent's rounds in one world: experiments and fits, then a law, an explanation and perhaps a form."""

from dataclasses import replace

from discoverlab.core.chat import Message, Reply, without_reasoning
from discoverlab.core.episode import Aside, Json, Turn
from discoverlab.core.lab import Lab
from discoverlab.core.templates import Templates
from discoverlab.discovery.fitting import fit_law
from discoverlab.discovery.observations import observed
from discoverlab.discovery.protocols import find_protocol
from discoverlab.discovery.replies import Actions, read_answers, read_explanation, read_reply
from discoverlab.discovery.script import Script
from discoverlab.discovery.settings import MAX_EXPERIMENTS_PER_ROUND, Setting
from discoverlab.discovery.workbench import Workbench
from discoverlab.discovery.worlds import World

FIRST_ANSWER_ROUND = 2
FIRST_CRITIC_ROUND = 2


class DiscoveryEpisode:
    """Its state changes only in `restore`, so a resumed episode and an unbroken one cannot differ.

    A turn's notes hold `round`, the round that it closes, and `awaits`, the kind of reply that comes next.
    """

    def __init__(
        self, world: World, setting: Setting, seed: int, templates: Templates, lab: Lab, questionnaire: bool
    ) -> None:
        protocol = find_protocol(setting.protocol)
        self._world, self._setting, self._lab, self._questionnaire = world, setting, lab, questionnaire
        self._script = Script(templates, world.apparatus, protocol, setting)
        self._bench = Workbench(world, protocol, setting, seed, lab)
        self._results: list[Turn] = []
        self._notes: Json = {}

    def start(self) -> Turn:
        turn = Turn([*self._script.opening(), self._script.round(1, 0, 0)], {"round": 0, "awaits": "action"})
        self.restore(turn)
        return turn

    async def step(self, reply: Reply) -> Turn:
        match self._notes.get("awaits"):
            case "action":
                turn = await self._play_round(reply)
            case "critic":
                comment = without_reasoning(reply.text).strip()
                turn = self._next_round(
                    [self._script.critic_comment(comment)] if comment else [], self._notes["round"]
                )
            case "explanation":
                turn = self._lock(
                    self._notes["answer"] | {"explanation": read_explanation(reply.text, reply.truncated)}
                )
            case "form" | "form again":
                turn = self._take_form(reply)
            case _:
                raise RuntimeError("the episode has ended, or has not been started")
        self.restore(turn)
        return turn

    def restore(self, turn: Turn) -> None:
        self._notes = turn.notes
        if turn.notes.get("experiments"):
            self._bench.charge(turn.notes["experiments"])
            self._results.append(turn)

    async def _play_round(self, reply: Reply) -> Turn:
        number, actions = self._notes["round"] + 1, read_reply(reply.text, reply.truncated)
        if actions.law is not None and number >= FIRST_ANSWER_ROUND:
            answer = {"law": actions.law, "explanation": actions.explanation, "round": number}
            if actions.explanation is None:
                return Turn(
                    [self._script.ask_explanation()],
                    {"round": number, "awaits": "explanation", "answer": answer},
                )
            return self._lock(answer)
        if number >= self._setting.rounds:
            return Turn(notes={"round": number}, done=True)
        results = await self._act(actions, number)
        messages = [*results.messages, *self._remarks(reply, actions, acted=bool(results.messages))]
        if self._setting.critic and number >= FIRST_CRITIC_ROUND:
            aside = Aside(
                self._setting.critic, self._script.ask_critic(number, without_reasoning(reply.text), messages)
            )
            return Turn(messages, results.notes | {"round": number, "awaits": "critic"}, aside)
        turn = self._next_round(messages, number, results.notes.get("experiments", []))
        return replace(turn, notes=results.notes | turn.notes)

    async def _act(self, actions: Actions, number: int) -> Turn:
        turn = Turn()
        if actions.experiments and len(actions.experiments) <= MAX_EXPERIMENTS_PER_ROUND:
            ran, message = await self._bench.run(actions.experiments, number)
            turn = Turn([message], {"experiments": ran})
        if actions.fit is not None and self._setting.fit_tool:
            data = [pair for results in (*self._results, turn) for pair in observed(results)]
            fit = await fit_law(self._lab, self._world, actions.fit, data, final=False)
            turn = Turn([*turn.messages, self._script.fit_output(fit)], turn.notes | {"fit": fit})
        return turn

    def _remarks(self, reply: Reply, actions: Actions, acted: bool) -> list[Message]:
        remarks = list(actions.problems)
        if reply.truncated:
            remarks.append("Your reply was cut off at the token limit; think and write less.")
        elif not without_reasoning(reply.text).strip():
            remarks.append("Your reply was empty.")
        if len(actions.experiments or ()) > MAX_EXPERIMENTS_PER_ROUND:
            remarks.append(
                f"No experiment was run: the limit is {self._setting.experiments_per_round} a round."
            )
        if actions.fit is not None and not self._setting.fit_tool:
            remarks.append("There is no fit tool in this session.")
        if actions.law is not None:
            remarks.append(
                f"Your law was not taken: an answer is accepted from round {FIRST_ANSWER_ROUND} on."
            )
        if not acted:
            remarks.append(self._script.reminder())
        return [Message("user", "\n".join(remarks))] if remarks else []

    def _next_round(self, messages: list[Message], number: int, uncharged: list[Json] | None = None) -> Turn:
        experiments, observations = self._bench.used_with(uncharged or [])
        return Turn(
            [*messages, self._script.round(number + 1, experiments, observations)],
            {"round": number, "awaits": "action"},
        )

    def _lock(self, answer: Json) -> Turn:
        if not self._questionnaire:
            return self._finish(answer, None)
        return Turn(
            [self._script.ask_questionnaire()], {"round": answer["round"], "awaits": "form", "answer": answer}
        )

    def _take_form(self, reply: Reply) -> Turn:
        try:
            return self._finish(self._notes["answer"], read_answers(reply.text))
        except ValueError as error:
            if self._notes["awaits"] == "form again":
                return self._finish(self._notes["answer"], {})
            return Turn([self._script.ask_questionnaire(str(error))], self._notes | {"awaits": "form again"})

    def _finish(self, answer: Json, form: Json | None) -> Turn:
        return Turn(notes={"round": answer["round"]}, done=True, answer=answer | {"questionnaire": form})
