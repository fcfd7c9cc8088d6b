"""How far a run has come, by model. A launch keeps this up to date, and leaves it in the folder for others.

Nothing here is part of the record: without a launch, it is all counted from the transcripts.
"""

import math
import os
import socket
import time
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypeGuard

import psutil

from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import Json
from discoverlab.core.faults import CAUSES
from discoverlab.core.measures import FINISHED
from discoverlab.models.traffic import Traffic
from discoverlab.results.choosing import wants_more
from discoverlab.results.disk import StoreError, replace_file
from discoverlab.results.encoding import decode, encode
from discoverlab.results.privacy import trial_error, without_quotes
from discoverlab.results.rows import STATUSES, Standing, outcome
from discoverlab.results.run import Run
from discoverlab.results.store import Entry

PROGRESS = ".progress.json"
MOST_UNDER_WAY, MOST_LATEST = 100, 20
SILENT_SECONDS = 300
"""After so long without a word, a launch on another machine is taken for dead."""


@dataclass
class _Model:
    trials: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    """Summed over its trials, as `_counts` gives them."""
    spent_usd: float = 0.0
    last_error: str | None = None
    expected_replies: float = 1.0
    """In one trial, until some have been played."""
    steps: int = 0
    """Replies and endings in this launch."""
    paused_seconds: float = 0.0
    traffic: Traffic = field(default_factory=Traffic)


def _counts(standing: Standing, status: str) -> Counter[str]:
    row = standing.row
    counts = Counter[str]({name: row[cause.column] for name, cause in CAUSES.items()})
    counts.update({status: 1, "passed": bool(row["passed"]), "unpriced": row["cost_usd"] is None})
    counts["redone"] = row["redone"] > 0
    if standing.done:
        counts.update(played=1, replies_of_played=standing.replies)
    elif status == "pending":
        counts.update(unplayed=1, replies_of_unplayed=standing.replies)
    return counts


class Progress:
    """Once it is made, no method's cost grows with the trials that have finished."""

    def __init__(self, run: Run, spending: Mapping[str, float], statuses: Mapping[str, str]) -> None:
        """`statuses` overrides the stored ones, for the trials that a launch takes up again."""
        self._run, self._models = run, dict[str, _Model]()
        self._unfinished: dict[str, Counter[str]] = {}
        self._under_way: dict[str, Trial] = {}
        self._latest: deque[Json] = deque(maxlen=MOST_LATEST)
        self._others: dict[str, Traffic] = {}
        self._began: float | None = None
        self._is_adaptive = run.plan.chooser is not None
        self._looked, self._endings = time.monotonic(), 0
        for trial in run.trials:
            self.add(trial, spending.get(run.transcript_name(trial), 0.0), statuses.get(trial.id))

    def add(self, trial: Trial, spent_usd: float, status: str | None) -> None:
        standing = self._run.standing(trial)
        status = status or standing.row["status"]
        if trial.model not in self._models:
            self._models[trial.model] = _Model(expected_replies=_expected_replies(self._run, trial, standing))
        model = self._models[trial.model]
        model.trials += 1
        model.counts.update(counts := _counts(standing, status))
        model.spent_usd += spent_usd
        if standing.needs_scoring:
            self._unfinished[trial.id] = counts
        if status in ("error", "judge_error"):
            self._list(trial, standing.row)

    def stored(self, entries: Iterable[tuple[Trial, Entry]]) -> None:
        self._began = self._began or time.monotonic()
        for trial, entry in entries:
            model, own = self._models[trial.model], self._unfinished.get(trial.id)
            model.spent_usd += entry.cost_usd
            if own is None:
                continue
            self._under_way[trial.id] = trial
            model.steps += entry.is_reply
            added = {"replies_of_unplayed": entry.is_reply, "unpriced": entry.unpriced}
            for counts in (own, model.counts):
                counts.update(added | ({entry.fault: True} if entry.fault else {}))

    def ended(self, trial: Trial, standing: Standing) -> None:
        model = self._models[trial.model]
        model.counts.subtract(self._unfinished.pop(trial.id))
        model.counts.update(_counts(standing, standing.row["status"]))
        model.steps += 1
        self._endings += 1
        self._under_way.pop(trial.id, None)
        self._list(trial, standing.row)

    def heard(self, name: str, traffic: Traffic, is_agent: bool) -> None:
        """A judge may have an agent's name, and another address."""
        if self._run.withheld:
            failure, stopped = (
                text and without_quotes(text) for text in (traffic.last_failure, traffic.stopped)
            )
            traffic = replace(traffic, last_failure=failure, stopped=stopped)
        if is_agent and name in self._models:
            self._models[name].traffic = traffic
        else:
            self._others[name] = traffic

    def _list(self, trial: Trial, row: Json) -> None:
        self._latest.appendleft(_named(trial) | {"outcome": outcome(row)})
        if row["error"]:
            self._models[trial.model].last_error = trial_error(row, self._run.withheld)

    def snapshot(self, spent_usd: float, phase: str | None) -> Json:
        """As `discoverlab status --json` prints it. `phase` is what the launch is doing, or None."""
        now, under_way = time.monotonic(), list(self._under_way.values()) if phase else []
        for model in self._models.values():
            if model.traffic.paused_seconds is not None:
                model.paused_seconds += now - self._looked
        self._looked = now
        playing = Counter(trial.model for trial in under_way)
        models = [self._describe(name, playing[name], bool(phase)) for name in self._models]
        left = [model["seconds_left"] for model in models]
        statuses = {status: sum(model["statuses"][status] for model in models) for status in STATUSES}
        trials = sum(statuses.values())
        is_unfinished = any(statuses[status] for status in STATUSES if status not in FINISHED)
        return {
            "running": bool(phase),
            "phase": phase,
            "time": time.time(),
            "trials": trials,
            "done": trials - statuses["pending"],
            "choosing": self._is_adaptive and (is_unfinished or wants_more(self._run)),
            "statuses": statuses,
            "spent_usd": spent_usd,
            "some_costs_unknown": any(model["spent_usd"] is None for model in models),
            "budget_usd": self._run.config.budget.usd,
            "seconds_left": None if None in left else max(left),
            "models": models,
            "other_models": [{"model": name, **asdict(traffic)} for name, traffic in self._others.items()],
            "under_way": [
                _named(trial) | {"replies": self._replies(trial)} for trial in under_way[:MOST_UNDER_WAY]
            ],
            "latest": list(self._latest),
            "endings": self._endings,
        }

    def _replies(self, trial: Trial) -> int:
        counts = self._unfinished[trial.id]
        return counts["replies_of_played"] + counts["replies_of_unplayed"]

    def _describe(self, name: str, under_way: int, running: bool) -> Json:
        model, traffic = self._models[name], self._models[name].traffic
        counts, halted = model.counts, traffic.stopped or traffic.paused_seconds is not None
        left = self._seconds_left(model) if running and not halted else None
        return {
            "model": name,
            "trials": model.trials,
            "done": model.trials - counts["pending"],
            "under_way": under_way,
            "passed": counts["passed"],
            "redone": counts["redone"],
            "statuses": {status: counts[status] for status in STATUSES},
            "spent_usd": None if counts["unpriced"] else round(model.spent_usd, 9),
            "faults": {cause: counts[cause] for cause in CAUSES},
            "last_error": model.last_error,
            **asdict(traffic),
            "seconds_left": left if counts["pending"] else 0,
        }

    def _seconds_left(self, model: _Model) -> int | None:
        """By replies and not by trials: a model's trials run side by side, and may all end together."""
        if self._began is None or not model.steps or self._is_adaptive:
            return None
        counts = model.counts
        each = counts["replies_of_played"] / counts["played"] if counts["played"] else model.expected_replies
        replies = max(each * counts["unplayed"] - counts["replies_of_unplayed"], counts["unplayed"])
        worked = max(time.monotonic() - self._began - model.paused_seconds, 0)
        return math.ceil((replies + counts["pending"]) * worked / model.steps)


