"""`discoverlab score`"""

from pathlib import Path
from typing import Annotated

import typer


def score(
    world: Annotated[str, typer.Argument(help="A world's id or YAML file.")],
    law: Annotated[Path, typer.Argument(help="A Python file that defines discovered_law.")],
    protocol: Annotated[str, typer.Option(help="published or strict.")] = "published",
    allow_unisolated: Annotated[
        bool, typer.Option("--allow-unisolated", help="Run the law even where it cannot be isolated.")
    ] = False,
) -> None:
    """Score a law on a world's held-out cases, and print JSON. Parameters keep their init."""
    import asyncio

    from discoverlab.core.files import read_text
    from discoverlab.discovery.protocols import find_protocol
    from discoverlab.discovery.scoring import score_law
    from discoverlab.discovery.worlds import find_world
    from discoverlab.results.encoding import readable
    from discoverlab.runtime.local_lab import LocalLab

    found, rules, source = find_world(world), find_protocol(protocol), read_text(law)
    with LocalLab("discoverlab.discovery.simulator", allow_unisolated) as lab:
        scored = asyncio.run(score_law(lab, found, rules, source, None))
    result = {
        "mse": scored["mse"],
        "norm_mse": scored["norm_mse"],
        "trajectory_passed": scored["norm_mse"] < rules.threshold,
        "error": scored["error"],
    }
    print(readable(result), end="")
