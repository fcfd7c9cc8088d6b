import json
import pickle

import pytest

from discoverlab.models.failures import classify


def body(message, **fields):
    return json.dumps({"error": {"message": message, **fields}})


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (400, "Your credit balance is too low", "quota"),
        (400, body("You have reached your specified API usage limits."), "quota"),
        (429, body("You exceeded your current quota", code="insufficient_quota"), "quota"),
        (429, body("You exceeded your current quota", status="RESOURCE_EXHAUSTED"), "throttled"),
        (429, "Too many tokens, please wait", "throttled"),
        (529, "Overloaded", "throttled"),
        (None, body("Overloaded", type="overloaded_error"), "throttled"),
        (400, "API key not valid", "key"),
        (401, body("context length", code="content_filter"), "key"),
        (400, body("Unable to access non-serverless model", code="model_not_available"), "name"),
        (400, "temperature is not supported", "rejected"),
        (400, body("The parameter 'flagged' is unknown"), "rejected"),
        (400, body("Bad role", param="the prompt was flagged, context length"), "rejected"),
        (400, body("Try another prompt", code="invalid_prompt"), "filtered"),
        (403, body("Your input was flagged"), "filtered"),
        (400, body("Tool choice is none", code="tool_use_failed"), "tool_call"),
        (400, body("max_tokens must be at least 1, got -120"), "context"),
        (500, body("Context size has been exceeded.", code=500), "transient"),
        (None, body("Context size has been exceeded.", code=500), "transient"),
        (503, "insufficient balance of replicas", "transient"),
        (None, "connection reset", "transient"),
    ],
)
def test_failures_are_told_apart(status, text, kind):
    assert classify(status, text).kind == kind


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This model's maximum context length is 30000 tokens. However, you requested 41000 tokens"),
        (400, "prompt is too long: 210000 tokens > 30000 maximum"),
        (400, "request (41000 tokens) exceeds the available context size (30000 tokens)"),
        (400, "Input length (41000 tokens) exceeds the maximum allowed length (30000 tokens)"),
        (400, "The input token count (41000) exceeds the maximum number of tokens allowed (30000)."),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 30000. Given: 41000 `inputs` tokens"),
        (429, "Request too large for gpt-5.5 on tokens per min (TPM): Limit 30000, Requested 41000."),
    ],
)
def test_a_refusal_for_length_gives_the_window(status, message):
    failure = pickle.loads(pickle.dumps(classify(status, body(message))))
    assert (failure.kind, failure.context_window) == ("context", 30000)


def test_geminis_wait_is_in_the_body():
    assert classify(429, body("Slow down", details=[{"retryDelay": "37s"}])).retry_after == 37
