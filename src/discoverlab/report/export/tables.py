"""A table as CSV, Markdown or LaTeX, in which text stays text."""

import csv
import io
import re
import unicodedata
from itertools import groupby

from discoverlab.core.views import Cell, Table
from discoverlab.report.export.paper import Layout, Number, PaperTable, set_table
from discoverlab.report.text import halves, one_line, printable

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After a row's end, a bare [ or * would be read as its argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": "$<$", ">": "$>$", "≤": r"$\leq$", "≥": r"$\geq$", "±": r"$\pm$", "−": "$-$", "×": r"$\times$"},
    **{
        "÷": r"$\div$",
        "†": r"$^\dagger$",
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
_EXPONENT = re.compile(r"(?<=\d)e([-+]\d+)")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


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


def as_markdown(table: Table, layout: Layout | None = None) -> str:
    paper = set_table(table, layout or Layout())
    names = [", ".join(filter(None, pair)) for pair in zip(paper.names, paper.conditions, strict=True)]
    rule = ["---:" if numeric else "---" for numeric in paper.numeric]
    body = [[_markdown(_unicode(cell)) for cell in row] for row in paper.rows]
    lines = [f"| {' | '.join(row)} |" for row in (list(map(_markdown, names)), rule, *body)]
    parts = [f"### {_markdown(table.title)}", "\n".join(lines), _markdown(paper.caption)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _unicode(cell: str) -> str:
    if not isinstance(cell, Number):
        return cell
    text = _EXPONENT.sub(lambda found: f"×10{str(int(found[1])).translate(_RAISED)}", cell)
    return text.replace("-", "−").replace("inf", "∞")


def _markdown(text: str) -> str:
    # An underscore inside a word marks nothing, and "://" would start a link.
    text = re.sub(r"[\\`*\[\]|~$#&]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", one_line(text))
    return text.replace("<", "&lt;").replace(">", "&gt;")


def as_latex(table: Table, layout: Layout | None = None) -> str:
    """Floats that shrink to the line's width, each short enough for a page."""
    paper = set_table(table, layout := layout or Layout())
    header = [*_over_conditions(paper), " & ".join(map(_stacked, paper.names)) + r" \\"]
    body = [" & ".join(map(_cell, row)) + r" \\" for row in paper.rows]
    alignment = "".join("r" if numeric else "l" for numeric in paper.numeric)
    label = layout.label or "tab:" + re.sub(r"[^A-Za-z0-9_-]+", "_", table.key)
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for start in range(0, len(body) or 1, FLOAT_ROWS):
        caption = f"{table.title}, continued." if start else f"{table.title}. {paper.caption}".strip()
        lines += [r"\begin{table}", r"\centering\small", rf"\caption{{{_latex(caption)}}}"]
        lines += [] if start else [rf"\label{{{label}}}"]
        lines += [
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", *header, r"\midrule", *body[start : start + FLOAT_ROWS], r"\bottomrule"),
            *(r"\end{tabular}}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


def _over_conditions(paper: PaperTable) -> list[str]:
    if not any(paper.conditions):
        return []
    cells, rules, first = [], [], 1
    for condition, run in groupby(paper.conditions):
        width = len(list(run))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{_latex(condition)}}}")
        if condition:
            rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [" & ".join(cells) + r" \\", " ".join(rules)]


def _cell(cell: str) -> str:
    if not isinstance(cell, Number):
        return _latex(cell)
    text = _EXPONENT.sub(lambda found: rf"$\times 10^{{{int(found[1])}}}$", _latex(cell))
    return re.sub(r"(?<![-{])-(?!-)", "$-$", text).replace("inf", r"$\infty$")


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
