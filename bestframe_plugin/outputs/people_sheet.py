"""Those who recur, as a sheet of numbered faces and as rows for JSON."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bestframe_plugin.addresses import public_name
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.outputs.reports import Row, rounded
from bestframe_plugin.outputs.sheet import ACCENT, BACKGROUND, FAINT
from bestframe_plugin.results import Box
from bestframe_plugin.search.people import PersonSeen
from bestframe_plugin.video.pictures.picture import without_alpha

_SIDE, _GAP, _CAPTION, _MOST_COLUMNS = 200, 16, 36, 8
_NUMBER_SIZE, _FACTS_SIZE = 26, 15


def head(pixels: Pixels, box: Box) -> Image.Image:
    cut = without_alpha(pixels)[box.y : box.y + box.height, box.x : box.x + box.width]
    return Image.fromarray(cut).resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)


def draw(people: Sequence[PersonSeen], heads: Mapping[int, Image.Image]) -> Pixels:
    """`heads` are by number."""
    rows = math.ceil(len(people) / _MOST_COLUMNS)
    columns, across, down = math.ceil(len(people) / rows), _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    canvas = Image.new("RGB", (_GAP + columns * across, _GAP + rows * down), BACKGROUND)
    pen, large, small = ImageDraw.Draw(canvas), *map(ImageFont.load_default, (_NUMBER_SIZE, _FACTS_SIZE))
    for place, seen in enumerate(people):
        x, y = _GAP + place % columns * across, _GAP + place // columns * down
        canvas.paste(heads.get(seen.number, FAINT), (x, y, x + _SIDE, y + _SIDE))
        minutes, seconds = divmod(math.ceil(seen.seconds), 60)
        facts = f"{minutes}:{seconds:02} in {len(seen.videos)} video{'s' * (len(seen.videos) > 1)}"
        pen.text((x, y + _SIDE + _CAPTION / 2), str(seen.number), ACCENT, large, "lm")
        pen.text((x + _SIDE, y + _SIDE + _CAPTION / 2), facts, FAINT, small, "rm")
    return np.asarray(canvas)


def rows(people: Sequence[PersonSeen]) -> list[Row]:
    return [
        {
            "person": seen.number,
            "seconds": rounded(seen.seconds),
            "share": rounded(seen.share),
            "videos": [{"video": public_name(name), "seconds": rounded(own)} for name, own in seen.videos.items()],
            "face": {
                "video": public_name(seen.face.video),
                "frame": seen.face.frame_index,
                "time": rounded(seen.face.time_seconds),
                "timecode": seen.face.timecode,
                "box": seen.face.box,
            },
        }
        for seen in people
    ]
