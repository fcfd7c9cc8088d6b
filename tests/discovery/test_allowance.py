import json
import re

import pytest

import discoverlab
from discoverlab.config.compose import compose
from discoverlab.config.folders import config_folders
from discoverlab.config.resolve import resolve
from discoverlab.core.chat import Reply
from discoverlab.discovery.catalogue import find_world, sample_worlds
from discoverlab.discovery.views.entries import rank_entries
from discoverlab.discovery.worlds.pools import write_pool
from discoverlab.interfaces.exports.planning import AT_THE_LAB, harness_plan
from discoverlab.interfaces.python.local_trial import LocalTrial, episode_plan, trial_in
from discoverlab.results.plan import make_plan
from discoverlab.results.rows import trial_row
from discoverlab.results.transcript import Transcript
from discoverlab.runtime.blocking import run_blocking
from discoverlab.runtime.local_lab import LocalLab
from discoverlab.runtime.rollout import restore
from tests.support.scientist import LAW

MODEL = {"name": "model", "id": "some/model"}
PLAYERS = [MODEL, {"name": "command", "command": ["true"]}, {"name": "guest", "external": True}, "inertial"]
BURN = "<run_python>import time\nwhile time.process_time() < 0.6: pass\nprint('finished')</run_python>"


def launched(*overrides):
    return resolve(compose([*overrides, "models=[inertial]"], config_folders()).keys, config_folders())


def planned(**keys):
    return make_plan(resolve({"worlds": ["gravity"], "seeds": 1} | keys, config_folders()))


def opening(plan, trial):
    return plan.benchmark.episode(trial, None, []).start().messages[1].content


@pytest.fixture
def pool(tmp_path):
    """Of one world of the ladder that takes no time to make."""
    world = sample_worlds()[-1]
    case = json.dumps(world.apparatus.parse(world.apparatus.example))
    world = world.model_copy(update={"id": "generated2-0-ladder-1-0", "strict_cases": (case,)})
    write_pool([world], tmp_path / "pool.jsonl")
    return tmp_path / "pool.jsonl"


def test_runs_of_python_share_the_allowance_across_a_resume_and_then_an_answer_is_still_taken():
    plan = episode_plan({"python_tool": True, "cpu_allowance": 1}, allow_unisolated=True)

    async def play(lab):
        trial = LocalTrial(plan, lab, trial_in(find_world("gravity"), plan, 0))
        assert "You have 1 s of CPU time in all" in (await trial.advance()).messages[1].content
        first = await trial.advance(BURN)
        trial.episode = restore(plan.benchmark.episode(trial.trial, lab, []), trial.transcript.dialogue)
        turns = [first, await trial.advance(BURN), await trial.advance(BURN)]
        answer = f"<final_law>{LAW}</final_law><explanation>A pull.</explanation>"
        return turns, await trial.advance("Hm.", Reply(answer))

    with LocalLab(None, allow_unisolated=True, workers=1) as lab:
        turns, last = run_blocking(play(lab))
    outcomes = [re.search("finished|Stopped|Not run", turn.messages[0].content)[0] for turn in turns]
    assert outcomes == ["finished", "Stopped", "Not run"]
    assert (last.answer["law"].strip(), last.answer["round"]) == (LAW.strip(), 2)


def test_only_a_player_that_is_held_to_it_is_told_it_and_has_it_in_its_row():
    plan = planned(models=PLAYERS, python_tool=[False, True], cpu_allowance=[60, 600])
    rows = [trial_row(plan, trial, Transcript()) for trial in plan.trials]
    assert [(row["model"], row["python_tool"], row.get("cpu_allowance")) for row in rows] == [
        *(("model", False, None), ("model", True, 60), ("model", True, 600)),
        *(("command", tool, seconds) for tool in (False, True) for seconds in (60, 600)),
        *((name, tool, None) for name in ("guest", "inertial") for tool in (False, True)),
    ]
    for trial, row in zip(plan.trials, rows, strict=True):
        told = re.search(r"You have (\d+) s of CPU time in all", opening(plan, trial))
        assert (told and int(told[1])) == row.get("cpu_allowance")
    ranked = [{entry.rows[0].get("cpu_allowance") for entry in each.entries} for each in rank_entries(rows)]
    assert sorted(ranked, key=str) == [{600}, {60}, {None}]


def test_an_allowance_that_would_bind_nobody_is_not_ignored():
    plan = planned(models=[MODEL, "inertial"], cpu_allowance=60)
    assert "cpu_allowance holds only" in plan.benchmark.cautions(plan.trials)[0]
    with pytest.raises(discoverlab.UserError, match="cpu_allowance holds only"):
        discoverlab.play("gravity", "inertial", python_tool=True, cpu_allowance=60)
    with pytest.raises(discoverlab.UserError, match="cpu_allowance holds only"):
        harness_plan("discovery", {"worlds": ["gravity"], "cpu_allowance": 60}, AT_THE_LAB)


def test_the_ladder_has_its_defaults_in_any_launch_unless_a_key_is_set(pool):
    def defaults(*overrides):
        config = launched(*overrides)
        return config.settings["python_tool"], config.settings["cpu_allowance"], config.judges[0].name

    for worlds in ("ladder:3:1", pool, f"'{pool}#generated2-0-ladder-1-0'"):
        assert defaults(f"worlds={worlds}") == ([True], [1800], "parts")
    assert (
        defaults("+sweep=ladder") == defaults("+sweep=noise", "worlds=ladder:1") == defaults(f"worlds={pool}")
    )
    assert launched("+sweep=ladder").seeds == launched("worlds=ladder").seeds
    assert defaults("+sweep=ladder", "python_tool=false", "cpu_allowance=null") == ([False], [None], "parts")
    assert launched("+sweep=ladder", "python_tool=null", "seeds=null") == launched("+sweep=ladder")
    assert defaults("worlds=public") == ([False], [None], "questionnaire")


def test_the_ladder_has_its_defaults_in_python_and_in_other_harnesses(pool, monkeypatch):
    def first_words(messages):
        raise RuntimeError(messages[1].content)

    told = "You have 1800 s of CPU time in all"
    with pytest.raises(RuntimeError, match=told):
        discoverlab.play(pool, first_words, allow_unisolated=True)
    assert told in discoverlab.DiscoveryEnv(pool, allow_unisolated=True).reset()[0]
    monkeypatch.setattr("discoverlab.discovery.benchmark.require_scorable", lambda *_: None)
    inspect = harness_plan("discovery", {"worlds": str(pool)})
    assert told in opening(inspect, inspect.trials[0])
    harbor = harness_plan("discovery", {"worlds": str(pool)}, AT_THE_LAB)
    assert "run_python" in opening(harbor, harbor.trials[0])
    assert told not in opening(harbor, harbor.trials[0])
