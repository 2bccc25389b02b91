"""One video while it is being reviewed: its candidates, its curve, any frame's verdict, and saving what was kept."""

from collections.abc import Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from bestframe_plugin import times
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.markers import Marked, save_markers
from bestframe_plugin.jobs.posters import Series, save_series
from bestframe_plugin.jobs.settings import Marking, Posters, Scoring
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.outputs import documents
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.outputs.markers.base import Marker, Markers, timeline_for
from bestframe_plugin.outputs.naming import Destination
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.search.marking import candidates, ranked
from bestframe_plugin.pipeline.modes import score_frames
from bestframe_plugin.results import Array, Flaw, FrameScores, Pick, Picks, Progress
from bestframe_plugin.review.frames import Frames, as_jpeg
from bestframe_plugin.search import sampling
from bestframe_plugin.video.borders import Window
from bestframe_plugin.video.picture import fit, to_width

RATED_FRAMES = 19  # as in Ren et al.
_STRIP_FRAMES, _STRIP_SIDE, _CARD_SIDE, _FACE_SIDE = 24, 200, 560, 160
_CURVE_FRAMES, _CURVE_PART = 900, 45  # every frame of a clip up to this long is scored, a part at a time
_MOST_FACES = 4
_FACE_REACH = 0.8  # face widths to each side

Json = dict[str, Any]


class Sitting:
    """For one thread only, except `frames` and `thumbnails`. When `blind`, it scores nothing."""

    def __init__(self, video: Path, scoring: Scoring, count: int, blind: bool, on_progress: Progress) -> None:
        with ExitStack() as stack:
            self._analysis = stack.enter_context(open_video(video, scoring, on_progress))
            self.info, self._mode = self._analysis.video.info, scoring.mode
            self.frames = Frames(video, self._analysis.video.index)
            stack.callback(self.frames.close)
            self.thumbnails: dict[tuple[int, int | None], bytes] = {}
            self.overview = self._look_over(times.frames_in(scoring.ranges, self.info), count, blind)
            self.close = stack.pop_all().close

    def verdict(self, number: int) -> Json:
        scored = self._scores(np.array([number]))
        flaw = Flaw(scored.flaw[0])
        faults = [flaw.name.lower()] if flaw != Flaw.NONE else ["eyes shut"] if scored.blink[0] else []
        facts = {"score": float(scored.score[0]), "reasons": scored.reasons[0], "faults": faults}
        return facts | {"frame": number, "timecode": self.info.timecode_of(number), "faces": self._faces(number)}

    def curve(self, part: int) -> Json:
        """Part 0 is the survey. A short clip's other frames follow."""
        is_short = self.info.frame_count <= _CURVE_FRAMES
        frames = np.arange(self.info.frame_count)[(part - 1) * _CURVE_PART : part * _CURVE_PART] if part else None
        scored = (
            self._analysis.scout(self._analysis.survey_grid, np.arange(0)) if frames is None else self._scores(frames)
        )
        points = np.column_stack([scored.frame_index, scored.score.round(3)]).tolist()
        return {"points": points, "more": is_short and part * _CURVE_PART < self.info.frame_count}

    def save(self, kept: Sequence[int], what: str, shape: Fraction | None, folder: Path | None) -> Json:
        """Under names that `pick` and `markers` do not use, so that no later run replaces a person's choice."""
        if not kept:
            raise OptionError("Keep a frame first.")
        info, scored = self.info, self._scores(np.array(sorted(kept)))
        rows = zip(scored.frame_index.tolist(), scored.score.tolist(), scored.reasons, strict=True)
        chosen = ranked([Pick(0, n, info.time_of(n), info.timecode_of(n), score, why) for n, score, why in rows])
        picks = Picks(info, self._analysis.engine.model.name, chosen, ())
        if what == "posters":
            ending = f"-{shape.numerator}x{shape.denominator}" if shape else ""
            posters = Posters(Destination(folder, f"{{stem}}-kept-{{frame}}{ending}.jpg", "jpeg"))
            return {
                "files": list(
                    map(str, save_series(self._analysis, Series(picks, shape), posters, Claim(info.path)).images)
                )
            }
        markers = Markers.place(info, timeline_for(info, None, None, None), list(map(Marker, chosen)))
        path = documents.default_path(Claim(info.path), folder, f"-kept{FORMATS[what].suffixes[0]}")
        save_markers(Claim(info.path), Marked(picks, markers), Marking(what), path)
        return {"files": [str(path)], "hint": FORMATS[what].hint_for(markers.timeline)}

    def _look_over(self, allowed: Array, count: int, blind: bool) -> Json:
        info, size = self.info, (self.info.width, self.info.height)
        warnings: Sequence[str] = ()
        if blind:
            cards: list[Json] = [
                {"frame": n, "timecode": info.timecode_of(n)} for n in sampling.spread(allowed, RATED_FRAMES).tolist()
            ]
        else:
            picks = candidates(self._analysis, count, self._mode, allowed)
            cards, warnings = [self.verdict(p.frame_index) | {"rank": p.rank} for p in picks], picks.warnings
        slack = info.frame_count // (2 * _STRIP_FRAMES)
        strip = [
            self.frames.nearest_quick(n, slack)
            for n in sampling.spread(np.arange(info.frame_count), _STRIP_FRAMES).tolist()
        ]
        faces = {card["frame"]: card.get("faces", []) for card in cards}
        for done, picture in enumerate(self._analysis.video.read({*strip, *faces}), 1):
            number = picture.frame_index
            self.thumbnails[number, None] = as_jpeg(
                picture.still(fit(size, _CARD_SIDE if number in faces else _STRIP_SIDE)[0])
            )
            for place, box in enumerate(faces.get(number, [])):
                self.thumbnails[number, place] = as_jpeg(_close_up(picture.still(), box))
            self._analysis.on_progress("Drawing", done, len({*strip, *faces}))
        facts = {"frames": info.frame_count, "rate": float(info.rate), "width": info.width, "height": info.height}
        return facts | {"seconds": float(info.duration_seconds), "cards": cards, "strip": strip, "warnings": warnings}

    def _scores(self, frames: Array) -> FrameScores:
        return score_frames(self._analysis, frames, self._mode).frames

    def _faces(self, number: int) -> list[list[float]]:
        """A square around each, as left, top, right and bottom in shares of the whole frame."""
        features, size = self._analysis.features(number), np.array([self.info.width, self.info.height])
        window = Window(*features.glance["window"].tolist())
        inner, boxes = size * (window.width, window.height), []
        for face in features.faces[:_MOST_FACES]:
            reach = min(_FACE_REACH * float(face["size"]) * np.sqrt(inner.prod()), size.min() / 2)
            centre = (size * (window.left, window.top) + inner * face["centre"]).clip(reach, size - reach)
            boxes.append([*((centre - reach) / size).tolist(), *((centre + reach) / size).tolist()])
        return boxes


def _close_up(pixels: Array, box: Sequence[float]) -> Array:
    cut = np.ascontiguousarray(Window(*box).cut(pixels))
    return to_width(cut, min(cut.shape[1], _FACE_SIDE))
