"""Options that several commands share."""

from collections.abc import Collection
from typing import Annotated, Any

import typer

from discoverlab.core.errors import UserError
from discoverlab.core.files import parse_yaml


def read_settings(settings: list[str] | None, not_these: Collection[str] = ()) -> dict[str, Any]:
    """The values of `--set KEY=VALUE`."""

    given = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals or key in not_these:
            raise UserError(f"'{setting:.60}' is no setting; write it as in --set rounds=8.")
        given[key] = value if key == "system_prompt" else parse_yaml(value, f"The value of '{key}'")
    return given


def _import(modules: list[str] | None) -> list[str] | None:
    if modules:
        from discoverlab.config.benchmarks import import_plugins

        import_plugins(modules)
    return modules


Plugins = Annotated[
    list[str] | None,
    typer.Option(
        "--plugin", metavar="MODULE", callback=_import, help="Import a module that defines force terms."
    ),
]
"""The modules are imported as the option is read, so a command only has to accept it."""

WorldNames = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[WORLD]...", help="Suites, private:N, sciences:N, ladder:N, ids or files. By default, all."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON list.")]
IncludePrivate = Annotated[
    bool, typer.Option("--include-private", help="Show private worlds' transcripts and judges' reasons.")
]
ProtocolName = Annotated[str, typer.Option(help="strict or published.")]
