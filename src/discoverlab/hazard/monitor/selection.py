"""The config keys of monitoring, and the tasks that they ask for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Literal

from pydantic import Field

from discoverlab.core.benchmark import Task
from discoverlab.core.errors import UserError, suggest
from discoverlab.hazard.monitor.events import EVENTS
from discoverlab.hazard.monitor.generator import Window, make_stream
from discoverlab.hazard.monitor.stream import HOUR_ROWS
from discoverlab.hazard.monitor.summary import FIGURES
from discoverlab.hazard.sensors import Index, Site
from discoverlab.hazard.settings import OneOrMore, SiteSettings

STREAMS = 3
WINDOWS = 28
"""A week of a log."""
_SHORTEST_HOURS = 3
"""Of a window that an event is laid over."""


class MonitorSettings(SiteSettings):
    figures = FIGURES

    events: OneOrMore[str] | None = None
    """Kinds of event, or `all`. By default all of them, and none over a log."""
    difficulty: OneOrMore[Literal["easy", "medium", "hard"]] = ("easy", "medium", "hard")
    streams: int | None = Field(None, ge=1, le=2000)
    """For each event and difficulty: how many are generated, or the most windows from each room of a log."""
    stream_seed: int = Field(0, ge=0)
    logs: OneOrMore[str] | None = None
    index: Index = "rise"


def select(settings: MonitorSettings) -> list[Task]:
    site = settings.site()
    if complaints := site.low_limits():
        raise UserError(complaints[0])
    kinds = _kinds(settings, site)
    seed = settings.stream_seed
    if not settings.logs:
        return [
            make_stream(kind, difficulty, number, seed, site).to_task(
                f"s{seed}-{_name(kind, difficulty)}{number}"
            )
            for kind, difficulty in kinds
            for number in range(1, (settings.streams or STREAMS) + 1)
        ]
    paths = list(dict.fromkeys(Path(log).expanduser() for log in settings.logs))
    if len({_stem(path) for path in paths}) < len(paths):
        raise UserError("Two logs have the same name, and their streams could not be told apart; rename one.")
    return [task for path in paths for task in _from_log(path, kinds, settings, site)]


def fewest(settings: MonitorSettings) -> int:
    return 1 if settings.logs else (settings.streams or STREAMS) * len(_kinds(settings, settings.site()))


def _name(kind: str, difficulty: str) -> str:
    return kind if difficulty == "easy" else f"{difficulty}-{kind}"


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _kinds(settings: MonitorSettings, site: Site) -> list[tuple[str, str]]:
    """Each event, with each of its difficulties that is wanted."""
    kinds: list[str] = []
    for name in map(str.lower, settings.events or ["none" if settings.logs else "all"]):
        if name == "all":
            kinds += [kind for kind in EVENTS if kind != "own_leak" or site.own]
            continue
        kind = "quiet" if name == "none" else name
        if kind not in EVENTS:
            raise UserError(f"There is no event {name!r:.60}; {suggest(name[:60], [*EVENTS, 'all', 'none'])}")
        if kind == "own_leak" and not site.own:
            raise UserError("The event own_leak needs a sensor of your own; add one in sensors=FILE.")
        if not set(EVENTS[kind].difficulties) & set(settings.difficulty):
            raise UserError(
                f"The event {name} is {' or '.join(EVENTS[kind].difficulties)}; name other events, "
                "or leave the key 'difficulty' out."
            )
        kinds.append(kind)
    pairs = ((kind, difficulty) for kind in dict.fromkeys(kinds) for difficulty in EVENTS[kind].difficulties)
    return [(kind, difficulty) for kind, difficulty in pairs if difficulty in settings.difficulty]


def _from_log(
    path: Path, kinds: list[tuple[str, str]], settings: MonitorSettings, site: Site
) -> Iterator[Task]:
    from discoverlab.hazard.data.logs.log import read_logs  # workers need no pyarrow
    from discoverlab.hazard.monitor.windows import windows

    logs, note = read_logs(path, site)
    most = settings.streams or WINDOWS
    rooms = {log.room: list(enumerate(windows(log, site), 1)) for log in logs}
    if (longest := max(map(len, rooms.values()))) > most:
        note += (
            f" {path.name} has {longest:,} windows of up to six hours. {most} of them, spread evenly, "
            "are used; set streams=N for more."
        )
    for (room, every), (kind, difficulty) in product(rooms.items(), kinds):
        usable = [(number, window) for number, window in every if kind == "quiet" or _is_long(window)]
        if not usable:
            raise UserError(
                f"{f'{room} in ' if room else ''}{path} has no {_SHORTEST_HOURS} hours of readings to lay "
                f"{kind} over; give a longer log, or leave the key 'events' out."
            )
        event = "none" if kind == "quiet" else kind
        labels = {"event": event, "log": str(path), "room": room, "log_note": note.strip()}
        for place in dict.fromkeys(n * len(usable) // most for n in range(most)):
            number, window = usable[place]
            stream = make_stream(kind, difficulty, number, settings.stream_seed, site, window)
            parts = (_stem(path), room, str(number), "" if event == "none" else _name(kind, difficulty))
            yield replace(stream, labels=stream.labels | labels).to_task("-".join(filter(None, parts)))


def _is_long(window: Window) -> bool:
    return window.length - window.history >= _SHORTEST_HOURS * HOUR_ROWS
