import os
import sys

import pytest
import yaml

from discoverlab.commands.launch import main
from tests.support.counting import NAME
from tests.support.launching import rows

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
    write(tmp_path / "conf/sweep/mine.yaml", "defaults: [leaderboard, _self_]\nmodels: [gpt-5.5]\nseeds: [7]")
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


def test_the_published_gate_on_other_worlds_gets_a_warning(launch):
    assert "add protocol=strict" in launch("+sweep=demo", "worlds=all", "dry_run=true")[1]
    assert "Warning" not in launch("+sweep=demo", "dry_run=true")[1]


@pytest.mark.parametrize("run_dir", [[], ["run_dir=runs"]])
def test_a_multirun_gives_each_job_a_folder(launch, tmp_path, server, run_dir):
    sweep = {"benchmark": NAME, "models": [server.entry()], "seeds": 1, "ray": {"enabled": False}}
    write(tmp_path / "conf/sweep/mine.yaml", yaml.safe_dump(sweep))
    assert launch("-m", "+sweep=mine", "rounds=1,2", "wandb.mode=disabled", *run_dir)[0] == 0
    folders = list(tmp_path.glob("runs/*"))
    assert sorted(rows(folder)[0]["rounds"] for folder in folders) == [1, 2]
