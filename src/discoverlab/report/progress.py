"""A run's progress in words and tables, the same in a launch's terminal, in `status` and on the live page."""

import time
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live

from discoverlab.core.episode import Json
from discoverlab.core.faults import CAUSES
from discoverlab.core.measures import FINISHED
from discoverlab.core.views import Cell, Column, Table
from discoverlab.report.terminal import plain, wrapped_table
from discoverlab.report.text import one_line

QUIET_SECONDS = 60
MAX_REMARK = 300
_WAITS = {
    "limits": "queued",
    "retry": "to retry",
    "outage": "held",
    "budget": "for the budget",
}


def summary_line(progress: Json) -> str:
    trials = "trials chosen so far" if progress.get("choosing") else "trials"
    parts = [f"{progress['done']}/{progress['trials']} {trials}", *_bad_endings(progress)]
    spent, cap = progress["spent_usd"], progress["budget_usd"]
    if spent or cap is not None:
        parts.append(f"{_dollars(spent)}{'' if cap is None else f' of {_dollars(cap)}'} spent")
    if progress["some_costs_unknown"]:
        parts.append("some costs unknown" if spent else "cost unknown")
    if progress["seconds_left"]:
        parts.append(f"about {duration(progress['seconds_left'])} left")
    return ", ".join(parts)


def state_line(progress: Json) -> str:
    if progress["running"]:
        silent = time.time() - progress["time"]
        return f"Running ({progress['phase']}{f', as of {duration(silent)} ago' if silent > 30 else ''})"
    unfinished = any(count for status, count in progress["statuses"].items() if status not in FINISHED)
    return "Not running, and incomplete" if unfinished or progress.get("choosing") else "Finished"


def model_table(progress: Json) -> Table:
    rows: list[list[Cell]] = [
        [
            model["model"],
            f"{model['done']}/{model['trials']}",
            model["under_way"],
            model["passed"],
            "unknown" if model["spent_usd"] is None else _dollars(model["spent_usd"]),
            _waits(model),
            _faults(model),
            _time_left(model) if progress["running"] else "",
        ]
        for model in progress["models"]
    ]
    rows += [
        [f"{model['model']} (judge or critic)", "", None, None, "", waits, "", ""]
        for model in progress["other_models"]
        if (waits := _waits(model))
    ]
    names = ("Model", "Done", "Under way", "Passed", "Spent", "Waits", "Faults", "Time left")
    return Table("progress", "Progress", list(map(Column, names)), rows)


def remarks(progress: Json) -> list[str]:
    """For each model in trouble, the latest cause."""
    found = []
    for model in (*progress["models"], *progress["other_models"]):
        waiting = model["paused_seconds"] is not None or model["waiting"].get("retry")
        if cause := model["stopped"] or (waiting and model["last_failure"]) or model.get("last_error"):
            found.append(f"{model['model']}: {one_line(cause)[:MAX_REMARK]}")
    return found


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


def _dollars(amount: float) -> str:
    return f"${amount:.2g}" if 0.0001 <= amount < 0.01 else f"${amount:,.2f}"


def _bad_endings(counted: Json) -> list[str]:
    statuses = counted["statuses"].items()
    return [
        f"{count} {status}" for status, count in statuses if count and status not in ("scored", "pending")
    ]


def _waits(model: Json) -> str:
    parts = ["stopped"] if model["stopped"] else []
    if model["paused_seconds"] is not None:
        parts.append(f"paused for {duration(model['paused_seconds'])}")
    parts += [f"{count} {words}" for stage, words in _WAITS.items() if (count := model["waiting"].get(stage))]
    if model["retries"]:
        parts.append(f"{model['retries']} {'retry' if model['retries'] == 1 else 'retries'}")
    return ", ".join(parts)


def _faults(model: Json) -> str:
    words = {
        name: "stray tool calls" if name == "tool_call" else cause.words for name, cause in CAUSES.items()
    }
    replies = [f"{count} {words[name]}" for name, count in model["faults"].items() if count]
    return ", ".join(_bad_endings(model) + replies)


def _time_left(model: Json) -> str:
    left = model["seconds_left"]
    return "unknown" if left is None else duration(left) if left else ""


def _model_line(model: Json) -> str:
    parts = [f"{model['done']}/{model['trials']} done", f"{model['passed']} passed"]
    if model["spent_usd"] != 0:
        parts.append("cost unknown" if model["spent_usd"] is None else _dollars(model["spent_usd"]))
    parts += filter(None, (_waits(model), _faults(model)))
    if model["seconds_left"]:
        parts.append(f"about {duration(model['seconds_left'])} left")
    return f"  {one_line(model['model'])}: {', '.join(parts)}"


class LiveProgress:
    """A table on stderr. In a log, a line for each tenth of the work, and each model's line once a minute."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._progress: Json | None = None
        self._logged: set[str] = set()
        self._logged_tenth, self._logged_at = -1, time.monotonic() - QUIET_SECONDS + 10

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._live.stop()
        elif self._progress:
            self._log(self._progress, by_model=True)

    def update(self, progress: Json) -> None:
        self._progress = progress
        tenth, now = 10 * progress["done"] // max(progress["trials"], 1), time.monotonic()
        if self._console.is_interactive:
            self._live.update(self._drawn(progress), refresh=True)
        elif now > self._logged_at + QUIET_SECONDS:
            self._logged_tenth, self._logged_at = tenth, now
            self._log(progress, by_model=True)
        elif tenth > self._logged_tenth:
            self._logged_tenth = tenth
            self._log(progress, by_model=False)

    def note(self, text: str) -> None:
        self._console.print(plain(self._console, text), soft_wrap=True)

    def _drawn(self, progress: Json) -> RenderableType:
        # The sum comes first, as a short window loses the last lines.
        line = plain(self._console, summary_line(progress), "bold")
        return Group(line, wrapped_table(self._console, model_table(progress)))

    def _log(self, progress: Json, by_model: bool) -> None:
        lines = [summary_line(progress), *(map(_model_line, progress["models"]) if by_model else ())]
        for line in lines:
            if line not in self._logged:
                self.note(line)
        self._logged = set(lines)
