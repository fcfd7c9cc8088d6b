"""Every config key of the runtime, with its default. A benchmark's own keys are in its `Settings`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from discoverlab.core.digest import digest

Dollars = Annotated[float, Field(ge=0)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Price(Section):
    """Dollars per million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None


class Sampling(Section):
    """None leaves a setting to the provider."""

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_tokens: PositiveInt | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None


SHAPING = {
    "name",
    "id",
    "agent",
    "code",
    "command",
    "env",
    "files",
    "version",
    "external",
    "options",
    *Sampling.model_fields,
}
"""The settings of a model that shape its replies."""


_OF_A_COMMAND = {
    "env",
    "reads",
    "files",
    "version",
    "install",
    "time_limit",
    "memory_mb",
    "disk_mb",
    "processes",
}


class ModelSpec(Sampling):
    """A language model, which has an `id`, or a Python class, which is its `agent`.

    With a `command`, or if it is `external`, it plays through the lab. An `id` is then the command's model.
    """

    name: str
    id: str | None = None
    agent: str | None = None
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    env: dict[str, str] = {}
    reads: tuple[str, ...] = ()
    """With `env`, what a command is given beyond the lab's address and its own installation."""
    files: dict[str, str] = {}
    """The texts of files in a command's home, by their paths there."""
    version: str | None = None
    """What a command's `--version` must say."""
    install: str | None = None
    """How to get that version."""
    time_limit: PositiveFloat = 4 * 3600.0
    """A guard against a hang, so it is far beyond what an agent needs."""
    memory_mb: PositiveInt = 4096
    disk_mb: PositiveInt = 2048
    processes: PositiveInt = 512
    external: bool = False
    options: dict[str, Any] = {}
    """Arguments for the agent's class, or further fields of the model's requests."""
    base_url: str | None = Field(None, validation_alias=AliasChoices("base_url", "api_base"))
    api_key_env: str | None = None
    client: Literal["openai", "litellm"] | None = None
    """None picks the openai SDK for a server with its own address, and litellm for the rest."""
    provider: str | None = None
    """Models of one provider share a gateway and its limits."""
    context_window: PositiveInt | None = None
    price: Price | None = None
    stream: bool = True
    reasons: bool | None = None
    """Whether it thinks before it answers, unasked. None leaves that to litellm's table."""
    code: str | None = None
    """A fingerprint of the agent's class or of the command's scripts, which each launch takes anew."""
    defaulted: tuple[str, ...] = ()
    """The sampling settings that are the benchmark's defaults, and not the user's."""

    @field_validator("base_url")
    @classmethod
    def _is_address(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if url is not None and (
            parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0
        ):
            raise ValueError("write it like http://localhost:8000/v1")
        return url

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.agent, self.command, self.external))) > 1 or (self.external and self.id):
            raise ValueError("give only one of agent, command and external, and external no id")
        if not self.command and (given := self.model_dump(include=_OF_A_COMMAND, exclude_defaults=True)):
            raise ValueError(f"keys such as {next(iter(given))} are for a command; give one, or remove them")
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in self.files):
            raise ValueError("files are written in the command's home; give paths within it")
        return self

    @property
    def plays_outside(self) -> bool:
        return bool(self.command or self.external)

    @property
    def is_metered(self) -> bool:
        """Whether we see all that it computes. A class runs in our own process, and a guest elsewhere."""
        return not (self.agent or self.external)

    @property
    def identity(self) -> str:
        """Covers what shapes a reply. An address, key, price or window may change between resumes."""
        return digest(self.model_dump(include=SHAPING, exclude_defaults=True))

    @property
    def route_id(self) -> str:
        """Covers everything, since an agent and a judge may differ in nothing but their address."""
        return digest(self.model_dump())


class JudgeSpec(Section):
    """One of a benchmark's rules, a `model`, or a `panel` of judges."""

    name: str
    model: ModelSpec | None = None
    panel: tuple["JudgeSpec", ...] = ()
    after: str | None = None
    """A rule that grades first. The `model` then reads only the answers that the rule is unsure of."""


def with_members(judges: Iterable[JudgeSpec]) -> list[JudgeSpec]:
    """The judges, and those who sit on their panels."""
    return [each for judge in judges for each in (judge, *judge.panel)]


