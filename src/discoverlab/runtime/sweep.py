"""One sweep, from its plan to its tables and report."""

import logging
from dataclasses import replace
from pathlib import Path

from discoverlab.config.schema import SweepConfig, Wandb, with_members
from discoverlab.core.errors import UserError
from discoverlab.models.failures import OverBudget
from discoverlab.models.routes import Redactor, Route
from discoverlab.models.startup import checked_routes, ping_models, remarks_on
from discoverlab.report.conclusion import SweepResult, describe, write_results, write_tables
from discoverlab.report.estimate import estimates
from discoverlab.report.run_log import run_log
from discoverlab.report.terminal import say
from discoverlab.report.tracking import Tracker
from discoverlab.results.backlog import Backlog, find_backlog
from discoverlab.results.plan import FORMAT_VERSION
from discoverlab.results.receipt import read_receipt, write_receipt
from discoverlab.results.resuming import plan_in, with_earlier_trials
from discoverlab.results.run import resuming_override
from discoverlab.results.store import Store, locked, new_folder
from discoverlab.runtime.backend import ClusterLost, local_backend
from discoverlab.runtime.blocking import run_blocking
from discoverlab.runtime.driver import Sigterm, drive
from discoverlab.runtime.journal import Journal
from discoverlab.runtime.players import players_for
from discoverlab.runtime.ray_cluster.connection import ray_backend
from discoverlab.sandbox import isolation_problem

log = logging.getLogger(__name__)


def run_sweep(config: SweepConfig) -> SweepResult:
    folder = Path(config.run_dir).expanduser() if config.run_dir else new_folder()
    plan = plan_in(folder, config)
    for caution in plan.benchmark.cautions(plan.trials):
        say(f"Warning: {caution}")
    if config.dry_run:
        store = Store(folder, with_earlier_trials(folder, plan))
        backlog = find_backlog(store, play=True)
        routes = checked_routes(config, backlog.models)
        prices = {route.id: route.price for route in routes}
        return SweepResult(None, [*estimates(store, backlog, prices)], remarks_on(config, routes))
    if not folder.exists():  # so that a missing key leaves no empty folder
        judges = [judge.model for judge in with_members(config.judges)]
        models = [*config.models, *judges, *config.asides.values()]
        checked_routes(config, [model for model in models if model and model.id])
    with locked(folder):
        store = Store(folder, with_earlier_trials(folder, plan))
        if printed := read_receipt(store):
            store.write_plan(keep_results=True)
            say(f"Run folder: {folder}, which is finished.")
            return SweepResult(folder, *printed)
        result = work_off(store, play=plan.format == FORMAT_VERSION)  # an earlier one's is finished
        if result.settled:
            write_receipt(store, result.views, result.remarks)
        return result


def work_off(store: Store, play: bool) -> SweepResult:
    """Does all that the plan still needs, and writes the results. The caller holds the folder's lock.

    Without `play` it only scores, in this process, and leaves W&B alone.
    """
    config = store.config
    backlog = find_backlog(store, play)
    routes = checked_routes(config, backlog.models)
    unisolated = backlog.needs_lab and _may_run_unisolated(store, backlog)
    players = players_for(store, {trial.model for trial in backlog.playing})
    journal = Journal(store, backlog.statuses)
    with run_log(store, Redactor(routes)), journal.announced():
        routes = _checked(journal, routes, backlog)
        target = config.wandb if play else Wandb(mode="disabled")
        with Sigterm() as sigterm:
            store.write_plan()
            _announce(store, backlog)
            opened = ray_backend if play and config.ray.enabled else local_backend
            if opened is ray_backend and (backlog.to_play or backlog.to_score):
                # If Ray is stopped while we connect, its C++ code hangs or ends this process.
                write_tables(store)
            backend = opened(config, store.benchmark if backlog.needs_lab else None, unisolated)
            with Tracker(store, target) as tracker:
                stop = drive(backend, journal, backlog, routes, tracker, players, sigterm)
                journal.spent_usd = store.book_earlier_spend()
                journal.announce("writing the report")
                result = describe(store, *write_results(store, tracker), play)
    if isinstance(stop, OverBudget):
        spent = f"${journal.spent_usd:,.2f} of ${config.budget.usd:,.2f}"
        result.remarks.append(f"Stopped at the budget, with {spent} spent; raise budget.usd to go on.")
    elif isinstance(stop, ClusterLost):
        result.remarks.append(f"{stop} To resume, run the same command with {resuming_override(store.path)}")
    failed = result.failed or isinstance(stop, ClusterLost)
    settled = not (stop or failed or result.incomplete or tracker.gave_up)
    interrupted = sigterm.received or isinstance(stop, KeyboardInterrupt)
    return replace(result, failed=failed, interrupted=interrupted, settled=settled)


def _announce(store: Store, backlog: Backlog) -> None:
    say(f"Run folder: {store.path}")
    log.info("%d trial(s) to play, and %d to score.", len(backlog.to_play), len(backlog.to_score))
    if store.plan.kept:
        first = " first" if store.plan.chooser and backlog.playing else ""
        say(
            f"{store.plan.kept} finished trial(s) there are of other models or settings, and stay in the "
            f"tables; {len(backlog.to_play)} trial(s) will be played{first}."
        )
    if others := len(store.other_transcripts):
        say(f"Warning: {others} more transcript(s) there are of other models or settings, and are left out.")


def _checked(journal: Journal, routes: list[Route], backlog: Backlog) -> list[Route]:
    config = journal.store.config
    for remark in remarks_on(config, routes):
        log.warning("%s", remark)
    offers_tools = journal.store.benchmark.offers_tools
    tool_users = {trial.model for trial in backlog.playing if offers_tools(trial.condition)}
    routes = [replace(route, with_tools=route.spec.name in tool_users) for route in routes]
    if routes and config.preflight and (config.budget.usd is None or journal.spent_usd < config.budget.usd):
        routes = run_blocking(ping_models(config, routes, journal.record_check))
    return [replace(route, proven=route.spec.name in backlog.proven) for route in routes]


def _may_run_unisolated(store: Store, backlog: Backlog) -> bool:
    """Refuses a model's code where it cannot be isolated. The built-in agents' code is our own."""
    benchmark = store.benchmark
    agents = {store.plan.models[trial.model].agent for trial in (*backlog.to_play, *backlog.to_score)}
    if store.config.sandbox.allow_unisolated or agents <= set(benchmark.agents.values()):
        return True
    if (benchmark.sandbox or benchmark.simulator) and (problem := isolation_problem()):
        raise UserError(
            f"A model's code cannot be isolated here ({problem}). To accept the risk, set "
            "sandbox.allow_unisolated=true."
        )
    return False
