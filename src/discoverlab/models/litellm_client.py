"""Hosted models, through litellm."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from discoverlab.core.chat import Message, Reply
from discoverlab.core.errors import UserError
from discoverlab.models.failures import CallFailed, classify
from discoverlab.models.routes import Route
from discoverlab.models.wire import read_response, request_fields

# Without these, litellm downloads prices and tokenizers, and loads any .env file that it finds.
_OFFLINE = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",
}


@cache
def _litellm() -> Any:
    os.environ.update(_OFFLINE)
    os.environ.setdefault("LITELLM_LOG", "CRITICAL")
    import litellm

    litellm.suppress_debug_info = True
    litellm.telemetry = False
    return litellm


def provider_and_key(name: str, model_id: str) -> tuple[str, str | None]:
    """The model's provider, and the variable that holds or ought to hold its key."""
    litellm = _litellm()
    try:
        provider = litellm.get_llm_provider(model_id)[1]
    except litellm.BadRequestError:
        raise UserError(
            f"No provider is known for the model '{name}'; write its id as provider/name, such as "
            "anthropic/claude-opus-4-7, or give it a base_url."
        ) from None
    word = provider.split("_")[0].upper()
    present = sorted(
        key
        for key, value in os.environ.items()
        if value and key.startswith(word) and key.endswith("_API_KEY")
    )
    if provider.upper() + "_API_KEY" in present:
        return provider, provider.upper() + "_API_KEY"
    missing = [
        key for key in litellm.validate_environment(model_id)["missing_keys"] if key.endswith("_API_KEY")
    ]
    if provider == "together_ai" and present:  # it has four spellings, and litellm's check knows one
        return provider, present[0]
    return provider, missing[0] if missing else None


class LitellmClient:
    def __init__(self, route: Route, key: str | None, timeout: float) -> None:
        self._route, self._litellm = route, _litellm()
        self._fixed: dict[str, Any] = {
            "model": route.model,
            "api_base": route.base_url,
            "api_key": key or ("none" if route.compatible else None),  # or litellm would send OpenAI's
            "timeout": timeout,
            "max_retries": 0,
            "num_retries": 0,
        }
        # Other providers cache by themselves. Claude caches up to a marked message.
        if "claude" in route.model:
            self._fixed["cache_control_injection_points"] = [{"location": "message", "index": -1}]

    async def complete(self, messages: Sequence[Message]) -> Reply:
        fields = self._fixed | request_fields(self._route.spec, messages)
        if not any(message.role == "assistant" for message in messages):
            # A lone question would pay to write the cache, and never read it.
            fields.pop("cache_control_injection_points", None)
        try:
            response = await self._litellm.acompletion(**fields)
        except Exception as error:
            raise self._failure(error) from None
        listed = None if self._route.spec.price else response._hidden_params.get("response_cost")
        return read_response(response.model_dump(warnings=False), self._route.price, listed or None)

    def _failure(self, error: Exception) -> CallFailed:
        text = str(getattr(error, "message", error))
        if isinstance(error, self._litellm.ContextWindowExceededError):
            return CallFailed("context", text)
        if isinstance(error, self._litellm.ContentPolicyViolationError):
            return CallFailed("filtered", text)
        if isinstance(error, self._litellm.UnsupportedParamsError):
            return CallFailed("rejected", text)
        status = getattr(error, "status_code", None)
        if "Unable to get json response" in text:  # junk with status 200, which litellm calls a bad request
            status = None
        return classify(status, text, getattr(error, "litellm_response_headers", None))

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()