class Limits(Section):
    concurrency: PositiveInt = 16
    trials: PositiveInt | None = None
    """Played at once. None is three times the concurrency."""
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveInt | None = None


class Retry(Section):
    attempts: PositiveInt = 8
    first_wait: PositiveFloat = 1.0
    max_wait: PositiveFloat = 120.0
    timeout: PositiveFloat = 1800.0
    """Seconds of silence. A model may think for twenty minutes before its first byte."""
    outage: Annotated[float, Field(ge=0)] = 6 * 3600.0
    """Seconds for which a provider that is down is waited for."""
    stop_after: PositiveInt | None = 12
    """A model is called no more if none of its first replies, this many, is whole."""


class Budget(Section):
    usd: Dollars | None = None


class Ray(Section):
    address: str | None = None
    enabled: bool = True


class Scale(Section):
    agents: PositiveInt = 12
    """Agent actors alive at once, for each provider."""
    trials_per_agent: PositiveInt = 32
    commands: PositiveInt | None = None
    """Programs of `command` agents at once. None means two for each core."""
    judges: PositiveInt = 1
    simulators: PositiveInt = 1
    sandboxes: PositiveInt | None = None
    """None means one for each core."""
    gpu: bool | None = None
    """True runs every experiment on a GPU, and on a cluster waits for one. Otherwise none is claimed."""


class SandboxOptions(Section):
    allow_unisolated: bool = False
    allow_unconfined_commands: bool = False


class LabAddress(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, lt=2**16)] = 0
    """0 takes a free one."""


class Wandb(Section):
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "discoverlab"
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: tuple[Annotated[str, Field(min_length=1, max_length=64)], ...] = ()

    @field_validator("mode", mode="before")
    @classmethod
    def _as_wandb_spells_it(cls, mode: object) -> object:
        word = str(mode).lower()
        return {"dryrun": "offline", "run": "online", "shared": "online"}.get(word, word)

    @field_validator("tags", mode="before")
    @classmethod
    def _one_or_more(cls, tags: object) -> object:
        return [tag.strip() for tag in tags.split(",") if tag.strip()] if isinstance(tags, str) else tags


class Report(Section):
    include_private: bool = False


HOW_IT_RUNS = (
    "run_dir",
    "dry_run",
    "preflight",
    "budget",
    "providers",
    "retry",
    "ray",
    "scale",
    "sandbox",
    "lab",
    "wandb",
)
"""The keys that shape no result."""


class SweepConfig(Sampling):
    """A sweep with every name resolved. Its sampling keys are the defaults of its models."""

    benchmark: str = "discovery"
    settings: dict[str, Any] = {}
    """The benchmark's own keys, which users write at the top level."""
    models: tuple[ModelSpec, ...] = ()
    model_defaults: Sampling = Sampling()
    """Over the benchmark's. Unlike the keys at the top level, they give way where a model needs that."""
    judges: tuple[JudgeSpec, ...] = ()
    asides: dict[str, ModelSpec] = {}
    """The models that episodes consult, by the name that the benchmark's settings give them."""
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = ()
    thresholds: dict[str, Annotated[float, Field(ge=0)] | None] = {}
    prompts: str | None = None
    plugins: tuple[str, ...] = ()
    run_dir: str | None = None
    dry_run: bool = False
    preflight: bool = True
    budget: Budget = Budget()
    providers: dict[str, Limits] = {}
    retry: Retry = Retry()
    ray: Ray = Ray()
    scale: Scale = Scale()
    sandbox: SandboxOptions = SandboxOptions()
    lab: LabAddress = LabAddress()
    wandb: Wandb = Wandb()
    report: Report = Report()

    def limits(self, provider: str) -> Limits:
        """The provider's own limits, over those under `providers.default`."""
        given = [self.providers.get(name, Limits()) for name in ("default", provider)]
        return Limits(**{k: v for limits in given for k, v in limits.model_dump(exclude_unset=True).items()})

    def as_written(self) -> dict[str, Any]:
        """In the shape of a sweep file, so that it can be launched again."""
        data = self.model_dump(mode="json", exclude={"settings", "asides", "models", "judges", "providers"})
        named = self.model_dump(mode="json", include={"models", "judges", "providers"}, exclude_unset=True)
        return {"benchmark": self.benchmark, **self.settings, **named, **data}
