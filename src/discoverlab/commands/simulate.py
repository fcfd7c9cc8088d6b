"""`discoverlab simulate`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from discoverlab.commands.options import Plugins
from discoverlab.core.errors import UserError


def simulate(
    world: Annotated[str, typer.Argument(help="A world's id or YAML file.")],
    file: Annotated[Path, typer.Argument(help="A JSON list of experiments.")],
    plugins: Plugins = None,
) -> None:
    """Run experiments without noise, and print their outputs as JSON."""
    from discoverlab.discovery import api
    from discoverlab.discovery.worlds import find_world

    outputs = api.simulate(find_world(world), _read_experiments(file))
    print(json.dumps(outputs))
    failed = [number for number, output in enumerate(outputs, 1) if "error" in output]
    for number in failed:
        typer.echo(f"Experiment {number}: {outputs[number - 1]['error']}", err=True)
    if failed:
        raise typer.Exit(1)


def _read_experiments(file: Path) -> list[object]:
    import json5

    from discoverlab.core.files import read_text

    text = read_text(file)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"{error.msg} at line {error.lineno}"
    except (ValueError, RecursionError):
        problem = "a value is too large"
    try:
        # Comments and trailing commas. That parser is slow, and only files written by hand need it.
        if len(text) < 200_000:
            return json5.loads(text)
    except (ValueError, RecursionError):
        pass
    raise UserError(
        f"{file} is not valid JSON ({problem}); write a list of experiments, as [{{...}}, {{...}}]."
    )
