import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from discoverlab import UserError
from discoverlab.core.files import read_text, read_text_or_file, read_yaml


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("045", 45),
        ("-09", -9),
        ("1_000", 1000),
        ("1e-3", 0.001),
        ("1.5E3", 1500.0),
        ("-.5", -0.5),
        ("2.", 2.0),
        (".inf", math.inf),
        ("1:30", "1:30"),
        ("'7'", "7"),
        ("1.2.3", "1.2.3"),
    ],
)
def test_numbers_are_read_as_people_mean_them(tmp_path, written, value):
    (tmp_path / "a.yaml").write_text(f"a: {written}")
    assert repr(read_yaml(tmp_path / "a.yaml")["a"]) == repr(value)


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    "text", [ALIASES, "&a [*a]", "a: !!python/object/apply:os.getcwd []", "a: 2026-13-45"], ids=range(4)
)
def test_a_file_that_explodes_or_asks_for_code_is_refused(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match="not valid YAML"):
        read_yaml(tmp_path / "a.yaml")


PIECES = [*"°µ³²é–€×", "T (°C)", "PM2,5;", "12.5", "{[(*)]}", "\n", " ", "# coding: latin-1\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join))
def test_even_a_short_or_odd_text_is_decoded_rightly(tmp_path_factory, encoding, text):
    path = tmp_path_factory.getbasetemp() / f"{encoding}.txt"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(path) == text


def test_a_file_that_is_no_text_or_too_large_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(b"\x81\x8d\xff\x00")
    with pytest.raises(UserError, match="not a text file"):
        read_text(tmp_path / "a")
    with pytest.raises(UserError, match="larger than the limit"):
        read_text(tmp_path / "a", max_bytes=3)


@pytest.mark.parametrize(
    "text", ["Be brief.", "Careful", "~ Use ppm and/or ppb.", "Say\x00 so", "word " * 999]
)
def test_a_text_and_a_file_that_holds_it_give_the_same(tmp_path, text):
    (tmp_path / "my prompt").write_text(text + "\n", encoding="utf-16")
    assert read_text_or_file(text, "k") == read_text_or_file(str(tmp_path / "my prompt"), "k") == text.strip()


@pytest.mark.parametrize("setting", ["prompt.txt", "prompts/careful", "my prompt.md", " "])
def test_a_missing_file_is_not_taken_for_the_text(setting):
    with pytest.raises(UserError, match=r"'system_prompt' (looks like a file|is empty)"):
        read_text_or_file(setting, "system_prompt")
