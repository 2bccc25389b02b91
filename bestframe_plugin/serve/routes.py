"""The routes that take a video: from the request to the worker's answer."""

import asyncio
from collections.abc import Awaitable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse
from starlette.types import Receive, Scope, Send

from bestframe_plugin.errors import HostRefused, OptionError, SetupError
from bestframe_plugin.jobs.declarations import Job
from bestframe_plugin.jobs.task import Task
from bestframe_plugin.serve import Limits, Refusal, parameters, uploads
from bestframe_plugin.serve.access import Host, is_allowed
from bestframe_plugin.serve.headers import best_offer
from bestframe_plugin.serve.roots import path_under
from bestframe_plugin.serve.work import BODY, JSON, ZIP, Headers, Order
from bestframe_plugin.serve.workers import Workers


@dataclass(frozen=True, slots=True)
class Settings:
    """The operator's."""

    defaults: Mapping[str, Any]  # by keyword
    limits: Limits
    root: Path | None = None
    hosts: tuple[Host, ...] = ()


@dataclass(frozen=True, slots=True)
class VideoRoute:
    command: str
    settings: Settings
    workers: Workers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        limits = self.settings.limits
        values, media_type, job = self._read(request)
        async with AsyncExitStack() as stack:
            with self.workers.admission():
                folder = await stack.enter_async_context(uploads.request_folder())
                order = Order(folder, "", media_type, self.command == "bundle", scope["request_id"])
                order, video = await self._find_video(request, values, order)
                headers = await _unless_client_leaves(request, self.workers.run(order, Task(video, job)))
            with suppress(TimeoutError):  # a client that does not read
                async with asyncio.timeout(limits.work_seconds):
                    await FileResponse(order.folder / BODY, 200, headers, media_type)(scope, receive, send)

    def _read(self, request: Request) -> tuple[dict[str, Any], str, Job]:
        try:
            values = parameters.parse(self.command, request.query_params.multi_items())
            media_type = self._negotiate(request, values)
            job = parameters.job_of(self.command, values, self.settings.defaults)
            job.require_file("path" in values)
        except (OptionError, SetupError) as error:
            raise Refusal("bad_parameter" if isinstance(error, OptionError) else "not_installed", str(error)) from None
        uploads.check_headers(request, self.settings.limits)
        return values, media_type, job

    def _negotiate(self, request: Request, values: dict[str, Any]) -> str:
        """A file's type becomes the `format` in `values`."""
        route = parameters.ROUTES[self.command]
        file_types = route.file_types
        has_formats = len(file_types) > 1
        if has_formats and "format" in values:
            wanted = route.options["format"].checked(values["format"])
            file_types = tuple(kind for kind in file_types if kind.endswith(f"/{wanted}"))
        offers = JSON, *file_types, ZIP
        chosen = best_offer(request.headers.get("accept") or "*/*", offers)
        if not chosen:
            raise Refusal("not_acceptable", f"This answer can be {', '.join(offers)}.")
        if has_formats and chosen in file_types:
            values["format"] = chosen.partition("/")[2]
        return chosen

    async def _find_video(self, request: Request, values: dict[str, Any], order: Order) -> tuple[Order, Path]:
        root = self.settings.root
        hosts = self.settings.hosts
        if not values.keys() & {"path", "url"}:
            file, name = await uploads.receive(request, order.folder, values.get("name"), self.settings.limits)
            return replace(order, name=name), file
        if await uploads.has_body(request, self.settings.limits):
            raise Refusal("bad_upload", "Send a video or name one, not both.")
        if "url" in values:
            if not is_allowed(hosts, values["url"]):
                raise Refusal("forbidden", str(HostRefused()))
            return replace(order, name=values["url"], hosts=hosts), order.folder / "video"
        if not root:
            raise Refusal("forbidden", "The service reads no local files. Start it with --root.")
        return replace(order, name=values["path"], root=root), path_under(root, values["path"])


async def _unless_client_leaves(request: Request, work: Awaitable[Headers]) -> Headers:
    """Once the body is read, all that can come is the end of the connection."""
    working = asyncio.ensure_future(work)
    leaving = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        leaving.cancel()
        await asyncio.wait([working, leaving])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()
