"""Native function calls, the Python tool, and plug-in agents' replies."""

import json
import re
import threading

import pytest

import discoverlab
from discoverlab import Reply, ToolCall
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.play.session import Session
from discoverlab.discovery.play.tools import tools_of
from discoverlab.discovery.protocols import PUBLISHED, STRICT
from discoverlab.discovery.settings import Setting
from discoverlab.results.run import Run
from discoverlab.sandbox import Sandbox, ScriptJob
from tests.support.player import EXPERIMENT, LAW
from tests.support.providers import hosted_at
from tests.support.results import only_row
from tests.support.server import Raw, Say

ONE = {"experiments": [EXPERIMENT]}
SUBMIT = ("submit", {"law": LAW, "explanation": "A pull."})


FORM = '{"falloff": "power_law", "near_exponent": 1, "far_exponent": 1}'


def calling(*calls):
    texts = [arguments if isinstance(arguments, str) else json.dumps(arguments) for _, arguments in calls]
    return Reply("", tool_calls=tuple(ToolCall(f"c{n}", calls[n][0], text) for n, text in enumerate(texts)))


def played(*replies, **settings):
    said = iter(replies)
    return discoverlab.play("gravity", lambda messages: next(said, "Nothing."), **{"rounds": 3} | settings)


def results_in(episode):
    return [json.loads(message.content) for message in episode.messages if message.role == "tool"]


def test_several_calls_are_one_round():
    first = calling(("run_experiments", ONE), ("run_experiments", ONE), ("fit_law", {"source": LAW}))
    episode = played(first, calling(SUBMIT, ("run_experiments", ONE)), interface="tools")
    a, b, fit, submitted, late = results_in(episode)
    assert (
        a != b
        and fit["n_training"] == 2
        and submitted == {"recorded": True}
        and "after your answer" in late["error"]
    )
    assert (episode.law, episode.scores["rounds_used"], episode.scores["experiments_run"]) == (LAW, 2, 2)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("run_experiments", '{"experiments": [{'), "not valid JSON"),
        (("run_experiments", "[]"), "one JSON object"),
        (("run_experiments", {}), "'experiments' is missing"),
        (("run_experiments", {"experiments": 3}), "valid list"),
        (("run_experiment", ONE), "did you mean 'run_experiments'"),
        (("run_python", {"code": "1"}), "There is no tool"),
        (("fit_law", {"source": LAW, "budget": 9}), "'budget' is not a known key"),
        (("answer_form", {"answers": {}}), "after submit"),
        (SUBMIT, "from round 2 on"),
    ],
)
def test_a_bad_call_gets_an_error_that_names_the_cause(call, cause):
    episode = played(calling(call), interface="tools", rounds=2)
    assert cause in results_in(episode)[0]["error"]


@pytest.mark.parametrize("protocol", ["published", "strict"])
@pytest.mark.parametrize("experiments", ["guided", "random"])
def test_no_prompt_for_tools_speaks_of_tags(protocol, experiments):
    settings = {"protocol": protocol, "experiments": experiments, "python_tool": True}
    episode = played("Hm.", "Hm.", calling(SUBMIT), interface="tools", **settings)
    said = "".join(message.content for message in episode.messages)
    assert set(re.findall(r"<(\w+)[ >]", said)) == {"setup", "round", "questionnaire"}
    assert "20 s of CPU time" in said and "8,000 characters" in said


@pytest.mark.parametrize("interface", ["tags", "tools"])
def test_python_sees_the_data_uses_no_round_and_is_confined(interface, tmp_path):
    (tmp_path / "canary").write_text("birdsong")
    scripts = [
        "import scipy.stats\n[one] = experiments\nprint(1, one['input']['p1'], len(one['output']['pos2']))",
        "print('before')\nnumbers = {}\nnumbers['x']",
        f"print(open({str(tmp_path / 'canary')!r}).read())",
        "print('first' + 'x' * 10**6 + 'last')",
        "print('one too many')",
    ]
    if interface == "tags":
        replies = [f"<run_experiment>{json.dumps([EXPERIMENT])}</run_experiment>"]
        replies += [f"<run_python>\n{code}\n</run_python>" for code in scripts]
    else:
        replies = [
            calling(("run_experiments", ONE)),
            *(calling(("run_python", {"code": code})) for code in scripts),
        ]
    messages = played(*replies, interface=interface, python_tool=True).messages
    said = "".join(message.content for message in messages[3:] if message.role != "assistant").replace(
        "\\n", "\n"
    )
    assert re.findall(r"<round>(\d)", said) == ["2"] * 5 + ["3"]
    assert "1 1.0 3\n" in said and "birdsong" not in said and "PermissionError" in said
    assert re.search(r"before\nTraceback.*line 3.*numbers\['x'\].*KeyError", said, re.DOTALL)
    assert "firstxx" in said and "xxlast" in said and len(said) < 12_000
    assert "4 runs a round" in said and "one too many" not in said


