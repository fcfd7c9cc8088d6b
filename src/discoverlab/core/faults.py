"""Why a model's replies may be of no use, and what its user can do about each."""

from dataclasses import dataclass
from typing import Literal

Unusable = Literal["cut_off", "empty", "refused", "broken", "tool_call"]


@dataclass(frozen=True)
class Cause:
    words: str
    fix: str
    column: str
    """Of trials.parquet, which counts them."""


CAUSES: dict[Unusable, Cause] = {
    "cut_off": Cause(
        "cut off",
        "raise max_tokens, lower reasoning_effort, or raise the server's own limit on output or context",
        "truncated_replies",
    ),
    "empty": Cause(
        "empty",
        "check the server's chat template, and its reasoning parser if the answer is inside the reasoning",
        "empty_replies",
    ),
    "refused": Cause(
        "refused",
        "the provider's filter blocks this task, so ask for an exemption or use another host",
        "refusals",
    ),
    "broken": Cause(
        "broken off",
        "check the server's log and any proxy's time-out, or raise retry.timeout",
        "broken_replies",
    ),
    "tool_call": Cause(
        "tool calls that could not be taken",
        "check the server's chat template and tool-call parser",
        "stray_tool_calls",
    ),
}
