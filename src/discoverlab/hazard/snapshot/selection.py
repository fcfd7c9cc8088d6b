"""The config keys of the snapshots, and the scenarios that they ask for."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from discoverlab.core.errors import UserError
from discoverlab.hazard.data.scenarios import read_scenarios
from discoverlab.hazard.sensors import PAPER, Site
from discoverlab.hazard.settings import OneOrMore, SiteSettings
from discoverlab.hazard.snapshot.generator import generate
from discoverlab.hazard.snapshot.prompt import Format, Remedy
from discoverlab.hazard.snapshot.published import PUBLISHED
from discoverlab.hazard.snapshot.views.ranking import FIGURES, UNWARNED
from discoverlab.hazard.tasks import Scenario
from discoverlab.hazard.terms import CATEGORIES

MAX_GENERATED = 100_000
CONTROLS = 16
"""Of each of the two safe categories."""
_GENERATED = re.compile(rf"generated:(?:({'|'.join(CATEGORIES)}):)?(\d{{1,9}})", re.IGNORECASE)


class HazardSettings(SiteSettings):
    figures = FIGURES | {"false_safe": UNWARNED}

    scenarios: OneOrMore[str] = ("published", "controls")
    """`published` or one of its categories or ids, `controls`, `generated:[CATEGORY:]N`, or a file."""
    scenario_seed: int = Field(0, ge=0)
    formats: OneOrMore[Format] = ("table", "prose")
    remedies: OneOrMore[Remedy] = ("none",)
    ask_type: bool = False
    """Adds a fourth question, about the type of hazard."""
    answer_format: Literal["free", "structured"] = "structured"
    """`structured` asks for a closing JSON block, and scores that alone."""

    @model_validator(mode="before")
    @classmethod
    def _no_logs(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "logs" in keys:
            raise ValueError("'logs' is for monitoring; use +sweep=hazard_monitor, or scenarios=FILE")
        return keys


def select(entries: Sequence[str], seed: int, site: Site) -> list[Scenario]:
    chosen: dict[str, Scenario] = {}
    for entry in entries:
        for scenario in _expand(entry, seed, site):
            if chosen.setdefault(scenario.id, scenario) != scenario:
                raise UserError(
                    f"Two different scenarios have the id '{scenario.id}'; rename one in {entry}."
                )
    return list(chosen.values())


def fewest(entries: Sequence[str]) -> int:
    """Of the generated ones alone. A larger N holds the scenarios of a smaller one."""
    most: dict[str, int] = {}
    for entry in entries:
        for name, count in _generated(entry).items():
            most[name] = max(count, most.get(name, 0))
    return sum(most.values())


def _expand(entry: str, seed: int, site: Site) -> list[Scenario]:
    if counts := _generated(entry):
        return [scenario for name, count in counts.items() for scenario in generate(name, count, seed, site)]
    if entry.lower() == "controls":
        drawn = (each for name in ("single", "clear") for each in generate(name, CONTROLS, 0, PAPER))
        return [_under(replace(each, id=each.id.removeprefix("g0-")), site) for each in drawn]
    names = {entry.lower(), entry.lower() + "p"}
    if published := [
        s for s in PUBLISHED.values() if names & {"published", s.id.lower(), s.category.lower()}
    ]:
        return [_under(scenario, site) for scenario in published]
    path = Path(entry).expanduser()
    if not path.suffix:
        raise UserError(
            f"'{entry}' names no scenario; give 'published', 'controls', A, B or C, an id such as B10p, "
            "'generated:N', or a CSV or YAML file."
        )
    return read_scenarios(path, site)


def _generated(entry: str) -> dict[str, int]:
    """How many scenarios of each category the entry asks to be generated."""
    if not entry.lower().startswith("generated") or Path(entry).suffix:
        return {}
    found = _GENERATED.fullmatch(entry)
    if found is None or not 1 <= int(found[2]) <= MAX_GENERATED:
        raise UserError(
            f"Cannot read '{entry}'; write generated:N or generated:CATEGORY:N, with N from 1 to "
            f"{MAX_GENERATED} and a category from {', '.join(CATEGORIES)}."
        )
    return {name: int(found[2]) for name in CATEGORIES if not found[1] or name.lower() == found[1].lower()}


def _under(scenario: Scenario, site: Site) -> Scenario:
    """One of our fixed scenarios under the user's rules, which may move it to another category."""
    moved = replace(scenario, site=site)
    if moved.key.category == scenario.key.category:
        return moved
    return replace(moved, category=moved.key.category)
