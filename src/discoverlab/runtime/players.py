"""The driver's side of outside players: it opens the lab, starts programs, and gives out tokens."""

import asyncio
import contextlib
import secrets
import shutil
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import cast

from discoverlab.config.schema import ModelSpec
from discoverlab.core.allowance import ALLOWANCE
from discoverlab.core.benchmark import Trial
from discoverlab.core.errors import UserError
from discoverlab.report.terminal import say
from discoverlab.results.disk import replace_file, writing
from discoverlab.results.events import NotIsolated, ProgramStarted
from discoverlab.results.store import Entry, Store
from discoverlab.runtime.backend import Backend
from discoverlab.runtime.blocking import run_blocking
from discoverlab.runtime.journal import Journal
from discoverlab.runtime.outside.program import (
    Program,
    find_mechanism,
    make_scratch,
    temporary_folder,
    url_of,
)
from discoverlab.runtime.outside.seats import Seats, token_of
from discoverlab.runtime.outside.server import LabServer, listen

EXIT_SECONDS = 5.0
"""For a program to read its last answer and end by itself."""


def players_for(store: Store, names: set[str]) -> "Players | None":
    models = [model for model in store.config.models if model.plays_outside and model.name in names]
    return Players(store, models) if models else None


class Players:
    """Made before anything is bought, so that a missing program or a port in use stops the launch."""

    def __init__(self, store: Store, models: list[ModelSpec]) -> None:
        config = store.config
        commands = [model for model in models if model.command]
        mechanism, problem = find_mechanism()
        if commands and problem and not config.sandbox.allow_unconfined_commands:
            raise UserError(
                f"The command of '{commands[0].name}' cannot be confined here, as {problem}. To run it with "
                "your own rights, and have its results marked, set sandbox.allow_unconfined_commands=true."
            )
        self._programs = {model.name: Program(model, store.path, mechanism) for model in commands}
        for program in self._programs.values():
            run_blocking(program.require_version())
        try:
            with listen(config.lab.host, config.lab.port) as trial_run:
                self._address = config.lab.host, trial_run.getsockname()[1]
        except OSError as error:
            raise UserError(f"The lab cannot listen there ({error}); change lab.host or lab.port.") from None
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.lab.host, config.lab.host)
        self._reached_at = host, self._address[1]
        self.secret = secrets.token_bytes(32)

    def start(self, backend: Backend, journal: Journal) -> None:
        self.lab = backend.serve(LabServer, *self._address, temporary_folder())
        self._journal = journal
        self._running = asyncio.Semaphore(journal.store.config.scale.commands or 2 * backend.cores)

    def place(self, model: ModelSpec) -> contextlib.AbstractAsyncContextManager[None]:
        return self._running if model.command else contextlib.nullcontext()

    async def host(self, trial: Trial, play: Callable[[], Awaitable[None]]) -> None:
        """Has the trial's player at the lab for as long as `play` takes."""
        token = token_of(self.secret, trial.id)
        program = self._programs.get(trial.model)
        if program is None or program.mechanism == "none":
            await self._journal.record([(trial, Entry.of(NotIsolated()))])
        if program:
            started = ProgramStarted(program.model.version, program.mechanism)
            await self._journal.record([(trial, Entry.of(started))])
        await self.lab.call(Seats.open, token)
        if program:
            scratch = make_scratch(token)  # before the rollout starts, as the lab keeps the data there
            player = asyncio.create_task(self._run(program, trial, token, scratch))
            player.add_done_callback(lambda _: shutil.rmtree(scratch, ignore_errors=True))  # if no warden did
        else:
            player = asyncio.create_task(self._invite(trial, token))
        finished = False
        try:
            await play()
            finished = True
            await asyncio.wait([player], timeout=EXIT_SECONDS)
        finally:
            player.cancel()
            await asyncio.wait([player])
            if not asyncio.current_task().cancelling():  # type: ignore[union-attr]
                await self.lab.call(Seats.close, token, finished)

    async def _invite(self, trial: Trial, token: str) -> None:
        say(
            f"{trial.model} may play trial {trial.id}. Give it only this line:\n"
            f"DISCOVERLAB_URL={url_of(self._reached_at)} DISCOVERLAB_TOKEN={token}"
        )

    async def _run(self, program: Program, trial: Trial, token: str, scratch: Path) -> None:
        output = bytearray()
        allowance = cast(int | None, trial.condition.get(ALLOWANCE))
        try:
            # What an earlier start computed after its last call is lost, so that is not charged.
            earlier = await asyncio.to_thread(self._journal.store.transcript, trial)
            used = max((reply.cpu_seconds for reply in earlier.replies), default=0.0)
            status = await program.run(self._reached_at, token, scratch, output, allowance, used)
            last_words = output[-400:].decode(errors="replace").replace(token, "[token]").strip()
            problem = f"The command ended with status {status}: {last_words}" if status else None
        except Exception as error:  # whatever it is, the trial must not wait for ever
            problem = f"The command could not be started ({error})."
        finally:
            with contextlib.suppress(UserError), writing(folder := self._journal.store.path / "programs"):
                folder.mkdir(exist_ok=True)
                replace_file(folder / f"{trial.id}.log", bytes(output).replace(token.encode(), b"[token]"))
        await self.lab.call(Seats.leave, token, problem)
