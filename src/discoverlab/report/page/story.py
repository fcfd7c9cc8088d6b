"""One trial's page: its outcome, its judges, and its conversation."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Json, Turn
from discoverlab.core.views import Cell, Column, Criterion, Table, Text, View
from discoverlab.report.merge import Source
from discoverlab.report.page.blocks import block, number_columns
from discoverlab.report.text import printable
from discoverlab.results.privacy import without_quotes
from discoverlab.results.rows import outcome
from discoverlab.results.tally import tally
from discoverlab.results.transcript import Transcript

MAX_OBSERVATION = 6_000
"""Characters of raw data shown. Words are never cut."""
FOLD_OVER, FOLD_DATA_OVER = 1_500, 350
Censor = Callable[[str], str]
"""Gives the text of an error as it may be shown."""
_WHY = {
    "no_answer": "A trial without an answer counts as a failure.",
    "judge_error": "The judge gave no score. That is not the agent's fault; a resume or rescore asks again.",
    "error": "The trial was stopped through no fault of the agent; a resume goes on with it.",
    "pending": "The trial is not finished.",
}
_NO_REASON = {"no_answer": "There was no answer to judge.", "scored": "This judge gave no reason in words."}


def story(source: Source, row: Json, include_private: bool, whole: bool = False) -> Json:
    """`row` is the trial's under the report's names. `whole` gives uncut observations and any traceback."""
    head: Json = {
        "outcome": outcome(row),
        "facts": [[printable(name), printable(text)] for name, text in _facts(source, row)],
        "why": _drawn(lambda: [_criteria(source, row)]),
    }
    if source.run.published:
        notice = "This trial is from a results folder, which holds no transcripts."
        answer = source.run.standing(source.trial).answer
        findings = [
            block(Text(name, name.capitalize(), text, code=True)) for name, text in answer.items() if text
        ]
        return head | {"notices": [notice, *_history(source)], "findings": findings, "steps": []}
    if row["private"] and not include_private:
        notice = "This task is private, so only its numbers are shown. Add --include-private for the rest."
        return head | {"notices": [notice, *_history(source)], "findings": [], "steps": []}
    transcript = source.transcript()
    # An outage stops many trials with one message, so a public trial's error may quote a private task.
    censor = without_quotes if source.run.plan.private_trials and not include_private else str
    findings = []
    if transcript.measured is not None:
        trial = source.run.revealed(source.trial)
        findings = _drawn(source.run.benchmark.trial_views, trial, transcript.answer, transcript.measured)
    findings += map(block, [*_judges(source, transcript, censor), *_troubles(transcript)])
    head["why"] += map(block, _reason(source, row, transcript, censor))
    if whole and transcript.error:
        head["traceback"] = censor(transcript.error.traceback)
    notice = row["error"] or ("" if transcript.dialogue else "This trial has not started.")
    return head | {
        "notices": [printable(text) for text in (censor(notice), *_history(source)) if text],
        "findings": findings,
        "steps": list(_steps(source, transcript, None if whole else MAX_OBSERVATION)),
        "file": source.file,
    }


def _criteria(source: Source, row: Json) -> View:
    ending, scored = outcome(row), row["status"] in ("scored", "judge_error", "no_answer")
    criteria = source.run.benchmark.criteria(source.row, source.run.config.thresholds) if scored else ()
    title = {"passed": "Why it passed", "failed": "Why it failed", "no_answer": "Why it failed"}.get(ending)
    title = title or "No result yet"
    if not criteria:
        given = (
            f"{name} {value:g}" for name, value in source.run.config.thresholds.items() if value is not None
        )
        thresholds = ", ".join(given)
        plain = f"Its thresholds: {thresholds}." if thresholds else "Its benchmark names no thresholds."
        return Text("criteria", title, _WHY.get(ending, plain), half=True)
    columns = [Column(name) for name in ("Test", "Value", "Needed", "Result")]
    rows: list[list[Cell]] = [
        [each.name, _value(each), each.needed, {True: "met", False: "not met", None: "–"}[each.met]]
        for each in criteria
    ]
    note = " ".join(filter(None, [source.run.benchmark.cause_in_words(row), _WHY.get(ending)]))
    return Table("criteria", title, columns, rows, note)


def _value(criterion: Criterion) -> str:
    text = Column("").text(criterion.value)
    # A near miss must not be rounded to its threshold.
    on_the_line = isinstance(criterion.value, float) and text == criterion.needed.rpartition(" ")[2]
    return f"{criterion.value:.15g}" if on_the_line else text


def _reason(source: Source, row: Json, transcript: Transcript, censor: Censor) -> Iterator[View]:
    plan, title = source.run.plan, f"The reason of the judge: {row['judge']}"
    score = transcript.scores.get((plan.primary, plan.thresholds))
    if score is None:
        return
    if reason := str(score.reason or "").strip():
        yield Text("judge", title, reason, half=True)
    else:
        why = _NO_REASON.get(score.status, f"There is none, as the judge failed: {score.error}")
        yield Text("no_reason", title, censor(why), half=True)


def _facts(source: Source, row: Json) -> Iterator[tuple[str, str]]:
    for name, column in number_columns(source.run.benchmark, [row["judge"]]).items():
        if row[name] is not None:
            yield column.name, column.text(row[name])
    usage = {"Calls": row["calls"], "Tokens": tally([row]).tokens, "Cost ($)": row["cost_usd"]}
    for name, value in usage.items():
        yield name, "unknown" if value is None else Column("").text(value)
    yield "Id", source.trial.id


def _history(source: Source) -> Iterator[str]:
    if source.attempt:
        yield f"This is attempt {source.attempt.number}, which was set aside and does not count."
    elif attempts := source.run.attempts.get(source.run.transcript_name(source.trial)):
        earlier = ", ".join(f"attempt {each.number}: {each.outcome}" for each in attempts)
        command = f"discoverlab show RUN_DIR {source.trial.id} --attempt {attempts[-1].number}"
        yield f"This trial was redone ({earlier}). To read an earlier attempt: {command}"
    if source.overruled:
        yield f"This trial has different results in different runs: {source.conflict}."
    if not source.row["isolated"]:
        yield "Its player was not isolated: it could have read the truth."


def _drawn(views: Callable[..., list[View]], *arguments: Any) -> list[Json]:
    try:
        return [block(view) for view in views(*arguments)]
    except Exception as error:  # one odd trial, or a plug-in's slip, must not cost a whole run its report
        return [block(Text("undrawn", "This could not be drawn", f"{type(error).__name__}: {error}"))]


def _judges(source: Source, transcript: Transcript, censor: Censor) -> Iterator[View]:
    """Less the primary judge's reason, with which the page opens."""
    primary = source.run.plan.judge_key(source.run.config.judges[0])
    latest = {event.judge: event for event in transcript.grades.values()}
    for event in transcript.grades.values():
        title = f"Judge: {event.judge}{'' if event is latest[event.judge] else ' (earlier)'}"
        grade = event.grade
        if event.key == primary and (grade is None or grade.keys() <= {"score", "reason"}):
            continue
        if grade is None:
            yield Text("grade", title, f"No score ({censor(str(event.error))})")
        else:
            shown = [name for name in grade if (event.key, name) != (primary, "reason")]
            rows = [[name, _readable(grade[name])] for name in shown]
            yield Table("grade", title, [Column("Field"), Column("Finding")], rows)