def test_python_that_runs_too_long_is_stopped_and_keeps_its_output(monkeypatch):
    monkeypatch.setattr("discoverlab.discovery.play.session.RUN_SECONDS", 1)
    episode = played(
        calling(("run_python", {"code": "print('begun')\nwhile True: pass"})),
        interface="tools",
        python_tool=True,
    )
    assert re.match(r"begun\s+\[Stopped: your code used more than 1 s", results_in(episode)[0]["output"])


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "deepseek-v4-pro", "gemini-3.1-pro", "gpt-5.5"])
def test_thinking_goes_back_intact_after_a_resume_and_a_drop_and_nothing_is_computed_again(
    sweep, server, monkeypatch, name
):
    for variable, value in hosted_at(server).items():
        monkeypatch.setenv(variable, value)
    moves = [("run_experiments", ONE), ("run_python", {"code": "print(7)"}), ("run_experiments", ONE), SUBMIT]
    moves.append(("answer_form", {"answers": FORM}))

    def script(request):
        tool, arguments = moves[request.round - 1]
        return Say(
            None, "tool_calls", reasoning=f"Thought {request.round}", tool=(tool, json.dumps(arguments))
        )

    entry = {"name": name, "reasoning_effort": "low"}
    keys = {
        "benchmark": "discovery",
        "worlds": ["gravity"],
        "interface": "tools",
        "python_tool": True,
        "models": [entry],
    }
    server.script = lambda request: Raw(400) if request.round == 4 else script(request)
    assert only_row(sweep(**keys))["status"] == "error"
    jobs, run = [], Sandbox.run
    monkeypatch.setattr(Sandbox, "run", lambda self, job: jobs.append(job) or run(self, job))
    full = Raw(400, '{"error": {"message": "prompt is too long"}}')
    server.script = lambda request: script(request) if "were dropped" in str(request.body) else full
    results = sweep(**keys)
    assert only_row(results)["status"] == "scored" and not [job for job in jobs if isinstance(job, ScriptJob)]
    last, thoughts = server.calls()[-1], [f"Thought {number}" for number in (1, 2, 3, 4)]
    said = [message for message in last.messages if message.get("role") in ("assistant", "model")]
    if name.startswith("claude"):
        signed = [{"type": "thinking", "thinking": thought, "signature": "signed"} for thought in thoughts]
        assert [message["content"][0] for message in said] == signed
    elif name.startswith("gemini"):
        assert [message["parts"][-1]["thoughtSignature"] for message in said] == ["c2lnbmVk"] * 4
    elif name.startswith("gpt"):
        items = [item["encrypted_content"] for item in last.messages if item.get("type") == "reasoning"]
        assert items == [f"sealed {thought}" for thought in thoughts]
    else:
        assert [message["reasoning_content"] for message in said] == thoughts
    assert "answer_form" in str(last.body["tools"])


def test_each_interface_has_its_own_rows_and_tags_keep_their_identity(sweep, server):
    keys = {"benchmark": "discovery", "worlds": ["gravity"], "rounds": 2}
    before = only_row(sweep(**keys))
    after = sweep(**keys, interface=["tags", "tools"]).trials.to_pylist()
    assert [(row["condition"], row["trial_id"] == before["trial_id"]) for row in after] == [
        ("interface=tags", True),
        ("interface=tools", False),
    ]


def test_a_system_prompt_is_known_by_its_text(sweep, server, tmp_path):
    (tmp_path / "prompt.txt").write_text("Be bold. {{ x }}\n")
    keys = {"benchmark": "discovery", "worlds": ["gravity"], "rounds": 2}
    ids = [
        only_row(sweep(**keys, system_prompt=given, run_dir=tmp_path / str(index), noise_key=1))["trial_id"]
        for index, given in enumerate((tmp_path / "prompt.txt", "Be bold. {{ x }}", None))
    ]
    assert ids[0] == ids[1] != ids[2] and server.calls()[0].texts[0] == "Be bold. {{ x }}"


class Paying:
    together = threading.Barrier(8)

    def __init__(self, seed, wait=False, **usage):
        self.wait, self.usage = wait, usage

    def reply(self, messages):
        if self.wait:
            self.together.wait(60)
        return Reply("fine", **self.usage) if self.usage else "fine"


@pytest.fixture
def paying(monkeypatch):
    monkeypatch.setattr("tests.support.plugins.Paying", Paying, raising=False)
    return lambda price=None, **options: {
        "name": "p",
        "agent": "tests.support.plugins:Paying",
        "options": options,
        "price": price,
    }


@pytest.mark.parametrize(
    ("entry", "usd"),
    [
        ({}, None),
        ({"input_tokens": 1000}, None),
        ({"cost_usd": 0.25}, 0.75),
        ({"price": {"input": 0, "output": 0}}, 0),
        ({"price": {"input": 5, "output": 5}}, None),
        ({"price": {"input": 1000, "output": 0}, "input_tokens": 1000}, 3),
    ],
)
def test_a_plug_ins_cost_is_unknown_unless_it_is_reported(sweep, paying, entry, usd):
    assert only_row(sweep(models=[paying(**entry)], tasks=1))["cost_usd"] == usd


