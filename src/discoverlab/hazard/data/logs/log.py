"""A logger's file as one series of levels for each sensor in each room, whether it is wide or long."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from discoverlab.core.episode import Json
from discoverlab.hazard.data.logs import clock
from discoverlab.hazard.data.logs.channels import Channel, choose, find_channels, room_words
from discoverlab.hazard.data.logs.headings import match_heading, role_of
from discoverlab.hazard.data.logs.levels import read_levels
from discoverlab.hazard.data.logs.table import Table, read_tables
from discoverlab.hazard.data.logs.times import Times, read_times
from discoverlab.hazard.data.quantities import at, is_by_mass, squash
from discoverlab.hazard.sensors import Site

_SKIPPED = "skipped the columns {}, which a sensors file can name"


@dataclass(frozen=True)
class Log:
    """The readings of one room, or of one device."""

    room: str
    """Empty if the file has only one."""
    times: np.ndarray
    """Distinct and rising, on a clock that is never put back."""
    clock: np.ndarray
    """The same times as the file gives them. With zones, they are all in that of its first row."""
    utc_offset: timedelta | None
    levels: dict[str, np.ndarray]
    """By sensor, in its own unit, with NaN for a gap."""
    off_scale: dict[str, np.ndarray]
    """By sensor: 1 where the true level is above the one given, −1 where it is below, and otherwise 0."""
    sources: dict[str, str]
    """The column that each sensor was read from."""

    @property
    def place(self) -> Json:
        return {"room": self.room} if self.room else {}

    def iso_times(self, rows: np.ndarray | slice = slice(None)) -> list[str]:
        times = self.clock[rows]
        whole = not np.any(times.astype(np.int64) % 1000)
        zone = ""
        if self.utc_offset is not None:
            minutes = round(self.utc_offset.total_seconds() / 60)
            zone = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        return [time + zone for time in np.datetime_as_string(times, "s" if whole else "ms").tolist()]

    def rows(self) -> Iterator[Json]:
        """Each time with its levels, without the gaps."""
        columns = {name: levels.tolist() for name, levels in self.levels.items()}
        marked = {name: signs for name, signs in self.off_scale.items() if signs.any()}
        for row, time in enumerate(self.iso_times()):
            found: Json = {"time": time} | self.place
            found |= {name: levels[row] for name, levels in columns.items() if levels[row] == levels[row]}
            for key, sign in (("over_range", 1), ("under_range", -1)):
                if names := [name for name in marked if marked[name][row] == sign]:
                    found[key] = names
            yield found


class _Notes(dict[str, dict[str, None]]):
    """What was skipped or assumed. Each remark has a place for a list of the things that it is about."""

    def add(self, remark: str, things: Sequence[object]) -> None:
        if things:
            self.setdefault(remark, {}).update(dict.fromkeys(map(str, things)))

    def text(self) -> str:
        remarks = []
        for remark, things in self.items():
            more = " and more" if len(things) > 20 else ""
            remarks.append(remark.format(", ".join(list(things)[:20]) + more))
        return "; ".join(remarks)


@dataclass(frozen=True)
class _Piece:
    """One sensor's readings in one room, under one header."""

    sheet: str
    room: str
    sensor: str
    source: str
    utc_offset: timedelta | None
    readings: np.ndarray
    """A column for each reading: its time, its level, whether it is off the scale, and its line."""


