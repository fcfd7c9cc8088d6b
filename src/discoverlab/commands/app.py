"""The `discoverlab` command. Each imports what is slow inside its function, so that --help is quick."""

import sys

import typer

from discoverlab.commands.audit import audit
from discoverlab.commands.exits import user_errors
from discoverlab.commands.importing import import_results
from discoverlab.commands.lab import lab
from discoverlab.commands.openenv import openenv
from discoverlab.commands.pool import pool
from discoverlab.commands.readings import readings
from discoverlab.commands.redo import redo
from discoverlab.commands.report import report
from discoverlab.commands.rescore import rescore
from discoverlab.commands.score import score
from discoverlab.commands.show import show
from discoverlab.commands.simulate import simulate
from discoverlab.commands.status import status
from discoverlab.commands.view import view
from discoverlab.commands.worlds import worlds

app = typer.Typer(
    help="Tools for discoverlab's worlds and runs. Start a sweep with: python -m launch +sweep=demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (worlds, simulate, score, audit, pool, rescore, report, readings, lab, openenv):
    app.command()(command)
for on_a_run in (status, show, view, redo):
    app.command()(on_a_run)
app.command("import")(import_results)


def main() -> None:
    sys.path.append("")  # plug-ins in this folder, which `python -m launch` finds too
    with user_errors():
        app()
