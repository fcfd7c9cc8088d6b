import json
import math

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from discoverlab import Message, Reply, ToolCall, Turn, UserError
from discoverlab.config.resolve import resolve
from discoverlab.core.episode import Aside
from discoverlab.results.events import Score
from discoverlab.results.plan import make_plan
from discoverlab.results.run import Run
from discoverlab.results.store import Entry, Store
from discoverlab.results.tables import save_tables
from tests.support.counting import NAME

TEXT = st.text(st.characters() | st.sampled_from("\n\r\0\u2028\ud800"), max_size=20)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.just({"$float": "NaN"}),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(TEXT | st.sampled_from(["$float", "$$float"]), inner, max_size=3)
    ),
    max_leaves=6,
)
NOTES = st.dictionaries(TEXT, VALUES, max_size=3)
MESSAGES = st.lists(st.builds(Message, st.sampled_from(["system", "user"]), TEXT, st.booleans()), max_size=2)
TURNS = st.builds(
    Turn, MESSAGES, NOTES, st.none() | st.builds(Aside, TEXT, MESSAGES), st.booleans(), st.none() | NOTES
)
REPLIES = st.builds(
    Reply,
    TEXT,
    TEXT,
    input_tokens=st.integers(0),
    cost_usd=st.none() | st.floats(0, 9),
    left_out=st.just(()) | st.just(((2, 0), (4, 900))),
    tool_calls=st.just(()) | st.tuples(st.builds(ToolCall, TEXT, TEXT, TEXT)),
    provider_blocks=st.just(()) | st.tuples(NOTES),
)


def new_store(folder, tasks=1):
    written = {"benchmark": NAME, "models": ["openai/m"], "seeds": 1, "tasks": tasks}
    store = Store(folder, make_plan(resolve(written, [])))
    store.write_plan()
    return store


@given(dialogue=st.lists(TURNS | REPLIES, min_size=1, max_size=4))
def test_a_dialogue_comes_back_as_it_went_in(tmp_path_factory, dialogue):
    store = new_store(tmp_path_factory.mktemp("run"))
    [trial] = store.trials
    store.append([(trial, Entry.of(entry)) for entry in dialogue])
    run = Run(store.path)
    assert run.trials == [trial]
    assert run.transcript(trial).damage is None
    assert repr(run.transcript(trial).dialogue) == repr(dialogue)  # as NaN equals nothing
    for line in run.transcript_path(trial).read_text().splitlines():
        json.loads(line, parse_constant=lambda name: 1 / 0)


def test_nan_infinity_and_missing_stay_distinct(tmp_path):
    values = [math.nan, math.inf, -math.inf, None, 0.0]
    store = new_store(tmp_path, len(values))
    for trial, value in zip(store.trials, values, strict=True):
        score = Score("rules", "rules", store.plan.thresholds, "scored", None, None, {"points": value})
        store.append([(trial, Entry.of(score))])
    save_tables(store, *Run(tmp_path).rows())
    for name in ("trials", "scores"):
        assert repr(pq.read_table(tmp_path / f"{name}.parquet")["points"].to_pylist()) == repr(values)


@pytest.mark.parametrize("name", ["config.yaml", "scores.parquet", "leaderboard.json", "report.html"])
def test_a_folder_is_refused_if_a_launch_would_replace_a_file_of_the_users(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"its {name} would be lost"):
        new_store(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_no_leaderboard_outlives_its_plan(tmp_path):
    store = new_store(tmp_path)
    for name in ("leaderboard.json", "leaderboard_2.json", "leaderboard_old.json"):
        (tmp_path / name).touch()
    store.write_plan()
    assert [file.name for file in tmp_path.glob("leaderboard*")] == ["leaderboard_old.json"]
