"""The page's server. It listens on loopback, answers only under this run's token, and knows videos only by id."""

import hmac
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import Message, Receive, Scope, Send

from bestframe_plugin.review.address import Address
from bestframe_plugin.review.calls import as_json
from bestframe_plugin.review.routes import page_routes
from bestframe_plugin.review.session import Session
from bestframe_plugin.web import web_server

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # no frame of a private video stays in the browser's cache
}
# A reloaded page has lost its key. Storing that would give it to whatever next serves a page on this port.
_STALE_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="dark">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>bestframe</title>
<h1>This review has a new address</h1>
<p>Each run of <code>bestframe review</code> has its own. Open the address that the command printed.</p>
<p>Your choices are kept. Any that were not saved yet are saved when you open it in this browser.</p>
"""
_STOP_SECONDS = 5


class ReviewServer:
    def __init__(
        self,
        session: Session,
        address: Address,
        folder: Path | None,
        source: Path,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        """Outputs go in `folder`. Without one, a shoot's posters go in a folder of their own in `source`."""
        self._address = address
        self._ticket: str | None = secrets.token_urlsafe(24)
        routes = page_routes(session, address.key, folder, source, fixed or {})
        self._app = Starlette(
            routes=[
                Route("/nonce", lambda _: as_json(address.nonce)),
                Mount(f"/{address.token}/people/{{person_id}}", routes=routes),
                Mount(f"/{address.token}", routes=routes),
            ],
            exception_handlers={HTTPException: _refusal},
        )
        self._server = web_server(self, _STOP_SECONDS)
        self.url = f"http://127.0.0.1:{address.port}/{address.token}/"
        # Other users can read a browser's command line, so it gets an address that works only once.
        self.launch_url = f"http://127.0.0.1:{address.port}/{self._ticket}"

    def serve(self) -> None:
        """Until `stop` is called."""
        self._server.run([self._address.listener])

    def stop(self) -> None:
        self._server.should_exit = True

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._guard(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _guard(self, request: Request) -> Response | None:
        """The answer to a request that may not reach the routes."""
        host, port = request.headers.get("host"), self._address.port
        own_origin = f"http://{host}"
        is_own_host = host in (f"127.0.0.1:{port}", f"localhost:{port}")
        if not is_own_host or request.headers.get("origin", own_origin) != own_origin:
            return as_json({"error": "Only the review page itself may ask this server."}, 403)
        path = request.scope["path"]
        given = path[1:].partition("/")[0].encode()
        if path == "/nonce" or hmac.compare_digest(given, self._address.token.encode()):
            return None
        if self._ticket and hmac.compare_digest(given, self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(f"/{self._address.token}/", 302)
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(_STALE_PAGE, 403)
        return as_json({"error": "Open the address that `bestframe review` printed."}, 403)


def _refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return as_json({"error": error.detail}, error.status_code)
