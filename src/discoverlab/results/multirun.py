"""Gives each job of a multirun a folder: the one that holds its trials already, or else one of its name."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from discoverlab.config.jobs import Job
from discoverlab.config.schema import SweepConfig
from discoverlab.core.errors import UserError
from discoverlab.results import migrations
from discoverlab.results.disk import writing
from discoverlab.results.resuming import config_in, plan_in
from discoverlab.results.run import MANIFEST, MULTIRUN, Run


def place_jobs(jobs: Sequence[Job], default_root: Path) -> list[SweepConfig]:
    roots = [job.run_dir or default_root for job in jobs]
    folders: dict[int, Path] = {}
    for root in dict.fromkeys(roots):
        folders |= _folders({number: job for number, job in enumerate(jobs) if roots[number] == root}, root)
    configs = [config_in(folders[number], job.written) for number, job in enumerate(jobs)]
    for number, root in enumerate(roots):
        if folders[number] != root and not configs[number].dry_run:
            with writing(root):
                root.mkdir(parents=True, exist_ok=True)
                (root / MULTIRUN).touch()
    return configs


def _folders(jobs: dict[int, Job], root: Path) -> dict[int, Path]:
    chosen = {number: root / job.subdir for number, job in jobs.items() if job.subdir}
    if len(set(chosen.values())) < len(chosen):
        raise UserError(
            "hydra.sweep.subdir gives two jobs one folder; put what varies into it, or leave it out."
        )
    folders = chosen or _adopted(jobs, root)
    for number, job in jobs.items():
        if number not in folders:
            free = (each for each in _names(root, job.name, len(jobs)) if not (each / MANIFEST).exists())
            folders[number] = next(each for each in free if each not in folders.values())
    return folders


def _names(root: Path, name: str, jobs: int) -> Iterator[Path]:
    yield root / name if jobs > 1 else root
    yield from (root / f"{name if jobs > 1 else 'job'}~{n}" for n in itertools.count(2))


def _adopted(jobs: dict[int, Job], root: Path) -> dict[int, Path]:
    """A folder may be named from when other keys were swept. The best match chooses first."""
    stored = cache(Run)  # a damaged folder stops the launch, or its trials would be bought again
    named = sorted([*root.glob("*=*/"), *root.glob("job~*/")])
    matches = []
    for number, job in jobs.items():
        folders = [root / job.name, *migrations.numbered_folders(root, number), root, *named]
        for place, folder in enumerate(dict.fromkeys(folders)):
            if (folder / MANIFEST).exists() and (overlap := _overlap(job, stored(folder), root)):
                matches.append((-overlap, place, number, folder))
    adopted: dict[int, Path] = {}
    for _, _, number, folder in sorted(matches):
        if number not in adopted and folder not in adopted.values():
            adopted[number] = folder
    return adopted


def _overlap(job: Job, run: Run, root: Path) -> float:
    """The share of their trials that both have, and a little more if they score them alike."""
    name = "" if run.path == root else run.path.name.partition("~")[0]
    named_for = {part for part in name.split(",") if "=" in part}
    if name != job.name and not named_for <= set(job.overrides):
        return 0
    if run.plan.origin:
        config, trials = migrations.job_in(run.path, run.plan, job.written)
    else:
        config = config_in(run.path, job.written)
        trials = plan_in(run.path, config).trials
    planned = {trial.id for trial in trials}
    held = {trial.id for trial in run.trials}
    if planned.isdisjoint(held):
        return 0
    share = len(planned & held) / len(planned | held)
    return share + 1e-9 if _scoring(config) == _scoring(run.config) else share


def _scoring(config: SweepConfig) -> object:
    return [judge.name for judge in config.judges], config.thresholds
