"""Making a short clip from pictures."""

import io
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import cast

import av
from av.video.reformatter import Colorspace
from av.video.stream import VideoStream

from bestframe_plugin.arrays import Pixels

_BT709 = 1


def encode_clip(
    pictures: Iterable[Pixels],
    rate: Fraction,
    container_format: str,
    codec: str,
    pixel_format: str,
    *,
    options: Mapping[str, str] | None = None,
    tags: Mapping[str, str] | None = None,
) -> bytes:
    """A whole file in tagged BT.709, from RGB pictures of one even size."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", container_format) as container:
        container.metadata.update(tags or {})
        stream = cast(VideoStream, container.add_stream(codec, rate, dict(options or {})))
        encoder = stream.codec_context
        encoder.pix_fmt = pixel_format
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
        for number, pixels in enumerate(pictures):
            if not number:
                encoder.height, encoder.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = frame.reformat(format=pixel_format, dst_colorspace=Colorspace.ITU709, dst_color_range="MPEG")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return buffer.getvalue()
