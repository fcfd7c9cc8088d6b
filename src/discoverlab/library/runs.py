"""Runs sweeps, and reads their results."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from discoverlab.config.compose import compose, split_jobs
from discoverlab.config.folders import config_folders
from discoverlab.config.resolve import resolve
from discoverlab.core.chat import Message
from discoverlab.core.episode import Json, conversation
from discoverlab.core.errors import UserError
from discoverlab.report.terminal import say
from discoverlab.results.run import Run
from discoverlab.results.tables import arrow_tables
from discoverlab.runtime import sweep


@dataclass(frozen=True)
class Results:
    """A run folder's results."""

    path: Path
    trials: pa.Table
    """One row for every planned trial, with its primary scoring."""
    scores: pa.Table
    """One row for each scoring of a trial."""
    summary: Json
    """What summary.json holds."""

    def messages(self, trial_id: str) -> list[Message]:
        """One trial's conversation."""
        run = Run(self.path)
        for trial in run.trials:
            if trial.id == trial_id:
                return conversation(run.transcript(trial).dialogue)
        raise UserError(
            f"There is no trial '{trial_id}' in {self.path}; give a value of the trial_id column."
        )


def load_run(path: str | Path) -> Results:
    """Reads a run folder, finished or not, from its transcripts. It changes nothing there."""
    run = Run(path)
    rows = run.rows()
    return Results(run.path, *arrow_tables(run.benchmark, *rows), run.summary(*rows))


def run_sweep(*overrides: str, config_dir: str | Path | None = None, **keys: Any) -> Results:
    """Runs or resumes a sweep. It takes the command line's overrides, and config keys, which win over them.

    run_sweep("+sweep=demo", worlds=["gravity"], wandb={"mode": "disabled"})
    """
    folders = config_folders(config_dir)
    [given] = split_jobs(overrides, multirun=False)
    config = resolve(_merged(compose(given, folders), keys), folders)
    if config.dry_run:
        raise UserError("A dry run has no results to return; use python -m launch for it.")
    outcome = sweep.run_sweep(config)
    if outcome.interrupted:
        raise KeyboardInterrupt
    for remark in outcome.remarks:
        say(remark)
    assert outcome.path is not None
    return load_run(outcome.path)


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, Mapping) and isinstance(over, Mapping):
        return {**base, **{key: _merged(base.get(key), value) for key, value in over.items()}}
    if isinstance(over, list | tuple):
        return [_merged(None, item) for item in over]
    return str(over) if isinstance(over, Path) else over
