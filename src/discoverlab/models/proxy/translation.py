"""Through litellm, an agent calls a model whose provider does not speak its format."""

import importlib
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from discoverlab.config.catalog import find_listing
from discoverlab.core.episode import Json
from discoverlab.models.litellm_client import LitellmClient
from discoverlab.models.proxy.request import AgentRequest, Format
from discoverlab.models.routes import Route

# litellm takes its own options among a request's fields, so an agent could otherwise name another address
# for our key.
_FIELDS: dict[Format, str] = {
    "chat": "messages tools tool_choice parallel_tool_calls max_tokens max_completion_tokens temperature "
    "top_p stop seed response_format reasoning_effort stream_options",
    "responses": "input instructions tools tool_choice parallel_tool_calls max_output_tokens temperature "
    "top_p reasoning text include store prompt_cache_key",
    "messages": "messages system tools tool_choice max_tokens temperature top_p top_k stop_sequences "
    "thinking output_config context_management",
    "gemini": "contents systemInstruction tools toolConfig generationConfig",
}


class Translator(LitellmClient):
    def __init__(self, route: Route, timeout: float) -> None:
        if (route.client == "openai" or route.compatible) and "/responses/" not in route.model:
            # Under OpenAI's name litellm would choose the Responses API, which other servers may lack.
            listed = route.provider == "openai" and find_listing(str(route.spec.id)).price
            name = route.model.removeprefix("openai/").removeprefix("hosted_vllm/")
            route = replace(route, model=f"{'openai' if listed else 'custom_openai'}/{name}")
        super().__init__(route, timeout)

    async def answer(self, request: AgentRequest, body: Json) -> AsyncIterator[bytes]:
        """The reply as the provider of the agent's format would have sent it."""
        known = [*_FIELDS[request.format].split(), *self._route.spec.options]
        fields = {name: body[name] for name in known if name in body} | self._fixed | {"drop_params": True}
        if "claude" in self._route.model and request.format != "messages":
            fields["cache_control_injection_points"] = [{"location": "message", "index": -1}]
        try:
            answer = await self._call(request, fields)
            if not request.streamed:
                yield json.dumps(_plain(answer)).encode()
                return
            async for event in answer:
                yield event if isinstance(event, bytes) else _as_event(_plain(event))
            if request.format == "chat":
                yield b"data: [DONE]\n\n"
        except Exception as error:
            raise self._failure(error) from None

    async def _call(self, request: AgentRequest, fields: Json) -> Any:
        litellm = self._litellm
        if request.format == "gemini":
            genai = importlib.import_module("litellm.google_genai")
            call = genai.agenerate_content_stream if request.streamed else genai.agenerate_content
            return await call(**fields)
        calls = {"chat": litellm.acompletion, "responses": litellm.aresponses}
        call = calls.get(request.format, litellm.anthropic_messages)
        return await call(**fields, stream=request.streamed)


def _plain(answer: Any) -> Json:
    if isinstance(answer, dict):
        return {key: value for key, value in answer.items() if not key.startswith("_")}
    return answer.model_dump(mode="json", exclude_none=True, warnings=False)


def _as_event(data: Json) -> bytes:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()