def read_logs(path: Path, site: Site) -> tuple[list[Log], str]:
    """A log for each room, and a note of all that was skipped or assumed."""
    notes = _Notes()
    with at(str(path)):
        tables = read_tables(path, site)
        pieces: list[_Piece] = []
        for table in tables:
            if len(tables) > 1 and not any(
                match_heading(h, site) or role_of(h) == "value" for h in table.headings
            ):
                notes.add(
                    "found no known sensor in {}", [table.sheet or f"the rows from line {table.first_line}"]
                )
            else:
                pieces += _read_table(table, site, notes)
        if len({piece.sheet for piece in pieces}) > 1:
            pieces = [replace(piece, room=f"{piece.sheet} {piece.room}".strip()) for piece in pieces]
        if not pieces:
            skipped = ", ".join(notes.get(_SKIPPED, ()))
            ask = f"Which of these does: {skipped}?" if skipped else "Where are they?"
            raise ValueError(
                f"no column holds readings of a known sensor. {ask} "
                "Name the column in a sensors file, as in 'co2: {column: NAME}'."
            )
        logs = [_join(room, own, site, notes) for room, own in _by_room(pieces, site, notes).items()]
    found = {piece.sensor for piece in pieces}
    absent = [repr(columns[0]) for name, columns in site.columns.items() if columns and name not in found]
    notes.add("found no column {}", absent)
    return logs, f"{path.name}: {notes.text()}." if notes else ""


def _read_table(table: Table, site: Site, notes: _Notes) -> Iterator[_Piece]:
    unnamed = [n for n, name in enumerate(table.headings) if not (match_heading(name, site) or role_of(name))]
    times = read_times(table, unnamed, site.date_order)
    if np.isnan(times.values).all():
        raise ValueError("no row has a whole date; write times such as 2026-03-01 08:00.")
    channels = find_channels(table, times, site)
    wanted = [each for each in channels if _is_in(f"{each.room} {each.name}", site.room)]
    in_headings = any(each.match and _is_in(each.name, site.room) for each in wanted)
    chosen = choose(wanted if in_headings else channels, site)
    taken = {each.name for each in chosen}
    for channel in channels:
        if channel.match and channel.match.unit is None:
            notes.add(_SKIPPED, [f"{channel.name!r} (not in {channel.match.sensor.unit})"])
        elif channel.name not in taken:
            notes.add(_SKIPPED, [repr(channel.name)])
    notes.add("took line {} for a gap, as it has too few cells", table.short_lines)
    for channel in chosen:
        room = site.room if in_headings and site.room else channel.room
        yield from _read_channel(table, times, replace(channel, room=room), site, notes)


def _read_channel(
    table: Table, times: Times, channel: Channel, site: Site, notes: _Notes
) -> Iterator[_Piece]:
    assert channel.match
    sensor = channel.match.sensor
    cells = table.columns[channel.column].take(channel.rows)
    unit = channel.match.unit or site.units.get(sensor.id, "")
    levels, off_scale = read_levels(cells, sensor, unit, site, table.delimiter)
    if np.isnan(levels).all():
        notes.add(_SKIPPED, [f"{channel.name!r} (always 0 or empty)"])
        return
    untimed = np.flatnonzero(np.isnan(times.values))
    has_number = pc.match_substring_regex(table.columns[channel.column].take(untimed), r"^\W*\d")
    notes.add(
        "skipped line {}, which has no time", [table.line(row) for row in untimed[np.asarray(has_number)]]
    )
    gaps = cells.filter(pa.array(np.isnan(levels))).unique()
    odd = gaps.filter(pc.not_equal(gaps, ""))[:3].to_pylist()
    notes.add("took {} for gaps", [repr(cell[:20]) for cell in odd])
    beyond = cells.filter(pa.array(off_scale != 0)).unique()[:3].to_pylist()
    notes.add("took {} for readings off the scale", [repr(cell[:20]) for cell in beyond])
    if is_by_mass(sensor, unit):
        notes.add(
            "converted {} at 25 °C", [f"{sensor.symbol} by a molar_mass of {sensor.molar_mass:g} g/mol"]
        )
    readings = np.array([times.values[channel.rows], levels, off_scale, table.first_line + channel.rows])
    yield _Piece(table.sheet, channel.room, sensor.id, channel.name, times.utc_offset, readings)


def _is_in(name: str, room: str) -> bool:
    """Whether the words of `room` stand in the name. "Room 1" is not in "Room 10"."""
    return f" {' '.join(room_words(room))} " in f" {' '.join(room_words(name))} "


