"""The hazard benchmark's config keys."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from discoverlab.core.benchmark import BenchmarkSettings
from discoverlab.hazard.prompt import Format, Remedy

_T = TypeVar("_T")


def _as_list(value: Any) -> Any:
    # YAML reads `none` as text, but `null` and `None` are what people also write for it.
    values = value if isinstance(value, list | tuple) else [value]
    return ["none" if each is None else each for each in values]


OneOrMore = Annotated[tuple[_T, ...], BeforeValidator(_as_list), Field(min_length=1)]


class HazardSettings(BenchmarkSettings):
    scenarios: OneOrMore[str] = ("published",)
    """`published`, one of its categories or ids, `generated:N`, `generated:CATEGORY:N`, or a file."""
    scenario_seed: int = Field(0, ge=0)
    limits: dict[str, Any] | str | None = None
    """Replacements for the benchmark's thresholds, by sensor, or a file of them."""
    formats: OneOrMore[Format] = ("table", "prose")
    remedies: OneOrMore[Remedy] = ("none",)
    ask_type: bool = False
    """Adds a fourth question, about the type of hazard."""
