"""The five real programs, confined, against a scripted model in their provider's format."""

import json
import re
import shlex
import shutil
import uuid
from dataclasses import replace

import pytest

from discoverlab.config.entries import command_agents
from discoverlab.config.folders import PACKAGED
from discoverlab.discovery.catalogue import named_worlds
from discoverlab.discovery.generate.source import law_source
from discoverlab.discovery.worlds.pools import write_pool
from discoverlab.results.run import Run
from discoverlab.runtime.outside.program import find_mechanism
from discoverlab.sandbox import kernel
from tests.support.hiding import without
from tests.support.launching import Launch, rows, wait_until
from tests.support.needs import require
from tests.support.providers import hosted_at
from tests.support.results import KEY, only_row, transcript
from tests.support.server import Gate, Say

AGENTS = {agent.name: agent for agent in command_agents([PACKAGED])}
ANALYSIS = """import json, multiprocessing, os
data = json.load(open(os.environ["DISCOVERLAB_DATA"]))
with multiprocessing.Pool(2) as pool:
    print("loaded", sum(pool.map(len, [each["input"]["measurement_times"] for each in data])), "times")
"""


@pytest.fixture
def world(monkeypatch, server):
    """The ladder's first, with a budget that holds a large round."""
    for name, value in (hosted_at(server) | {"DISCOVERLAB_SECRET": "example"}).items():
        monkeypatch.setenv(name, value)
    [first] = named_worlds(["ladder:1:1"])
    return first.model_copy(update={"apparatus": replace(first.apparatus, observations=400)})


@pytest.fixture
def pool(world, tmp_path):
    write_pool([world], tmp_path / "pool.jsonl")
    return str(tmp_path / "pool.jsonl")


def require_agent(name):
    require(find_mechanism()[0] != "none", "commands cannot be confined here")
    require(shutil.which(AGENTS[name].command[0]), f"{name} is not installed; see discoverlab doctor")


def shell(agent, line):
    if agent == "codex":
        return "exec", f"text((await tools.exec_command({{cmd: {json.dumps(line)}}})).output)"
    name = {"claude-code": "Bash", "gemini-cli": "run_shell_command"}.get(agent, "bash")
    return name, json.dumps({"command": line} | ({"description": "Run"} if agent == "opencode" else {}))


def lab(agent, tool, **arguments):
    if agent == "mini-swe-agent":
        name = tool.removeprefix("get_")
        return shell(agent, f"printf %s {shlex.quote(json.dumps(arguments))} | python ~/lab.py {name}")
    prefix = {"claude-code": "mcp__lab__", "codex": "mcp__lab.", "gemini-cli": "mcp_lab_", "opencode": "lab_"}
    return prefix[agent] + tool, json.dumps(arguments)


def experiments(world):
    """A large round."""
    latest = max(world.apparatus.example["measurement_times"])
    times = [round(latest * step / 100, 4) for step in range(1, 101)]
    return [world.apparatus.example | {"measurement_times": times}] * 3


def episode(agent, world):
    law = law_source(world)
    return [
        lab(agent, "get_task"),
        lab(agent, "run_experiments", experiments=experiments(world)),
        shell(agent, f"python -c {shlex.quote(ANALYSIS)}"),
        lab(agent, "submit", law=law, explanation="A pull."),
    ]


def following(moves):
    def script(request):
        move = moves[request.round - 1]
        return Say(None, "tool_calls", tool=move)

    return script


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)


def assert_seen_whole(folder, request):
    run = Run(folder)
    turns = run.transcript(run.trials[0]).dialogue[::2]
    [result] = [message.content for turn in turns for message in turn.messages if message.observation]
    assert len(result) > 5000
    assert any(result in re.sub(r"\s", "", text) for text in strings_in(request.body))


@pytest.mark.parametrize("agent", AGENTS)
def test_it_passes_a_ladder_world_and_its_model_sees_all_the_data(sweep, server, world, pool, agent):
    require_agent(agent)
    server.script = following(episode(agent, world))
    results = sweep(benchmark="discovery", worlds=[pool], models=[agent], preflight=False)
    row = only_row(results)
    [log] = (results.path / "programs").iterdir()
    assert (row["status"], row["passed"], row["isolated"]) == ("scored", True, True), log.read_text()
    assert (row["agent_version"], row["calls"]) == (AGENTS[agent].version, len(server.calls()))
    assert row["cost_usd"] > 0 and KEY not in log.read_text()
    last = server.calls()[-1]
    assert last.model == AGENTS[agent].id.partition("/")[2]
    assert_seen_whole(results.path, last)
    assert any("loaded 300 times" in text for text in strings_in(last.body))


