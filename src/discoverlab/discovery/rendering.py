"""All that an episode says to an agent. It is built without the world, so it cannot give the world away."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from discoverlab.core.chat import Message
from discoverlab.core.episode import Json
from discoverlab.core.templates import Templates
from discoverlab.discovery.apparatus import Apparatus
from discoverlab.discovery.fitting import Fit
from discoverlab.discovery.questionnaire import FORM
from discoverlab.discovery.session import Batch, Refusal
from discoverlab.discovery.settings import Setting
from discoverlab.physics.law import SOFTENING

CRITIC_READS_CHARACTERS = 6000


@dataclass(frozen=True)
class Renderer:
    """The tags that programs rely on are added here, outside the templates that a user may replace."""

    templates: Templates
    apparatus: Apparatus
    setting: Setting

    def opening(self) -> list[Message]:
        setup = f"<setup>{json.dumps(self._setup())}</setup>"
        return [
            Message("system", self._render("system")),
            Message("user", f"{self._instructions()}\n\n{setup}"),
        ]

    def round(self, number: int, experiments_used: int, observations_used: int) -> Message:
        text = self._render(
            "round",
            round=number,
            experiments_left=(self.setting.rules.max_experiments or 0) - experiments_used,
            observations_left=(self.setting.rules.max_observations or 0) - observations_used,
        )
        return Message("user", f"<round>{number}</round> {text}")

    def reminder(self) -> str:
        return self._render("reminder")

    def ask_explanation(self) -> Message:
        return Message("user", self._render("ask_explanation"))

    def ask_questionnaire(self, problem: str | None = None) -> Message:
        again = f"Your form could not be read: {problem}.\n" if problem else ""
        return Message(
            "user", f"{again}{self._render('ask_questionnaire')}\n\n<questionnaire>\n{FORM}\n</questionnaire>"
        )

    def ask_critic(self, number: int, reply: str, results: list[Message]) -> list[Message]:
        seen = "\n".join(_shortened(message.content) for message in results)
        text = self._render(
            "critic", instructions=self._instructions(), round=number, reply=_shortened(reply), results=seen
        )
        return [Message("user", text)]

    def critic_comment(self, comment: str) -> Message:
        # The critic's words must not pass for the lab's.
        return Message("user", self._render("critic_comment", comment=comment.replace("<", "‹")))

    def rehearse(self) -> None:
        """Renders everything once, so that a mistake in a user's template shows before a call is paid for."""
        self.opening(), self.reminder(), self.ask_explanation(), self.ask_questionnaire()
        self.ask_critic(2, "", []), self.critic_comment("")
        for number in range(1, self.setting.rounds + 1):
            self.round(number, 0, 0)

    def _setup(self) -> Json:
        return {
            "apparatus": self.apparatus.name,
            "signature": self.apparatus.signature,
            "example": self.apparatus.example,
            "controls": self.apparatus.controls,
            "rounds": self.setting.rounds,
            "max_experiments_per_round": self.setting.experiments_per_round,
            "max_experiments": self.setting.rules.max_experiments,
            "max_observations": self.setting.rules.max_observations,
            "max_time": self.setting.rules.max_time,
            "ranges_enforced": self.setting.rules.strict,
            "noisy_velocities": self.setting.velocity_noise,
            "random_experiments": self.setting.experiments == "random",
            "fit_tool": self.setting.fit_tool,
        }

    def _instructions(self) -> str:
        apparatus = self._render(f"apparatus_{self.apparatus.name}")
        example = json.dumps(self.apparatus.example)
        return self._render("opening", apparatus=apparatus, example=example, softening=SOFTENING)

    def _render(self, name: str, /, **values: Any) -> str:
        return self.templates.render(name, **self._setup() | values)


def batch_message(batch: Batch) -> Message:
    outputs: list[Json] = [
        {"error": result.reason}
        if isinstance(result, Refusal)
        else {name: array.tolist() for name, array in result.output.items()}
        for result in batch.results
    ]
    return observation_message(outputs, batch.drawn)


def observation_message(outputs: Sequence[Json], drawn: Sequence[Json] | None = None) -> Message:
    """`drawn` is the experiments, when the agent did not choose them."""
    inputs = "" if drawn is None else _tagged("experiment_input", drawn, (",", ":")) + "\n"
    return Message("user", inputs + _tagged("experiment_output", outputs, (",", ":")), observation=True)


def fit_message(fit: Fit) -> Message:
    return Message("user", _tagged("mse_fit_output", fit))


def _tagged(tag: str, value: object, separators: tuple[str, str] | None = None) -> str:
    # An error may quote the agent, who must not be able to close our tag.
    text = json.dumps(value, separators=separators).replace("<", "\\u003c")
    return f"<{tag}>{text}</{tag}>"


def _shortened(text: str) -> str:
    return text if len(text) <= CRITIC_READS_CHARACTERS else text[:CRITIC_READS_CHARACTERS] + " [cut short]"
