import json

import pytest

from discoverlab import Message, ToolCall, UserError
from discoverlab.models.wire import Received, wire_messages
from discoverlab.results.run import Run
from tests.support.results import ONE_CALL, only_row, replies, transcript
from tests.support.server import CUT, HANG, Raw, Say

OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded", "code": 503}}


@pytest.fixture
def streamed(model):
    return model | {"stream": True}


def test_replies_are_streamed_unless_the_entry_says_otherwise(sweep, server, model):
    sweep(models=[model], **ONE_CALL)
    assert {bool(request.streamed) for request in server.requests} == {model.get("stream", True)}


@pytest.mark.parametrize("model", ["openai", "litellm-anthropic"], indirect=True)
def test_a_reply_may_take_longer_than_the_time_out_on_silence(sweep, server, model):
    server.script = lambda request: Say("a slow reply", reasoning="slow thoughts", pause=0.4)
    results = sweep(models=[model], retry={"timeout": 3, "attempts": 1}, **ONE_CALL)
    assert (replies(results)[0].text, len(server.calls())) == ("a slow reply", 1)


@pytest.mark.parametrize(
    "model", ["openai", "litellm-anthropic", "litellm-gemini", "litellm-openai"], indirect=True
)
@pytest.mark.parametrize(
    "end", [{"then": CUT}, {"then": HANG}, {"then": OVERLOADED}, {"finish_reason": None}]
)
def test_a_broken_stream_is_retried_and_its_likely_cost_is_counted(sweep, server, model, end):
    server.script = lambda request: Say("word " * 300, **end) if len(server.calls()) == 2 else "fine"
    results = sweep(models=[model], tasks=1, rounds=2, retry={"timeout": 2, "first_wait": 0.01})
    assert [reply.text for reply in replies(results)] == ["fine", "fine"]
    broken = transcript(results).failed_calls[0].reply
    assert broken.input_tokens >= 1000 and 250 <= broken.output_tokens <= 750
    assert only_row(results)["cost_usd"] == pytest.approx(
        sum(r.cost_usd for r in replies(results)) + broken.cost_usd
    )
    assert broken.cost_usd > 0.015 and Run(results.path).spent_usd() > only_row(results)["cost_usd"]


def test_a_whole_reply_that_timed_out_is_counted_too(sweep, server):
    server.script = lambda request: "fine" if len(server.calls()) > 1 else server.closing.wait() and CUT
    results = sweep(models=[server.entry(stream=False)], retry={"timeout": 2, "first_wait": 0.01}, **ONE_CALL)
    assert only_row(results)["cost_usd"] > 0.02


def test_a_server_that_cannot_stream_is_named_with_the_fix(sweep, server, streamed):
    server.script_pings = True
    server.script = lambda request: Raw(400, '{"error": {"message": "stream is not supported"}}')
    with pytest.raises(UserError, match="stream: false"):
        sweep(models=[streamed])


def test_a_server_that_refuses_the_request_for_usage_is_asked_without_it(sweep, server):
    refusal = Raw(422, '{"error": {"message": "stream_options: extra inputs are not permitted"}}')
    server.script_pings, server.script = (
        True,
        lambda request: refusal if "stream_options" in request.body else "OK",
    )
    assert (only_row(sweep(**ONE_CALL))["status"], len(server.calls())) == ("scored", 1)


@pytest.mark.parametrize("entry", [{}, {"id": "openai/m", "client": "litellm"}])
def test_a_usage_that_never_came_is_not_made_up(sweep, server, entry):
    server.script = lambda request: Say("fine", usage=False)
    assert only_row(sweep(models=[server.entry(**entry)], **ONE_CALL))["cost_usd"] is None


def test_a_character_may_be_split_between_chunks():
    received = Received()
    for piece in ("\ud83d", "\ude00", "\ud83d"):
        received.add({"choices": [{"delta": {"content": piece}}]})
    assert received.joined()[0] == "😀\ufffd"


def test_tool_calls_go_back_with_their_results_and_their_signed_thinking(sweep, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    server.script = lambda request: Say(
        "Trying.", "tool_calls", reasoning="Let me see", tool=("f", '{"a": 1}')
    )
    [reply] = replies(sweep(models=[{"name": "claude-haiku-4-5", "base_url": server.origin}], **ONE_CALL))
    assert reply.tool_calls == (ToolCall("call_1", "f", '{"a": 1}'),)
    asked = Message(
        "assistant", reply.text, tool_calls=reply.tool_calls, provider_blocks=reply.provider_blocks
    )
    call, result = wire_messages([asked, Message("tool", "2", tool_call_id="call_1")])
    assert call["thinking_blocks"] == [{"type": "thinking", "thinking": "Let me see", "signature": "signed"}]
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {"a": 1}
    assert result == {"role": "tool", "tool_call_id": "call_1", "content": "2"}


def chunk(delta, **more):
    return {"choices": [{"delta": delta}], **more}


@pytest.mark.parametrize("index", [{}, {"index": 0}])
@pytest.mark.parametrize("ids", [("a", "b"), ("", "")])
def test_calls_that_share_an_index_stay_apart(index, ids):
    received = Received()
    for call_id in ids:
        start = {"id": call_id, "function": {"name": "f", "arguments": '{"x"'}}
        for piece in (start, {"function": {"arguments": ": 1}"}}):
            received.add(chunk({"tool_calls": [piece | index]}))
    assert [call.arguments for call in received.tool_calls] == ['{"x": 1}'] * 2
    assert len({call.id for call in received.tool_calls}) == 2


def events(*chunks):
    body = "".join(f"data: {json.dumps(each)}\n\n" for each in chunks)
    return Raw(200, body, {"Content-Type": "text/event-stream"})


@pytest.mark.parametrize(("closed", "text"), [(False, "again"), (True, "one two")])
def test_a_running_count_does_not_pass_for_the_end_of_a_reply(sweep, server, closed, text):
    usage = {"prompt_tokens": 1000, "completion_tokens": 2}
    pieces = [chunk({"content": word}, usage=usage) for word in ("one", " two")]
    first = events(*pieces, *[{"choices": [], "usage": usage}] * closed)
    server.script = lambda request: first if len(server.calls()) == 1 else "again"
    assert replies(sweep(**ONE_CALL))[0].text == text


def test_a_stream_that_breaks_during_hidden_reasoning_is_paid_for(sweep, server):
    server.script = lambda request: (
        events(chunk({"role": "assistant"})) if len(server.calls()) == 1 else "fine"
    )
    [broken] = transcript(sweep(**ONE_CALL)).failed_calls
    assert broken.reply.cost_usd >= 0.05
