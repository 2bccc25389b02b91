"""What the page can ask of the server."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from bestframe_plugin.errors import OptionError, one_line
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.outputs.presets import PRESETS, StyleName
from bestframe_plugin.results import Box
from bestframe_plugin.review.calls import Call, Routes, explain_on_page
from bestframe_plugin.review.choices import Change, CropChange
from bestframe_plugin.review.crops import SHAPES, parse_crop, parse_place
from bestframe_plugin.review.exports import FORMAT_NAMES, Exports, Saved
from bestframe_plugin.review.finishing import Finishing, shape_of
from bestframe_plugin.review.frames import as_jpeg
from bestframe_plugin.review.session import Session, View
from bestframe_plugin.review.video import Json, OpenVideo

_PAGE = Path(__file__).with_name("page")
_FILES = {"index.html": "text/html", "style.css": "text/css"}
_FILES |= {script.name: "text/javascript" for script in _PAGE.glob("*.js")}


def _change(sent: object) -> Change | CropChange:
    match sent:
        case {"id": str(name), "frame": int(frame)} if 0 <= frame < 1 << 31:
            match sent:
                case {"shape": str(shape), "box": box} if shape in SHAPES:
                    with suppress(ValueError):
                        return CropChange(name, parse_place(sent), None if box is None else parse_crop(sent))
                case {"rating": None | 1 | 2 | 3 as rating}:
                    return Change(name, int(frame), rating)
    raise HTTPException(
        400, "A change has an id, a frame, and a rating of 1, 2, 3 or null or else a shape and a box that fits."
    )


def _shape(call: Call) -> str:
    shape = call.query.get("shape", "")
    if shape not in ("", *SHAPES):
        raise HTTPException(400, "There is no such shape.")
    return shape


def _placed_box(call: Call, shape: str, size: list[int]) -> Box | None:
    match call.json() if call.body else None:
        case {"box": list(box)}:
            try:
                return parse_crop({"shape": shape, "box": box, "size": size}).box
            except ValueError as error:
                raise HTTPException(400, "The box does not fit the frame and the shape.") from error
    return None


def _jpeg(content: bytes | None, headers: dict[str, str] | None = None) -> Response:
    if not content:
        raise HTTPException(404, "There is no such picture.")
    return Response(content, headers=headers, media_type="image/jpeg")


def page_routes(session: Session, key: str, folder: Path | None, source: Path, fixed: Mapping[str, Any]) -> list[Route]:
    """`fixed` are options of every poster: the font and the logo."""
    routes = Routes(session)
    choices = session.choices
    exports = Exports(choices, folder, source, is_shoot=len(session.videos) > 1)

    def opened(call: Call, video_id: str, frame: int = 0) -> OpenVideo:
        video = session.open(View(video_id, call.person), call.is_awaited)
        if frame >= video.info.frame_count:
            raise HTTPException(404, f"The video has only {video.info.frame_count} frames.")
        return video

    def finishing(call: Call) -> Finishing:
        return Finishing.of(_shape(call), call.json() if call.body else {}, fixed)

    def choices_of(video_ids: Sequence[str]) -> dict[str, Json]:
        """Each one's ratings and crops. Timecodes are known only of those that are open."""
        paths, found = [session.videos[video_id] for video_id in video_ids], {}
        for video_id, rated, crops in zip(video_ids, choices.of_each(paths), choices.crops_of_each(paths), strict=True):
            video = session.if_open_for_anyone(video_id) if rated else None
            ratings = [
                (frame, rating, video.info.timecode_of(frame) if video else None)
                for frame, rating in rated.items()
                if not video or frame < video.info.frame_count
            ]
            found[video_id] = {"ratings": ratings, "crops": [(*place, *crop) for place, crop in crops.items()]}
        return found

    def label(video: Path) -> str:
        whole, base = video.resolve().parent / video.name, choices.path.parent
        return one_line(str(whole.relative_to(base) if whole.is_relative_to(base) else whole.name))

    def told(saved: Saved) -> Json:
        return {
            "files": list(map(str, saved.files)),
            "removed": list(map(str, saved.removed)),
            "left": list(map(explain_on_page, saved.left)),
            "failures": [f"{label(video)}: {explain_on_page(error)}" for video, error in saved.failures.items()],
            "hint": saved.hint,
        }

    @routes.add("/session")
    def settings(_: Call) -> Json:
        return {
            "videos": [{"id": video_id, "name": label(video)} for video_id, video in session.videos.items()],
            "isBlind": session.blind,
            "rater": choices.rater,
            "key": key,
            "formats": [(form, FORMAT_NAMES.get(form, form)) for form in dict.fromkeys([*FORMAT_NAMES, *FORMATS])],
            "shapes": list(SHAPES),
            "presets": [{"name": name, "shape": shape_of(name)} for name in PRESETS],
            "titleStyles": get_args(StyleName),
            "hasFaces": session.scoring.faces,
        }

    @routes.add("/first-unrated")
    def first_unrated(_: Call) -> str | None:
        return session.first_unrated()

    @routes.add("/finished")
    def finished(_: Call) -> list[str]:
        return session.finished()

    @routes.add("/progress")
    def progress(_: Call) -> tuple[str, int, int]:
        return session.progress

    @routes.add("/videos/{video_id}")
    def overview(call: Call, video_id: str) -> Json:
        return opened(call, video_id).overview | {"choices": choices_of([video_id])}

    @routes.add("/videos/{video_id}/frames/{frame:int}.jpg")
    def picture(call: Call, video_id: str, frame: int) -> Response:
        video = opened(call, video_id, frame)
        slack = call.number("slack") or 0
        width = max(call.number("width") or 1920, 16)
        frame = video.frames.nearest_quick(frame, slack)
        pixels = video.frames.picture(frame, width, steps_on=not slack)
        return _jpeg(as_jpeg(pixels), {"X-Frame": str(frame), "X-Timecode": video.info.timecode_of(frame)})

    @routes.add("/videos/{video_id}/thumbnails/{frame:int}.jpg")
    def thumbnail(call: Call, video_id: str, frame: int) -> Response:
        video = opened(call, video_id, frame)
        ready = None if "large" in call.query else video.thumbnails.get((frame, call.number("face")))
        return _jpeg(ready or as_jpeg(video.frames.picture(frame, 560)))

    @routes.add("/videos/{video_id}/frames/{frame:int}")
    def details(call: Call, video_id: str, frame: int) -> Json:
        opened(call, video_id, frame)
        return session.run(View(video_id, call.person), lambda video: video.details(frame), call.is_awaited)

    @routes.add("/videos/{video_id}/alternates/{frame:int}")
    def alternates(call: Call, video_id: str, frame: int) -> list[Json]:
        opened(call, video_id, frame)
        return session.run(View(video_id, call.person), lambda video: video.alternates(frame), call.is_awaited)

    @routes.add("/videos/{video_id}/curve/{part:int}")
    def curve(call: Call, video_id: str, part: int) -> Json:
        return session.run(View(video_id, call.person), lambda video: video.curve(part), call.is_awaited)

    @routes.add("/videos/{video_id}/choices", "PATCH")
    def choose(call: Call, video_id: str) -> Json:
        """Takes a list of changes, and answers with all the video's choices. It never waits for the analysis."""
        sent = call.json()
        changes = list(map(_change, sent if isinstance(sent, list) else [None]))
        video = session.if_open_for_anyone(video_id)
        if video and any(change.frame >= video.info.frame_count for change in changes):
            raise OptionError(f"The video has only {video.info.frame_count} frames now.")
        choices.apply(session.videos[video_id], changes)
        return choices_of([video_id])

    @routes.add("/videos/{video_id}/save/posters", "POST")
    def save_posters(call: Call, video_id: str) -> Json:
        view = View(video_id, call.person)
        wanted = finishing(call)
        return told(session.run(view, lambda video: exports.posters(video.scorer, wanted, call.person)))

    @routes.add("/videos/{video_id}/posters/{frame:int}.jpg", "POST")
    def poster(call: Call, video_id: str, frame: int) -> Response:
        """It saves nothing. The body is that of a save, with any crop that has been placed."""
        info = opened(call, video_id, frame).info
        wanted = finishing(call)
        box = _placed_box(call, wanted.shape, [info.width, info.height])
        view = View(video_id, call.person)
        jpeg, warnings = session.run(view, lambda v: exports.preview(v.scorer, frame, wanted, box), call.is_awaited)
        return _jpeg(jpeg, {"X-Warnings": json.dumps(warnings)})

    @routes.add("/videos/{video_id}/save/{form}", "POST")
    def save_markers(call: Call, video_id: str, form: str) -> Json:
        if form not in FORMATS:
            raise HTTPException(400, "There is no such marker format.")
        return told(session.run(View(video_id, call.person), lambda video: exports.markers(video.scorer, form)))

    @routes.add("/choices")
    def all_choices(_: Call) -> Json:
        return choices_of(list(session.videos))

    @routes.add("/people")
    def people(_: Call) -> Json:
        return session.people.state()

    @routes.add("/face.jpg")
    def face(call: Call) -> Response:
        return _jpeg(session.people.faces.get(call.person))

    @routes.add("/grid")
    def grid(call: Call) -> Json:
        return session.grid.state(call.person, "refresh" in call.query)

    @routes.add("/grid/{video_id}/{frame:int}.jpg")
    def tile(call: Call, video_id: str, frame: int) -> Response:
        return _jpeg(session.grid.picture(call.person, video_id, frame))

    @routes.add("/grid/save/posters", "POST")
    def save_all_posters(call: Call) -> Json:
        scoring = session.people.scoring_for(call.person)
        return told(exports.all_posters(list(session.videos.values()), scoring, finishing(call), call.person))

    @routes.add("/")
    @routes.add("/{name}")  # the first route that matches is taken, so this one stays last
    def page(_: Call, name: str = "index.html") -> Response:
        if name not in _FILES:
            raise HTTPException(404)
        return Response((_PAGE / name).read_bytes(), media_type=_FILES[name])

    return routes.all
