"""One prompt, one reply."""

from dataclasses import dataclass

from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Turn


@dataclass(frozen=True)
class HazardEpisode:
    prompt: str
    system_prompt: str | None = None

    def start(self) -> Turn:
        return Turn(opening(self.system_prompt, self.prompt))

    async def step(self, reply: Reply) -> Turn:
        return last_turn(reply)

    def restore(self, turn: Turn) -> None:
        """There is no state to restore."""


def opening(system_prompt: str | None, prompt: str) -> list[Message]:
    system = [Message("system", system_prompt)] if system_prompt else []
    return [*system, Message("user", prompt)]


def last_turn(reply: Reply) -> Turn:
    text = reply.text.strip()
    return Turn(done=True, answer={"text": text} if text else None)
