"""What agent and judge actors share: each works on whole trials, and hands every event to the driver."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from discoverlab.config.benchmarks import import_plugins
from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import Trial
from discoverlab.core.lab import Lab
from discoverlab.models.asking import Asking
from discoverlab.models.gateway import Gateway
from discoverlab.models.handle import Handle
from discoverlab.models.ledger import Ledger
from discoverlab.models.routes import Route
from discoverlab.results.events import Event
from discoverlab.results.plan import Plan
from discoverlab.results.store import Entry
from discoverlab.results.transcript import Transcript
from discoverlab.runtime.outside.seats import Seats
from discoverlab.runtime.rollout import Sink

EventId = tuple[int, int]
"""The job's number, and the event's."""


@dataclass(frozen=True)
class Services:
    """What a worker is given. It holds no provider's key, and its plan no trials."""

    plan: Plan
    lab: Lab
    gateways: Mapping[str, tuple[Route, Handle[Gateway]]]
    """By the model's `route_id`."""
    ledger: Handle[Ledger] | None = None
    seats: tuple[Handle[Seats], bytes] | None = None
    """The lab for outside players, and the secret from which their tokens are made."""

    def asking(self, model: ModelSpec, sink: Sink) -> Asking:
        route, gateway = self.gateways[model.route_id]
        return Asking(route, gateway, self.plan.config.retry, sink)


class Worker(ABC):
    def __init__(self, services: Services) -> None:
        import_plugins(services.plan.config.plugins)
        self.services = services
        self._running: dict[str, asyncio.Task[None]] = {}
        self._unstored: dict[EventId, tuple[Entry, asyncio.Future[None]]] = {}
        self._numbers = itertools.count()
        self._arrived = asyncio.Event()

    @abstractmethod
    async def run(self, trial: Trial, transcript: Transcript, sink: Sink) -> None: ...

    async def work(self, job: int, trial: Trial, transcript: Transcript) -> None:
        """Takes the trial on from where its transcript ends."""

        async def sink(event: Event) -> None:
            event_id = (job, next(self._numbers))
            stored = asyncio.get_running_loop().create_future()
            self._unstored[event_id] = Entry.of(event), stored
            self._arrived.set()
            await stored
            transcript.apply(event)

        if given_up := self._running.get(trial.id):  # the driver lost touch, and has asked again
            given_up.cancel()
        self._running[trial.id] = task = asyncio.current_task()  # type: ignore[assignment]
        try:
            await self.run(trial, transcript, sink)
        finally:
            if self._running.get(trial.id) is task:
                del self._running[trial.id]

    async def take_events(self, stored: list[EventId]) -> dict[EventId, Entry]:
        """Lets the trials go on whose events are now `stored`, and waits for more events."""
        for event_id in stored:
            if (waiting := self._unstored.pop(event_id, None)) and not waiting[1].done():
                waiting[1].set_result(None)
        while not self._unstored:
            self._arrived.clear()
            await self._arrived.wait()
        return {event_id: entry for event_id, (entry, _) in self._unstored.items()}

    async def ready(self) -> bool:
        """Returns once it is there, as after a restart."""
        return True
