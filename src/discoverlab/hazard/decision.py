"""Go or no-go: whether each model meets what the user has said is acceptable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import missing
from discoverlab.core.views import Cells, Column, Table
from discoverlab.hazard.estimates import Figure
from discoverlab.hazard.groups import Group, group_table


@dataclass(frozen=True)
class Decision:
    figures: Mapping[str, Figure]
    accept: Mapping[str, float]
    """The worst value of each measure that is acceptable."""
    unit: str
    """What the tasks are called."""

    def summary(self, rows: Rows) -> Json:
        """`more` is about how many further tasks would settle it, if the figures stay as they are."""
        found = {name: self.figures[name].settle(rows, bound) for name, bound in self.accept.items()}
        outcomes = {outcome for outcome, _ in found.values()}
        outcome = next(each for each in ("fails", "undecided", "meets") if each in outcomes)
        more = [more for own, more in found.values() if own == "undecided" and outcome == "undecided"]
        return {
            "outcome": outcome,
            "more": None if None in more else max(filter(None, more), default=0),
            "measures": {name: own for name, (own, _) in found.items()},
        }

    def tables(self, groups: Sequence[Group]) -> list[Table]:
        if not self.accept:
            return []
        note = (
            "A model meets a bound if its whole 95% interval is acceptable, and fails it if none of it is. "
            f"The number of further {self.unit} assumes the same mix of them, and that the figures hold."
        )
        return group_table("decision", "Decision", groups, self._cells, note)

    def _cells(self, group: Group) -> Cells:
        summary = self.summary(group.rows)
        if summary["outcome"] != "undecided":
            words = f"{summary['outcome']} it{' so far' if missing(group.rows) else ''}"
        elif summary["more"]:
            words = f"needs about {summary['more']:,} more {self.unit}"
        else:
            words = f"more such {self.unit} would not settle it"
        cells: Cells = {Column("Decision"): words}
        for name, bound in self.accept.items():
            figure = self.figures[name]
            heading = f"{figure.measure.name}, at {'least' if figure.higher_is_better else 'most'} {bound:g}"
            ends = figure.ends_text(group.rows) or "too little to go by"
            cells[Column(heading)] = f"{summary['measures'][name]}: {ends}"
        return cells
