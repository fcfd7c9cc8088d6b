"""The end of a launch: writes its tables and report, and says what the user should know."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from discoverlab.core.benchmark import Rows
from discoverlab.core.measures import missing
from discoverlab.core.views import View
from discoverlab.report.cautions import cautions, with_cautions
from discoverlab.report.publish import write_report
from discoverlab.report.tracking import Tracker
from discoverlab.results.choosing import shortfalls, wants_more
from discoverlab.results.privacy import without_errors
from discoverlab.results.run import resuming_override
from discoverlab.results.store import Store
from discoverlab.results.tally import group_by


@dataclass(frozen=True)
class SweepResult:
    path: Path | None
    """None after a dry run."""
    views: list[View]
    remarks: list[str]
    """What the user should know, beyond the tables."""
    incomplete: str | None = None
    """What is unfinished, and how to finish it."""
    failed: bool = False
    """Some trials or scorings failed through no fault of the agent."""
    interrupted: bool = False
    settled: bool = False
    """Launching it again would change nothing."""


def write_tables(store: Store) -> tuple[Rows, Rows]:
    from discoverlab.results.tables import save_tables

    trials, scores = store.rows()
    if store.withheld:
        trials, scores = without_errors(trials), without_errors(scores)
    save_tables(store, trials, scores)
    return trials, scores


def write_results(store: Store, tracker: Tracker | None = None) -> tuple[Rows, Rows]:
    trials, scores = write_tables(store)
    if tracker:
        tracker.finish(trials, scores)  # its process works while the page is written
    write_report([store.as_stored()], store.path / "report.html", store.config.report.include_private)
    return trials, scores


def describe(store: Store, trials: Rows, scores: Rows, play: bool) -> SweepResult:
    incomplete = None
    unfinished = missing(trials)
    if unfinished:
        counts = sorted(Counter(row["status"] for row in unfinished).items())
        advice = f"To resume, run the same command with {resuming_override(store.path)}"
        if all((row["error"] or "").startswith("unavailable") for row in unfinished):
            advice = "Name another judge first."
        elif all(row["status"] == "pending" and row["model"] in store.plan.imported for row in unfinished):
            advice = "The source has no file for those seeds; if you find them, import again to a new folder."
        elif not play:
            advice = "Rescoring again retries the judges; an unfinished episode needs its launch resumed."
        incomplete = f"Incomplete: {', '.join(f'{count} {status}' for status, count in counts)}. {advice}"
    elif wants_more(store):
        command = "the same command" if play else "the sweep, under these judges and thresholds,"
        incomplete = (
            f"Incomplete: more trials are called for. Run {command} with {resuming_override(store.path)}"
        )
    remarks = [f"Warning: {caution}" for caution in cautions(trials)] + store.damage()
    remarks += shortfalls(store)
    judges = {judge.name for judge in store.config.judges}
    current = [row for row in scores if row["judge"] in judges and row["thresholds"] == store.plan.thresholds]
    for (judge, _), rows in sorted(group_by(missing(current), "judge", "status").items()):
        remarks.append(f"The judge '{judge}' gave no score in {len(rows)} trial(s) ({rows[0]['error']}).")
    failed = any(row["status"] in ("error", "judge_error") for row in (*trials, *current))
    views = with_cautions(store.benchmark.views(trials, scores), trials)
    return SweepResult(store.path, views, remarks, incomplete, failed)
