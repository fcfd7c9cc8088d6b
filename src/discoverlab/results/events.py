"""The events of a transcript, and their form as JSON."""

from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Any, Literal

from pydantic import SkipValidation, TypeAdapter

from discoverlab.core.chat import FailedCall, Message, Reply, Tool
from discoverlab.core.episode import Aside, Json, Turn

GradeStatus = Literal["scored", "unavailable", "judge_error"]
Status = Literal["scored", "no_answer", "error", "judge_error", "pending"]
"""A trial's."""


@dataclass(frozen=True)
class Replay:
    """The episode begins again, as none of its replies was usable. What they cost still counts."""


@dataclass(frozen=True)
class PlayerCall:
    """A call that an outside player made to its own model, through us."""

    request: str
    """A digest of it, and its id."""
    messages: list[Message]
    """Those after the model's last reply."""
    reply: Reply
    answer: str = ""
    """As the provider sent it, unless it was a stream. A resumed program gets it again for nothing."""


@dataclass(frozen=True)
class ProgramStarted:
    """A command's program was started, for the first time or by a resume."""

    version: str | None
    confinement: str


@dataclass(frozen=True)
class NotIsolated:
    """The player could have reached the truth, or paid for calls, unseen."""


@dataclass(frozen=True)
class Measured:
    measured: SkipValidation[Json]
    version: int = 1


@dataclass(frozen=True)
class JudgeReply:
    judge: str
    key: str
    """Covers the judge's settings and prompt, or a rule's version."""
    reply: Reply


@dataclass(frozen=True)
class Grade:
    judge: str
    key: str
    status: GradeStatus
    grade: Json | None = None
    error: str | None = None


@dataclass(frozen=True)
class Score:
    judge: str
    key: str
    """The grade's, with the versions of the measure and of the scoring."""
    thresholds: str
    status: GradeStatus | Literal["no_answer"]
    error: str | None
    reason: Any
    columns: Json


@dataclass(frozen=True)
class TrialError:
    message: str
    traceback: str = ""
    """Through every process that the error passed."""
    replay: bool = False
    """A resume plays the episode from its start."""


Event = (
    Turn
    | Reply
    | FailedCall
    | Replay
    | PlayerCall
    | ProgramStarted
    | NotIsolated
    | Measured
    | JudgeReply
    | Grade
    | Score
    | TrialError
)
_KINDS: dict[str, type[Event]] = {
    "turn": Turn,
    "reply": Reply,
    "failed_call": FailedCall,
    "replay": Replay,
    "player_call": PlayerCall,
    "program_started": ProgramStarted,
    "not_isolated": NotIsolated,
    "measured": Measured,
    "judge_reply": JudgeReply,
    "grade": Grade,
    "score": Score,
    "error": TrialError,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_ONLY_IF_SET = {
    "tool_calls",
    "tool_call_id",
    "provider_blocks",
    "left_out",
    "is_error",
    "tools",
    "cpu_seconds",
}
_RECORDS = {"messages", "tool_calls", "aside", "tools"}


def paid_reply(event: Event) -> Reply | None:
    if isinstance(event, FailedCall | JudgeReply | PlayerCall):
        return event.reply
    return event if isinstance(event, Reply) else None


def to_json(event: Event) -> Json:
    """An event that holds a reply has the reply's fields as its own."""
    data = _plain(event)
    reply = _plain(data.pop("reply")) if "reply" in data else {}
    return {"event": _NAMES[type(event)], **data, **reply}


def _plain(record: Any) -> Any:
    """Unlike `asdict`, this does not copy every number in a turn's notes."""
    if not is_dataclass(record):
        return record and [_plain(each) for each in record]
    values = ((field.name, getattr(record, field.name)) for field in fields(record))
    return {
        name: _plain(value) if name in _RECORDS else value
        for name, value in values
        if value or name not in _ONLY_IF_SET
    }


def from_json(data: Json) -> Event:
    """Raises ValueError, KeyError or TypeError for what is not an event."""
    kind: Any = _KINDS[data["event"]]
    if kind is not Turn:
        return _reader(kind).validate_python(data | {"reply": data})
    # The notes and the answer are the benchmark's, and are taken as they are.
    messages = _reader(list[Message]).validate_python(data["messages"])
    aside = data["aside"] and _reader(Aside).validate_python(data["aside"])
    tools = _reader(tuple[Tool, ...]).validate_python(data.get("tools", ()))
    return Turn(messages, data["notes"], aside, data["done"], data["answer"], tools)


@cache
def _reader(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
