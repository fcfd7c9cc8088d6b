"""What leaves the run folder of a private task: its numbers, and no words."""

from discoverlab.core.benchmark import Benchmark, Rows
from discoverlab.core.episode import Json


def without_private(benchmark: Benchmark, rows: Rows) -> list[Json]:
    """An error or a reason may quote the task's law, or the agent's."""
    words = {"error", "reason"} | {
        name for name, kind in benchmark.columns.items() if kind not in (bool, int, float)
    }
    return [row | dict.fromkeys(words & row.keys()) if row["private"] else row for row in rows]
