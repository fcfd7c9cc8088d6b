"""What a server spoils is never scored as the model's."""

import json

import pytest

from discoverlab import UserError
from discoverlab.models.wire import NO_TOOLS
from tests.support.counting import Counting
from tests.support.results import ONE_CALL, only_row, replies, transcript
from tests.support.server import Raw, Say

NOTHING = Say(None, input_tokens=0, output_tokens=0)
FAULTS = {
    "nothing": (NOTHING, "empty_replies"),
    "blank": (Say(" \n"), "empty_replies"),
    "only reasoning": (Say(None, reasoning="The answer is 7."), "empty_replies"),
    "only a block": (Say("<think>The answer is 7.</think>"), "empty_replies"),
    "refusal": (Say(None, "content_filter", output_tokens=0), "refusals"),
    "half filtered": (Say("The answer", "content_filter"), "refusals"),
    "refusal by status": (Raw(400, '{"error": {"message": "No.", "code": "invalid_prompt"}}'), "refusals"),
}


def first(server, count, answer, then="fine"):
    server.script = lambda request: answer if len(server.calls()) <= count else then


@pytest.mark.parametrize("name", FAULTS)
def test_a_passing_fault_is_counted_and_uses_no_round(sweep, server, model, name):
    fault, column = FAULTS[name]
    first(server, 2, fault)
    results = sweep(models=[model], tasks=1, rounds=2)
    assert (only_row(results)["status"], only_row(results)[column]) == ("scored", 2)
    assert transcript(results).answer == {"said": ["fine", "fine"]}
    assert server.calls()[-1].round == 2


@pytest.mark.parametrize("name", FAULTS)
def test_a_lasting_fault_is_an_error_that_a_resume_mends(sweep, server, name):
    server.script = lambda request: FAULTS[name][0] if request.round >= 3 else "fine"
    assert only_row(sweep(tasks=1))["status"] == "error"
    server.requests.clear()
    server.script = lambda request: "fine"
    row = only_row(sweep(tasks=1))
    assert (row["status"], row[FAULTS[name][1]], [call.round for call in server.calls()]) == (
        "scored",
        3,
        [3],
    )


@pytest.mark.parametrize("reason", ["abort", "error", "insufficient_system_resource"])
@pytest.mark.parametrize(
    "entry",
    [
        {},
        {"stream": False},
        {"id": "deepseek/deepseek-v4-pro"},
        {"id": "deepseek/deepseek-v4-pro", "stream": False},
        {"id": "deepinfra/openai/gpt-oss-20b"},
        {"id": "deepinfra/openai/gpt-oss-20b", "stream": False},
    ],
)
def test_an_aborted_reply_is_asked_for_again(sweep, server, monkeypatch, entry, reason):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "none")
    monkeypatch.setenv("DEEPINFRA_API_KEY", "none")
    first(server, 1, Say("half a rep", reason))
    assert [reply.text for reply in replies(sweep(models=[server.entry(**entry)], **ONE_CALL))] == ["fine"]


