"""A request's temporary folder, and streaming its video into it."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from filelock import FileLock
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from starlette.requests import Request

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.outputs.naming import VIDEO_SUFFIXES
from bestframe_plugin.serve import Limits, Refusal, no_room
from bestframe_plugin.serve.headers import with_parameters
from bestframe_plugin.video.io.origin import plain_name
from bestframe_plugin.video.io.spool import append_chunks, require_room

NO_VIDEO = "Send a video as the body or as a form's file, or name one with `path` or `url`."

_PREFIX, _LOCK = "bestframe-serve-", "lock"
_STEP_BYTES, _STEP_SECONDS = 1 << 18, 60  # about 4 kB/s, below which an upload only holds a place in the queue
_LONGEST_BOUNDARY = 200


@asynccontextmanager
async def request_folder() -> AsyncIterator[Path]:
    try:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    except OSError:
        raise no_room() from None
    lock = FileLock(folder / _LOCK)
    try:
        try:
            lock.acquire()
        except OSError:
            raise no_room() from None
        yield folder
    finally:
        lock.release()
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, folder, True))


def remove_abandoned() -> None:
    """The folders that a killed service of this user's has left. Those of a running one are locked."""
    with tempfile.TemporaryDirectory(prefix="bestframe-") as own:
        user = Path(own).stat().st_uid
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError):  # which a lock's timeout is
            if lock.parent.lstat().st_uid == user:
                with FileLock(lock, timeout=0):
                    pass
                shutil.rmtree(lock.parent)


def check_headers(request: Request, limits: Limits) -> None:
    """What can be refused before any of the body is sent."""
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise Refusal("upload_compressed", "Send the video as it is, without a Content-Encoding.")
    _check_size(stated := int(request.headers.get("content-length", 0)), limits)
    try:
        require_room(stated)
    except DecodeError:
        raise no_room() from None


async def receive(request: Request, folder: Path, name: str | None, limits: Limits) -> tuple[Path, str]:
    """The video's file and its name. Raises Refusal and ClientDisconnect."""
    kind, options = with_parameters(request.headers.get("content-type", ""))
    form = _Form(options.get("boundary", "")) if kind == "multipart/form-data" else None
    path, size = folder / "video", 0
    try:
        with path.open("wb") as file:
            async for chunk in _paced(request, limits):
                parts = form.feed(chunk) if form else [chunk]
                size += await asyncio.to_thread(append_chunks, file, parts)
    except (DecodeError, OSError):
        raise no_room() from None
    if form and not form.is_whole:
        raise Refusal("bad_upload", "The form is cut short.")
    if not size:
        raise Refusal("unreadable_video", f"The upload is empty. {NO_VIDEO}")
    name = plain_name(name or (form and form.name) or "")
    suffix = Path(name).suffix.lower()  # helps FFmpeg to tell a raw stream, as it does on the command line
    return path.rename(path.with_suffix(suffix if suffix in VIDEO_SUFFIXES else "")), name


async def has_body(request: Request, limits: Limits) -> bool:
    async for chunk in _paced(request, limits):
        if chunk:
            return True
    return False


async def _paced(request: Request, limits: Limits) -> AsyncIterator[bytes]:
    clock, seconds = asyncio.get_running_loop().time, min(_STEP_SECONDS, limits.work_seconds)
    chunks, size, deadline = request.stream(), 0, clock() + seconds
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise Refusal(
                "upload_stalled", f"The upload has stalled: under {_STEP_BYTES >> 10} KiB in {seconds:g} s."
            ) from None
        if chunk is None:
            return
        if (size + len(chunk)) // _STEP_BYTES > size // _STEP_BYTES:
            deadline = clock() + seconds
        _check_size(size := size + len(chunk), limits)
        yield chunk


def _check_size(size: int, limits: Limits) -> None:
    if size > limits.upload_bytes:
        raise Refusal(
            "upload_too_large", f"The upload is over {limits.upload_bytes:,} bytes, the service's --max-size."
        )


class _Form:
    """Holds one file, under any field name. Starlette's own parser would spool it to a second file first."""

    def __init__(self, boundary: str) -> None:
        if not 0 < len(boundary) <= _LONGEST_BOUNDARY:
            raise Refusal(
                "bad_upload", "Content-Type states no boundary. Leave that header to whatever builds the form."
            )
        self.name: str | None = None
        self.is_whole, self._headers, self._parts = False, bytearray(), list[bytes]()
        self._parser = MultipartParser(
            boundary.encode("latin-1", "replace"),
            {
                "on_part_begin": self._headers.clear,
                "on_header_field": self._add_to_headers,
                "on_header_value": self._add_to_headers,
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._begin_file,
                "on_part_data": lambda data, start, end: self._parts.append(data[start:end]),
                "on_end": lambda: setattr(self, "is_whole", True),
            },
        )

    def feed(self, chunk: bytes) -> list[bytes]:
        """The file's bytes that are now certain."""
        self._parts = []
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise Refusal(
                "bad_upload", "The form is malformed, or its boundary is not the one in Content-Type."
            ) from None
        return self._parts

    def _add_to_headers(self, data: bytes, start: int, end: int) -> None:
        """Each line is a header's name and its value, with nothing between them. The parser limits their size."""
        self._headers += data[start:end]

    def _begin_file(self) -> None:
        found = re.search(r"(?im)^content-disposition(.*)", self._headers.decode(errors="replace"))
        _, options = with_parameters(found[1] if found else "")
        if "filename" not in options:
            raise Refusal(
                "bad_upload", f"The form's {options.get('name', '')!r:.80} is not a file. Options go in the query."
            )
        if self.name is not None:
            raise Refusal("bad_upload", "The form holds several files. Send one in each request.")
        self.name = options["filename"][-255:]
