"""What every export of transcripts starts from: each trial as its agent saw and played it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Message, Reply, Tool, ToolCall
from discoverlab.core.episode import Json, agents_side, offered_tools
from discoverlab.results.privacy import without_errors
from discoverlab.results.rows import outcome
from discoverlab.results.run import Run


@dataclass(frozen=True)
class Conversation:
    row: Json
    """The trial's row of trials.parquet."""
    entries: list[Message | Reply]
    """What the agent was sent, and its replies. A critic's own call is not among them."""
    tools: Sequence[Tool]

    @property
    def labels(self) -> Json:
        names = ("trial_id", "benchmark", "model", "task", "seed", "condition")
        return {name: self.row[name] for name in names} | {"outcome": outcome(self.row)}


def conversations(run: Run, trials: Sequence[Trial], include_private: bool) -> Iterator[Conversation]:
    """One at a time, as a run's transcripts may not fit in memory."""
    rows, _ = run.rows()
    by_id = {row["trial_id"]: row for row in (rows if include_private else without_errors(rows))}
    for trial in trials:
        dialogue = run.transcript(trial).dialogue
        yield Conversation(by_id[trial.id], agents_side(dialogue), offered_tools(dialogue))


def arguments_of(call: ToolCall) -> Json:
    """For formats that want an object, although a model may have written something else."""
    try:
        arguments = json.loads(call.arguments or "{}", strict=False)
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"unparsed": call.arguments}


def json_bytes(value: object) -> bytes:
    """A model can write half a surrogate pair, which most readers refuse. It becomes a question mark."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
