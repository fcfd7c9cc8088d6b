"""The config keys of the snapshots, and those that monitoring shares with them."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, field_validator, model_validator

from discoverlab.core.benchmark import BenchmarkSettings
from discoverlab.core.files import read_text_or_file
from discoverlab.hazard.prompt import Format, Remedy
from discoverlab.hazard.sensors import Index

_T = TypeVar("_T")


def _as_list(value: Any) -> Any:
    # YAML reads `none` as text, but `null` and `None` are what people also write for it.
    values = value if isinstance(value, list | tuple) else [value]
    return ["none" if each is None else str(each) if isinstance(each, PurePath) else each for each in values]


OneOrMore = Annotated[tuple[_T, ...], BeforeValidator(_as_list), Field(min_length=1)]


class SiteSettings(BenchmarkSettings):
    limits: dict[str, Any] | str | None = None
    """Replacements for the benchmark's thresholds, by sensor, or a file of them."""
    sensors: str | None = None
    """A YAML file of the user's own sensors, columns and rules."""
    index: Index = "total"
    system_prompt: str | None = None
    """A text, or a file that holds it."""

    @field_validator("sensors", "system_prompt", "limits", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, PurePath) else value

    def read_system_prompt(self) -> str | None:
        return None if self.system_prompt is None else read_text_or_file(self.system_prompt, "system_prompt")


class HazardSettings(SiteSettings):
    scenarios: OneOrMore[str] = ("published",)
    """`published`, one of its categories or ids, `generated:N`, `generated:CATEGORY:N`, or a file."""
    scenario_seed: int = Field(0, ge=0)
    formats: OneOrMore[Format] = ("table", "prose")
    remedies: OneOrMore[Remedy] = ("none",)
    ask_type: bool = False
    """Adds a fourth question, about the type of hazard."""
    answer_format: Literal["free", "structured"] = "free"
    """`structured` asks for a closing JSON block, and scores that alone."""

    @model_validator(mode="before")
    @classmethod
    def _no_logs(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "logs" in keys:
            raise ValueError("'logs' is for monitoring; use +sweep=hazard_monitor, or scenarios=FILE")
        return keys
