import os
import platform
import sys
import uuid
from contextlib import suppress

import psutil
import pytest

from discoverlab import UserError
from discoverlab.results.run import Run
from discoverlab.runtime.outside.program import find_mechanism
from tests.support.launching import Launch, rows, wait_until
from tests.support.player import MOVES
from tests.support.results import only_row, transcript
from tests.support.server import Gate, Say

pytestmark = pytest.mark.skipif(
    find_mechanism()[0] == "none" and not os.environ.get("REQUIRE_ALL_TESTS"), reason=find_mechanism()[1]
)
CALLER = """
import json, os, openai, urllib.request
client, said = openai.OpenAI(), [{"role": "user", "content": "Hello"}]
print(client.chat.completions.create(model="any", messages=said).choices[0].message.content)
said[0]["content"] = "Again"
chunks = client.chat.completions.create(model="any", messages=said, stream=True)
print("".join(chunk.choices[0].delta.content or "" for chunk in chunks))
said[0]["content"] = "Thrice"
request = urllib.request.Request(
    os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages",
    json.dumps({"model": "any", "max_tokens": 9, "system": "Be brief.", "messages": said}).encode(),
    {"x-api-key": os.environ["ANTHROPIC_API_KEY"]},
)
print(json.load(urllib.request.urlopen(request))["content"][0]["text"])
"""


def log_of(results):
    [file] = (results.path / "programs").iterdir()
    return file.read_text()


def marked(mark):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] if mark in process.cmdline() else []
    return found


@pytest.mark.parametrize(("fault", "cause"), [("crash", "out of ideas"), ("hang", "time_limit")])
def test_a_crash_or_a_hang_costs_only_its_last_step_and_leaves_no_process(
    discover, command, tmp_path, fault, cause
):
    mark = uuid.uuid4().hex
    discover(
        models=["inertial"], run_dir=tmp_path / "warm"
    )  # so that the time limit is not spent on compiling
    first = discover(models=[command(fault, mark, time_limit=20 if fault == "hang" else 600), "inertial"])
    assert [(row["status"], cause in (row["error"] or "")) for row in first.trials.to_pylist()] == [
        ("error", True),
        ("scored", False),
    ]
    assert not marked(mark)
    resumed = discover(models=[command(fault, mark)])
    assert [reply.tool_calls[0].name for reply in transcript(resumed).replies] == [tool for tool, _ in MOVES]
    assert set(resumed.trials["status"].to_pylist()) == {"scored"} and not marked(mark)


def test_a_command_that_gives_up_has_no_answer_and_one_that_never_plays_is_an_error(discover, command):
    results = discover(models=[command("leave"), {"name": "idle", "command": ["true"]}])
    assert results.trials["status"].to_pylist() == ["no_answer", "error"]


def test_its_model_calls_are_limited_paid_for_and_stored(discover, server):
    server.script = lambda request: f"To {request.texts[-1]}"
    entry = server.entry(id="backing", command=[sys.executable, "-c", CALLER], temperature=0.5)
    stopped = discover(models=[entry], budget={"usd": 0.015})
    assert (only_row(stopped)["status"], len(server.calls())) == ("pending", 1)
    results = discover(models=[entry], budget={"usd": 1})
    assert log_of(results).split("\n")[:3] == ["To Hello", "To Again", "To Thrice"]
    assert {(call.model, call.body["temperature"]) for call in server.calls()} == {("backing", 0.5)}
    assert (only_row(results)["calls"], only_row(results)["cost_usd"]) == (3, pytest.approx(0.03))
    assert [message.content for message in transcript(results).player_calls[-1].messages] == [
        "Be brief.",
        "Thrice",
    ]


