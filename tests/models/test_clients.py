"""The real openai and litellm clients, against a local server."""

import json
import time

import pytest

from discoverlab import UserError
from tests.support.launching import wait_until
from tests.support.results import KEY, ONE_CALL, only_row, replies
from tests.support.server import CUT, Raw, Say


def test_settings_go_out_and_usage_is_recorded(sweep, server, model):
    results = sweep(models=[model | {"temperature": 0.5, "max_tokens": 77}], **ONE_CALL)
    [call] = server.calls()
    assert (call.body.get("generationConfig", call.body)["temperature"], call.cap) == (0.5, 77)
    assert KEY in str(call.headers)
    [reply] = replies(results)
    assert (reply.text, reply.finish_reason, reply.input_tokens, reply.output_tokens) == (
        "OK",
        "stop",
        1000,
        100,
    )
    assert reply.model.startswith(call.model)
    assert only_row(results)["cost_usd"] == pytest.approx(0.01)


def test_a_request_is_labelled_as_json(sweep, server, model):
    sweep(models=[model], tasks=1, rounds=1)
    assert {request.headers["content-type"] for request in server.requests} == {"application/json"}


def test_reasoning_effort_goes_out(sweep, server):
    sweep(models=[server.entry(reasoning_effort="high", options={"top_p": 0.9})], **ONE_CALL)
    assert (server.calls()[0].body["reasoning_effort"], server.calls()[0].body["top_p"]) == ("high", 0.9)


def test_claude_is_asked_to_cache_and_is_billed_at_its_list_price(sweep, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    results = sweep(models=[{"name": "claude-haiku-4-5", "base_url": server.origin}], tasks=1, rounds=2)
    assert "cache_control" in json.dumps(server.calls()[1].body["messages"][-1])
    assert replies(results)[1].cached_tokens == 800
    assert replies(results)[1].cost_usd == pytest.approx((200 * 1 + 800 * 0.1 + 100 * 5) / 1e6)


def test_openai_base_url_is_honoured_and_an_unknown_price_is_null(sweep, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    row = only_row(sweep(models=["openai/org/some:model"], **ONE_CALL))
    assert server.calls()[0].model == "org/some:model"
    assert (row["status"], row["cost_usd"], row["input_tokens"]) == ("scored", None, 1000)


def test_the_openai_key_is_not_sent_to_another_server(sweep, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    sweep(**ONE_CALL)
    assert KEY not in str(server.calls()[0].headers)


def test_a_reply_without_content_is_billed_and_the_episode_goes_on(sweep, server, model):
    server.script = lambda request: Say(None, "length", output_tokens=100) if request.round == 1 else "fine"
    row = only_row(sweep(models=[model], tasks=1, rounds=2))
    assert (row["status"], row["truncated_replies"], row["cost_usd"]) == ("scored", 1, pytest.approx(0.02))
    assert all(text.strip() for text in server.calls()[1].texts)


@pytest.mark.parametrize("fault", [Raw(429), Raw(500), Raw(200, "<html>"), Raw(200, "{}"), CUT])
def test_a_passing_fault_gets_exactly_the_configured_attempts(sweep, server, model, fault):
    server.script = lambda request: fault
    row = only_row(sweep(models=[model], **ONE_CALL))
    assert len(server.calls()) == 3
    assert row["status"] == "error"
    assert "failed 3 attempt" in row["error"]


def test_a_hung_call_is_made_again(sweep, server, model):
    server.script = lambda request: "fine" if len(server.calls()) > 1 else server.closing.wait() and CUT
    row = only_row(sweep(models=[model], retry={"timeout": 3, "first_wait": 0.01}, **ONE_CALL))
    assert (row["status"], len(server.calls())) == ("scored", 2)


def test_retry_after_is_waited_out(sweep, server, model):
    server.script = lambda request: (
        "fine" if len(server.calls()) > 1 else Raw(429, headers={"Retry-After": 1})
    )
    assert only_row(sweep(models=[model], **ONE_CALL))["status"] == "scored"
    first, second = server.calls()
    assert second.time - first.time >= 1


def test_a_wrong_key_stops_the_start_after_one_attempt(sweep, server, model):
    server.script_pings = True
    server.script = lambda request: Raw(401, json.dumps({"error": {"message": f"bad key {KEY}"}}))
    with pytest.raises(UserError, match="check TEST_KEY") as raised:
        sweep(models=[model])
    assert len(server.requests) == 1
    assert KEY not in str(raised.value)


def test_a_wrong_name_stops_the_start(sweep, server, model):
    server.script_pings, server.script = True, lambda request: Raw(404)
    with pytest.raises(UserError, match="not known to its provider"):
        sweep(models=[model])


@pytest.mark.parametrize(
    "fault", [Raw(401), Raw(429, '{"error": {"message": "x", "code": "insufficient_quota"}}')]
)
def test_a_key_that_fails_midway_is_tried_no_more(sweep, server, fault):
    server.script = lambda request: fault
    results = sweep(tasks=5, providers={"default": {"concurrency": 1}})
    assert len(server.calls()) == 1
    assert set(results.trials["status"].to_pylist()) == {"error"}


def test_a_key_is_written_nowhere_even_if_the_server_repeats_it(sweep, server, model):
    server.script = lambda r: (
        f"your key is {KEY}" if r.round == 1 else Raw(400, json.dumps({"error": {"message": KEY}}))
    )
    results = sweep(models=[model], tasks=1)
    assert (only_row(results)["status"], replies(results)[0].text) == ("error", "your key is [key]")
    assert not [
        path for path in results.path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


def test_five_seeds_make_five_calls(sweep, server):
    sweep(seeds=5, **ONE_CALL)
    assert [call.texts for call in server.calls()] == [["task t0"]] * 5


def test_a_dead_provider_holds_up_no_other(sweep, server):
    def script(request):
        if request.model == "dead":
            while len(server.calls("live")) < 3 * 2 * 3 and not server.closing.is_set():
                time.sleep(0.01)
            return Raw(400)
        return "fine"

    server.script = script
    models = [server.entry("dead", provider="a"), server.entry("live", provider="b")]
    rows = sweep(models=models, seeds=3, scale={"agents": 1}).trials.to_pylist()
    assert {(row["model"], row["status"]) for row in rows} == {("dead", "error"), ("live", "scored")}
    assert not any("no answer within" in (row["error"] or "") for row in rows)


def test_concurrency_holds_across_the_models_of_a_provider(sweep, server):
    def script(request):
        wait_until(lambda: server.most_running >= 3, 30)
        time.sleep(0.05)  # room for a fourth call, if the limit let one through
        return "fine"

    server.script = script
    sweep(models=[server.entry("a"), server.entry("b")], seeds=2, providers={"default": {"concurrency": 3}})
    assert server.most_running == 3


def test_litellm_does_not_send_the_openai_key_to_another_server_either(sweep, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    sweep(models=[server.entry(id="openai/m", client="litellm")], **ONE_CALL)
    assert server.calls() and KEY not in str([request.headers for request in server.requests])


def test_an_error_under_status_200_is_read_as_that_error(sweep, server):
    server.script = lambda request: Raw(200, '{"error": {"code": 400, "message": "maximum context length"}}')
    assert "too small a context" in only_row(sweep(**ONE_CALL))["error"]
