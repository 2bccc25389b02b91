"""What the page can ask of the server."""

import re
import selectors
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, g, jsonify, request, send_from_directory
from werkzeug.exceptions import BadRequest

from bestframe_plugin.errors import OccupiedError, OptionError, OutputError, RatingsError, explain, one_line
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.review.choices import Change, CropChange
from bestframe_plugin.review.crops import SHAPES, parse_crop, parse_place
from bestframe_plugin.review.exports import FORMAT_NAMES, Exports, Saved
from bestframe_plugin.review.frames import as_jpeg
from bestframe_plugin.review.session import Session, View
from bestframe_plugin.review.video import Json, OpenVideo

_PAGE = Path(__file__).with_name("page")
_FILES = {"index.html": "text/html", "style.css": "text/css"}
_FILES |= {script.name: "text/javascript" for script in _PAGE.glob("*.js")}
_OPTION_ADVICE = re.compile(r"(?<=\.) [A-Z][^./\\]* --?[a-z][^./\\]*\.$")  # a last sentence that names an option


def explain_on_page(error: Exception) -> str:
    """With advice that can be followed here, in place of other commands' options."""
    text = explain(error)
    if isinstance(error, OccupiedError):
        text = f"{error.path} {error.why}, so it is left alone. Rename or move it, then save again."
    elif isinstance(error, OutputError) and request.method == "POST":
        text = _OPTION_ADVICE.sub(" Mend that and save again, or start the review with --out FOLDER.", text)
    elif isinstance(error, RatingsError):
        text = _OPTION_ADVICE.sub(" Mend it.", text)
    return one_line(text)


def _change(sent: object) -> Change | CropChange:
    match sent:
        case {"id": str(name), "frame": int(frame)} if 0 <= frame < 1 << 31:
            match sent:
                case {"shape": str(shape), "box": box} if shape in SHAPES:
                    with suppress(ValueError):
                        return CropChange(name, parse_place(sent), None if box is None else parse_crop(sent))
                case {"rating": None | 1 | 2 | 3 as rating}:
                    return Change(name, int(frame), rating)
    raise BadRequest(
        "A change has an id, a frame, and a rating of 1, 2, 3 or null or else a shape and a box that fits."
    )


def _is_awaited() -> Callable[[], bool]:
    """Tells any thread whether the page still waits for this request. A browser hangs up on one that it has aborted."""
    connection: socket.socket = request.environ["werkzeug.socket"]

    def is_awaited() -> bool:
        with suppress(OSError), selectors.DefaultSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            return not selector.select(0) or bool(connection.recv(1, socket.MSG_PEEK))
        return False

    return is_awaited


def _shape() -> str:
    return shape if (shape := request.args.get("shape", "")) in ("", *SHAPES) else abort(400)


