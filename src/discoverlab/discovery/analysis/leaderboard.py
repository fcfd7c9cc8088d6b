"""The leaderboard, and the figures that go with it."""

from statistics import fmean

from discoverlab.core.benchmark import Rows
from discoverlab.core.views import Cell, Chart, Column, HeatMap, Series, Table, View
from discoverlab.discovery.analysis.entries import (
    QUESTIONNAIRE,
    Board,
    Entry,
    errors_of,
    mean_parts_found,
    score_name,
    scores_of,
)
from discoverlab.discovery.analysis.thresholds import pass_rules
from discoverlab.results.statistics import PassAtK, bootstrap_mean, geometric_mean


def leaderboard_views(board: Board, scores: Rows) -> list[View]:
    return [_leaderboard(board, scores), _curves(board), _pareto(board), _heat_map(board), _pass_table(board)]


def _leaderboard(board: Board, scores: Rows) -> Table:
    cells = [_cells(board, entry) for entry in board.entries]
    return Table(
        board.key("leaderboard"),
        board.title("Leaderboard"),
        list(cells[0]),
        [list(row.values()) for row in cells],
        note=_note(board, scores),
        headline=True,
        trials=[[row["trial_id"] for row in entry.rows] for entry in board.entries],
    )


def _cells(board: Board, entry: Entry) -> dict[Column, Cell]:
    first, last, tally = entry.curve[0], entry.curve[board.k - 1], entry.tally
    cells: dict[Column, Cell] = {Column("Model"): entry.model}
    if board.has_conditions:
        cells[Column("Condition")] = entry.condition
    cells |= {
        Column("pass@1", ".1f"): first.mean,
        Column("exact", ".1f"): first.exact,
        Column("95% CI @1"): _interval(first),
    }
    if board.k > 1:
        cells |= {Column(f"pass@{board.k}", ".1f"): last.mean, Column(f"95% CI @{board.k}"): _interval(last)}
    cells |= {
        Column(score_name(board.judge), ".2f"): entry.score.mean,
        Column("± SE", ".2f", brief=False): entry.score.se,
        Column("norm_mse", ".2g"): entry.error.mean,
        Column("with failures", ".2g"): entry.error_with_failures.mean,
    }
    if any(mean_parts_found(other.rows) is not None for other in board.entries):
        cells[Column("Parts found", ".2f")] = mean_parts_found(entry.rows)
    if any(other.fits_ran_out for other in board.entries):
        cells[Column("Fits ran out")] = entry.fits_ran_out
    if any(other.blind_passes for other in board.entries):
        cells[Column("Blind passes")] = entry.blind_passes
    return cells | {
        Column("Trials"): tally.trials,
        Column("Scored", brief=False): tally.statuses["scored"],
        Column("No answer", brief=any(other.tally.statuses["no_answer"] for other in board.entries)): (
            tally.statuses["no_answer"]
        ),
        Column("Unfinished", brief=any(other.tally.unfinished for other in board.entries)): tally.unfinished,
        Column("Tokens", ",", brief=False): tally.tokens,
        Column(
            "Cost ($)", ",.2f", brief=any(other.tally.cost_usd for other in board.entries)
        ): tally.cost_usd,
    }


def _interval(point: PassAtK) -> str:
    return f"{point.low:.0f}–{point.high:.0f}"


