"""A short silent loop as WebP, GIF or MP4."""

import io
from collections.abc import Iterable
from fractions import Fraction

from PIL import Image

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.video.encode import encode_clip
from bestframe_plugin.video.pictures.picture import without_alpha

RATES = {"webp": Fraction(25, 2), "gif": Fraction(25, 2), "mp4": Fraction(25)}  # GIF counts in hundredths of a second
_X264_OPTIONS, _WEBP_QUALITY = {"crf": "24"}, 70


def encode_loop(pictures: Iterable[Pixels], form: str, tag: str) -> bytes:
    """`tag` goes into the formats that a scan for videos would take."""
    pictures = map(without_alpha, pictures)
    if form == "mp4":
        even = (pixels[: max(pixels.shape[0] & ~1, 2), : max(pixels.shape[1] & ~1, 2)] for pixels in pictures)
        return encode_clip(even, RATES[form], "mp4", "libx264", "yuv420p", options=_X264_OPTIONS, tags={"comment": tag})
    first, *rest = map(Image.fromarray, pictures)
    buffer = io.BytesIO()
    first.save(
        buffer,
        form,
        save_all=True,
        append_images=rest,
        duration=int(1000 / RATES[form]),
        loop=0,
        quality=_WEBP_QUALITY,
        comment=tag,
    )
    return buffer.getvalue()
