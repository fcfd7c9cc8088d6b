"""Reads a log that is given as `scenarios`: each row is a snapshot, and its time is dropped."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from discoverlab.core.errors import UserError
from discoverlab.hazard.logs.headings import is_time_heading, match_heading
from discoverlab.hazard.logs.levels import check_unlabelled
from discoverlab.hazard.logs.log import read_log
from discoverlab.hazard.logs.table import read_table
from discoverlab.hazard.quantities import at, squash
from discoverlab.hazard.scenarios import from_csv
from discoverlab.hazard.scenarios.draft import Draft
from discoverlab.hazard.sensors import Scenario, Site

_NAMES_SCENARIOS = ("id", "scenario", "scenarioid", "category")


def read_if_log(path: Path, site: Site) -> list[Scenario] | None:
    """None for a table that has no times, or that names its scenarios."""
    try:
        table = read_table(path, site)
    except UserError:
        return None
    if not any(map(is_time_heading, table.headings)) or any(
        squash(heading) in _NAMES_SCENARIOS for heading in table.headings
    ):
        return None
    try:
        # A tidy table needs no readable times, and keeps the ids and limits that it gives.
        scenarios, note = from_csv.read_scenarios(path, site), ""
    except UserError:
        log = read_log(path, site)
        drafts = (Draft(f"{path.stem}-{n}", readings=row) for n, row in enumerate(log.rows(), 1))
        scenarios, note = [draft.finish(site, {}) for draft in drafts], log.note
    else:
        if not scenarios or scenarios[0].id != f"{path.stem}-1":
            return scenarios  # rooms by name, each with a date for people
        for heading, cells in zip(table.headings, table.columns, strict=True):
            match = match_heading(heading, site)
            if (
                match
                and not (match.unit or site.units.get(match.sensor.id))
                and cells[0].as_py()[-1:].isdigit()
            ):
                with at(str(path)):
                    name = match.sensor.id
                    check_unlabelled(
                        np.array([s.readings.get(name, np.nan) for s in scenarios]), match.sensor
                    )
    origin = {"log": str(path), "log_note": note}
    return [replace(scenario, origin=origin) for scenario in scenarios]
