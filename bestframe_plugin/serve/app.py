"""The web application: what every request passes through, and the routes about the service itself."""

import asyncio
import logging
import re
import secrets
import time
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from bestframe_plugin.addresses import without_secrets
from bestframe_plugin.errors import one_line
from bestframe_plugin.outputs.reports import json_line
from bestframe_plugin.serve import Refusal, openapi
from bestframe_plugin.serve.access import Access
from bestframe_plugin.serve.parameters import ROUTES
from bestframe_plugin.serve.routes import Settings, VideoRoute
from bestframe_plugin.serve.work import JSON
from bestframe_plugin.serve.workers import Workers

_CLIENT_LEFT = 499  # as nginx logs it
_REFUSAL_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
_REQUEST_ID = re.compile(r"[\w.:=-]{1,128}", re.ASCII)  # of a client's or a proxy's own
_LINGER_SECONDS = 5
_BUCKET_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600)
_log = logging.getLogger(__name__)


class App:
    def __init__(self, settings: Settings, access: Access, workers: Workers) -> None:
        self._access = access
        self._workers = workers
        self._metrics = _Metrics(workers)
        routes = [
            *(Route(f"/v1/{name}", VideoRoute(name, settings, workers), methods=["POST"]) for name in ROUTES),
            Route("/healthz", self._health, methods=["GET", "OPTIONS"]),  # the second is HAProxy's default
            Route("/metrics", self._metrics.respond),
            Route("/openapi.json", lambda _: JSONResponse(openapi.description(bool(access.token)))),
        ]
        self._router = Router(routes, redirect_slashes=False)
        self._methods = {route.path: sorted(route.methods or ()) for route in routes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = scope["request_id"] = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        exchange = _Exchange(receive, send, request_id)
        started = time.monotonic()
        told = ""
        try:
            await self._route(scope, exchange)
        except ClientDisconnect:
            exchange.status = _CLIENT_LEFT
        except Refusal as refusal:
            reason = without_secrets(refusal.reason)
            told = f" {refusal.code}: {reason}"
            body = json_line({"error": reason, "code": refusal.code, "request_id": request_id}) + "\n"
            allowed = {405: {"Allow": ", ".join(self._methods.get(scope["path"], ()))}}
            headers = (_REFUSAL_HEADERS | allowed).get(refusal.status)
            await Response(body, refusal.status, headers, JSON)(scope, receive, exchange.send)
        finally:
            route = scope["path"] if scope["path"] in self._methods else "other"
            seconds = time.monotonic() - started
            self._metrics.requests.labels(route, exchange.status).inc()
            self._metrics.seconds.labels(route).observe(seconds)
            if route.startswith("/v1/") or exchange.status != 200:  # without the query, which may hold a secret
                line = f"{scope['method']} {route} {exchange.status} {seconds:.2f}s id={request_id}{told}"
                _log.info("%s", one_line(line))

    async def _route(self, scope: Scope, exchange: "_Exchange") -> None:
        self._access.check(Headers(scope=scope), needs_token=scope["path"] != "/healthz")
        if scope["path"] not in self._methods:
            raise Refusal("no_such_route", f"There is no such route. Use {', '.join(self._methods)}.")
        if scope["method"] not in (methods := self._methods[scope["path"]]):
            raise Refusal("wrong_method", f"This route takes {' or '.join(methods)}.")
        try:
            await self._router(scope, exchange.receive, exchange.send)
        except asyncio.CancelledError:  # by a stop that could wait no longer
            if exchange.is_answered:
                raise ClientDisconnect from None
            raise Refusal("unavailable", "The service was stopped. Try again shortly.") from None

    async def _health(self, _: Request) -> Response:
        if self._workers.fault:
            raise Refusal("unavailable", "The workers have no usable model. The service's log says why.")
        return JSONResponse({"status": "ok"})


class _Exchange:
    """Notes the status, and holds an early answer open while its client still sends, who would otherwise be reset."""

    def __init__(self, receive: Receive, send: Send, request_id: str) -> None:
        self._receive = receive
        self._send = send
        self._headers = [(b"x-content-type-options", b"nosniff"), (b"x-request-id", request_id.encode())]
        self._is_read = self.is_answered = False
        self.status = 500

    async def receive(self) -> Message:
        message = await self._receive()
        self._is_read = not message.get("more_body")
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            self.is_answered = True
            message["headers"] = [*message["headers"], *self._headers]
        elif not message.get("more_body") and not self._is_read:
            await self._send({**message, "more_body": True})
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    while not self._is_read:
                        await self.receive()
            message = {"type": message["type"]}
        await self._send(message)


class _Metrics:
    def __init__(self, workers: Workers) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "bestframe_requests", "Requests that have ended.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "bestframe_request_seconds", "From start to end.", ["route"], registry=registry, buckets=_BUCKET_SECONDS
        )
        for name, meaning, read in (
            ("workers", "Worker processes.", lambda: workers.capacity),
            ("running", "Requests that have a worker.", lambda: workers.running),
            ("waiting", "Requests that are uploading or queued.", lambda: workers.admitted - workers.running),
        ):
            Gauge(f"bestframe_{name}", meaning, registry=registry).set_function(read)

    async def respond(self, _: Request) -> Response:
        return Response(generate_latest(self._registry), media_type="text/plain; version=0.0.4")
