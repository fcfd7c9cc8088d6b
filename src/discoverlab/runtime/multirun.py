"""Gives each job of a multirun a folder: the one that holds its trials already, or else one of its name."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from discoverlab.config.jobs import Job
from discoverlab.config.schema import SweepConfig
from discoverlab.core.errors import UserError
from discoverlab.results.run import MANIFEST, Run
from discoverlab.runtime.sweep import plan_in


def place_jobs(jobs: Sequence[Job], default_root: Path) -> list[SweepConfig]:
    by_root: dict[Path, dict[int, Job]] = defaultdict(dict)
    for number, job in enumerate(jobs):
        by_root[Path(job.config.run_dir or default_root).expanduser()][number] = job
    folders: dict[int, Path] = {}
    for root, own in by_root.items():
        # A job with a root to itself needs no name in it.
        named = {n: root / (job.subdir or (job.name if len(own) > 1 else "")) for n, job in own.items()}
        taken = {folder for folder in named.values() if folder != root and (folder / MANIFEST).exists()}
        homeless = {n: job for n, job in own.items() if named[n] not in taken}
        earlier = [file.parent for file in (*root.glob(MANIFEST), *sorted(root.glob(f"*/{MANIFEST}")))]
        folders |= named | _adopted(homeless, root, [each for each in earlier if each not in taken])
    if len(set(folders.values())) < len(jobs) and any(job.subdir for job in jobs):
        raise UserError(
            "hydra.sweep.subdir gives two jobs one folder; put what varies into it, or leave it out."
        )
    return [job.config.model_copy(update={"run_dir": str(folders[n])}) for n, job in enumerate(jobs)]


def _adopted(jobs: dict[int, Job], root: Path, earlier: list[Path]) -> dict[int, Path]:
    """A folder may be numbered, or named from when fewer keys were swept. The best match chooses first."""
    matches = []
    for folder in earlier if jobs else ():
        run = Run(folder)
        stored = {trial.id for trial in run.trials}
        named_for = {part for part in folder.name.split(",") if "=" in part and folder != root}
        for number, job in jobs.items():
            if not named_for <= set(job.overrides):
                continue
            with suppress(UserError):  # it is raised again when the job runs
                plan = plan_in(folder, job.config)
                planned = {trial.id for trial in plan.trials}
                scored_alike = _scoring(plan.config) == _scoring(run.config)
                if overlap := len(planned & stored) / len(planned | stored):
                    matches.append(((overlap, scored_alike, folder.name == str(number)), number, folder))
    adopted: dict[int, Path] = {}
    for _, number, folder in sorted(matches, key=lambda match: match[0], reverse=True):
        if number not in adopted and folder not in adopted.values():
            adopted[number] = folder
    return adopted


def _scoring(config: SweepConfig) -> object:
    return [judge.name for judge in config.judges], config.thresholds
