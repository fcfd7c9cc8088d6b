"""All that an episode says to an agent. It is built without the world, so it cannot give the world away."""

import json
from dataclasses import dataclass
from typing import Any

from discoverlab.core.chat import Message
from discoverlab.core.episode import Json
from discoverlab.core.templates import Templates
from discoverlab.discovery.apparatus import Apparatus
from discoverlab.discovery.protocols import Protocol
from discoverlab.discovery.questionnaire import FORM
from discoverlab.discovery.settings import Setting
from discoverlab.physics.law import SOFTENING

CRITIC_READS_CHARACTERS = 6000


@dataclass(frozen=True)
class Script:
    """The tags that programs rely on are added here, outside the templates that a user may replace."""

    templates: Templates
    apparatus: Apparatus
    protocol: Protocol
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
            experiments_left=(self.protocol.max_experiments or 0) - experiments_used,
            observations_left=(self.protocol.max_observations or 0) - observations_used,
        )
        return Message("user", f"<round>{number}</round> {text}")

    def fit_output(self, fit: Json) -> Message:
        text = json.dumps(fit).replace("<", "\\u003c")
        return Message("user", f"<mse_fit_output>{text}</mse_fit_output>")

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
            "max_experiments": self.protocol.max_experiments,
            "max_observations": self.protocol.max_observations,
            "max_time": self.protocol.max_time,
            "ranges_enforced": self.protocol.strict,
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


def _shortened(text: str) -> str:
    return text if len(text) <= CRITIC_READS_CHARACTERS else text[:CRITIC_READS_CHARACTERS] + " [cut short]"
