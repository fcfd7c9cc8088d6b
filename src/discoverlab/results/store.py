"""The one writer of a run folder."""

import math
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import filelock
import yaml

from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import FailedCall, Reply
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.secret import encrypt, known_secrets, read_secret
from discoverlab.results.disk import append_lines, append_records, move_file, replace_file, writing
from discoverlab.results.encoding import encode
from discoverlab.results.events import Event, NotIsolated, paid_reply, to_json
from discoverlab.results.plan import FORMAT_VERSION, Plan
from discoverlab.results.rows import outcome
from discoverlab.results.run import CHECKS, MANIFEST, REDONE, SPEND, Attempt, Run, read_manifest
from discoverlab.results.transcript import last_check, sealed, whole_lines

_RESULTS = re.compile(r"(trials|scores)\.parquet|summary\.json|report\.html|leaderboard(_\d\d?)?\.json")


@dataclass(frozen=True)
class Entry:
    """An event, encoded where it arose: one that cannot be stored fails its own trial, and no other."""

    line: str
    cost_usd: float = 0.0
    unpriced: bool = False
    is_reply: bool = False
    fault: str | None = None
    """With the last two, what the progress shows of it."""

    @classmethod
    def of(cls, event: Event) -> "Entry":
        reply = paid_reply(event)
        fault: str | None = None
        cost = reply.cost_usd if reply else None if isinstance(event, NotIsolated) else 0.0
        if isinstance(event, FailedCall) and event.caller == "agent":
            fault = event.fault
        elif isinstance(event, Reply) and event.truncated:
            fault = "cut_off"
        return cls(encode(to_json(event)), cost or 0.0, cost is None, isinstance(event, Reply), fault)


def new_folder() -> Path:
    return Path("runs") / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(3)}"


@contextmanager
def locked(folder: Path, otherwise: str = "name another run_dir") -> Iterator[None]:
    """Keeps other writers out. The system frees the lock when its holder dies."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UserError(f"Another run is writing to {folder}; wait for it, or {otherwise}.") from None
    try:
        yield
    finally:
        lock.release()


class Store(Run):
    """A run folder under a plan. The caller holds its lock."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self.path = path
        self.plan = plan
        self.id = self._earlier_id() or secrets.token_hex(4)
        self._standings = {}
        self._checks: dict[str, int] = {}
        """The checksum of each transcript's last line."""

    def replan(self, plan: Plan) -> None:
        """Takes a plan that has grown, and forgets what was worked out from the last."""
        earlier = {id(trial) for trial in self.trials}
        self.plan = plan
        for name in ("task_prints", "unsealed", "_revealed", "other_transcripts"):
            vars(self).pop(name, None)
        for trial in plan.trials:
            if id(trial) not in earlier:
                self._standings.pop(trial.id, None)

    def as_stored(self) -> Run:
        """As others read it, which is without the data of private tasks."""
        run = Run(self.path)
        if self.plan.format != FORMAT_VERSION:
            run.plan = self.plan
        run._standings = self._standings
        return run

    def _earlier_id(self) -> str | None:
        if (self.path / MANIFEST).exists():
            return str(read_manifest(self.path)["id"])
        if others := [*self.path.glob("config.yaml"), *self._results()]:
            raise UserError(
                f"{self.path} is not a run folder, and its {others[0].name} would be lost; name a new one."
            )
        return None

    def write_plan(self, keep_results: bool = False) -> None:
        """A plan of an earlier format is the stored one, which the release that wrote it can still open."""
        if self.plan.format == FORMAT_VERSION:
            header = {"format_version": FORMAT_VERSION, "id": self.id, "discoverlab": version("discoverlab")}
            manifest = header | self.plan.to_json() | {"private_tasks": self._sealed()}
            replace_file(self.path / MANIFEST, encode(manifest).encode())
            config = yaml.safe_dump(self.config.as_written(), sort_keys=False, allow_unicode=True)
            replace_file(self.path / "config.yaml", config.encode())
        if not keep_results:
            self.remove_results()

    def remove_results(self) -> None:
        """Once they are out of date, they would pass for the run's own if it were killed."""
        with writing(self.path):
            for file in self._results():
                file.unlink(missing_ok=True)

    def _results(self) -> list[Path]:
        return sorted(file for file in self.path.glob("*") if _RESULTS.fullmatch(file.name))

    def _sealed(self) -> str | None:
        """Without a secret, private tasks can only have come from the user's files, and stay there."""
        data = [task.data if task.private else None for task in self.plan.tasks]
        if any(data) and known_secrets():
            return encrypt(encode(data).encode(), read_secret(), self.id)
        return self.plan.sealed

    def book_earlier_spend(self) -> float:
        """Books what only transcripts show, and returns the total. Call it while no call is under way."""
        self._book(self._unbooked())
        return math.fsum(self.booked().values())

    def append(self, entries: Sequence[tuple[Trial, Entry]]) -> None:
        """A trial has one writer at a time. The gateways have booked what its calls cost."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        by_trial = defaultdict(list)
        for trial, entry in entries:
            by_trial[trial.id].append(entry.line)
        trials = {trial.id: trial for trial, _ in entries}
        for trial in trials.values():
            path = self.transcript_path(trial)
            events = by_trial[trial.id]
            if (check := self._checks.pop(trial.id, None)) is None:
                check = last_check(earlier := whole_lines(path))
                events = events if earlier else [encode(self._header(trial)), *events]
            lines = []
            for event in events:
                line, check = sealed(event, now, check)
                lines.append(line)
            append_lines(path, b"".join(lines))
            self._checks[trial.id] = check

    def set_aside(self, trial: Trial) -> None:
        """Leaves the trial as if it had never started. Book the earlier spend first."""
        name = self.transcript_name(trial)
        attempts = self.attempts.setdefault(name, [])
        number = attempts[-1].number + 1 if attempts else 1
        ending = outcome(self.standing(trial).row)
        stem = f"{REDONE}/{name.removeprefix('transcripts/').removesuffix('.jsonl')}.{number}.{ending}"
        move_file(self.path / name, self.path / f"{stem}.jsonl")
        attempts.append(Attempt(number, ending, f"{stem}.jsonl"))
        self._checks.pop(trial.id, None)
        if (output := self.path / "programs" / f"{trial.id}.log").exists():
            move_file(output, self.path / f"{stem}.log")

    def _header(self, trial: Trial) -> Json:
        """It keeps a transcript readable after its trial has left the plan."""
        settings = self.plan.models[trial.model].model_dump(exclude_defaults=True)
        return {"event": "trial", **vars(trial), "task": trial.task.id, "settings": settings}

    def append_check(self, name: str, reply: Reply) -> None:
        self._book({CHECKS: reply.cost_usd or 0.0})
        append_records(self.path / CHECKS, [to_json(reply) | {"event": "check", "name": name}])

    def _book(self, costs: dict[str, float]) -> None:
        records = [{"file": name, "cost_usd": usd} for name, usd in costs.items() if usd]
        append_records(self.path / SPEND, records)
