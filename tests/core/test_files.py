import math

import pytest

from discoverlab import UserError
from discoverlab.core.files import read_yaml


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