def _note(board: Board, scores: Rows) -> str:
    name = score_name(board.judge).lower()
    sentences = [
        *(
            f"Under the {protocol} protocol, a pass is norm_mse < {error:g} and {name} ≥ {score:g}."
            for protocol, error, score in pass_rules(board, scores)
        ),
        "pass@k: % of worlds passed within k seeds, with a Wilson interval over worlds.",
        "norm_mse: geometric mean over the laws that ran, then with each failure as the no-force error.",
    ]
    if board.judge == QUESTIONNAIRE:
        sentences.append(
            "The questionnaire is an easier test than a model judge, and not comparable with one."
        )
    else:
        sentences.append(f"Judge: {board.judge}.")
    if any(entry.fits_ran_out for entry in board.entries):
        sentences.append("Fits ran out: final fits that a limit ended, which kept their best values so far.")
    if any(entry.blind_passes for entry in board.entries):
        sentences.append(
            "Blind passes: passed with no experiment, so the world was guessed or known; try private worlds."
        )
    if len({frozenset(entry.worlds) for entry in board.entries}) > 1:
        sentences.append("These rows did not all play the same worlds; compare them by paired differences.")
    if unfinished := sum(entry.tally.unfinished for entry in board.entries):
        total = sum(entry.tally.trials for entry in board.entries)
        sentences.append(
            f"INCOMPLETE: {unfinished} of {total} trials are unfinished, and count as not passed."
        )
    return " ".join(sentences)


def _curves(board: Board) -> Chart:
    series = [
        Series(board.name(entry), [point.k for point in entry.curve], [point.mean for point in entry.curve])
        for entry in board.entries
    ]
    return Chart(
        board.key("pass_at_k"),
        board.title("pass@k"),
        "line",
        series,
        "Seeds tried (k)",
        "Worlds passed (%)",
        y_range=(0, 100),
    )


def _pareto(board: Board) -> Chart:
    series, points = [], []
    for entry in board.entries:
        error, score, se = entry.error.mean, entry.score.mean, entry.score.se or 0
        if error is None or score is None:
            series.append(Series(board.name(entry), [], []))  # keeps each entry's colour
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
    return Chart(
        board.key("pareto"),
        board.title(f"{score_name(board.judge)} against trajectory error"),
        "scatter",
        series,
        "norm_mse (geometric mean)",
        score_name(board.judge),
        log_x=True,
        y_range=(0, 1),
        note="Up and to the left is better. Bars are one bootstrap standard error.",
    )


def _heat_map(board: Board) -> HeatMap:
    def ease(world: str) -> tuple[float, float, str]:
        rows = [row for entry in board.entries for row in entry.worlds.get(world, [])]
        return -fmean(bool(row["passed"]) for row in rows), -fmean(scores_of(rows) or [0]), world

    worlds = sorted({world for entry in board.entries for world in entry.worlds}, key=ease)
    grid = [[entry.worlds.get(world, []) for world in worlds] for entry in board.entries]
    name = score_name(board.judge)
    return HeatMap(
        board.key("worlds"),
        board.title(f"{name} by world"),
        [board.name(entry) for entry in board.entries],
        worlds,
        [[fmean(scores) if (scores := scores_of(rows)) else None for rows in line] for line in grid],
        [[_hover(name, rows) for rows in line] for line in grid],
        [[[row["trial_id"] for row in rows] for rows in line] for line in grid],
        note=f"Models are in order of pass@{board.k}, and worlds from the most passed to the least.",
    )


def _hover(name: str, rows: Rows) -> str:
    if not rows:
        return "Not played"
    score, error = bootstrap_mean(scores_of(rows)), geometric_mean(errors_of(rows))
    lines = [f"Passed {sum(bool(row['passed']) for row in rows)} of {len(rows)}"]
    if score.mean is not None:
        lines.append(f"{name} {score.mean:.2f}" + ("" if score.se is None else f" ± {score.se:.2f} (SE)"))
    lines.append(
        f"norm_mse {error.mean:.3g} ({error.n} of {len(rows)} laws ran)" if error.n else "No law ran"
    )
    return "\n".join(lines)


def _pass_table(board: Board) -> Table:
    numbers = ("Monte Carlo", "Draw SE", "Exact", "95% low", "95% high")
    return Table(
        board.key("pass_at_k_values"),
        board.title("pass@k in full"),
        [Column("Model"), Column("Worlds"), Column("k"), *(Column(name, ".2f") for name in numbers)],
        [
            [board.name(entry), len(entry.worlds), p.k, p.mean, p.se, p.exact, p.low, p.high]
            for entry in board.entries
            for p in entry.curve
        ],
        note="The draw SE is only the noise of the 1,000 draws. The interval is over worlds.",
    )
