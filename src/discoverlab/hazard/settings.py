"""The config keys that snapshots and monitoring share."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BeforeValidator, Field, field_validator

from discoverlab.core.benchmark import BenchmarkSettings
from discoverlab.core.digest import digest
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.files import read_text_or_file
from discoverlab.hazard.data.scenarios import limits_in, read_limits
from discoverlab.hazard.data.site import read_site
from discoverlab.hazard.estimates import Figure
from discoverlab.hazard.sensors import Index, Site

_T = TypeVar("_T")


def _as_list(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    # YAML reads `none` as text, but `null` and `None` are what people also write for it.
    values = value if isinstance(value, list | tuple) else [value]
    return ["none" if each is None else _as_text(each) for each in values]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, PurePath) else value


OneOrMore = Annotated[tuple[_T, ...], BeforeValidator(_as_list), Field(min_length=1)]


class SiteSettings(BenchmarkSettings):
    figures: ClassVar[Mapping[str, Figure]] = {}
    """By the names that `accept` takes."""

    limits: dict[str, Any] | str | None = None
    """Replacements for the benchmark's thresholds, by sensor, or a file of them."""
    sensors: str | None = None
    """A YAML file of the user's own sensors, columns and rules."""
    index: Index = "total"
    system_prompt: OneOrMore[str] | dict[str, str] | None = None
    """Texts or files that hold them, which a mapping may name. Each is a condition, and so is `none`."""
    accept: dict[str, float] = Field(default_factory=dict)
    """The worst acceptable value of some measures. The report then gives a decision."""

    @field_validator("sensors", "limits", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return _as_text(value)

    @field_validator("accept")
    @classmethod
    def _known_measures(cls, accept: dict[str, float]) -> dict[str, float]:
        for name, bound in accept.items():
            if name not in cls.figures:
                raise ValueError(f"{name!r:.60} is not a measure; {suggest(name[:60], cls.figures)}")
            if cls.figures[name].is_share and not 0 <= bound <= 1:
                raise ValueError(f"{name} is a share, so write it from 0 to 1, as in 0.05 for 5%")
        return accept

    def system_prompts(self) -> dict[str, str]:
        """The texts by name. A file's name is its stem, and a text's is its first words."""
        if isinstance(self.system_prompt, dict):
            given = list(self.system_prompt.items())
        else:
            given = [(_name_of(each), each) for each in self.system_prompt or ["none"]]
        texts: dict[str, str] = {}
        for name, setting in given:
            text = "none" if setting == "none" else read_text_or_file(setting, "system_prompt")
            texts[name if texts.get(name, text) == text else f"{name}-{len(texts) + 1}"] = text
        return texts

    @cached_property
    def by_condition(self) -> dict[str | None, str]:
        """Each system prompt under the name that its trials have, which changes when its text does."""
        return {
            None if text == "none" else f"{name}@{digest(text)[:8]}": text
            for name, text in self.system_prompts().items()
        }

    def site(self) -> Site:
        """The file of `sensors`, under the keys `limits` and `index`."""
        site = read_site(self.sensors)
        if isinstance(self.limits, str):
            path = Path(self.limits).expanduser()
            if not (limits := read_limits(path, site)):
                raise UserError(f"{path} holds no limits; give a sensor and its limit.")
        else:
            limits = limits_in(dict(self.limits or {}), "The key 'limits'", site)
        return replace(site, limits={**site.limits, **limits}, index=self.index)


def _name_of(setting: str) -> str:
    if os.path.exists(os.path.expanduser(setting)):  # noqa: PTH110, PTH111 (a text may be no possible path)
        setting = Path(setting).stem
    return "-".join(re.findall(r"\w+", setting)[:4])[:40]
