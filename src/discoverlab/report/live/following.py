"""Keeps the report of some run folders up to date, and writes nothing.

Progress and one transcript cost the same however many trials have finished. The tables cannot, as they are
computed from all of them, so they are made again only as often as a fixed share of a core allows.
"""

import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from discoverlab.config.benchmarks import import_plugins
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.views import Column, Table, Text, View
from discoverlab.report.merge import Source, id_suffix, merge
from discoverlab.report.page.blocks import block
from discoverlab.report.page.overview import Cards, overview
from discoverlab.report.page.story import story
from discoverlab.report.progress import duration, model_table, remarks, state_line, summary_line
from discoverlab.report.shared_views import report_views
from discoverlab.report.text import printable
from discoverlab.results.disk import stamp
from discoverlab.results.progress import count_progress, is_running, launch_progress
from discoverlab.results.run import MANIFEST, REDONE, Run

TABLES_SHARE = 0.03
"""Of one core."""
LEAST_SECONDS = 2.0
SECONDS_A_TRIAL = 0.0002
"""About what the tables take, until that has been measured."""


@dataclass(frozen=True)
class Edition:
    """The report as it was last made."""

    version: str
    parts: list[Json]
    runs: list[Run]
    trials: dict[str, tuple[Source, Json]]
    """With each one's row, by its id on the page."""
    counted: dict[Run, Json]
    """The progress of the runs that no launch was working on."""
    launches: object
    endings: object
    made_at: float
    due_at: float


class Following:
    def __init__(self, folders: Sequence[Path], include_private: bool) -> None:
        self._folders = list({path.resolve(): path for path in map(Path.expanduser, folders)}.values())
        self._include_private = include_private
        self._runs: dict[Path, tuple[object, Run]] = {}
        self._cards: Cards = {}
        self._making, self._problem = threading.Lock(), ""
        # Its own time says nothing of the next one's, as it alone reads every transcript.
        first = self._make()
        self.edition = replace(
            first, due_at=first.made_at + len(first.trials) * SECONDS_A_TRIAL / TABLES_SHARE
        )

    def news(self) -> Json:
        """Each run's progress. If the tables are out of date, this sets off their making."""
        edition, said = self.edition, list(map(launch_progress, self._folders))
        launches, endings = self._state(said)
        due = endings != edition.endings and time.monotonic() >= edition.due_at
        if (due or launches != edition.launches) and self._making.acquire(blocking=False):
            threading.Thread(target=self._remake, args=(launches, endings), daemon=True).start()
        runs = [self._described(edition, run, own) for run, own in zip(edition.runs, said, strict=True)]
        age = time.monotonic() - edition.made_at
        behind = (
            f"The tables are from {duration(age)} ago." if endings != edition.endings and age > 10 else ""
        )
        return {"version": edition.version, "runs": runs, "remark": self._problem or behind}

    def trial(self, key: str, known: str) -> Json | None:
        """Its page, or None if it is still as `known`. Raises KeyError."""
        source, names = self.edition.trials[key]
        run, trial = source.run, source.trial
        earlier = len(run.attempts.get(source.file, ()))
        current = digest([run.plan.primary, run.plan.thresholds, earlier, stamp(run.path / source.file)])
        if current == known:
            return None
        now = replace(Source.of(run, trial), overruled=source.overruled)
        told = story(now, now.row | {"judge": names["judge"]}, self._include_private)
        return told | {"stamp": current}

    def _state(self, said: list[Json | None]) -> tuple[object, object]:
        """What changes when a launch or a redo begins or ends, and what changes when a trial ends."""
        files = [stamp(folder / name) for folder in self._folders for name in (MANIFEST, "summary.json")]
        running = list(map(is_running, said))
        return (files, running), [progress and progress["endings"] for progress in said]

    def _remake(self, launches: object, endings: object) -> None:
        try:
            self.edition = self._make()
            self._problem = ""
        except Exception as error:  # as when a folder is moved away; the last edition stays
            self._problem = printable(f"The report cannot be brought up to date: {error}")
            self.edition = replace(self.edition, launches=launches, endings=endings)
        finally:
            self._making.release()

    def _make(self) -> Edition:
        began = time.thread_time()
        said = list(map(launch_progress, self._folders))
        state = self._state(said)  # first, so that a change meanwhile is not missed
        runs = list(map(self._run, self._folders))
        self._cards = {key: card for key, card in self._cards.items() if key[0] in runs}
        merged = merge(runs, self._include_private)
        parts = [overview(part, report_views(part), self._cards) for part in merged]
        trials = {
            row["trial_id"]: (part.sources[row["trial_id"]], row) for part in merged for row in part.trials
        }
        idle = [run for run, progress in zip(runs, said, strict=True) if not is_running(progress)]
        counted = {run: count_progress(run) for run in idle}
        wait = max((time.thread_time() - began) / TABLES_SHARE, LEAST_SECONDS)
        now = time.monotonic()
        return Edition(secrets.token_hex(4), parts, runs, trials, counted, *state, now, now + wait)

    def _run(self, folder: Path) -> Run:
        """The same for as long as its plan is, so that it reads only the transcripts that have changed."""
        stamps = list(map(stamp, [folder / MANIFEST, *sorted(folder.glob(f"{REDONE}/*"))]))
        if folder not in self._runs or self._runs[folder][0] != stamps:
            self._runs[folder] = stamps, Run(folder)
            import_plugins(self._runs[folder][1].config.plugins)
        return self._runs[folder][1]

    def _described(self, edition: Edition, run: Run, said: Json | None) -> Json:
        running = is_running(said)
        progress = said if running else edition.counted.get(run, said)
        name = printable(run.path.resolve().name)
        head = {"part": printable(run.config.benchmark), "name": name, "running": running}
        if progress is None:
            return head | {"line": "", "blocks": []}
        views: list[View] = [replace(model_table(progress), title=f"Progress of {name}")]
        if causes := "\n".join(remarks(progress)):
            hidden = run.config.report.include_private and not self._include_private
            views.append(Text("causes", "Latest causes", "See discoverlab status." if hidden else causes))
        peers = [each for each in edition.runs if each.config.benchmark == run.config.benchmark]
        blocks = [block(view) | {"run": peers.index(run)} for view in views]
        suffix = id_suffix(run, peers)
        for key, title, last in (
            ("under_way", "Under way", "replies"),
            ("latest", "Latest to end" if running else "Errors", "outcome"),
        ):
            if trials := progress[key]:
                names = ("task", "model", "seed", last)
                table = Table(key, title, list(map(Column, names)), [[t[n] for n in names] for t in trials])
                blocks.append(block(table) | {"ids": [t["trial_id"] + suffix for t in trials], "half": True})
        return head | {"line": f"{state_line(progress)}: {summary_line(progress)}", "blocks": blocks}
