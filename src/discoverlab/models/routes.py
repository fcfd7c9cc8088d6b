"""Decides how each model is reached: by which client, at which address, with which key and settings."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from urllib.parse import urlsplit

from discoverlab.config.catalog import find_listing, listed_provider
from discoverlab.config.schema import ModelSpec, Price
from discoverlab.core.errors import UserError
from discoverlab.models.failures import NO_TOOL_SUPPORT, CallFailed
from discoverlab.models.litellm_setup import (
    name_and_address,
    only_litellm_takes,
    provider_and_key,
    translated,
)
from discoverlab.models.sampling import RequestSettings, request_settings

_COMPATIBLE_PREFIX = re.compile(r"^(openai|hosted_vllm)/")
_READ_DIRECTLY = ("deepseek", "together_ai", "groq", "mistral")
"""In their streams litellm turns an error's finish reason into `stop`, so it is used only to translate."""
_OTHER_PREFIXES = {"bedrock": ("AWS",), "sagemaker": ("AWS",), "vertex": ("GOOGLE",), "gemini": ("GOOGLE",)}
_NETWORK = re.compile(
    r"(https?|all|no)_proxy|ssl_cert_(file|dir)|ssl_verify|requests_ca_bundle", re.IGNORECASE
)
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")


@dataclass(frozen=True)
class Route:
    spec: ModelSpec
    client: str
    model: str
    """The name that the client is given."""
    provider: str
    base_url: str | None
    key_env: str | None
    """The variable that holds its key, where we know it."""
    compatible: bool
    """An OpenAI-compatible server at an address that the user gave, which may need no key."""
    price: Price | None
    retires: date | None
    settings: RequestSettings
    reached: bool = False
    """Its server has answered, so silence from now on is an outage and not a wrong address."""
    proven: bool = False
    """It has given a whole reply in a trial."""
    with_tools: bool = False
    """Its trials offer tools."""
    opened_in_prompt: bool = False
    """Its replies begin inside a block of reasoning."""

    @cached_property
    def id(self) -> str:
        return self.spec.route_id

    @property
    def key(self) -> str:
        """Read from this process's environment, so that a route holds none when it is sent elsewhere."""
        return os.environ.get(self.key_env or "", "").strip()


def find_route(spec: ModelSpec) -> Route:
    assert spec.id is not None
    listed = listed_provider(spec.id)
    listing = find_listing(spec.id)
    base_url = spec.base_url
    key_env = spec.api_key_env
    # A server named in the config never gets the OpenAI key unless the config says so.
    if base_url is None and listed == "openai":
        base_url = os.environ.get("OPENAI_BASE_URL") or None
        key_env = key_env or "OPENAI_API_KEY"
    compatible = bool(base_url and (listed in (None, "openai") or _COMPATIBLE_PREFIX.match(spec.id)))
    route = Route(
        spec,
        client=spec.client or ("openai" if compatible and not listing.responses_only else "litellm"),
        model=spec.id,
        provider="",
        base_url=base_url,
        key_env=key_env,
        compatible=compatible,
        price=spec.price or listing.price,
        retires=listing.retires,
        settings=request_settings(spec, listing),
    )
    route = _by_openai_sdk(route) if route.client == "openai" else _by_litellm(route)
    return replace(route, provider=spec.provider or route.provider)


def _by_openai_sdk(route: Route) -> Route:
    if route.base_url is None:
        raise UserError(f"The model '{route.spec.name}' uses the openai client; give it a base_url.")
    address = urlsplit(route.base_url).netloc.rpartition("@")[2]
    provider = "openai" if route.spec.base_url is None else re.sub(r"\W+", "_", address)
    model = _COMPATIBLE_PREFIX.sub("", route.model)
    settings = route.settings
    if re.match(r"gpt-[5-9]|o\d", model):  # these refuse the older name
        settings = replace(settings, cap_field="max_completion_tokens")
    return replace(route, model=model, provider=provider, compatible=True, settings=settings)


