"""Hosted models, through litellm."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from discoverlab.core.episode import Json
from discoverlab.models.failures import CallFailed, classify
from discoverlab.models.litellm_setup import import_litellm
from discoverlab.models.routes import Route
from discoverlab.models.wire import Received, not_a_stream


class LitellmClient:
    def __init__(self, route: Route, timeout: float) -> None:
        self._route = route
        self._litellm = import_litellm()
        self._timeout = timeout
        self._fixed: Json = {
            "model": route.model,
            "api_base": route.base_url,
            # Given no key, litellm would send OpenAI's.
            "api_key": route.key or ("none" if route.compatible else None),
            "timeout": timeout,
            "max_retries": 0,
            "num_retries": 0,
        }
        # For some hosts litellm drops the first and guesses the usage, or wrongly refuses the second.
        self._unchecked = []
        speaks_openai = route.model.partition("/")[0] in self._litellm.openai_compatible_providers
        if speaks_openai:
            self._unchecked.append("stream_options")
        if (speaks_openai and route.spec.reasons) or "/responses/" in route.model:
            self._unchecked.append("reasoning_effort")

    async def complete(self, fields: Json, cache: bool, received: Received) -> None:
        fields = self._fixed | fields
        if cache and "claude" in self._route.model:  # other providers cache by themselves
            fields.setdefault("cache_control_injection_points", [{"location": "message", "index": -1}])
        if unchecked := [name for name in self._unchecked if name in fields]:
            fields.setdefault("allowed_openai_params", unchecked)
        try:
            response = await self._litellm.acompletion(**fields)
            if fields.get("stream"):
                await _read_stream(response, received)
            else:
                received.add(response.model_dump(warnings=False))
                received.reported_cost = response._hidden_params.get("response_cost") or None
        except CallFailed:
            raise
        except Exception as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> CallFailed:
        """litellm picks its exception by wording, so the server's own answer is sought among the causes."""
        causes = list(_causes(error))
        text = str(getattr(error, "message", error))
        names = " ".join(type(cause).__name__ for cause in causes)
        bodies = [json.dumps(cause.body) for cause in causes if isinstance(getattr(cause, "body", 0), dict)]
        for cause in causes:
            if type(cause).__name__.endswith("HTTPStatusError"):  # of httpx, or of httpx2
                text = bodies[0] if bodies else text
                with contextlib.suppress(RuntimeError):  # a stream that was never read
                    text = cause.response.text or text
                return classify(cause.response.status_code, text, cause.response.headers)
        if isinstance(error, self._litellm.UnsupportedParamsError):
            return CallFailed("rejected", text)
        if "Timeout" in names:
            sent = "ConnectTimeout" not in names and "ConnectionTimeout" not in names
            return CallFailed("transient", f"no answer within {self._timeout:g} s", timed_out=sent)
        if "ContentPolicyViolation" in names:
            return CallFailed("filtered", text)
        if "ContextWindowExceeded" in names:
            return replace(classify(400, text), kind="context")
        if bodies:
            return classify(None, bodies[0])
        # It makes up a status for a broken connection, and calls junk under status 200 a bad request.
        made_up = "Connect" in names or "Unable to get json response" in text
        return classify(None if made_up else getattr(error, "status_code", None), text)

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()


async def _read_stream(stream: Any, received: Received) -> None:
    async with stream:
        async for chunk in stream:
            data = chunk.model_dump(warnings=False, exclude_none=True)
            received.add(data)
            received.reported_cost = data.get("usage", {}).get("cost") or received.reported_cost
    # litellm ends every stream with a finish reason and a usage, and makes them up if none came.
    own = stream.received_finish_reason or stream.intermittent_finish_reason
    if own is None:
        received.finish_reason = None
        raise not_a_stream()
    if received.finish_reason in ("stop", "length") and own.lower() != "stop":
        received.finish_reason = own.lower()
    reported = [chunk.usage for chunk in stream.chunks if getattr(chunk, "usage", None)]
    if not reported:
        received.usage = received.reported_cost = None
    elif received.usage and reported[-1].total_tokens > received.usage.input + received.usage.output:
        received.add_usage(reported[-1].model_dump())  # its own total leaves out hidden reasoning


def _causes(error: BaseException | None) -> Iterator[Any]:
    for _ in range(12):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
