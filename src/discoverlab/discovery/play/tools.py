"""A session played by function calls: a model's own, or those of an outside player at the lab."""

import json
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from discoverlab.core import loose_json
from discoverlab.core.chat import Message, Reply, Tool, ToolCall
from discoverlab.core.episode import Json, Turn
from discoverlab.core.errors import describe_invalid, suggest
from discoverlab.discovery.play.episode import DiscoveryEpisode, Outcome, about_reply
from discoverlab.discovery.play.notes import Notes
from discoverlab.discovery.play.rendering import json_for_agent, python_rules
from discoverlab.discovery.play.replies import (
    MAX_BLOCK_CHARACTERS,
    MAX_EXPLANATION_CHARACTERS,
    MAX_REPLY_CHARACTERS,
    as_form,
    read_probability,
)
from discoverlab.discovery.play.session import NotAllowed, Session
from discoverlab.discovery.play.source import unescaped, unwrapped
from discoverlab.discovery.worlds.apparatus.controls import is_blank

MAX_CALLS = 128
"""In one reply. The rest are refused unread, so that a reply which repeats itself holds nothing up."""
_TEXT = {"type": "string"}
_INTEGERS = {"type": "array", "items": {"type": "integer"}}


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, str_max_length=MAX_BLOCK_CHARACTERS)

    @field_validator("source", "law", "code", check_fields=False)
    @classmethod
    def _unfenced(cls, source: str) -> str:
        if not source.strip():
            raise ValueError("it must hold Python source")
        source = unwrapped(source)
        if source.lstrip().startswith("```"):
            source = loose_json.unfenced(source)
        return unescaped(source)

    @field_validator("experiments", "answers", mode="before", check_fields=False)
    @classmethod
    def _unquoted(cls, value: object) -> object:
        """Models often give a nested value as JSON text."""
        if is_blank(value):
            return None
        return loose_json.loads(value) if isinstance(value, str) else value


class RunExperiments(Arguments):
    experiments: list[Any] = Field(min_length=1)


class FitLaw(Arguments):
    source: str
    experiments: list[int] | None = None


class RunPython(Arguments):
    code: str


class Submit(Arguments):
    law: str
    explanation: str | None = None


class SubmitWithProbability(Submit):
    probability: Any = None


class AnswerForm(Arguments):
    answers: Json | None


_ARGUMENTS: dict[str, type[Arguments]] = {
    "run_experiments": RunExperiments,
    "fit_law": FitLaw,
    "run_python": RunPython,
    "submit": Submit,
    "answer_form": AnswerForm,
}


def tools_of(session: Session) -> list[Tool]:
    """The schemas are written out, as not every provider takes those that pydantic makes.

    Every object in them names its properties, because some providers let a model fill no others.
    """
    setting = session.setting
    listed = {"type": "array", "items": _experiment_schema(session)}
    offered = [
        _tool("run_experiments", "Runs experiments, and gives their results in order.", experiments=listed)
    ]
    if setting.fit_tool:
        fit = _tool("fit_law", "Fits a law's parameters to your data, once a round.", source=_TEXT)
        if setting.rules.selectable_data:
            chosen = _INTEGERS | {"description": "Optional: the numbers of those to fit. Empty is all."}
            fit.parameters["properties"]["experiments"] = chosen
        offered.append(fit)
    if setting.python_tool:
        offered.append(_tool("run_python", python_rules(setting), code=_TEXT))
    submit = _tool(
        "submit", "Gives your final law, which ends your experiments.", law=_TEXT, explanation=_TEXT
    )
    if setting.rules.asks_probability:
        description = "Optional: the probability, from 0 to 1, that your answer passes."
        submit.parameters["properties"]["probability"] = {"type": "number", "description": description}
    offered.append(submit)
    if session.asks_form:
        # As text, since its keys are hints that must not be seen before the law is locked.
        form = _TEXT | {"description": "The filled-in form: one JSON object, written as text."}
        offered.append(_tool("answer_form", "Hands in the form that you get after submit.", answers=form))
    return offered


def _experiment_schema(session: Session) -> Json:
    apparatus = session.world.apparatus
    properties: Json
    if session.setting.experiments == "random":
        properties = {"note": _TEXT | {"description": "Optional, and without effect."}}
        required = []
    else:
        example = dict.fromkeys(apparatus.controls, 0) | apparatus.example
        properties = {name: _schema_of(value) for name, value in example.items()}
        required = ["measurement_times"]
        for knob in apparatus.knobs:
            if knob.default is None:
                required.append(knob.name)
            else:
                properties[knob.name]["description"] = f"Optional. The default is {knob.default:g}."
    if session.rules.offers_selection(apparatus):
        optional = {"description": "Optional. Empty is all."}
        properties["fields"] = {"type": "array", "items": _TEXT} | optional
        properties["bodies"] = _INTEGERS | optional
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _tool(name: str, description: str, **required: Json) -> Tool:
    return Tool(name, description, {"type": "object", "properties": required, "required": list(required)})


