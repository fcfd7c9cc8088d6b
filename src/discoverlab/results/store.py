"""The one writer of a run folder."""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import filelock
import yaml

from discoverlab.core.benchmark import Rows, Trial
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.results.disk import append_line, replace_file, writing
from discoverlab.results.encoding import encode, readable
from discoverlab.results.plan import Plan
from discoverlab.results.rows import FINAL, STATUSES
from discoverlab.results.run import CHECKS, FORMAT_VERSION, MANIFEST, Run, read_manifest


def new_folder() -> Path:
    return Path("runs") / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(3)}"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other writers out. The system frees the lock when its holder dies."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UserError(
                f"Another run is writing to {folder}; wait for it, or name another run_dir."
            ) from None
    try:
        yield
    finally:
        lock.release()


class Store(Run):
    """A run folder under a plan. The caller holds its lock."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self.path, self.plan = path, plan
        self.id = self._earlier_id() or secrets.token_hex(4)

    def _earlier_id(self) -> str | None:
        if not (self.path / MANIFEST).exists():
            if ours := [
                name for name in ("config.yaml", "summary.json", "report.html") if (self.path / name).exists()
            ]:
                raise UserError(
                    f"{self.path} is not a run folder, and its {ours[0]} would be lost; name a new one."
                )
            return None
        manifest = read_manifest(self.path)
        earlier = manifest["config"].get("benchmark", "discovery")
        if earlier != self.config.benchmark:
            raise UserError(f"{self.path} holds a run of the {earlier} benchmark; name another run_dir.")
        return manifest["id"]

    def write_plan(self) -> None:
        header = {"format_version": FORMAT_VERSION, "id": self.id, "discoverlab": version("discoverlab")}
        replace_file(self.path / MANIFEST, encode(header | self.plan.to_json()).encode())
        config = yaml.safe_dump(self.config.as_written(), sort_keys=False, allow_unicode=True)
        replace_file(self.path / "config.yaml", config.encode())
        # Tables of an earlier plan would pass for this one's if the run were killed.
        with writing(self.path):
            for name in (
                "trials.parquet",
                "scores.parquet",
                "summary.json",
                "report.html",
                "leaderboard.json",
            ):
                (self.path / name).unlink(missing_ok=True)

    def append(self, trial: Trial, event: Json) -> None:
        path = self.transcript_path(trial)
        if not path.exists():
            # The header keeps a transcript readable after its trial has left the plan.
            model = next(
                (m.model_dump(exclude_defaults=True) for m in self.config.models if m.name == trial.model),
                None,
            )
            append_line(path, {"event": "trial", **vars(trial), "task": trial.task.id, "settings": model})
        append_line(path, event | {"time": datetime.now(UTC).isoformat(timespec="milliseconds")})

    def append_check(self, event: Json) -> None:
        append_line(self.path / CHECKS, event)

    def write_tables(self, trials: Rows, scores: Rows) -> Json:
        """Writes both Parquet files and the summary, and returns the summary."""
        from discoverlab.results.tables import arrow_tables, parquet_bytes

        for name, table in zip(
            ("trials", "scores"), arrow_tables(self.benchmark, trials, scores), strict=True
        ):
            replace_file(self.path / f"{name}.parquet", parquet_bytes(table))
        counts = Counter(row["status"] for row in trials)
        summary = {
            "format_version": FORMAT_VERSION,
            "benchmark": self.config.benchmark,
            "complete": all(status in FINAL for status in counts),
            "trials": len(trials),
            "statuses": {status: counts[status] for status in STATUSES},
            "judge": self.config.judges[0].name,
            "thresholds": self.config.thresholds,
            "results": self.benchmark.summarize(trials, scores),
        }
        replace_file(self.path / "summary.json", readable(summary).encode())
        return summary
