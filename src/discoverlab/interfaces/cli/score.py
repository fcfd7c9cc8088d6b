"""`discoverlab score`"""

from pathlib import Path
from typing import Annotated

import typer

from discoverlab.core.files import read_text
from discoverlab.interfaces.cli.options import Plugins, ProtocolName
from discoverlab.results.encoding import readable


def score(
    world: Annotated[str, typer.Argument(help="A world's id or YAML file.")],
    law: Annotated[Path, typer.Argument(help="A file of Python or of formulas.")],
    protocol: ProtocolName = "strict",
    allow_unisolated: Annotated[
        bool, typer.Option("--allow-unisolated", help="Run the law even where it cannot be isolated.")
    ] = False,
    plugins: Plugins = None,
) -> None:
    """Score a law on a world's held-out cases, and print JSON. Parameters keep their init."""
    from discoverlab.interfaces.python.episodes import score_law

    scored = score_law(world, read_text(law), protocol=protocol, allow_unisolated=allow_unisolated)
    print(readable(scored), end="")
