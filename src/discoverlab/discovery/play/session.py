"""One agent's session in one world: its rules, budget and data, as typed values.

Every way of playing is an adapter over this. Nothing here reads or writes a prompt.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from discoverlab.core.allowance import RESERVE
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.lab import Lab
from discoverlab.discovery.formulas.jobs import run_law
from discoverlab.discovery.formulas.reading import is_formulas
from discoverlab.discovery.play.notes import Answer
from discoverlab.discovery.protocols import Protocol
from discoverlab.discovery.scoring import fitting
from discoverlab.discovery.scoring.trajectories import field_noise
from discoverlab.discovery.settings import MAX_EXPERIMENTS_PER_ROUND, Setting
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.apparatus import Experiment, Output, SimulationFailure
from discoverlab.discovery.worlds.apparatus.selection import as_json, read_selection, select
from discoverlab.discovery.worlds.observations import Measurement, with_noise
from discoverlab.sandbox import Job, Limits, ScriptJob

FIRST_ANSWER_ROUND = 2
ANALYSES_PER_ROUND = 4
RUN_SECONDS = 20
RUNS_TO_USE_UP = 5
"""A larger allowance gives longer runs of Python, but one endless loop must not take all of it."""


def seconds_a_run(setting: Setting) -> int:
    if setting.cpu_allowance is None:
        return RUN_SECONDS
    return min(setting.cpu_allowance, max(RUN_SECONDS, setting.cpu_allowance // RUNS_TO_USE_UP))


def seconds_to_analyse(setting: Setting) -> float:
    """A player at the lab that has an allowance is a command, which needs some of it in order to answer."""
    if setting.cpu_allowance is None:
        return math.inf
    return setting.cpu_allowance * (1 - RESERVE if setting.interface == "lab" else 1)


class NotAllowed(Exception):
    """The rules refuse an action, and nothing was done. The message is for the agent."""


@dataclass(frozen=True)
class Refusal:
    """Why one experiment gave no data, in words for the agent. It is not charged."""

    reason: str


@dataclass(frozen=True)
class Batch:
    """What came of one request for experiments."""

    results: list[Measurement | Refusal]
    """One for each that was asked for."""
    first_number: int | None
    """That of its first measurement, if they have numbers. A session counts those that gave data, from 1."""
    drawn: list[Experiment] | None = None
    """The experiments, when the agent did not choose them."""

    @property
    def measurements(self) -> list[Measurement]:
        return [result for result in self.results if isinstance(result, Measurement)]

    def outputs(self) -> list[Json]:
        """As the agent is shown them."""
        outputs: list[Json] = [
            {"error": result.reason} if isinstance(result, Refusal) else as_json(result.output)
            for result in self.results
        ]
        if self.first_number:
            measured = [output for output in outputs if "error" not in output]
            for number, output in enumerate(measured, self.first_number):
                output["experiment"] = number
        return outputs


@dataclass
class Session:
    """Its fields are replaced and never changed in place, so a shallow copy is a checkpoint."""

    world: World
    setting: Setting
    seed: int
    lab: Lab
    asks_form: bool = False
    noise_key: str | None = None
    """With it, the noise cannot be worked out from the world's name and the seed."""
    round: int = 1
    """The one that is being played."""
    data: tuple[Measurement, ...] = ()
    answer: Answer | None = None
    analyses: int = 0
    """The runs of Python in this round."""
    tool_seconds: float = 0.0
    """With `program_seconds`, what the Python tool and a command's processes have used of an allowance."""
    program_seconds: float = 0.0
    _requested: int = field(default=0, init=False)
    """With `_fitted`, what this round has used."""
    _fitted: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.setting.rules.admit(self.world)
        self.asks_form = self.asks_form and self.world.apparatus.has_questionnaire

    @property
    def rules(self) -> Protocol:
        return self.setting.rules.at(self.world.apparatus)

    @property
    def observations(self) -> int:
        return sum(len(each.experiment["measurement_times"]) for each in self.data)

    @property
    def is_last_round(self) -> bool:
        return self.round >= self.setting.rounds

    @property
    def done(self) -> bool:
        if self.answer is None:
            return self.round > self.setting.rounds
        return "questionnaire" in self.answer

    @property
    def lacks_explanation(self) -> bool:
        return self.answer is not None and self.answer["explanation"] is None

    @property
    def analyses_left(self) -> int:
        return ANALYSES_PER_ROUND - self.analyses

    def end_round(self) -> None:
        self.round += 1
        self._requested = 0
        self._fitted = False
        self.analyses = 0

    async def run_experiments(self, requests: Sequence[object]) -> Batch:
        """Checks each request, charges those that give data, and adds the noise. A bad one fails alone."""
        self._check_open()
        if len(requests) > MAX_EXPERIMENTS_PER_ROUND:
            limit = self.setting.experiments_per_round
            raise NotAllowed(f"No experiment was run: the limit is {limit} a round.")
        places = range(self._requested, self._requested + len(requests))
        drawn = [self._draw(place) for place in places] if self.setting.experiments == "random" else None
        results: dict[int, Measurement | Refusal] = {}
        accepted: dict[int, Experiment] = {}
        for place, request in zip(places, requests, strict=True):
            try:
                accepted[place] = self._accept(request, place, list(accepted.values()))
            except UserError as error:
                results[place] = Refusal(str(error))
        released = [
            self.world.apparatus.released(experiment, self.setting.noise, self._generator("release", place))
            for place, experiment in accepted.items()
        ]
        outputs = await self.lab.simulate(self.rules.physics(self.world), released)
        sigmas = await field_noise(self.lab, self.world, self.setting)
        for (place, experiment), output in zip(accepted.items(), outputs, strict=True):
            results[place] = self._measured(experiment, output, sigmas, place)
        first_number = len(self.data) + 1 if self.rules.selectable_data else None
        batch = Batch([results[place] for place in places], first_number, drawn)
        self.data = (*self.data, *batch.measurements)
        self._requested = places.stop
        return batch

    async def fit_law(self, source: str, experiments: Sequence[int] | None = None) -> fitting.Fit:
        """Fits the law's parameters, once a round: to all the data, or the experiments of these numbers."""
        self._check_open()
        if not self.setting.fit_tool:
            raise NotAllowed("There is no fit tool in this session.")
        if self._fitted:
            raise NotAllowed("The fit was not run: the limit is one a round.")
        numbers = self._known(experiments) if experiments else None
        fit = await fitting.fit_law(
            self.lab, self.world, source, self.data, final=False, setting=self.setting, numbers=numbers
        )
        self._fitted = True
        return fit

    def data_as_json(self) -> list[Json]:
        """All that the agent has measured, as it was shown."""
        return [{"input": each.experiment, "output": as_json(each.output)} for each in self.data]

    async def run_python(self, code: str) -> str:
        """What the agent's own code prints, given the data so far. The last round allows it too."""
        if not self.setting.python_tool or self.answer is not None or self.done:
            raise NotAllowed("Python cannot be run in this session, or after your answer.")
        if not self.analyses_left:
            raise NotAllowed(f"Your code was not run: the limit is {ANALYSES_PER_ROUND} runs a round.")
        left = seconds_to_analyse(self.setting) - self.tool_seconds - self.program_seconds
        if left <= 0:  # it counts as a run, so that it costs no round
            self.analyses += 1
            return "[Not run: your CPU time is used up. You may still experiment and answer.]"
        seconds = min(left, seconds_a_run(self.setting))
        limits = Limits(cpu_seconds=seconds, call_seconds=seconds)
        ran = await self.lab.run_law(
            ScriptJob(code, variables={"experiments": self.data_as_json()}, limits=limits)
        )
        self.analyses += 1
        stopped = f"\n[Stopped: {ran.error.replace('the law', 'your code')}.]" if ran.error else ""
        output = ran.printed + stopped or "[Nothing was printed.]"
        if not self.setting.cpu_allowance:
            return output
        spent = min(ran.cpu_seconds, left)
        self.tool_seconds += spent
        return f"{output}\n[{left - spent:.0f} s of CPU time are left for analysis.]"

    async def check_law(self, law: str) -> None:
        """Before `submit`. Formulas that cannot be read are refused, while a round is left to mend them."""
        if self.rules.formula_laws and is_formulas(law) and not self.is_last_round and self.answer is None:
            job = Job(law, cases=(), limits=Limits(parameters=self.rules.max_parameters))
            if error := (await run_law(self.lab, self.world.apparatus, self.rules, job)).error:
                raise NotAllowed(f"Your law was not taken: {error}.".replace("<", "‹"))

    def submit(self, law: str, explanation: str | None, probability: float | None = None) -> None:
        """Locks the law. Without an explanation, the session waits for `explain`."""
        if self.answer is not None:
            raise NotAllowed("Your law is already recorded, and cannot be changed.")
        if self.done:
            raise NotAllowed("Your law was not taken: the rounds have ended.")
        if self.round < FIRST_ANSWER_ROUND:
            raise NotAllowed(
                f"Your law was not taken: an answer is accepted from round {FIRST_ANSWER_ROUND} on."
            )
        self.answer = {"law": law, "explanation": None, "round": self.round}
        if probability is not None and self.rules.asks_probability:
            self.answer["probability"] = probability
        if explanation is not None:
            self.explain(explanation)

    def explain(self, explanation: str) -> None:
        if self.answer is None or self.answer["explanation"] is not None:
            raise NotAllowed("An explanation is taken once, with the law or just after it.")
        self.answer = self.answer | {"explanation": explanation}
        if not self.asks_form:
            self.answer = self.answer | {"questionnaire": None}

    def answer_form(self, answers: Json) -> None:
        if self.answer is None or self.answer["explanation"] is None or self.done:
            raise NotAllowed("The form is taken once, after the law and the explanation.")
        self.answer = self.answer | {"questionnaire": answers}

    def _check_open(self) -> None:
        if self.answer is not None or self.is_last_round:
            raise NotAllowed("Nothing is run in the last round, or after your answer.")

    def _known(self, numbers: Sequence[int]) -> list[int]:
        if not self.setting.rules.selectable_data:
            raise NotAllowed("The fit was not run: it takes all your data, so name no experiments.")
        if not all(type(number) is int and 1 <= number <= len(self.data) for number in numbers):
            raise NotAllowed(
                f"The fit was not run: name experiments by their numbers, of which you have {len(self.data)}."
            )
        return sorted(set(numbers))

    def _generator(self, purpose: str, place: int) -> np.random.Generator:
        """For the experiment at this place in the round. It draws the same whenever it is asked for again."""
        key = [purpose, self.seed, self.world.id, self.round, place]
        if self.noise_key:
            key.append(self.noise_key)
        return np.random.default_rng(int(digest(key), 16))

    def _draw(self, place: int) -> Experiment:
        return self.world.apparatus.random_experiment(self._generator("experiment", place))

    def _measured(
        self, experiment: Experiment, output: Output | SimulationFailure, sigmas: dict[str, float], place: int
    ) -> Measurement | Refusal:
        apparatus = self.world.apparatus
        if not isinstance(output, SimulationFailure):
            distortion = self.world.distortion
            output = apparatus.observe(experiment, output, distortion.apply if distortion else None)
        if isinstance(output, SimulationFailure):
            return Refusal(output.message)
        noisy = with_noise(apparatus, output, sigmas, self._generator("noise", place))
        return Measurement(experiment, select(apparatus, experiment, noisy))

    def _accept(self, request: object, place: int, accepted: list[Experiment]) -> Experiment:
        """`accepted` holds the experiments of this batch that came before it."""
        protocol = self.rules
        apparatus = self.world.apparatus
        if place >= self.setting.experiments_per_round:
            raise UserError(
                f"Not run: the limit is {self.setting.experiments_per_round} experiments a round."
            )
        if self.setting.experiments == "random":
            experiment = self._draw(place)
            if protocol.offers_selection(apparatus):
                experiment |= read_selection(apparatus, request, self.world.bodies.visible)
        else:
            experiment = protocol.parse(self.world, request)
        protocol.check(apparatus, experiment)
        if protocol.max_experiments and len(self.data) + len(accepted) >= protocol.max_experiments:
            raise UserError(f"Not run: your budget of {protocol.max_experiments} experiments is used up.")
        if protocol.max_observations:
            used = self.observations + sum(len(each["measurement_times"]) for each in accepted)
            times = len(experiment["measurement_times"])
            left = protocol.max_observations - used
            if times > left:
                raise UserError(
                    f"Not run: it has {times} measurement times, and {left} observations are left."
                )
        return experiment
