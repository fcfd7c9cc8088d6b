"""Turns the config keys into a site and its scenarios."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from discoverlab.core.errors import UserError
from discoverlab.hazard.key import Key
from discoverlab.hazard.scenarios import from_csv, from_yaml
from discoverlab.hazard.scenarios.generator import CATEGORIES, generate
from discoverlab.hazard.scenarios.published import PUBLISHED
from discoverlab.hazard.sensors import Scenario, Site
from discoverlab.hazard.settings import SiteSettings
from discoverlab.hazard.site import read_site

MAX_GENERATED = 100_000
_GENERATED = re.compile(rf"generated:(?:({'|'.join(CATEGORIES)}):)?(\d{{1,9}})", re.IGNORECASE)
_READERS = {".csv": from_csv, ".tsv": from_csv, ".txt": from_csv, ".yaml": from_yaml, ".yml": from_yaml}


def configured_site(settings: SiteSettings) -> Site:
    """The file of `sensors`, under the keys `limits` and `index`."""
    site = read_site(settings.sensors)
    if isinstance(settings.limits, str):
        path = Path(settings.limits).expanduser()
        if not (limits := _reader(path).read_limits(path, site)):
            raise UserError(f"{path} holds no limits; give a sensor and its limit.")
    else:
        limits = from_yaml.limits_in(dict(settings.limits or {}), "The key 'limits'", site)
    return replace(site, limits={**site.limits, **limits}, index=settings.index)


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
    for entry in filter(_is_generated, entries):
        categories, count = _read_generated(entry)
        most |= {name: max(count, most.get(name, 0)) for name in categories}
    return sum(most.values())


def _is_generated(entry: str) -> bool:
    return entry.lower().startswith("generated") and not Path(entry).suffix


def _expand(entry: str, seed: int, site: Site) -> list[Scenario]:
    if _is_generated(entry):
        categories, count = _read_generated(entry)
        return [scenario for name in categories for scenario in generate(name, count, seed, site)]
    names = {entry.lower(), entry.lower() + "p"}
    if published := [
        s for s in PUBLISHED.values() if names & {"published", s.id.lower(), s.category.lower()}
    ]:
        return [_under(scenario, site) for scenario in published]
    path = Path(entry).expanduser()
    if not path.suffix:
        raise UserError(
            f"'{entry}' names no scenario; give 'published', A, B or C, an id such as B10p, "
            "'generated:N', or a CSV or YAML file."
        )
    from discoverlab.hazard.scenarios.from_log import read_if_log  # workers need no pyarrow

    reader = _reader(path)
    rows = read_if_log(path, site) if reader is from_csv else None
    if not (scenarios := rows or reader.read_scenarios(path, site)):
        raise UserError(f"{path} holds no scenarios; add at least one.")
    return scenarios


def _read_generated(entry: str) -> tuple[list[str], int]:
    found = _GENERATED.fullmatch(entry)
    if found is None or not 1 <= int(found[2]) <= MAX_GENERATED:
        raise UserError(
            f"Cannot read '{entry}'; write generated:N or generated:CATEGORY:N, with N from 1 to "
            f"{MAX_GENERATED} and a category from {', '.join(CATEGORIES)}."
        )
    categories = [name for name in CATEGORIES if not found[1] or name.lower() == found[1].lower()]
    return categories, int(found[2])


def _under(scenario: Scenario, site: Site) -> Scenario:
    """A published scenario under the user's rules, which may move it to another category."""
    limits = {name: site.limits[name] for name in scenario.readings}
    before, after = Key.of(scenario.readings, scenario.limits), Key.of(scenario.readings, limits, site)
    category = scenario.category if before.category == after.category else after.category
    return replace(scenario, limits=limits, category=category, site=site)


def _reader(path: Path) -> ModuleType:
    if path.suffix.lower() not in _READERS:
        raise UserError(f"Cannot read {path}; save it as .csv or .yaml.")
    return _READERS[path.suffix.lower()]
