"""A scripted model server on loopback, in OpenAI's and Anthropic's formats. It records every request."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float = field(default_factory=time.monotonic)

    @property
    def model(self):
        return self.body["model"]

    @property
    def texts(self):
        contents = [message["content"] for message in self.body["messages"]]
        return [c if isinstance(c, str) else "".join(part["text"] for part in c) for c in contents]

    @property
    def is_ping(self):
        return self.texts == ["Reply with the word OK."]

    @property
    def round(self):
        return 1 + sum(message["role"] == "assistant" for message in self.body["messages"])


@dataclass
class Say:
    text: str | None
    finish_reason: str = "stop"
    usage: bool = True


@dataclass
class Raw:
    status: int
    body: str = '{"error": {"message": "trouble", "type": "error"}}'
    headers: dict = field(default_factory=dict)


CUT = object()
"""Closes the connection in the middle of an answer."""


class ModelServer:
    """`script(request)` returns text, Say, Raw or CUT. Start-up checks get "OK" unless `script_pings`."""

    def __init__(self, script=lambda request: "OK"):
        self.script, self.script_pings = script, False
        self.requests, self.running, self.most_running = [], 0, 0
        self.lock, self.closing = threading.Lock(), threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def calls(self, model=None):
        return [r for r in self.requests if not r.is_ping and model in (None, r.model)]

    def entry(self, name="m", **settings):
        """A model's config entry. Each call costs $0.01."""
        return {"name": name, "base_url": self.url, "price": {"input": 5, "output": 50}} | settings

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        pass  # clients are killed on purpose


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        with server.lock:
            server.requests.append(request)
            server.running += 1
            server.most_running = max(server.most_running, server.running)
        try:
            answer = "OK" if request.is_ping and not server.script_pings else server.script(request)
        finally:
            with server.lock:
                server.running -= 1
        with suppress(OSError):
            self._send(request, Say(answer) if isinstance(answer, str) else answer)

    def _send(self, request, answer):
        cut = answer is CUT
        if not isinstance(answer, Raw):
            shape = _anthropic if request.path.endswith("/messages") else _openai
            answer = Raw(200, json.dumps(shape(request, Say("lost") if cut else answer)))
        content = answer.body.encode()
        self.send_response(answer.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **answer.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content[:20] if cut else content)
        self.close_connection = cut


def _openai(request, say):
    message = {"role": "assistant", "content": say.text}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": 1100}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": f"{request.model}-dated",
        "choices": [{"index": 0, "message": message, "finish_reason": say.finish_reason}],
    } | ({"usage": usage} if say.usage else {})


def _anthropic(request, say):
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": f"{request.model}-dated",
        "content": [] if say.text is None else [{"type": "text", "text": say.text}],
        "stop_reason": "max_tokens" if say.finish_reason == "length" else "end_turn",
        "usage": {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": OUTPUT_TOKENS},
    }


class Gate:
    """A script that holds back the requests that `holds` picks, until it is opened."""

    def __init__(self, script, holds):
        self._script, self._holds, self._open = script, holds, threading.Event()
        self.held = []

    def __call__(self, request):
        if self._holds(request) and not self._open.is_set():
            self.held.append(request)
            self._open.wait(600)
        return self._script(request)

    def open(self):
        self._open.set()