def _troubles(transcript: Transcript) -> Iterator[View]:
    if transcript.failed_calls:
        columns = [Column("Of the"), Column("Cause"), Column("Output tokens"), Column("Cost ($)")]
        rows: list[list[Cell]] = [
            [call.caller, call.detail, call.reply.output_tokens, call.reply.cost_usd]
            for call in transcript.failed_calls
        ]
        yield Table("failed_calls", "Calls that gave no usable reply", columns, rows, "They used no round.")


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        lines = (f"{name}: " + _readable(item).replace("\n", "; ") for name, item in value.items())
        return "\n".join(lines) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_readable, value)) or "none"
    return Column("").text(value) if isinstance(value, str | int | float | None) else json.dumps(value)


def _steps(source: Source, transcript: Transcript, limit: int | None) -> Iterator[Json]:
    """The opening, and then each of the agent's replies with what came of it."""
    step: Json = {"title": "Opening", "blocks": []}
    speaker, last_round = None, 0
    for entry in transcript.dialogue:
        if isinstance(entry, Turn):
            step["blocks"] += _drawn(source.run.benchmark.turn_views, source.trial, entry)
            step["blocks"] += (_message(message, limit) for message in entry.messages)
            speaker = entry.aside and entry.aside.model
            # An episode may say in a turn's notes which round the turn closes.
            if isinstance(number := entry.notes.get("round"), int) and number > last_round:
                step["title"], last_round = f"Round {number}", number
        elif speaker:
            step["blocks"] += _reply(entry, f"Aside from {speaker}")
        else:
            if step["blocks"]:
                yield step
            step = {"title": "Reply", "blocks": _reply(entry, "Agent")}
    if step["blocks"]:
        yield step
    for number, call in enumerate(transcript.player_calls, 1):
        sent = [
            _message(replace(each, observation=True), limit) | {"title": "To its model"}
            for each in call.messages
        ]
        yield {"title": f"Model call {number}", "blocks": [*sent, *_reply(call.reply, "Its model")]}


def _speech(role: str, speaker: str, text: str, folded: bool) -> Json:
    return {
        "kind": "speech",
        "role": role,
        "title": printable(speaker),
        "text": printable(text),
        "folded": folded,
    }


def _message(message: Message, limit: int | None) -> Json:
    text = _as_written(message.content) if message.role == "tool" else message.content
    if message.observation and limit and len(text) > limit:
        text = f"{text[:limit]}\n… {len(text) - limit:,} more characters are in the transcript file."
    speaker = "System prompt" if message.role == "system" else "To the agent"
    if message.observation:
        speaker = "Observations"
    if message.role == "tool":
        speaker = "Tool error" if message.is_error else "Tool result"
    longest = FOLD_DATA_OVER if message.observation else FOLD_OVER
    return _speech("lab", speaker, text, folded=len(text) > longest)


def _reply(reply: Reply, speaker: str) -> list[Json]:
    remarks = [speaker]
    if reply.truncated:
        remarks.append("cut off at the token limit")
    if reply.dropped:
        remarks.append(f"{reply.dropped} observation(s) were dropped to fit")
    if len(reply.left_out) > reply.dropped:
        remarks.append(f"{len(reply.left_out) - reply.dropped} earlier replies were dropped to fit")
    blocks = []
    if reply.reasoning:
        blocks.append(_speech("agent", "Reasoning", reply.reasoning, folded=True))
    if reply.text.strip() or len(remarks) > 1 or not reply.tool_calls:
        blocks.append(_speech("agent", " · ".join(remarks), reply.text.strip() or "(empty)", folded=False))
    for call in reply.tool_calls:
        blocks.append(_speech("agent", f"Tool call: {call.name}", _as_written(call.arguments), folded=False))
    return blocks


def _as_written(text: str) -> str:
    """A JSON object's values one by one, so that code and printed output keep their lines."""
    try:
        values = json.loads(text).items()
    except (ValueError, AttributeError, RecursionError):
        return text
    return "\n".join(
        f"{name}:\n{v}" if isinstance(v, str) else f"{name}: {json.dumps(v)}" for name, v in values
    )
