"""A decoded frame as a player would show it: upright, with square pixels, in sRGB, and without combing."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Protocol, Self

import av.filter
import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.colours import colour
from bestframe_plugin.video.containers.container import check_size
from bestframe_plugin.video.decoding.sizes import fit_inside, with_bars
from bestframe_plugin.video.pictures.borders import WHOLE, Window, find_window
from bestframe_plugin.video.pictures.combing import Combing
from bestframe_plugin.video.pictures.display import Display, Step

ANALYSIS_SIDE = 640

# AVColorSpace values that swscale converts from: BT.709, FCC, the two BT.601, SMPTE 240M and BT.2020.
_KNOWN_MATRICES = (1, 4, 5, 6, 7, 9)
_BT709_MATRIX, _BT601_MATRIX, _BT2020_MATRICES = 1, 6, (9, 10)
_ASSUMED_MATRICES = {_BT709_MATRIX: Colorspace.ITU709, _BT601_MATRIX: Colorspace.ITU601, 9: Colorspace.BT2020}
_FULL_RANGE = 2
_DARK_INK, _LIGHT_INK = 40, 215  # grey levels that are hard to see on black, and on white
_FINE = Interpolation.LANCZOS | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP


class _PerThread(threading.local):
    """Setting a scaler up costs more than a conversion, so each thread keeps one for small and one for large."""

    def __init__(self) -> None:
        self.reformatters = (VideoReformatter(), VideoReformatter())


_per_thread = _PerThread()


class Image(Protocol):
    """What analysis needs of a video frame or a photo."""

    @property
    def size(self) -> tuple[int, int]:
        """Displayed width and height."""

    @property
    def damaged(self) -> bool:
        """Whether the decoder had to make up part of it."""

    @property
    def mixed(self) -> bool:
        """Whether it is woven from two moments, in a video that has whole frames beside it, as telecine does."""

    @property
    def memory_bytes(self) -> int: ...

    @property
    def window(self) -> Window:
        """What lies inside any black bars."""

    def rgb(self, longest_side: int) -> Pixels:
        """The window as upright (H, W, 3) uint8, shrunk if need be so that no side is longer than this."""


def fit(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    scale = min(1.0, longest_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def side_around(window: Window, size: tuple[int, int], longest_side: int) -> int:
    """The longest side that the whole picture needs, for its window to have this one."""
    return int(longest_side * max(size) / max(size[0] * window.width, size[1] * window.height))


def shrink(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Resize without aliasing. Halving first is ten times quicker than OpenCV's area filter at an odd ratio."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        even = pixels[: pixels.shape[0] & ~1, : pixels.shape[1] & ~1]
        pixels = np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))


def to_width(pixels: Pixels, width: int | None, shape: Fraction | None = None) -> Pixels:
    """Scaled with care, for a finished still. A `shape` keeps the rounding of a crop out of the new height."""
    if width is None:
        return pixels
    return to_size(pixels, (width, max(1, round(width / (shape or Fraction(pixels.shape[1], pixels.shape[0]))))))


def to_size(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    check_size(*size)
    method = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LANCZOS4
    return np.asarray(cv2.resize(pixels, size, interpolation=method))


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    """One frame, converted on demand. Use it from one thread at a time."""

    frame_index: int
    frame: VideoFrame
    display: Display
    pixel_aspect: float
    damaged: bool
    combing: Combing | None = None  # where it is combed, though not flagged as interlaced
    _analysis_cache: list[tuple[Pixels, Window]] = field(default_factory=list)

    @property
    def size(self) -> tuple[int, int]:
        return self.display.size or self.display.own_size(self.frame, self.pixel_aspect)

    @property
    def memory_bytes(self) -> int:
        return sum(plane.buffer_size for plane in self.frame.planes)

    @property
    def interlaced(self) -> bool:
        """Whether it holds two fields."""
        flagged = self.frame.interlaced_frame and not self.display.is_field(self.frame, self.pixel_aspect)
        return bool(flagged or self.combing)

    @property
    def mixed(self) -> bool:
        return self.combing is not None and not self.combing.throughout

    def rgb(self, longest_side: int) -> Pixels:
        """A quick conversion, for analysis. It comes out as it would from the same video without black bars."""
        if self.window == WHOLE:
            return self._for_analysis()[0] if longest_side == ANALYSIS_SIDE else self._fast_rgb(longest_side)
        whole = self._fast_rgb(side_around(self.window, self.size, longest_side))
        return np.ascontiguousarray(self.window.cut(whole))

    def sampled(self, longest_side: int) -> Pixels:
        """The quickest conversion, which takes single pixels and keeps any bars."""
        return without_alpha(self._render(self.frame, [], fit(self.size, longest_side), Interpolation.POINT))

    @property
    def window(self) -> Window:
        return self._for_analysis()[1]

    def _for_analysis(self) -> tuple[Pixels, Window]:
        if (
            not self._analysis_cache
        ):  # not cached_property, whose one lock in Python 3.11 would make the workers take turns
            self._analysis_cache.append((rgb := self._fast_rgb(ANALYSIS_SIDE), find_window(rgb)))
        return self._analysis_cache[0]

    def _fast_rgb(self, longest_side: int) -> Pixels:
        field = [("field", "bottom" if self._parity == "bff" else "top")] if self.interlaced else []
        return without_alpha(self._render(self.frame, field, fit(self.size, longest_side), Interpolation.BILINEAR))

    @property
    def _parity(self) -> str:
        return "auto" if self.combing is None else "tff" if self.combing.top_first else "bff"

    def still(self, width: int | None = None, neighbours: Sequence[Self] = ()) -> Pixels:
        """The best conversion: (H, W, 3) uint8, or (H, W, 4) if any pixel is transparent.

        An interlaced frame keeps more detail when it is given the frames before and after it.
        """
        frame = self.frame
        if self.interlaced:
            around = [p.frame for p in neighbours if (p.frame.width, p.frame.height) == (frame.width, frame.height)]
            if around:  # at a video's ends, the one neighbour stands on both sides
                frame = filtered([around[0], frame, around[-1]], ("bwdif", f"mode=send_frame:parity={self._parity}"))[1]
            else:
                frame = filtered([frame], ("estdif", f"mode=frame:parity={self._parity}"))[0]
        size = self.size if width is None else (width, max(1, round(width * self.size[1] / self.size[0])))
        check_size(*size)
        pixels = self._render(frame, [], size, _FINE)
        return pixels[..., :3] if pixels.shape[2] == 4 and pixels[..., 3].min() == 255 else pixels

    def _render(
        self, frame: VideoFrame, more: list[Step], size: tuple[int, int], interpolation: Interpolation
    ) -> Pixels:
        """`more` are further filters for the part of `frame` that is shown."""
        display = self.display
        if frame.sw_format:  # it lies in a GPU's memory
            frame = frame.reformat(format=frame.sw_format.name)
        part, own = display.part(self.frame), display.own_size(self.frame, self.pixel_aspect)
        if steps := part.steps + more:
            [frame] = filtered([frame], *steps)
        inner = display.orientation.turned(fit_inside(own, self.size, size))
        if sphere := display.sphere:
            whole = self._convert(frame, sphere.source_size(part.size, inner[0]), interpolation)
            pixels = sphere.view(whole, part.size, inner)
        else:
            pixels = self._convert(frame, inner, interpolation)
        return with_bars(display.orientation.apply(pixels), size)

    def _convert(self, frame: VideoFrame, size: tuple[int, int], interpolation: Interpolation) -> Pixels:
        source = self.frame
        matrix, transfer, primaries = assumed_colours(source)
        grade = self.display.grade
        deep = grade is not None or colour.needs_mapping(transfer, primaries)
        is_stated = source.format.is_rgb or matrix == source.colorspace
        alpha = source.format.has_palette or any(component.is_alpha for component in source.format.components)
        width, height = size
        try:
            pixels: NDArray[Any] = np.asarray(
                _per_thread.reformatters[width > 1000]
                .reformat(
                    frame,
                    width,
                    height,
                    ("rgba64le" if alpha else "rgb48le") if deep else "rgba",  # swscale is three times slower to rgb24
                    src_colorspace=None if is_stated else _ASSUMED_MATRICES[matrix],
                    interpolation=interpolation,
                    threads=1,
                )
                .to_ndarray()
            )
        except av.FFmpegError as error:
            raise DecodeError(
                f"Frames in {source.format.name} cannot be converted to RGB: {error.strerror}."
            ) from error
        if deep:
            signal = pixels[..., :3]
            shown = grade.to_sdr(signal, is_full_range(source)) if grade else colour.to_sdr(signal, transfer, primaries)
            pixels = np.dstack([shown, (pixels[..., 3] >> 8).astype(np.uint8)]) if alpha else shown
        elif not alpha:
            pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB))
        return pixels


def without_alpha(pixels: Pixels) -> Pixels:
    """Lay a picture over black, as players do, or over white where it is a dark drawing that black would hide."""
    if pixels.shape[2] == 3:
        return pixels
    over_black: Pixels = np.asarray(cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA), cv2.COLOR_RGBA2RGB))
    if not _is_dark_drawing(pixels):
        return over_black
    return np.asarray(cv2.add(over_black, cv2.cvtColor(255 - pixels[..., 3], cv2.COLOR_GRAY2RGB)))


def _is_dark_drawing(pixels: Pixels) -> bool:
    """Whether a quarter of it is transparent, a third of the rest is dark, and less of that is light."""
    if cv2.mean(pixels)[3] > 0.75 * 255:
        return False
    alpha, grey = pixels[..., 3], cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)
    dark, light = alpha[grey < _DARK_INK].sum(), alpha[grey > _LIGHT_INK].sum()
    return bool(dark > max(alpha.sum() / 3, light))


def is_full_range(frame: VideoFrame) -> bool:
    layout = frame.sw_format or frame.format
    return frame.color_range == _FULL_RANGE or layout.is_rgb or layout.name.startswith("yuvj")


def assumed_colours(frame: VideoFrame) -> tuple[int, int, int]:
    """Its matrix, transfer and primaries. Without a matrix, players assume BT.709 for HD, and BT.601 below."""
    matrix, transfer, primaries = frame.colorspace, frame.color_trc, frame.color_primaries
    if transfer in (colour.PQ, colour.HLG) and primaries not in (1, colour.DISPLAY_P3):
        primaries = colour.BT2020  # HDR is BT.2020 unless it says otherwise
    if matrix in _KNOWN_MATRICES:
        return matrix, transfer, primaries
    if primaries == colour.BT2020 or matrix in _BT2020_MATRICES:
        return _BT2020_MATRICES[0], transfer, primaries
    return _BT709_MATRIX if frame.width >= 1280 or frame.height > 576 else _BT601_MATRIX, transfer, primaries


def filtered(frames: Sequence[VideoFrame], *steps: Step) -> list[VideoFrame]:
    """Run frames through some of FFmpeg's filters, which give one frame for each."""
    graph, first = av.filter.Graph(), frames[0]
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{first.width}x{first.height}",
        pix_fmt=first.format.name,
        time_base="1/25",
        colorspace=str(first.colorspace),
        range=str(first.color_range),
    )
    graph.link_nodes(source, *(graph.add(*step) for step in steps), graph.add("buffersink")).configure()
    for frame in (*frames, None):
        graph.vpush(frame)
    return [graph.vpull() for _ in frames]
