"""Sends an agent's request to its provider with the real key, and hands the reply on as it comes."""

import contextlib
import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import httpx2

from discoverlab.core.episode import Json
from discoverlab.models.failures import CallFailed, classify
from discoverlab.models.proxy import replies
from discoverlab.models.proxy.addresses import Address, own_address
from discoverlab.models.proxy.request import AgentRequest
from discoverlab.models.routes import Redactor, Route, by_responses_api
from discoverlab.models.wire import Received

if TYPE_CHECKING:
    from discoverlab.models.proxy.translation import Translator

HOLD_SECONDS = 10.0
"""A stream is held back until its first words, or for this long. Until then it can be tried again unseen."""
_EVENT = re.compile(rb".*?\r?\n\r?\n", re.DOTALL)
_REPLY_HEADERS = re.compile(r"content-type|(x-)?request-id|x-codex-.*|openai-model")
_STREAM = {"content-type": "text/event-stream"}
_JSON = {"content-type": "application/json"}


@dataclass(frozen=True)
class Piece:
    """A part of a reply. The last one is kept from the agent until the call is in the transcript."""

    data: bytes = b""
    first: bool = True
    last: bool = True
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: _JSON)


@dataclass(frozen=True)
class Relayed:
    request: AgentRequest
    forward: Callable[[Piece], Awaitable[None]]


