"""Gives each job of a multirun a folder: the one that holds its trials already, or else one of its name."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from discoverlab.config.jobs import Job
from discoverlab.config.schema import SweepConfig
from discoverlab.core.errors import UserError
from discoverlab.results.disk import writing
from discoverlab.results.run import MANIFEST, MULTIRUN, Run
from discoverlab.results.store import plan_in


def place_jobs(jobs: Sequence[Job], default_root: Path) -> list[SweepConfig]:
    by_root: dict[Path, dict[int, Job]] = defaultdict(dict)
    for number, job in enumerate(jobs):
        by_root[Path(job.config.run_dir or default_root).expanduser()][number] = job
    folders: dict[int, Path] = {}
    for root, own in by_root.items():
        chosen = {number: root / job.subdir for number, job in own.items() if job.subdir}
        if len(set(chosen.values())) < len(chosen):
            raise UserError(
                "hydra.sweep.subdir gives two jobs one folder; put what varies into it, or leave it out."
            )
        folders |= chosen or _adopted(own, root)
        for number, job in own.items():
            if number not in folders:
                free = (each for each in _names(root, job.name, len(own)) if not (each / MANIFEST).exists())
                folders[number] = next(each for each in free if each not in folders.values())
        if any(folders[number] != root and not job.config.dry_run for number, job in own.items()):
            with writing(root):
                root.mkdir(parents=True, exist_ok=True)
                (root / MULTIRUN).touch()
    return [job.config.model_copy(update={"run_dir": str(folders[n])}) for n, job in enumerate(jobs)]


def _names(root: Path, name: str, jobs: int) -> Iterator[Path]:
    """A folder of other trials is left alone, as a new plan there would hide them."""
    yield root / name if jobs > 1 else root
    yield from (root / (f"{name}~{n}" if name and jobs > 1 else str(n)) for n in itertools.count(2))


def _adopted(jobs: dict[int, Job], root: Path) -> dict[int, Path]:
    """A folder may be numbered, or named from when other keys were swept. The best match chooses first."""
    inner = [file.parent for file in sorted(root.glob(f"*/{MANIFEST}"))]
    matches = []
    for folder in [root, *(each for each in inner if each.name.isdecimal() or "=" in each.name)]:
        name = "" if folder == root else folder.name.partition("~")[0]
        named_for = {part for part in name.split(",") if "=" in part}
        fitting = {n: job for n, job in jobs.items() if job.name == name or named_for <= set(job.overrides)}
        if not fitting or not (folder / MANIFEST).exists():
            continue
        run = Run(folder)  # a damaged one stops the launch, or its trials would be bought again
        stored = {trial.id for trial in run.trials}
        for number, job in fitting.items():
            plan = plan_in(folder, job.config)
            planned = {trial.id for trial in plan.trials}
            likeness = name == job.name, _scoring(plan.config) == _scoring(run.config), name == str(number)
            if overlap := len(planned & stored) / len(planned | stored):
                matches.append(((overlap, *likeness), number, folder))
    adopted: dict[int, Path] = {}
    for _, number, folder in sorted(matches, key=lambda match: match[0], reverse=True):
        if number not in adopted and folder not in adopted.values():
            adopted[number] = folder
    return adopted


def _scoring(config: SweepConfig) -> object:
    return [judge.name for judge in config.judges], config.thresholds
