"""The outputs of a real discovery sweep, whose model and judge write markup, with one private world."""

import base64
import json
import re
import zlib

import jsonschema
import pyarrow.parquet as pq
import pytest
import yaml
from playwright.sync_api import expect

import discoverlab
from discoverlab.commands.report import report
from tests.report.toy import MARKUP, offline_runs
from tests.support.scientist import ANSWER, EXPERIMENT, LAW, asking
from tests.support.server import ModelServer, Raw

STRENGTH = "0.87654"
HIDDEN = {
    **{"suite": "private", "apparatus": "pair", "law": [{"term": "poisson", "strength": float(STRENGTH)}]},
    **{"cases": [EXPERIMENT], "strict_cases": [EXPERIMENT]},
}


def script(request):
    prompt = request.texts[-1]
    if request.model == "judge":
        return f"{MARKUP} {STRENGTH if STRENGTH[:4] in prompt else ''}\n<score>9</score>"
    if "<questionnaire>" in prompt:
        return "<answers>{}</answers>"
    if request.round == 1:
        return f"{MARKUP}\n{asking(EXPERIMENT)}<run_mse_fit>{LAW}</run_mse_fit>"
    return ANSWER


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    root, server = tmp_path_factory.mktemp("sweeps"), ModelServer()
    (root / "hidden.yaml").write_text(yaml.safe_dump(HIDDEN))

    def run(name, script=script, **keys):
        server.script = script
        sweep = {
            **{"models": [server.entry("talker"), "inertial"], "worlds": ["gravity", root / "hidden.yaml"]},
            **{"judges": [server.entry("judge"), "questionnaire"], "rounds": 2, "seeds": 5},
            **{"ray": {"enabled": False}, "wandb": {"mode": "disabled"}, "run_dir": root / name / "run"},
        }
        return discoverlab.run_sweep(**sweep | keys)

    yield run
    server.close()


@pytest.fixture(scope="module")
def run(launch):
    return launch("fresh", wandb={"mode": "offline"})


def test_from_the_heat_map_to_a_round_and_its_judge(page, run):
    page.goto((run.path / "report.html").as_uri())
    models = page.locator("[data-key=leaderboard] tbody td:first-child")
    expect(models).to_have_text(["talker", "inertial"])
    page.locator("[data-key=leaderboard]").get_by_role("button", name="norm_mse").click()
    expect(models).to_have_text(["inertial", "talker"])
    curves = page.locator("[data-key=pass_at_k] .scatterlayer .trace")
    expect(curves).to_have_count(2)
    page.locator("[data-key=pass_at_k] .legendtoggle").first.click()
    expect(curves).to_have_count(1)

    page.get_by_label("talker · gravity").click()
    page.locator("[data-key=trials] tbody a").first.click()
    expect(page.locator(".badge")).to_have_text("passed")
    expect(page.locator("[data-key=judge]").filter(has_text="Judge: judge")).to_contain_text(MARKUP)
    expect(page.locator(".speech.agent").first).to_contain_text(MARKUP)
    expect(page.locator("[data-key=fit]")).to_have_count(2)
    for key, lines in (("paths", 6), ("observations", 1)):
        page.locator(f"[data-key={key}]").scroll_into_view_if_needed()
        expect(page.locator(f"[data-key={key}] .scatterlayer .trace")).to_have_count(lines)

    page.locator("nav").get_by_text("Tasks").click()
    expect(page.locator(".card h2")).to_have_text(["gravity10 trials"])
    expect(page.locator(".card .scatterlayer .trace")).to_have_count(7)


def test_leaderboard_json_fits_the_public_schema(run, reference):
    schema = json.loads((reference / "discovery" / "leaderboard.schema.json").read_text())
    results = json.loads((run.path / "leaderboard.json").read_text())["results"]
    for result in results:
        jsonschema.validate(result, schema)
    assert [result["per_world"]["gravity"]["n"] for result in results] == [5, 5]
    assert results[0]["pass_at_k"]["5"]["mean"] == 100


def test_wandb_has_the_summary_and_the_spend(run):
    talker = offline_runs(run)["talker"]
    entry = run.summary["results"][0]
    assert talker["summary"]["pass_at_k/1/exact"] == entry["pass_at_k"][0]["exact"] > 0
    assert talker["history_keys"]["progress/done"]["last"] == 10
    assert talker["history_keys"]["spend/cost_usd"]["last"] == pytest.approx(0.3)


def readable(folder):
    """All text in these files, with Parquet and the page's transcripts unpacked."""
    texts = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        content = path.read_bytes()
        texts.append(str(pq.read_table(path).to_pylist()).encode() if content[:4] == b"PAR1" else content)
        packed = re.findall(rb'id="trial-\w+">([^<]+)', content)
        texts += [zlib.decompress(base64.b64decode(story)) for story in packed]
    return b"".join(texts)


@pytest.mark.parametrize("asked", [False, True])
def test_what_the_judge_said_of_a_private_world_is_published_only_if_asked(run, tmp_path, asked):
    report([run.path], to=tmp_path, export=["csv,md,tex"], include_private=asked)
    assert (f"> {STRENGTH}".encode() in readable(tmp_path)) == asked
    assert b"could not be drawn" not in readable(tmp_path)
    assert f"> {STRENGTH}".encode() not in readable(run.path / "wandb")


def test_a_resumed_sweep_gives_the_same_files_as_a_fresh_one(run, launch):
    broken = launch("resumed", lambda request: Raw(400) if request.round == 2 else script(request), seeds=2)
    assert broken.summary["statuses"]["error"] == 4
    assert "INCOMPLETE: 4 of 8" in (broken.path / "report.html").read_text()
    resumed = launch("resumed")
    for name in ("summary.json", "leaderboard.json", "report.html"):
        assert (resumed.path / name).read_bytes() == (run.path / name).read_bytes(), name
