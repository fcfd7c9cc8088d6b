"""The simulator for scripts: plain JSON in and out."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from discoverlab.core.errors import UserError
from discoverlab.discovery.apparatus import SimulationFailure
from discoverlab.discovery.worlds import World, find_world


def simulate(
    world_id: str | Path | World, experiments: Sequence[Any] | dict[str, Any]
) -> list[dict[str, Any]]:
    """The noise-free outputs of experiments in a world, which is named by its id or its file.

    An experiment that overflows gives `{"error": ...}` in its place. One that is malformed raises UserError.
    """
    world = world_id if isinstance(world_id, World) else find_world(world_id)
    experiments = [experiments] if isinstance(experiments, dict) else experiments
    if not isinstance(experiments, list | tuple):
        raise UserError("The experiments must be a list of JSON objects.")
    with _collector_paused():
        parsed = []
        for number, raw in enumerate(experiments, 1):
            try:
                parsed.append(world.apparatus.parse(raw))
            except UserError as error:
                raise UserError(f"Experiment {number}: {error}") from None

    from discoverlab.discovery import simulator  # after the checks, since JAX is slow to import

    results = simulator.simulate(world, parsed)
    with _collector_paused():
        return [
            {"error": result.message}
            if isinstance(result, SimulationFailure)
            else {key: value.tolist() for key, value in result.items()}
            for result in results
        ]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Thousands of new lists would set off many collections, which cost more than the physics."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()