def test_plug_ins_that_wait_do_so_together(sweep, paying):
    results = sweep(models=[paying(wait=True)], tasks=24, rounds=1, scale={"trials_per_agent": 8})
    assert results.summary["statuses"]["scored"] == 24


def test_the_cap_holds_a_plug_in_that_reports_its_cost(sweep, paying):
    results = sweep(models=[paying(cost_usd=1.0)], tasks=24, rounds=3, budget={"usd": 9.5})
    assert Run(results.path).spent_usd() == 10 and results.summary["statuses"]["scored"] >= 2


@pytest.mark.parametrize("second", [calling(SUBMIT), "A pull."])
def test_a_law_without_an_explanation_is_taken_in_the_last_round(second):
    episode = played("Hm.", calling(("submit", {"law": LAW})), second, interface="tools", rounds=2)
    assert (episode.law, episode.explanation) == (LAW, "A pull.")


@pytest.mark.parametrize(
    "said",
    [
        Say('<tool_call>{"name": "submit", "arguments": {}}</tool_call>'),
        Say("[TOOL_CALLS]submit[ARGS]{}"),
        Say('{"name": "submit", "parameters": {}}'),
        Say("Let me see.", "tool_calls"),
    ],
)
def test_a_server_without_a_tool_parser_gives_an_error_and_no_score(sweep, server, said):
    server.script = lambda request: said
    row = only_row(sweep(benchmark="discovery", worlds=["gravity"], interface="tools"))
    assert (row["status"], row["stray_tool_calls"]) == ("error", 3) and "tool-call parser" in row["error"]


def test_the_start_up_check_finds_a_server_that_takes_no_tools(sweep, server):
    refusal = Raw(400, '{"error": {"message": "tool choice requires --enable-auto-tool-choice"}}')
    server.script, server.script_pings = lambda request: refusal if "tools" in request.body else "OK", True
    with pytest.raises(discoverlab.UserError, match="enable-auto-tool-choice"):
        sweep(benchmark="discovery", worlds=["gravity"], interface="tools")
    assert not server.calls()


PYTHON, HAND_IN = ("run_python", {"code": "print(1)"}), ("answer_form", {"answers": FORM})


@pytest.mark.parametrize(
    "strays",
    [
        [PYTHON] * 5,
        [SUBMIT, SUBMIT, ("run_experiments", ONE)],
        [("answer_form", {"answers": {}}), PYTHON],
        [("answer_form", {"answers": {"k": 1}})],
    ],
)
def test_other_calls_after_submit_do_not_use_up_the_questionnaire(strays):
    episode = played("", *map(calling, [SUBMIT, *strays, HAND_IN]), interface="tools", python_tool=True)
    assert episode.scores["explanation_score"] > 0
    assert ["error" in result for result in results_in(episode)] == [False, *[True] * len(strays), False]


def test_nor_do_other_tags_and_an_explanation_is_waited_for_too():
    law, script = f"<final_law>{LAW}</final_law>", "<run_python>print({'k': 1})</run_python>"
    episode = played("", law, script, script, "It falls.", law, script, law, FORM, python_tool=True)
    assert episode.explanation == "It falls." and episode.scores["explanation_score"] > 0


def test_an_agent_that_never_fills_in_the_form_still_ends():
    episode = played("", *[calling(SUBMIT)] * 99, interface="tools")
    assert episode.scores["explanation_score"] == 0 and len(results_in(episode)) < 20


@pytest.mark.parametrize("experiments", ["guided", "random"])
@pytest.mark.parametrize("protocol", [PUBLISHED, STRICT])
def test_every_object_in_a_schema_names_its_properties_and_none_gives_the_form_away(protocol, experiments):
    def objects(schema):
        inner = [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
        return [schema] * (schema["type"] == "object") + [found for each in inner for found in objects(each)]

    setting = Setting(protocol=protocol.name, protocol_version=protocol.version, experiments=experiments)
    tools = tools_of(Session(find_world("ether"), setting, 0, None, asks_form=True))
    assert all(each.get("properties") for tool in tools for each in objects(tool.parameters))
    assert "falloff" not in str(tools)


def test_optional_arguments_that_are_filled_with_empty_values_are_as_if_left_out():
    filled = {"experiments": [EXPERIMENT | {"bodies": [], "fields": [], "start_time": None}]}
    first = calling(
        ("run_experiments", filled), ("fit_law", {"source": f"<![CDATA[{LAW}]]>", "experiments": []})
    )
    blank = calling(("submit", {"law": LAW, "explanation": ""}))
    episode = played(first, blank, calling(SUBMIT), interface="tools")
    [output], fit, *_ = results_in(episode)
    assert "velocity1" in output and (fit["n_training"], fit["error"]) == (1, None) and episode.explanation


def test_a_flood_of_calls_is_refused_unread():
    results = results_in(played(calling(*[("run_experiments", "{}")] * 300), interface="tools"))
    assert len(results) == 300 and "the limit is 128 calls" in results[128]["error"]
