"""Why models fail, how fast their laws improve, and whether they know when they are right."""

import math
from statistics import fmean

import numpy as np

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.views import Cells, Chart, Column, Series, Table, View, count, trace
from discoverlab.discovery.causes import Cause
from discoverlab.discovery.views.entries import Board, Entry
from discoverlab.discovery.views.kinds import missed_in_words
from discoverlab.discovery.views.measures import title_of, values_of
from discoverlab.results.statistics import geometric_mean, wilson

SECTION = "Diagnosis"
BINS = 5
POINTS = 16
"""Of a learning curve, at most."""
_SENTENCES = {
    Cause.no_answer: "The agent gave no usable answer.",
    Cause.crash: "The law crashes on the test.",
    Cause.weak_data: "The agent's own data could not tell its law from the true one.",
    Cause.missing_part: "The law lacks a part, and the agent's own data show that.",
    Cause.wrong_constants: "The law has the right parts with wrong constants.",
    Cause.explanation: "The law predicts well, but the account of it fell short.",
}


def cause_in_words(row: Json) -> str:
    sentences = [_SENTENCES[row["cause"]]] if row.get("cause") else []
    if row.get("wasted_rounds"):
        sentences.append(f"The agent wasted {row['wasted_rounds']} of its {row['rounds_used']} rounds.")
    if missed := missed_in_words(row):
        sentences.append(missed)
    return " ".join(sentences)


def diagnosis_summary(entry: Entry) -> Json:
    """Its keys of summary.json, which are null for trials that an earlier release scored."""
    wasted = values_of(entry.finished, "wasted_rounds")
    return {
        "causes": {cause: len(rows) for cause, rows in _by_cause(entry).items()} if wasted else None,
        "wasted_rounds": fmean(wasted) if wasted else None,
        "brier_score": _brier_score(entry.having("pass_probability")),
    }


def diagnosis_views(board: Board) -> list[View]:
    """Each is left out where no trial has what it shows, as in the folders of earlier releases."""
    rows = board.finished
    views: list[View] = []
    if values_of(rows, "wasted_rounds"):
        views += [_cause_table(board), _cause_chart(board)]
    if any(row.get("tried_norm_mse") for row in rows) and not board.is_adaptive:  # errors rise with the level
        views.append(_learning_curves(board))
    if values_of(rows, "pass_probability"):
        views += [_calibration_table(board), _calibration_chart(board)]
    return views


def _cause_table(board: Board) -> Table:
    def cells_of(entry: Entry) -> Cells:
        cells: Cells = {Column("Failed"): count(entry.finished, lambda row: not row["passed"])}
        for cause, rows in _by_cause(entry).items():
            cells[Column(title_of(cause))] = trace(len(rows), rows)
        wasted = diagnosis_summary(entry)["wasted_rounds"]
        return cells | {Column("Wasted rounds", ".1f"): trace(wasted, entry.having("wasted_rounds"))}

    note = "Each failed trial has one cause. Wasted rounds is the mean over the finished trials."
    return board.entry_table("causes", "Why trials failed", cells_of, note=note, section=SECTION)


def _by_cause(entry: Entry) -> dict[str, Rows]:
    return {str(cause): [row for row in entry.finished if row.get("cause") == cause] for cause in Cause}


def _cause_chart(board: Board) -> Chart:
    series = []
    for entry in board.entries:
        if entry.having("wasted_rounds"):
            shares = [100 * len(rows) / len(entry.finished) for rows in _by_cause(entry).values()]
            series.append(Series(board.name(entry), list(map(title_of, Cause)), shares))
    look = {"kind": "bar", "section": SECTION}
    return board.chart("cause_shares", "Why trials failed", series, "Cause", "Finished trials (%)", **look)


def _learning_curves(board: Board) -> Chart:
    counts = sorted({0, *(made for row in board.finished for made in row.get("tried_observations") or ())})
    places = np.unique(np.linspace(0, len(counts) - 1, POINTS).round().astype(int))
    grid = [counts[place] for place in places]
    series = []
    for entry in board.entries:
        worlds = [
            [row for row in own if row.get("tried_norm_mse") is not None] for own in entry.worlds.values()
        ]
        if any(worlds):
            errors = [
                geometric_mean(
                    ([_error_after(row, made) for row in own] for own in worlds), equally=True
                ).mean
                for made in grid
            ]
            series.append(Series(board.name(entry), grid, errors))
    note = (
        "The error of the latest law that an agent had fitted or submitted, as a geometric mean over worlds. "
        "No law yet, or one that crashes, counts as no force. The agent was never told these errors."
    )
    look = {"log_y": True, "y_range": None, "note": note, "section": SECTION}
    return board.chart(
        "learning_curve", "Error by observations used", series, "Observations", "norm_mse", **look
    )


def _error_after(row: Json, observations: int) -> float:
    tried = zip(row["tried_observations"], row["tried_norm_mse"], strict=True)
    errors = [error for made, error in tried if made <= observations]
    return errors[-1] if errors and math.isfinite(errors[-1]) else row["no_force_norm_mse"]


def _brier_score(rows: Rows) -> float | None:
    return fmean((row["pass_probability"] - float(row["passed"])) ** 2 for row in rows) if rows else None


def _calibration_table(board: Board) -> Table:
    def cells_of(entry: Entry) -> Cells:
        stated = entry.having("pass_probability")
        expected = 100 * fmean(values_of(stated, "pass_probability")) if stated else None
        passed = 100 * fmean(row["passed"] for row in stated) if stated else None
        return {
            Column("Stated"): count(entry.finished, lambda row: row.get("pass_probability") is not None),
            Column("Expected to pass (%)", ".0f"): trace(expected, stated),
            Column("Passed (%)", ".0f"): trace(passed, stated, lambda row: row["passed"]),
            Column("Brier score", ".3f"): trace(_brier_score(stated), stated),
        }

    note = (
        "Over the trials in which the agent stated its probability of passing. The Brier score is the mean "
        "squared gap between that and the outcome: 0 is best, and always saying one half gives 0.25."
    )
    return board.entry_table("calibration", "Calibration", cells_of, note=note, section=SECTION)


def _calibration_chart(board: Board) -> Chart:
    series = [Series("Calibrated", [0, 100], [0, 100], style="dashed", muted=True)]
    for entry in board.entries:
        bins: dict[int, list[Json]] = {}
        for row in sorted(entry.having("pass_probability"), key=lambda row: row["pass_probability"]):
            bins.setdefault(min(int(row["pass_probability"] * BINS), BINS - 1), []).append(row)
        if bins:
            stated, passed, low, high = zip(*map(_point, bins.values()), strict=True)
            series.append(Series(board.name(entry), stated, passed, low, high))
    look = {"note": f"In {BINS} bins, with 95% Wilson intervals over trials.", "section": SECTION}
    return board.chart(
        "calibration_curve", "Calibration", series, "Stated probability (%)", "Passed (%)", **look
    )


def _point(rows: Rows) -> list[float]:
    passes = sum(row["passed"] for row in rows)
    shares = fmean(values_of(rows, "pass_probability")), passes / len(rows), *wilson(passes, len(rows))
    return [100 * share for share in shares]
