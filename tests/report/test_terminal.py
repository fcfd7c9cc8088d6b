import pytest

from discoverlab.core.views import Column, Table
from discoverlab.report.progress import LiveProgress
from discoverlab.report.terminal import say, show
from tests.report.toy import HOSTILE

NUMBERS = [1000.25 + index for index in range(14)]
WIDE = Table(
    "wide",
    "Wide",
    [
        Column("Model"),
        *(Column(f"Measure number {n}", ".2f") for n in range(14)),
        Column("Hidden", brief=False),
    ],
    [["provider/a-model-with-a-long-name", *NUMBERS, "unseen"]],
    headline=True,
)


@pytest.mark.parametrize("width", [60, 80, 120])
def test_a_wide_table_is_split_and_no_number_is_cut(width, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(width))
    show([WIDE, Table("other", "Not a headline", [Column("a")], [["b"]])])
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= width
    assert all(f"{number:.2f}" in out for number in NUMBERS)
    assert "unseen" not in out
    assert "Not a headline" not in out


def test_piped_output_has_one_line_for_a_row(monkeypatch, capsys):
    monkeypatch.delenv("COLUMNS", raising=False)
    show([WIDE])
    (line,) = (line for line in capsys.readouterr().out.splitlines() if "provider" in line)
    assert line.split()[1:] == [f"{number:.2f}" for number in NUMBERS]


def test_text_cannot_act_on_the_terminal(monkeypatch, capsys):
    monkeypatch.delenv("COLUMNS", raising=False)
    show([Table("t", HOSTILE, [Column(HOSTILE)], [[HOSTILE]], HOSTILE, headline=True)])
    say(HOSTILE)
    with LiveProgress() as progress:
        progress.note(HOSTILE)
    for text in capsys.readouterr():
        assert "[bold red]x[/]" in text
        assert not set(text) & {"\x1b", "\x07", "\u202e"}
