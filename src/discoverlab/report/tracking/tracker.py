"""The driver's side of W&B.

W&B runs in a process of its own, so that its hangs, output and global settings never touch a sweep.
That process ends when its input closes, which it does however the driver dies.
"""

import math
import os
import pickle
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Self

import psutil

from discoverlab.config.resolve import with_wandb_variables
from discoverlab.config.schema import Wandb
from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.report.terminal import say
from discoverlab.report.tracking.records import Records
from discoverlab.results.run import Run
from discoverlab.results.store import locked

CONNECT_SECONDS = 20
FINISH_SECONDS = 300
ABORT_SECONDS = 10
SPEND_SECONDS = 15


class Tracker:
    def __init__(self, run: Run, target: Wandb) -> None:
        self._run = run
        self._target = target
        self._folder = (run.path / "wandb").resolve()
        self._queue: SimpleQueue[tuple[str, Any] | None] = SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._feed, self._relay)]
        self._patience, self.gave_up = ABORT_SECONDS, False
        self._spend = 0.0, -math.inf

    def __enter__(self) -> Self:
        if self._target.mode == "disabled":
            return self
        try:
            self._records = Records(self._run)
            openings = self._records.openings(self._target)
            self._send("start", self._folder, self._target, CONNECT_SECONDS, openings)
            self._process = self._spawn()
        except OSError as error:
            self._give_up(f"could not start ({error.strerror})")
            return self
        for thread in self._threads:
            thread.start()
        return self

    def trial_finished(self, row: Json, spent_usd: float | None) -> None:
        if self._process:
            run_id = self._records.record(row)
            self._send("log", run_id, self._records.metrics(run_id) | {"spend/sweep_usd": spent_usd})

    def spent(self, usd: float) -> None:
        """May be called often. A trial can take an hour, and its spend should show before it ends."""
        logged_usd, logged_at = self._spend
        if self._process and usd != logged_usd and time.monotonic() > logged_at + SPEND_SECONDS:
            self._spend = usd, time.monotonic()
            self._send("spend", usd)

    def finish(self, trials: Rows, scores: Rows, include_private: bool = False) -> None:
        if self._process:
            include_private |= self._run.config.report.include_private
            self._send("results", self._records.results(trials, scores, include_private))
            self._patience = FINISH_SECONDS

    def __exit__(self, *_: object) -> None:
        if self._process is None:
            return
        self._queue.put(None)
        try:
            if self._process.wait(self._patience):
                self._give_up(f"failed (see {self._folder / 'tracker.log'})")
        except subprocess.TimeoutExpired:
            self._give_up("did not finish in time")
        finally:
            if self._process.poll() is None:
                _kill_with_children(self._process)
        for thread in self._threads:
            thread.join()

    def _send(self, method: str, *arguments: object) -> None:
        """Has the process call this method of its `Session`."""
        self._queue.put((method, arguments))

    def _spawn(self) -> subprocess.Popen[bytes]:
        self._folder.mkdir(exist_ok=True)
        # A user's variables for one run would make all of ours the same run.
        single = ("WANDB_RUN_ID", "WANDB_NAME", "WANDB_RESUME", "WANDB_SWEEP_ID", "WANDB_SERVICE")
        environment = {name: value for name, value in os.environ.items() if name not in single} | {
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_SILENT": "true",
            "WANDB_DIR": str(self._folder.parent),
            "WANDB_DATA_DIR": str(self._folder / "data"),
            "WANDB_CACHE_DIR": str(self._folder / "cache"),
            "OPENBLAS_NUM_THREADS": "1",
        }
        if "WANDB_RUN_ID" in os.environ:
            say("Warning: WANDB_RUN_ID is not used, as each model and condition is a W&B run of its own.")
        if self._target.mode != "auto":
            environment["WANDB_MODE"] = self._target.mode
        with (self._folder / "tracker.log").open("wb") as log:
            return subprocess.Popen(
                # Without -P, a folder named wandb in the working directory would hide the library.
                [sys.executable, "-P", "-m", "discoverlab.report.tracking.session"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the driver
            )

    def _feed(self) -> None:
        assert self._process and self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while message := self._queue.get():
                pickle.dump(message, pipe)
                pipe.flush()

    def _relay(self) -> None:
        assert self._process and self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                say(line.decode(errors="replace").rstrip())

    def _give_up(self, cause: str) -> None:
        self.gave_up = True
        say(
            f"Warning: W&B {cause}. No result is lost; "
            f"send them later with `discoverlab report {shlex.quote(str(self._run.path))} --wandb online`."
        )


def send_run(run: Run, mode: str, include_private: bool) -> None:
    """Builds a run folder's W&B runs again, from its transcripts."""
    # The folder's settings are older than the variables that are set now.
    target = Wandb(**run.config.wandb.model_dump() | with_wandb_variables({"mode": mode}))
    with locked(run.path), Tracker(run, target) as tracker:
        tracker.finish(*run.rows(), include_private)


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            child.kill()
    process.kill()
    process.wait()
