"""OpenTimelineIO timelines. Markers go on the clips, in each one's source time."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import opentimelineio as otio
from opentimelineio.opentime import RationalTime

from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.files import CHUNK_BYTES
from bestframe_plugin.outputs.markers.base import Marker
from bestframe_plugin.outputs.markers.otio import OUR_KEY, document, marker_object
from bestframe_plugin.search.uses import Marked, Use
from bestframe_plugin.timecode import exact_rate
from bestframe_plugin.timelines.base import FREEZE, MOST_DEPTH, RAMP, TOO_DEEP, Skip, read_bytes, video_path


class OtioTimeline:
    def __init__(self, path: Path) -> None:
        if _depth(content := read_bytes(path)) > MOST_DEPTH:  # OpenTimelineIO would overflow the stack
            raise DecodeError(TOO_DEEP)
        try:
            self._root = otio.core.deserialize_json_from_string(content.decode("utf-8-sig"))
            clips = list(self._root.find_clips())
        except (ValueError, KeyError, AttributeError, otio.exceptions.OTIOError) as error:
            raise DecodeError(f"This is not an OpenTimelineIO timeline: {error}.") from error
        self.uses: list[Use] = []
        self.skipped: list[str] = []
        self._clips = []
        for clip in clips:
            if getattr(clip.parent(), "kind", "Video") != "Video":
                continue
            try:
                self.uses.append(_use(clip, path.parent))
                self._clips.append(clip)
            except (Skip, OptionError, ValueError, OverflowError, otio.exceptions.OTIOError) as reason:
                self.skipped.append(f"{clip.name}: {reason}")

    def with_markers(self, answers: Sequence[Marked]) -> str:
        """Editors differ on where a retimed clip's markers lie, so those go on the timeline that holds it."""
        rows = list(zip(self._clips, self.uses, answers, strict=True))
        for stack in {id(stack): stack for stack in map(_stack_of, self._clips) if stack is not None}.values():
            failed = [clip for clip, _, answer in rows if answer.failed and _stack_of(clip) is stack]
            _remove_ours(stack, [clip.transformed_time_range(clip.trimmed_range(), stack) for clip in failed])
        for clip, use, answer in rows:
            if answer.failed:
                continue
            _remove_ours(clip)
            start, stack = clip.trimmed_range().start_time, _stack_of(clip)
            for pick, _, span in sorted(answer.placed, key=lambda placed: placed.on_timeline.start):
                marker = Marker(pick)
                if use.speed == 1 or stack is None:
                    at = RationalTime(start.value + int(span.start * use.speed), start.rate)
                    duration = math.ceil(len(span) * use.speed) if pick.moment else 1
                    clip.markers.append(marker_object(marker, at, duration))
                else:
                    at = self._on_stack(clip, span.start)
                    end = self._on_stack(clip, span.stop) if pick.moment else at
                    stack.markers.append(marker_object(marker, at, max(round(end.value - at.value), 1)))
        return document(self._root)

    def _on_stack(self, clip: Any, offset: int) -> Any:
        """The first frame of the timeline that is at least this far into the clip."""
        start = clip.trimmed_range().start_time
        at = clip.transformed_time(RationalTime(start.value + offset, start.rate), _stack_of(clip))
        rate = (getattr(self._root, "global_start_time", None) or at).rate
        return RationalTime(math.ceil(at.value_rescaled_to(rate) - 1e-4), rate)


def _stack_of(clip: Any) -> Any:
    track = clip.parent()
    return None if track is None else track.parent()


def _remove_ours(item: Any, kept: Sequence[Any] = ()) -> None:
    """But for those in the `kept` ranges."""
    for row in reversed(range(len(item.markers))):
        marker = item.markers[row]
        written = marker.metadata.get(OUR_KEY, {})
        as_written = written.get("name"), written.get("note"), written.get("duration", 1)
        is_ours = as_written == (marker.name, marker.comment, marker.marked_range.duration.value)
        if is_ours and not any(span.contains(marker.marked_range.start_time) for span in kept):
            del item.markers[row]


def _depth(content: bytes) -> int:
    """How deep JSON's brackets go, leaving out those within strings."""
    others = bytes(set(range(256)) - set(b'[]{}"'))
    marks = content.replace(b"\\\\", b"").replace(b'\\"', b"").translate(bytes.maketrans(b"{}", b"[]"), others)
    codes, depth, deepest = np.frombuffer(marks, np.uint8), 0, 0
    outside = ~np.logical_xor.accumulate(codes == ord('"'))
    for start in range(0, len(codes), CHUNK_BYTES):
        part = codes[start : start + CHUNK_BYTES][outside[start : start + CHUNK_BYTES]]
        depths = np.cumsum(np.append(depth, (part == ord("[")).astype(int) - (part == ord("]"))))
        depth, deepest = depths[-1], max(deepest, int(depths.max()))
    return deepest


def _use(clip: Any, folder: Path) -> Use:
    item = clip
    while item is not None:
        if not getattr(item, "enabled", True):
            raise Skip("It is disabled.")
        item = item.parent() if isinstance(item, otio.core.Composable) else None
    media = clip.media_reference
    if not isinstance(media, otio.schema.ExternalReference):
        raise Skip("It has no video file.")
    used, origin = clip.trimmed_range(), media.available_range
    rate = used.start_time.rate
    length = round(used.duration.value_rescaled_to(rate))
    hidden = []
    with suppress(AttributeError):  # only a track has neighbours
        before, after = clip.parent().neighbors_of(clip)
        if isinstance(before, otio.schema.Transition):
            hidden.append((0, round(before.out_offset.value_rescaled_to(rate))))
        if isinstance(after, otio.schema.Transition):
            hidden.append((length - round(after.in_offset.value_rescaled_to(rate)), length))
    start = _seconds(used.start_time) - (_seconds(origin.start_time) if origin else 0)
    use = Use(video_path(media.target_url, folder), start, length, exact_rate(rate), tuple(hidden), _speed(clip))
    if origin is None:
        return replace(use, may_include_timecode=True)
    return replace(use, available=(_seconds(origin.start_time), _seconds(origin.duration)))


def _speed(clip: Any) -> Fraction:
    speed = Fraction(1)
    for effect in clip.effects:
        if isinstance(effect, otio.schema.LinearTimeWarp):
            speed *= Fraction(effect.time_scalar).limit_denominator(10**6)
        elif isinstance(effect, otio.schema.TimeEffect):
            raise Skip(RAMP)
    if speed <= 0:
        raise Skip("It is reversed, and editors differ on where such a clip starts." if speed else FREEZE)
    return speed


def _seconds(time: Any) -> Fraction:
    return Fraction(time.value).limit_denominator(10**6) / exact_rate(time.rate)
