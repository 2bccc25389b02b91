"""OpenTimelineIO timelines. Markers go on the clips, in each one's source time."""

from collections.abc import Sequence
from contextlib import suppress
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
from bestframe_plugin.timelines.base import MOST_DEPTH, TOO_DEEP, Skip, media_path, read_bytes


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
        for clip, answer in zip(self._clips, answers, strict=True):
            if answer.failed:
                continue
            for row in reversed(range(len(clip.markers))):
                marker = clip.markers[row]
                written = marker.metadata.get(OUR_KEY, {})
                if (written.get("name"), written.get("note")) == (marker.name, marker.comment):
                    del clip.markers[row]
            start = clip.trimmed_range().start_time
            for pick, _, offset in sorted(answer.placed, key=lambda placed: placed.offset):
                clip.markers.append(marker_object(Marker(pick), RationalTime(start.value + offset, start.rate)))
        return document(self._root)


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
    if any(
        isinstance(effect, otio.schema.TimeEffect) and getattr(effect, "time_scalar", 0) != 1 for effect in clip.effects
    ):
        raise Skip("Its speed is changed.")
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
    path = media_path(media.target_url, folder)
    return Use(path, start, length, exact_rate(rate), tuple(hidden), may_include_timecode=origin is None)


def _seconds(time: Any) -> Fraction:
    return Fraction(time.value).limit_denominator(10**6) / exact_rate(time.rate)
