"""Reads a user's table: a row for each scenario, or a row for each reading."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from discoverlab.core.errors import UserError, suggest
from discoverlab.core.files import read_text
from discoverlab.hazard.scenarios.draft import ID_NAMES, LIMIT_NAMES, Draft, at, is_remark
from discoverlab.hazard.scenarios.quantities import decimal_marks, find_label, read_label, read_level, squash
from discoverlab.hazard.sensors import Levels, Scenario

_ROLES = (
    dict.fromkeys(ID_NAMES, "id")
    | dict.fromkeys(LIMIT_NAMES, "limit")
    | dict.fromkeys(("value", "reading", "measuredvalue"), "value")
    | dict.fromkeys(("unit", "units"), "unit")
    | {"category": "category", "sensor": "sensor"}
)
_HEADER_WITHIN = 30


@dataclass(frozen=True)
class _Table:
    path: Path
    header_row: int
    columns: list[str]
    """A role for each column, or else its heading. Empty for a column that is skipped."""
    rows: list[tuple[int, dict[str, str]]]
    marks: str

    def place(self, row: int) -> str:
        return f"{self.path}, row {row}"


def read_scenarios(path: Path, limits: Levels) -> list[Scenario]:
    table = _read_table(path)
    shared = Draft()
    drafts = list(_long_drafts(table) if "sensor" in table.columns else _wide_drafts(table, shared))
    scenarios: dict[str, Scenario] = {}
    for number, (row, draft) in enumerate(drafts, 1):
        draft.id = draft.id or f"{path.stem}-{number}"
        with at(table.place(row)):
            if draft.id in scenarios:
                raise ValueError(f"the id {draft.id!r:.60} is used twice; give each scenario its own.")
            scenarios[draft.id] = draft.finish({**limits, **shared.limits})
    return list(scenarios.values())


def read_limits(path: Path) -> Levels:
    """From the columns `sensor` and `limit`, or from one row under a column for each sensor."""
    table = _read_table(path)
    draft = Draft()
    for row, cells in table.rows:
        with at(table.place(row)):
            if "sensor" in cells:
                _add_long(
                    draft, {**cells, "limit": cells.get("limit", cells.get("value", ""))}, "limit", table
                )
            else:
                _add_wide(draft, cells, table, all_limits=True)
    return draft.limits


def _wide_drafts(table: _Table, shared: Draft) -> Iterator[tuple[int, Draft]]:
    """A row whose id is "limit" goes into `shared`."""
    with at(table.place(table.header_row)):
        for column in filter(None, table.columns):
            if column not in ("id", "category"):
                read_label(column)
    for row, cells in table.rows:
        with at(table.place(row)):
            if squash(cells.get("id", "")) in LIMIT_NAMES:
                _add_wide(shared, cells, table, all_limits=True)
            else:
                draft = Draft(_id(cells), cells.get("category", ""))
                _add_wide(draft, cells, table, all_limits=False)
                yield row, draft


def _add_wide(draft: Draft, cells: dict[str, str], table: _Table, all_limits: bool) -> None:
    for column, cell in cells.items():
        if column not in ("id", "category") and (cell or not all_limits):
            label = replace(read_label(column), is_limit=True) if all_limits else read_label(column)
            draft.add(label, read_level(cell, label, table.marks))


def _long_drafts(table: _Table) -> Iterator[tuple[int, Draft]]:
    with at(table.place(table.header_row)):
        for column in filter(None, table.columns):
            if column not in _ROLES.values():
                raise ValueError(
                    f"{column!r:.60} is not a known column; {suggest(column, {*_ROLES.values()})}"
                )
    drafts: dict[str, tuple[int, Draft]] = {}
    for row, cells in table.rows:
        with at(table.place(row)):
            _, draft = drafts.setdefault(_id(cells), (row, Draft(_id(cells), cells.get("category", ""))))
            _add_long(draft, cells, "value", table)
            if "limit" in cells:
                _add_long(draft, cells, "limit", table)
    yield from drafts.values()


def _add_long(draft: Draft, cells: dict[str, str], column: str, table: _Table) -> None:
    label = read_label(cells["sensor"])
    label = replace(label, unit=cells.get("unit") or label.unit, is_limit=column == "limit")
    draft.add(label, read_level(cells.get(column), label, table.marks))


def _id(cells: dict[str, str]) -> str:
    if cells.get("id") == "":
        raise ValueError("the id is missing; fill it in.")
    return cells.get("id", "")


def _read_table(path: Path) -> _Table:
    text = read_text(path)
    try:
        # The header is the row, under any delimiter, with the most headings that we know.
        known, _, delimiter, start = max(
            (sum(map(_is_heading, cells)), -row, delimiter, row)
            for delimiter in ",;\t|"
            for row, cells in islice(_split(text or " ", delimiter), _HEADER_WITHIN)
        )
        (_, header), *body = islice(_split(text or " ", delimiter), start - 1, None)
    except csv.Error as error:
        raise UserError(f"{path} is not a valid CSV file ({error}); save it again as CSV.") from None
    if not known:
        raise UserError(f"{path} has no header row; name its columns, such as id, co_ppm and temperature_c.")
    with at(f"{path}, row {start}"):
        columns = _columns(header)
    rows = []
    for row, cells in body:
        if any(cells) and cells != header and not (cells[0].startswith("#") and not any(cells[1:])):
            with at(f"{path}, row {row}"):
                rows.append((row, _by_column(cells, header, columns)))
    marks = decimal_marks(cell for _, cells in rows for name, cell in cells.items() if name != "id")
    return _Table(path, start, columns, rows, marks or ("" if delimiter == ";" else "."))


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    for row, cells in enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1):
        yield row, [cell.strip() for cell in cells]


def _is_heading(cell: str) -> bool:
    return squash(cell) in _ROLES or find_label(cell) is not None


def _columns(header: list[str]) -> list[str]:
    columns = ["" if is_remark(cell) else _ROLES.get(squash(cell), cell) for cell in header]
    ids = [n for n, column in enumerate(columns) if column == "id"]
    for n in sorted(ids, key=lambda n: ID_NAMES.index(squash(header[n])))[1:]:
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
