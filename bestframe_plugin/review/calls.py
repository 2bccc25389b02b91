"""Turning a request from the page into a plain function call on a thread, and its result or failure into an answer."""

import asyncio
import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bestframe_plugin.errors import BestFrameError, OccupiedError, OutputError, RatingsError, explain, one_line
from bestframe_plugin.review.session import Session

_Handler = TypeVar("_Handler", bound=Callable[..., object])
_MOST_REQUEST_BYTES = 200_000  # the page sends at most 500 changes at a time
_OPTION_ADVICE = re.compile(r"(?<=\.) [A-Z][^./\\]* --?[a-z][^./\\]*\.$")  # a last sentence that names an option


@dataclass(frozen=True, slots=True)
class Call:
    query: QueryParams
    body: bytes
    person: int  # whom the page ranks by, or 0
    is_awaited: Callable[[], bool]  # false once the browser has hung up. Any thread may ask

    def number(self, name: str) -> int | None:
        """A whole number from the query, or None where it has none."""
        try:
            return int(self.query[name])
        except (KeyError, ValueError):
            return None

    def json(self) -> object:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            raise HTTPException(400, "The request is not JSON.") from None


class Routes:
    """A handler takes a `Call` and its path's parameters. It returns a `Response`, or a value to be sent as JSON."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.all: list[Route] = []

    def add(self, path: str, method: str = "GET") -> Callable[[_Handler], _Handler]:
        def decorate(handler: _Handler) -> _Handler:
            async def endpoint(request: Request) -> Response:
                return await self._answer(handler, request)

            self.all.append(Route(path, endpoint, methods=[method]))
            return handler

        return decorate

    async def _answer(self, handler: Callable[..., object], request: Request) -> Response:
        hung_up = threading.Event()
        try:
            body = await _read_body(request)
            watching = asyncio.create_task(_note_hang_up(request, hung_up))
            try:
                result = await run_in_threadpool(self._call, handler, request, body, hung_up)
            finally:
                watching.cancel()
            return result if isinstance(result, Response) else as_json(result)
        except HTTPException:
            raise
        except Exception as error:
            message = explain_on_page(error, is_saving=request.method == "POST")
            return as_json({"error": message}, 422 if isinstance(error, BestFrameError) else 500)

    def _call(self, handler: Callable[..., object], request: Request, body: bytes, hung_up: threading.Event) -> object:
        parameters = dict(request.path_params)
        if "video_id" in parameters and parameters["video_id"] not in self._session.videos:
            raise HTTPException(404, "This video is no longer among those under review.")
        person_id = parameters.pop("person_id", None)
        person = self._session.people.number_of(person_id) if person_id else 0
        return handler(Call(request.query_params, body, person, lambda: not hung_up.is_set()), **parameters)


def as_json(value: object, status: int = 200) -> Response:
    """In ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(value), status, media_type="application/json")


def explain_on_page(error: Exception, *, is_saving: bool = True) -> str:
    """With advice that can be followed here, in place of other commands' options."""
    text = explain(error)
    if isinstance(error, OccupiedError):
        text = f"{error.path} {error.why}, so it is left alone. Rename or move it, then save again."
    elif isinstance(error, OutputError) and is_saving:
        text = _OPTION_ADVICE.sub(" Fix that and save again, or start the review with --out FOLDER.", text)
    elif isinstance(error, RatingsError):
        text = _OPTION_ADVICE.sub(" Correct it.", text)
    return one_line(text)


async def _read_body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MOST_REQUEST_BYTES:
            raise HTTPException(413, "The request is too large.")
    return body


async def _note_hang_up(request: Request, hung_up: threading.Event) -> None:
    """A browser hangs up on a request that the page has aborted. After the body, that is the only message left."""
    await request.receive()
    hung_up.set()
