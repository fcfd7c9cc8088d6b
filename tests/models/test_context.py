import re

import pytest

from discoverlab.models.context import OBSERVATION_DROPPED, REPLY_DROPPED
from tests.support.counting import Episode
from tests.support.results import only_row, replies
from tests.support.server import Raw, Say

FULL = Raw(400, '{"error": {"message": "This model\'s maximum context length is 65536 tokens."}}')


def size(request):
    return sum(map(len, request.texts))


def test_the_oldest_observations_go_and_the_agent_is_told(sweep, server):
    server.script = lambda request: FULL if size(request) > 4500 else "fine"
    results = sweep(tasks=1, rounds=10, padding=1000)
    [row] = results.trials.to_pylist()
    last = "".join(server.calls()[-1].texts)
    assert (row["status"], row["calls"]) == ("scored", 10)
    assert row["dropped_observations"] == last.count(OBSERVATION_DROPPED) >= 5
    assert "task t0" in last and "data 9" in last and "data 1 " not in last
    assert (
        sum(
            message.observation and "data" in message.content for message in results.messages(row["trial_id"])
        )
        == 9
    )


def test_a_known_window_is_kept_without_being_refused(sweep, server):
    # The server counts 1,000 tokens for any request, so the history looks too long as soon as it grows.
    sweep(models=[server.entry(context_window=1200, max_tokens=100)], tasks=1, rounds=5, padding=1000)
    assert len(server.calls()) == 5
    assert OBSERVATION_DROPPED in "".join(server.calls()[-1].texts)


def test_long_replies_go_before_the_newest_observation(sweep, server):
    server.script = lambda request: FULL if size(request) > 4500 else "y" * 1000
    [row] = sweep(tasks=1, rounds=8, padding=1000).trials.to_pylist()
    last = "".join(server.calls()[-1].texts)
    assert row["status"] == "scored"
    assert REPLY_DROPPED in last and "data 7" in last


def test_a_context_too_small_for_the_prompt_is_an_error(sweep, server):
    server.script = lambda request: FULL
    [row] = sweep(tasks=1).trials.to_pylist()
    assert (row["status"], len(server.calls())) == ("error", 1)
    assert "too small a context" in row["error"]


def small_server(window, refusal=FULL, crop=None):
    """Counts four characters a token, and writes replies of 100 tokens."""

    def script(request):
        tokens = size(request) // 4
        if tokens + 100 <= window:
            return Say("fine", input_tokens=tokens)
        return (
            refusal
            if tokens >= window or crop is None
            else Say("fi", crop, input_tokens=tokens, output_tokens=window - tokens)
        )

    return script


@pytest.fixture
def one_huge_observation(monkeypatch):
    async def step(self, reply, usual=Episode.step):
        self.settings = self.settings.model_copy(update={"padding": 90_000 if len(self.said) == 3 else 1000})
        return await usual(self, reply)

    monkeypatch.setattr(Episode, "step", step)


@pytest.mark.parametrize("known", [{"context_window": 4000}, {}])
def test_one_oversized_observation_goes_by_itself(sweep, server, one_huge_observation, known):
    server.script = small_server(4000)
    row = only_row(sweep(models=[server.entry(**known)], tasks=1, rounds=7))
    last = "".join(server.calls()[-1].texts)
    assert [f"data {number} " in last for number in range(1, 7)] == [True, True, True, False, True, True]
    fits = int(re.search(r"90,007 characters, and about ([\d,]+) would fit", last)[1].replace(",", ""))
    assert 1000 <= fits <= 8000
    assert row["dropped_observations"] == 1
    assert {call.round for call in server.calls() if size(call) > 16_000} == (set() if known else {5})


def test_one_oversized_reply_goes_by_itself_and_is_recorded(sweep, server):
    fitting = small_server(4000)
    server.script = lambda r: Say("y" * 30_000, input_tokens=size(r) // 4) if r.round == 3 else fitting(r)
    row = only_row(sweep(tasks=1, rounds=5, padding=1000))
    assert (row["status"], row["dropped_observations"], row["dropped_replies"]) == ("scored", 0, 1)


@pytest.mark.parametrize("crop", ["length", "model_context_window_exceeded"])
def test_a_reply_that_a_full_context_cut_off_is_asked_for_again_with_less(sweep, server, model, crop):
    server.script = small_server(1100, crop=crop)
    results = sweep(models=[model], tasks=1, rounds=8, padding=1000)
    assert [reply.text for reply in replies(results)] == ["fine"] * 8
    assert only_row(results)["failed_calls"] >= 1 and only_row(results)["dropped_observations"] >= 1


def test_a_servers_own_cap_is_not_taken_for_a_full_context(sweep, server):
    server.script = lambda r: Say("Well", "length", output_tokens=2048) if r.round in (3, 4) else "fine"
    row = only_row(sweep(tasks=1, rounds=5, padding=1000))
    assert (row["status"], row["truncated_replies"], len(server.calls())) == ("scored", 2, 6)
    assert "data 1" in "".join(server.calls()[-1].texts)


def test_our_cap_shrinks_to_a_window_that_only_the_server_knows(sweep, server):
    refusal = Raw(400, '{"error": {"message": "This model\'s maximum context length is 8192 tokens."}}')
    server.script = lambda request: refusal if size(request) // 4 + request.cap > 8192 else "fine"
    row = only_row(sweep(tasks=1, rounds=5, padding=1000))
    assert (row["status"], row["dropped_observations"], len(server.calls())) == ("scored", 0, 6)


@pytest.mark.parametrize(("limit", "padding"), [(2050, 40_000), (2050, 3000), (3000, 3000)])
def test_a_prompt_that_is_cut_in_silence_is_an_error_that_names_the_setting(sweep, server, limit, padding):
    server.script = lambda request: Say("fine", input_tokens=min(size(request) // 4 + 20, limit))
    row = only_row(sweep(tasks=1, rounds=8, padding=padding))
    assert row["status"] == "error" and "OLLAMA_CONTEXT_LENGTH" in row["error"]
    mended = sweep(models=[server.entry(context_window=limit)], tasks=1, rounds=8, padding=padding)
    assert only_row(mended)["status"] == "scored"
