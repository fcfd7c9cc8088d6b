"""leaderboard.json, in the format of the public DiscoverPhysics leaderboard."""

from collections import Counter

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.discovery.views.entries import Board, Entry, rank_entries
from discoverlab.discovery.views.measures import pass_measure, score_measure, score_name, values_of
from discoverlab.discovery.views.thresholds import pass_rules
from discoverlab.results.statistics import GeometricMean, Mean, clustered_mean, geometric_mean

SEEDS = 5
"""The format requires pass@1 to pass@5."""


def exports(trials: Rows, scores: Rows) -> dict[str, Json]:
    files = {}
    for board in rank_entries(trials):
        entries = [
            entry for entry in board.entries if len(entry.curve) >= SEEDS and entry.error_with_failures.n
        ]
        if entries and not board.is_adaptive:
            results = list(map(_result, _names(board, entries), entries))
            metadata = _metadata(board, entries, scores)
            files[f"{board.key('leaderboard')}.json"] = {"metadata": metadata, "results": results}
    return files


def _names(board: Board, entries: list[Entry]) -> list[str]:
    """Without the provider, unless two would then be the same."""
    short = [board.name(entry).replace(entry.model, entry.model.rpartition("/")[2], 1) for entry in entries]
    counts = Counter(short)
    return [
        name if name and counts[name] == 1 else board.name(e) for name, e in zip(short, entries, strict=True)
    ]


def _metadata(board: Board, entries: list[Entry], scores: Rows) -> Json:
    worlds = sorted({world for entry in entries for world in entry.worlds})

    def shared(setting: str) -> object:
        values = {entry.rows[0].get(setting) for entry in entries}
        return values.pop() if len(values) == 1 else None

    return {
        "benchmark_version": "discoverlab",
        "protocol": shared("protocol"),
        "protocol_version": shared("protocol_version"),
        "thresholds": [
            {"protocol": protocol, "norm_mse": error, "explanation": score}
            for protocol, error, score in pass_rules(board, scores)
        ],
        "judge": board.judge,
        "explanation_score_is": score_name(board.judge).lower(),
        "complete": board.tally.complete,
        "missing": {board.name(entry): _missing(entry) for entry in board.entries if entry.tally.unfinished},
        "num_worlds": len(worlds),
        "num_seeds": min(len(entry.curve) for entry in entries),
        "default_rounds_budget": shared("rounds"),
        "worlds": worlds,
    }


def _missing(entry: Entry) -> Json:
    """The format's results have no place for this."""
    return {
        "trials": entry.tally.unfinished,
        "pass_at_k_could_be": {str(k): pass_measure(k).could_be(entry.rows) for k in range(1, SEEDS + 1)},
        "explanation_score_could_be": score_measure(entry.judge).could_be(entry.rows),
    }


def _result(name: str, entry: Entry) -> Json:
    return {
        "model": name,
        "n_trials": len(entry.finished),
        "passed": sum(bool(row["passed"]) for row in entry.finished),
        "passed_total": len(entry.finished),
        "explanation_score": _mean(entry.score),
        # The format has no way to say that no law ran.
        "normalized_mse": _geometric(entry.error if entry.error.n else entry.error_with_failures),
        "pass_at_k": {str(point.k): {"mean": point.mean, "se": point.se} for point in entry.curve},
        "per_world": {world: _world(rows) for world, rows in sorted(entry.worlds.items())},
    }


def _world(rows: Rows) -> Json:
    """Within one world, each seed is an independent draw."""
    score = clustered_mean([value] for value in values_of(rows, "explanation_score"))
    error = geometric_mean([value] for value in values_of(rows, "mse"))
    return {"n": len(rows), "explanation_score": _mean(score), "geom_pos_err": _geometric(error)}


def _mean(mean: Mean) -> Json:
    return {"mean": mean.mean, "se": mean.se}


def _geometric(mean: GeometricMean) -> Json:
    return {"mean": mean.mean, "up": mean.up, "down": mean.down}
