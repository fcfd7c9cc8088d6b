"""`discoverlab simulate`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from discoverlab.core import loose_json
from discoverlab.core.errors import UserError
from discoverlab.core.files import read_text
from discoverlab.interfaces.cli.options import Plugins, ProtocolName


def simulate(
    world: Annotated[str, typer.Argument(help="A world's id or YAML file.")],
    file: Annotated[Path, typer.Argument(help="A JSON list of experiments.")],
    protocol: ProtocolName = "strict",
    plugins: Plugins = None,
) -> None:
    """Run experiments without noise, and print their outputs as JSON."""
    from discoverlab.discovery.catalogue import find_world
    from discoverlab.interfaces.python import simulation as api

    outputs = api.simulate(find_world(world), _read_experiments(file), protocol)
    print(json.dumps(outputs))
    failed = [number for number, output in enumerate(outputs, 1) if "error" in output]
    for number in failed:
        typer.echo(f"Experiment {number}: {outputs[number - 1]['error']}", err=True)
    if failed:
        raise typer.Exit(1)


def _read_experiments(file: Path) -> list[object]:
    try:
        if not (text := read_text(file)).strip():
            raise ValueError("it is empty")
        return loose_json.loads(text)
    except ValueError as error:
        raise UserError(
            f"{file} is not valid JSON ({error}); write a list of experiments, as [{{...}}, {{...}}]."
        ) from None
