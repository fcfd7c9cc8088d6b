from discoverlab.models.context import OBSERVATION_DROPPED, REPLY_DROPPED
from tests.support.server import Raw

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
