"""All that an episode says to an agent. It keeps nothing of the world's law, so it cannot give that away."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from discoverlab.core.allowance import BRIEF_SECONDS, RESERVE
from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Json
from discoverlab.core.templates import Templates
from discoverlab.discovery.play.session import ANALYSES_PER_ROUND, seconds_a_run
from discoverlab.discovery.protocols import Protocol
from discoverlab.discovery.scoring.fitting import ROBUST_LIMITS
from discoverlab.discovery.scoring.questionnaire import FACTS_FORM, FINDINGS_FORM
from discoverlab.discovery.scoring.trajectories import spared_cases
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.apparatus import MAX_TIMES, Apparatus
from discoverlab.discovery.worlds.apparatus.base import RANDOM_TIMES, Reach
from discoverlab.discovery.worlds.apparatus.chamber import Chamber
from discoverlab.discovery.worlds.bodies import BODIES
from discoverlab.discovery.worlds.terms.forces import SOFTENING
from discoverlab.physics.methods import EXACT
from discoverlab.sandbox import Limits
from discoverlab.sandbox.job import MAX_PRINTED_CHARS

PROMPT_FOLDER = Path(__file__).with_name("prompts")
CRITIC_READS_CHARACTERS = 6000
CHARACTERS_PER_NUMBER = 8.5
"""With its sign, its comma and its share of the brackets."""


@dataclass(frozen=True)
class Renderer:
    """The tags that programs rely on are added here, outside the templates that a user may replace."""

    templates: Templates
    apparatus: Apparatus
    setting: Setting
    test: Reach
    cases: int
    """How many held-out cases there are."""
    system_prompt: str | None = None

    @classmethod
    def of(
        cls, templates: Templates, world: World, setting: Setting, system_prompt: str | None = None
    ) -> "Renderer":
        reach = world.apparatus.reach([json.loads(case) for case in world.strict_cases])
        cases = len(world.strict_cases) or world.apparatus.cases
        return cls(templates, world.apparatus, setting, reach, cases, system_prompt)

    def opening(self) -> list[Message]:
        setup = f"<setup>{json.dumps(self._setup())}</setup>"
        return [
            Message("system", self.system_prompt or self._render("system")),
            Message("user", f"{self._instructions()}\n\n{setup}"),
        ]

    def round(self, number: int, experiments_used: int, observations_used: int) -> Message:
        experiments, observations = self._left(number, experiments_used, observations_used)
        text = self._render(
            "round", round=number, experiments_left=experiments, observations_left=observations
        )
        return Message("user", f"<round>{number}</round> {text}")

    def reminder(self) -> str:
        return self._render("reminder")

    def ask_explanation(self) -> Message:
        return Message("user", self._render("ask_explanation"))

    def ask_questionnaire(self, problem: str | None = None) -> Message:
        again = f"Your form could not be read: {problem}.\n" if problem else ""
        form = FINDINGS_FORM if self._rules.grades_findings else FACTS_FORM
        return Message(
            "user", f"{again}{self._render('ask_questionnaire')}\n\n<questionnaire>\n{form}\n</questionnaire>"
        )

    def ask_critic(self, number: int, reply: Reply, results: list[Message]) -> list[Message]:
        said = "\n".join([reply.text, *(f"{call.name}({call.arguments})" for call in reply.tool_calls)])
        seen = "\n".join(_shortened(message.content) for message in results)
        text = self._render(
            "critic", instructions=self._instructions(), round=number, reply=_shortened(said), results=seen
        )
        return [Message("user", text)]

    def critic_comment(self, comment: str) -> Message:
        # The critic's words must not pass for the lab's.
        return Message("user", self._render("critic_comment", comment=comment.replace("<", "‹")))

    def samples(self) -> list[str]:
        """One of each thing that it says. So a mistake in a user's template shows before a call is paid."""
        messages = [
            *self.opening(),
            self.ask_explanation(),
            *self.ask_critic(2, Reply(""), []),
            self.critic_comment(""),
        ]
        messages += [self.round(number, 0, 0) for number in range(1, self.setting.rounds + 1)]
        if self.apparatus.has_questionnaire:
            messages += [self.ask_questionnaire(), self.ask_questionnaire("a problem")]
        if self.setting.python_tool:
            messages.append(python_message("", 0))
        return [self.reminder(), *(message.content for message in messages)]

    @property
    def _rules(self) -> Protocol:
        return self.setting.rules.at(self.apparatus)

    def _setup(self) -> Json:
        setup = {
            "apparatus": self.apparatus.name,
            "signature": self.apparatus.signature,
            "example": self.apparatus.example,
            "controls": self.apparatus.controls,
            "rounds": self.setting.rounds,
            "max_experiments_per_round": self.setting.experiments_per_round,
            "max_experiments": self._rules.max_experiments,
            "max_observations": self._rules.max_observations,
            "max_time": self._rules.max_time,
            "ranges_enforced": self._rules.enforces_ranges,
            "noisy_velocities": self.setting.velocity_noise,
            "random_experiments": self.setting.experiments == "random",
            "fit_tool": self.setting.fit_tool,
        }
        if self.setting.python_tool:
            setup["python_tool"] = True
        if self.setting.cpu_allowance:
            setup["cpu_allowance"] = self.setting.cpu_allowance
        if self._rules.max_experiments:
            setup |= self._budget_setup()
        return self.apparatus.amend_setup(setup, self.setting.noise)

    def _budget_setup(self) -> Json:
        protocol = self._rules
        experiments, observations = self._left(1, 0, 0)
        return {
            "protocol": protocol.id,
            "max_experiments": experiments,
            "max_observations": observations,
            "max_parameters": protocol.max_parameters,
            "max_steps": EXACT.max_steps,
            "output_fields": self.apparatus.fields,
            "characters_per_number": CHARACTERS_PER_NUMBER,
            "cpu_seconds": {
                "fit": round(ROBUST_LIMITS.cpu_seconds),
                "fit_call": round(ROBUST_LIMITS.call_seconds),
                "test": round(Limits.cpu_seconds),
                "test_call": round(Limits.call_seconds),
            },
            "test": self._test_setup(),
        }

    def _test_setup(self) -> Json:
        test = self.test._asdict() | {"threshold": self._rules.threshold}
        if isinstance(self.apparatus, Chamber):
            test["controls"] = {knob.name: (knob.low, knob.high) for knob in self.apparatus.test_knobs}
        if spared := spared_cases(self.apparatus, self.cases):
            test |= {"cases": self.cases, "spared": spared}
        return test

    def _left(self, number: int, experiments_used: int, observations_used: int) -> tuple[int, int]:
        """Experiments and observations, as this round starts. Only what can still be spent counts."""
        setting = self.setting
        protocol = self._rules
        experiments = (protocol.max_experiments or 0) - experiments_used
        observations = (protocol.max_observations or 0) - observations_used
        if not protocol.max_experiments:
            return experiments, observations
        fewest, most = (RANDOM_TIMES, RANDOM_TIMES) if setting.experiments == "random" else (1, MAX_TIMES)
        experiments = min(
            experiments, setting.experiments_per_round * (setting.rounds - number), observations // fewest
        )
        return experiments, min(observations, most * experiments)

    def _typical_characters(self) -> str:
        """Of a whole output with ten times, for each count of bodies that this apparatus can have."""
        counts = sorted({kind.visible for kind in BODIES.values() if kind.apparatus == self.apparatus.name})
        constants = {"particle_masses": 0.5}  # short numbers; each other such field has two a body
        each_body = 40 + sum(constants.get(name, 2) for name in self.apparatus.constant_fields)
        sizes = (150 + bodies * each_body * CHARACTERS_PER_NUMBER for bodies in counts)
        return " or ".join(f"{float(f'{size:.2g}'):,.0f}" for size in sizes)

    def _instructions(self) -> str:
        apparatus = self._render(f"apparatus_{self.apparatus.name}")
        example = json.dumps(self.apparatus.example)
        opening = self._render(
            "opening",
            apparatus=apparatus,
            example=example,
            formulas=self._render("formulas") if self._rules.offers_formulas(self.apparatus) else "",
            softening=SOFTENING,
            first_body=self.apparatus.first_body,
            probes=self.apparatus.probes,
            returns_pair=self.apparatus.returns_pair,
            selectable=self._rules.offers_selection(self.apparatus),
            typical_characters=self._typical_characters(),
        )
        if self.setting.python_tool:
            how = (
                "Put code between <run_python> and </run_python>."
                if self.setting.interface == "tags"
                else "Call run_python."
            )
            opening += f"\n\n## Your own analysis\n\n{how} {python_rules(self.setting)}"
        if self.setting.cpu_allowance:
            opening += f"\n\n## Your CPU time\n\n{allowance_rules(self.setting)}"
        if self.setting.interface == "lab":
            opening += "\n\nEach call to one of the laboratory's tools is one reply."
            if self.setting.fit_tool and self.setting.protocol == "published":  # strict's opening says it
                opening += " So here a fit takes a round of its own."
        return opening

    def _render(self, name: str, /, **values: Any) -> str:
        return _rendered(self, name, *values.items())


