"""Sweeps on a Ray of their own, started as a user starts them."""

import ipaddress
import os
import re
import signal
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from discoverlab.results.run import Run
from tests.support.cluster import ENVIRONMENT, head_node
from tests.support.counting import NAME
from tests.support.launching import Launch, rows, wait_until
from tests.support.scientist import scientist
from tests.support.server import Gate, Raw

KEY = "sk-a-key-that-is-written-nowhere"
TOKEN = {"RAY_AUTH_TOKEN": "0123456789abcdef" * 4}  # without one, a first run says where Ray saves its own


def kill(launch, title):
    for process in wait_until(lambda: launch.processes(title)):
        process.kill()


def addresses(launch):
    found = set()
    for process in launch.processes():
        with suppress(psutil.Error):
            for connection in process.net_connections():
                found.update(end.ip for end in (connection.laddr, connection.raddr) if end)
    return {ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in found}


def test_killed_workers_and_drivers_change_no_score_and_repeat_only_calls_in_flight(tmp_path, server, sweep):
    keys = {"benchmark": "discovery", "worlds": ["gravity", "yukawa"], "seeds": 1, "rounds": 5}
    keys["noise_key"] = "the same in every folder"
    keys |= {"models": [server.entry(api_key_env="MY_KEY")], "judges": [server.entry("judge")]}
    second, third, fourth = (lambda request, n=n: request.round == n for n in (2, 3, 4))
    gates = [Gate(scientist, second)]
    for holds in (third, fourth, lambda request: request.model == "judge"):
        gates.append(Gate(gates[-1], holds))
    server.script = gates[-1]

    def both_wait_at(gate):
        wait_until(lambda: len(gate.held) == 2)

    with tempfile.TemporaryDirectory(dir="/tmp") as logs:  # Ray's sockets need a short path
        env = {"MY_KEY": KEY, "RAY_TMPDIR": logs, "TMPDIR": logs}
        with Launch(tmp_path, keys, "run_dir=shaken", env=env) as first:
            both_wait_at(gates[0])
            seen = addresses(first)
            assert seen and all(address.is_loopback for address in seen)
            kill(first, "ray::AgentActor")
            kill(first, "ray::ServeReplica")
            kill(first, "ray::Sandbox")
            gates[0].open()
            both_wait_at(gates[1])
            first.process.kill()
            wait_until(lambda: not first.processes())
        gates[1].open()
        with Launch(tmp_path, keys, "run_dir=shaken", env=env) as resumed:
            both_wait_at(gates[2])
            kill(resumed, "ray::Gateway")
            gates[2].open()
            both_wait_at(gates[3])
            kill(resumed, "ray::JudgeActor")
            gates[3].open()
            assert resumed.wait() == 0, resumed.output
            wait_until(lambda: not resumed.processes())
        written = [path for folder in (tmp_path, Path(logs)) for path in folder.rglob("*") if path.is_file()]
        assert [path for path in written if KEY.encode() in path.read_bytes()] == []

    assert {call.headers["authorization"] for call in server.calls("m")} == {f"Bearer {KEY}"}
    assert Counter(call.round for call in server.calls("m")) == {1: 2, 2: 2, 3: 4, 4: 4, 5: 2}
    assert len(server.calls("judge")) == 2
    log = (tmp_path / "shaken" / "run.log").read_text()
    assert all(
        f"The {name} died, and was restarted" in log for name in ("AgentActor", "Gateway", "JudgeActor")
    )
    assert rows(tmp_path / "shaken") == rows(sweep(**keys | {"models": [server.entry()]}).path)


def test_a_killed_drivers_queued_calls_are_not_bought(tmp_path, server):
    server.script = gate = Gate(lambda request: "fine", lambda request: True)
    keys = {"benchmark": NAME, "models": [server.entry()], "seeds": 1, "tasks": 16}
    with Launch(tmp_path, keys | {"providers": {"default": {"concurrency": 2}}}) as launch:
        wait_until(lambda: len(gate.held) == 2)
        [raylet] = launch.processes("raylet/raylet")
        raylet.suspend()  # so that Ray does not notice, and the gateway must
        launch.process.kill()
        launch.wait()
        gate.open()
        wait_until(lambda: not launch.processes("ray::Gateway"))
    assert len(server.calls()) == 2


@pytest.mark.parametrize("title", ["raylet/raylet", "gcs/gcs_server"])
def test_a_sweep_whose_ray_dies_stops_and_says_how_to_resume(tmp_path, server, sweep, title):
    server.script = gate = Gate(lambda request: "fine", lambda request: request.round == 2)
    keys = {"benchmark": NAME, "models": [server.entry()], "seeds": 1}
    with Launch(tmp_path, keys, "run_dir=run", env=TOKEN) as launch:
        wait_until(lambda: len(gate.held) == 2)
        kill(launch, title)
        assert launch.wait() == 1, launch.output
    assert "Ray has died" in launch.output and "run_dir=run" in launch.output
    assert "Traceback" not in launch.output
    assert [(row["status"], row["calls"]) for row in rows(tmp_path / "run")] == [("pending", 1)] * 2
    gate.open()
    assert sweep().summary["complete"]


