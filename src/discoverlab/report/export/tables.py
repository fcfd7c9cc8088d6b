"""A table as CSV, Markdown or LaTeX, in which text stays text."""

import csv
import io
import re
import unicodedata

from discoverlab.core.views import Cell, Table
from discoverlab.report.text import halves, one_line, printable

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
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030b\u030c\u0327", "`'^~=\"rHvc", strict=True)
)
FLOAT_ROWS = 40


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
    """Floats that shrink to the line's width, each short enough for a page."""
    names, *rows = _texts(table)
    header = " & ".join(map(_stacked, names)) + r" \\"
    body = [" & ".join(map(_latex, row)) + r" \\" for row in rows]
    layout = "".join("r" if numeric else "l" for numeric in _numeric(table))
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for start in range(0, len(body) or 1, FLOAT_ROWS):
        caption = f"{table.title}, continued." if start else f"{table.title}. {table.note}"
        lines += [
            *(r"\begin{table}", r"\centering\small", rf"\caption{{{_latex(caption)}}}\smallskip"),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{layout}}}",
            *(r"\toprule", header, r"\midrule", *body[start : start + FLOAT_ROWS], r"\bottomrule"),
            *(r"\end{tabular}}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


def _stacked(name: str) -> str:
    first, second = map(_latex, halves(name))
    return rf"\shortstack[r]{{{first} \\ {second}}}" if first.strip() and second else _latex(name)


def _latex(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", one_line(text))))


def _latex_character(character: str) -> str:
    """pdfLaTeX stops at a character that it has no glyph for, so any other is given by its number."""
    if character in _LATEX or character.isascii() or character in "ßøØæÆœŒłŁ":
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"


def _texts(table: Table) -> list[list[str]]:
    body = [
        [column.text(cell) for column, cell in zip(table.columns, row, strict=True)] for row in table.rows
    ]
    return [[column.name for column in table.columns], *body]


def _numeric(table: Table) -> list[bool]:
    return [not any(isinstance(row[index], str) for row in table.rows) for index in range(len(table.columns))]
