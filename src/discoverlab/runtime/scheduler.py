"""Runs a backlog: starts the workers, and takes each trial through playing and scoring."""

import asyncio
import contextlib
import heapq
import itertools
import logging
import traceback
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace

from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.models.failures import CallFailed, OverBudget
from discoverlab.models.gateway import Gateway
from discoverlab.models.handle import Handle
from discoverlab.models.places import Places
from discoverlab.models.routes import Redactor, Route, gateway_environment
from discoverlab.results.backlog import Backlog
from discoverlab.results.choosing import Course, courses_of, further_trials, with_trials
from discoverlab.results.events import TrialError
from discoverlab.results.store import Entry
from discoverlab.runtime.backend import Backend
from discoverlab.runtime.budget import LOOK_SECONDS, SpendFile, SweepBudget
from discoverlab.runtime.journal import Assignments, Journal
from discoverlab.runtime.players import Players
from discoverlab.runtime.workers.agent import AgentActor
from discoverlab.runtime.workers.driver_watch import DriverWatch
from discoverlab.runtime.workers.judge import JudgeActor
from discoverlab.runtime.workers.worker import Services, Worker

log = logging.getLogger(__name__)

SCORED_AT_ONCE = 64
"""For each model and judge actor. It bounds the transcripts that are held in memory."""
Queue = list[tuple[int, Trial]]
"""A heap of trials, each behind its rank in the order of play."""


