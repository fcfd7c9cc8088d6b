import pytest

from tests.support.results import KEY


@pytest.fixture(params=["openai", "openai-whole", "litellm-anthropic", "litellm-gemini", "litellm-openai"])
def model(request, server, monkeypatch):
    """An entry for each client and each format on the wire."""
    monkeypatch.setenv("TEST_KEY", KEY)
    return (
        server.entry(api_key_env="TEST_KEY")
        | {
            "openai": {},
            "openai-whole": {"stream": False},
            "litellm-anthropic": {"id": "anthropic/claude-haiku-4-5", "base_url": server.origin},
            "litellm-gemini": {"id": "gemini/gemini-3.1-pro-preview"},
            "litellm-openai": {"id": "openai/m", "client": "litellm"},
        }[request.param]
    )