def page_routes(session: Session, key: str, folder: Path | None, source: Path) -> Blueprint:
    routes, choices = Blueprint("review", __name__), session.choices
    exports = Exports(choices, folder, source, is_shoot=len(session.videos) > 1)

    @routes.url_value_preprocessor
    def take_person(_: str | None, values: dict[str, Any] | None) -> None:
        g.person_id = (values or {}).pop("person", None)

    @routes.before_request
    def check_video_and_person() -> None:
        if (video_id := (request.view_args or {}).get("video_id")) and video_id not in session.videos:
            abort(404, "This video is no longer among those under review.")
        g.person = session.people.number_of(g.person_id) if g.person_id else 0

    def opened(video_id: str, frame: int = 0) -> OpenVideo:
        video = session.open(View(video_id, g.person), _is_awaited())
        return video if frame < video.info.frame_count else abort(404)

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

    def told(saved: Saved) -> Response:
        return jsonify(
            files=list(map(str, saved.files)),
            removed=list(map(str, saved.removed)),
            left=list(map(explain_on_page, saved.left)),
            failures=[f"{label(video)}: {explain_on_page(error)}" for video, error in saved.failures.items()],
            hint=saved.hint,
        )

    @routes.get("/")
    @routes.get("/<name>")
    def page(name: str = "index.html") -> Response:
        return send_from_directory(_PAGE, name, mimetype=_FILES[name]) if name in _FILES else abort(404)

    @routes.get("/session")
    def settings() -> Response:
        videos = [{"id": video_id, "name": label(video)} for video_id, video in session.videos.items()]
        formats = [(form, FORMAT_NAMES.get(form, form)) for form in dict.fromkeys([*FORMAT_NAMES, *FORMATS])]
        offered = {"formats": formats, "shapes": list(SHAPES), "hasFaces": session.scoring.faces}
        return jsonify(videos=videos, isBlind=session.blind, rater=choices.rater, key=key, **offered)

    @routes.get("/first-unrated")
    def first_unrated() -> Response:
        return jsonify(session.first_unrated())

    @routes.get("/finished")
    def finished() -> Response:
        return jsonify(session.finished())

    @routes.get("/progress")
    def progress() -> Response:
        return jsonify(session.progress)

    @routes.get("/videos/<video_id>")
    def overview(video_id: str) -> Response:
        video = opened(video_id)
        return jsonify(video.overview | {"choices": choices_of([video_id])})

    @routes.get("/videos/<video_id>/frames/<int:frame>.jpg")
    def picture(video_id: str, frame: int) -> Response:
        video, slack = opened(video_id, frame), request.args.get("slack", 0, int)
        frame = video.frames.nearest_quick(frame, slack)
        pixels = video.frames.picture(frame, max(request.args.get("width", 1920, int), 16), steps_on=not slack)
        headers = {"X-Frame": str(frame), "X-Timecode": video.info.timecode_of(frame)}
        return Response(as_jpeg(pixels), mimetype="image/jpeg", headers=headers)

    @routes.get("/videos/<video_id>/thumbnails/<int:frame>.jpg")
    def thumbnail(video_id: str, frame: int) -> Response:
        video, face = opened(video_id, frame), request.args.get("face", type=int)
        ready = None if "large" in request.args else video.thumbnails.get((frame, face))
        return Response(ready or as_jpeg(video.frames.picture(frame, 560)), mimetype="image/jpeg")

    @routes.get("/videos/<video_id>/frames/<int:frame>")
    def details(video_id: str, frame: int) -> Response:
        opened(video_id, frame)
        return jsonify(session.run(View(video_id, g.person), lambda video: video.details(frame), _is_awaited()))

    @routes.get("/videos/<video_id>/curve/<int:part>")
    def curve(video_id: str, part: int) -> Response:
        return jsonify(session.run(View(video_id, g.person), lambda video: video.curve(part), _is_awaited()))

    @routes.patch("/videos/<video_id>/choices")
    def choose(video_id: str) -> Response:
        """Takes a list of changes, and answers with all the video's choices. It never waits for the analysis."""
        sent, video = request.get_json(), session.if_open_for_anyone(video_id)
        changes = list(map(_change, sent if isinstance(sent, list) else [None]))
        if video and any(change.frame >= video.info.frame_count for change in changes):
            raise OptionError(f"The video has only {video.info.frame_count} frames now.")
        choices.apply(session.videos[video_id], changes)
        return jsonify(choices_of([video_id]))

    @routes.post("/videos/<video_id>/save/<what>")
    def export(video_id: str, what: str) -> Response:
        view = View(video_id, g.person)
        if what in FORMATS:
            return told(session.run(view, lambda video: exports.markers(video.scorer, what)))
        shape = _shape() if what == "posters" else abort(400)
        return told(session.run(view, lambda video: exports.posters(video.scorer, shape, view.person)))

    @routes.get("/choices")
    def all_choices() -> Response:
        return jsonify(choices_of(list(session.videos)))

    @routes.get("/people")
    def people() -> Response:
        return jsonify(session.people.state())

    @routes.get("/face.jpg")
    def face() -> Response:
        return Response(session.people.faces.get(g.person) or abort(404), mimetype="image/jpeg")

    @routes.get("/grid")
    def grid() -> Response:
        return jsonify(session.grid.state(g.person, "refresh" in request.args))

    @routes.get("/grid/<video_id>/<int:frame>.jpg")
    def tile(video_id: str, frame: int) -> Response:
        return Response(session.grid.picture(g.person, video_id, frame) or abort(404), mimetype="image/jpeg")

    @routes.post("/grid/save/posters")
    def export_all() -> Response:
        scoring = session.people.scoring_for(g.person)
        return told(exports.all_posters(list(session.videos.values()), scoring, _shape(), g.person))

    return routes
