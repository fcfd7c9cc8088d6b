"""The kinds of part on the ladder: what they are, and which of them models and trials found."""

from discoverlab.core.episode import Json
from discoverlab.core.measures import column_mean
from discoverlab.core.views import Cells, Column, Table, trace
from discoverlab.discovery.views.entries import Board, Entry, level_name
from discoverlab.discovery.views.measures import title_of, values_of
from discoverlab.discovery.worlds.mechanisms import KINDS

SECTION = "Ladder"
FOUND = "found_"
"""With a kind, it names the column that holds the share of such parts which a law has."""
_PARTS = (
    "A world's hidden law is a sum of parts. Each part is one physical mechanism, and its kind says which "
    "sort of mechanism that is. A part is found if the submitted law predicts its effect, whatever the agent "
    "calls it. Higher levels have more parts, and a world may have several of one kind."
)


def shares_found(entry: Entry) -> dict[str, float]:
    """For each kind that its finished trials met."""
    shares = {kind: column_mean(kind, FOUND + kind).of(entry.rows) for kind in KINDS}
    return {kind: share for kind, share in shares.items() if share is not None}


def missed_kinds(row: Json) -> list[str]:
    """From the row alone, so that it tells no more of a private world than the row does."""
    return [kind for kind in KINDS if row.get(FOUND + kind) is not None and row[FOUND + kind] < 1]


def missed_in_words(row: Json) -> str:
    kinds = [f"{title_of(kind)}: {KINDS[kind]}" for kind in missed_kinds(row)]
    return " ".join(["It missed parts of these kinds.", *kinds]) if kinds else ""


def kind_views(board: Board) -> list[Table]:
    kinds = [kind for kind in KINDS if values_of(board.finished, FOUND + kind)]
    if not kinds:
        return []
    meanings: list[Cells] = [
        {Column("Kind"): title_of(kind), Column("What it is"): KINDS[kind]} for kind in kinds
    ]
    explained = board.table("ladder_kinds", "Parts and their kinds", meanings, note=_PARTS, section=SECTION)
    return [explained, _found(board, kinds), *_missed(board)]


def _found(board: Board, kinds: list[str]) -> Table:
    def cells_of(entry: Entry) -> Cells:
        shares = shares_found(entry)
        return {
            Column(title_of(kind), ".2f"): trace(shares.get(kind), entry.having(FOUND + kind))
            for kind in kinds
        }

    note = "The share found, over the finished trials whose world has such a part."
    if board.is_adaptive:
        note += " Each model met levels near its own, so compare along a row and not down a column."
    return board.entry_table(
        "ladder_parts", "Parts found, by kind", cells_of, note=note, headline=True, section=SECTION
    )


def _missed(board: Board) -> list[Table]:
    rows: list[Cells] = []
    for entry in board.entries:
        for row in sorted(entry.finished, key=lambda row: (row["level"], row["task"], row["seed"])):
            if kinds := missed_kinds(row):
                rows.append(
                    {
                        Column("Model"): board.name(entry),
                        Column("World"): row["task"],
                        Column("Level"): level_name(row),
                        Column("Seed"): row["seed"],
                        Column("Kinds missed"): trace(", ".join(map(title_of, kinds)), [row]),
                    }
                )
    return [board.table("ladder_missed", "What each trial missed", rows, section=SECTION)] if rows else []
