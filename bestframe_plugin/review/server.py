"""The page's server. It listens on loopback, answers only under this run's token, and knows videos only by id."""

import hmac
import logging
import re
import secrets
from fractions import Fraction
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, jsonify, redirect, request, send_from_directory
from werkzeug.exceptions import BadRequest, HTTPException
from werkzeug.serving import make_server

from bestframe_plugin.errors import (
    BestFrameError,
    OccupiedError,
    OptionError,
    OutputError,
    RatingsError,
    explain,
    one_line,
)
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.review.address import Address
from bestframe_plugin.review.choices import Change
from bestframe_plugin.review.exports import export_markers, export_posters
from bestframe_plugin.review.frames import as_jpeg
from bestframe_plugin.review.session import Session
from bestframe_plugin.review.video import OpenVideo

_PAGE = Path(__file__).with_name("page")
_FILES = {"index.html": "text/html", "style.css": "text/css"}
_FILES |= {script.name: "text/javascript" for script in _PAGE.glob("*.js")}
_SHAPES = {"": None, "16:9": Fraction(16, 9), "1:1": Fraction(1), "9:16": Fraction(9, 16)}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # no frame of a private video stays in the browser's cache
}
_MOST_REQUEST_BYTES = 100_000  # the page sends at most 500 changes at a time
_OPTION_ADVICE = re.compile(r"(?<=\.) [A-Z][^./\\]* --?[a-z][^./\\]*\.$")  # a last sentence that names an option


class ReviewServer:
    def __init__(self, session: Session, address: Address, folder: Path | None) -> None:
        self._token, self._port, self._tickets = address.token, address.port, [secrets.token_urlsafe(24)]
        app = Flask(__name__, static_folder=None)
        app.config["MAX_CONTENT_LENGTH"] = _MOST_REQUEST_BYTES
        app.add_url_rule("/nonce", "nonce", lambda: jsonify(address.nonce))
        app.before_request(self._guard)
        app.after_request(_with_headers)
        app.register_error_handler(Exception, _as_json)
        app.register_blueprint(_routes(session, address.key, folder), url_prefix=f"/{self._token}")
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
            abort(403, "Open the address that `bestframe review` printed.")
        return None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _as_json(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        return jsonify(error=error.description), error.code or 500
    return jsonify(error=one_line(_explain_on_page(error))), 422 if isinstance(error, BestFrameError) else 500


def _explain_on_page(error: Exception) -> str:
    """With advice that can be followed here, in place of other commands' options."""
    if isinstance(error, OccupiedError):
        return f"{error.path} {error.why}, so it is left alone. Rename or move it, then save again."
    if isinstance(error, OutputError) and request.endpoint == "review.export":
        return _OPTION_ADVICE.sub(" Mend that and save again, or start the review with --out FOLDER.", str(error))
    return _OPTION_ADVICE.sub(" Mend it.", str(error)) if isinstance(error, RatingsError) else explain(error)


def _change(sent: object) -> Change:
    match sent:
        case {"id": str(name), "frame": int(frame), "rating": None | 1 | 2 | 3 as rating} if 0 <= frame < 1 << 31:
            return Change(name, int(frame), rating)
    raise BadRequest("A change has an id, a frame and a rating of 1, 2, 3 or null.")


def _routes(session: Session, key: str, folder: Path | None) -> Blueprint:
    routes, choices = Blueprint("review", __name__), session.choices

    @routes.before_request
    def check_video() -> None:
        if (video_id := (request.view_args or {}).get("video_id")) and video_id not in session.videos:
            abort(404, "This video is no longer among those under review.")

    def opened(video_id: str, frame: int = 0) -> OpenVideo:
        video = session.open(video_id)
        return video if frame < video.info.frame_count else abort(404)

    def choices_of(video_id: str, video: OpenVideo | None) -> list[tuple[int, float, str | None]]:
        return [
            (frame, rating, video.info.timecode_of(frame) if video else None)
            for frame, rating in choices.of(session.videos[video_id]).items()
            if not video or frame < video.info.frame_count
        ]

    def label(video: Path) -> str:
        whole, base = video.resolve().parent / video.name, choices.path.parent
        return one_line(str(whole.relative_to(base) if whole.is_relative_to(base) else whole.name))

    @routes.get("/")
    @routes.get("/<name>")
    def page(name: str = "index.html") -> Response:
        return send_from_directory(_PAGE, name, mimetype=_FILES[name]) if name in _FILES else abort(404)

    @routes.get("/session")
    def settings() -> Response:
        videos = [{"id": video_id, "name": label(video)} for video_id, video in session.videos.items()]
        offered = {"formats": list(FORMATS), "shapes": list(_SHAPES)}
        return jsonify(videos=videos, isBlind=session.blind, rater=choices.rater, key=key, **offered)

    @routes.get("/first-unrated")
    def first_unrated() -> Response:
        return jsonify(session.first_unrated())

    @routes.get("/progress")
    def progress() -> Response:
        return jsonify(session.progress)

    @routes.get("/videos/<video_id>")
    def overview(video_id: str) -> Response:
        video = opened(video_id)
        return jsonify(video.overview | {"choices": choices_of(video_id, video)})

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
        return jsonify(session.run(video_id, lambda video: video.details(frame)))

    @routes.get("/videos/<video_id>/curve/<int:part>")
    def curve(video_id: str, part: int) -> Response:
        return jsonify(session.run(video_id, lambda video: video.curve(part)))

    @routes.patch("/videos/<video_id>/choices")
    def choose(video_id: str) -> Response:
        """Takes a list of changes, and answers with all the video's choices. It never waits for the analysis."""
        sent, video = request.get_json(), session.if_open(video_id)
        changes = list(map(_change, sent if isinstance(sent, list) else [None]))
        if video and any(change.frame >= video.info.frame_count for change in changes):
            raise OptionError(f"The video has only {video.info.frame_count} frames now.")
        choices.apply(session.videos[video_id], changes)
        return jsonify(choices_of(video_id, video))

    @routes.post("/videos/<video_id>/save/<what>")
    def export(video_id: str, what: str) -> Response:
        if what in FORMATS:
            return jsonify(session.run(video_id, lambda video: export_markers(video.scorer, choices, what, folder)))
        if what != "posters" or (name := request.args.get("shape", "")) not in _SHAPES:
            abort(400)
        shape = _SHAPES[name]
        return jsonify(session.run(video_id, lambda video: export_posters(video.scorer, choices, shape, folder)))

    return routes