def test_only_the_pinned_version_plays(discover, command):
    python = {"name": "p", "command": [sys.executable], "version": "2.7.18", "install": "get python $VERSION"}
    with pytest.raises(UserError, match=rf"{platform.python_version()} is installed.*get python 2.7.18"):
        discover(models=[python])
    row = only_row(discover(models=[command(version=platform.python_version())]))
    assert (row["status"], row["agent_version"]) == ("scored", platform.python_version())


def test_without_confinement_the_launch_stops_for_an_opt_in_and_the_results_are_marked(
    discover, command, monkeypatch
):
    monkeypatch.setattr("discoverlab.runtime.players.find_mechanism", lambda: ("none", "this is a test"))
    with pytest.raises(UserError, match="allow_unconfined_commands"):
        discover(models=[command()])
    row = only_row(discover(models=[command()], sandbox={"allow_unconfined_commands": True}))
    assert (row["status"], row["isolated"], row["cost_usd"]) == ("scored", False, None)


def test_on_ray_a_killed_driver_leaves_no_program_and_a_resume_goes_on(tmp_path, command):
    mark = uuid.uuid4().hex
    keys = {"models": [command("hang", mark)], "worlds": ["gravity"], "rounds": 6, "seeds": 1}
    with Launch(tmp_path, keys, "run_dir=run") as first:
        wait_until(lambda: (tmp_path / "run" / "run.json").exists())
        run = Run(tmp_path / "run")
        wait_until(
            lambda: len(run.transcript(run.trials[0]).dialogue) == 5 or first.process.poll() is not None
        )
        assert marked(mark) and first.processes("ServeReplica:discoverlab"), first.output
        first.process.kill()
        wait_until(lambda: not marked(mark))
    with Launch(tmp_path, keys, "run_dir=run", "ray.enabled=false") as resumed:
        assert resumed.wait() == 0, resumed.output
    assert [(row["status"], row["calls"]) for row in rows(tmp_path / "run")] == [("scored", 5)]


ASKER = """
import json, os, urllib.request
body = json.dumps({"messages": [{"role": "user", "content": "Hello"}]}).encode()
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, key))
"""


def test_on_ray_a_commands_replies_reach_it_and_a_killed_lab_comes_back(tmp_path, server):
    patient = f"import time\nanswered = 0\nwhile answered < 20:\n  try: exec({ASKER!r}); answered += 1\n"
    patient += "  except OSError: time.sleep(0.2)"
    entry = server.entry(id="backing", command=[sys.executable, "-c", patient], time_limit=120)
    server.script = gate = Gate(lambda request: "fine", lambda request: len(server.calls()) == 10)
    keys = {"models": [entry], "worlds": ["gravity"], "seeds": 1, "budget": {"usd": 5}}
    with Launch(tmp_path, keys, "run_dir=run") as launch:
        wait_until(lambda: gate.held or launch.process.poll() is not None)
        [lab] = launch.processes("-lab:LabServer")
        lab.kill()
        gate.open()
        assert launch.wait() == 0, launch.output
    [row] = rows(tmp_path / "run")
    assert (row["status"], row["calls"], len(server.calls())) == ("no_answer", 21, 21)


def test_a_command_whose_model_is_always_cut_off_is_an_error_that_a_resume_mends(discover, server):
    entry = server.entry(id="backing", command=[sys.executable, "-c", ASKER])
    server.script = lambda request: Say("I will", "length")
    row = only_row(discover(models=[entry]))
    assert (row["status"], row["truncated_replies"]) == ("error", 1) and "cut off" in row["error"]
    server.script = lambda request: "I give up."
    assert only_row(discover(models=[entry]))["status"] == "no_answer"


def test_commands_that_wait_for_a_place_hold_no_money_back(discover, server):
    entry = server.entry(id="backing", command=[sys.executable, "-c", ASKER])
    keys = {"worlds": ["gravity", "yukawa"], "seeds": 2, "scale": {"commands": 1}, "budget": {"usd": 0.2}}
    assert discover(models=[entry], **keys).trials["status"].to_pylist() == ["no_answer"] * 4