def _by_litellm(route: Route) -> Route:
    spec = route.spec
    provider, usual_key = provider_and_key(spec.name, route.model)
    key_env = route.key_env if route.compatible else route.key_env or usual_key
    route = replace(route, provider=provider, key_env=key_env)
    if provider not in _READ_DIRECTLY or spec.client or only_litellm_takes(spec.options):
        return route
    model, base_url = name_and_address(route.model, route.base_url)
    fields = translated(provider, model, route.settings.fields)
    settings = replace(route.settings, fields=fields)
    return replace(route, client="openai", model=model, base_url=base_url, settings=settings)


def by_responses_api(route: Route) -> Route:
    """The same model at OpenAI's Responses API, into which litellm translates."""
    if route.client == "openai":
        return replace(route, client="litellm", model=f"openai/responses/{route.model}")
    prefix = "azure" if route.model.startswith("azure/") else "openai"
    name = route.model.removeprefix(f"{prefix}/").removeprefix("responses/")
    return replace(route, model=f"{prefix}/responses/{name}")


def require_key(route: Route) -> None:
    optional = route.compatible and route.spec.api_key_env is None
    if route.key_env and not optional and not route.key:
        raise UserError(f"The model '{route.spec.name}' needs a key; set {route.key_env} in the environment.")


def explain(route: Route, failure: CallFailed, attempts: int = 0) -> CallFailed:
    """The failure in words for the user, with the fix."""
    key = route.key_env or (
        "its api_key_env" if route.client == "openai" else f"the key for {route.provider}"
    )
    cause = {
        "key": f"was refused access; check {key}",
        "quota": f"has no credit left; top up the account behind {key}",
        "name": "is not known to its provider; check its id and address",
        "context": "has too small a context for this conversation",
        "rejected": f"refused the request; {_fix_for_refusal(route, failure)}",
    }.get(failure.kind, f"failed {attempts} attempt(s)" if attempts else "did not answer")
    return replace(failure, message=f"The model '{route.spec.name}' {cause} ({failure.message[:400]}).")


def _fix_for_refusal(route: Route, failure: CallFailed) -> str:
    if NO_TOOL_SUPPORT.search(failure.message):
        return (
            "its server takes no tools, so start vLLM with --enable-auto-tool-choice and the model's "
            "--tool-call-parser, or llama.cpp with --jinja, or play with interface=tags"
        )
    if route.spec.stream and re.search(r"\bstream", failure.message, re.IGNORECASE):
        return "try stream: false"
    return "check its settings"


def gateway_environment(routes: Iterable[Route]) -> dict[str, str]:
    """What a gateway needs of our environment. On a joined cluster it inherits the cluster's instead."""
    names: set[str | None] = {name for name in os.environ if _NETWORK.fullmatch(name)}
    for route in routes:
        names.add(route.key_env)
        if route.client == "litellm":
            word = re.split(r"[_/-]", listed_provider(route.model) or route.model)[0]
            prefixes = (word.upper(), *_OTHER_PREFIXES.get(word, ()))
            names.update(name for name in os.environ if name.startswith(prefixes))
    return {name: os.environ[name].strip() for name in names if name and name in os.environ}


class Redactor:
    """Strikes out the keys in this process's environment. A very short value is a placeholder."""

    def __init__(self, routes: Iterable[Route]) -> None:
        named = {route.key_env for route in routes}
        values = [value for name, value in os.environ.items() if name in named or _SECRET_NAME.search(name)]
        values += [
            login for value in os.environ.values() for login in re.findall(r"://([^/@\s]+:[^/@\s]+)@", value)
        ]
        self._secrets = sorted(
            {value.strip() for value in values if len(value.strip()) >= 8}, key=len, reverse=True
        )
        # A placeholder such as "anything" or "12345678" is also something that a model may say.
        self._unsayable = [
            secret
            for secret in self._secrets
            if len(secret) >= 20 or (re.search(r"\d", secret) and re.search("[A-Za-z]", secret))
        ]

    def error(self, text: str) -> str:
        return _without(text, self._secrets)

    def reply(self, text: str) -> str:
        return _without(text, self._unsayable)


def _without(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]")
    return text
