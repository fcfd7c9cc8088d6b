"""Turns a transcript into its rows of trials.parquet and scores.parquet."""

from collections.abc import Iterable

from discoverlab.config.schema import with_members
from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Reply
from discoverlab.core.episode import Json
from discoverlab.results.plan import Plan
from discoverlab.results.transcript import Transcript

FINAL = ("scored", "no_answer")
"""The statuses that a resume leaves alone."""
STATUSES = (*FINAL, "error", "judge_error", "pending")


def trial_row(plan: Plan, trial: Trial, transcript: Transcript) -> Json:
    score = transcript.score_events.get((plan.primary, plan.thresholds))
    if score is None:
        status = "error" if transcript.error else "pending"
        score = {
            "judge": plan.config.judges[0].name,
            "status": status,
            "error": transcript.error,
            "columns": {},
        }
    replies, paid = transcript.replies, transcript.replies + transcript.aside_replies
    return _scored(plan, trial, score) | {
        "status": "judge_error" if score["status"] == "unavailable" else score["status"],
        "calls": len(replies),
        "input_tokens": sum(reply.input_tokens for reply in paid),
        "output_tokens": sum(reply.output_tokens for reply in paid),
        "cached_tokens": sum(reply.cached_tokens for reply in paid),
        "reasoning_tokens": sum(reply.reasoning_tokens for reply in paid),
        "cost_usd": _cost(paid),
        "judge_cost_usd": _cost(reply for asked in transcript.judge_replies.values() for reply in asked),
        "truncated_replies": sum(reply.truncated for reply in replies),
        "dropped_observations": max((reply.dropped for reply in replies), default=0),
    }


def score_rows(plan: Plan, trial: Trial, transcript: Transcript) -> list[Json]:
    events = transcript.score_events
    # One name may stand for several keys, if a judge's settings or prompt changed. They must not be pooled.
    current = set(map(plan.judge_key, with_members(plan.config.judges)))
    taken = {key.partition("#")[0] for key in current}
    rows = []
    for (key, thresholds), event in sorted(events.items()):
        superseded = key not in current and event["judge"] in taken and key != plan.primary
        rows.append(
            _scored(plan, trial, event)
            | {
                "judge": key if superseded else event["judge"],
                "thresholds": thresholds,
                "primary": (key, thresholds) == (plan.primary, plan.thresholds),
                "reason": None if _withheld(plan, trial) else event["reason"],
            }
        )
    return rows


def _withheld(plan: Plan, trial: Trial) -> bool:
    return trial.task.private and not plan.config.report.include_private


def _scored(plan: Plan, trial: Trial, score: Json) -> Json:
    secret = score["status"] == "judge_error" and _withheld(plan, trial)  # it may quote the judge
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
        "status": score["status"],
        "error": "the judge failed; see the transcript" if secret else score["error"],
        "judge": score["judge"],
        "passed": False,
        **dict.fromkeys(plan.benchmark.columns),
        **score["columns"],
    }


def _cost(replies: Iterable[Reply]) -> float | None:
    costs = [reply.cost_usd for reply in replies]
    return None if None in costs else sum((cost for cost in costs if cost), 0.0)
