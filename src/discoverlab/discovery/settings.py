"""The discovery benchmark's config keys, and the conditions that they make."""

import itertools
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field

from discoverlab.core.benchmark import BenchmarkSettings, Condition
from discoverlab.discovery.protocols import Protocol, find_protocol

MAX_EXPERIMENTS_PER_ROUND = 64
MAX_ROUNDS = 128

T = TypeVar("T")
OneOrMore = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]


class Setting(BaseModel, frozen=True):
    """One condition. Its defaults hold for imported trials, which do not record every key."""

    rounds: int = 16
    noise: float = 0.05
    velocity_noise: bool = False
    protocol: str = "published"
    protocol_version: str | None = None
    experiments: str = "guided"
    experiments_per_round: int = MAX_EXPERIMENTS_PER_ROUND
    fit_tool: bool = True
    critic: str | None = None

    @property
    def rules(self) -> Protocol:
        return find_protocol(self.protocol)


class DiscoverySettings(BenchmarkSettings):
    """Each key but `worlds` takes a list too, and every combination is a condition."""

    worlds: str | list[str] = "public"
    rounds: OneOrMore[Annotated[int, Field(ge=2, le=MAX_ROUNDS)]] = (16,)
    noise: OneOrMore[Annotated[float, Field(ge=0, le=10)]] = (0.05,)
    velocity_noise: OneOrMore[bool] = (False,)
    protocol: OneOrMore[Literal["published", "strict"]] = ("published",)
    experiments: OneOrMore[Literal["guided", "random"]] = ("guided",)
    experiments_per_round: OneOrMore[Annotated[int, Field(ge=1, le=MAX_EXPERIMENTS_PER_ROUND)]] = (
        MAX_EXPERIMENTS_PER_ROUND,
    )
    fit_tool: OneOrMore[bool] = (True,)
    critic: OneOrMore[str | None] = (None,)

    def conditions(self) -> list[Condition]:
        axes = self.model_dump(exclude={"worlds"})
        conditions = []
        for values in itertools.product(*axes.values()):
            given = dict(zip(axes, values, strict=True))
            protocol = find_protocol(given["protocol"])
            given["velocity_noise"] |= protocol.noisy_velocities
            conditions.append(Setting(**given, protocol_version=protocol.version).model_dump())
        return conditions
