import asyncio
import sys
import uuid
from types import SimpleNamespace

import psutil
import pytest

from discoverlab.config.schema import ModelSpec
from discoverlab.runtime.outside import meter
from discoverlab.runtime.outside.program import Program, make_scratch
from tests.runtime.outside.test_confinement import require_mechanism
from tests.support import player
from tests.support.results import only_row, transcript

HELPERS = """
import json, os, subprocess, sys, time
def burning(seconds):
    return f"import time\\nwhile time.process_time() < {seconds}: pass"
def child(seconds):
    return subprocess.run([sys.executable, "-S", "-c", burning(seconds)]).returncode
def wait_until_left(seconds):
    while json.load(open(os.environ["DISCOVERLAB_CPU"]))["seconds_left"] > seconds:
        time.sleep(0.05)
"""
ANALYST = """
for _ in range(4):
    child(0.1)
wait_until_left(59.6 - 53)
print("the long analysis ended with", child(600))
print("a brief command ended with", child(0), flush=True)
sys.exit(1)
"""
CRASHER = """
sys.path.insert(0, os.path.dirname(sys.argv[1]))
from player import ask
if not any(message["role"] == "tool" for message in ask("task")[1]["messages"]):
    child(0.6)
    wait_until_left(2.4)
    ask("tools/run_python", {"code": burning(1)})
    sys.exit("crashed")
wait_until_left(1.4)
exec(burning(600))
"""


@pytest.mark.parametrize("mechanism", ["bubblewrap", "Landlock"])
def test_children_that_have_ended_count_and_the_program_outlives_its_analysis(mechanism, tmp_path):
    require_mechanism(mechanism)
    model = ModelSpec(name="p", command=[sys.executable, "-S", "-c", HELPERS + ANALYST], time_limit=60)
    output = bytearray()
    place = ("127.0.0.1", 0), "token", make_scratch(uuid.uuid4().hex), output
    status = asyncio.run(Program(model, tmp_path, mechanism).run(*place, cpu_allowance=60, cpu_used=53))
    assert (status, output.decode().strip().splitlines()) == (
        0,
        [
            "the long analysis ended with -9",
            "a brief command ended with 0",
            "",
            "It used up its cpu_allowance of 60 s.",
        ],
    )


@pytest.mark.parametrize(
    ("name", "own", "children", "signals"),
    [
        ("python", 0.5, 0, []),
        ("python", 0.5, 9, ["kill"]),
        ("bash", 0.5, 9, []),
        ("bash", 9, 0, ["terminate"]),
    ],
)
def test_a_shell_outlives_its_commands_and_a_pool_does_not_outlive_its_workers(name, own, children, signals):
    sent = []
    process = SimpleNamespace(
        name=lambda: name,
        cpu_times=lambda: SimpleNamespace(user=own, system=0, children_user=children, children_system=0),
        kill=lambda: sent.append("kill"),
        terminate=lambda: sent.append("terminate"),
    )
    meter._stop_unless_brief(process)
    assert sent == signals


def test_the_python_tool_and_an_earlier_start_count_and_running_out_is_final(discover):
    require_mechanism("Landlock")
    entry = {"name": "c", "command": [sys.executable, "-c", HELPERS + CRASHER, player.__file__]}
    keys = {"models": [entry | {"time_limit": 60}], "python_tool": True, "cpu_allowance": 3}
    crashed = discover(**keys)
    assert "crashed" in only_row(crashed)["error"] and transcript(crashed).replies[0].cpu_seconds >= 0.6
    row = only_row(discover(**keys))
    assert (row["status"], row["cpu_allowance"]) == ("no_answer", 3)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells that a process waits for a core")
@pytest.mark.parametrize(("status", "counted"), [(psutil.STATUS_RUNNING, 50), (psutil.STATUS_SLEEPING, 9000)])
def test_the_time_limit_leaves_out_waiting_for_a_core(monkeypatch, status, counted):
    class Times(tuple):
        user, system = 50, 0

    class Process:
        cpu_times = staticmethod(lambda: Times((50, 0, 0, 0)))
        status = staticmethod(lambda: status)

    monkeypatch.setattr(meter, "time", SimpleNamespace(monotonic=iter([0, 9000]).__next__))
    nothing = SimpleNamespace(ru_utime=0, ru_stime=0)
    monkeypatch.setattr(meter.resource, "getrusage", lambda _: nothing)
    watch = meter.Meter(SimpleNamespace(cpu_allowance=None))
    watch.read([Process()])
    assert watch.elapsed == counted
