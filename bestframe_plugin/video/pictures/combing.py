"""Finding interlacing and telecine in frames that are coded as progressive.

One frame can only raise a suspicion, since fine stripes look like comb teeth. Motion settles it: where the two fields
are different moments, one of them is nearer in time to the next frame than the other is.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeVar

import av
import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.reformatter import Interpolation, VideoReformatter

from bestframe_plugin.arrays import Ints, Mask, Pixels
from bestframe_plugin.video.decoding.reader import Decoded

_T = TypeVar("_T")
_Decode = Callable[[Pixels], Iterable[tuple[int, Decoded]]]

COLUMNS = 320  # that are looked at, of a frame of any width
FEWEST_LINES = 32
TOOTH_LEVELS = 6  # of 255, between a line and those next to it; fainter teeth hardly show
TEETH = np.ones((3, 2), np.uint8)  # teeth above each other, and columns, that make a comb rather than an edge or noise
COMBED_SHARE = 0.0001  # of the places looked at: about a moving hand
_MOTION_LEVELS = 16  # of 255; a smaller change from one frame to the next may be noise
_MOVING_SHARE = 0.001  # of the places, below which two frames say nothing about their order
_NOISE_LEVELS = 4  # of 255, by which any line may differ from those around it
_ORDER_RATIO = 1.3  # of the far fields' mismatch to the near ones'; it is 1 in progressive video
_FEWEST_ORDERED, _AGREEMENT = 3, 4  # pairs of frames, and how many times as many as show the opposite order
_FEWEST_UNORDERED = 6  # pairs with motion, and none with an order, that show progressive video
_LEAST_ORDERED_SHARE = 0.1  # of the pairs with motion
_THROUGHOUT_SHARE = 0.8  # 3:2 pulldown shows an order in three pairs of five
_RUNS, _RUN_FRAMES = 8, 8  # that are decoded to classify a video; a run holds a whole cycle of pulldown
_MOST_DETOUR_FRAMES = 250
_LIVE_PAIRS, _LIVE_CYCLE, _LIVE_HELD = 50, 5, 10  # frames: remembered, from one comb to the next, and held back at most


class Combing(NamedTuple):
    """How a video's fields are woven."""

    top_first: bool
    throughout: bool  # as opposed to telecine, where whole frames lie between the combed ones

    def affects(self, previous: Pixels | None, lines: Pixels | None) -> bool:
        """Whether a frame that has teeth is combed. In telecine the frame before tells, unless it is missing."""
        if self.throughout or previous is None or lines is None or previous.shape != lines.shape:
            return True
        second = slice(int(self.top_first), None, 2)
        moved = _moved(previous[second], lines[second])
        matched = _mismatch(lines, previous, moved) if self.top_first else _mismatch(previous, lines, moved)
        return has_teeth(lines, moved[:-1]) and _ORDER_RATIO * _mismatch(lines, lines, moved) > matched


