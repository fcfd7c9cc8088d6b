"""Turns a transcript into its rows of trials.parquet and scores.parquet, and says what it still needs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from discoverlab.config.schema import JudgeSpec, with_members
from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Json, offered_tools
from discoverlab.core.measures import FINISHED
from discoverlab.results.events import Score, Status
from discoverlab.results.plan import Plan
from discoverlab.results.transcript import Transcript

STATUSES: tuple[Status, ...] = get_args(Status)
TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")


def outcome(row: Json) -> str:
    """Its status, with `scored` told apart into `passed` and `failed`."""
    return row["status"] if row["status"] != "scored" else "passed" if row["passed"] else "failed"


def entry_name(model: str, condition: str) -> str:
    """Of one model under one condition, which has a label only if the run has several."""
    return f"{model} ({condition})" if condition else model


def column_names(rows: Iterable[Json]) -> list[str]:
    """Of all the rows, as tasks differ in their labels."""
    return list(dict.fromkeys(name for row in rows for name in row))


def as_tabled(row: Json) -> Json:
    """In a user's tables an unfinished trial has neither passed nor failed, so that a mean leaves it out."""
    return row if row["status"] in FINISHED else row | {"passed": None}


@dataclass(frozen=True)
class Standing:
    """All that a launch needs of a transcript, and small enough to keep for every trial."""

    row: Json
    scores: list[Json]
    answer: Json
    """What the Parquet tables tell of it, which is nothing if the task is private."""
    spent_usd: float
    damage: str | None
    started: bool
    done: bool
    replies: int
    """Of the agent and any critic."""
    answered_at: str
    proven: bool
    """The agent has given a whole reply."""
    needs_measuring: bool
    needs_scoring: bool
    needs_grade: tuple[JudgeSpec, ...]


def standing(plan: Plan, trial: Trial, transcript: Transcript, earlier: Sequence[str] = ()) -> Standing:
    """`earlier` holds the outcomes of the attempts that were set aside."""
    judges = [] if transcript.damage else unscored_judges(plan, transcript)
    graded = {key for key, grade in transcript.grades.items() if grade.status == "scored"}
    ungraded = [judge for judge in with_members(judges) if plan.judge_key(judge) not in graded]
    replies = transcript.replies
    answer = {} if trial.task.private else transcript.answer or {}
    return Standing(
        row=trial_row(plan, trial, transcript, earlier),
        scores=score_rows(plan, trial, transcript),
        answer={name: answer.get(name) for name in plan.benchmark.answer_columns},
        spent_usd=transcript.spent_usd,
        damage=transcript.damage,
        started=bool(replies),
        done=transcript.done,
        replies=len(transcript.dialogue) // 2,
        answered_at=transcript.answered_at,
        proven=any(reply.whole for reply in replies),
        needs_measuring=transcript.measure_version != plan.versions.measure,
        needs_scoring=bool(judges),
        needs_grade=() if transcript.done and transcript.answer is None else tuple(ungraded),
    )


def unscored_judges(plan: Plan, transcript: Transcript) -> list[JudgeSpec]:
    """The judges that have yet to score this trial under the plan's thresholds and versions."""

    def is_scored(judge: JudgeSpec) -> bool:
        score = transcript.scores.get((plan.score_key(judge), plan.thresholds))
        return score is not None and score.status != "judge_error"

    return [judge for judge in plan.config.judges if not is_scored(judge)]


def trial_row(plan: Plan, trial: Trial, transcript: Transcript, earlier: Sequence[str] = ()) -> Json:
    score = None if transcript.damage else transcript.scores.get((plan.primary, plan.thresholds))
    if score is None:
        error = transcript.damage or (transcript.error.message if transcript.error else None)
        row = _row(plan, trial, "error" if error else "pending", error, plan.config.judges[0].name)
    else:
        row = _scored(plan, trial, score)
    if row["status"] == "unavailable":
        row["status"] = "judge_error"
    return row | usage(transcript, trial.model in plan.imported, earlier)


