"""What a worker does for a request. It leaves the answer's body in the request's folder, however large that is."""

import base64
import errno
import logging
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from bestframe_plugin.addresses import public_name, without_secrets
from bestframe_plugin.errors import BestFrameError, DecodeError, HostRefused, NoMatchError, SetupError, traceback_of
from bestframe_plugin.jobs.declarations import Job
from bestframe_plugin.jobs.run import run
from bestframe_plugin.jobs.task import Task
from bestframe_plugin.jobs.video import Done
from bestframe_plugin.outputs import objects, reports
from bestframe_plugin.outputs.sinks import Memory
from bestframe_plugin.results import Progress
from bestframe_plugin.serve import Refusal, no_room
from bestframe_plugin.serve.access import Host, is_allowed
from bestframe_plugin.serve.roots import open_under
from bestframe_plugin.video.io.http import only_where
from bestframe_plugin.video.io.inputs import Source
from bestframe_plugin.video.io.origin import Borrowed
from bestframe_plugin.video.io.spool import NoRoomError

JSON = "application/json"
ZIP = "application/zip"
BODY = "answer"
MOST_FILES = 1000
_CODES = {
    HostRefused: "forbidden",
    SetupError: "not_installed",
    DecodeError: "unreadable_video",
    NoMatchError: "no_match",
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Order:
    """What a request adds to its `Task`, whose video is the upload or the file under `root`."""

    folder: Path
    name: str  # of the video, as the client gave it
    media_type: str  # of the answer
    is_bundle: bool = False
    request_id: str = ""
    root: Path | None = None
    hosts: tuple[Host, ...] = ()  # with any, the name is an address


Headers = dict[str, str]


def answer(order: Order, task: Task[Job], on_progress: Progress) -> Headers | Refusal:
    """Every failure comes back as a refusal."""
    memory = Memory(most_files=MOST_FILES)
    try:
        with _video(order, Path(task.name)) as video:
            done = run(task.job, video, memory, on_progress)
        return _write(done, memory.files, order)
    except Refusal as refusal:
        return refusal
    except Exception as error:
        return _refusal_for(error, order)


def _refusal_for(error: Exception, order: Order) -> Refusal:
    if _is_lack_of_room(error):
        return no_room()
    if not isinstance(error, BestFrameError):
        _log.error("id=%s %s", order.request_id, traceback_of(error))
        return Refusal("internal_error", f"Unexpected {type(error).__name__}. The service's log has more.")
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), "does_not_fit")
    reason = str(error).replace(str(order.folder), "the upload")
    return Refusal(code, without_secrets(reason.replace(str(order.folder.parent), "the temporary folder")))


def _is_lack_of_room(error: BaseException) -> bool:
    if isinstance(error, NoRoomError) or (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return True
    return error.__cause__ is not None and _is_lack_of_room(error.__cause__)


@contextmanager
def _video(order: Order, path: Path) -> Iterator[str | Source]:
    """Borrowed, and so never cached."""
    if order.hosts:
        with only_where(partial(is_allowed, order.hosts)):
            yield order.name
    elif order.root:
        with closing(open_under(order.root, path)) as file:
            yield Source(Borrowed(path, file))
    else:
        yield Source(Borrowed(Path("upload", order.name), path))


def _write(done: Done, files: dict[str, bytes], order: Order) -> Headers:
    body = order.folder / BODY
    report = _report(done, files, order)
    if order.is_bundle:
        parts = {command: _report(other, files, order) for command, other in done.also.items()}
        report = {"video": report["video"], "pick": report} | parts
    text = (reports.json_line(report) + "\n").encode()
    if order.media_type == JSON:
        body.write_bytes(text)
        return {}
    if order.media_type == ZIP:
        with zipfile.ZipFile(body, "w") as archive:
            for name, content in (files | {"report.json": text}).items():
                archive.writestr(Path(name).as_posix(), content)
                archive.filelist[-1].external_attr = 0o100644 << 16  # or a web server could not read what is unpacked
        return {}
    name, *others = done.report.get("sheets") or files
    if others:
        raise Refusal("not_acceptable", f"That makes several files. Accept {JSON} or {ZIP}.")
    body.write_bytes(files[name])
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(Path(name).as_posix(), '')}"}
    for pick in report.get("picks", [])[:1]:
        headers |= {f"Bestframe-{key.title()}": str(pick[key]) for key in ("frame", "time", "score")}
    if done.warnings:
        headers["Bestframe-Warnings"] = quote(" ".join(done.warnings), " ,:;'()")
    return headers


def _report(done: Done, files: dict[str, bytes], order: Order) -> reports.Row:
    """The command's JSON, with each file's name and content in place of its path."""

    def with_content(row: reports.Row, key: str) -> reports.Row:
        rest = {other: value for other, value in row.items() if other not in (key, "removed")}
        if row.get(key) not in files:  # as for Jellyfin's folder of sprites
            return rest
        name = Path(row[key]).as_posix()
        if order.media_type != JSON:
            return rest | {"name": name, key: name}
        kind = "text/plain; charset=utf-8" if "markers" in done.report else objects.content_type(Path(name))
        data = base64.b64encode(files[row[key]]).decode()
        return rest | {"name": name, key: f"data:{kind.replace(' ', '')};base64,{data}"}

    report: reports.Row = with_content(done.report, "file") | {"video": public_name(order.name)}
    if "picks" in report:
        report["picks"] = [with_content(pick, "image") for pick in report["picks"]]
        for pick in (pick for pick in report["picks"] if "alternates" in pick):
            pick["alternates"] = [with_content(one, "image") for one in pick["alternates"]]
    if "sheets" in report:
        report["sheets"] = [with_content({"image": name}, "image") for name in report["sheets"]]
    if "markers" in report and "file" not in report:  # one for each person
        report["files"] = [with_content({"file": str(path)}, "file") for path in done.files]
    return report
