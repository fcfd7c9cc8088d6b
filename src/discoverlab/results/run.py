"""Reads a run folder, finished or not, and changes nothing in it."""

import re
from collections import Counter
from pathlib import Path

from discoverlab.config.schema import SweepConfig
from discoverlab.core.benchmark import Benchmark, Rows, Trial
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.results.disk import read_lines
from discoverlab.results.encoding import decode
from discoverlab.results.plan import Plan
from discoverlab.results.rows import FINAL, STATUSES, score_rows, trial_row
from discoverlab.results.transcript import Transcript

FORMAT_VERSION = 1
MANIFEST = "run.json"
CHECKS = "checks.jsonl"


class Run:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        manifest = read_manifest(self.path)
        self.id: str = manifest["id"]
        self.plan = Plan.from_json(manifest)

    @property
    def config(self) -> SweepConfig:
        return self.plan.config

    @property
    def benchmark(self) -> Benchmark:
        return self.plan.benchmark

    @property
    def trials(self) -> list[Trial]:
        """Every planned trial. A private task comes without its data."""
        return self.plan.trials

    def transcript_path(self, trial: Trial) -> Path:
        model = f"{_safe(trial.model)}-{digest(trial.model)[:6]}"
        return self.path / "transcripts" / model / f"{_safe(trial.task.id)}-seed{trial.seed}-{trial.id}.jsonl"

    def transcript(self, trial: Trial) -> Transcript:
        return Transcript.read(self.transcript_path(trial))

    def rows(self) -> tuple[list[Json], list[Json]]:
        """The rows of trials.parquet and scores.parquet, from the transcripts."""
        trials, scores = [], []
        for trial in self.trials:
            transcript = self.transcript(trial)
            trials.append(trial_row(self.plan, trial, transcript))
            scores.extend(score_rows(self.plan, trial, transcript))
        return trials, scores

    def summary(self, trials: Rows, scores: Rows) -> Json:
        counts = Counter(row["status"] for row in trials)
        return {
            "format_version": FORMAT_VERSION,
            "benchmark": self.config.benchmark,
            "complete": all(status in FINAL for status in counts),
            "trials": len(trials),
            "statuses": {status: counts[status] for status in STATUSES},
            "judge": self.config.judges[0].name,
            "thresholds": self.config.thresholds,
            "results": self.benchmark.summarize(trials, scores),
        }

    def transcript_files(self) -> list[Path]:
        """Those of earlier plans too."""
        return sorted(self.path.glob("transcripts/*/*.jsonl"))

    def spent_usd(self) -> float:
        """All known costs ever paid for this folder, whether or not their trials are still planned."""
        paths = [self.path / CHECKS, *self.transcript_files()]
        return sum((event.get("cost_usd") or 0.0 for path in paths for event in read_lines(path)), 0.0)


def read_manifest(folder: Path) -> Json:
    path = folder / MANIFEST
    try:
        manifest = decode(path.read_bytes())
        version = int(manifest["format_version"])
    except OSError:
        raise UserError(f"{folder} is not a run folder; name one that holds {MANIFEST}.") from None
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged, or not ours; restore it, or name another folder.") from None
    if version > FORMAT_VERSION:
        raise UserError(f"{folder} has format {version}, and this release reads {FORMAT_VERSION}; upgrade.")
    return manifest


def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip(".")[:60]