@pytest.mark.parametrize("joined", [False, True])
def test_slurms_sigterm_to_every_process_leaves_the_tables(tmp_path, server, sweep, joined):
    server.script = gate = Gate(lambda request: "fine", lambda request: request.round == 2)
    keys = {"benchmark": NAME, "models": [server.entry()], "seeds": 1}
    with ExitStack() as stack:
        address, others = stack.enter_context(head_node()) if joined else (None, [])
        keys["ray"] = {"address": address}
        launch = stack.enter_context(Launch(tmp_path, keys, "run_dir=run", env=ENVIRONMENT))
        wait_until(lambda: len(gate.held) == 2)
        launch.process.send_signal(signal.SIGSTOP)  # so that Ray is gone by the time that it acts
        for process in [*others, *launch.processes()]:
            with suppress(psutil.Error):
                # The head would wait for the stopped driver before it ended.
                process.send_signal(signal.SIGKILL if process.name() == "gcs_server" else signal.SIGTERM)
        launch.process.send_signal(signal.SIGCONT)
        assert launch.wait() == 130, launch.output
    assert [(row["status"], row["calls"]) for row in rows(tmp_path / "run")] == [("pending", 1)] * 2
    gate.open()
    assert sweep().summary["complete"]


def test_a_launch_that_is_stopped_while_ray_starts_leaves_the_tables(tmp_path, server):
    server.script = Gate(lambda request: "fine", lambda request: request.round == 2)
    keys = {"benchmark": NAME, "models": [server.entry()], "seeds": 1}
    with Launch(tmp_path, keys, "run_dir=run", env=ENVIRONMENT) as launch:
        wait_until(lambda: launch.processes("gcs_server"))
        for process in launch.processes():
            with suppress(psutil.Error):
                process.kill()  # as Slurm does at last, and as Ray does to a driver that cannot connect
    assert [row["status"] for row in rows(tmp_path / "run")] == ["pending"] * 2


def test_plug_ins_get_a_sandbox_without_a_simulator_and_their_errors_keep_the_remote_traceback(tmp_path):
    keys = {"benchmark": "tests.support.plugins:Sandboxed", "seeds": 1}
    keys["models"] = ["tests.support.plugins:Coaster", "tests.support.plugins:Leaky"]
    with Launch(tmp_path, keys, "run_dir=run", env=TOKEN | {"MY_API_KEY": KEY}) as launch:
        assert launch.wait() == 1, launch.output
    assert [(row["status"], row["passed"]) for row in rows(tmp_path / "run")] == [
        ("scored", True),
        ("error", None),
    ]
    run = Run(tmp_path / "run")
    for trace in (run.transcript(run.trials[1]).error.traceback, (run.path / "run.log").read_text()):
        assert "plugins.py" in trace and "in reply" in trace and "OSError: no entry for [key]" in trace
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_home_that_cannot_hold_rays_token_gets_advice_that_works(tmp_path, server, monkeypatch):
    for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"):
        monkeypatch.delenv(name, raising=False)
    (home := tmp_path / "a file").touch()  # root could write to a read-only folder
    keys, env = {"benchmark": NAME, "models": [server.entry()], "seeds": 1}, {"HOME": str(home)}
    with Launch(tmp_path, keys, "run_dir=run", env=env) as refused:
        assert refused.wait() == 2, refused.output
    assert "RAY_AUTH_TOKEN" in refused.output and "Traceback" not in refused.output
    with Launch(tmp_path, keys, "run_dir=run", env=env | TOKEN) as advised:
        assert advised.wait() == 0, advised.output


@pytest.fixture
def foreground():
    """A script's background job ignores Ctrl-C, and a sweep started from it would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_leaves_results_a_readable_error_and_no_process(tmp_path, server, sweep, foreground):
    def script(request):
        return Raw(400, '{"error": "no thanks"}') if request.texts[0] == "task t0" else "fine"

    server.script = gate = Gate(script, lambda request: request.round == 2)
    keys = {"benchmark": NAME, "models": [server.entry()], "seeds": 1}
    with Launch(tmp_path, keys, "run_dir=run", env=TOKEN, start_new_session=True) as launch:
        wait_until(lambda: gate.held and "no thanks" in launch.output)
        assert not launch.processes("Serve")  # this benchmark has no simulator
        os.killpg(launch.process.pid, signal.SIGINT)  # a terminal signals the whole group
        assert launch.wait() == 130, launch.output
        wait_until(lambda: not launch.processes())
    assert "To resume" in launch.output
    assert not re.search(r"Traceback|\.cc:|\.py:|pid=", launch.output)  # Ray's chatter
    assert [(row["status"], row["calls"]) for row in rows(tmp_path / "run")] == [("error", 0), ("pending", 1)]
    server.script = lambda request: "fine"
    assert sweep().summary["complete"]