def _schema_of(example: object) -> Json:
    return (
        {"type": "array", "items": _schema_of(example[0])}
        if isinstance(example, list)
        else {"type": "number"}
    )


class ToolsEpisode(DiscoveryEpisode):
    def start(self) -> Turn:
        return replace(super().start(), tools=tools_of(self.session))

    def data_as_json(self) -> list[Json]:
        """The lab gives these to an outside player as a file."""
        return self.session.data_as_json()

    async def _act(self, reply: Reply) -> Outcome:
        """Every call is answered, also those of the reply that ends the rounds."""
        outcome = Outcome(remarks=about_reply(reply), calls=[call.name for call in reply.tool_calls])
        offered = [tool.name for tool in tools_of(self.session)]
        analysed = self.session.analyses
        characters = 0
        for number, call in enumerate(reply.tool_calls):
            characters += len(call.arguments)
            try:
                if number >= MAX_CALLS:
                    raise NotAllowed(f"Not run: the limit is {MAX_CALLS} calls in one reply.")
                if characters > MAX_REPLY_CHARACTERS:
                    limit = f"{MAX_REPLY_CHARACTERS:,} characters in one reply"
                    raise NotAllowed(f"The arguments are longer than the limit of {limit}.")
                if call.name not in offered:
                    hint = suggest(call.name[:60], offered)
                    raise NotAllowed(f"There is no tool '{call.name:.60}'; {hint}")
                result = json_for_agent(await self._run(self._arguments(call), outcome.notes))
                bulky = call.name in ("run_experiments", "run_python")
                outcome.results.append(Message("tool", result, observation=bulky, tool_call_id=call.id))
            except NotAllowed as refusal:
                error = json_for_agent({"error": str(refusal)})
                outcome.results.append(Message("tool", error, tool_call_id=call.id, is_error=True))
        outcome.only_python = 0 < len(outcome.calls) == self.session.analyses - analysed
        return outcome

    def _arguments(self, call: ToolCall) -> Arguments:
        try:
            given = json.loads(call.arguments or "{}", strict=False)
        except (ValueError, RecursionError) as error:
            raise NotAllowed(f"The arguments are not valid JSON ({error}).") from None
        if not isinstance(given, dict):
            raise NotAllowed("The arguments must be one JSON object.")
        kind = _ARGUMENTS[call.name]
        if kind is Submit and self.session.rules.asks_probability:
            kind = SubmitWithProbability
        try:
            return kind.model_validate(given)
        except ValidationError as error:
            takes = " and ".join(kind.model_fields)
            raise NotAllowed(
                f"Nothing was done, as {describe_invalid(error):.300}. It takes {takes}."
            ) from None

    async def _run(self, arguments: Arguments, notes: Notes) -> object:
        session = self.session
        match arguments:
            case RunExperiments():
                batch = await session.run_experiments(arguments.experiments)
                outputs = batch.outputs()
                return outputs if batch.drawn is None else {"inputs": batch.drawn, "outputs": outputs}
            case FitLaw():
                notes["fit"] = await session.fit_law(arguments.source, arguments.experiments)
                return notes["fit"]
            case RunPython():
                return {
                    "output": await session.run_python(arguments.code),
                    "runs_left": session.analyses_left,
                }
            case Submit():
                explanation = unwrapped(arguments.explanation or "").strip()[:MAX_EXPLANATION_CHARACTERS]
                if session.lacks_explanation:
                    session.explain(explanation)
                else:
                    probability = read_probability(getattr(arguments, "probability", None))
                    await session.check_law(arguments.law)
                    session.submit(arguments.law, explanation or None, probability)
            case AnswerForm():
                session.answer_form(self._form(arguments.answers))
        return {"recorded": True}

    def _form(self, answers: Json | None) -> Json:
        if self._awaits not in ("form", "form again"):
            raise NotAllowed("The form is taken once you have been shown it, after submit.")
        try:
            form = as_form(answers or {})
        except ValueError as error:
            raise NotAllowed(f"The form was not taken: {error}.") from None
        if not form and self._awaits == "form":
            raise NotAllowed("The form was not taken: it is empty. Give it as the text of one JSON object.")
        return form
