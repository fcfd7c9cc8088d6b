"""Charts for each setting that a sweep varied, with all else held equal."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

from discoverlab.core.allowance import ALLOWANCE
from discoverlab.core.views import Cells, Column, Series, Table, View, trace
from discoverlab.discovery.views.entries import Board, Entry
from discoverlab.discovery.views.ladder import level_estimate
from discoverlab.discovery.views.measures import score_name, values_of

SECTION = "Ablations"
SETTINGS = {
    "rounds": "Round budget",
    "noise": "Noise level",
    "velocity_noise": "Noise on velocities",
    "experiments": "Choice of experiments",
    "experiments_per_round": "Experiments per round",
    "fit_tool": "Fit tool",
    "critic": "Critic",
    "interface": "Interface",
    "python_tool": "Python tool",
    ALLOWANCE: "CPU allowance (s)",
    "description": "Description",
    "protocol": "Protocol",
    "prompts": "Prompts",
}
Estimate = tuple[float | None, float | None, float | None]
"""A value and the ends of its interval."""


def ablation_views(board: Board) -> list[View]:
    views: list[View] = []
    for setting, label in SETTINGS.items():
        lines = _lines(board, setting)
        if all(len(line) < 2 for line in lines.values()):
            continue
        values = {value for line in lines.values() for value in line}
        numeric = all(type(value) in (int, float) for value in values)
        for stem, name, estimate, limits, note in _figures(board):
            series = [_series(title, line, estimate, numeric) for title, line in lines.items()]
            kind = "line" if numeric or not limits else "bar"
            axes = {"log_x": setting == "rounds" and numeric, "log_y": not limits, "y_range": limits}
            look = {"kind": kind, "note": note, "section": SECTION, **axes}
            views.append(
                board.chart(f"ablation_{setting}_{stem}", f"{label}: {name}", series, label, name, **look)
            )
    return [*views, _effort(board)] if views else []


def _figures(board: Board) -> list[tuple[str, str, Callable[[Entry], Estimate], tuple[int, int] | None, str]]:
    """Each with its key, its name, how it is estimated, its range, and a note."""
    if board.is_adaptive:
        note = "Bars are 95% intervals. A level off an end of those played is drawn at that end."
        top = max(level for entry in board.entries for level in entry.levels)
        return [("level", "Level", level_estimate, (0, top), note)]
    return [
        ("pass", "pass@1 (%)", _passes, (0, 100), "Bars are 95% Wilson intervals over worlds."),
        ("score", score_name(board.judge), _score, (0, 1), "Bars are one standard error."),
        ("error", "norm_mse", _error, None, "Failures count as no force. Bars are one standard error."),
    ]


def _effort(board: Board) -> Table:
    """A budget is a cap. Two arms compare fairly only if the agents also used as much of it."""
    rows = []
    for entry in board.entries:
        cells: Cells = {Column("Model"): entry.model, Column("Condition"): entry.condition}
        for name, column in (("Rounds", "rounds_used"), ("Experiments", "experiments_run")):
            used = values_of(entry.finished, column)
            cells[Column(name, ".1f")] = trace(fmean(used) if used else None, entry.finished)
        rows.append(cells | board.missing(entry))
    note = "Means over the trials that have finished."
    return board.table("ablation_effort", "What each arm used", rows, note=note, section=SECTION)


def _lines(board: Board, setting: str) -> dict[str, dict[Any, Entry]]:
    """The entries that differ in this setting alone, by its value."""
    implied = ["protocol_version", "velocity_noise"] if setting == "protocol" else []
    allowances = {entry.rows[0].get(ALLOWANCE) for entry in board.entries} - {None}
    if setting == "python_tool" and len(allowances) == 1:  # a model without the tool has none
        implied.append(ALLOWANCE)
    own = tuple(f"{name}=" for name in (setting, *implied))
    lines: dict[str, dict[Any, Entry]] = {}
    protocols = {entry.terms["protocol"] for entry in board.entries}
    has_versions = len(protocols) > len({entry.rows[0].get("protocol") for entry in board.entries})
    for entry in sorted(board.entries, key=lambda entry: (entry.model, entry.condition)):
        rest = ", ".join(part for part in entry.condition.split(", ") if part and not part.startswith(own))
        name = f"{entry.model} ({rest})" if rest else entry.model
        value = (
            entry.terms["protocol"] if setting == "protocol" and has_versions else entry.rows[0].get(setting)
        )
        lines.setdefault(name, {})[value] = entry
    return lines


def _series(
    name: str, line: dict[Any, Entry], estimate: Callable[[Entry], Estimate], numeric: bool
) -> Series:
    values = sorted(line) if numeric else sorted(line, key=str)
    y, low, high = zip(*(estimate(line[value]) for value in values), strict=True)
    x = values if numeric else [_category(value) for value in values]
    return Series(name, x, y, low, high, None if numeric else "points")


def _category(value: Any) -> str:
    if isinstance(value, bool):
        return "with" if value else "without"
    return "none" if value is None else str(value)


def _passes(entry: Entry) -> Estimate:
    if not entry.curve:
        return None, None, None
    return entry.curve[0].exact, entry.curve[0].low, entry.curve[0].high


def _score(entry: Entry) -> Estimate:
    mean, se = entry.score.mean, entry.score.se
    return (mean, None, None) if mean is None or se is None else (mean, mean - se, mean + se)


def _error(entry: Entry) -> Estimate:
    error = entry.error_with_failures
    if error.mean is None or error.down is None or error.up is None:
        return error.mean, None, None
    return error.mean, error.mean - error.down, error.mean + error.up
