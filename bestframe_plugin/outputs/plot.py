"""The score curve, with the picked frames above it."""

from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.results import Flaw, Picks, VideoScores
from bestframe_plugin.video.pictures.picture import without_alpha

THUMBNAIL_WIDTH = 480

_SCALE = 2  # drawn this much larger and then shrunk, since Pillow does not smooth lines
_WIDTH, _MARGIN, _GAP = 1400 * _SCALE, 48 * _SCALE, 12 * _SCALE
_THUMBNAIL_HEIGHT, _CAPTION_HEIGHT, _CURVE_HEIGHT = 220 * _SCALE, 100 * _SCALE, 260 * _SCALE
_BACKGROUND, _TEXT, _FAINT, _CURVE, _ACCENT = "#ffffff", "#30343a", "#e2e5e9", "#2463b8", "#d9480f"
_FLAWED, _BLINK = "#ced2d8", "#ffe3a3"
_MOST_TICKS = 14
_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600)


def draw_plot(scores: VideoScores, picks: Picks, pictures: Mapping[int, Pixels]) -> Pixels:
    """An RGB picture. `pictures` holds each pick's frame by number."""
    slot = (_WIDTH - 2 * _MARGIN + _GAP) // len(picks)
    height = min(_THUMBNAIL_HEIGHT, max(1, (slot - _GAP) * scores.video.height // scores.video.width))
    top = _GAP * 2 + height + _CAPTION_HEIGHT
    bottom = top + _CURVE_HEIGHT
    canvas = Image.new("RGB", (_WIDTH, bottom + _MARGIN + _GAP), _BACKGROUND)
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(13 * _SCALE)

    frames = scores.frames
    seconds = scores.video.seconds()[frames.frame_index]
    span = seconds[0], max(seconds[-1], seconds[0] + _TICK_SECONDS[0])
    xs = np.interp(seconds, span, (_MARGIN, _WIDTH - _MARGIN))
    ys = np.interp(frames.score, (0, 1), (bottom, top))
    runs = np.split(np.arange(len(frames)), np.flatnonzero(np.diff(frames.frame_index) > 1) + 1)

    legend_x = _WIDTH - _MARGIN
    for mask, colour, label in ((frames.blink, _BLINK, "eyes shut"), (frames.flaw != Flaw.NONE, _FLAWED, "ruled out")):
        for run in runs:
            edges = np.concatenate([xs[run[:1]] - 1, (xs[run[1:]] + xs[run[:-1]]) / 2, xs[run[-1:]] + 1])
            for row in np.flatnonzero(mask[run]):
                draw.rectangle((edges[row], top, edges[row + 1], bottom), colour)
        if mask.any():
            draw.text((legend_x, bottom + _MARGIN - _GAP), label, _TEXT, font, "rm")
            legend_x -= int(font.getlength(label)) + 3 * _GAP
            draw.rectangle(
                (
                    legend_x + 1.5 * _GAP,
                    bottom + _MARGIN - 1.5 * _GAP,
                    legend_x + 2.5 * _GAP,
                    bottom + _MARGIN - 0.5 * _GAP,
                ),
                colour,
            )
    _draw_axes(draw, font, span, top, bottom)
    for run in runs:
        draw.line(np.column_stack([xs[run], ys[run]]).ravel().tolist(), _CURVE, 2 * _SCALE, "curve")
        if len(run) == 1:
            draw.circle((xs[run[0]], ys[run[0]]), 3 * _SCALE, _CURVE)

    for place, pick in enumerate(sorted(picks, key=lambda pick: pick.frame_index)):
        middle = _MARGIN + place * slot + (slot - _GAP) // 2
        thumbnail = Image.fromarray(without_alpha(pictures[pick.frame_index]))
        thumbnail = thumbnail.resize((max(1, height * thumbnail.width // thumbnail.height), height))
        canvas.paste(thumbnail, (middle - thumbnail.width // 2, 2 * _GAP))
        caption = "\n".join([f"#{pick.rank}  frame {pick.frame_index}", *pick.reasons[:2]])
        draw.multiline_text((middle, 2.5 * _GAP + height), caption, _TEXT, font, "ma", align="center")
        row = np.searchsorted(frames.frame_index, pick.frame_index)
        draw.line([(middle, top - 3 * _GAP), (xs[row], top - _GAP / 2), (xs[row], ys[row])], _ACCENT, _SCALE)
        draw.circle((xs[row], ys[row]), 5 * _SCALE, _ACCENT)
    return np.asarray(canvas.reduce(_SCALE))


def _draw_axes(
    draw: ImageDraw.ImageDraw,
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont,
    span: tuple[float, float],
    top: int,
    bottom: int,
) -> None:
    for score in (0, 0.25, 0.5, 0.75, 1):
        y = bottom + (top - bottom) * score
        draw.line((_MARGIN, y, _WIDTH - _MARGIN, y), _FAINT if score else _TEXT, _SCALE)
        draw.text((_MARGIN - _GAP / 2, y), f"{score:g}", _TEXT, font, "rm")
    step = next((step for step in _TICK_SECONDS if (span[1] - span[0]) / step <= _MOST_TICKS), span[1] - span[0])
    for time in np.arange(np.ceil(span[0] / step), span[1] // step + 1) * step:
        x = float(np.interp(time, span, (_MARGIN, _WIDTH - _MARGIN)))
        minutes, rest = divmod(round(time, 1), 60)
        draw.line((x, bottom, x, bottom + _GAP / 2), _TEXT, _SCALE)
        draw.text(
            (x, bottom + _GAP * 0.75),
            f"{minutes:.0f}:{rest:0{4 if step < 1 else 2}.{int(step < 1)}f}",
            _TEXT,
            font,
            "ma",
        )
