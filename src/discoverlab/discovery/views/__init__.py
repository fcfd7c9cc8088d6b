"""From rows and transcripts to statistics, tables and figures. Runs no simulation."""

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import Measure
from discoverlab.core.views import View
from discoverlab.discovery.views.ablations import ablation_views
from discoverlab.discovery.views.diagnosis import diagnosis_summary, diagnosis_views
from discoverlab.discovery.views.entries import rank_entries
from discoverlab.discovery.views.judges import judge_views
from discoverlab.discovery.views.ladder import ladder_summary, ladder_views
from discoverlab.discovery.views.leaderboard import leaderboard_views
from discoverlab.discovery.views.measures import (
    LOG_ERROR,
    PARTS,
    PARTS_FOUND,
    level_measures,
    pass_measure,
    score_measure,
)
from discoverlab.discovery.views.thresholds import threshold_views


def summarize(trials: Rows, scores: Rows) -> list[Json]:
    """Entries are comparable where they have the same `ranking`."""
    return [
        entry.summary() | ladder_summary(entry) | diagnosis_summary(entry) | {"ranking": board.number}
        for board in rank_entries(trials)
        for entry in board.entries
    ]


def views(trials: Rows, scores: Rows) -> list[View]:
    found: list[View] = []
    for board in rank_entries(trials):
        found += ladder_views(board, scores)
        if not board.is_adaptive:  # there, every model passes about half of what it meets
            found += leaderboard_views(board, scores) + threshold_views(board, scores)
        found += diagnosis_views(board)
    for board in rank_entries(trials, ("judge", "thresholds", "worlds")):  # an ablation may vary the protocol
        found += ablation_views(board)
    return found + judge_views(scores)


def ranking_measures(trials: Rows) -> list[Measure]:
    """For one judge's trials."""
    judge = trials[0]["judge"]
    ks = sorted({1, *(board.k for board in rank_entries(trials))})
    found = [*level_measures(trials), *map(pass_measure, ks), score_measure(judge), LOG_ERROR]
    return found if judge == PARTS else [*found, PARTS_FOUND]
