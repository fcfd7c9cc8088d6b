"""Runs a backlog: starts the workers, and takes each trial through playing and scoring."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.models.failures import CallFailed, OverBudget
from discoverlab.models.gateway import Gateway
from discoverlab.models.routes import Route, credentials
from discoverlab.results.disk import StoreError
from discoverlab.results.rows import trial_row
from discoverlab.runtime.backend import Backend, Handle
from discoverlab.runtime.backlog import Backlog
from discoverlab.runtime.journal import Journal
from discoverlab.runtime.judging import Judging
from discoverlab.runtime.playing import play
from discoverlab.runtime.workers.agent import AgentActor, computes
from discoverlab.runtime.workers.driver_watch import DriverWatch
from discoverlab.runtime.workers.judge import JudgeActor
from discoverlab.runtime.workers.kit import Kit
from discoverlab.runtime.workers.ledger import Ledger, LedgerPurse

GRADED_AT_ONCE = 128
"""For each judge actor. It bounds the transcripts that the driver holds."""


class Scheduler:
    def __init__(
        self, backend: Backend, journal: Journal, routes: Sequence[Route], on_row: Callable[[Json], None]
    ) -> None:
        self._backend, self._journal, self._routes, self._on_row = backend, journal, routes, on_row
        self._plan, self._config = journal.store.plan, journal.store.config
        self._providers = {route.spec.route_id: route.provider for route in routes}
        # Each provider has its own places, so that a slow one holds up no other.
        self._agent_places: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(self._config.scale.agents)
        )
        self._cores = asyncio.Semaphore(backend.cores)
        self._measuring = asyncio.Semaphore(4 * backend.cores)
        self._grading = asyncio.Semaphore(GRADED_AT_ONCE * self._config.scale.judges)
        self._ledger: Handle | None = None
        self._workers = AsyncExitStack()
        self.over_budget = False

    async def run(self, backlog: Backlog) -> None:
        teams: dict[tuple[int, str], list[Trial]] = defaultdict(list)
        for trial in backlog.to_play:
            teams[trial.seed, trial.model].append(trial)
        models = {model.name: model for model in self._config.models}
        async with self._workers:
            self._kit = Kit(self._config, self._plan.benchmark, self._backend.lab, self._start_gateways())
            self._judges = itertools.cycle(
                [self._spawn(JudgeActor, self._kit) for _ in range(self._config.scale.judges)]
            )
            async with asyncio.TaskGroup() as upkeep:
                chores = [upkeep.create_task(self._tend()), upkeep.create_task(self._sync_ledger())]
                async with asyncio.TaskGroup() as self._tasks:
                    # Seed by seed, so that a sweep that stops early has something of every model.
                    for (_, name), trials in sorted(teams.items(), key=lambda team: team[0][0]):
                        self._tasks.create_task(self._run_team(models[name], trials))
                    for trial in backlog.to_score:
                        self._tasks.create_task(self._score(trial))
                for chore in chores:
                    chore.cancel()

    def _spawn(self, kind: type, *args: object, beside_driver: bool = False) -> Handle:
        handle = self._backend.spawn(kind, *args, beside_driver=beside_driver)
        self._workers.push_async_callback(handle.stop)
        return handle

    def _start_gateways(self) -> dict[str, Handle]:
        """Beside the driver: the keys stay on its node, and a lost worker node loses no paid reply."""
        if self._routes and self._config.budget.usd is not None:
            self._ledger = self._spawn(Ledger, self._config.budget.usd, beside_driver=True)
        purse = LedgerPurse(self._ledger) if self._ledger else None
        gateways = {}
        for provider in set(self._providers.values()):
            routes = [route for route in self._routes if route.provider == provider]
            settings = (routes, credentials(routes), self._config.limits(provider), self._config.retry, purse)
            gateway = self._spawn(Gateway, *settings, DriverWatch().gone, beside_driver=True)
            gateways.update({route.spec.route_id: gateway for route in routes})
        return gateways

    async def _tend(self) -> None:
        while True:
            await asyncio.sleep(2)
            await asyncio.to_thread(self._backend.tend)

    async def _sync_ledger(self) -> None:
        while self._ledger:
            await self._ledger.call("at_least", self._journal.spent_usd)
            await asyncio.sleep(1)

    async def _run_team(self, model: ModelSpec, trials: list[Trial]) -> None:
        async with self._agent_places[self._providers.get(model.route_id, f"agent {model.name}")]:
            if self.over_budget and model.id:
                return
            agent = self._backend.spawn(AgentActor, self._kit, model)
            # Threads of one process share a core, so each actor computes one reply at a time.
            locks = [asyncio.Semaphore(1), self._cores] if computes(model) else []
            queue = iter(trials)

            async def play_some() -> None:
                for trial in queue:
                    try:
                        await play(trial, agent, self._journal, locks)
                    except Exception as error:
                        await self._failed(trial, error)
                    else:
                        self._tasks.create_task(self._score(trial))

            try:
                async with asyncio.TaskGroup() as players:
                    for _ in trials[: self._config.scale.trials_per_agent]:
                        players.create_task(play_some())
            finally:
                await agent.stop()

    async def _score(self, trial: Trial) -> None:
        actor = next(self._judges)
        try:
            # Two stages, so that a slow judge model does not keep the sandbox idle.
            async with self._measuring:
                await Judging(trial, await self._journal.read(trial), actor, self._journal).measure()
            async with self._grading:
                transcript = await self._journal.read(trial)
                await Judging(trial, transcript, actor, self._journal).score()
                self._on_row(trial_row(self._plan, trial, transcript))
        except Exception as error:
            await self._failed(trial, error)

    async def _failed(self, trial: Trial, error: Exception) -> None:
        if isinstance(error, StoreError):
            raise error
        if isinstance(error, OverBudget):
            self.over_budget = True
            return
        worded = isinstance(error, CallFailed | UserError)
        message = str(error) if worded else f"{type(error).__name__}: {error}"
        await self._journal.record(trial, {"event": "error", "message": message[:2000]})
        self._on_row(trial_row(self._plan, trial, await self._journal.read(trial)))
