"""The ladder's headline, the level at which an agent passes half the time, and what stands beside it."""

import math
from dataclasses import replace
from statistics import fmean, median

import numpy as np

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import PASS_FAIL, by_task, completed
from discoverlab.core.views import Cells, Chart, Column, Series, Span, Table, View, could_be, trace
from discoverlab.discovery.views.entries import Board, Entry, is_open, level_name
from discoverlab.discovery.views.kinds import SECTION, kind_views, shares_found
from discoverlab.discovery.views.leaderboard import count_cells, pass_note
from discoverlab.discovery.views.measures import PARTS_FOUND, edition_of, pass_measure, values_of
from discoverlab.discovery.worlds import levels as ladder
from discoverlab.results.statistics import halfway_level, likeliest_slope

_PARTS = Column("Parts found", ".2f")
_NOTE = (
    "Level: where a logistic fit passes half the time, with an interval over worlds. 'below' and 'above' "
    "mean that it lies off that end of the levels played, so that they cannot measure it. Observations: "
    "the median multiple of what the reference scientist needed, which is told each law."
)
_ADAPTIVE = "Each model met levels near its own, so only Level ranks them."
_OPEN = (
    "Open: the built-in searcher passes under half of that level's worlds, so nothing shows that they can "
    "be solved. A model's level is marked if the next one up is open."
)
_FIRST_EDITION = "These levels are those of the first ladder, and cannot be compared with today's."
_FIRST_EDITION_ADDS = {
    1: "A power law",
    2: "A fall-off of unfamiliar shape",
    3: "Properties that do not separate",
    4: "Memory or hysteresis",
    5: "A poor instrument",
    6: "A three-body term",
    7: "A hidden inner state",
    8: "An unseen body that reacts",
    9: "A zone, threshold or resonance",
}
Level = float | str | None
"""Text if it lies off an end of the levels played, and None if no trial has finished."""


def ladder_summary(entry: Entry) -> Json:
    """The key `ladder` for summary.json, or nothing if the entry has no level."""
    if not entry.levels:
        return {}
    entry = _on_ladder(entry)
    level, low, high = _placed(entry, entry.finished)
    summary = {
        "level": None if isinstance(level, str) else level,
        "off_end": level if isinstance(level, str) else None,
        "low": low,
        "high": high,
        "edition": edition_of(entry.rows[0]),
        "adaptive": entry.is_adaptive,
        "open": _rests_on_open_level(entry),
        "open_levels": _open_levels(entry),
        "missing": entry.tally.unfinished,
        "could_be": [_placed(entry, completed(entry.rows, outcome))[0] for outcome in PASS_FAIL],
        "pass_at_k": {str(n): {str(p.k): p.exact for p in own.curve} for n, own in entry.levels.items()},
        "parts_found": shares_found(entry),
        "observations_ratio": _ratio(entry.finished),
    }
    return {"ladder": summary}


def ladder_views(board: Board, scores: Rows) -> list[View]:
    if not board.entries[0].levels:
        return []
    board = replace(board, entries=list(map(_on_ladder, board.entries)))
    rows = [_headline(board, entry) for entry in board.entries]
    note = _with_remarks(board, _NOTE)
    if board.is_adaptive:  # it has no leaderboard to say this
        note += f" {_ADAPTIVE} {pass_note(board, scores)}"
    title = "The ladder: the level passed half the time"
    headline = board.table("ladder", title, rows, note=note, headline=True)
    return [headline, _chart(board), _levels(board), *kind_views(board)]


def _on_ladder(entry: Entry) -> Entry:
    return replace(entry, rows=[row for own in entry.levels.values() for row in own.rows])


def _outcomes(rows: Rows) -> tuple[list[int], list[float]]:
    """Each world's level, and the share of its seeds that passed."""
    worlds = by_task(rows).values()
    return [own[0]["level"] for own in worlds], [fmean(bool(row["passed"]) for row in own) for own in worlds]


def level_estimate(entry: Entry) -> tuple[float | None, float | None, float | None]:
    """The level and the ends of its interval, each held within the levels played."""
    levels, shares = _outcomes(_on_ladder(entry).finished)
    if not levels:
        return None, None, None
    fitted = halfway_level(levels, shares, adaptive=entry.is_adaptive)
    level, low, high = np.clip(fitted, min(levels), max(levels)).tolist()
    return level, low, high


def _placed(entry: Entry, rows: Rows) -> list[Level]:
    """The level, and the ends of its interval."""
    levels, shares = _outcomes(rows)
    if not levels:
        return [None, None, None]

    def placed(level: float) -> Level:
        if level < min(levels):
            return f"below {min(levels)}"
        return f"above {max(levels)}" if level > max(levels) else round(level, 2)

    return list(map(placed, halfway_level(levels, shares, adaptive=entry.is_adaptive)))


def _open_levels(entry: Entry) -> list[int]:
    return [level for level, own in entry.levels.items() if is_open(own.rows[0])]


