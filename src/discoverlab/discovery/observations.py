"""What an agent is shown of an experiment: noisy, rounded, and the same whenever it is asked for again."""

import json
from typing import Any

import numpy as np

from discoverlab.core.chat import Message
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json, Turn

DECIMALS = 4
_OPEN, _CLOSE = "<experiment_output>", "</experiment_output>"


def keyed_generator(
    purpose: str, seed: int, world_id: str, round_number: int, index: int
) -> np.random.Generator:
    return np.random.default_rng(int(digest([purpose, seed, world_id, round_number, index]), 16))


def with_noise(output: dict[str, Any], sigmas: dict[str, float], generator: np.random.Generator) -> Json:
    """`sigmas` names the fields that take noise."""
    observed = {}
    for name, value in output.items():
        if sigmas.get(name):
            value = value + generator.normal(0.0, sigmas[name], np.shape(value))
        observed[name] = (np.round(value, DECIMALS) + 0.0).tolist()  # adding zero turns -0.0 into 0.0
    return observed


def observation_message(outputs: list[Json], drawn: list[Json] | None = None) -> Message:
    """`drawn` is the experiments, when the agent did not choose them."""
    inputs = "" if drawn is None else f"<experiment_input>{_compact(drawn)}</experiment_input>\n"
    return Message("user", f"{inputs}{_OPEN}{_compact(outputs)}{_CLOSE}", observation=True)


def observed(turn: Turn) -> list[tuple[Json, Json]]:
    """Each experiment that ran in this turn, with the output that the agent saw."""
    for message in turn.messages:
        if message.observation:
            outputs = json.loads(message.content.partition(_OPEN)[2].removesuffix(_CLOSE))
            ran = [output for output in outputs if "error" not in output]
            return list(zip(turn.notes["experiments"], ran, strict=True))
    return []


def _compact(value: Any) -> str:
    # An error may quote the agent, who must not be able to close our tag.
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
