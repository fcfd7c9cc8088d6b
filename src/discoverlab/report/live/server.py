"""Serves a `Following`. No address names a file, so nothing else in or outside the run can be asked for."""

import socket

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from discoverlab.core.errors import UserError
from discoverlab.report.live.following import Following
from discoverlab.report.page.writer import as_json, page

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UserError(f"Cannot listen at port {port} ({error.strerror}); give another --port.") from None


def application(following: Following, token: str) -> Starlette:
    """All is under /TOKEN/, as the other users of the machine can reach its ports too."""

    def index(request: Request) -> Response:
        edition = following.edition
        return Response(page(edition.parts, live=edition.version), 200, _HEADERS, "text/html")

    def news(request: Request) -> Response:
        return _json(following.news())

    def parts(request: Request) -> Response:
        edition = following.edition
        return _json({"version": edition.version, "parts": edition.parts})

    def trial(request: Request) -> Response:
        if (key := request.path_params["key"]) not in following.edition.trials:
            return Response("There is no such trial.", 404, _HEADERS, "text/plain")
        return _json(following.trial(key, request.query_params.get("known", "")))

    routes = [Route("/", index), Route("/news", news), Route("/parts", parts), Route("/trials/{key}", trial)]
    # A web page elsewhere could otherwise point a name of its own at this machine, and read the run.
    only_local = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    return Starlette(routes=[Mount(f"/{token}", routes=routes)], middleware=[only_local])


def serve(following: Following, listener: socket.socket, token: str) -> None:
    config = uvicorn.Config(application(following, token), log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def _json(value: object) -> Response:
    return Response(as_json(value), 200, _HEADERS, "application/json")