def _expected_replies(run: Run, trial: Trial, standing: Standing) -> float:
    has_data = not trial.task.private or trial.task.data
    return run.benchmark.estimate(trial)[0] if has_data and not standing.done else max(standing.replies, 1)


def _named(trial: Trial) -> Json:
    return {"trial_id": trial.id, "model": trial.model, "task": trial.task.id, "seed": trial.seed}


def write_progress(folder: Path, snapshot: Json) -> None:
    """It is not synced, and a failure is no reason to stop a sweep."""
    launch = {"machine": _machine(), "pid": os.getpid(), "created": psutil.Process().create_time()}
    with suppress(StoreError):
        replace_file(folder / PROGRESS, encode({"launch": launch, "progress": snapshot}).encode(), sync=False)


def launch_progress(folder: Path) -> Json | None:
    """What the latest launch said of itself. `running` is false if it has since died."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        left = decode((folder / PROGRESS).read_bytes())
        progress = left["progress"]
        return progress | {"running": progress["running"] and _is_alive(left["launch"], progress["time"])}
    return None


def is_running(said: Json | None) -> TypeGuard[Json]:
    return said is not None and said["running"]


def read_progress(folder: Path) -> Json:
    """A running launch's own word, which costs nothing. Otherwise it is counted from the transcripts."""
    said = launch_progress(folder)
    return said if is_running(said) else count_progress(Run(folder))


def count_progress(run: Run) -> Json:
    spending, said = run.spending(), launch_progress(run.path)
    progress = Progress(run, spending, {})
    for kind in ("models", "other_models"):
        for model in said[kind] if said else ():
            traffic = Traffic({}, model["retries"], model["last_failure"])
            progress.heard(model["model"], traffic, is_agent=kind == "models")
    return progress.snapshot(math.fsum(spending.values()), None)


def _machine() -> str:
    """Process ids mean the same to all who agree on this."""
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _is_alive(launch: Json, last_word: float) -> bool:
    # The lock would tell for certain, but trying it could turn away a launch that starts just then.
    recent = time.time() - last_word < SILENT_SECONDS
    if launch["machine"] != _machine():
        return recent
    try:
        process = psutil.Process(launch["pid"])
        same = recent or abs(process.create_time() - launch["created"]) < 2  # ids are used again
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