def _by_room(pieces: list[_Piece], site: Site, notes: _Notes) -> dict[str, list[_Piece]]:
    """The rooms that the user wants. A column that names no room belongs to each of them."""
    names = {room_words(piece.room): piece.room for piece in reversed(pieces) if piece.room}
    rooms: dict[str, list[_Piece]] = defaultdict(list)
    for piece in pieces:
        rooms[names.get(room_words(piece.room), "")].append(piece)
    if len(rooms) == 1:
        if site.room and not _is_in(next(iter(rooms)), site.room):
            notes.add("found no room {} among others", [repr(site.room)])
        return {"": pieces}
    unplaced = rooms.pop("", [])
    if {piece.sensor for piece in unplaced} & {piece.sensor for own in rooms.values() for piece in own}:
        rooms["unnamed"] = unplaced
        unplaced = []
    if not site.room:
        return {name: own + unplaced for name, own in rooms.items()}
    wanted = (
        [name for name in rooms if room_words(name) == room_words(site.room)]
        or [name for name in rooms if _is_in(name, site.room)]
        or [name for name in rooms if squash(site.room) in squash(name) and not site.room[-1].isdigit()]
    )
    if not wanted:
        raise ValueError(f"there is no room {site.room!r}; choose from {', '.join(rooms):.500}.")
    return {name if len(wanted) > 1 else "": rooms[name] + unplaced for name in wanted}


def _join(room: str, pieces: list[_Piece], site: Site, notes: _Notes) -> Log:
    offset = pieces[0].utc_offset
    if any((piece.utc_offset is None) != (offset is None) for piece in pieces):
        raise ValueError(
            "some times have a zone and some have none. Which zone are those in? Give all or none."
        )
    series = {}
    for name in site.sensors:
        if own := [piece.readings for piece in pieces if piece.sensor == name]:
            series[name] = _in_order(np.hstack(own), name, offset is None, site, notes)
    axis = np.unique(np.concatenate([times for times, *_ in series.values()]))
    shown = np.empty(len(axis))
    levels = {name: np.full(len(axis), np.nan) for name in series}
    off_scale = {name: np.zeros(len(axis), np.int8) for name in series}
    for name, (times, written, values, signs) in series.items():
        places = np.searchsorted(axis, times)
        shown[places] = written
        levels[name][places] = values
        off_scale[name][places] = signs
    ahead = 1000 * (offset or timedelta()).total_seconds()
    steady, wall = ((each + ahead).astype("datetime64[ms]") for each in (axis, shown))
    return Log(room, steady, wall, offset, levels, off_scale, {each.sensor: each.source for each in pieces})


def _in_order(readings: np.ndarray, sensor: str, is_local: bool, site: Site, notes: _Notes) -> np.ndarray:
    """For each reading, once: its steady time, its written time, its level and its `off_scale`."""
    written, levels, off_scale, lines = readings
    if (reset := clock.find_reset(written)) is not None:
        day = clock.as_date(written[reset]).date()
        raise ValueError(
            f"the time jumps to {day} in line {lines[reset]:.0f}. Was the logger's clock reset? Mend those "
            "rows' times, or move the rows to a file of their own."
        )
    times = clock.steady_times(written) if is_local else written
    changes = np.flatnonzero(np.diff(times - written)) + 1
    notes.add("took the clocks to go back at line {}", [f"{line:.0f}" for line in lines[changes]])
    rows = np.argsort(times, stable=True)
    rows = rows[~np.isnan(levels[rows])]
    same_time = np.diff(times[rows]) == 0
    clashes = np.flatnonzero(same_time & (np.diff(levels[rows]) != 0))
    if len(clashes) and not site.one_device:
        first, second = lines[rows[clashes[0] :][:2]]
        raise ValueError(
            f"lines {first:.0f} and {second:.0f} give different readings of {sensor} for one time. Are they "
            "from two devices? Then add a column 'device'. If not, put 'one_device: true' in a sensors file."
        )
    if not len(clashes):  # rows that were exported twice
        rows = rows[np.append(True, ~same_time)]
    ordered = clock.spread(times[rows]) if len(clashes) else times[rows]
    return np.array([ordered, written[rows], levels[rows], off_scale[rows]])
