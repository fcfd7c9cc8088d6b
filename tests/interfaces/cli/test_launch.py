import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml
from typer.testing import CliRunner

from discoverlab.interfaces.cli.app import app
from discoverlab.interfaces.cli.launch import main
from discoverlab.interfaces.cli.options import read_settings
from discoverlab.runtime.rescoring import rescore
from tests.support.counting import NAME
from tests.support.launching import ROOT, rows

SWEEP = "models: [inertial]\nnoise: 0.001\nrounds: 4\nseeds: 2\nbudget:\n  usd: 10\n"


@pytest.fixture
def launch(tmp_path, monkeypatch, capsys):
    """Runs `python -m launch` in an empty folder, where Ray must not start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_PLATFORMS", os.environ.get("JAX_PLATFORMS", ""))
    monkeypatch.setattr("discoverlab.runtime.ray_cluster.connection.connect", pytest.fail)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["launch", *arguments])
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def config(launch, *arguments):
    status, output = launch(*arguments, "--cfg")
    assert status == 0, output
    return yaml.safe_load(output)


@pytest.mark.parametrize(
    ("argument", "fix"),
    [
        ("round=8", "did you mean 'rounds'"),
        ("budget.us=5", "did you mean 'usd'"),
        ("worlds=[gravty]", "did you mean 'gravity'"),
        ("models=[basline]", "did you mean 'baseline'"),
        ("models=[claude-opus-4-7]", "set ANTHROPIC_API_KEY"),
        ("models=[antropic/claude]", "provider/name"),
        ("models=[inertial,inertial]", "listed twice"),
        ("judges=[questionaire]", "did you mean 'questionnaire'"),
        ("judges=[openai/gpt-5.5]", "set OPENAI_API_KEY"),
        ("judges=[baseline]", "name a language model"),
        ("judges=[{model:gpt-5.5,temperature:0}]", "'model' takes no 'temperature'"),
        ("judges=[{panel:[gpt-5.5,claude-opus-4-7],max_tokens:9}]", "'panel' takes no 'max_tokens'"),
        ("judges=[{unsure:gpt-5.5,temperature:0}]", "'unsure' takes no 'temperature'"),
        ("benchmark=hazzard", "did you mean 'hazard'"),
        ("protocol=strickt", "'published' or 'strict'"),
        ("seeds=0", "give a count from 1"),
        ("seeds=[-1]", "greater than or equal to 0"),
        ("rounds=1", "greater than or equal to 2"),
        ("rounds=4,8", "write 'rounds=[4,8]'"),
        ("noise=nan", "'noise"),
        ("prompts=nowhere", "no .j2 template"),
        ("+sweep=dmeo", "did you mean 'demo'"),
        ("models=[a", "write key=value"),
        ("budget=5", "set budget.usd"),
        ("models=[{name:m,base_url:'http://localhost:80a0'}]", "'base_url'"),
        ("thresholds.mse=1", "no threshold 'mse'"),
    ],
)
def test_a_mistake_gets_one_line_with_the_fix(launch, tmp_path, argument, fix):
    status, output = launch("models=[inertial]", argument)
    assert (status, len(output.splitlines())) == (2, 1)
    assert fix in output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "entry",
    [
        "api_key: sk-12345",
        "api_key_env: sk-12345",
        "api_key_env: hf_12345AbCdEfGhIjKlMnOp",
        "base_url: 'http://a:sk-12345@localhost/v1'",
    ],
)
def test_a_key_in_a_config_is_refused_and_not_repeated(launch, tmp_path, entry):
    write(tmp_path / "conf/model/mine.yaml", f"id: openai/x\n{entry}")
    status, output = launch("models=[mine]")
    assert status == 2 and "environment variable" in output and "12345" not in output


@pytest.mark.parametrize(
    "saved",
    [
        SWEEP.replace("\n", "\r\n").encode(),
        SWEEP.encode("utf-8-sig"),
        ("# @package _global_\n" + SWEEP).encode("utf-8-sig"),
        SWEEP.encode("utf-16"),
        ("# Zoë's\n" + SWEEP).encode("cp1252"),
        "---\n" + SWEEP,
        SWEEP.replace("10", "010"),
        SWEEP.replace("0.001", "1e-3"),
        SWEEP.replace("0.001", "'0.001'").replace("4", '"4"').replace("2", "'2'").replace("10", "'10'"),
    ],
    ids=range(9),
)
def test_a_sweep_reads_alike_however_it_was_saved(launch, tmp_path, saved):
    write(tmp_path / "conf/sweep/clean.yaml", SWEEP)
    write(tmp_path / "my files/sweep/my sweep.yaml", saved)
    assert config(launch, "+sweep=my sweep", "--config-dir", "my files") == config(launch, "+sweep=clean")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("seeds: 1\nseeds: 2", "given twice"), ("budget:\n\tusd: 1", "line 2"), ("- a", "key: value")],
)
def test_a_broken_sweep_file_is_named(launch, tmp_path, text, cause):
    write(tmp_path / "conf/sweep/mine.yaml", text)
    status, output = launch("+sweep=mine")
    assert status == 2 and "mine.yaml" in output and cause in output


def test_a_users_files_win_over_ours_and_can_build_on_them(launch, tmp_path):
    write(tmp_path / "conf/model/gpt-5.5.yaml", "id: openai/mine\ntemperature: 0.5")
    write(tmp_path / "conf/sweep/mine.yaml", "defaults: [paper, _self_]\nmodels: [gpt-5.5]\nseeds: [7]")
    found = config(launch, "+sweep=mine", "rounds=8")
    assert found["models"] == [{"name": "gpt-5.5", "id": "openai/mine", "temperature": 0.5}]
    assert (found["seeds"], found["rounds"], found["judges"][0]["name"]) == ([7], [8], "claude-opus-4-7")


def test_a_judges_file_can_sit_on_a_panel(launch, tmp_path):
    write(tmp_path / "conf/judge/own.yaml", "id: openai/mine")
    [panel] = config(launch, "+sweep=demo", "judges=[[own,gpt-5.5]]")["judges"]
    assert [member["model"]["id"] for member in panel["panel"]] == ["openai/mine", "openai/gpt-5.5"]


def test_a_printed_config_can_be_launched_again(launch, tmp_path):
    first = config(launch, "+sweep=leaderboard", "judges=[panel,questionnaire]", "providers.a.concurrency=2")
    write(tmp_path / "conf/sweep/again.yaml", yaml.safe_dump(first))
    assert config(launch, "+sweep=again") == first


def test_the_leaderboard_is_priced_without_a_key(launch, tmp_path):
    status, output = launch("+sweep=leaderboard", "dry_run=true")
    assert status == 0 and "715 trials" in output
    assert not list(tmp_path.iterdir())


def test_the_paper_is_the_published_set_up_and_the_leaderboard_is_strict(launch):
    paper = config(launch, "+sweep=paper")
    published = {"protocol": ["published"], "worlds": "public", "rounds": [16], "noise": [0.05]}
    published |= {"velocity_noise": [False], "fit_tool": [True], "critic": [None], "interface": ["tags"]}
    assert {key: paper[key] for key in published} == published
    assert (len(paper["seeds"]), paper["judges"][0]["name"]) == (5, "claude-opus-4-7")
    leaderboard = config(launch, "+sweep=leaderboard")
    assert leaderboard["protocol"] == ["strict"] and leaderboard["models"] == paper["models"]
    assert leaderboard["judges"][0]["name"] not in [model["name"] for model in paper["models"]]


def test_the_published_gate_on_other_worlds_gets_a_warning(launch):
    assert (
        "use protocol=strict" in launch("+sweep=demo", "worlds=all", "protocol=published", "dry_run=true")[1]
    )
    assert "Warning" not in launch("+sweep=demo", "dry_run=true")[1]


@pytest.fixture
def mine(launch, tmp_path, server):
    sweep = {"benchmark": NAME, "models": [server.entry()], "seeds": 1, "tasks": 1, "preflight": False}
    write(tmp_path / "conf/sweep/mine.yaml", yaml.safe_dump(sweep | {"ray": {"enabled": False}}))

    def run(*arguments):
        status, output = launch("+sweep=mine", "wandb.mode=disabled", *arguments)
        assert status == 0, output
        return output

    return run


def names(folder):
    return sorted(file.parent.relative_to(folder).as_posix() for file in folder.rglob("run.json"))


def test_a_multirun_names_its_folders_by_their_overrides(mine, tmp_path):
    mine("-m", "rounds=1,2")
    [root] = tmp_path.glob("runs/*")
    assert {name: rows(root / name)[0]["rounds"] for name in names(root)} == {"rounds=1": 1, "rounds=2": 2}


@pytest.mark.parametrize("key", ["run_dir", "hydra.sweep.dir"])
def test_adding_or_removing_a_value_or_a_key_replays_nothing(mine, tmp_path, server, key):
    for swept in (
        ["rounds=2"],
        ["rounds=1,2,3"],
        ["rounds=3"],
        ["rounds=3,1", "seeds=[9],[0]", "budget.usd=9"],
    ):
        mine("-m", f"{key}=out", *swept)
    assert len(server.calls()) == (1 + 2 + 3) + (1 + 3)
    assert names(tmp_path / "out") == [".", "rounds=1", "rounds=1,seeds=9", "rounds=3", "rounds=3,seeds=9"]


@pytest.mark.parametrize(("rounds", "calls"), [("rounds=1,2", 6), ("rounds=1", 2)])
def test_a_job_never_hides_the_trials_of_another(mine, tmp_path, server, rounds, calls):
    for seeds in ("[1]", "[2]", "[1],[2]", "[2]", "[2],[1]"):
        mine("-m", "run_dir=out", rounds, f"seeds={seeds}")
    assert len(server.calls()) == calls


def test_a_multirun_leaves_other_runs_alone_and_jobs_of_one_name_apart(mine, tmp_path):
    mine("run_dir=out/paper", "seeds=3")
    mine("-m", "run_dir=out", "seeds=2,[2]")
    assert {name: len(rows(tmp_path / "out" / name)) for name in names(tmp_path / "out")} == {
        "paper": 3,
        "seeds=2": 2,
        "seeds=2~2": 1,
    }


def test_the_advice_to_resume_a_multirun_can_be_typed(mine, server):
    advice = mine("-m", "rounds=2,3", "run_dir='my runs (1)'", "budget.usd=0.015")
    [override] = set(re.findall(r"same command with (.*)", advice))
    mine("-m", "rounds=2,3", *shlex.split(override))
    assert len(server.calls()) == 5


@pytest.mark.parametrize(
    ("arguments", "folders"),
    [
        (["rounds=2", "hydra.run.dir=out/r${rounds}"], ["r2"]),
        (["rounds=2", "hydra.run.dir=out/a", "run_dir=${hydra:run.dir}"], ["a"]),
        (["-m", "rounds=1,2", "hydra.sweep.dir=out", "hydra.sweep.subdir=${hydra.job.num}"], ["0", "1"]),
        (["-cn", "grid"], ["rounds=1", "rounds=2"]),
    ],
)
def test_hydras_folders_are_honoured(mine, tmp_path, server, arguments, folders):
    grid = {"mode": "MULTIRUN", "sweeper": {"params": {"rounds": "1,2"}}, "sweep": {"dir": "out"}}
    write(tmp_path / "conf/grid.yaml", yaml.safe_dump({"hydra": grid}))
    assert "Warning" not in mine(*arguments)
    made = len(server.calls())
    mine(*arguments)
    assert (names(tmp_path / "out"), len(server.calls())) == (folders, made)


@pytest.mark.parametrize(
    "argument",
    ["hydra.job.chdir=true", "hydra.sweep.dir=x", "hydra.run.dir=x", "hydra/launcher=submitit_local"],
)
def test_a_hydra_key_that_has_no_effect_is_named(mine, argument):
    assert mine(argument, "run_dir=out", "dry_run=true").count("Warning: hydra.") == 1


def test_submitits_launcher_runs_each_job(mine, tmp_path, server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    write(tmp_path / "conf/hydra/launcher/own.yaml", "defaults: [submitit_local]\nname: r${rounds}")
    output = mine("-m", "rounds=1,2", "hydra/launcher=own", "hydra.sweep.dir=out")
    assert names(tmp_path / "out") == ["rounds=1", "rounds=2"] and output.count("Report:") == 2
    assert len(list(tmp_path.glob("out/.submitit/*/*_result.pkl"))) == 2 and len(server.calls()) == 3


def test_config_name_takes_a_sweep_a_file_or_a_run_folders_config(launch, mine, tmp_path, server):
    write(tmp_path / "conf/study.yaml", "defaults:\n  - sweep: leaderboard\nrounds: 4")
    assert config(launch, "--config-name", "demo") == config(launch, "+sweep=demo")
    assert config(launch, "-cn", "study") == config(launch, "+sweep=leaderboard", "rounds=4")
    assert config(launch, "-cn", "study.yaml", "sweep=demo") == config(launch, "+sweep=demo", "rounds=4")
    assert "did you mean 'study'" in launch("-cn", "stdy")[1]
    mine("run_dir=out")
    assert launch("-cp", "out", "-cn", "config")[0] == 0 and len(server.calls()) == 3


def test_a_model_file_reads_the_environment_but_no_key(launch, tmp_path, monkeypatch):
    entry = "base_url: ${oc.env:SERVER}/v1\nmax_tokens: ${oc.env:CAP,900}\n"
    entry += "options: {stop: '${END}${oc.env:CAP,1}'}"
    write(tmp_path / "conf/model/mine.yaml", entry)
    assert "SERVER" in launch("models=[mine]")[1]
    monkeypatch.setenv("SERVER", "http://localhost:9")
    [model] = config(launch, "models=[mine]")["models"]
    assert (model["base_url"], model["max_tokens"], model["options"]) == (
        "http://localhost:9/v1",
        900,
        {"stop": "${END}1"},
    )
    write(tmp_path / "conf/model/mine.yaml", "id: a/b\noptions: {user: '${oc.env:MY_KEY,x}'}")
    assert "api_key_env: MY_KEY" in launch("models=[mine]")[1]


def test_no_sweep_file_or_override_copies_a_key_into_the_run_folder(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-1")
    write(tmp_path / "conf/sweep/mine.yaml", "models: [{id: a/b, options: {user: '${oc.env:MY_KEY}'}}]")
    for arguments in (["+sweep=mine"], ["+sweep=demo", "wandb.name=${oc.env:MY_KEY}"]):
        status, output = launch(*arguments, "--cfg")
        assert status == 2 and "api_key_env: MY_KEY" in output and "sk-1" not in output


def test_bash_completes_keys_and_values(launch):
    script = launch("-sc", "install=bash")[1]
    for typed, expected in [
        ("bud", "budget.usd="),
        ("+sweep=lea", "leaderboard"),
        ("models=[a,iner", "[a,inertial"),
    ]:
        line = f"python -m launch {typed}"
        ask = f"COMP_LINE='{line}' COMP_POINT={len(line)} COMP_WORDS=({sys.executable}); _discoverlab_launch"
        said = subprocess.check_output(
            ["bash", "-c", f'{script}\n{ask}; echo "${{COMPREPLY[@]}}"'], text=True
        )
        assert said.split() == [expected]


def test_wandbs_variables_hold_unless_the_key_is_set(launch, monkeypatch):
    for name, value in {
        "PROJECT": "p",
        "MODE": "Disabled",
        "TAGS": "a, b",
        "NAME": "n",
        "RUN_GROUP": "g",
    }.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    expected = {
        "project": "p",
        "mode": "disabled",
        "tags": ["a", "b"],
        "name": "n",
        "group": "g",
        "entity": None,
    }
    assert config(launch, "+sweep=demo")["wandb"] == expected
    assert config(launch, "+sweep=demo", "wandb.project=q")["wandb"] == expected | {"project": "q"}


def test_rescore_takes_a_folder_whose_tilde_the_shell_has_left(mine, tmp_path, monkeypatch):
    mine("run_dir=out")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert CliRunner().invoke(app, ["rescore", "~/out"], catch_exceptions=False).exit_code == 0
    assert not (tmp_path / "~").exists()


def test_set_reads_numbers_as_a_sweep_file_does():
    given = read_settings(["rounds=010", "reward_weights={closeness: 1e-3}"])
    assert given == {"rounds": 10, "reward_weights": {"closeness": 0.001}}


def test_rescoring_with_one_limit_keeps_the_others(mine, tmp_path):
    mine("run_dir=out", "providers.a.requests_per_minute=60", "providers.b.concurrency=3")
    rescore(tmp_path / "out", {"providers": {"a": {"concurrency": 2}}}, [])
    stored = yaml.safe_load((tmp_path / "out/config.yaml").read_text())["providers"]
    assert stored == {"a": {"concurrency": 2, "requests_per_minute": 60}, "b": {"concurrency": 3}}