def test_a_refusal_that_anthropic_does_not_bill_is_not_booked(sweep, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    first(server, 1, FAULTS["refusal"][0])
    entry = server.entry(id="anthropic/claude-haiku-4-5", base_url=server.origin)
    assert only_row(sweep(models=[entry], **ONE_CALL))["cost_usd"] == pytest.approx(0.01)


def test_a_trial_whose_replies_were_all_cut_off_is_played_again_from_its_start(sweep, server):
    server.script = lambda request: Say(None, "length", reasoning="Hm")
    broken = only_row(sweep(tasks=1, max_tokens=100))
    assert (broken["status"], broken["truncated_replies"]) == ("error", 3)
    assert "max_tokens" in broken["error"]
    server.requests.clear()
    server.script = lambda request: "fine"
    mended = only_row(sweep(tasks=1, max_tokens=100))
    assert [call.round for call in server.calls()] == [1, 2, 3]
    assert (mended["status"], mended["truncated_replies"], mended["cost_usd"]) == (
        "scored",
        0,
        pytest.approx(0.06),
    )


@pytest.mark.parametrize("fault", [Say("Well", "length"), NOTHING, FAULTS["refusal"][0]])
def test_a_model_that_gives_nothing_usable_is_soon_paid_no_more(sweep, server, fault):
    server.script = lambda request: fault if request.model == "bad" else "fine"
    models = [server.entry("bad"), server.entry("good")]
    rows = sweep(
        models=models, tasks=40, rounds=4, providers={"default": {"concurrency": 2}}
    ).trials.to_pylist()
    assert len(server.calls("bad")) < len(server.calls("good")) / 2
    assert {row["status"] for row in rows if row["model"] == "good"} == {"scored"}
    assert sum("is called no more" in (row["error"] or "") for row in rows) >= 25


def test_so_is_one_whose_every_reply_breaks_off(sweep, server):
    server.script = lambda request: Say("half a rep", "abort")
    errors = sweep(tasks=60, providers={"default": {"concurrency": 1}}).trials["error"].to_pylist()
    assert len(server.calls()) < 60 and "in a row were broken off" in errors[-1]


def test_a_model_whose_first_replies_are_all_cut_off_gets_its_second(sweep, server, monkeypatch):
    monkeypatch.setattr(Counting, "estimate", lambda *_: (3, 3000, 300))
    server.script = lambda request: Say("Well", "length") if request.round == 1 else "fine"
    assert sweep(tasks=30).summary["complete"]


def test_many_bad_replies_are_named_beside_the_score(sweep, server, capsys):
    server.script = lambda request: (
        Say("Well", "length") if request.model == "terse" and request.round == 1 else "fine"
    )
    page = (sweep(models=[server.entry("terse"), server.entry()]).path / "report.html").read_text()
    for text in (capsys.readouterr().err, page):
        assert "33% of the replies of terse were cut off" in text and "raise max_tokens" in text
        assert "replies of m " not in text
    assert '"33% cut off"' in page


def test_a_tool_call_that_was_not_offered_is_stored_and_the_model_is_told(sweep, server, model):
    first(server, 1, Say(None, "tool_calls", tool=("python", '{"code": "print(1)"}')))
    results = sweep(models=[model], **ONE_CALL)
    [call] = transcript(results).failed_calls[0].reply.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("python", {"code": "print(1)"})
    assert NO_TOOLS in server.calls()[1].texts[-1]
    assert (only_row(results)["status"], only_row(results)["stray_tool_calls"]) == ("scored", 1)


def test_so_is_one_that_the_server_refuses(sweep, server):
    error = {"message": "Tool choice is none", "code": "tool_use_failed", "failed_generation": "print(1)"}
    first(server, 1, Raw(400, json.dumps({"error": error})))
    results = sweep(**ONE_CALL)
    assert "print(1)" in transcript(results).failed_calls[0].reply.tool_calls[0].arguments
    assert (only_row(results)["status"], NO_TOOLS in server.calls()[1].texts[-1]) == ("scored", True)


def test_reasoning_is_split_off_where_the_reply_arrives_and_is_not_sent_back(sweep, server, model):
    server.script = lambda request: Say("<thought>draft</thought>fine", reasoning="first")
    reply, _ = replies(sweep(models=[model], tasks=1, rounds=2))
    assert (reply.text, reply.reasoning) == ("fine", "first\ndraft")
    assert "draft" not in str(server.calls()[1].body)


def test_a_template_that_opens_the_block_is_learnt_from_the_start_up_check(sweep, server):
    server.script_pings = True
    server.script = lambda request: "Easy.</think>OK" if request.is_ping else Say("It seems safe", "length")
    results = sweep(**ONE_CALL)
    assert (only_row(results)["status"], replies(results)[0].reasoning) == ("error", "It seems safe")


def test_a_placeholder_key_is_not_struck_from_a_reply(sweep, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "anything")
    server.script = lambda request: "It pulls anything."
    assert (
        replies(sweep(models=[server.entry(api_key_env="MY_KEY")], **ONE_CALL))[0].text
        == "It pulls anything."
    )


def test_the_start_up_check_uses_the_real_settings_and_lists_every_model_that_fails(sweep, server):
    def script(request):
        if request.body.get("reasoning_effort"):
            return Raw(400, '{"error": {"message": "reasoning_effort is not supported"}}')
        if request.cap == 999_999:
            return Raw(400, '{"error": {"message": "max_tokens is too large"}}')
        return FAULTS[request.model][0] if request.model in FAULTS else "OK"

    server.script_pings, server.script = True, script
    models = [server.entry(name, provider=name) for name in (*FAULTS, "sound")]
    models += [server.entry("effort", reasoning_effort="high"), server.entry("cap", max_tokens=999_999)]
    with pytest.raises(UserError) as raised:
        sweep(models=models)
    lines = {line.split("'")[1]: line for line in str(raised.value).splitlines()}
    assert set(lines) == {*FAULTS, "effort", "cap"}
    assert "reasoning parser" in lines["only reasoning"]
    assert not server.calls()


def test_every_missing_key_is_named_at_once(sweep):
    with pytest.raises(UserError, match=r"(?s)ANTHROPIC_API_KEY.*GEMINI_API_KEY.*DEEPINFRA_API_KEY"):
        sweep(models=["claude-haiku-4-5", "gemini-3.1-pro", "kimi-k2.5"])