def _rests_on_open_level(entry: Entry) -> bool:
    """Then the worlds, and not the model, may be what holds it there."""
    level, _, _ = level_estimate(entry)
    return level is not None and is_open(entry.rows[0] | {"level": math.ceil(level)})


def _with_remarks(board: Board, note: str) -> str:
    if edition_of(board.entries[0].rows[0]) != ladder.EDITION:
        return f"{note} {_FIRST_EDITION}"
    if any(_open_levels(entry) or _rests_on_open_level(entry) for entry in board.entries):
        return f"{note} {_OPEN}"
    return note


def _text(*ends: Level) -> str | None:
    """One level, or the two ends of a range."""
    texts = [end if isinstance(end, str) else f"{end:.1f}" for end in ends if end is not None]
    return " to ".join(dict.fromkeys(texts)) or None


def _level_text(summary: Json) -> str | None:
    text = _text(summary["off_end"] or summary["level"])
    return f"{text} (open)" if summary["open"] else text


def _headline(board: Board, entry: Entry) -> Cells:
    summary = ladder_summary(entry)["ladder"]
    cells: Cells = {
        Column("Model"): board.name(entry),
        Column("Level"): trace(_level_text(summary), entry.finished),
        Column("95% CI", interval=True): _text(summary["low"], summary["high"]),
    }
    if board.tally.unfinished:
        cells[could_be("Level")] = _text(*summary["could_be"]) if summary["missing"] else None
    cells |= board.missing(entry)
    cells[Column("Worlds")] = len(entry.worlds)
    if not board.is_adaptive:
        cells |= board.figure(entry, _PARTS, PARTS_FOUND)
    ratio = trace(summary["observations_ratio"], entry.having("observations_used"))
    cells[Column("Observations ÷ reference", ".1f")] = ratio
    return cells | count_cells(board, entry) if board.is_adaptive else cells


def _levels(board: Board) -> Table:
    rows = []
    for entry in board.entries:
        for own in entry.levels.values():
            cells: Cells = {Column("Model"): board.name(entry), Column("Level"): level_name(own.rows[0])}
            cells[Column("Worlds")] = len(own.worlds)
            for k in (1, board.k):
                cells |= board.figure(own, Column(f"pass@{k}", ".0f"), pass_measure(k))
            cells |= board.figure(own, _PARTS, PARTS_FOUND) | board.missing(own)
            cells[Column("Observations", ".0f")] = _median(own.finished, "observations_used")
            cells[Column("Reference", ".0f")] = _median(own.finished, "reference_observations")
            cells[Column("Adds")] = _adds(own.rows[0])
            rows.append(cells)
    note = "Observations: the median that a trial used, beside the median that the reference needed."
    look = {"note": _with_remarks(board, note), "headline": True, "section": SECTION}
    return board.table("ladder_levels", "The ladder by level", rows, **look)


def _adds(row: Json) -> str | None:
    if edition_of(row) != ladder.EDITION:
        return _FIRST_EDITION_ADDS.get(row["level"])
    return ladder.level(row["level"]).adds if row["level"] <= ladder.HIGHEST else None


def _chart(board: Board) -> Chart:
    series = []
    sentences = []
    for entry in board.entries:
        name = board.name(entry)
        first = {level: own.curve[0] for level, own in entry.levels.items() if own.curve}
        exact, low, high = ([getattr(p, key) for p in first.values()] for key in ("exact", "low", "high"))
        series.append(Series(name, list(first), exact, low, high, style="points"))
        summary = ladder_summary(entry)["ladder"]
        if summary["level"] is not None:
            series += _curve(name, entry, summary["level"])
        if first:
            interval = _text(summary["low"], summary["high"])
            sentences.append(f"{name}: level {_level_text(summary)}, with a 95% interval of {interval}.")
    sentences.append(
        "Dots are the shares passed, with Wilson's intervals over each level's worlds. The curve is fitted "
        "to them, and the dashed line marks the level, where it gives one half."
    )
    open_levels = sorted({level for entry in board.entries for level in _open_levels(entry)})
    spans = [Span("Open", "Open level", level - 0.5, level + 0.5, "warning") for level in open_levels]
    look = {"note": _with_remarks(board, " ".join(sentences)), "section": SECTION, "spans": spans}
    return board.chart("ladder_curve", "The level and its curve", series, "Level", "Passed (%)", **look)


def _curve(name: str, entry: Entry, level: float) -> list[Series]:
    levels, shares = _outcomes(entry.finished)
    x = np.linspace(min(levels), max(levels), 61)
    y = 100 / (1 + np.exp(likeliest_slope(levels, shares, level) * (x - level)))
    return [
        Series(name, x.round(3).tolist(), y.round(2).tolist(), style="solid"),
        Series(name, [level, level], [0, 50], style="dashed"),
    ]


def _median(rows: Rows, column: str) -> float | None:
    values = values_of(rows, column)
    return float(median(values)) if values else None


def _ratio(rows: Rows) -> float | None:
    known = [r for r in rows if r.get("observations_used") is not None and r.get("reference_observations")]
    return median(r["observations_used"] / r["reference_observations"] for r in known) if known else None
