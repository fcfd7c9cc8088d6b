"""The leaderboard, and the figures that go with it."""

from discoverlab.core.benchmark import Rows
from discoverlab.core.measures import PASSED, by_task, finished
from discoverlab.core.views import Cells, Chart, Column, HeatMap, Series, Table, View, count, trace
from discoverlab.discovery.views.entries import Board, Entry, is_blind_pass
from discoverlab.discovery.views.measures import (
    PARTS,
    PARTS_FOUND,
    QUESTIONNAIRE,
    pass_measure,
    score_measure,
    score_name,
    values_of,
)
from discoverlab.discovery.views.thresholds import pass_rules
from discoverlab.results.statistics import clustered_mean, geometric_mean

_PASS_AT_K = "pass@k: expected % of worlds passed within k seeds, with a 95% Wilson interval over worlds."
_WITH_FAILURES = (
    "With failures: the same as norm_mse, with each broken or missing law as the law of no force."
)
_RAN_OUT = "Fits ran out: final fits that a limit ended, which kept their best values so far."
_BLIND = "Blind passes: passed with no experiment, so the world was guessed or known; try private worlds."
_ERROR = "norm_mse: geometric mean over the laws that ran."


def leaderboard_views(board: Board, scores: Rows) -> list[View]:
    rows = [_figures(board, entry) | count_cells(board, entry) for entry in board.entries]
    table = board.table("leaderboard", "Leaderboard", rows, note=pass_note(board, scores), headline=True)
    return [table, _curves(board), _pareto(board), _heat_map(board), *_pass_table(board)]


def _figures(board: Board, entry: Entry) -> Cells:
    cells: Cells = {Column("Model"): entry.model}
    if board.has_conditions:
        cells[Column("Condition")] = entry.condition
    for k in (1, board.k):
        ends = f"{entry.curve[k - 1].low:.0f}–{entry.curve[k - 1].high:.0f}" if entry.curve else None
        column = Column(f"pass@{k}", ".1f", meaning=_PASS_AT_K)
        cells |= board.figure(entry, column, pass_measure(k), {Column(f"95% CI @{k}", interval=True): ends})
    cells |= board.missing(entry)
    cells |= board.figure(entry, Column(score_name(board.judge), ".2f"), score_measure(board.judge))
    cells[Column("± SE", ".2f", brief=False, paper=False)] = trace(entry.score.se, entry.finished)
    cells[Column("norm_mse", ".2g", meaning=_ERROR)] = trace(entry.error.mean, entry.having("norm_mse"))
    # Leaving out the laws that failed flatters norm_mse, so a paper then gets both.
    any_failed = any(other.error.n < other.error_with_failures.n for other in board.entries)
    with_failures = Column("with failures", ".2g", paper=any_failed, meaning=_WITH_FAILURES)
    cells[with_failures] = trace(entry.error_with_failures.mean, entry.finished)
    if board.judge != PARTS and values_of(board.finished, "parts_found"):
        cells |= board.figure(entry, Column("Parts found", ".2f"), PARTS_FOUND)
    return cells


def count_cells(board: Board, entry: Entry) -> Cells:
    cells: Cells = {}
    for column, counts in (
        (Column("Fits ran out", paper=False, meaning=_RAN_OUT), lambda row: row.get("fit_ran_out")),
        (Column("Blind passes", meaning=_BLIND), is_blind_pass),
    ):
        if any(map(counts, board.finished)):
            cells[column] = count(entry.finished, counts)
    unanswered = Column("No answer", brief=bool(board.tally.statuses["no_answer"]), paper=False)
    paid = any(other.tally.cost_usd for other in board.entries)
    return cells | {
        Column("Trials", paper=False): trace(entry.tally.trials, entry.rows),
        Column("Scored", brief=False, paper=False): count(entry.rows, lambda row: row["status"] == "scored"),
        unanswered: count(entry.rows, lambda row: row["status"] == "no_answer"),
        Column("Tokens", ",", brief=False, paper=False): entry.tally.tokens,
        Column("Cost ($)", ",.2f", brief=paid, paper=False): entry.tally.cost_usd,
    }


