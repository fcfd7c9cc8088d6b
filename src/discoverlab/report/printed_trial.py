"""A trial's page as text in a terminal, less its charts."""

from collections.abc import Iterable

from rich.console import Console

from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.views import Column, Table
from discoverlab.report.merge import Source
from discoverlab.report.page.story import story
from discoverlab.report.terminal import plain, stdout_console, wrapped_table
from discoverlab.results.rows import standing
from discoverlab.results.run import Run
from discoverlab.results.transcript import Transcript


def print_trial(run: Run, trial: Trial, attempt: int | None, include_private: bool, whole: bool) -> None:
    source = Source.of(run, trial) if attempt is None else _earlier(run, trial, attempt)
    told, console = story(source, source.row, include_private, whole), stdout_console()
    names = filter(None, (trial.model, trial.task.id, source.row["condition"], f"seed {trial.seed}"))
    ending = source.attempt.outcome if source.attempt else told["outcome"]
    _print(console, f"{', '.join(names)}: {ending}", "bold")
    _print(console, ", ".join(f"{name} {text}" for name, text in told["facts"]), "dim")
    for notice in told["notices"]:
        _print(console, f"\n{notice}", "yellow")
    _print_blocks(console, [*told["why"], *told["findings"]])
    for step in told["steps"]:
        _print(console, f"\n===== {step['title']} =====", "bold")
        _print_blocks(console, step["blocks"])
    if "traceback" in told:
        _print(console, f"\n{told['traceback']}")
    if told["steps"]:
        _print(console, f"\nFrom {run.path / told['file']}", "dim")


def _earlier(run: Run, trial: Trial, number: int) -> Source:
    attempts = {each.number: each for each in run.attempts.get(run.transcript_name(trial), ())}
    if number not in attempts:
        fix = f"choose from {', '.join(map(str, attempts))}" if attempts else "it was never redone"
        raise UserError(f"No attempt {number} of this trial was set aside; {fix}.")
    found = standing(run.plan, trial, Transcript.read(run.path / attempts[number].name))
    return Source(run, trial, found.row, found.scores, attempt=attempts[number])


def _print(console: Console, text: str, style: str = "") -> None:
    console.print(plain(console, text, style), soft_wrap=True)


def _print_blocks(console: Console, blocks: Iterable[Json]) -> None:
    for block in blocks:
        if block["kind"] in ("chart", "heatmap"):
            continue
        _print(console, f"\n[{block['title']}]", "bold cyan" if block.get("role") == "agent" else "bold")
        if block["kind"] == "table":
            rows = [[cell if isinstance(cell, str) else cell[0] for cell in row] for row in block["rows"]]
            console.print(wrapped_table(console, Table("", "", list(map(Column, block["columns"])), rows)))
        elif block.get("numbered"):
            for number, line in enumerate(block["text"].split("\n"), 1):
                _print(console, f"{number:>4}{'>' if number == block['marked'] else ' '} {line}")
        else:
            _print(console, block["text"])
        if block.get("note"):
            _print(console, block["note"], "dim")
