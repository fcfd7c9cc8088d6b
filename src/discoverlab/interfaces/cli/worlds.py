"""`discoverlab worlds`"""

import json
from typing import Annotated

import typer

from discoverlab.interfaces.cli.options import AsJson, Plugins, WorldNames


def worlds(
    names: WorldNames = None,
    as_json: AsJson = False,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show the laws of private worlds too.")] = False,
    plugins: Plugins = None,
) -> None:
    """List the worlds."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from discoverlab.discovery.catalogue import named_worlds
    from discoverlab.discovery.worlds.tasks import is_on_open_level

    found = named_worlds(names or "all")
    rows = [
        {
            "id": world.id,
            "suite": world.suite,
            "apparatus": world.apparatus.name,
            "equation": world.equation if reveal or world.suite != "private" else None,
        }
        for world in found
    ]
    if as_json:
        marks = [{"level": w.level, "open_level": is_on_open_level(w)} if w.ladder else {} for w in found]
        print(json.dumps([row | mark for row, mark in zip(rows, marks, strict=True)], indent=2))
        return
    table = Table(box=None, pad_edge=False)
    for key in rows[0]:
        table.add_column(key, no_wrap=key != "equation", overflow="fold")
    for row, world in zip(rows, found, strict=True):
        if is_on_open_level(world):
            row["id"] = f"{world.id} (open level)"
        table.add_row(*(Text(value or "withheld") for value in row.values()))
    Console().print(table)
