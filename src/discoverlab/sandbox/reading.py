"""Reads what a job wrote. The law could have written any of it, so nothing is taken on trust."""

import json
import math
import re
from dataclasses import replace
from typing import Any

from discoverlab.sandbox.job import (
    MAX_ERROR_CHARS,
    MAX_NAME_CHARS,
    MAX_PRINTED_CHARS,
    FitJob,
    Job,
    JobResult,
    ScriptJob,
)

_QUOTED_PATH = r"(?<=')/[^'/]+/[^']*(?=')"  # which may hold spaces
_PATH = re.compile(_QUOTED_PATH + r"|(?<![\w)\]])/[^\s/'\"()]+(?:/[^\s/'\"()]*)+")


def read_result(job: Job, written: bytes, ending: str) -> JobResult:
    """The result in the last whole line. `ending` says what happened, should the job not have finished."""
    line = written.rpartition(b"\n")[0].rpartition(b"\n")[2]
    if not line:
        return JobResult(error=ending)
    try:
        state = json.loads(line)
        outcome = _fit(job, state) if isinstance(job, FitJob) else JobResult()
        outcome = replace(outcome, calls=_count(state.get("calls", 0)))
        if isinstance(job, ScriptJob):
            outcome = replace(outcome, printed=_printed(state.get("printed", "")))
        if state.get("done") is not True:
            return replace(outcome, error=ending)
        if state.get("error") is not None:
            return replace(outcome, error=_text(state["error"]))
        if isinstance(job, FitJob | ScriptJob):
            return outcome
        return replace(outcome, positions=_positions(job, state["positions"]), warning=_warning(state))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return JobResult(error="the law tampered with its result")


def _fit(job: Job, state: Any) -> JobResult:
    declared, params = {}, {}
    for name, spec in state.get("declared", {}).items():
        low, high = map(_optional, spec["bounds"])
        declared[name] = {"init": _number(spec["init"]), "bounds": [low, high]}
        value = params[name] = _number(state["params"][name])
        inside = (low is None or low <= value) and (high is None or value <= high)
        if not (inside and name.isprintable() and len(name) <= MAX_NAME_CHARS):
            raise ValueError
    errors, losses = state.get("uncertainties", {}), state.get("case_losses", [])
    if len(declared) > job.limits.parameters or len(losses) not in (0, len(job.cases)):
        raise ValueError
    return JobResult(
        declared=declared,
        params=params,
        loss_before=_optional(state.get("loss_before")),
        loss_after=_optional(state.get("loss_after")),
        cases_used=_count(state.get("cases_used", 0)),
        cases_left_out=_count(state.get("cases_left_out", 0)),
        out_of_budget=state.get("out_of_budget") is True,
        uncertainties={name: _optional(errors[name]) for name in declared if name in errors},
        case_losses=[[_optional(loss) for loss in each[:2]] for each in losses],
        readings_used=_count(state.get("readings_used", 0)),
        clearly_better=state.get("clearly_better") is True,
        warning=_warning(state),
    )


def _warning(state: Any) -> str | None:
    return None if state.get("warning") is None else _text(state["warning"])


def _positions(job: Job, paths: Any) -> list[Any]:
    positions: list[Any] = []
    for path, case in zip(paths, job.cases, strict=True):
        if path is None and positions.count(None) < job.spared:
            positions.append(None)
            continue
        is_unchanged = job.readings and path[0][0] == []
        numbers = 0 if is_unchanged else len(job.readings) or 2
        positions.append(_array(path, (len(case.times), case.bodies, numbers)))
    return positions


def _array(value: Any, shape: tuple[int, ...]) -> Any:
    if not shape:
        return _number(value)
    if len(value) != shape[0]:
        raise ValueError
    return [_array(item, shape[1:]) for item in value]


def _number(value: Any) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError
    return float(value)


def _optional(value: Any) -> float | None:
    return None if value is None else _number(value)


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**31:
        raise ValueError
    return value


def _printed(value: Any) -> str:
    kept = value[: MAX_PRINTED_CHARS + 100] + ""
    return "".join(char if char.isprintable() or char in "\n\t" else " " for char in kept)


def _text(value: Any) -> str:
    """One short printable line, without paths."""
    printable = "".join(char if char.isprintable() else " " for char in value[: 2 * MAX_ERROR_CHARS])
    return " ".join(_PATH.sub("[path]", printable).split())[:MAX_ERROR_CHARS] or "the law failed"