def pass_note(board: Board, scores: Rows) -> str:
    name = score_name(board.judge).lower()
    sentences = [
        f"Under the {protocol} protocol, a pass is norm_mse < {error:g} and {name} ≥ {score:g}."
        for protocol, error, score in pass_rules(board, scores)
    ]
    if board.judge == QUESTIONNAIRE:
        sentences.append(
            "The questionnaire is an easier test than a model judge, and not comparable with one."
        )
    else:
        sentences.append(f"Judge: {board.judge}.")
    if board.differences:
        sentences.append(f"It is ranked apart from rows that differ in {' or '.join(board.differences)}.")
    return " ".join(sentences)


def _curves(board: Board) -> Chart:
    series = [
        Series(board.name(entry), [point.k for point in entry.curve], [point.exact for point in entry.curve])
        for entry in board.entries
    ]
    return board.chart("pass_at_k", "pass@k", series, "Seeds tried (k)", "Worlds passed (%)")


def _pareto(board: Board) -> Chart:
    series, points = [], []
    for entry in board.entries:
        error, score, se = entry.error_with_failures.mean, entry.score.mean, entry.score.se or 0
        if error is None or score is None:
            continue
        series.append(Series(board.name(entry), [error], [score], [score - se], [score + se], "points"))
        points.append((error, score))
    front: list[tuple[float, float]] = []
    for error, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or score > front[-1][1]:
            front.append((error, score))
    if len(front) > 1:
        errors, scores = zip(*front, strict=True)
        series.append(Series("Pareto front", errors, scores, style="dashed", muted=True))
    name = score_name(board.judge)
    note = "Up and to the left is better. Bars are one standard error, over worlds."
    look = {"kind": "scatter", "log_x": True, "y_range": (0, 1), "note": note}
    return board.chart(
        "pareto", f"{name} against trajectory error", series, "norm_mse with failures", name, **look
    )


def _heat_map(board: Board) -> HeatMap:
    planned = [by_task(entry.rows) for entry in board.entries]
    score, name = score_measure(board.judge), score_name(board.judge)

    def ease(world: str) -> tuple[float, float, str]:
        rows = [row for own in planned for row in own[world]]
        return -(PASSED.of(rows) or 0), -(score.of(rows) or 0), world

    worlds = sorted(planned[0], key=ease)
    grid = [[own[world] for world in worlds] for own in planned]
    return HeatMap(
        board.key("worlds"),
        board.title(f"{name} by world"),
        [board.name(entry) for entry in board.entries],
        worlds,
        [[score.of(rows) for rows in line] for line in grid],
        [[_hover(name, finished(rows)) for rows in line] for line in grid],
        [[[row["trial_id"] for row in rows] for rows in line] for line in grid],
        note="Models are in the leaderboard's order, and worlds from the most passed to the least.",
    )


def _hover(name: str, rows: Rows) -> str:
    score = clustered_mean([value] for value in values_of(rows, "explanation_score"))
    if score.mean is None:
        return "No trial has finished"
    spread = "" if score.se is None else f" ± {score.se:.2f} (SE over seeds)"
    error = geometric_mean([values_of(rows, "norm_mse")])
    laws = f"norm_mse {error.mean:.3g} ({error.n} of {len(rows)} laws ran)" if error.n else "No law ran"
    return f"{name} {score.mean:.2f}{spread}\n{laws}"


def _pass_table(board: Board) -> list[Table]:
    rows = []
    for entry in board.entries:
        for point in entry.curve:
            cells: Cells = {Column("Model"): board.name(entry), Column("k"): point.k}
            cells[Column("Worlds")] = len(entry.worlds)
            cells |= board.figure(entry, Column("Exact", ".2f"), pass_measure(point.k)) | board.missing(entry)
            more = {"95% low": point.low, "95% high": point.high, "SE": point.se, "Monte Carlo": point.mean}
            rows.append(cells | {Column(name, ".2f"): value for name, value in more.items()})
    note = (
        "The interval and SE are over worlds. Monte Carlo is the same figure from 1,000 draws, as published."
    )
    return [board.table("pass_at_k_values", "pass@k in full", rows, note=note)] if rows else []
