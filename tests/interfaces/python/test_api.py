import asyncio
import subprocess
import sys

import pytest

import discoverlab
from tests.support.scientist import ANSWER, EXPERIMENT, LAW, asking

UNTOUCHED = """
import logging, os, signal, sys, threading, warnings
import discoverlab
assert not {"numpy", "jax", "ray", "hydra", "litellm", "wandb", "pyarrow"} & set(sys.modules)

import gymnasium, jax, psutil  # what these set as they load is their own doing
def state():
    handlers = logging.root.handlers[:], signal.getsignal(signal.SIGTERM)
    return dict(os.environ), dict(jax.config.values), handlers
before = state()
for name in discoverlab.__all__:
    getattr(discoverlab, name)
assert not psutil.Process().children() and threading.active_count() == 1
assert not {"ray", "litellm", "wandb"} & set(sys.modules)
discoverlab.simulate("gravity", [%r])
after = state()
assert after[0] == before[0] and after[2:] == before[2:], (after, before)
assert before[1].items() <= after[1].items(), set(before[1].items()) - set(after[1].items())
assert jax.numpy.ones(1).dtype == "float32"
"""


def test_importing_and_simulating_start_nothing_and_change_no_setting():
    subprocess.run([sys.executable, "-c", UNTOUCHED % EXPERIMENT], check=True)


def test_every_public_name_is_documented():
    assert [name for name in discoverlab.__all__ if not getattr(discoverlab, name).__doc__] == []


def test_a_function_plays_an_episode_even_inside_an_event_loop():
    replies = iter([asking(EXPERIMENT), ANSWER.replace("0.5", "0.159"), "{}"])

    async def notebook():
        return discoverlab.play("gravity", lambda messages: next(replies), noise=0, allow_unisolated=True)

    played = asyncio.run(notebook())
    assert played.law == LAW.replace("0.5", "0.159")
    assert (played.scores["trajectory_passed"], played.scores["passed"]) == (True, False)
    assert [message.role for message in played.messages].count("assistant") == 3


def test_a_law_is_scored_with_its_starting_values_or_with_those_given():
    assert not discoverlab.score_law("gravity", LAW, allow_unisolated=True)["trajectory_passed"]
    assert discoverlab.score_law("gravity", LAW, params={"k": 0.159}, allow_unisolated=True)[
        "trajectory_passed"
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"agent": "basline"}, "did you mean"),
        ({"round": 3}, "'rounds'"),
        ({"rounds": [2, 4]}, "one value"),
        ({"worlds": "yukawa"}, "'worlds' chooses a sweep's worlds"),
        ({"max_worlds": 5}, "'max_worlds' chooses a sweep's worlds"),
        ({"level_margin": 1}, "'level_margin' chooses a sweep's worlds"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    with pytest.raises(discoverlab.UserError, match=cause):
        discoverlab.play("gravity", **{"agent": "inertial"} | arguments)


def test_a_run_loads_as_tables_with_its_messages(sweep):
    results = discoverlab.load_run(sweep(rounds=1).path)
    messages = results.messages(results.trials["trial_id"][0].as_py())
    assert [message.content for message in messages] == ["task t0", "OK"]
    with pytest.raises(discoverlab.UserError, match="no trial"):
        results.messages("other")
