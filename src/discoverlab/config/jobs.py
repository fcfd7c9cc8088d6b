"""The jobs of one command line, and what Hydra's own keys say of where and how they run."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode

from discoverlab.config.compose import Written, compose_job, key_of, split_jobs
from discoverlab.config.schema import SweepConfig
from discoverlab.core.digest import digest
from discoverlab.core.errors import UserError

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    written: Written
    overrides: list[str]
    """Each as it stands in a folder's name."""
    name: str
    """Of its folder within a multirun's: the overrides in which the jobs differ."""
    subdir: str | None
    """The user's own name for that folder."""

    @property
    def run_dir(self) -> Path | None:
        folder = self.written.keys.get("run_dir")
        return Path(str(folder)).expanduser() if folder else None


@dataclass(frozen=True)
class Launch:
    jobs: list[Job]
    multirun: bool
    launcher: dict[str, Any] | None
    hydra: dict[str, Any]
    remarks: list[str]


def read_launch(
    overrides: Sequence[str], multirun: bool, folders: Sequence[Path], config_name: str | None
) -> Launch:
    cache: dict[str, Any] = {}
    first = compose_job(split_jobs(overrides, True)[0], folders, config_name, 0, cache)
    multirun = multirun or first.hydra.get("mode") == RunMode.MULTIRUN
    if "sweeper._target_" in first.hydra:
        raise UserError(
            "A sweeper plug-in needs one number to optimise, and a sweep gives none; use -m alone."
        )
    params = first.hydra.get("sweeper.params", {}) if multirun else {}
    given = set(map(key_of, overrides))
    every = [*(f"{key}={values}" for key, values in params.items() if key_of(key) not in given), *overrides]
    split = split_jobs(every, multirun)
    shared = set.intersection(*map(set, split))
    folder_key = "sweep.dir" if multirun else "run.dir"
    jobs = []
    used = {"mode", "job.name", "output_subdir"}
    used |= {"sweep.subdir", "sweeper.params"} if multirun else set()
    for number, own in enumerate(split):
        composed = compose_job(own, folders, config_name, number, cache) if multirun else first
        written = composed.written
        folder = composed.hydra.get(folder_key)
        if folder and written.keys.get("run_dir") in (None, folder):
            written = replace(written, keys=written.keys | {"run_dir": folder})
            used = used | {folder_key}
        name = ",".join(sorted(_in_a_name(text) for text in own if text not in shared))
        subdir = composed.hydra.get("sweep.subdir") if multirun else None
        name = name if len(name) <= 200 else f"{name[:190]}-{digest(name)[:6]}"
        jobs.append(Job(written, [*map(_in_a_name, own)], name, subdir and str(subdir)))
    launcher = first.launcher if multirun else None
    unused = {key for key in first.hydra.keys() - used if not (launcher and key.startswith("launcher."))}
    remarks = sorted({_without_effect(key, folder_key) for key in unused})
    return Launch(jobs, multirun, launcher, first.hydra, remarks)


def _in_a_name(override: str) -> str:
    plain = re.sub(r"[][ '\"]", "", override.lstrip("+")).replace(",", "+")
    safe = re.sub(r"[^\w.=+@-]+", "_", plain)[:80]
    return safe if safe == plain else f"{safe}-{digest(plain)[:6]}"


def _without_effect(key: str, folder_key: str) -> str:
    group = key.partition(".")[0]
    if key == folder_key:
        return f"hydra.{key} is not used, as run_dir is set."
    if key == "run.dir":
        return "hydra.run.dir is not used in a multirun; set hydra.sweep.dir."
    if group in ("launcher", "sweep", "sweeper"):
        return f"hydra.{group} is used only in a multirun; add -m."
    return f"hydra.{key if group == 'job' else group} has no effect in discoverlab."


def run_by_launcher(
    launcher: dict[str, Any],
    folder: Path,
    job_name: str,
    run: Callable[[SweepConfig], T],
    configs: Sequence[SweepConfig],
) -> list[T | Exception]:
    """Hands the jobs to a plug-in such as submitit's, which keeps its own files in `folder`.

    They go resolved, so a job that waits in a queue is not changed by a later edit of a config file.
    """
    where = {"sweep": {"dir": str(folder), "subdir": "."}, "output_subdir": None}
    quiet = [{"override hydra/job_logging": "none"}, {"override hydra/launcher": "chosen"}]
    store = ConfigStore.instance()  # a launcher carries it to its jobs
    store.store("chosen", launcher, group="hydra/launcher")
    store.store("jobs", {"defaults": ["_self_", *quiet], "hydra": where, "job": 0})
    with hydra.initialize(None, job_name=job_name, version_base="1.3"):
        master = hydra.compose("jobs", return_hydra_config=True)
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(master))
        try:
            plugin = Plugins.instance().instantiate_launcher(
                context, lambda job: run(configs[job.job]), master
            )
            returns = plugin.launch([[f"job={number}"] for number in range(len(configs))], 0)
        except Exception as error:  # each plug-in has its own kinds
            raise UserError(
                f"The launcher failed, or lost a job: {' '.join(str(error).split()):.600} "
                f"What was finished is in {folder}; run again with that as hydra.sweep.dir to go on."
            ) from None
    results: list[T | Exception] = []
    for returned in returns:
        try:
            results.append(returned.return_value)
        except Exception as error:  # one job's failure must not hide the results of the others
            results.append(error)
    return results
