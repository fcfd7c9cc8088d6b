"""What agent and judge actors are given. It holds no key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from discoverlab.config.schema import ModelSpec, SweepConfig
from discoverlab.core.benchmark import Benchmark
from discoverlab.core.chat import Message, Reply
from discoverlab.core.lab import Lab
from discoverlab.runtime.backend import Handle


@dataclass(frozen=True)
class Kit:
    config: SweepConfig
    benchmark: Benchmark
    lab: Lab
    gateways: Mapping[str, Handle]
    """By the model's `route_id`."""

    async def ask(self, model: ModelSpec, call_id: str, messages: Sequence[Message]) -> Reply:
        route_id = model.route_id
        return await self.gateways[route_id].call("complete", route_id, call_id, messages)
