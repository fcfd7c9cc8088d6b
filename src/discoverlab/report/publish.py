"""Writes the report of one or more runs."""

from collections.abc import Sequence
from pathlib import Path

from discoverlab.core.views import View
from discoverlab.report.merge import Merged, merge
from discoverlab.report.page.writer import write_page
from discoverlab.report.shared_views import report_views
from discoverlab.results.disk import replace_file, writing
from discoverlab.results.encoding import readable
from discoverlab.results.run import Run


def write_report(runs: Sequence[Run], out: Path, include_private: bool = False) -> list[Path]:
    """Writes the page `out`, and beside it the benchmarks' own files, such as leaderboard.json."""
    parts = merge(runs, include_private)
    return publish([(part, report_views(part)) for part in parts], out)


def publish(parts: Sequence[tuple[Merged, list[View]]], out: Path) -> list[Path]:
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        write_page(parts, out)
    files = [out]
    for part, _ in parts:
        for name, document in part.benchmark.exports(part.trials, part.scores).items():
            files.append(out.with_name(name))
            replace_file(files[-1], readable(document).encode())
    return files
