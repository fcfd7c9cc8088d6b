"""Tells which cells of a table hold which sensor's readings, and in which room."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from discoverlab.hazard.data.logs.headings import Match, Role, match_heading, role_of
from discoverlab.hazard.data.logs.table import MAX_COLUMNS, Table
from discoverlab.hazard.data.logs.times import Times
from discoverlab.hazard.data.quantities import conversion, squash
from discoverlab.hazard.sensors import Site


@dataclass(frozen=True)
class Channel:
    """A column of a wide table, or the rows of a long one that share a name. Each room has its own."""

    name: str
    match: Match | None
    column: int
    rows: np.ndarray
    room: str = ""


def find_channels(table: Table, times: Times, site: Site) -> list[Channel]:
    def having(role: Role) -> list[int]:
        return [number for number, heading in enumerate(table.headings) if role_of(heading) == role]

    timed = np.flatnonzero(~np.isnan(times.values))
    is_long = bool(having("name") and having("value"))
    naming = [*having("name"), *having("unit")] if is_long else []
    placing = having("room") if is_long else [*having("room"), *having("name")]
    rest = [
        number for number in range(len(table.headings)) if number not in (*times.columns, *naming, *placing)
    ]
    matches = {number: match_heading(table.headings[number], site) for number in rest}
    read = having("value")[:1] if is_long else [number for number in rest if matches[number]]
    if not is_long and len(list(_split(table, placing, timed))) == 1:
        unread = (number for number in rest if number not in read)
        placing += [number for number in unread if _tells_devices_apart(table, number, times, timed)][:1]
    channels = []
    for room, rows in _split(table, placing, timed):
        for column in read:
            if not is_long:
                channels.append(Channel(table.headings[column], matches[column], column, rows, room))
            for name, own in _split(table, naming, rows) if is_long else ():
                channels.append(Channel(name, match_heading(name, site), column, own, room))
    for number in (number for number in rest if number not in (*read, *placing)):
        if table.headings[number] or (number and pc.any(pc.not_equal(table.columns[number], "")).as_py()):
            channels.append(Channel(table.headings[number] or f"number {number + 1}", None, number, timed))
    return channels


def _tells_devices_apart(table: Table, column: int, times: Times, timed: np.ndarray) -> bool:
    """Whether a column that we do not know holds a few names that take turns, or that share their times."""
    encoded = table.columns[column].take(timed).dictionary_encode()
    if not 1 < len(encoded.dictionary) <= MAX_COLUMNS:
        return False
    lettered = all(re.search(r"[^\W\d]", name) for name in encoded.dictionary.to_pylist())
    if not (lettered or squash(table.headings[column]) in ("id", "unit")):
        return False
    names = np.asarray(encoded.indices)
    turns = int(np.count_nonzero(np.diff(names)))
    repeated = len(timed) - len(np.unique(times.values[timed]))
    takes_turns = 2 * turns > len(timed) >= 2 * len(encoded.dictionary)
    return takes_turns or (lettered and 3 * repeated > len(timed))


def _split(table: Table, keys: list[int], rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The rows that agree in these columns, with what those say."""
    if not keys:
        yield "", rows
        return
    joined = pc.binary_join_element_wise(*(table.columns[number] for number in keys), " ").take(rows)
    encoded = pc.utf8_trim_whitespace(joined).dictionary_encode()
    if len(encoded.dictionary) > MAX_COLUMNS:
        raise ValueError(f"it has more than {MAX_COLUMNS:,} sensors or rooms; export only those of one room.")
    # "Office" and "office" are one room, and "CO2" and "co2" one sensor. "1.12" and "11.2" are two rooms.
    spellings = defaultdict(list)
    for number, name in enumerate(encoded.dictionary.to_pylist()):
        spellings[room_words(name)].append(number)
    for numbers in spellings.values():
        yield encoded.dictionary[numbers[0]].as_py(), rows[np.isin(np.asarray(encoded.indices), numbers)]


def room_words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", name).casefold()))


def choose(channels: Sequence[Channel], site: Site) -> list[Channel]:
    """One channel for each sensor in each room: the one that the user named, or the most plainly named."""
    usable = [(each, each.match) for each in channels if each.match and each.match.unit is not None]
    # Of "Temp °C" and "Temp °F", the one in our own unit is enough.
    in_our_unit = {
        (each.room, match.sensor, match.others) for each, match in usable if not _is_converted(match)
    }
    usable = [
        (each, match)
        for each, match in usable
        if not _is_converted(match) or (each.room, match.sensor, match.others) not in in_our_unit
    ]
    rivals = _best(usable)
    if any(len(own) > 1 for own in rivals):
        # As in "Lab CO2" and "Hall CO2", the other words of a heading then name its room.
        rivals = _best([(replace(c, room=f"{c.room} {match.others}".strip()), match) for c, match in usable])
    for own in rivals:
        if len(own) > 1 and own[0].match:
            sensor = own[0].match.sensor
            raise ValueError(
                f"which is the room's {sensor.name}: {' or '.join(repr(each.name) for each in own)}? Put "
                f"each one's room in its heading, or write '{sensor.id}: {{column: NAME}}' in a sensors file."
            )
    return [own[0] for own in rivals]


def _is_converted(match: Match) -> bool:
    return conversion(match.sensor, match.unit or "") != conversion(match.sensor, "")


def _best(usable: list[tuple[Channel, Match]]) -> list[list[Channel]]:
    """For each sensor in each room, the channels of the best rank."""
    ranked: dict[object, dict[int, list[Channel]]] = defaultdict(lambda: defaultdict(list))
    for channel, match in usable:
        ranked[room_words(channel.room), match.sensor.id][match.rank].append(channel)
    return [by_rank[min(by_rank)] for by_rank in ranked.values()]
