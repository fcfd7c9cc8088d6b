"""The discovery benchmark's config keys, and the conditions that they make."""

import hashlib
import itertools
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from discoverlab.core.allowance import ALLOWANCE
from discoverlab.core.benchmark import BenchmarkSettings, Condition
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.files import read_yaml
from discoverlab.core.secret import known_secrets
from discoverlab.discovery.protocols import PROTOCOLS, RETIRED, Protocol, find_protocol
from discoverlab.discovery.worlds.pools import Pool, expanded, is_pool

MAX_EXPERIMENTS_PER_ROUND = 64
MAX_ROUNDS = 128
MAX_ALLOWANCE = 7 * 86_400
LADDER_DEFAULTS = {"python_tool": True, ALLOWANCE: 1800}
"""Strong agents that had an hour used up to 18 minutes of CPU time."""
LADDER_SEEDS = 1
"""A new world tells more than another seed."""
_ON_LADDER = re.compile(r"ladder(:.*)?|ladder-[0-9a-f]{8}-\d+-\d+|generated\d*-\d+-ladder-\d+-\d+")

T = TypeVar("T")
OneOrMore = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]


def world_names(worlds: object) -> list[str]:
    """The entries of the key `worlds`, which holds one or a list."""
    if isinstance(worlds, str) or not isinstance(worlds, Iterable):
        return [str(worlds).strip()]
    return [str(name).strip() for name in worlds]


def names_ladder(worlds: object) -> bool:
    return any(map(_is_on_ladder, world_names(worlds)))


def _is_on_ladder(name: str) -> bool:
    """By its name, or by the file that holds it. A mistake in that is reported when the worlds are read."""
    if _ON_LADDER.fullmatch(name.rpartition("#")[2]):
        return True
    with suppress(UserError):
        if is_pool(path := expanded(name)):
            return any(map(_ON_LADDER.fullmatch, Pool(path).ids))
        if name.lower().endswith((".yaml", ".yml", ".json")) and path.is_file():
            world = read_yaml(path)
            return isinstance(world, dict) and bool(world.get("level"))
    return False


def unenforced_allowance(given: Json, conditions: Iterable[Condition]) -> str | None:
    """What to tell a user who has set an allowance that none of the trials has."""
    wanted = given.get(ALLOWANCE)
    values = wanted if isinstance(wanted, list | tuple) else [wanted]
    if not any(values) or any(ALLOWANCE in condition for condition in conditions):
        return None
    return (
        "cpu_allowance holds only for a command, or for a language model with python_tool=true, "
        "as no other agent's computing is measured; leave the key out."
    )


def _known_protocol(name: str) -> str:
    """A retired one is let through, because stored runs name it. A launch refuses it."""
    if name not in PROTOCOLS and name not in RETIRED:
        raise ValueError("give 'published' or 'strict'")
    return name


def folder_noise_key(given: str | None, stored: Json) -> str:
    """A folder keeps its first key. That is the one given, or else the secret's own, or else a random one."""
    if kept := stored.get("noise_key"):
        if given not in (None, kept):
            raise UserError(
                "This run folder has another noise_key; leave the key out, or name another run_dir."
            )
        return str(kept)
    if given:
        return given
    for secret in known_secrets():  # slow to derive, so that the key is little help in guessing the secret
        derived = hashlib.pbkdf2_hmac("sha256", secret.encode(errors="surrogateescape"), b"noise", 200_000)
        return f"key-{derived[:16].hex()}"
    return f"key-{secrets.token_hex(16)}"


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
    interface: str = "tags"
    python_tool: bool = False
    cpu_allowance: int | None = None
    """Seconds of CPU time for the agent's own computing."""
    system_prompt: str | None = None
    """A digest of the user's own."""
    description: bool | None = None
    """False withholds a system's description. It is part of a condition only in a sweep that sets it so."""

    @property
    def protocol_id(self) -> str:
        """A trial that records no version was played under the first."""
        return f"{self.protocol}@{self.protocol_version or 1}"

    @property
    def rules(self) -> Protocol:
        return find_protocol(self.protocol_id)

    @property
    def condition(self) -> Condition:
        unset = {key for key in ("description", ALLOWANCE) if getattr(self, key) is None}
        return self.model_dump(exclude=unset)


class DiscoverySettings(BenchmarkSettings):
    """Each key that takes a list is an axis, and every combination of their values is a condition."""

    worlds: str | list[str] = "public"
    level_margin: Annotated[float, Field(ge=0.1, le=8)] | None = None
    """`worlds=ladder` stops once the level's 95% interval is within ± this."""
    max_worlds: Annotated[int, Field(ge=1, le=1000, strict=True)] | None = None
    """Or once a model has played so many, under one condition."""
    rounds: OneOrMore[Annotated[int, Field(ge=2, le=MAX_ROUNDS)]] = (16,)
    noise: OneOrMore[Annotated[float, Field(ge=0, le=10)]] = (0.05,)
    velocity_noise: OneOrMore[bool] = (False,)
    protocol: OneOrMore[Annotated[str, AfterValidator(_known_protocol)]] = ("strict",)
    experiments: OneOrMore[Literal["guided", "random"]] = ("guided",)
    experiments_per_round: OneOrMore[Annotated[int, Field(ge=1, le=MAX_EXPERIMENTS_PER_ROUND)]] = (
        MAX_EXPERIMENTS_PER_ROUND,
    )
    fit_tool: OneOrMore[bool] = (True,)
    critic: OneOrMore[str | None] = (None,)
    interface: OneOrMore[Literal["tags", "tools"]] = ("tags",)
    python_tool: OneOrMore[bool] = (False,)
    cpu_allowance: OneOrMore[Annotated[int, Field(ge=1, le=MAX_ALLOWANCE, strict=True)] | None] = (None,)
    description: OneOrMore[bool] = (True,)
    system_prompt: str | None = None
    """Replaces ours. The launch reads a file, and stores its text here."""
    noise_key: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None = None
    """With the seed, it fixes the noise. A launch makes one, and stores it here."""

    def conditions(self) -> list[Condition]:
        axes = self.model_dump(exclude={"worlds", "level_margin", "max_worlds", "system_prompt", "noise_key"})
        if all(self.description):
            del axes["description"]
        conditions = []
        for values in itertools.product(*axes.values()):
            given = dict(zip(axes, values, strict=True))
            name, _, version = given["protocol"].partition("@")
            protocol = find_protocol(name)
            given["velocity_noise"] |= protocol.noisy_velocities
            given |= {"protocol": name, "protocol_version": version or protocol.version}
            given["system_prompt"] = self.system_prompt and digest(self.system_prompt)[:8]
            conditions.append(Setting(**given).condition)
        return conditions
