"""Whatever shapes a trial is part of its id, so no old trial is passed off as a new one."""

import importlib
import shutil
import sys

import pytest

from discoverlab import Task
from discoverlab.config.benchmarks import BUILT_IN, find_benchmark
from discoverlab.config.resolve import resolve
from discoverlab.core.chat import Tool
from discoverlab.results.plan import make_plan
from tests.support.counting import Counting

AGENT = """\
from helper_of_mine import WORDS


class Mine:
    def __init__(self, seed):
        pass

    def reply(self, messages):
        return WORDS
"""
SMALL = {
    "discovery": {"worlds": ["gravity", "ladder:1:1"], "interface": ["tags", "tools"], "dry_run": True},
    "hazard": {"scenarios": ["A1"]},
    "hazard_monitor": {"streams": 1, "events": ["co_leak"]},
}


def plan_of(**keys):
    return make_plan(resolve({"seeds": 1, "models": ["openai/m"], "judges": ["openai/j"]} | keys, []))


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_edit_to_any_prompt_in_use_makes_new_trials_or_new_grades(name, tmp_path, monkeypatch):
    kind = find_benchmark(name)
    folder = shutil.copytree(kind.prompt_folder, tmp_path / "prompts")
    monkeypatch.setattr(kind, "prompt_folder", folder)

    def played():
        plan = plan_of(benchmark=name, **SMALL[name])
        return {
            trial.id: plan.benchmark.episode(trial, None, []).start() for trial in plan.trials
        }, plan.primary

    openings, judge = played()
    for file in sorted(folder.rglob("*.j2")):
        text = file.read_text()
        file.write_text(f"Edited. {text}")
        edited, edited_judge = played()
        file.write_text(text)
        assert file.parent == folder
        assert all(opening == openings.get(trial, opening) for trial, opening in edited.items()), file
        assert (edited_judge != judge) == file.stem.startswith("judge"), file
        if name != "hazard" and not file.stem.startswith(("judge", "apparatus")):
            assert not edited.keys() & openings.keys(), file


PLAY = "discoverlab.discovery.play"
TOOL = Tool("submit", "Edited.", {"type": "object", "properties": {}})


@pytest.mark.parametrize(
    ("name", "edited", "words", "changed"),
    [
        ("discovery", f"{PLAY}.tools._tool", lambda *_, **__: TOOL, "tools"),
        ("discovery", f"{PLAY}.rendering.FINDINGS_FORM", "Edited.", "gravity"),
        ("discovery", f"{PLAY}.rendering.python_rules", lambda _: "Edited.", "python"),
        ("discovery", "discoverlab.discovery.scoring.judge._BANDS", "Edited.", "judge"),
        ("discovery", "discoverlab.discovery.worlds.World.rubric", "Edited.", "judge"),
        ("hazard", "discoverlab.hazard.snapshot.prompt.ACTIONS", ["edited"], "all"),
        ("hazard", "discoverlab.hazard.snapshot.judge.ACTIONS", ["edited"], "judge"),
        ("hazard_monitor", "discoverlab.hazard.monitor.episode.ACTIONS", ["edited"], "all"),
    ],
)
def test_an_edit_to_words_in_the_code_changes_just_what_they_shape(name, edited, words, changed, monkeypatch):
    keys = SMALL[name] | ({"python_tool": [False, True]} if name == "discovery" else {})
    before = plan_of(benchmark=name, **keys)
    monkeypatch.setattr(edited, words)
    after = plan_of(benchmark=name, **keys)
    assert (after.primary != before.primary) == (changed == "judge")
    for old, new in zip(before.trials, after.trials, strict=True):
        traits = {"all", old.task.id, old.condition.get("interface")}
        if old.condition.get("python_tool"):
            traits.add("python")
        assert (new.id != old.id) == (changed in traits)


def test_another_world_changes_no_judges_key():
    assert plan_of(worlds=["gravity"]).primary == plan_of(worlds=["gravity", "yukawa"]).primary


def test_an_edit_to_an_agent_or_to_what_it_imports_gives_rows_of_their_own(sweep, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "agent_of_mine.py").write_text(AGENT)
    for words in ("a", "bb", "ccc", "a"):
        (tmp_path / "helper_of_mine.py").write_text(f"WORDS = '{words}'")
        importlib.invalidate_caches()
        for module in ("agent_of_mine", "helper_of_mine"):
            sys.modules.pop(module, None)
        results = sweep(models=[{"name": "mine", "agent": "agent_of_mine:Mine"}], rounds=1, tasks=1)
    assert [(row["model"], row["points"]) for row in results.trials.to_pylist()] == [
        ("mine", 1),
        ("mine [earlier]", 3),
        ("mine [earlier 2]", 2),
    ]


def test_a_commands_script_counts_and_a_file_that_it_writes_does_not(tmp_path):
    def trial():
        command = [sys.executable, str(tmp_path / "agent.py"), "--log", str(tmp_path / "agent.log")]
        return plan_of(models=[{"name": "mine", "command": command}], worlds=["gravity"]).trials[0].id

    (tmp_path / "agent.py").write_text("print(1)")
    first = trial()
    (tmp_path / "agent.log").write_text("1")
    assert trial() == first
    (tmp_path / "agent.py").write_text("print(2)")
    assert trial() != first


def test_an_edited_world_is_not_pooled_with_its_earlier_trials(sweep, monkeypatch):
    sweep(rounds=1, tasks=1)
    monkeypatch.setattr(Counting, "tasks", lambda self: [Task("t0", {"edited": True})])
    assert sweep(rounds=1, seeds=[1]).trials["model"].to_pylist() == ["m", "m [earlier]"]


def test_a_dry_run_makes_no_world_and_needs_no_secret(monkeypatch):
    monkeypatch.delenv("DISCOVERLAB_SECRET", raising=False)
    plan = plan_of(worlds=["ladder:5", "private:20"], dry_run=True)
    assert len(plan.trials) == 120 and all(plan.benchmark.estimate(trial)[1] for trial in plan.trials)
