"""The searcher's side of the conversation."""

import json
import math
from collections.abc import Sequence

import numpy as np

from discoverlab.core.chat import Message
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.discovery.agents.inertial import final_answer
from discoverlab.discovery.agents.messages import current_round, read_data, read_setup, tagged
from discoverlab.discovery.agents.searcher.design import Design
from discoverlab.discovery.agents.searcher.search import search
from discoverlab.discovery.agents.searcher.theory import Data, Theory
from discoverlab.discovery.worlds.apparatus.base import RANDOM_TIMES
from discoverlab.discovery.worlds.apparatus.chamber import Chamber
from discoverlab.sandbox.instrument import Instrument

FIRST_SHARE = 0.5
LATER_SHARE = 0.06
"""Of its budget, in the first round and in each later one."""
RESTARTS = 1
LAST_RESTARTS = 5
"""Of a search that leaves a misfit: in each round, and before the answer."""
LEAST_NOISE = 0.002
"""Its own rough steps are no more exact than this."""


class Searcher:
    """It writes its theory into each reply and reads it back, so that an episode can be resumed."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def reply(self, messages: Sequence[Message]) -> str:
        setup = read_setup(messages)
        if setup["apparatus"] != Chamber.name:
            raise UserError("The searcher knows only the ladder's chamber; give it ladder worlds.")
        number = current_round(messages)
        rng = np.random.RandomState([self._seed % 2**32, number])
        chamber = _chamber(setup)
        data = _data(setup, chamber, messages)
        theory = _last_theory(messages)
        count, times = _next_batch(setup, data, setup["rounds"] - number)
        design = Design(chamber, rng, count, times)
        if setup["random_experiments"] and count:
            experiments: list[Json] = [{}] * count
        elif not data.experiments:
            experiments = design.opening()
        else:
            outcome = search(data, theory, rng, restarts=RESTARTS if count else LAST_RESTARTS)
            theory = outcome.theory
            experiments = design.follow_up(data, outcome) if count else []
        if not experiments and number > 1:
            return final_answer(theory.as_formulas() + "\n", theory.in_words())
        asked = f"<run_experiment>{json.dumps(experiments)}</run_experiment>"
        return f"<theory>{json.dumps(theory)}</theory>\n{asked}"


def _chamber(setup: Json) -> Chamber:
    controls = setup["controls"]
    return Chamber(
        reads=setup["instrument"]["reads"],
        properties=tuple(controls["p1"]),
        places=controls["pos2"][1],
        speeds=controls["velocity2"][1],
        max_time=setup["max_time"],
        beyond=setup["test"]["beyond"],
    )


def _data(setup: Json, chamber: Chamber, messages: Sequence[Message]) -> Data:
    instrument = Instrument(**setup["instrument"])
    measured = [(chamber.parse(asked), seen) for asked, seen in read_data(messages) if "error" not in seen]
    return Data(
        instrument._replace(noise=max(instrument.noise, LEAST_NOISE)),
        [experiment for experiment, _ in measured],
        [chamber.readings(output) for _, output in measured],
    )


def _last_theory(messages: Sequence[Message]) -> Theory:
    for message in reversed(messages):
        if message.role == "assistant" and (written := tagged("theory", message.content)):
            parts, values = json.loads(written)
            return Theory(tuple(parts), values)
    return Theory.first()


def _next_batch(setup: Json, data: Data, rounds_left: int) -> tuple[int, int]:
    """How many experiments to run now, and with how many times."""
    observations = setup["max_observations"]
    times = max(math.ceil(observations / setup["max_experiments"]), min(4, observations))
    if setup["random_experiments"]:
        times = RANDOM_TIMES
    total = min(setup["max_experiments"], observations // times)
    left = total - len(data.experiments)
    if rounds_left == 0:
        return 0, times
    wanted = max(round(total * (LATER_SHARE if data.experiments else FIRST_SHARE)), -(-left // rounds_left))
    return min(wanted, left, setup["max_experiments_per_round"]), times
