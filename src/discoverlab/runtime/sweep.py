"""One sweep, from its plan to its tables and report."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from discoverlab.config.benchmarks import find_benchmark
from discoverlab.config.schema import SweepConfig
from discoverlab.core.benchmark import Rows
from discoverlab.core.views import View
from discoverlab.models.routes import Route
from discoverlab.report.publish import write_report
from discoverlab.report.terminal import say
from discoverlab.report.tracking import Tracker
from discoverlab.results.disk import writing
from discoverlab.results.plan import make_plan
from discoverlab.results.rows import FINAL
from discoverlab.results.run import MANIFEST, Run
from discoverlab.results.store import Store, locked, new_folder
from discoverlab.runtime import preflight
from discoverlab.runtime.backend import open_backend
from discoverlab.runtime.backlog import find_backlog
from discoverlab.runtime.blocking import run_blocking
from discoverlab.runtime.driver import drive
from discoverlab.runtime.estimate import estimate
from discoverlab.runtime.journal import Journal

INCOMPLETE = "Incomplete:"


@dataclass(frozen=True)
class Outcome:
    path: Path | None
    """None after a dry run."""
    views: list[View]
    remarks: list[str]
    """What the user should know, beyond the tables."""
    failed: bool = False
    """Some trials or scorings failed through no fault of the agent."""
    interrupted: bool = False


def run_sweep(config: SweepConfig) -> Outcome:
    folder = Path(config.run_dir).expanduser() if config.run_dir else new_folder()
    stored = [trial.condition for trial in Run(folder).trials] if (folder / MANIFEST).exists() else []
    settings = find_benchmark(config.benchmark).pin_settings(config.settings, stored)
    plan = make_plan(config.model_copy(update={"run_dir": str(folder), "settings": settings}))
    for caution in plan.benchmark.cautions(plan.trials):
        say(f"Warning: {caution}")
    if config.dry_run:
        store = Store(folder, plan)
        return Outcome(None, [estimate(store, find_backlog(store, play=True))], [])
    if not folder.exists():  # so that a missing key leaves no empty folder
        preflight.checked_routes(config, preflight.language_models(config))
    with locked(folder):
        return work_off(Store(folder, plan), play=True)


def work_off(store: Store, play: bool) -> Outcome:
    """Does all that the plan still needs, and writes the results. The caller holds the folder's lock.

    Without `play` it only scores, in this process, and leaves W&B alone.
    """
    config, backlog = store.config, find_backlog(store, play)
    routes = preflight.checked_routes(config, backlog.models.values())
    simulator = store.benchmark.simulator if backlog.needs_lab else None
    unisolated = simulator is not None and preflight.may_run_unisolated(config, store.benchmark)
    journal = Journal(store)
    _check_models(journal, routes)
    store.write_plan()
    say(f"Run folder: {store.path}")
    if others := len(set(store.transcript_files()) - set(map(store.transcript_path, store.trials))):
        say(
            f"Warning: {others} transcript(s) there are of other models or settings. They are kept, but are "
            f"not in these results; {len(backlog.to_play)} trial(s) will be played."
        )
    over_budget = interrupted = False
    with ExitStack() as stack:
        wandb = config.wandb
        tracker = stack.enter_context(
            Tracker(store, wandb.mode if play else "disabled", wandb.project, wandb.entity)
        )
        try:
            if backlog.to_play or backlog.to_score:
                with open_backend(
                    config, simulator, unisolated, on_ray=play and config.ray.enabled
                ) as backend:
                    over_budget = drive(backend, journal, backlog, routes, tracker)
        except KeyboardInterrupt:
            interrupted = True
        trials, scores = publish(store, tracker)
    outcome = _describe(store, trials, scores, play)
    if over_budget:
        spent = f"${journal.spent_usd:,.2f} of ${config.budget.usd:,.2f}"
        outcome.remarks.append(f"Stopped at the budget, with {spent} spent; raise budget.usd to go on.")
    return replace(outcome, interrupted=interrupted)


def publish(store: Store, tracker: Tracker | None = None) -> tuple[Rows, Rows]:
    trials, scores = store.rows()
    store.write_tables(trials, scores)
    if tracker:
        tracker.finish(trials, scores)  # its process works while the page is written
    with writing(store.path / "report.html"):
        write_report([Run(store.path)], store.path / "report.html", store.config.report.include_private)
    return trials, scores


def _check_models(journal: Journal, routes: list[Route]) -> None:
    config = journal.store.config
    for warning in preflight.unused_limits(config, routes):
        say(warning)
    if routes and config.preflight and (config.budget.usd is None or journal.spent_usd < config.budget.usd):
        run_blocking(preflight.ping_models(routes, journal, say))


def _describe(store: Store, trials: Rows, scores: Rows, play: bool) -> Outcome:
    remarks = []
    unfinished = [row for row in trials if row["status"] not in FINAL]
    if unfinished:
        counts = sorted(Counter(row["status"] for row in unfinished).items())
        advice = f"To resume, run the same command with run_dir={store.path}"
        if all((row["error"] or "").startswith("unavailable") for row in unfinished):
            advice = "Name another judge first."
        elif not play:
            advice = "Rescoring again retries the judges; an unfinished episode needs its launch resumed."
        remarks.append(f"{INCOMPLETE} {', '.join(f'{count} {status}' for status, count in counts)}. {advice}")
    judges = {judge.name for judge in store.config.judges}
    current = [row for row in scores if row["judge"] in judges and row["thresholds"] == store.plan.thresholds]
    problems = Counter((row["judge"], row["status"]) for row in current if row["status"] not in FINAL)
    for (judge, status), count in sorted(problems.items()):
        example = next(row["error"] for row in current if (row["judge"], row["status"]) == (judge, status))
        remarks.append(f"The judge '{judge}' gave no score in {count} trial(s) ({example}).")
    statuses = {row["status"] for row in unfinished} | {status for _, status in problems}
    failed = bool(statuses & {"error", "judge_error"})
    return Outcome(store.path, store.benchmark.views(trials, scores), remarks, failed)
