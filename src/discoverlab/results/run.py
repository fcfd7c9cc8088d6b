"""Reads a run folder, finished or not, and changes nothing in it."""

import math
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from discoverlab.config.schema import SweepConfig
from discoverlab.core.benchmark import Benchmark, Rows, Task, Trial
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json, Turn
from discoverlab.core.errors import UserError
from discoverlab.core.secret import SECRET_VARIABLE, decrypt, known_secrets, secret_file
from discoverlab.results import migrations
from discoverlab.results.disk import read_costs, stamp
from discoverlab.results.encoding import decode
from discoverlab.results.plan import FORMAT_VERSION, Plan
from discoverlab.results.rows import Standing, standing
from discoverlab.results.tally import tally
from discoverlab.results.transcript import Transcript

MULTIRUN = ".multirun"
"""Marks the folder that holds those of a multirun's jobs."""
MANIFEST = "run.json"
RESULTS = "results.json"
"""Takes the place of the manifest in a results folder."""
CHECKS = "checks.jsonl"
SPEND = "spend.jsonl"
REDONE = "redone"
DAMAGE_NAMED = 20
_ATTEMPT = re.compile(r"(.+)\.(\d+)\.([a-z_]+)\.jsonl")


@dataclass(frozen=True, order=True)
class Attempt:
    """A transcript that `redo` set aside. Its name says all this, so that one rename records it."""

    number: int
    outcome: str
    name: str
    """Its path in the run folder."""