class Scheduler:
    def __init__(
        self,
        backend: Backend,
        journal: Journal,
        routes: Sequence[Route],
        on_row: Callable[[Json], None],
        players: Players | None,
    ) -> None:
        self._backend = backend
        self._journal = journal
        self._routes = routes
        self._on_row = on_row
        self._players = players
        self._store = journal.store
        self._config = journal.store.config
        self._providers = {route.id: route.provider for route in routes}
        self._names = {route.id: route.spec.name for route in routes}
        self._agent_routes = {model.route_id for model in self._config.models}
        scale = self._config.scale
        # Each provider has its own places, so that a slow one holds up no other.
        self._agent_places: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(scale.agents)
        )
        self._scoring: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(SCORED_AT_ONCE * scale.judges)
        )
        limits = {provider: self._config.limits(provider) for provider in self._providers.values()}
        self._places = {name: Places(own.trials or 3 * own.concurrency) for name, own in limits.items()}
        self._redactor = Redactor(routes)
        self._queues: dict[tuple[int, str], Queue] = {}
        """Of the teams that are at work, by seed and model."""
        self._unended: set[str] = set()
        self._courses: list[Course] = []
        self._choosing = asyncio.Lock()
        self.over_budget = False

    async def run(self, backlog: Backlog) -> None:
        # Started trials come first. The rest keep the plan's order, so that any stop leaves a fair sample.
        trials = sorted(backlog.to_play, key=lambda trial: not self._store.standing(trial).started)
        ranks = {trial.id: rank for rank, trial in enumerate(trials)}
        if backlog.playing:
            self._courses = courses_of(self._store.plan)
        for course in self._courses:
            ranks |= self._ranks(course)
        self._book = SpendFile.of(self._store, [*trials, *backlog.to_score])
        async with asyncio.TaskGroup() as self._chores, contextlib.AsyncExitStack() as stack:
            stack.callback(self._chores.create_task(self._backend.tend()).cancel)
            self._budget = SweepBudget(self._backend, self._journal, self._routes, self._book)
            stack.callback(self._chores.create_task(self._budget.follow_ledger()).cancel)
            await self._start_workers(stack)
            async with asyncio.TaskGroup() as self._tasks:
                for trial in trials:
                    self._queue(trial, ranks[trial.id])
                for trial in backlog.to_score:
                    self._unended.add(trial.id)
                    self._tasks.create_task(self._score(trial))
                for course in self._courses:
                    self._expect(course)
            for provider, gateway in self._gateways.items():
                await self._hear(provider, gateway)

    async def _start_workers(self, stack: contextlib.AsyncExitStack) -> None:
        """All but the agent actors, which come and go."""
        self._gateways = {provider: self._start_gateway(provider, stack) for provider in self._places}
        gateways = {route.id: (route, self._gateways[route.provider]) for route in self._routes}
        plan = replace(self._store.plan, trials=[])
        self._services = Services(plan, self._backend.lab, gateways, self._budget.ledger)
        if self._players:
            stack.push_async_callback(self._players.lab.stop)
            self._services = replace(self._services, seats=(self._players.lab, self._players.secret))
        judges = []
        for _ in range(self._config.scale.judges):
            judge = self._backend.spawn("anywhere", JudgeActor, self._services, 2 * self._backend.cores)
            judges.append(await stack.enter_async_context(self._employ(judge)))
        self._judges = itertools.cycle(judges)

    def _start_gateway(self, provider: str, stack: contextlib.AsyncExitStack) -> Handle[Gateway]:
        """Beside the driver: the keys stay on its node, and a lost worker node loses no paid reply."""
        routes = [route for route in self._routes if route.provider == provider]
        gateway = self._backend.spawn(
            "beside the driver",
            Gateway,
            routes,
            gateway_environment(routes),
            self._config.limits(provider),
            self._config.retry,
            self._book,
            self._budget.ledger,
            DriverWatch().gone,
        )
        stack.push_async_callback(gateway.stop)
        stack.callback(self._chores.create_task(self._follow(provider, gateway)).cancel)
        return gateway

    async def _follow(self, provider: str, gateway: Handle[Gateway]) -> None:
        """Each answer also brings the gateway's log, which in an outage has no other way here."""
        while True:
            await asyncio.sleep(1)
            await self._hear(provider, gateway)

    async def _hear(self, provider: str, gateway: Handle[Gateway]) -> None:
        try:
            news = await gateway.call(Gateway.news)
        except Exception:  # its trials find that out too, and report it
            return
        self._places[provider].pause(news.paused)
        self._budget.pause(provider, news.paused)
        for route_id, traffic in news.traffic.items():
            self._journal.progress.heard(self._names[route_id], traffic, route_id in self._agent_routes)
        for name, reply in news.probes:
            self._journal.record_check(name, reply)

    @contextlib.asynccontextmanager
    async def _employ(self, worker: Handle[Worker]) -> AsyncIterator[Assignments]:
        assignments = Assignments(worker, self._journal)
        storing = self._chores.create_task(assignments.store_events())
        try:
            yield assignments
        finally:
            storing.cancel()
            await worker.stop()

    def _queue(self, trial: Trial, rank: int) -> None:
        self._unended.add(trial.id)
        self._budget.add(trial, rank)
        team = trial.seed, trial.model
        if team not in self._queues:
            self._queues[team] = []
            self._tasks.create_task(self._run_team(trial.seed, self._store.plan.models[trial.model]))
        heapq.heappush(self._queues[team], (rank, trial))

    async def _run_team(self, seed: int, model: ModelSpec) -> None:
        """Plays one model's trials of one seed. While they all wait for money, it gives up its actor."""
        provider = self._providers.get(model.route_id)
        queue = self._queues[seed, model.name]
        while queue:
            if self._may_begin(queue):
                async with self._agent_places[provider or f"agent {model.name}"]:
                    if self._may_begin(queue):
                        worker = self._backend.spawn("anywhere", AgentActor, self._services, model)
                        async with self._employ(worker) as agent:
                            await self._play_while_covered(agent, model, queue)
            elif self._budget.used_up:
                self.over_budget = True
                return
            else:
                await self._budget.next_look()
        del self._queues[seed, model.name]

    def _may_begin(self, queue: Queue) -> bool:
        """Ask anew after each wait, as an adaptive sweep may have put another trial first."""
        return bool(queue) and self._budget.covers(queue[0][1])

    async def _play_while_covered(self, agent: Assignments, model: ModelSpec, queue: Queue) -> None:
        playing = set[asyncio.Task[None]]()
        async with asyncio.TaskGroup() as players:
            while True:
                while self._may_begin(queue) and len(playing) < self._config.scale.trials_per_agent:
                    rank, trial = heapq.heappop(queue)
                    playing.add(players.create_task(self._take_turn(agent, model, queue, rank, trial)))
                if not playing:
                    return
                _, playing = await asyncio.wait(
                    playing, timeout=LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )

    async def _take_turn(
        self, agent: Assignments, model: ModelSpec, queue: Queue, rank: int, trial: Trial
    ) -> None:
        async with contextlib.AsyncExitStack() as places:
            if self._players:
                await places.enter_async_context(self._players.place(model))
            if provider := self._providers.get(model.route_id):
                await places.enter_async_context(self._places[provider].taken_by(model.route_id, rank))
            if self._budget.covers(trial):
                await self._play(agent, model, trial)
            else:  # trials have turned out dearer while it waited
                heapq.heappush(queue, (rank, trial))

    async def _play(self, agent: Assignments, model: ModelSpec, trial: Trial) -> None:
        # Only a trial that has its places may claim from the ledger, or others would wait for ever.
        await self._budget.open(trial)
        try:
            if self._players and model.plays_outside:
                await self._players.host(trial, lambda: agent.run(trial))
            else:
                await agent.run(trial)
        except Exception as error:
            await self._failed(trial, error)
        else:
            await self._budget.played(trial)
            self._tasks.create_task(self._score(trial))

    async def _score(self, trial: Trial) -> None:
        try:
            async with self._scoring[trial.model]:
                await next(self._judges).run(trial)
        except Exception as error:
            await self._failed(trial, error)
        else:
            await self._budget.close(trial)
            await self._ended(trial)

    async def _failed(self, trial: Trial, error: Exception) -> None:
        await self._budget.close(trial)
        if isinstance(error, OverBudget):
            self.over_budget = True
            return
        worded = isinstance(error, CallFailed | UserError)
        message = self._redactor.error(str(error) if worded else f"{type(error).__name__}: {error}")[:2000]
        trace = self._redactor.error("".join(traceback.format_exception(error)))
        log.info("Trial %s failed: %s", trial.id, message if worded else trace)
        standing = await asyncio.to_thread(self._store.standing, trial)
        wasted = (
            isinstance(error, CallFailed) and error.kind in ("unusable", "context") and not standing.proven
        )
        replay = wasted and standing.started and not standing.done
        await self._journal.record([(trial, Entry.of(TrialError(message, trace[-20_000:], replay)))])
        await self._ended(trial)

    async def _ended(self, trial: Trial) -> None:
        standing = await asyncio.to_thread(self._store.standing, trial)
        self._journal.progress.ended(trial, standing)
        self._on_row(standing.row)
        self._unended.discard(trial.id)
        for course in self._courses:
            if course.has(trial):
                await self._choose(course)

    async def _choose(self, course: Course) -> None:
        """Begins the trials that the course's results now call for, once the folder's plan holds them."""
        store = self._store
        async with self._choosing:
            while trials := await asyncio.to_thread(further_trials, store, course):
                kept = {trial.id for trial in store.trials if course.has(trial)}  # from an earlier launch
                store.replan(with_trials(store.plan, trials))
                await asyncio.to_thread(store.write_plan)
                ranks = self._ranks(course)
                for trial in trials:
                    if trial.id not in kept:
                        self._begin(trial, ranks[trial.id])
            self._expect(course)

    def _begin(self, trial: Trial, rank: int) -> None:
        """An earlier launch with other settings may have left a transcript of it."""
        standing = self._store.standing(trial)
        self._journal.progress.add(trial, standing.spent_usd, "pending" if standing.needs_scoring else None)
        self._on_row(standing.row)
        if standing.needs_scoring and standing.done:
            self._unended.add(trial.id)
            self._tasks.create_task(self._score(trial))
        elif standing.needs_scoring:
            self._queue(trial, rank)

    def _ranks(self, course: Course) -> dict[str, int]:
        """Courses take turns, so that a budget buys each about as many trials."""
        ranks = itertools.count(self._courses.index(course), len(self._courses))
        return {trial.id: next(ranks) for trial in course.trials(self._store.plan)}

    def _expect(self, course: Course) -> None:
        trials = course.trials(self._store.plan)
        if self._unended.isdisjoint(trial.id for trial in trials):
            self._budget.expect_no_more(trials[-1])
        else:
            step = len(self._courses)
            self._budget.expect(trials[-1], self._ranks(course)[trials[-1].id] + step, step)
