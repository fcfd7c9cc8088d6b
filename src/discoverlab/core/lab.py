"""How an episode reaches the simulator and the sandbox, wherever they run."""

from collections.abc import Sequence
from typing import Any, Protocol


class Lab(Protocol):
    async def simulate(self, world: Any, experiments: Sequence[Any]) -> list[Any]:
        """One result for each experiment, from the benchmark's `simulator` function."""

    async def run_law(self, job: Any) -> Any:
        """Runs a `discoverlab.sandbox.Job`, and returns its `Outcome`."""
