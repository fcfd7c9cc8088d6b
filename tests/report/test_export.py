import csv
import io
import math
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from discoverlab.core.errors import UserError
from discoverlab.core.views import Chart, Column, HeatMap, Series, Table
from discoverlab.report.export import read_formats
from discoverlab.report.export.paper import Layout, Request
from discoverlab.report.export.plots import as_image
from discoverlab.report.export.tables import as_csv, as_latex, as_markdown
from tests.report.toy import HOSTILE


def table_of(*texts):
    return Table("t", "Title", [Column("Name"), Column("x", ".2f")], [[text, -1 / 3] for text in texts])


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\r\n=1", "a;=1", 'a;"=1'])
def test_a_spreadsheet_finds_no_formula(text):
    exported = as_csv(table_of(text))
    assert float(list(csv.reader(io.StringIO(exported)))[1][1]) == -1 / 3
    for delimiter in ",;\t":
        cells = [
            cell.strip() for row in csv.reader(io.StringIO(exported), delimiter=delimiter) for cell in row
        ]
        assert [cell for cell in cells if cell.startswith(("=", "+", "-1", "@"))] == []


def test_markdown_renders_as_the_same_text():
    texts = ["a|b", "<img src=x>", "[x](y) ![x](y)", "**b** _i_ `c` ~~s~~", "a\\|b", "&lt;", "norm_mse"]
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(as_markdown(table_of(*texts)))
    rows = ElementTree.fromstring(f"<body>{page}</body>").findall("table/tbody/tr")
    assert [[cell.text for cell in row] for row in rows] == [[text, "−0.33"] for text in texts]


def test_latex_gets_no_command_from_a_cell():
    latex = as_latex(table_of(r"\input{x} 5% a&b_c ^^5c $", "[1cm]\n\n±κ"))
    assert (
        r"\textbackslash{}input\{x\} 5\% a\&b\_c \textasciicircum{}\textasciicircum{}5c \$ & $-$0.33 \\"
        in latex
    )
    assert r"{[}1cm{]}  $\pm$$\kappa$ & $-$0.33 \\" in latex


def test_latex_is_plain_ascii_where_pdflatex_would_stop():
    assert r"\'{e}\H{o} (U+6A21)(U+1F600) &" in as_latex(table_of("e\u0301ő 模😀"))


def test_a_long_latex_table_runs_over_pages():
    pages = as_latex(table_of(*"a" * 41)).split(r"\begin{table}")[1:]
    assert [page.count("a & $-$0.33") for page in pages] == [40, 1]


@pytest.mark.parametrize("kind", ["line", "bar", "scatter", "radar", "heat", "empty"])
def test_figures_keep_their_labels_as_text(kind):
    name = r"_$\bad{$ <b>"
    series = [Series(name, ["a", "b", HOSTILE], [1, None, math.inf], [0.5, None, 0], [2, None, 1])]
    view = {
        "heat": HeatMap("h", HOSTILE, [name], ["a", "b"], [[0.5, None]]),
        "empty": Chart("c", HOSTILE, "scatter", [Series(name, [], [])], log_x=True),
    }.get(kind) or Chart("c", HOSTILE, kind, series)
    svg = ElementTree.fromstring(as_image(view, "svg"))
    assert name in "".join(svg.itertext())
    assert not any(re.search("script|img", element.tag) for element in svg.iter())
    assert as_image(view, "pdf").startswith(b"%PDF")


def test_formats_as_people_type_them():
    assert read_formats(["CSV, latex", ".svg,csv"]) == ["csv", "tex", "svg"]
    with pytest.raises(UserError, match="'xlsx'; choose from"):
        read_formats(["xlsx"])


BOARD = Table(
    "board",
    "Board",
    [
        *map(Column, ("Model", "Condition")),
        Column("pass@1", ".1f"),
        Column("CI", interval=True),
        Column("Gap, paired", "+.2f"),
        Column("norm_mse", ".2g", meaning="An error."),
        Column("Tokens", ",", paper=False, meaning="Of the agent."),
        Column("Caution"),
    ],
    [
        ["a", "rounds=16", 95.0, "68–100", -0.001, 1.04e-6, 1234, ""],
        ["a", "rounds=2", 41.0, "18–68", -0.5, 0.02, 5, "3 redone"],
        ["b", "rounds=2", 0.0, "0–26", None, math.inf, None, ""],
    ],
    headline=True,
)


def test_a_papers_table_has_conditions_side_by_side_and_its_numbers_set():
    lines = as_latex(BOARD).splitlines()
    assert r"\caption{Board. An error. $^\dagger$ a, rounds=2: 3 redone.}" in lines
    assert r"\label{tab:board}" in lines
    assert r"\multicolumn{1}{c}{} & \multicolumn{3}{c}{rounds=2} & \multicolumn{3}{c}{rounds=16} \\" in lines
    first, second = (line.removesuffix(r" \\").split(" & ") for line in lines[-5:-3])
    assert first[:4] == [r"a$^\dagger$", "41.0 (18--68)", "$-$0.50", r"2.0$\times 10^{-2}$"]
    assert first[4:] == ["95.0 (68--100)", "0.00", r"1.0$\times 10^{-6}$"]
    assert second == ["b", "0.0 (0--26)", "--", r"$\infty$", "--", "--", "--"]


def test_columns_and_label_as_people_type_them():
    layout = Request(None, "tokens, Gap, paired,NORM-mse,pass", "tab:main", True).layouts([BOARD])(BOARD)
    assert layout == Layout([6, 4, 5, 2], "tab:main", True)
    assert "| a | rounds=16 | 1,234 | 0.00 | 1.0×10⁻⁶ | 95.0 (68–100) |" in as_markdown(BOARD, layout)
    assert "Of the agent." in as_markdown(BOARD, layout)


@pytest.mark.parametrize(
    ("request_", "formats", "message"),
    [
        (Request(None, "speed", None, False), ["md"], "no column 'speed'; choose from 'Model'"),
        (Request(None, "", None, False), ["md"], "no column ''"),
        (Request("bored", "all", None, False), ["md"], "did you mean 'board'"),
        (Request(None, "all", None, False), ["csv"], "add --export tex or md"),
        (Request(None, None, "tab:x", False), ["md"], "add --export tex"),
        (Request(None, None, r"x}\input{y", False), ["tex"], "use letters"),
    ],
)
def test_an_option_that_would_do_nothing_or_harm_is_refused(request_, formats, message):
    with pytest.raises(UserError, match=message):
        request_.check(formats)
        request_.layouts([BOARD])