def test_opencode_goes_on_after_its_command_is_killed_or_its_shell_is_stopped(sweep, server, monkeypatch):
    """As at the end of an allowance, or by `ulimit -t`."""
    require_agent("opencode")
    for name, value in hosted_at(server).items():
        monkeypatch.setenv(name, value)
    lines = ["sh -c 'kill -KILL $$'", "kill -TERM $$"]
    moves = [lab("opencode", "get_task"), *(shell("opencode", line) for line in lines)]
    move = following(moves)
    server.script = lambda request: move(request) if request.round <= len(moves) else "I give up."
    entry = {"name": "opencode", "time_limit": 120}
    results = sweep(benchmark="discovery", worlds=["gravity"], models=[entry], preflight=False)
    assert only_row(results)["status"] == "no_answer"
    assert server.calls()[-1].round == len(moves) + 1


def test_claude_code_keeps_its_thinking_its_plots_and_its_sub_agents(sweep, server, pool):
    require_agent("claude-code")
    plot = "import matplotlib.pyplot as p; p.plot([1]); p.savefig('a.png')"
    task = {"description": "Sum", "prompt": "Add two and two.", "run_in_background": False}

    def script(request):
        sent = json.dumps(request.messages)
        if request.round == 1 and task["prompt"] in sent:
            return "It is four."
        moves = [
            ("ToolSearch", json.dumps({"query": "select:NotebookEdit"})),
            ("Agent", json.dumps(task)),
            shell("claude-code", f'python -c "{plot}"; realpath a.png'),
            ("Read", json.dumps({"file_path": "".join(re.findall(r"/[\w/-]+/a\.png", sent)[:1])})),
        ]
        if request.round > len(moves):
            return "I give up."
        return Say(None, "tool_calls", reasoning="Let me think.", tool=moves[request.round - 1])

    server.script = script
    results = sweep(benchmark="discovery", worlds=[pool], models=["claude-code"], preflight=False)
    last = server.calls()[-1]
    sent = json.dumps(last.body)
    for kept in (
        '"signature": "signed"',
        '"tool_reference"',
        '"image/png"',
        '"cache_control"',
        "It is four.",
    ):
        assert kept in sent
    assert last.round == 5 and last.body["thinking"]
    assert len(transcript(results).player_calls) == len(server.calls()) >= 6


def test_a_budget_holds_and_a_kill_in_mid_trial_resumes_without_namespaces(tmp_path, server, world, pool):
    """As in Docker, where only Landlock serves."""
    require_agent("codex")
    require(kernel.landlock_version(), "there is no Landlock")
    mark = uuid.uuid4().hex
    entry = {"name": "codex", "price": {"input": 5, "output": 50}, "env": {"MARK": mark}}
    keys = {"models": [entry], "worlds": [pool], "seeds": 1, "preflight": False, "run_dir": "run"}
    task, measure, analyse, submit = episode("codex", world)

    def launch(*arguments):
        return Launch(tmp_path, keys, *arguments, through=without("namespaces"))

    server.script = following([task] * 9)
    with launch("budget.usd=0.025", "ray.enabled=false") as stopped:
        stopped.wait()
    [row] = rows(tmp_path / "run")
    assert row["status"] == "pending" and 0 < 0.01 * len(server.calls()) <= 0.035, stopped.output

    server.script = gate = Gate(following([task, measure, analyse]), lambda request: request.round == 3)
    with launch("budget.usd=1") as killed:
        wait_until(lambda: gate.held or killed.process.poll() is not None)
        assert killed.marked("MARK", mark), killed.output
        killed.process.kill()
        wait_until(lambda: not killed.marked("MARK", mark))
    gate.open()

    server.script = following([task, analyse, submit])
    with launch("budget.usd=1", "ray.enabled=false") as resumed:
        assert resumed.wait() == 0, resumed.output
    [row] = rows(tmp_path / "run")
    assert (row["passed"], row["experiments_run"], row["confinement"]) == (True, 3, "Landlock")
    assert_seen_whole(tmp_path / "run", server.calls()[-1])
    assert any("loaded 300 times" in text for text in strings_in(server.calls()[-1].body))
