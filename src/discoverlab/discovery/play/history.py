"""What a finished dialogue tells of how the agent spent its rounds."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from discoverlab.core.chat import Reply
from discoverlab.core.episode import Dialogue, Json, Turn
from discoverlab.discovery.play.notes import has_run_python, notes_of
from discoverlab.discovery.play.replies import read_reply
from discoverlab.discovery.play.tools import FitLaw


class TriedLaw(NamedTuple):
    source: str
    params: dict[str, float] | None
    observations: int
    """How many the agent had made by then."""


def tried_laws(dialogue: Dialogue) -> Iterator[TriedLaw]:
    """Those that it gave the fit tool, with the values that it got back."""
    observations = 0
    for reply, turn in pairwise(dialogue):
        if not (isinstance(reply, Reply) and isinstance(turn, Turn)):
            continue
        notes = notes_of(turn)
        observations += sum(len(each["measurement_times"]) for each in notes.get("experiments", ()))
        if "fit" in notes and (source := _fitted_source(reply, turn)):
            yield TriedLaw(source, notes["fit"].get("fitted_params") or None, observations)


def _fitted_source(reply: Reply, turn: Turn) -> str | None:
    for call, result in zip(reply.tool_calls, turn.messages, strict=False):
        if call.name == "fit_law" and result.role == "tool" and not result.is_error:
            return FitLaw.model_validate(json.loads(call.arguments, strict=False)).source
    return read_reply(reply.text, reply.truncated).fit


def wasted_rounds(dialogue: Dialogue, answer: Json | None) -> int:
    """Those that brought no data, no fit that ran, no analysis and no answer."""
    turns = [turn for turn in dialogue if isinstance(turn, Turn)]
    last = max(notes_of(turn).get("round", 0) for turn in turns)
    useful = {last} if answer else set()
    for turn in turns:
        notes = notes_of(turn)
        has_fitted = "fit" in notes and notes["fit"].get("loss_after") is not None
        if notes.get("analyses"):  # such a turn stands inside the next round
            useful.add(notes["round"] + 1)
        elif notes.get("experiments") or has_fitted or has_run_python(turn):
            useful.add(notes["round"])
    return len(set(range(1, last + 1)) - useful)
