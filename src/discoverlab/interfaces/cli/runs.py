"""The commands that write a run folder's trials."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from discoverlab.core.errors import UserError
from discoverlab.interfaces.cli.exits import conclude
from discoverlab.report.terminal import say


def redo(
    run_dir: Path,
    model: Annotated[list[str] | None, typer.Option(help="A model's name.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="A world's or a scenario's id.")] = None,
    status: Annotated[
        list[str] | None,
        typer.Option(help="scored (or only passed, or failed), no_answer, error, judge_error or pending."),
    ] = None,
    trial: Annotated[list[str] | None, typer.Option(help="A trial's id.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every trial of the run.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them, and change nothing.")] = False,
) -> None:
    """Set trials aside, so that the next launch plays them anew. Their transcripts and spend are kept.

    Each option may be repeated. A trial must fit all that are given.
    """
    from discoverlab.report.text import one_line
    from discoverlab.results.choice import Choice
    from discoverlab.results.rows import outcome
    from discoverlab.results.run import REDONE, resuming_override
    from discoverlab.runtime import redoing

    if every == bool(model or task or status or trial):
        raise UserError("Choose the trials with --model, --task, --status or --trial, or else give --all.")
    run_dir = run_dir.expanduser()
    rows = redoing.redo(run_dir, Choice(model or (), task or (), status or (), trial or ()), dry_run)
    if not rows:
        print("No trial that has started fits that choice, so nothing was set aside.")
        return
    for row in rows if dry_run else ():
        print(
            one_line(f"{row['trial_id']}  {row['model']}, {row['task']}, seed {row['seed']}: {outcome(row)}")
        )
    counts = ", ".join(f"{count} {name}" for name, count in Counter(map(outcome, rows)).most_common())
    print(f"{'Would set' if dry_run else 'Set'} aside {len(rows):,} trial(s): {counts}.")
    if not dry_run:
        say(
            f"Their transcripts are in {run_dir / REDONE}. To play them anew, run the same command as before "
            f"with {resuming_override(run_dir)}"
        )


def rescore(
    run_dir: Path,
    overrides: Annotated[
        list[str] | None, typer.Argument(help="As for a sweep, such as 'judges=[gpt-5.5]' or budget.usd=50.")
    ] = None,
    judge: Annotated[
        list[str] | None, typer.Option(help="A judge; the first becomes the primary one.")
    ] = None,
    threshold: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, such as norm_mse=0.01.")] = None,
    config_dir: Annotated[
        Path | None, typer.Option(help="A folder with your model/ and judge/ files.")
    ] = None,
) -> None:
    """Score a run again with other judges or thresholds. Earlier scores are kept, and no agent is called."""
    from discoverlab.config.compose import compose
    from discoverlab.config.folders import config_folders
    from discoverlab.runtime import rescoring

    folders = config_folders(config_dir)
    given = [*(overrides or ()), *(f"thresholds.{each}" for each in threshold or ())]
    changes = compose(given, folders).keys | ({"judges": judge} if judge else {})
    raise typer.Exit(conclude(rescoring.rescore(run_dir.expanduser(), changes, folders)))


def import_results(
    path: Path,
    to: Annotated[Path, typer.Option(help="The run folder to write.")],
    allow_unisolated: Annotated[
        bool, typer.Option(help="Run the laws even where the sandbox cannot isolate them.")
    ] = False,
) -> None:
    """Read the original benchmarks' result files, and score them our way."""
    from discoverlab.runtime import importing

    result = importing.import_results(path.expanduser(), to.expanduser(), allow_unisolated)
    raise typer.Exit(conclude(result))
