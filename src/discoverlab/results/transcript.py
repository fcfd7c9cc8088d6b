"""A trial's transcript: its events as they are stored, and the state that they add up to."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Aside, Json, Turn
from discoverlab.results.disk import read_lines


def dialogue_event(entry: Turn | Reply) -> Json:
    if isinstance(entry, Reply):
        return {"event": "reply", **vars(entry)}
    # asdict would copy every number in the notes.
    messages, aside = [vars(message) for message in entry.messages], entry.aside and asdict(entry.aside)
    return {"event": "turn", **vars(entry), "messages": messages, "aside": aside}


def _turn(event: Json) -> Turn:
    aside = event["aside"]
    return Turn(
        [Message(**message) for message in event["messages"]],
        event["notes"],
        aside and Aside(aside["model"], [Message(**message) for message in aside["messages"]]),
        event["done"],
        event["answer"],
    )


def _reply(event: Json) -> Reply:
    return Reply(**{key: event[key] for key in Reply.__dataclass_fields__ if key in event})


@dataclass
class Transcript:
    dialogue: list[Turn | Reply] = field(default_factory=list)
    done: bool = False
    answer: Json | None = None
    measured: Json | None = None
    judge_replies: dict[str, list[Reply]] = field(default_factory=dict)
    """By the judge's key, which covers its settings and prompt."""
    unread: dict[str, Reply] = field(default_factory=dict)
    """Judges' replies that were paid for, but not yet graded."""
    grade_events: dict[str, Json] = field(default_factory=dict)
    """Each judge's latest `status`, `grade` and `error`."""
    score_events: dict[tuple[str, str], Json] = field(default_factory=dict)
    """The latest scoring for each judge's key and thresholds."""
    error: str | None = None
    """What stopped the trial, if nothing has happened since."""

    @classmethod
    def read(cls, path: Path) -> "Transcript":
        transcript = cls()
        for event in read_lines(path):
            transcript.apply(event)
        return transcript

    def apply(self, event: Json) -> None:
        self.error = None
        match event["event"]:
            case "turn":
                self.dialogue.append(_turn(event))
                self.done, self.answer = event["done"], event["answer"]
            case "reply":
                self.dialogue.append(_reply(event))
            case "measured":
                self.measured = event["measured"]
            case "judge_reply":
                self.unread[event["key"]] = _reply(event)
                self.judge_replies.setdefault(event["key"], []).append(_reply(event))
            case "grade":
                self.unread.pop(event["key"], None)
                self.grade_events[event["key"]] = event
            case "score":
                self.score_events[event["key"], event["thresholds"]] = event
            case "error":
                self.error = event["message"]

    @property
    def grades(self) -> dict[str, Json]:
        """The grade of each judge that gave one, by the judge's name."""
        return {e["judge"]: e["grade"] for e in self.grade_events.values() if e["grade"] is not None}

    @property
    def replies(self) -> list[Reply]:
        """The agent's own replies."""
        return [reply for turn, reply in self._exchanges() if turn.aside is None]

    @property
    def aside_replies(self) -> list[Reply]:
        return [reply for turn, reply in self._exchanges() if turn.aside is not None]

    def _exchanges(self) -> list[tuple[Turn, Reply]]:
        pairs = zip(self.dialogue, self.dialogue[1:], strict=False)
        return [(turn, reply) for turn, reply in pairs if isinstance(turn, Turn) and isinstance(reply, Reply)]
