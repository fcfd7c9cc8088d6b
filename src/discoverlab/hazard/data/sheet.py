"""Finds the header and the rows in a CSV file, as a spreadsheet or a logger saves it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from discoverlab.core.errors import UserError
from discoverlab.core.files import read_text
from discoverlab.hazard.data.logs.headings import is_time_heading
from discoverlab.hazard.data.quantities import at, decimal_marks, find_label, squash
from discoverlab.hazard.sensors import Site

_ID_NAMES = ("id", "scenario", "scenarioid", "name", "room", "location")
ROLES = (
    dict.fromkeys(_ID_NAMES, "id")
    | dict.fromkeys(("limit", "limits", "threshold", "thresholds"), "limit")
    | dict.fromkeys(("value", "reading", "measuredvalue"), "value")
    | dict.fromkeys(("unit", "units"), "unit")
    | {"category": "category", "sensor": "sensor"}
)
_REMARKS = ("note", "comment", "remark", "description", "published", "source", "standard", "date", "time")
_HEADER_WITHIN = 30
_TOTALS = ("total", "totals", "grandtotal", "sum")


@dataclass(frozen=True)
class Sheet:
    header: str
    """Where the header stands, for messages."""
    columns: list[str]
    """A role for each column that is read, or else its heading."""
    rows: list[tuple[str, dict[str, str]]]
    """Where each row stands, and its cells by column."""
    marks: str


def role_of(name: str, site: Site) -> str:
    """What a column or a YAML key is for, or else its name. A "remark" is there for people."""
    if squash(name).startswith(_REMARKS) and find_label(name, site) is None:
        return "remark"
    return ROLES.get(squash(name), name)


def read_sheet(path: Path, site: Site) -> Sheet:
    text = read_text(path)
    try:
        # The header is the row, under any delimiter, with the most headings that we know.
        known, _, delimiter, start = max(
            (sum(_is_heading(cell, site) for cell in cells), -row, delimiter, row)
            for delimiter in ",;\t|"
            for row, cells in islice(_split(text or " ", delimiter), _HEADER_WITHIN)
        )
        (_, header), *body = islice(_split(text or " ", delimiter), start - 1, None)
    except csv.Error as error:
        raise UserError(f"{path} is not a valid CSV file ({error}); save it again as CSV.") from None
    if not known:
        raise UserError(f"{path} has no header row; name its columns, such as id, co_ppm and temperature_c.")
    with at(f"{path}, row {start}"):
        columns = _columns(header, site)
    if not {"id", "limit"} & set(columns) and any(map(is_time_heading, header)):
        raise UserError(
            f"{path} is a log, as its rows have times and no ids; run +sweep=hazard_monitor logs={path}"
        )
    body = [(row, cells) for row, cells in body if cells != header and _holds_data(cells)]
    if body and _gives_units(body[0][1], columns):
        units = dict(enumerate(body.pop(0)[1]))
        columns = [_with_unit(column, units.get(n, ""), site) for n, column in enumerate(columns)]
    rows = []
    for row, cells in body:
        place = f"{path}, row {row}"
        with at(place):
            rows.append((place, _by_column(cells, header, columns)))
    marks = decimal_marks(cell for _, cells in rows for name, cell in cells.items() if name != "id")
    read = [column for column in columns if column]
    return Sheet(f"{path}, row {start}", read, rows, marks or ("" if delimiter == ";" else "."))


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    for row, cells in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1):
        yield row, [cell.strip() for cell in cells]


def _holds_data(cells: list[str]) -> bool:
    """Not a blank row, a comment or a row of totals."""
    return any(cells) and squash(cells[0]) not in _TOTALS and (any(cells[1:]) or not cells[0].startswith("#"))


def _gives_units(cells: list[str], columns: list[str]) -> bool:
    row = dict(zip(columns, cells, strict=False))
    has_numbers = any(re.match(r"\W*\d", cell) for cell in cells)
    return "sensor" not in columns and squash(row.get("id", "")) in ("", "unit", "units") and not has_numbers


def _with_unit(column: str, unit: str, site: Site) -> str:
    """Two units that differ are both kept, so that the column is refused."""
    label = find_label(column, site)
    return column if label is None or squash(unit) in ("", squash(label.unit)) else f"{column} {unit}"


def _is_heading(cell: str, site: Site) -> bool:
    return squash(cell) in ROLES or find_label(cell, site) is not None


def _columns(header: list[str], site: Site) -> list[str]:
    """Empty for a column that is skipped."""
    roles = (role_of(cell, site) for cell in header)
    columns = ["" if role == "remark" else role for role in roles]
    ids = [n for n, column in enumerate(columns) if column == "id"]
    for n in sorted(ids, key=lambda n: _ID_NAMES.index(squash(header[n])))[1:]:
        columns[n] = ""  # a name or a room beside the id
    named = list(filter(None, columns))
    if len(set(named)) < len(named):
        raise ValueError(f"the column {max(named, key=named.count)!r:.60} is given twice; keep one.")
    return columns


def _by_column(cells: list[str], header: list[str], columns: list[str]) -> dict[str, str]:
    # A first column without a heading is a row count, as pandas writes it.
    if any(cell and (n >= len(header) or not header[n]) for n, cell in enumerate(cells) if n):
        raise ValueError("a value stands under no heading; remove it, or put decimal commas in quotes.")
    return {column: cells[n] if n < len(cells) else "" for n, column in enumerate(columns) if column}
