"""The searcher's side of the conversation, and its choice of experiments."""

import json
import math
from collections.abc import Sequence
from itertools import chain, cycle, islice

import numpy as np

from discoverlab.core.chat import Message
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.discovery.agents.inertial import final_answer
from discoverlab.discovery.agents.messages import current_round, read_data, read_setup, tagged
from discoverlab.discovery.agents.searcher.search import Outcome, search
from discoverlab.discovery.agents.searcher.theory import Data, Theory, law_of
from discoverlab.discovery.generate.grammar import forms
from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.apparatus.base import RANDOM_TIMES
from discoverlab.discovery.worlds.apparatus.chamber import Chamber
from discoverlab.discovery.worlds.evidence import Evidence
from discoverlab.discovery.worlds.planning import Plan
from discoverlab.physics.formulas import Value, evaluate
from discoverlab.sandbox.instrument import Instrument

FIRST_SHARE = 0.5
LATER_SHARE = 0.06
"""Of its budget, in the first round and in each later one."""
PROPERTIES = ("p1", "p2", "p3")
SWITCHED_OFF = [("p2", "p3"), ("p3",), (), ("p2", "p3"), ("p3",), ("p1", "p3"), ("p2",), ()]
"""The properties that are 0 in each of a run of experiments. Fewer parts then act at once."""
SCAN = {0.0: 3, -14.0: 1, 14.0: 1, -5.0: 1, 5.0: 1}
"""How many experiments it wants near each value of a window's formula. From afar, a window is hard to place."""
RESTARTS = 1
LAST_RESTARTS = 5
LEAST_NOISE = 0.002
"""Its own rough steps are no more exact than this."""


class Searcher:
    """It writes its theory into each reply and reads it back, so a resumed episode is like an unbroken one."""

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
        if not data.experiments:
            experiments = _opening(chamber, rng, count, times)
        elif setup["random_experiments"] and count:
            experiments = [{}] * count
        else:
            outcome = search(data, theory, rng, restarts=RESTARTS if count else LAST_RESTARTS)
            theory = outcome.theory
            experiments = _follow_up(setup, data, outcome, rng, count, times) if count else []
        if not experiments and number > 1:
            return final_answer(theory.as_formulas() + "\n", theory.in_words())
        return f"<theory>{json.dumps(theory)}</theory>\n<run_experiment>{json.dumps(experiments)}</run_experiment>"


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


def _opening(chamber: Chamber, rng: np.random.RandomState, count: int, times: int) -> list[Experiment]:
    experiments = _survey(chamber, rng, list(islice(cycle(SWITCHED_OFF), count)), times)
    if count >= 16:  # two go to the extreme at which a threshold could lie
        [window] = law_of((len(forms()) - 1,)).windows({})
        experiments[-2:] = chamber.draw_experiments(rng, 2, times, window=window)
    return experiments


def _survey(
    chamber: Chamber, rng: np.random.RandomState, switched_off: Sequence[Sequence[str]], times: int
) -> list[Experiment]:
    """Random experiments, each with some properties as low as they go."""
    experiments = chamber.draw_experiments(rng, len(switched_off), times)
    low, high = chamber.properties
    for experiment, names in zip(experiments, switched_off, strict=True):
        experiment |= {name: round(rng.uniform(max(low, high / 5), high), 3) for name in PROPERTIES}
        experiment |= {name: chamber.controls[name][0] for name in names}
    return experiments


def _like(
    chamber: Chamber, rng: np.random.RandomState, others: Sequence[Experiment], times: int
) -> list[Experiment]:
    """Random experiments, with the properties of these others or, for every second one, only their zeros."""
    zeros = [tuple(name for name in PROPERTIES if not each[name]) for each in others]
    experiments = _survey(chamber, rng, zeros, times)
    for experiment, other in zip(experiments[::2], others, strict=False):
        nearby = {
            name: np.clip(other[name] * rng.normal(1, 0.03), *chamber.controls[name]) for name in PROPERTIES
        }
        experiment |= {name: round(float(value), 4) for name, value in nearby.items()} | {
            "pos3": list(other["pos3"])
        }
    return experiments


def _scan(
    chamber: Chamber, evidence: Evidence, window: Value, rng: np.random.RandomState, times: int
) -> list[Experiment]:
    """Those that are still wanted across a hidden part's window, as far as the controls reach."""

    def near(experiments: Sequence[Experiment], aim: float) -> int:
        [found] = evaluate([window], evidence.law.controls(experiments))
        return int(np.sum(abs(found - aim) < max(1.6, abs(aim) / 2.5)))

    wanted = []
    for aim, count in SCAN.items():
        if near(evidence.experiments, aim) < count:
            drawn = chamber.draw_experiments(rng, 1, times, window=window - aim)
            wanted += drawn * near(drawn, aim)
    return wanted


def _follow_up(
    setup: Json, data: Data, outcome: Outcome, rng: np.random.RandomState, count: int, times: int
) -> list[Experiment]:
    """Those like the worst explained, or if all is explained, those that best fix the constants."""
    chamber = _chamber(setup)
    values = outcome.theory.values
    evidence = data.evidence(outcome.theory)
    chosen = []
    for window in evidence.law.windows(values):
        chosen += _scan(chamber, evidence, window, rng, times)
    if not outcome.is_settled:
        misfits = np.sum(evidence.expand(values)[0] ** 2, axis=1)
        worst = [data.experiments[index] for index in np.argsort(-misfits)[:count]]
        return (chosen[: count - 1] + _like(chamber, rng, worst, times))[:count]
    if not chosen:  # a part may still be hiding
        chosen = _survey(chamber, rng, [(), ("p3",)], times)
    plan = Plan(chamber, evidence, values, rng)
    plan.count_in(evidence.slopes(values))
    return list(islice(chain(chosen, plan.experiments(times, choices=2)), count))