class Relay:
    def __init__(self, route: Route, timeout: float, redactor: Redactor) -> None:
        self._route = route
        self._timeout = timeout
        self._redactor = redactor
        self._http: httpx2.AsyncClient | None = None
        self._translator: Translator | None = None

    async def complete(self, call: Relayed, received: Received, ask_for_usage: bool) -> None:
        """Raises CallFailed."""
        try:
            await self._complete(call, received, ask_for_usage)
        except CallFailed as failure:
            # Some of OpenAI's models take tools with reasoning only by the Responses API, and say so.
            wrong_api = failure.status in (400, 404) and "/responses" in failure.message
            if not (wrong_api and call.request.format == "chat"):
                raise
            self._route = by_responses_api(self._route)
            self._translator = None
            await self._complete(call, received, ask_for_usage)

    async def _complete(self, call: Relayed, received: Received, ask_for_usage: bool) -> None:
        request = call.request
        body = request.body_for(self._route.spec)
        # Without this a stream of chat completions has no count, and so no cost.
        options = body.get("stream_options") or {}
        uncounted = request.format == "chat" and request.streamed and not options.get("include_usage")
        if uncounted and ask_for_usage:
            body["stream_options"] = options | {"include_usage": True}
        async with self._answer(request, body, call.forward) as (head, chunks):
            if "event-stream" in head.headers.get("content-type", ""):
                await self._pass_stream(call, head, chunks, received, without_usage=uncounted)
            else:
                await self._pass_whole(call, head, b"".join([chunk async for chunk in chunks]), received)

    async def count_tokens(self, request: AgentRequest, estimate: int) -> Piece:
        """Only the provider of that format can count. For any other, the answer is our estimate."""
        if (address := own_address(self._route, request)) is None:
            name = "totalTokens" if request.format == "gemini" else "input_tokens"
            return Piece(json.dumps({name: estimate}).encode())
        async with self._post(address, request, request.body) as response:
            return await self._whole(response)

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
        if self._translator:
            await self._translator.close()

    @contextlib.asynccontextmanager
    async def _answer(
        self, request: AgentRequest, body: Json, forward: Callable[[Piece], Awaitable[None]]
    ) -> AsyncIterator[tuple[Piece, AsyncIterator[bytes]]]:
        if request.streamed and not self._route.spec.stream:
            if request.format != "chat":
                raise CallFailed("rejected", "its entry has stream: false, and the agent streams")
            request = replace(request, streamed=False)
            body = {name: value for name, value in body.items() if not name.startswith("stream")}
        if (address := own_address(self._route, request)) is None:
            from discoverlab.models.proxy.translation import Translator  # litellm is slow to import

            self._translator = self._translator or Translator(self._route, self._timeout)
            head = Piece(headers=_STREAM if request.streamed else _JSON)
            yield head, self._translator.answer(request, body)
            return
        async with self._post(address, request, body) as response:
            if not response.is_success:
                refusal = await self._whole(response)
                await forward(refusal)  # the agent may know how to mend its request
                raise classify(response.status_code, response.text, response.headers)
            yield _head(response), response.aiter_bytes()

    async def _pass_whole(self, call: Relayed, head: Piece, data: bytes, received: Received) -> None:
        answer = _parsed(data)
        for event in answer if isinstance(answer, list) else [answer]:
            replies.read(call.request.format, event, received)
        if call.request.streamed and call.request.format == "chat" and isinstance(answer, dict):
            head = Piece(headers=_STREAM)
            data = _as_one_chunk(answer)
        await call.forward(replace(head, data=self._without_keys(data)))

    async def _pass_stream(
        self,
        call: Relayed,
        piece: Piece,
        chunks: AsyncIterator[bytes],
        received: Received,
        without_usage: bool,
    ) -> None:
        unread = unsent = b""
        release = time.monotonic() + HOLD_SECONDS
        try:
            async for chunk in chunks:
                unread += chunk
                while event := _EVENT.match(unread):
                    unread = unread[event.end() :]
                    data = _data(event[0])
                    if not (without_usage and isinstance(data, dict) and _only_usage(data)):
                        unsent += self._without_keys(event[0])
                    if data is not None:
                        replies.read(call.request.format, data, received)
                begun = not piece.first or _has_words(received) or time.monotonic() > release
                if unsent and begun and received.finish_reason is None:
                    await call.forward(replace(piece, data=unsent, last=False))
                    piece = replace(piece, first=False)
                    unsent = b""
            if (data := _data(unread)) is not None:
                replies.read(call.request.format, data, received)
        finally:
            await call.forward(replace(piece, data=unsent + self._without_keys(unread)))

    @contextlib.asynccontextmanager
    async def _post(
        self, address: Address, request: AgentRequest, body: Json
    ) -> AsyncIterator[httpx2.Response]:
        from discoverlab.models.openai_client import CONNECT_SECONDS, kept_alive

        self._http = self._http or kept_alive(address.url)
        if request.format != "gemini":  # which names the model in its address
            body = body | {"model": address.model}
        try:
            async with self._http.stream(
                "POST",
                f"{address.url}?{request.query}" if request.query else address.url,
                content=json.dumps(body).encode(),
                headers=request.headers | _JSON | address.key_header,
                timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, CONNECT_SECONDS)),
                follow_redirects=False,
            ) as response:
                yield response
        except httpx2.ReadTimeout:
            raise CallFailed("transient", f"no answer within {self._timeout:g} s", timed_out=True) from None
        except httpx2.HTTPError as error:
            raise CallFailed("transient", repr(error)) from None

    async def _whole(self, response: httpx2.Response) -> Piece:
        await response.aread()
        return replace(_head(response), data=self._redactor.error(response.text).encode())

    def _without_keys(self, data: bytes) -> bytes:
        return self._redactor.reply(data.decode("latin-1")).encode("latin-1")


def _head(response: httpx2.Response) -> Piece:
    headers = {name: value for name, value in response.headers.items() if _REPLY_HEADERS.fullmatch(name)}
    return Piece(status=response.status_code, headers=headers)


def _parsed(data: bytes) -> object:
    try:
        return json.loads(data)
    except ValueError:
        return data.decode(errors="replace")


def _data(event: bytes) -> object:
    """None for an event that says nothing, such as a keep-alive line."""
    data = b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
    return None if data in (b"", b"[DONE]") else _parsed(data)


def _only_usage(chunk: Json) -> bool:
    return bool(chunk.get("usage")) and not chunk.get("choices")


def _has_words(received: Received) -> bool:
    return bool(any(received.text) or any(received.reasoning) or received.calls)


def _as_one_chunk(completion: Json) -> bytes:
    """For a server that cannot stream."""
    for choice in completion.get("choices", []):
        choice["delta"] = choice.pop("message", {})
        for index, call in enumerate(choice["delta"].get("tool_calls") or []):
            call["index"] = index
    chunk = completion | {"object": "chat.completion.chunk"}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()
