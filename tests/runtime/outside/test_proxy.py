"""An agent's calls to its model. The test itself is the agent."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.support import formats
from tests.support.providers import hosted_at
from tests.support.results import KEY, only_row, transcript
from tests.support.server import CUT, Raw, Say

PICTURE = "iVBORw0KGgo" + "A" * 5000
SCHEMA = {"type": "object", "properties": {"run": {"type": "string"}}}
MODELS = {
    "chat": "openai/gpt-4.1",
    "responses": "openai/gpt-5.5",
    "messages": "anthropic/claude-sonnet-4-6",
    "gemini": "gemini/gemini-3.1-pro-preview",
}
BODIES = {
    "chat": {
        "model": "any",
        "messages": [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Look é"},
                    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}},
                ],
            }
        ],
        "tools": [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}],
        "reasoning_effort": "high",
    },
    "responses": {
        "model": "any",
        "instructions": "Be brief.",
        "input": [
            {"type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": "sealed"},
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "Look é"},
                    {"type": "input_image", "image_url": f"data:image/png;base64,{PICTURE}"},
                ],
            },
        ],
        "tools": [{"type": "function", "name": "bash", "parameters": SCHEMA}],
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": "one",
    },
    "messages": {
        "model": "any",
        "max_tokens": 5000,
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            {"role": "user", "content": "Plot it"},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm", "signature": "signed"},
                    {"type": "tool_use", "id": "t0", "name": "bash", "input": {"url": "http://localhost/"}},
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "t0", "content": "Look é"},
                    {
                        "type": "image",
                        "source": {"type": "base64", "media_type": "image/png", "data": PICTURE},
                    },
                ],
            },
        ],
        "tools": [{"name": "bash", "input_schema": SCHEMA}],
        "thinking": {"type": "adaptive"},
    },
    "gemini": {
        "contents": [
            {
                "role": "user",
                "parts": [{"text": "Look é"}, {"inlineData": {"mimeType": "image/png", "data": PICTURE}}],
            }
        ],
        "tools": [{"functionDeclarations": [{"name": "bash", "parametersJsonSchema": SCHEMA}]}],
        "generationConfig": {"thinkingConfig": {"includeThoughts": True}},
    },
}
PATHS = {"chat": "v1/chat/completions", "responses": "v1/responses", "messages": "v1/messages?beta=true"}
SAY = Say("I will look.", "tool_calls", reasoning="Let me think.", tool=("bash", '{"run": "ls"}'), cached=0)


def request_in(format, streamed=False, **more):
    """The path and the body."""
    if format == "gemini":
        method = "streamGenerateContent?alt=sse" if streamed else "generateContent"
        return f"v1beta/models/any:{method}", BODIES[format] | more
    counted = {"stream_options": {"include_usage": True}} if streamed and format == "chat" else {}
    return PATHS[format], BODIES[format] | {"stream": streamed} | counted | more


@pytest.fixture
def as_agent(discover, server, monkeypatch):
    """Runs a sweep of one command, in whose place `play` gets a client of the lab."""
    for name, value in hosted_at(server).items():
        monkeypatch.setenv(name, value)

    def run(play, model="messages", entry=None, **keys):
        def visit(lab, token):
            address = f"http://127.0.0.1:{lab[1]}"
            with httpx2.Client(base_url=address, headers={"x-api-key": token}, timeout=60) as client:
                play(client)

        async def program(self, lab, token, scratch, output, cpu_allowance, cpu_used):
            visiting.append(thread.submit(visit, lab, token))
            await asyncio.wait([asyncio.wrap_future(visiting[0])])
            return 0

        visiting = []
        monkeypatch.setattr("discoverlab.runtime.outside.program.Program.run", program)
        price = {"input": 5, "output": 50}
        agent = {"name": "a", "id": MODELS.get(model, model), "command": ["true"], "price": price}
        with ThreadPoolExecutor(1) as thread:
            unconfined = {"allow_unconfined_commands": True}
            results = discover(models=[agent | (entry or {})], sandbox=unconfined, **keys)
        visiting[0].result()
        return results

    return run


def test_a_fault_in_starting_a_command_ends_its_trial(discover, monkeypatch):
    async def program(*arguments):
        raise ValueError("no such luck")

    monkeypatch.setattr("discoverlab.runtime.outside.program.Program.run", program)
    results = discover(
        models=[{"name": "a", "command": ["true"]}], sandbox={"allow_unconfined_commands": True}
    )
    row = only_row(results)
    assert row["status"] == "error" and "no such luck" in row["error"]


def post(client, format, streamed=False, **more):
    path, body = request_in(format, streamed, **more)
    return client.post(path, json=body, headers={"anthropic-beta": "some-feature"})


@pytest.mark.parametrize("format", MODELS)
def test_the_provider_gets_what_the_agent_sent_and_the_agent_what_the_provider_sent(as_agent, server, format):
    name = MODELS[format].partition("/")[2]
    server.script = lambda request: SAY

    def play(client):
        for streamed in (False, True):
            answer = post(client, format, streamed)
            got = server.calls()[-1]
            path, body = request_in(format, streamed)
            assert got.body == (body if format == "gemini" else body | {"model": name})
            assert got.path == "/" + path.replace("any", name)
            assert got.headers["anthropic-beta"] == "some-feature"
            assert KEY in str(got.headers) and client.headers["x-api-key"] not in str(got.headers)
            start, end = formats.stream(got, SAY)
            whole = json.dumps(formats.whole(got, SAY)).encode()
            assert answer.content == (b"".join(start + end) if streamed else whole)

    results = as_agent(play, format)
    row = only_row(results)
    assert (row["status"], row["calls"], row["cost_usd"]) == ("no_answer", 2, pytest.approx(0.02))
    for call in transcript(results).player_calls:
        assert call.messages[-1].content == "Look é\n[A picture or a file]"
        assert (call.reply.text, call.reply.tool_calls[0].arguments) == (SAY.text, SAY.tool[1])


@pytest.mark.parametrize(
    ("format", "model", "reached"),
    [
        ("messages", "backing", "/chat/completions"),
        ("responses", "backing", "/chat/completions"),
        ("gemini", "backing", "/chat/completions"),
        ("chat", MODELS["messages"], "/messages"),
        ("responses", MODELS["messages"], "/messages"),
        ("messages", MODELS["gemini"], "enerateContent"),
    ],
)
def test_another_format_is_translated(as_agent, server, format, model, reached):
    server.script = lambda request: SAY

    def play(client):
        for streamed in (False, True):
            # One of litellm's own options, which would send the key elsewhere.
            answer = post(client, format, streamed, api_base=f"{server.origin}/elsewhere")
            assert answer.status_code == 200 and "bash" in answer.text, answer.text
            got = server.calls()[-1]
            assert reached in got.path and "elsewhere" not in got.path and PICTURE in json.dumps(got.body)

    results = as_agent(play, model, {"base_url": server.url} if model == "backing" else {})
    assert only_row(results)["cost_usd"] == pytest.approx(0.02)
    for call in transcript(results).player_calls:
        assert (call.reply.text, json.loads(call.reply.tool_calls[0].arguments)) == (SAY.text, {"run": "ls"})


def test_a_model_that_takes_tools_only_by_the_responses_api_is_reached_there(as_agent, server):
    refusal = Raw(400, '{"error": {"message": "To use function tools, use /v1/responses."}}')
    server.script = lambda request: SAY if request.path.endswith("/responses") else refusal

    def play(client):
        assert post(client, "chat").json()["choices"][0]["message"]["content"] == SAY.text

    assert only_row(as_agent(play, "responses"))["calls"] == 1


def test_another_host_of_chat_completions_gets_the_request_as_it_is(as_agent, server):
    as_agent(lambda client: post(client, "chat", top_k=3), "deepinfra/some/model")
    assert server.calls()[0].body == request_in("chat", top_k=3)[1] | {"model": "some/model"}


def test_a_cache_that_lasts_an_hour_costs_twice_the_input_price(as_agent, server):
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 1000}
    message = {"content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn", "usage": usage}
    server.script = lambda request: Raw(200, json.dumps(message))
    assert only_row(as_agent(lambda client: post(client, "messages")))["cost_usd"] == pytest.approx(0.01)


def test_a_reply_streams_and_calls_run_side_by_side(as_agent, server):
    together = threading.Barrier(4, timeout=30)

    def script(request):
        together.wait()
        return Say("one two three four", pause=0.2)

    def play(client):
        def first_words(_):
            path, body = request_in("messages", streamed=True)
            with client.stream("POST", path, json=body) as answer:
                return list(answer.iter_bytes())

        with ThreadPoolExecutor(4) as threads:
            for pieces in threads.map(first_words, range(4)):
                assert b"one" in pieces[0] and b"message_stop" not in pieces[0]

    server.script = script
    assert only_row(as_agent(play))["calls"] == 4


def test_parallel_calls_stop_at_the_budget(as_agent, server):
    def play(client):
        with ThreadPoolExecutor(8) as threads:
            for _ in range(8):
                threads.submit(post, client, "messages")

    server.script = lambda request: SAY
    row = only_row(as_agent(play, budget={"usd": 0.035}))
    assert row["status"] == "pending" and 1 <= len(server.calls()) <= 3
    assert row["cost_usd"] == pytest.approx(0.01 * len(server.calls()))


def test_tokens_are_counted_for_nothing(as_agent, server):
    server.script = lambda request: Raw(200, '{"input_tokens": 77}')

    def play(client):
        body = {"model": "any", "messages": BODIES["messages"]["messages"]}
        assert client.post("v1/messages/count_tokens", json=body).json() == {"input_tokens": 77}
        assert server.calls()[-1].body == body | {"model": "claude-sonnet-4-6"}
        assert client.post("v1beta/models/any:countTokens", json=BODIES["gemini"]).json()["totalTokens"] > 100

    assert only_row(as_agent(play))["cost_usd"] == 0


def test_nothing_beyond_the_lab_is_reached_through_the_provider(as_agent, server):
    address = f"{server.origin}/picture.png"
    by_address = {"type": "document", "source": {"type": "url", "url": address}}
    remote = [
        ("messages", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("messages", {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}),
        ("messages", {"mcp_servers": [{"type": "url", "name": "x"}]}),
        ("messages", {"messages": [{"role": "user", "content": [by_address]}]}),
        ("responses", {"tools": [{"type": "namespace", "name": "n", "tools": [{"type": "web_search"}]}]}),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}),
        ("responses", {"service_tier": "priority"}),
        ("chat", {"web_search_options": {}}),
        ("gemini", {"tools": [{"functionDeclarations": [], "googleSearch": {}}]}),
        ("gemini", {"tools": {"url_context": {}}}),
        ("gemini", {"contents": [{"parts": [{"fileData": {"fileUri": address}}]}]}),
    ]

    def play(client):
        for format, more in remote:
            answer = post(client, format, **more)
            assert answer.status_code == 400 and "does not allow" in answer.text, more

    as_agent(play)
    assert not server.calls()


def test_only_settings_that_the_user_gave_replace_the_agents(as_agent, server):
    def play(client):
        post(client, "messages", output_config={"effort": "max", "format": None})

    as_agent(play, entry={"reasoning_effort": "low"})
    [got] = server.calls()
    assert (got.body["output_config"], got.body["max_tokens"]) == ({"effort": "low", "format": None}, 5000)


@pytest.mark.parametrize("stream", [True, False])
def test_a_stream_that_asks_for_no_count_is_still_billed(as_agent, server, stream):
    def play(client):
        answer = post(client, "chat", stream=True)
        assert answer.text.endswith("[DONE]\n\n") and '"choices": []' not in answer.text
        assert bool(server.calls()[-1].streamed) == stream

    results = as_agent(play, "backing", {"base_url": server.url, "stream": stream})
    assert only_row(results)["cost_usd"] == pytest.approx(0.01)


@pytest.mark.parametrize("format", MODELS)
def test_a_servers_fault_is_retried_unseen_until_the_reply_has_begun(as_agent, server, format):
    answers = iter([Raw(529), Say(None, then=CUT), Say(""), SAY])
    server.script = lambda request: next(answers)

    def play(client):
        answer = post(client, format, streamed=True)
        start, end = formats.stream(server.calls()[-1], SAY)
        assert answer.content == b"".join(start + end)

    row = only_row(as_agent(play, format, retry={"attempts": 8, "first_wait": 0.01}))
    assert (row["status"], row["calls"], row["empty_replies"]) == ("no_answer", 1, 1)


@pytest.mark.parametrize(("attempts", "bought"), [(1, 1), (8, 3)])
def test_a_spoilt_reply_is_bought_no_more_often_than_retry_allows(as_agent, server, attempts, bought):
    server.script = lambda request: Say("")
    as_agent(lambda client: post(client, "messages"), retry={"attempts": attempts})
    assert len(server.calls()) == bought


@pytest.mark.parametrize("fault", ["broken", "refused", "rejected"])
def test_an_agent_that_gives_up_after_its_provider_failed_is_not_scored(as_agent, server, fault):
    refusal = Raw(400, json.dumps({"error": {"message": f"no such field, for {KEY}"}}))
    last = {"broken": CUT, "refused": Say("", "content_filter"), "rejected": refusal}[fault]
    server.script = lambda request: SAY if len(server.calls()) == 1 else last

    def play(client):
        post(client, "messages", streamed=True)
        if fault == "broken":
            with pytest.raises(httpx2.RemoteProtocolError):
                post(client, "messages", streamed=True)
        elif fault == "refused":
            assert '"refusal"' in post(client, "messages", streamed=True).text
        else:
            answer = post(client, "messages", streamed=True)
            assert (answer.status_code, answer.text) == (400, refusal.body.replace(KEY, "[key]"))

    row = only_row(as_agent(play))
    assert row["status"] == "error" and "after its model failed" in row["error"]
