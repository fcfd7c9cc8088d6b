"""The process that talks to W&B. It reads the driver's messages, and prints lines for the user."""

import os
import pickle
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal

import wandb
from wandb.sdk.lib import wbauth

from discoverlab.config.schema import Wandb
from discoverlab.core.episode import Json
from discoverlab.report.tracking.media import artifact, run_media, view_media
from discoverlab.report.tracking.records import Opening, Results

UPLOAD_SECONDS = 60
_DELETED = "previously created and deleted"

# Nothing about the machine, its environment, its code or its console is recorded.
_SETTINGS: Json = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "host": "discoverlab",
    "program": "discoverlab",
    "save_code": False,
    "symlink": False,
    "use_dot_wandb": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "finish_timeout": UPLOAD_SECONDS,
    "finish_timeout_raises": True,
}


class Session:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._runs: dict[str, Any] = {}
        self._online = False
        self._results: Results | None = None

    @property
    def _first(self) -> Any:
        """The run that carries what belongs to the whole sweep."""
        return next(iter(self._runs.values()))

    def start(self, folder: Path, target: Wandb, timeout: float, openings: list[Opening]) -> None:
        self._folder = folder
        self._target = target
        self._timeout = timeout
        self._group = openings[0].group
        _drop_unsent(folder, openings)
        if target.mode != "offline":
            self._open_online(openings)
        if not self._online:
            for opening in openings:
                self._open(opening)

    def _open_online(self, openings: list[Opening]) -> None:
        earlier = set(self._folder.glob("run-*"))
        try:
            self._online = _logged_in()
            if self._online:
                for opening in openings:
                    self._open(opening)
                self._tell(f"W&B: {self._runs[openings[0].run_id].project_url}")
            elif self._target.mode == "online":
                self._warn("has no login (run `wandb login`)")
        except Exception as error:  # its client raises many kinds, and offline is the answer to all
            self._online = False
            cause = (
                str(error).splitlines()[0].partition(". ")[0][:160] if str(error) else type(error).__name__
            )
            self._warn(f"is unreachable or refused the run ({cause})")
            with suppress(TimeoutError):
                wandb.teardown()  # frees the runs' ids
            for path in set(self._folder.glob("run-*")) - earlier:
                shutil.rmtree(path, ignore_errors=True)

    def _open(self, opening: Opening) -> None:
        earlier = any(self._folder.glob(f"*run-*-{opening.run_id}*"))
        run = self._resume(opening) if self._online else self._init(opening, opening.run_id, None)
        earlier = run.resumed if self._online else earlier
        self._runs[opening.run_id] = run
        for metrics in opening.history[-1:] if earlier else opening.history:
            run.log(metrics)

    def _resume(self, opening: Opening) -> Any:
        """W&B never takes the id of a deleted run again, so such a run goes on under a new one."""
        sent = sorted(self._folder.glob(f"run-*-{opening.run_id}*"))
        run_id = sent[-1].name.split("-", 2)[2] if sent else opening.run_id
        try:
            # "must" fails at once if the run is gone, where "allow" tries until its time-out.
            return self._init(opening, run_id, "must" if sent else "allow")
        except wandb.Error as error:
            failed = sorted(set(self._folder.glob(f"run-*-{run_id}")) - set(sent))
            logs = [
                log.read_text(errors="replace") for path in failed for log in path.glob("logs/*internal.log")
            ]
            if not (sent and isinstance(error, wandb.errors.UsageError)) and _DELETED not in f"{error}{logs}":
                raise
        for path in failed:
            shutil.rmtree(path, ignore_errors=True)
        self._tell(f"W&B no longer has the run '{opening.name}', so it is sent again as a new one.")
        return self._init(opening, f"{opening.run_id}-{int(time.time())}", "allow")

    def _init(self, opening: Opening, run_id: str, resume: Literal["must", "allow"] | None) -> Any:
        return wandb.init(
            dir=self._folder.parent,
            project=self._target.project,
            entity=self._target.entity,
            id=run_id,
            tags=self._target.tags or None,
            name=opening.name,
            group=opening.group,
            config=opening.config,
            allow_val_change=True,
            mode="online" if self._online else "offline",
            resume=resume,
            reinit="create_new",
            settings=wandb.Settings(**_SETTINGS, init_timeout=self._timeout if self._online else 120),
        )

    def log(self, run_id: str, metrics: Json) -> None:
        self._runs[run_id].log(metrics)

    def spend(self, usd: float) -> None:
        self._first.log({"spend/sweep_usd": usd})

    def results(self, results: Results) -> None:
        for run_id, own in results.runs.items():
            self._runs[run_id].log(own.metrics | run_media(own))
            self._runs[run_id].summary.update(own.summary)
        self._first.log(view_media(results.views))
        self._first.log_artifact(artifact(results.sweep_id, results.files))
        self._results = results

    def close(self) -> None:
        if self._online and self._results:
            self._save_dashboard(self._results)
        try:
            for run in self._runs.values():
                run.finish(exit_code=0 if self._results else 1)
        except TimeoutError:
            self._warn("did not take everything in time")
            # The other runs would each wait as long. Their records are on disk, and wandb-core ends with us.
            raise SystemExit(0) from None
        wandb.teardown()

    def _save_dashboard(self, results: Results) -> None:
        from discoverlab.report.tracking.dashboard import save_dashboard

        try:
            url = save_dashboard(self._folder, self._first.entity, self._first.project, self._group, results)
            self._tell(f"W&B dashboard: {url}")
        except Exception as error:  # its client raises many kinds, and none should cost the runs
            self._tell(
                f"Warning: W&B did not save the dashboard ({type(error).__name__}); the runs are whole."
            )

    def _warn(self, cause: str) -> None:
        run_dir = shlex.quote(str(self._folder.parent))
        self._tell(
            f"Warning: W&B {cause}, so its records stay in {self._folder}. No result is lost; "
            f"send them later with `discoverlab report {run_dir} --wandb online`."
        )


def _drop_unsent(folder: Path, openings: list[Opening]) -> None:
    """Offline W&B cannot resume, so a record that was never sent is written again from the store."""
    for opening in openings:
        for path in folder.glob(f"offline-run-*-{opening.run_id}"):
            if not any(path.glob("*.synced")):
                shutil.rmtree(path)
    if not any(folder.glob("*run-*")):
        shutil.rmtree(folder / "data", ignore_errors=True)


def _logged_in() -> bool:
    """Reads the environment and W&B's own files, and asks no server."""
    settings = wandb.setup().settings
    if settings.mode in ("offline", "dryrun", "disabled"):
        return False
    return wbauth.authenticate_session(host=settings.base_url, source="discoverlab", prompt=False) is not None


def main() -> None:
    # Only our own lines may reach the user, so whatever W&B prints goes to the log.
    to_user = os.dup(1)
    os.dup2(2, 1)
    os.nice(5)

    def tell(line: str) -> None:
        with suppress(OSError):  # the driver may be dead
            os.write(to_user, f"{line}\n".encode(errors="replace"))

    with closing(Session(tell)) as session:
        while True:
            try:
                method, arguments = pickle.load(sys.stdin.buffer)
            except (EOFError, pickle.UnpicklingError):
                break
            getattr(session, method)(*arguments)


if __name__ == "__main__":
    main()
