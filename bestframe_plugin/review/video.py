"""One open video as the page shows it: its cards, its filmstrip, its score curve and any frame's details."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.errors import DecodeError, NoMatchError
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.results import Flaw, Progress
from bestframe_plugin.review.analysis import Scorer, open_scorer
from bestframe_plugin.review.crops import SHAPES
from bestframe_plugin.review.frames import Frames, as_jpeg
from bestframe_plugin.search import sampling
from bestframe_plugin.video.pictures.borders import Window
from bestframe_plugin.video.pictures.picture import fit, to_width

RATED_FRAMES = 19  # as in Ren et al.
_STRIP_FRAMES, _STRIP_SIDE, _CARD_SIDE, _FACE_SIDE = 24, 200, 560, 160
_CURVE_FRAMES, _CURVE_PART = 900, 45  # every frame of a clip up to this long is scored, a part at a time
_MOST_FACES, _MOST_ALTERNATES = 4, 3
_FACE_REACH = 0.8  # face widths to each side

Json = dict[str, Any]


def frames_to_rate(scorer: Scorer) -> list[int]:
    return list(map(int, sampling.spread(scorer.allowed_frames, RATED_FRAMES)))


def tile_of(scorer: Scorer, number: int) -> tuple[Json, bytes]:
    """A frame as the grid of all videos shows it, and its picture. Raises DecodeError."""
    info = scorer.video.info
    if number >= info.frame_count:
        raise DecodeError(f"The video has only {info.frame_count} frames now.")
    facts = _frame_facts(scorer, number) | {"width": info.width, "height": info.height}
    [(_, pixels)] = scorer.video.stills([number], fit((info.width, info.height), _CARD_SIDE)[0])
    return facts, as_jpeg(pixels)


class OpenVideo:
    """For one thread only, except `frames` and `thumbnails`. When `blind`, it scores nothing."""

    def __init__(self, video: Path, scoring: Scoring, count: int, blind: bool, on_progress: Progress) -> None:
        with ExitStack() as stack:
            self.scorer = stack.enter_context(open_scorer(video, scoring, on_progress))
            self.info = self.scorer.video.info
            self.frames = Frames(video, self.scorer.video.index, scoring.lut)
            stack.callback(self.frames.close)
            self.thumbnails: dict[tuple[int, int | None], bytes] = {}
            self.overview = self._overview(count, blind, on_progress)
            self.close = stack.pop_all().close

    def details(self, number: int) -> Json:
        scored = self.scorer.scores(np.array([number]))
        flaw = Flaw(scored.flaw[0])
        faults = [flaw.name.lower()] if flaw != Flaw.NONE else ["eyes shut"] if scored.blink[0] else []
        facts = {"score": float(scored.score[0]), "reasons": scored.reasons[0], "faults": faults}
        return facts | _frame_facts(self.scorer, number) | {"faces": self._face_boxes(number)}

    def alternates(self, number: int) -> list[Json]:
        """Of a card, best first. Their thumbnails are then ready."""
        others = [card["frame"] for card in self.overview["cards"] if card["frame"] != number]
        found = self.scorer.alternates(number, others, _MOST_ALTERNATES)
        width = fit((self.info.width, self.info.height), _CARD_SIDE)[0]
        for frame, pixels in self.scorer.video.stills([one.frame_index for one in found], width):
            self.thumbnails[frame, None] = as_jpeg(pixels)
        return [{"frame": one.frame_index, "timecode": one.timecode, "score": one.score} for one in found]

    def curve(self, part: int) -> Json:
        """Part 0 is the survey. A short clip's other frames follow."""
        is_short = self.info.frame_count <= _CURVE_FRAMES
        frames = np.arange(self.info.frame_count)[(part - 1) * _CURVE_PART : part * _CURVE_PART] if part else None
        scored = self.scorer.survey() if frames is None else self.scorer.scores(frames)
        points = np.column_stack([scored.frame_index, scored.score.round(3)]).tolist()
        return {"points": points, "more": is_short and part * _CURVE_PART < self.info.frame_count}

    def _overview(self, count: int, blind: bool, on_progress: Progress) -> Json:
        info, size = self.info, (self.info.width, self.info.height)
        warnings: Sequence[str] = ()
        if blind:
            cards: list[Json] = [{"frame": n, "timecode": info.timecode_of(n)} for n in frames_to_rate(self.scorer)]
        else:
            try:
                picks = self.scorer.candidates(count)
                cards, warnings = [self.details(p.frame_index) | {"rank": p.rank} for p in picks], picks.warnings
            except NoMatchError as error:
                cards, warnings = [], [str(error)]
        slack = info.frame_count // (2 * _STRIP_FRAMES)
        strip = [
            self.frames.nearest_quick(n, slack)
            for n in sampling.spread(np.arange(info.frame_count), _STRIP_FRAMES).tolist()
        ]
        faces = {card["frame"]: card.get("faces", []) for card in cards}
        for done, picture in enumerate(self.scorer.video.read({*strip, *faces}), 1):
            number = picture.frame_index
            self.thumbnails[number, None] = as_jpeg(
                picture.still(fit(size, _CARD_SIDE if number in faces else _STRIP_SIDE)[0])
            )
            for place, box in enumerate(faces.get(number, [])):
                self.thumbnails[number, place] = as_jpeg(_close_up(picture.still(), box))
            on_progress("Drawing", done, len({*strip, *faces}))
        facts = {"frames": info.frame_count, "rate": float(info.rate), "width": info.width, "height": info.height}
        return facts | {"seconds": float(info.duration_seconds), "cards": cards, "strip": strip, "warnings": warnings}

    def _face_boxes(self, number: int) -> list[list[float]]:
        """A square around each, as left, top, right and bottom in shares of the whole frame."""
        size, boxes = np.array([self.info.width, self.info.height]), []
        for middle, width in self.scorer.faces(number)[:_MOST_FACES]:
            reach = min(_FACE_REACH * width, size.min() / 2)
            centre = middle.clip(reach, size - reach)
            boxes.append([*((centre - reach) / size).tolist(), *((centre + reach) / size).tolist()])
        return boxes


def _frame_facts(scorer: Scorer, number: int) -> Json:
    boxes = {name: scorer.crop_box(number, shape) for name, shape in SHAPES.items()}
    timecode = scorer.video.info.timecode_of(number)
    return {"frame": number, "timecode": timecode, "boxes": boxes, "face": scorer.person_face(number)}


def _close_up(pixels: Pixels, box: Sequence[float]) -> Pixels:
    cut = np.ascontiguousarray(Window(*box).cut(pixels))
    return to_width(cut, min(cut.shape[1], _FACE_SIDE))
