"""OpenAI-compatible servers, such as vLLM and llama.cpp, through the openai SDK."""

import json
from collections.abc import Sequence

import openai

from discoverlab.core.chat import Message, Reply
from discoverlab.models.failures import classify
from discoverlab.models.routes import Route
from discoverlab.models.wire import read_response, request_fields


class OpenAIClient:
    def __init__(self, route: Route, key: str | None, timeout: float) -> None:
        self._route = route
        self._client = openai.AsyncOpenAI(
            base_url=route.base_url,
            api_key=key or "none",
            max_retries=0,
            timeout=timeout,
            http_client=openai.DefaultAioHttpClient(),  # takes less CPU time than the default
        )

    async def complete(self, messages: Sequence[Message]) -> Reply:
        body = {"model": self._route.model, **request_fields(self._route.spec, messages)}
        if body["model"].startswith(("gpt-5", "o1", "o3", "o4")) and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")  # these models refuse the older name
        try:
            # As bytes, or the SDK would check the whole history again on every call.
            answer = await self._client.post(
                "/chat/completions", content=json.dumps(body).encode(), cast_to=bytes
            )
        except openai.APIStatusError as error:
            raise classify(error.status_code, error.response.text, error.response.headers) from None
        except openai.APIError as error:
            raise classify(None, f"{error.message} ({error.__cause__!r})") from None
        try:
            parsed = json.loads(answer)
        except ValueError:
            parsed = answer.decode(errors="replace")
        return read_response(parsed, self._route.price)

    async def close(self) -> None:
        await self._client.close()
