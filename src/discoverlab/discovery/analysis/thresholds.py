"""How the ranking moves with the two thresholds."""

import json
from statistics import fmean

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.views import Cell, Chart, Column, Series, Table, View
from discoverlab.discovery.analysis.entries import Board, Entry, score_name
from discoverlab.discovery.protocols import protocol_of

SECTION = "Comparison"
ERROR_LIMITS = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0)
SCORE_LIMITS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 1.0)
PUBLISHED_SCORE_LIMIT = 0.9
GRID = [(error, score) for error in (0.01, 0.1, 1.0) for score in (0.5, 0.75, 0.9)]


def limits(score: Json) -> tuple[float, float]:
    """The thresholds of one scoring, on norm_mse and on the explanation score."""
    given = {name: value for name, value in json.loads(score["thresholds"]).items() if value is not None}
    error = given.get("norm_mse", protocol_of(score["protocol"], score.get("protocol_version")).threshold)
    return error, given.get("explanation", PUBLISHED_SCORE_LIMIT)


def pass_rules(board: Board, scores: Rows) -> list[tuple[str, float, float]]:
    """Each protocol on this board, with the thresholds that it was scored by."""
    ids = {row["trial_id"] for entry in board.entries for row in entry.rows}
    return sorted({(s["protocol"], *limits(s)) for s in scores if s["primary"] and s["trial_id"] in ids})


def reaches(score: float | None, threshold: float) -> bool:
    return score is not None and score >= threshold


def threshold_views(board: Board, scores: Rows) -> list[View]:
    in_use = {score["trial_id"]: limits(score)[1] for score in scores if score["primary"]}

    def pass_rate(entry: Entry, error: float | None, score: float | None) -> float:
        """pass@1 under other thresholds. None keeps the one in use."""

        def passes(row: Json) -> bool:
            if row["status"] != "scored" or row["norm_mse"] is None:
                return False
            close = row["trajectory_passed"] if error is None else row["norm_mse"] < error
            return close and reaches(row["explanation_score"], score or in_use[row["trial_id"]])

        return 100 * fmean(fmean(map(passes, rows)) for rows in entry.worlds.values())

    def chart(stem: str, label: str, series: list[Series]) -> Chart:
        return Chart(
            board.key(f"threshold_{stem}"),
            board.title(f"pass@1 as the {label} threshold moves"),
            "line",
            series,
            f"Threshold on {label}",
            "pass@1 (%)",
            log_x=stem == "error",
            y_range=(0, 100),
            note="The other threshold stays as it was in the run.",
            section=SECTION,
        )

    named = [(board.name(entry), entry) for entry in board.entries]
    by_error = [
        Series(name, ERROR_LIMITS, [pass_rate(e, x, None) for x in ERROR_LIMITS]) for name, e in named
    ]
    by_score = [
        Series(name, SCORE_LIMITS, [pass_rate(e, None, x) for x in SCORE_LIMITS]) for name, e in named
    ]
    rates = [[round(pass_rate(entry, *pair), 9) for pair in [(None, None), *GRID]] for entry in board.entries]
    return [
        chart("error", "norm_mse", by_error),
        chart("score", score_name(board.judge).lower(), by_score),
        _ranks(board, rates),
    ]


def _ranks(board: Board, rates: list[list[float]]) -> Table:
    rows: list[list[Cell]] = []
    for entry, own in zip(board.entries, rates, strict=True):
        ranks = [1 + sum(other[index] > rate for other in rates) for index, rate in enumerate(own)]
        rows.append([board.name(entry), *ranks])
    return Table(
        board.key("threshold_ranks"),
        board.title("Rank under other thresholds"),
        [Column("Model"), Column("As run"), *(Column(f"<{error:g}, ≥{score:g}") for error, score in GRID)],
        rows,
        note=f"Rank by pass@1, for each threshold on norm_mse and on the {score_name(board.judge).lower()}. "
        "Ties share a rank.",
        section=SECTION,
    )
