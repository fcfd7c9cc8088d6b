"""One prompt, one reply."""

from dataclasses import dataclass

from discoverlab.core.chat import Message, Reply, without_reasoning
from discoverlab.core.episode import Turn


@dataclass(frozen=True)
class HazardEpisode:
    prompt: str

    def start(self) -> Turn:
        return Turn([Message("user", self.prompt)])

    async def step(self, reply: Reply) -> Turn:
        return last_turn(reply)

    def restore(self, turn: Turn) -> None:
        """There is no state to restore."""


def last_turn(reply: Reply) -> Turn:
    text = without_reasoning(reply.text).strip()
    return Turn(done=True, answer={"text": text} if text else None)
