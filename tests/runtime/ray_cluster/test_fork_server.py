"""The workers of a private Ray, each case in a driver of its own."""

import json
import os
import subprocess
import sys
import tempfile

import pytest

from tests.support.launching import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux alone")

DRIVER = """
import json, os, random, resource, subprocess, sys
from contextlib import suppress
import numpy, psutil
from discoverlab.runtime.ray_cluster.connection import connect
from tests.support.launching import wait_until

def children(name):
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # Ray retires idle workers at any time
            found += [child] if name in " ".join(child.cmdline()) else []
    return found

def server():
    [found] = [child for child in children("fork_server") if child.ppid() == os.getpid()]
    return found

resource.setrlimit(resource.RLIMIT_NOFILE, (1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
with connect(None):
    import ray

    @ray.remote(num_cpus=0)
    class Probe:
        def facts(self):
            return {
                "pid": os.getpid(),
                "parent": os.getppid(),
                "group": os.getpgid(0),
                "draws": [random.random(), numpy.random.random(), ray.put(0).hex()],
                "status": subprocess.run(["sh", "-c", "exit 3"]).returncode,
                "variable": os.environ.get("JE_ARROW_MALLOC_CONF"),
                "open files": resource.getrlimit(resource.RLIMIT_NOFILE),
            }

    def facts(probe):
        return ray.get(probe.facts.remote(), timeout=120)

    exec(sys.argv[1])
print(json.dumps(result))
assert not children("fork_server")
"""


def drive(steps, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, "-c", DRIVER, steps]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_workers_are_forked_but_apart_and_end_with_their_stand_ins():
    steps = """
probes = [Probe.remote() for _ in range(2)]
result = {"workers": [facts(probe) for probe in probes], "server": server().pid}
result["threads"] = server().num_threads()
result["open files"] = children("raylet/raylet")[0].rlimit(psutil.RLIMIT_NOFILE)
for stand_in in children("stand_in.py"):
    with suppress(psutil.NoSuchProcess):
        stand_in.kill()
wait_until(lambda: not any(psutil.pid_exists(worker["pid"]) for worker in result["workers"]), 60)
"""
    result = drive(steps)
    first, second = result["workers"]
    assert result["threads"] == 1
    assert not set(first["draws"]) & set(second["draws"])
    for worker in (first, second):
        assert (worker["parent"], worker["group"]) == (result["server"], worker["pid"])
        assert (worker["status"], worker["variable"]) == (3, None)
        assert worker["open files"] == result["open files"]


def test_a_dead_server_stops_neither_old_workers_nor_new_ones():
    steps = """
old = Probe.remote()
before = facts(old)["pid"]
server().kill()
new = [Probe.remote()]
while psutil.Process(facts(new[-1])["parent"]).name() != "raylet":  # Ray keeps some idle workers ready
    new.append(Probe.remote())
result = [before, facts(old)["pid"]]
"""
    before, after = drive(steps)
    assert before == after


def test_workers_start_as_usual_where_the_servers_socket_cannot_be_made(tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    with tempfile.TemporaryDirectory(dir="/tmp") as logs:
        steps = 'result = psutil.Process(facts(Probe.remote())["parent"]).name()'
        assert drive(steps, TMPDIR=str(folder), RAY_TMPDIR=logs) == "raylet"
    assert not list(folder.glob("discoverlab-*"))
