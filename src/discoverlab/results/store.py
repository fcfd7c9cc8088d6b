"""The one writer of a run folder."""

import secrets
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
from discoverlab.results.disk import append_lines, replace_file, writing
from discoverlab.results.encoding import encode, readable
from discoverlab.results.plan import Plan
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

    def append(self, trial: Trial, *events: Json) -> None:
        path, now = self.transcript_path(trial), datetime.now(UTC).isoformat(timespec="milliseconds")
        header = [] if path.exists() else [self._header(trial)]
        append_lines(path, [event | {"time": now} for event in (*header, *events)])

    def _header(self, trial: Trial) -> Json:
        """It keeps a transcript readable after its trial has left the plan."""
        model = next(model for model in self.config.models if model.name == trial.model)
        settings = model.model_dump(exclude_defaults=True)
        return {"event": "trial", **vars(trial), "task": trial.task.id, "settings": settings}

    def append_check(self, event: Json) -> None:
        append_lines(self.path / CHECKS, [event])

    def write_tables(self, trials: Rows, scores: Rows) -> None:
        """Writes both Parquet files and the summary."""
        from discoverlab.results.tables import arrow_tables, parquet_bytes

        for name, table in zip(
            ("trials", "scores"), arrow_tables(self.benchmark, trials, scores), strict=True
        ):
            replace_file(self.path / f"{name}.parquet", parquet_bytes(table))
        replace_file(self.path / "summary.json", readable(self.summary(trials, scores)).encode())