@lru_cache(maxsize=1024)
def _rendered(renderer: Renderer, name: str, *values: tuple[str, Any]) -> str:
    """Episodes at one apparatus are told the same."""
    setting = renderer.setting
    # The published protocol keeps its released words.
    outside = setting.interface == "lab" and setting.protocol != "published"
    shared = {"tools": setting.interface != "tags", "rules": setting.rules, "outside": outside}
    return renderer.templates.render(name, **renderer._setup() | shared | dict(values))


def python_rules(setting: Setting) -> str:
    return (
        "It runs as a Python script with NumPy and SciPy, and you get what it prints, and any traceback. "
        "The variable `experiments` holds your data so far: a list of dicts with `input` and `output`. "
        f"Each run starts afresh, with no files or network, "
        f"and {seconds_a_run(setting):g} s of CPU time. "
        f"At most {MAX_PRINTED_CHARS:,} characters of its output are shown. "
        f"You have {ANALYSES_PER_ROUND} runs a round, "
        "the last round included, and a reply that only runs Python uses no round."
    )


def allowance_rules(setting: Setting) -> str:
    rules = (
        f"You have {setting.cpu_allowance} s of CPU time in all for your own computing. Thinking, waiting, "
        "and the laboratory's experiments and fits use none of it."
    )
    if setting.interface != "lab":
        return (
            f"{rules} Each run of Python uses some, and tells you what is left. When it is used up, no more "
            "Python is run, but you may still experiment and answer."
        )
    tool = ", and so does run_python" if setting.python_tool else ""
    reserve = RESERVE * (setting.cpu_allowance or 0)
    return (
        f"{rules} Every process on your machine counts, on every core, your own program included{tool}. "
        "The JSON file named by the variable DISCOVERLAB_CPU always has the `seconds_left`. "
        f"The last {reserve:g} s are kept for answering: in those, any process that you have started is "
        f"killed if it has used more than {BRIEF_SECONDS:g} s. When none is left your program is stopped, so "
        "submit before that. The machine may be busy, so limit a computation by its CPU time, as "
        "`ulimit -t` does, and not by the clock."
    )


def python_message(output: str, runs_left: int) -> Message:
    text = output.replace("</python_output", "‹/python_output")
    return Message(
        "user", f"<python_output>\n{text}\n</python_output>\nRuns left in this round: {runs_left}.", True
    )


def observation_message(outputs: Sequence[Json], drawn: Sequence[Json] | None = None) -> Message:
    """`drawn` is the experiments, when the agent did not choose them."""
    text = f"<experiment_output>{json_for_agent(outputs)}</experiment_output>"
    if drawn is not None:
        text = f"<experiment_input>{json_for_agent(drawn)}</experiment_input>\n{text}"
    return Message("user", text, observation=True)


def fit_message(fit: Mapping[str, object]) -> Message:
    return Message("user", f"<mse_fit_output>{json_for_agent(fit, separators=None)}</mse_fit_output>")


def json_for_agent(value: object, separators: tuple[str, str] | None = (",", ":")) -> str:
    """An error may quote the agent, whose words must not pass for one of the lab's tags."""
    return json.dumps(value, separators=separators).replace("<", "\\u003c")


def _shortened(text: str) -> str:
    return text if len(text) <= CRITIC_READS_CHARACTERS else text[:CRITIC_READS_CHARACTERS] + " [cut short]"
