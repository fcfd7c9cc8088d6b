"""The `discoverlab` command. Each imports what is slow inside its function, so that --help is quick."""

import sys
from collections.abc import Callable

import typer

from discoverlab.interfaces.cli import audit, doctor, lab, readings, report, runs, score, simulate, worlds
from discoverlab.interfaces.cli.exits import user_errors

app = typer.Typer(
    help="Tools for discoverlab's worlds and runs. Start a sweep with: python -m launch +sweep=demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_GROUPS: list[list[Callable[..., None]]] = [
    [worlds.secret, worlds.worlds, simulate.simulate, score.score, audit.audit],
    [worlds.pool, worlds.openenv, worlds.harbor],
    [report.status, report.show, report.view, report.report, report.export, runs.redo, runs.rescore],
    [readings.readings, readings.exceedances, lab.lab, doctor.doctor],
]
for group in _GROUPS:
    for command in group:
        app.command()(command)
app.command("import")(runs.import_results)


def main() -> None:
    sys.path.append("")  # plug-ins in this folder, which `python -m launch` finds too
    with user_errors():
        app()
