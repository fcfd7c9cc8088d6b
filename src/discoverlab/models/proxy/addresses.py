"""Where a model takes a request in an agent's format, if its provider speaks that format."""

import os
import re
from typing import NamedTuple

from discoverlab.config.catalog import listed_provider
from discoverlab.models.litellm_setup import import_litellm, name_and_address
from discoverlab.models.proxy.request import AgentRequest
from discoverlab.models.routes import Route


class Address(NamedTuple):
    url: str
    model: str
    key_header: dict[str, str]


def own_address(route: Route, request: AgentRequest) -> Address | None:
    """None if the request must go through litellm, to be translated or for a cloud's way of signing in."""
    provider = listed_provider(str(route.spec.id))
    key = route.key
    bearer = {"authorization": f"Bearer {key or 'none'}"}
    name = route.model
    if route.client == "litellm":
        name = re.sub(r"^(anthropic|gemini|openai)/(responses/)?", "", name)
    match request.format, provider, route.client:
        case "messages", "anthropic", "litellm" if key:
            base = _base(route, "https://api.anthropic.com", "ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")
            url = base.removesuffix("/v1/messages") + "/v1/messages"
            return Address(f"{url}/count_tokens" if request.counting else url, name, {"x-api-key": key})
        case "gemini", "gemini", "litellm" if key:
            base = _base(route, "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_BASE")
            generate = "streamGenerateContent" if request.streamed else "generateContent"
            method = "countTokens" if request.counting else generate
            return Address(f"{base}/models/{name}:{method}", name, {"x-goog-api-key": key})
        case "chat", _, _ if "/responses/" in route.model:
            return None
        case ("responses", "openai", _) | ("chat", "openai", _) | ("chat", _, "openai"):
            base = _base(route, "https://api.openai.com/v1", "OPENAI_API_BASE")
            path = "chat/completions" if request.format == "chat" else "responses"
            return Address(f"{base}/{path}", name, bearer)
        case "chat", str(), "litellm" if key and _speaks_chat(provider):
            name, host = name_and_address(route.model, route.base_url)
            return Address(f"{host.rstrip('/')}/chat/completions", name, bearer) if host else None
    return None


def _base(route: Route, usual: str, *variables: str) -> str:
    """As litellm chooses it, so that the start-up check has tried the same server."""
    return next(filter(None, [route.base_url, *map(os.environ.get, variables), usual])).rstrip("/")


def _speaks_chat(provider: str) -> bool:
    return provider in import_litellm().openai_compatible_providers and not provider.startswith("azure")
