"""A table as CSV, Markdown or LaTeX, in which text stays text."""

import csv
import io
import re
import unicodedata

from discoverlab.core.views import Cell, Table
from discoverlab.report.text import one_line, printable

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After a row's end, a bare [ or * would be read as its argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": "$<$", ">": "$>$", "≤": r"$\leq$", "≥": r"$\geq$", "±": r"$\pm$", "−": "$-$", "×": r"$\times$"},
    **{
        "–": "--",
        "—": "---",
        "·": r"$\cdot$",
        "→": r"$\to$",
        "°": r"$^\circ$",
        "…": r"\ldots{}",
        "µ": r"$\mu$",
    },
    **{"≈": r"$\approx$", "√": r"$\surd$", "’": "'", "‘": "`", "“": "``", "”": "''", "\ufffd": "?"},
    **{character: f"$_{digit}$" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{character: f"$^{digit}$" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεηθκμπρστφχω"},
    **{"λ": r"$\lambda$", "Δ": r"$\Delta$", "Σ": r"$\Sigma$"},
}


def as_csv(table: Table) -> str:
    """Numbers at full precision. The byte-order mark tells a spreadsheet that it is UTF-8."""
    text = io.StringIO()
    rows = [[column.name for column in table.columns], *table.rows]
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([map(_no_formula, row) for row in rows])
    return "\ufeff" + text.getvalue()


def _no_formula(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    # Where a spreadsheet splits on semicolons or tabs, a cell may start after one.
    return re.sub(r'(^|[;\t\n])(?=[\s"]*[-=+@＝＋－＠])', r"\1'", printable(cell))


def as_markdown(table: Table) -> str:
    rule = ["---:" if numeric else "---" for numeric in _numeric(table)]
    header, *body = ([_markdown(text) for text in row] for row in _texts(table))
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
    return (
        "\n\n".join(filter(None, [f"### {_markdown(table.title)}", "\n".join(lines), _markdown(table.note)]))
        + "\n"
    )


def _markdown(text: str) -> str:
    # An underscore inside a word marks nothing, and "://" would start a link.
    text = re.sub(r"[\\`*\[\]|~$#&]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", one_line(text))
    return text.replace("<", "&lt;").replace(">", "&gt;")


def as_latex(table: Table) -> str:
    header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in _texts(table))
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_latex(table.title)}. {_latex(table.note)}}}",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in _numeric(table))}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in one_line(text))


def _texts(table: Table) -> list[list[str]]:
    body = [
        [column.text(cell) for column, cell in zip(table.columns, row, strict=True)] for row in table.rows
    ]
    return [[column.name for column in table.columns], *body]


def _numeric(table: Table) -> list[bool]:
    return [not any(isinstance(row[index], str) for row in table.rows) for index in range(len(table.columns))]
