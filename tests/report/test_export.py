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
