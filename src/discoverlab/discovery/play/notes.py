"""What a turn records of a session, so that it can be restored, scored and shown."""

import json
from typing import Literal, NotRequired, TypedDict, cast

import numpy as np

from discoverlab.core.chat import Message
from discoverlab.core.episode import Json, Turn
from discoverlab.discovery.scoring.fitting import Fit
from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.observations import Measurement

Awaited = Literal["action", "critic", "explanation", "form", "form again"]


class Answer(TypedDict):
    law: str
    explanation: str | None
    """None while it is still to be asked for."""
    round: int
    probability: NotRequired[float]
    """That of passing, if the agent stated one."""
    questionnaire: NotRequired[Json | None]
    """Present once the session has ended. None if the form was never asked."""


class Notes(TypedDict, total=False):
    round: int
    """The round that the turn closes."""
    awaits: Awaited
    """The kind of reply that comes next. The last turn has none."""
    experiments: list[Experiment]
    """Those that gave data in this turn. Their readings are stored once, in the messages."""
    fit: Fit
    analyses: int
    """The runs of Python so far in a round that goes on."""
    tool_seconds: float
    """What all runs of Python so far have used of an allowance."""
    answer: Answer
    reminders: int
    """How often the agent has done something else since its law was taken."""


def notes_of(turn: Turn) -> Notes:
    return cast(Notes, turn.notes)


def measurements(turn: Turn) -> list[Measurement]:
    """Each experiment that ran in this turn, with the output that the agent saw."""
    experiments = notes_of(turn).get("experiments")
    if not experiments:
        return []
    shown = [output for message in turn.messages if message.observation for output in _outputs_in(message)]
    outputs = [
        {name: _array(value) for name, value in output.items() if name != "experiment"}
        for output in shown
        if "error" not in output
    ]
    return [Measurement(*pair) for pair in zip(experiments, outputs, strict=True)]


def has_run_python(turn: Turn) -> bool:
    return any(map(_is_printed, turn.messages))


def _is_printed(message: Message) -> bool:
    """Whether it holds what a script printed."""
    return message.observation and message.content.startswith(("<python_output>", '{"output":'))


def _outputs_in(message: Message) -> list[Json]:
    if _is_printed(message):
        return []
    if message.role == "tool":
        result = json.loads(message.content)
        return result if isinstance(result, list) else result.get("outputs", [])
    text = message.content.partition("<experiment_output>")[2]
    return list(json.loads(text.removesuffix("</experiment_output>")))


def _array(value: object) -> np.ndarray:
    try:
        return np.array(value, dtype=float)
    except (TypeError, ValueError):  # an imported trial's fields may be ragged, or hold words
        return np.array(value, dtype=object)
