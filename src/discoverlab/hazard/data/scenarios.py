"""Reads the files of the keys `scenarios` and `limits`, as CSV or as YAML."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from discoverlab.core.errors import UserError, suggest
from discoverlab.core.files import read_yaml
from discoverlab.hazard.data.quantities import at, read_label, read_level, squash
from discoverlab.hazard.data.sheet import ROLES, Sheet, read_sheet, role_of
from discoverlab.hazard.key import Key
from discoverlab.hazard.sensors import Levels, Site
from discoverlab.hazard.tasks import Scenario
from discoverlab.hazard.terms import CATEGORIES


@dataclass
class _Draft:
    """A scenario, or the limits of a whole file, while it is being read."""

    site: Site
    marks: str = "."
    """The file's decimal marks."""
    id: str = ""
    category: str = ""
    readings: dict[str, float] = field(default_factory=dict)
    limits: dict[str, float] = field(default_factory=dict)

    def add(self, name: str, value: Any, is_limit: bool = False, unit: str = "") -> None:
        """One level, under a name such as "CO (ppm)" or "co_limit"."""
        label = read_label(name, self.site)
        label = replace(label, is_limit=is_limit or label.is_limit, unit=unit or label.unit)
        level = read_level(None if value is None else _text(name, value), label, self.marks)
        sensor = label.sensor
        if label.is_limit and self.site.limits_of(sensor.id)[0].lower and level >= sensor.normal:
            raise ValueError(
                f"the {sensor.symbol} limit is a lower one, and {level:g} is not below the normal level of "
                f"{sensor.normal:g}; give less, or add an upper limit in sensors=FILE."
            )
        levels = self.limits if label.is_limit else self.readings
        if sensor.id in levels:
            raise ValueError(f"{sensor.symbol} is given twice; keep one.")
        levels[sensor.id] = level

    def fill(self, entry: Any) -> None:
        """From a YAML mapping, or from a row under a column for each sensor."""
        for key, value in _mapping(entry).items():
            role = role_of(key, self.site)
            if role == "id":
                self.id = _text(key, value)
            elif role == "category":
                self.category = _text(key, value)
            elif role == "limit" or squash(key) == "readings":
                for name, level in _mapping(value).items():
                    self.add(name, level, is_limit=role == "limit")
            elif role != "remark":
                self.add(key, value)

    def add_limits(self, cells: dict[str, str]) -> None:
        """From a row that holds only limits."""
        if "sensor" in cells:
            level = cells.get("limit", cells.get("value"))
            self.add(cells["sensor"], level, is_limit=True, unit=cells.get("unit", ""))
            return
        for column, cell in cells.items():
            if cell and column not in ("id", "category"):
                self.add(column, cell, is_limit=True)

    def finish(self, shared: Levels) -> Scenario:
        """The scenario, whose own limits win over its file's, and those over the site's."""
        if not self.readings:
            raise ValueError("there are no readings; give at least one.")
        given = {**shared, **self.limits}
        own = {name: given[name] for name in self.readings if name in given}
        site = replace(self.site, limits={**self.site.limits, **own})
        spelling = {name.lower(): name for name in CATEGORIES}
        category = spelling.get(self.category.lower(), self.category)
        category = category or Key.of(self.readings, site.limits, site).category
        return Scenario(self.id, category, self.readings, site)


_Drafts = Iterator[tuple[str, _Draft]]
"""Each with the place in its file at which it begins."""


def read_scenarios(path: Path, site: Site) -> list[Scenario]:
    if _is_yaml(path):
        shared = _Draft(site)
        drafts = list(_yaml_drafts(path, shared))
    else:
        sheet = read_sheet(path, site)
        shared = _Draft(site, sheet.marks)
        drafts = list(_sheet_drafts(sheet, shared))
    if not drafts:
        raise UserError(f"{path} holds no scenarios; add at least one.")
    scenarios = []
    for number, (place, draft) in enumerate(drafts, 1):
        draft.id = draft.id or f"{path.stem}-{number}"
        with at(place):
            scenarios.append(draft.finish(shared.limits))
    return scenarios