def usage(transcript: Transcript, imported: bool = False, earlier: Sequence[str] = ()) -> Json:
    """The columns that a trial has, and a scoring has not."""
    replies, failed = transcript.replies, transcript.failed_calls
    paid = [entry for entry in transcript.dialogue if isinstance(entry, Reply)] + transcript.replaced_replies
    paid += [call.reply for call in failed if call.caller != "judge"]
    paid += [call.reply for call in transcript.player_calls]
    judged = [reply for asked in transcript.judge_replies.values() for reply in asked]
    judged += [call.reply for call in failed if call.caller == "judge"]
    faults = Counter[str](call.fault for call in failed if call.caller == "agent")
    failed_calls, own = faults.total(), [call.reply for call in transcript.player_calls] or replies
    for reply in replies:  # those that reached the episode, as an agent's class may give
        if reply.finish_reason == "content_filter":
            faults["refused"] += 1
        elif not (reply.truncated or reply.text.strip() or offered_tools(transcript.dialogue)):
            faults["tool_call" if reply.tool_calls else "empty"] += 1
    tokens = {name: sum(getattr(reply, name) for reply in paid) for name in TOKENS}
    cost = _cost(paid) if transcript.isolated and not imported else None
    # With neither a count nor a price, nobody told us, which is not the same as none.
    uncounted = cost is None and not any(tokens.values())
    return {
        "isolated": transcript.isolated,
        "agent_version": transcript.program and transcript.program.version,
        "confinement": transcript.program and transcript.program.confinement,
        "calls": len(own),
        **(dict.fromkeys(TOKENS) if uncounted else tokens),
        "cost_usd": cost,
        "judge_cost_usd": _cost(judged),
        "truncated_replies": sum(reply.truncated for reply in own),
        "dropped_observations": max((reply.dropped for reply in replies), default=0),
        "dropped_replies": max([0, *(len(reply.left_out) - reply.dropped for reply in replies)]),
        "failed_calls": failed_calls,
        "refusals": faults["refused"],
        "empty_replies": faults["empty"],
        "broken_replies": faults["broken"],
        "stray_tool_calls": faults["tool_call"],
        "redone": len(earlier),
        "first_outcome": earlier[0] if earlier else None,
    }


def score_rows(plan: Plan, trial: Trial, transcript: Transcript) -> list[Json]:
    # One name may stand for several keys, if a judge's settings, prompt or version changed.
    current = set(map(plan.score_key, with_members(plan.config.judges)))
    taken = {key.partition("#")[0] for key in current}
    rows = []
    for (key, thresholds), score in [] if transcript.damage else sorted(transcript.scores.items()):
        judge = score.judge
        if key not in current and judge in taken and key != plan.primary:
            judge = key if "#" in key else f"{key}#v1"  # or the old scores would be pooled with the new
        rows.append(
            _scored(plan, trial, score)
            | {
                "judge": judge,
                "thresholds": thresholds,
                "primary": (key, thresholds) == (plan.primary, plan.thresholds),
                "reason": None if _withheld(plan, trial) else score.reason,
            }
        )
    return rows


def _withheld(plan: Plan, trial: Trial) -> bool:
    return trial.task.private and not plan.config.report.include_private


def _scored(plan: Plan, trial: Trial, score: Score) -> Json:
    secret = score.status == "judge_error" and _withheld(plan, trial)  # it may quote the judge
    error = "the judge failed; see the transcript" if secret else score.error
    return _row(plan, trial, score.status, error, score.judge) | score.columns


def _row(plan: Plan, trial: Trial, status: Status | str, error: str | None, judge: str) -> Json:
    return {
        "trial_id": trial.id,
        "benchmark": plan.config.benchmark,
        "model": trial.model,
        "task": trial.task.id,
        "seed": trial.seed,
        "condition": plan.label(trial.condition),
        **trial.condition,
        **trial.task.labels,
        "private": trial.task.private,
        "status": status,
        "error": error,
        "judge": judge,
        "passed": False,
        **dict.fromkeys(plan.benchmark.columns),
    }


def _cost(replies: Iterable[Reply]) -> float | None:
    costs = [reply.cost_usd for reply in replies]
    return None if None in costs else sum((cost for cost in costs if cost), 0.0)
