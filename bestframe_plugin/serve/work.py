"""What a worker does for a request. It leaves the answer's body in the request's folder, however large that is."""

import base64
import errno
import logging
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from bestframe_plugin.addresses import without_secrets
from bestframe_plugin.errors import BestFrameError, HostRefused, OptionError, SetupError
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.markers import find_markers, markers_report
from bestframe_plugin.jobs.posters import by_shape, encode, find_posters
from bestframe_plugin.jobs.settings import Job, Marking, Posters, Scoring, Sprites
from bestframe_plugin.jobs.sprites import VTT_ENDING, encode_sprites
from bestframe_plugin.jobs.task import Task
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.outputs import documents, reports
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.results import Progress
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.serve import NO_ROOM, Refusal
from bestframe_plugin.serve.access import Host, is_allowed
from bestframe_plugin.serve.roots import open_under
from bestframe_plugin.video.io.http import only_where
from bestframe_plugin.video.io.inputs import Source
from bestframe_plugin.video.io.origin import Borrowed
from bestframe_plugin.video.io.spool import NoRoomError

JSON, ZIP, TEXT = "application/json", "application/zip", "text/plain"
BODY = "answer"
MOST_PICTURES = 1000

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Order:
    """What a request adds to its `Task`, whose video is the upload or the file under `root`."""

    folder: Path
    name: str  # of the video, as the client gave it
    media_type: str  # of the answer
    root: Path | None = None
    hosts: tuple[Host, ...] = ()  # with any, the name is an address


Headers = dict[str, str]


class _Answer(NamedTuple):
    report: reports.Row
    files: dict[str, bytes]
    single: str | None  # the file that answers by itself
    headers: Headers


def answer(order: Order, task: Task, on_progress: Progress) -> Headers | Refusal:
    """Every failure comes back as a refusal."""
    try:
        with _video(order, task) as video, open_video(video, task.job.scoring, on_progress) as scorer:
            made = _make(scorer, task.job, order)
        return _write(made, order)
    except Refusal as refusal:
        return refusal
    except Exception as error:
        return _refusal_for(error, order)


def _refusal_for(error: Exception, order: Order) -> Refusal:
    if _is_lack_of_room(error):
        return Refusal(503, NO_ROOM)
    if not isinstance(error, BestFrameError):
        _log.error("%s", without_secrets("".join(traceback.format_exception(error)).rstrip()))
        return Refusal(500, f"Unexpected {type(error).__name__}. The service's log has more.")
    status = 403 if isinstance(error, HostRefused) else 501 if isinstance(error, SetupError) else 422
    reason = str(error).replace(str(order.folder), "the upload")
    return Refusal(status, without_secrets(reason.replace(str(order.folder.parent), "the temporary folder")))


def _is_lack_of_room(error: BaseException) -> bool:
    if isinstance(error, NoRoomError) or (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
        return True
    return error.__cause__ is not None and _is_lack_of_room(error.__cause__)


@contextmanager
def _video(order: Order, task: Task) -> Iterator[str | Source]:
    """Borrowed, and so never cached."""
    assert isinstance(task.video, Path)  # the service reads no bucket
    if order.hosts:
        with only_where(partial(is_allowed, order.hosts)):
            yield order.name
    elif order.root:
        with closing(open_under(order.root, task.video)) as file:
            yield Source(Borrowed(task.video, file))
    else:
        yield Source(Borrowed(Path("upload", order.name), task.video))


def _make(scorer: VideoScorer, job: Job, order: Order) -> _Answer:
    if job.posters:
        return _posters(scorer, job.scoring, job.posters, order)
    if job.marking:
        return _markers(scorer, job.scoring, job.marking, order)
    assert job.sprites
    return _sprites(scorer, job.sprites, order)


def _posters(scorer: VideoScorer, scoring: Scoring, posters: Posters, order: Order) -> _Answer:
    claim = Claim(scorer.store.origin).for_job(purposes.of_posters(scoring, posters))
    shapes = [(shape, find_posters(scorer, scoring, shape)) for shape in by_shape(posters, claim.video)]
    if (count := sum(len(picks) for _, picks in shapes)) > MOST_PICTURES:
        raise OptionError(f"That makes {count:,} pictures, and {MOST_PICTURES:,} is the most.")
    rows, files = [], {}
    for shape, picks in shapes:
        for pick, image in encode(scorer.store.stills, picks, shape, claim):
            files[name := shape.destination.path(Path(), claim.video.stem, pick).name] = image
            shown = _shown(order, name, image, f"image/{shape.destination.image_format}")
            rows += [row | {"name": name, "image": shown} for row in reports.pick_rows([pick])]
    report = reports.picks_report(order.name, [picks for _, picks in shapes]) | {"picks": rows}
    headers = {f"Bestframe-{key.title()}": str(rows[0][key]) for key in ("frame", "time", "score")}
    return _Answer(report, files, _only(files), headers)


def _markers(scorer: VideoScorer, scoring: Scoring, marking: Marking, order: Order) -> _Answer:
    marked, form = find_markers(scorer, scoring, marking), FORMATS[marking.format]
    name = documents.file_name(scorer.video.path.stem, f"-markers{form.suffixes[0]}")
    text = form.render(marked.markers).encode(errors="replace")
    file = {"name": name, "file": _shown(order, name, text, f"{TEXT};charset=utf-8")}
    return _Answer(markers_report(order.name, marked, marking) | file, {name: text}, name, {})


def _sprites(scorer: VideoScorer, sprites: Sprites, order: Order) -> _Answer:
    made = encode_sprites(scorer, sprites)
    sheets = [{"name": name, "image": _shown(order, name, image, "image/jpeg")} for name, image in made.sheets.items()]
    report, files = reports.tiles_report(order.name, made.tiles) | {"sheets": sheets}, dict(made.sheets)
    if not sprites.naming:
        files[name := documents.file_name(scorer.video.path.stem, VTT_ENDING)] = made.vtt.encode()
        report |= {"name": name, "file": _shown(order, name, files[name], "text/vtt;charset=utf-8")}
    return _Answer(report, files, _only(made.sheets), {})


def _shown(order: Order, name: str, content: bytes, media_type: str) -> str:
    """A file as the JSON has it."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}" if order.media_type == JSON else name


def _only(files: dict[str, bytes]) -> str | None:
    return next(iter(files)) if len(files) == 1 else None


def _write(made: _Answer, order: Order) -> Headers:
    body, report = order.folder / BODY, reports.json_line(made.report) + "\n"
    if order.media_type == JSON:
        body.write_bytes(report.encode())
        return {}
    if order.media_type == ZIP:
        with zipfile.ZipFile(body, "w") as archive:
            for name, content in (made.files | {"report.json": report.encode()}).items():
                archive.writestr(name, content)
                archive.filelist[-1].external_attr = 0o100644 << 16  # or a web server could not read what is unpacked
        return {}
    if made.single is None:
        raise Refusal(406, f"That makes several pictures. Accept {JSON} or {ZIP}.")
    body.write_bytes(made.files[made.single])
    warnings = {"Bestframe-Warnings": quote(" ".join(made.report["warnings"]), " ,:;'()")}
    disposition = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(made.single, '')}"}
    return made.headers | disposition | (warnings if made.report["warnings"] else {})
