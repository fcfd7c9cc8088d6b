"""OpenAI-compatible servers, such as vLLM and llama.cpp, through the openai SDK."""

import json
import socket
import urllib.request
from urllib.parse import urlsplit

import httpx2
import openai

from discoverlab.core.episode import Json
from discoverlab.models.failures import CallFailed, classify
from discoverlab.models.routes import Route
from discoverlab.models.wire import Received, not_a_completion, not_a_stream

CONNECT_SECONDS = 30.0
KEEP_ALIVE_SECONDS = 60


class OpenAIClient:
    def __init__(self, route: Route, timeout: float) -> None:
        self._model = route.model
        self._timeout = timeout
        self._client = openai.AsyncOpenAI(
            base_url=route.base_url,
            api_key=route.key or "none",
            max_retries=0,
            timeout=openai.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            # aiohttp takes less CPU time, but the SDK gives it no socket options.
            http_client=openai.DefaultAioHttpClient()
            if route.spec.stream
            else kept_alive(route.base_url or ""),
        )

    async def complete(self, fields: Json, cache: bool, received: Received) -> None:
        try:
            stream = await self._client.post(
                "/chat/completions",
                # As bytes, or the SDK would check the whole history again on every call.
                content=json.dumps({"model": self._model, **fields}).encode(),
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with stream:
                await _read(stream, received)
        except openai.APIStatusError as error:
            raise classify(error.status_code, error.response.text, error.response.headers) from None
        except (openai.APIError, httpx2.HTTPError, ValueError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> CallFailed:
        if isinstance(error, openai.APIError) and error.body:
            return classify(None, json.dumps({"error": error.body}))
        cause = error.__cause__ if isinstance(error, openai.APIError) else error
        if isinstance(cause, httpx2.ReadTimeout):
            return CallFailed("transient", f"no answer within {self._timeout:g} s", timed_out=True)
        return CallFailed("transient", repr(cause or error))

    async def close(self) -> None:
        await self._client.close()


async def _read(stream: openai.AsyncStream[object], received: Received) -> None:
    if "event-stream" in stream.response.headers.get("content-type", ""):
        async for chunk in stream:
            received.add(chunk)
        if not received.chunks:
            raise not_a_stream()
        return
    body = await stream.response.aread()
    try:
        whole = json.loads(body)
    except ValueError:
        whole = body.decode(errors="replace")
    received.add(whole)
    if not whole.get("choices"):
        raise not_a_completion(whole)
    received.finish_reason = received.finish_reason or "unknown"


def kept_alive(address: str) -> httpx2.AsyncClient:
    """A reply that is not streamed leaves its connection idle, and a NAT drops that after some minutes."""
    idle = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE")  # noqa: B009  (macOS)
    options = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), (socket.IPPROTO_TCP, idle, KEEP_ALIVE_SECONDS)]
    parts = urlsplit(address)
    proxies = urllib.request.getproxies()
    proxy = (
        None if urllib.request.proxy_bypass(parts.netloc) else proxies.get(parts.scheme, proxies.get("all"))
    )
    transport = httpx2.AsyncHTTPTransport(
        socket_options=options, proxy=proxy, limits=openai.DEFAULT_CONNECTION_LIMITS
    )
    return openai.DefaultAsyncHttpxClient(transport=transport)
