"""Reads a log that is given as `scenarios`: each row is a snapshot, and its time is dropped."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from discoverlab.core.errors import UserError
from discoverlab.hazard.logs.headings import is_time_heading, match_heading
from discoverlab.hazard.logs.levels import check_unlabelled
from discoverlab.hazard.logs.log import read_log
from discoverlab.hazard.logs.table import Table, read_table
from discoverlab.hazard.quantities import at, squash
from discoverlab.hazard.scenarios import from_csv
from discoverlab.hazard.scenarios.draft import ID_NAMES, Draft
from discoverlab.hazard.sensors import Scenario, Site

_MAX_ROWS = 500_000


def read_if_log(path: Path, site: Site) -> list[Scenario] | None:
    """None for a table that has no times, or that names its scenarios."""
    try:
        table = read_table(path, site)
    except UserError:
        return None
    if not any(map(is_time_heading, table.headings)) or _names_scenarios(table):
        return None
    if len(table.columns[0]) > _MAX_ROWS:
        raise UserError(
            f"{path} has more than {_MAX_ROWS:,} rows, too many for snapshots; "
            f"run +sweep=hazard_monitor logs={path}"
        )
    try:
        # A tidy table needs no readable times, and keeps the ids and limits that it gives.
        scenarios, note = from_csv.read_scenarios(path, site), ""
    except UserError:
        log = read_log(path, site)
        drafts = (Draft(f"{path.stem}-{n}", readings=row) for n, row in enumerate(log.rows(), 1))
        scenarios, note = [draft.finish(site, {}) for draft in drafts], log.note
    else:
        with at(str(path)):
            _check_units(table, scenarios, site)
    origin = {"log": str(path), "log_note": note}
    return [replace(scenario, origin=origin) for scenario in scenarios]


def _names_scenarios(table: Table) -> bool:
    """Whether each row has a name of its own, which is more than a row number."""
    for heading, cells in zip(table.headings, table.columns, strict=True):
        if squash(heading) in ID_NAMES:
            names = list(filter(None, cells.to_pylist()))
            if len(set(names)) == len(names) and not all(map(str.isdigit, names)):
                return True
    return "category" in map(squash, table.headings)


def _check_units(table: Table, scenarios: list[Scenario], site: Site) -> None:
    for heading, cells in zip(table.headings, table.columns, strict=True):
        match = match_heading(heading, site)
        if match and not (match.unit or site.units.get(match.sensor.id)) and cells[0].as_py()[-1:].isdigit():
            levels = [scenario.readings.get(match.sensor.id, np.nan) for scenario in scenarios]
            check_unlabelled(np.array(levels), match.sensor)