class LineSampler:
    """Every line of a frame's brightness, at a few columns. Use it from one thread at a time."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(self, frame: VideoFrame) -> Pixels | None:
        """None for a frame that is flagged as interlaced, or is too small or cannot be converted."""
        if frame.interlaced_frame or frame.height < FEWEST_LINES:
            return None
        width, layout = min(frame.width, COLUMNS), frame.format
        if layout.is_planar and layout.components[0].bits == 8:
            plane = frame.planes[0]
            if plane.line_size > 0:
                rows = np.asarray(memoryview(plane)).reshape(-1, plane.line_size)[: frame.height & ~1, : frame.width]
                return np.asarray(cv2.resize(rows, (width, len(rows)), interpolation=cv2.INTER_NEAREST))
        try:
            grey = self._reformatter.reformat(frame, width, None, "gray", interpolation=Interpolation.POINT, threads=1)
        except av.FFmpegError:
            return None
        return np.ascontiguousarray(grey.to_ndarray()[: frame.height & ~1])


def has_teeth(lines: Pixels | None, among: Mask | bool = True) -> bool:
    """Whether there are places where every other line is lighter or darker than both of its neighbours."""
    if lines is None:
        return False
    above, middle, below = lines[:-2:2], lines[1:-1:2], lines[2::2]
    lighter, darker = cv2.subtract(middle, cv2.max(above, below)), cv2.subtract(cv2.min(above, below), middle)
    teeth = cv2.max(cv2.erode(lighter, TEETH), cv2.erode(darker, TEETH)) >= TOOTH_LEVELS
    return bool(np.count_nonzero(teeth if among is True else teeth & among) > COMBED_SHARE * teeth.size)


def field_order(earlier: Pixels | None, later: Pixels | None) -> int | None:
    """From successive frames: 1 for top field first, -1 for bottom first, 0 for neither, and None without motion."""
    if earlier is None or later is None or earlier.shape != later.shape:
        return None
    moved = _moved(earlier[::2], later[::2]) | _moved(earlier[1::2], later[1::2])
    if moved.mean() < _MOVING_SHARE:
        return None
    near_if_top, near_if_bottom = _mismatch(later, earlier, moved), _mismatch(earlier, later, moved)
    return (near_if_bottom > _ORDER_RATIO * near_if_top) - (near_if_top > _ORDER_RATIO * near_if_bottom)


def _moved(earlier: Pixels, later: Pixels) -> Mask:
    """Where a field has changed, or is next to such a place."""
    return np.asarray(cv2.dilate(cv2.absdiff(earlier, later), TEETH) >= _MOTION_LEVELS)


def _mismatch(top_from: Pixels, bottom_from: Pixels, among: Mask) -> float:
    """How combed a frame would be in these places of a field, if it were woven from these two. It is at least 1."""
    woven = top_from.copy()
    woven[1::2] = bottom_from[1::2]
    offsets = cv2.absdiff(woven, cv2.filter2D(woven, -1, np.array([[0.5], [0], [0.5]])))
    return 1 + float((np.maximum(offsets, _NOISE_LEVELS) - _NOISE_LEVELS)[among.repeat(2, 0)].sum())


def classify(orders: Iterable[int | None]) -> Combing | None:
    """From the `field_order` of some pairs of frames. None for progressive video."""
    moving = [order for order in orders if order is not None]
    top, bottom = moving.count(1), moving.count(-1)
    ordered = max(top, bottom)
    if ordered < max(_FEWEST_ORDERED, _AGREEMENT * min(top, bottom), _LEAST_ORDERED_SHARE * len(moving)):
        return None
    return Combing(top > bottom, ordered >= _THROUGHOUT_SHARE * len(moving))


def classify_video(decode: _Decode, frame_count: int, keyframes: Ints) -> Combing | None:
    """From short runs all over a video. The first of `keyframes` is frame 0.

    Runs that start at keyframes are cheap. Only where those are few and leave a doubt are runs between them decoded.
    """
    places = ((np.arange(_RUNS) + 0.5) * frame_count / _RUNS).astype(int)
    before = keyframes[np.searchsorted(keyframes, places, "right") - 1]
    orders = _field_orders(decode, before, frame_count)
    is_progressive = orders.count(0) >= _FEWEST_UNORDERED and not any(orders)
    if len(keyframes) < 2 * _RUNS and not is_progressive:
        orders = _field_orders(decode, np.minimum(places, before + _MOST_DETOUR_FRAMES), frame_count)
    return classify(orders)


def _field_orders(decode: _Decode, starts: Ints, frame_count: int) -> list[int | None]:
    sample, numbers = LineSampler(), np.minimum(starts[:, None] + np.arange(_RUN_FRAMES), frame_count - 1)
    pairs = pairwise((number, sample(decoded.frame)) for number, decoded in decode(np.unique(numbers)))
    return [field_order(earlier, later) for (number, earlier), (after, later) in pairs if after == number + 1]


def classify_live(frames: Iterable[tuple[VideoFrame, _T]]) -> Iterator[tuple[VideoFrame, _T, Combing | None]]:
    """Each frame of a live stream with its combing, from the recent frames. The first teeth wait for a decision."""
    sample, previous, since_teeth = LineSampler(), None, _LIVE_CYCLE
    orders: deque[int | None] = deque(maxlen=_LIVE_PAIRS)
    held: deque[tuple[VideoFrame, _T, Pixels | None, Pixels | None]] = deque()  # the lines only of frames with teeth
    combing: Combing | None = None

    def release() -> tuple[VideoFrame, _T, Combing | None]:
        frame, rest, before, lines = held.popleft()
        return frame, rest, combing if combing and lines is not None and combing.affects(before, lines) else None

    for frame, rest in frames:
        lines = sample(frame)
        since_teeth = 0 if has_teeth(lines) else since_teeth + 1
        if since_teeth < _LIVE_CYCLE and (order := field_order(previous, lines)) is not None:
            orders.append(order)
            combing = classify(orders)
        held.append((frame, rest, previous, None if since_teeth else lines))
        previous = lines
        while held and (len(orders) >= _LIVE_HELD or held[0][3] is None or len(held) > _LIVE_HELD):
            yield release()
    while held:
        yield release()
