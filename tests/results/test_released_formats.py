"""Folders as a release wrote them, less the report. Their model is the tests' scripted one."""

import shutil

import pytest
import yaml

from discoverlab import load_run, run_sweep
from discoverlab.report.publish import write_report
from discoverlab.results.run import FORMAT_VERSION, Run
from tests.support.launching import ROOT, rows
from tests.support.scientist import scientist

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(
    params=sorted(FIXTURES.glob("format-*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "run")


def test_the_current_format_has_a_fixture():
    assert (FIXTURES / f"format-{FORMAT_VERSION}").is_dir()


def test_it_opens_whole(folder):
    results = load_run(folder)
    for name, table in (("trials", results.trials), ("scores", results.scores)):
        stored = rows(folder, name)
        assert table.select(list(stored[0])).to_pylist() == stored
    assert all(results.messages(trial_id) for trial_id in results.trials["trial_id"].to_pylist())


def test_it_reports(folder):
    write_report([Run(folder)], folder / "report.html", False)
    assert "scripted" in (folder / "report.html").read_text()


def test_it_resumes_with_only_the_missing_call(folder, server):
    server.script = scientist
    before, keys = rows(folder), yaml.safe_load((folder / "config.yaml").read_text())
    for model in (*keys["models"], *(judge["model"] for judge in keys["judges"] if "model" in judge)):
        model["base_url"] = server.url
    after = run_sweep(**keys | {"run_dir": folder}).trials.select(list(before[0])).to_pylist()
    assert [row["status"] for row in before] == ["scored", "error"]
    assert (after[0], after[1]["status"], len(server.calls("scripted"))) == (before[0], "scored", 1)