class Run:
    published = False
    """It is read from a results folder, which holds no transcripts and no task's data."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        manifest = read_manifest(self.path)
        self.id: str = manifest["id"]
        self.release: str | None = manifest.get("discoverlab")
        self.plan = Plan.from_json(manifest)
        self._standings: dict[str, tuple[object, Standing]] = {}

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

    @cached_property
    def model_identities(self) -> dict[str, str]:
        return {name: model.identity for name, model in self.plan.models.items()}

    @cached_property
    def task_prints(self) -> dict[str, str]:
        return {task.id: fingerprint(task) for task in self.plan.tasks}

    @property
    def withheld(self) -> set[str]:
        """The ids of the trials whose words stay in their transcripts."""
        return set() if self.config.report.include_private else self.plan.private_trials

    @cached_property
    def unsealed(self) -> Plan:
        """The plan with the data of its private tasks. It takes the secret that the run began with."""
        if self.plan.sealed is None:
            return self.plan
        opened = [decrypt(self.plan.sealed, secret, self.id) for secret in known_secrets()]
        if not opened or opened[0] is None:
            cause = "another secret" if opened else "a secret, and none is set"
            fix = f"set {SECRET_VARIABLE} to the one that it began with, or name another folder"
            if any(opened):
                fix = f"unset {SECRET_VARIABLE}, and the right one in {secret_file()} is used"
            raise UserError(f"The private tasks of {self.path} were made from {cause}; {fix}.")
        pairs = zip(self.plan.tasks, decode(opened[0]), strict=True)
        return self.plan.with_tasks(
            [replace(task, data=data) if task.private else task for task, data in pairs]
        )

    def revealed(self, trial: Trial) -> Trial:
        """With its task's data, if the secret is at hand."""
        return self._revealed.get(trial.id, trial)

    @cached_property
    def _revealed(self) -> dict[str, Trial]:
        try:
            return {trial.id: trial for trial in self.unsealed.trials if trial.task.private}
        except UserError:
            return {}

    def require_same_rules(self, to_play: bool) -> None:
        """Refuses a folder of an earlier release that this one would score, or play, otherwise."""
        migrations.require_same_rules(self.path, self.plan, self._opening if to_play else None)

    def _opening(self, trial: Trial) -> Turn | None:
        return next((entry for entry in self.transcript(trial).dialogue if isinstance(entry, Turn)), None)

    def find_trial(self, given: str) -> Trial:
        """By its id, or by a start of it that no other has."""
        found = [trial for trial in self.trials if given.strip() and trial.id.startswith(given.strip())]
        if len(found) != 1:
            raise UserError(
                f"{len(found) or 'No'} trials in {self.path} have an id that starts with '{given:.60}'; give "
                "one from the report, from `discoverlab status` or from the trial_id column."
            )
        return found[0]

    def transcript_path(self, trial: Trial) -> Path:
        return self.path / self.transcript_name(trial)

    def transcript_name(self, trial: Trial) -> str:
        model = self.plan.earlier_models.get(trial.model)
        folder = _folder(model.name if model else trial.model)
        return f"transcripts/{folder}/{_safe(trial.task.id)}-seed{trial.seed}-{trial.id}.jsonl"

    def transcript(self, trial: Trial) -> Transcript:
        return Transcript.read(self.transcript_path(trial))

    def standing(self, trial: Trial) -> Standing:
        """A transcript is read again only if it has changed."""
        name = self.transcript_name(trial)
        now = stamp(f"{self.path}/{name}")
        known = self._standings.get(trial.id)
        if known is None or known[0] != now:
            earlier = [attempt.outcome for attempt in self.attempts.get(name, ())]
            known = now, standing(self.plan, trial, self.transcript(trial), earlier)
            self._standings[trial.id] = known
        return known[1]

    @cached_property
    def attempts(self) -> dict[str, list[Attempt]]:
        """Those that were set aside, oldest first, by the name that their transcript had."""
        found = defaultdict(list)
        for file in self.path.glob(f"{REDONE}/*/*.jsonl"):
            if parts := _ATTEMPT.fullmatch(file.name):
                attempt = Attempt(int(parts[2]), parts[3], f"{REDONE}/{file.parent.name}/{file.name}")
                found[f"transcripts/{file.parent.name}/{parts[1]}.jsonl"].append(attempt)
        return {name: sorted(attempts) for name, attempts in found.items()}

    def rows(self) -> tuple[list[Json], list[Json]]:
        """The rows of trials.parquet and scores.parquet, from the transcripts."""
        standings = [self.standing(trial) for trial in self.trials]
        return [each.row for each in standings], [score for each in standings for score in each.scores]

    def damage(self) -> list[str]:
        """What is wrong with the transcripts that were read."""
        found = [known.damage for _, known in self._standings.values() if known.damage]
        if len(found) <= DAMAGE_NAMED:
            return found
        more = f"{len(found) - DAMAGE_NAMED:,} more transcripts are damaged; the error column names them."
        return [*found[:DAMAGE_NAMED], more]

    def summary(self, trials: Rows, scores: Rows) -> Json:
        total = tally(trials)
        return {
            "format_version": self.plan.format,
            "benchmark": self.config.benchmark,
            "complete": total.complete,
            "trials": total.trials,
            "statuses": total.statuses,
            "redone": sum(row["redone"] > 0 for row in trials),
            "judge": self.config.judges[0].name,
            "thresholds": self.config.thresholds,
            "results": self.benchmark.summarize(trials, scores),
        }

    @cached_property
    def other_transcripts(self) -> list[str]:
        """The names of those that belong to earlier plans."""
        folders = self.path.glob("transcripts/*/")
        found = {
            f"transcripts/{folder.name}/{file.name}" for folder in folders for file in folder.glob("*.jsonl")
        }
        return sorted(found - set(map(self.transcript_name, self.trials)))

    def spent_usd(self) -> float:
        """All known costs ever paid for this folder, even if their trials or transcripts are gone."""
        return math.fsum(self.spending().values())

    def spending(self) -> dict[str, float]:
        """The same by transcript, with what its earlier attempts cost."""
        spending = self.booked()
        for name, usd in self._unbooked().items():
            spending[name] += usd
        return spending

    def booked(self) -> dict[str, float]:
        booked: dict[str, float] = defaultdict(float)
        for name, usd in read_costs(self.path / SPEND):
            booked[name] += usd
        return booked

    def _unbooked(self) -> dict[str, float]:
        """The costs that only a transcript or a check shows."""
        shown = {self.transcript_name(trial): self.standing(trial).spent_usd for trial in self.trials}
        shown |= {name: Transcript.read(self.path / name).spent_usd for name in self.other_transcripts}
        for name, attempts in self.attempts.items():
            earlier = (Transcript.read(self.path / attempt.name).spent_usd for attempt in attempts)
            shown[name] = shown.get(name, 0.0) + sum(earlier)
        shown[CHECKS] = sum(usd for _, usd in read_costs(self.path / CHECKS))
        booked = self.booked()
        return {name: usd - booked[name] for name, usd in shown.items() if usd > booked[name] + 1e-9}


def fingerprint(task: Task) -> str:
    """It tells two versions of one task apart."""
    return digest(task.data)[:6]


def resuming_override(folder: Path) -> str:
    """What to add to the command that made this folder, as a shell and Hydra take it."""
    path = str(folder.parent if (folder.parent / MULTIRUN).exists() else folder)
    return f"run_dir={path}" if re.fullmatch(r"[\w./+@-]+", path) else shlex.quote(f'run_dir="{path}"')


def read_manifest(folder: Path) -> Json:
    path = folder / MANIFEST
    try:
        manifest = decode(path.read_bytes())
        version = int(manifest["format_version"])
    except OSError:
        if (folder / RESULTS).exists():
            raise UserError(
                f"{folder} is a results folder, which only report and load_run take; name the run's own."
            ) from None
        raise UserError(f"{folder} is not a run folder; name one that holds {MANIFEST}.") from None
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged, or not ours; restore it, or name another folder.") from None
    if version > FORMAT_VERSION:
        raise UserError(f"{folder} has format {version}, and this release reads {FORMAT_VERSION}; upgrade.")
    return migrations.current_manifest(folder, manifest)


@lru_cache
def _folder(model: str) -> str:
    return f"{_safe(model)}-{digest(model)[:6]}"


@lru_cache(maxsize=2**16)
def _safe(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip(".")[:60]
