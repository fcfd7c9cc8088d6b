"""The driver's side of scoring: measure once, grade by each judge, and store every scoring."""

import asyncio
from dataclasses import asdict, dataclass

from discoverlab.config.schema import JudgeSpec
from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import Json
from discoverlab.core.errors import JudgeError, Unavailable
from discoverlab.models.failures import CallFailed
from discoverlab.results.plan import Plan
from discoverlab.results.transcript import Transcript
from discoverlab.runtime.backend import Handle
from discoverlab.runtime.journal import Journal


def unscored_judges(plan: Plan, transcript: Transcript) -> list[JudgeSpec]:
    """The judges that have yet to score this trial under the plan's thresholds."""

    def is_scored(judge: JudgeSpec) -> bool:
        event = transcript.score_events.get((plan.judge_key(judge), plan.thresholds))
        return event is not None and event["status"] != "judge_error"

    return [judge for judge in plan.config.judges if not is_scored(judge)]


@dataclass
class Judging:
    """The scoring of one finished trial."""

    trial: Trial
    transcript: Transcript
    actor: Handle
    journal: Journal

    def __post_init__(self) -> None:
        self._plan = self.journal.store.plan
        self._grading: dict[str, asyncio.Task[Json]] = {}
        self._writing = asyncio.Lock()

    async def measure(self) -> None:
        if self.transcript.measured is None:
            measured = await self.actor.call(
                "measure", self.trial, self.transcript.dialogue, self.transcript.answer
            )
            await self._record({"event": "measured", "measured": measured})

    async def score(self) -> None:
        await self._gather(unscored_judges(self._plan, self.transcript))

    async def _gather(self, judges: list[JudgeSpec]) -> list[Json]:
        """Asks each judge once, even one that also sits on a panel, and lets all finish if one fails."""
        for judge in judges:
            if (key := self._plan.judge_key(judge)) not in self._grading:
                self._grading[key] = asyncio.create_task(self._score_by(judge, key))
        tasks = [self._grading[self._plan.judge_key(judge)] for judge in judges]
        await asyncio.gather(*tasks, return_exceptions=True)
        for failure in [task.exception() for task in tasks]:
            if failure is not None:
                raise failure
        return [task.result() for task in tasks]

    async def _score_by(self, judge: JudgeSpec, key: str) -> Json:
        members = await self._gather(list(judge.panel))
        answer, graded = self.transcript.answer, self.transcript.grade_events.get(key)
        if answer is None:
            graded = {"status": "no_answer", "grade": None, "error": None}
        elif graded is None or graded["status"] != "scored":
            graded = {"event": "grade", "judge": judge.name, "key": key} | await self._grade(
                judge, key, members
            )
            await self._record(graded)
        grade, thresholds = graded["grade"], self._plan.config.thresholds
        columns = self._plan.benchmark.score(
            self.trial, answer, self.transcript.measured or {}, grade, thresholds
        )
        await self._record(
            {
                "event": "score",
                "judge": judge.name,
                "key": key,
                "thresholds": self._plan.thresholds,
                "status": graded["status"],
                "error": graded["error"],
                "reason": grade and grade.get("reason"),
                "columns": columns,
            }
        )
        return graded

    async def _grade(self, judge: JudgeSpec, key: str, members: list[Json]) -> Json:
        try:
            if judge.panel:
                grade = self._combine(judge, members)
            elif judge.model:
                grade = await self._ask_model(judge, key)
            else:
                grade = await self.actor.call("grade", self.trial, self.transcript.answer, judge.name)
        except Unavailable as error:
            return {"status": "unavailable", "grade": None, "error": f"unavailable: {error}"}
        except (JudgeError, CallFailed) as error:
            return {"status": "judge_error", "grade": None, "error": str(error)}
        return {"status": "scored", "grade": grade, "error": None}

    def _combine(self, judge: JudgeSpec, members: list[Json]) -> Json:
        # The median of those who answered would be another judge than the one that was named.
        for member, graded in zip(judge.panel, members, strict=True):
            if graded["grade"] is None:
                failure = Unavailable if graded["status"] == "unavailable" else JudgeError
                raise failure(f"{member.name}: {graded['error']}")
        return self._plan.benchmark.combine([graded["grade"] for graded in members])

    async def _ask_model(self, judge: JudgeSpec, key: str) -> Json:
        answer = self.transcript.answer
        if key not in self.transcript.unread:
            attempt = len(self.transcript.judge_replies.get(key, ()))
            reply = await self.actor.call("ask", self.trial, answer, judge.model, attempt)
            await self._record({"event": "judge_reply", "judge": judge.name, "key": key, **asdict(reply)})
        return await self.actor.call("read", self.trial, answer, self.transcript.unread[key])

    async def _record(self, event: Json) -> None:
        async with self._writing:
            await self.journal.record(self.trial, event)
            self.transcript.apply(event)
