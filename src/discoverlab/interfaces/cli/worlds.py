"""The commands that list worlds, and that make them for tests, for training and for other harnesses."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from discoverlab.core.errors import UserError
from discoverlab.interfaces.cli.options import AsJson, Plugins, WorldNames, read_settings
from discoverlab.report.terminal import say


def worlds(
    names: WorldNames = None,
    as_json: AsJson = False,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show the laws of private worlds too.")] = False,
    plugins: Plugins = None,
) -> None:
    """List the worlds."""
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


def secret() -> None:
    """Make the secret that private worlds come from, and keep it in a file. It is never replaced."""
    from discoverlab.core.secret import SECRET_VARIABLE, keep_secret, known_secrets, secret_file

    is_new = keep_secret()
    known = known_secrets()
    if not known:
        raise UserError(f"{secret_file()} is empty; restore it, or delete it and run this again.")
    print(f"Your secret is {'now' if is_new else 'already'} in {secret_file()}.")
    print("Back that file up. Runs on private worlds cannot be resumed or scored again without it.")
    if len(set(known)) > 1:
        print(f"{SECRET_VARIABLE} holds another secret, which is used until you unset it.")


def pool(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="WORLD...",
            help="generated:N, sciences:N or ladder:N for new worlds; or suites, ids, files and pools.",
        ),
    ],
    to: Annotated[Path, typer.Option(metavar="FILE", help="Where to save them, as JSON Lines.")],
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Which new worlds. Two seeds share none.")
    ] = None,
    levels: Annotated[
        list[int] | None, typer.Option("--level", metavar="L", help="Keep only these levels of the ladder.")
    ] = None,
    with_kinds: Annotated[
        list[str] | None, typer.Option("--with", metavar="KIND", help="Keep only worlds with such a part.")
    ] = None,
    without_kinds: Annotated[
        list[str] | None, typer.Option("--without", metavar="KIND", help="Leave out worlds with such a part.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, max=4096, help="Worlds to make at once.")] = None,
    ray: Annotated[bool, typer.Option("--ray", help="Make them on a Ray of this command's own.")] = False,
    ray_address: Annotated[
        str | None, typer.Option(help="Make them on this Ray cluster, such as auto.")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Make and audit worlds, and save them in a file that works wherever worlds are named."""
    from discoverlab.discovery.worlds.pools import expanded, is_pool
    from discoverlab.interfaces.training.pooling import Split, find_recipes, make_pool

    os.environ["JAX_PLATFORMS"] = "cpu"
    to = expanded(to)
    if to.is_dir() or (to.exists() and to.stat().st_size and not is_pool(to)):
        raise UserError(f"{to} is there and is no pool; give --to the name of a new file.")
    if any(
        expanded(file).resolve() == to.resolve() for name in names for file in (name, name.rpartition("#")[0])
    ):
        raise UserError(f"{to} would be overwritten by a part of itself; give --to another name.")
    split = Split(levels or (), _listed(with_kinds), _listed(without_kinds))
    recipes = find_recipes(names, seed, split)
    saved = make_pool(recipes, to, split, workers, ray, ray_address, plugins or ())
    say(f"Saved {len(saved):,} of {len(recipes):,} worlds in {to}.")
    if seed is None and any(name.strip().startswith(("private:", "sciences:", "ladder:")) for name in names):
        say("The new worlds are those of --seed 0. A secret's test worlds are never saved.")


def _listed(kinds: list[str] | None) -> list[str]:
    return [kind.strip() for each in kinds or () for kind in each.split(",")]


def openenv(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORLD]...", help="Pools, suites, ids or files. By default, new worlds."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An argument of DiscoveryEnv, as in rounds=8."),
    ] = None,
    host: Annotated[
        str, typer.Option(help="Whoever can reach it can play, without a password.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    max_sessions: Annotated[int, typer.Option(min=1, help="Episodes at once.")] = 256,
    plugins: Plugins = None,
) -> None:
    """Serve training episodes to OpenEnv clients, until Ctrl-C."""
    import uvicorn

    from discoverlab.interfaces.training.openenv_adapter import openenv_app

    given = read_settings(settings, not_these=("worlds", "max_sessions"))
    served = names if names and names != ["generated"] else "generated"
    uvicorn.run(openenv_app(served, max_sessions=max_sessions, **given), host=host, port=port)


def harbor(
    names: Annotated[
        list[str], typer.Argument(metavar="WORLD...", help="Suites, private:N, ladder:N, ids or files.")
    ],
    to: Annotated[Path, typer.Option(help="A new folder, which gets a task for each world.")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A key of the benchmark, as in rounds=8."),
    ] = None,
) -> None:
    """Write worlds as tasks for Harbor. The law stays out of the agent's container."""
    from discoverlab.interfaces.exports.harbor.tasks import write_tasks

    trials = write_tasks(names, read_settings(settings), to.expanduser())
    say(f"Wrote {len(trials):,} task(s) to {to}.")
    if any(trial.task.private for trial in trials):
        say("The folder holds the laws of private worlds, so do not publish it.")
