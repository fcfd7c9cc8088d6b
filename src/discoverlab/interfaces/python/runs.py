"""Runs sweeps, and reads their results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from discoverlab.config.compose import Written, compose
from discoverlab.config.folders import config_folders
from discoverlab.config.resolve import merged
from discoverlab.core.chat import Message
from discoverlab.core.episode import Json, conversation
from discoverlab.core.errors import UserError
from discoverlab.report.terminal import say
from discoverlab.results.published import open_run
from discoverlab.results.resuming import config_in
from discoverlab.results.run import Run
from discoverlab.results.tables import run_tables
from discoverlab.runtime import sweep


@dataclass(frozen=True)
class Results:
    """A run folder's results.

    Attributes:
        path: The folder.
        trials: One row for every planned trial, with its primary scoring.
        scores: One row for each scoring of a trial.
        summary: What summary.json holds.
    """

    path: Path
    trials: pa.Table
    scores: pa.Table
    summary: Json

    def messages(self, trial_id: str) -> list[Message]:
        """Reads one trial's conversation.

        Args:
            trial_id: A value of the `trial_id` column.

        Raises:
            UserError: There is no such trial, or its transcript is damaged.
        """
        run = Run(self.path)
        for trial in run.trials:
            if trial.id == trial_id:
                transcript = run.transcript(trial)
                if transcript.damage:
                    raise UserError(transcript.damage)
                return conversation(transcript.dialogue)
        raise UserError(
            f"There is no trial '{trial_id}' in {self.path}; give a value of the trial_id column."
        )


def load_run(path: str | Path) -> Results:
    """Reads a run folder, finished or not, from its transcripts. It changes nothing there.

    Args:
        path: A run folder that any release wrote, or a results folder.

    Returns:
        Its tables. A trial whose transcript is damaged has the status `error`, which names the line.

    Raises:
        UserError: It is not a run folder, or a later release wrote it.
    """
    run = open_run(path)
    rows = run.rows()
    return Results(run.path, *run_tables(run, *rows), run.summary(*rows))


def run_sweep(*overrides: str, config_dir: str | Path | None = None, **keys: Any) -> Results:
    """Runs or resumes a sweep, as `python -m launch` does.

        run_sweep("+sweep=demo", worlds=["gravity"], wandb={"mode": "disabled"})

    Args:
        *overrides: As on the command line.
        config_dir: A folder with your own sweep/, model/ and judge/ files.
        **keys: Any key of docs/configuration.md or of the benchmark. They win over the overrides.

    Returns:
        The results, also when trials failed or the budget ran out: see `summary["complete"]`.

    Raises:
        UserError: The config is not valid, a model fails the start-up check, or the folder cannot be written.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once what was finished is written.
    """
    folders = config_folders(config_dir)
    composed = compose(overrides, folders)
    packaged = {key: name for key, name in composed.packaged.items() if key not in keys}
    written = Written(merged(composed.keys, keys), packaged, folders)
    config = config_in(written.keys.get("run_dir"), written)
    if config.dry_run:
        raise UserError("A dry run has no results to return; use python -m launch for it.")
    result = sweep.run_sweep(config)
    if result.interrupted:
        raise KeyboardInterrupt
    for remark in filter(None, [result.incomplete, *result.remarks]):
        say(remark)
    assert result.path is not None
    return load_run(result.path)
