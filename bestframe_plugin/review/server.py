"""The page's server. It listens on loopback, answers only under this run's token, and knows videos only by id."""

import hmac
import logging
import secrets
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, jsonify, redirect, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from bestframe_plugin.errors import BestFrameError
from bestframe_plugin.review.address import Address
from bestframe_plugin.review.routes import explain_on_page, page_routes
from bestframe_plugin.review.session import Session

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
_MOST_REQUEST_BYTES = 200_000  # the page sends at most 500 changes at a time


class ReviewServer:
    def __init__(self, session: Session, address: Address, folder: Path | None, source: Path) -> None:
        """Outputs go in `folder`. Without one, a shoot's posters go in a folder of their own in `source`."""
        self._token, self._port, self._tickets = address.token, address.port, [secrets.token_urlsafe(24)]
        app = Flask(__name__, static_folder=None)
        app.config["MAX_CONTENT_LENGTH"] = _MOST_REQUEST_BYTES
        app.add_url_rule("/nonce", "nonce", lambda: jsonify(address.nonce))
        app.before_request(self._guard)
        app.after_request(_with_headers)
        app.register_error_handler(Exception, _as_json)
        routes = page_routes(session, address.key, folder, source)
        app.register_blueprint(routes, url_prefix=f"/{self._token}")
        app.register_blueprint(routes, url_prefix=f"/{self._token}/people/<person>", name="person")
        logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would print the token with every request
        with address.listener as listener:
            self._server = make_server("127.0.0.1", self._port, app, threaded=True, fd=listener.fileno())
        self.url = f"http://127.0.0.1:{self._port}/{self._token}/"
        # Other users can read a browser's command line, so it gets an address that works only once.
        self.launch_url = f"http://127.0.0.1:{self._port}/{self._tickets[0]}"

    def serve(self) -> None:
        self._server.serve_forever()

    def _guard(self) -> Any:
        if request.headers.get("Host") not in (f"127.0.0.1:{self._port}", f"localhost:{self._port}"):
            abort(403)
        if request.headers.get("Origin", request.host_url[:-1]) != request.host_url[:-1]:
            abort(403)
        if request.endpoint == "nonce":
            return None
        given = request.path[1:].partition("/")[0].encode()
        if self._tickets and hmac.compare_digest(given, self._tickets[0].encode()):
            self._tickets.clear()
            return redirect(f"/{self._token}/")
        if not hmac.compare_digest(given, self._token.encode()):
            if "text/html" in request.headers.get("Accept", ""):
                return Response(_STALE_PAGE, 403, mimetype="text/html")
            abort(403, "Open the address that `bestframe review` printed.")
        return None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _as_json(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        return jsonify(error=error.description), error.code or 500
    return jsonify(error=explain_on_page(error)), 422 if isinstance(error, BestFrameError) else 500
