"""The commands that read a run folder and change none of its trials."""

import secrets
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from discoverlab.core.errors import UserError
from discoverlab.interfaces.cli.options import IncludePrivate
from discoverlab.report import terminal
from discoverlab.report.terminal import plain, say, stdout_console, wrapped_table
from discoverlab.results.encoding import readable

LISTED = 10
"""How many trials `status` names under each heading."""


class WandbMode(StrEnum):
    online = "online"
    offline = "offline"


def report(
    run_dirs: Annotated[
        list[Path], typer.Argument(metavar="RUN_DIR...", help="Run folders or results folders.")
    ],
    to: Annotated[
        Path | None,
        typer.Option(help="The folder to write to. By default the run's own, or ./report for several."),
    ] = None,
    export: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMATS", help="Also write tables (csv,md,tex) or figures (pdf,svg)."),
    ] = None,
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Print the paired differences of two models."),
    ] = None,
    include_private: IncludePrivate = False,
    wandb: Annotated[WandbMode | None, typer.Option(help="Also send each run to W&B.")] = None,
    columns: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="The exported table's columns, such as pass@1,norm_mse, or all."),
    ] = None,
    label: Annotated[str | None, typer.Option(help="Its LaTeX label. By default tab:KEY.")] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Which table those two are for. By default the leading one."),
    ] = None,
    stacked: Annotated[
        bool, typer.Option("--stacked", help="Export conditions as rows, and not side by side.")
    ] = False,
) -> None:
    """Write report.html for one or more runs, and print their leaderboard. Calls no model."""
    from discoverlab.config.benchmarks import import_plugins
    from discoverlab.report.comparison import compare_named
    from discoverlab.report.export import export_parts, read_formats
    from discoverlab.report.export.paper import Request
    from discoverlab.report.merge import merge
    from discoverlab.report.publish import publish
    from discoverlab.report.shared_views import report_views
    from discoverlab.report.tracking import send_run
    from discoverlab.results.published import open_run

    formats = read_formats(export or [])
    request = Request(table, columns, label, stacked)
    request.check(formats)
    runs = list({run.path.resolve(): run for run in map(open_run, run_dirs)}.values())
    for run in runs:
        import_plugins(run.config.plugins)
    merged = merge(runs, include_private)
    compared = compare_named(merged, *compare) if compare else {}
    parts = [(p, compared.get(p.name, []) + report_views(p)) for p in merged]
    layouts = request.layouts([view for _, views in parts for view in views])
    out = to.expanduser() if to else runs[0].path if len(runs) == 1 else Path("report")
    page = out if out.suffix == ".html" else out / "report.html"
    files = publish(parts, page)
    exported = export_parts(parts, formats, page.parent, layouts)
    for part, views in parts:
        terminal.show(compared.get(part.name, []) if compare else views)
        for warning in part.warnings:
            say(warning)
    say(f"Wrote {', '.join(map(str, dict.fromkeys([*files, *(path.parent for path in exported)])))}")
    for run in runs if wandb else ():
        send_run(run, str(wandb), include_private)


def view(
    run_dirs: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Running, finished or not.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. By default a free one.")] = 0,
    include_private: IncludePrivate = False,
) -> None:
    """Serve the report on this machine, and follow a running sweep in it. It changes nothing."""
    from discoverlab.report.live.following import Following
    from discoverlab.report.live.server import listen, serve

    with listen(port) as listener:
        following = Following(run_dirs, include_private)
        token = secrets.token_urlsafe(24)
        print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}/{token}/ until Ctrl-C.", flush=True)
        serve(following, listener, token)


def status(
    run_dir: Path,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Show each model's progress, spend, waits, faults and time left. It changes nothing."""
    from discoverlab.report.progress import model_table, remarks, state_line, summary_line
    from discoverlab.results.progress import read_progress

    progress = read_progress(run_dir.expanduser())
    if as_json:
        print(readable(progress), end="")
        return
    console = stdout_console()
    console.print(plain(console, f"{state_line(progress)}: {summary_line(progress)}", "bold"))
    console.print(wrapped_table(console, model_table(progress)))
    lines = remarks(progress)
    troubled = [trial for trial in progress["latest"] if trial["outcome"] in ("error", "judge_error")]
    for heading, trials in (("Under way", progress["under_way"]), ("Latest errors", troubled)):
        if trials:
            lines += ["", f"{heading} (discoverlab show RUN_DIR ID prints one):"]
        lines += [f"  {t['trial_id']}  {t['model']}, {t['task']}, seed {t['seed']}" for t in trials[:LISTED]]
    for line in lines:
        console.print(plain(console, line), soft_wrap=True)


def show(
    run_dir: Path,
    trial_id: Annotated[str, typer.Argument(help="Or its first few characters.")],
    full: Annotated[
        bool, typer.Option("--full", help="With whole observations, and an error's traceback.")
    ] = False,
    attempt: Annotated[int | None, typer.Option(help="One that redo set aside; the first is 1.")] = None,
    include_private: IncludePrivate = False,
) -> None:
    """Print one trial: why it passed or failed, and its transcript so far."""
    from discoverlab.config.benchmarks import import_plugins
    from discoverlab.report.printed_trial import print_trial
    from discoverlab.results.run import Run

    run = Run(run_dir)
    import_plugins(run.config.plugins)
    print_trial(run, run.find_trial(trial_id), attempt, include_private, full)


class Format(StrEnum):
    chat = "chat"
    atif = "atif"
    inspect = "inspect"
    results = "results"


def export(
    run_dir: Path,
    format: Annotated[
        Format,
        typer.Option(
            case_sensitive=False,
            help="chat is JSON Lines for fine-tuning, and results a folder that is safe to publish.",
        ),
    ],
    to: Annotated[Path, typer.Option(help="A new file for chat, and otherwise a new folder.")],
    model: Annotated[list[str] | None, typer.Option(help="Only this model's trials.")] = None,
    outcome: Annotated[
        list[str] | None, typer.Option(help="Only trials that passed, failed, or have a status: no_answer.")
    ] = None,
    include_private: Annotated[
        bool, typer.Option("--include-private", help="Also write the transcripts of private worlds.")
    ] = False,
) -> None:
    """Write a run's transcripts for other tools, or its results for others to read."""
    from discoverlab.config.benchmarks import import_plugins
    from discoverlab.interfaces.exports.writing import export_results, export_transcripts
    from discoverlab.results.choice import Choice
    from discoverlab.results.run import Run

    if format == Format.results and include_private:
        raise UserError("A results folder never holds a private world; leave out --include-private.")
    if format == Format.results and outcome:
        raise UserError("Results that were chosen by their outcome would be wrong; leave out --outcome.")
    run = Run(run_dir)
    import_plugins(run.config.plugins)
    trials = Choice(models=model or (), statuses=outcome or ()).of(run)
    if format == Format.results:
        say(export_results(run, trials, to.expanduser()))
    else:
        say(export_transcripts(run, trials, format, to.expanduser(), include_private))