def read_limits(path: Path, site: Site) -> Levels:
    """A table has the columns `sensor` and `limit`, or one row under a column for each sensor."""
    if _is_yaml(path):
        return limits_in(read_yaml(path), str(path), site)
    sheet = read_sheet(path, site)
    draft = _Draft(site, sheet.marks)
    for place, cells in sheet.rows:
        with at(place):
            draft.add_limits(cells)
    return draft.limits


def limits_in(data: Any, place: str, site: Site) -> Levels:
    """From a mapping of sensors to limits, which may stand under the key `limits`."""
    draft = _Draft(site)
    with at(place):
        wrapped = [role_of(key, site) for key in _mapping(data)] == ["limit"]
        draft.fill(data if wrapped else {"limits": data})
    return draft.limits


def _is_yaml(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt", ".yaml", ".yml"):
        raise UserError(f"Cannot read {path}; save it as .csv or .yaml.")
    return path.suffix.lower() in (".yaml", ".yml")


def _sheet_drafts(sheet: Sheet, shared: _Draft) -> _Drafts:
    """From a row for each scenario, or for each reading. One whose id is "limit" goes into `shared`."""
    site = shared.site
    is_long = "sensor" in sheet.columns
    roles = set(ROLES.values())
    with at(sheet.header):
        for column in sheet.columns:
            if is_long and column not in roles:
                raise ValueError(f"{column!r:.60} is not a known column; {suggest(column, roles)}")
            if not is_long and column not in ("id", "category"):
                read_label(column, site)
    drafts: dict[str, tuple[str, _Draft]] = {}
    for place, cells in sheet.rows:
        with at(place):
            name = cells.get("id", "")
            draft = _Draft(site, sheet.marks, name, cells.get("category", ""))
            if "id" in cells and not name:
                raise ValueError("the id is missing; fill it in.")
            if role_of(name, site) == "limit":
                shared.add_limits(cells)
            elif is_long:
                # "Office" and "office" are one room: split in two, each half might look safe.
                room = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
                _, draft = drafts.setdefault(room, (place, draft))
                draft.add(cells["sensor"], cells.get("value"), unit=cells.get("unit", ""))
                if "limit" in cells:
                    draft.add_limits(cells)
            elif name in drafts:
                raise ValueError(f"the id {name!r:.60} is used twice; give each scenario its own.")
            else:
                draft.fill(cells)
                drafts[name or place] = place, draft
    yield from drafts.values()


def _yaml_drafts(path: Path, shared: _Draft) -> _Drafts:
    with at(str(path)):
        entries = _entries(read_yaml(path), shared)
    for number, (name, entry) in enumerate(entries, 1):
        place = f"{path}, scenario {name or number}"
        draft = _Draft(shared.site, id=name)
        with at(place):
            draft.fill(entry)
            if role_of(draft.id, shared.site) == "limit":
                raise ValueError("limits are no scenario; put them under 'limits', beside 'scenarios'.")
        yield place, draft


def _entries(data: Any, shared: _Draft) -> list[tuple[str, Any]]:
    """Each scenario with its name, if it stands under one. The file's limits go into `shared`."""
    if isinstance(data, list):
        return [("", entry) for entry in data]
    rest = _mapping(data)
    key = next((key for key in rest if squash(key) == "scenarios"), None)
    if key is None:
        return [("", data)]
    entries = rest.pop(key)
    for other in rest:
        if role_of(other, shared.site) not in ("limit", "remark"):
            raise ValueError(f"{other!r:.60} is not a known key; give only 'scenarios' and 'limits'.")
    shared.fill(rest)
    return _entries(entries, shared) if isinstance(entries, list) else list(_mapping(entries).items())


def _text(key: str, value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        raise ValueError(f"{key!r:.60} needs one value; write it as '{key:.60}: VALUE'.")
    return str(value)


def _mapping(data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise ValueError("expected keys with values; write lines such as 'co: 56'.")
    return {str(key): value for key, value in data.items()}
