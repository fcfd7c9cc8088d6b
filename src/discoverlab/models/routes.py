"""Decides how each model is reached: by which client, at which address, with which key."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from discoverlab.config.schema import ModelSpec, Price
from discoverlab.core.errors import UserError
from discoverlab.models.catalog import listed_price, listed_provider

_COMPATIBLE_PREFIX = re.compile(r"^(openai|hosted_vllm)/")
_OTHER_PREFIXES = {"bedrock": ("AWS",), "sagemaker": ("AWS",), "vertex": ("GOOGLE",), "gemini": ("GOOGLE",)}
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
    price: Price | None
    compatible: bool
    """An OpenAI-compatible server at an address that the user gave, which may need no key."""


def find_route(spec: ModelSpec) -> Route:
    assert spec.id is not None
    base_url, key_env = spec.base_url, spec.api_key_env
    listed = listed_provider(spec.id)
    # A server named in the config never gets the OpenAI key unless the config says so.
    if base_url is None and listed == "openai":
        base_url = os.environ.get("OPENAI_BASE_URL") or None
        key_env = key_env or "OPENAI_API_KEY"
    compatible = bool(base_url and (listed in (None, "openai") or _COMPATIBLE_PREFIX.match(spec.id)))
    client = spec.client or ("openai" if compatible else "litellm")
    price = spec.price or listed_price(spec.id)
    if client == "openai":
        if base_url is None:
            raise UserError(f"The model '{spec.name}' uses the openai client; give it a base_url.")
        address = urlsplit(base_url).netloc.rpartition("@")[2]
        provider = spec.provider or ("openai" if spec.base_url is None else re.sub(r"\W+", "_", address))
        model = _COMPATIBLE_PREFIX.sub("", spec.id)
        return Route(spec, client, model, provider, base_url, key_env, price, compatible=True)
    from discoverlab.models.litellm_client import provider_and_key

    provider, usual_key = provider_and_key(spec.name, spec.id)
    key_env = key_env if compatible else key_env or usual_key
    return Route(spec, client, spec.id, spec.provider or provider, base_url, key_env, price, compatible)


def require_key(route: Route) -> None:
    optional = route.compatible and route.spec.api_key_env is None
    if route.key_env and not optional and not os.environ.get(route.key_env, "").strip():
        raise UserError(f"The model '{route.spec.name}' needs a key; set {route.key_env} in the environment.")


def credentials(routes: Iterable[Route]) -> dict[str, str]:
    """The part of our environment that a gateway needs for these routes, on whichever node it runs."""
    names = set()
    for route in routes:
        names.add(route.key_env)
        if route.client == "litellm":
            word = re.split(r"[_/-]", listed_provider(route.model) or route.model)[0]
            prefixes = (word.upper(), *_OTHER_PREFIXES.get(word, ()))
            names.update(name for name in os.environ if name.startswith(prefixes))
    return {name: os.environ[name].strip() for name in names if name and name in os.environ}


def secret_values(routes: Iterable[Route], environment: dict[str, str]) -> list[str]:
    """What must never be written down. A very short value is a placeholder, and would match plain words."""
    named = {route.key_env for route in routes}
    values = [value for name, value in environment.items() if name in named or _SECRET_NAME.search(name)]
    return sorted((value for value in values if len(value) >= 8), key=len, reverse=True)
