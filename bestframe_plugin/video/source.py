"""An open video: its facts, and any of its frames by number."""

import math
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from bestframe_plugin.arrays import Floats, Ints, Pixels
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.results import Progress, VideoInfo, no_progress
from bestframe_plugin.timecode import Timecode
from bestframe_plugin.video.colours.log_tags import grade_of
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.containers.aperture import stated_margins
from bestframe_plugin.video.containers.camcorder_dates import avchd_date, dv_date
from bestframe_plugin.video.containers.container import (
    Opened,
    check_size,
    claimed_rates,
    exact,
    open_stream,
    time_base_of,
)
from bestframe_plugin.video.containers.contents import contents_of
from bestframe_plugin.video.containers.metadata import recorded_at
from bestframe_plugin.video.containers.parts import location_of
from bestframe_plugin.video.containers.timecode_tracks import is_only_in_sonys_track, source_timecode
from bestframe_plugin.video.containers.timing import find_rate
from bestframe_plugin.video.decoding.index import NO_FRAME, FrameIndex, build_index
from bestframe_plugin.video.decoding.packets import video_packets
from bestframe_plugin.video.decoding.reader import Decoded, Reader
from bestframe_plugin.video.decoding.sizes import main_size
from bestframe_plugin.video.decoding.sound import SAMPLE_RATE, clock_offset, read_sound
from bestframe_plugin.video.io.origin import Origin
from bestframe_plugin.video.pictures import combing, frozen
from bestframe_plugin.video.pictures.display import Display
from bestframe_plugin.video.pictures.picture import Picture

_UNSPECIFIED_TRANSFER = 2
_IPT_MATRIX = 15
_MOST_SIZES = 16  # that are looked at, where a video has even more


class Video:
    """Raises DecodeError for a file that cannot give a picture. `index` is that of an earlier opening."""

    def __init__(
        self,
        origin: Origin,
        index: FrameIndex | None = None,
        on_progress: Progress = no_progress,
        *,
        lut: LutChoice = None,
    ) -> None:
        path, location = (origin, location_of(origin)) if isinstance(origin, Path) else origin
        self._location, self.lut = location, lut
        self._sample_lines, self.is_classified = combing.LineSampler(), False
        self._combing: combing.Combing | None = None
        self._interlaced = False
        self._for_sound: Opened | None = None
        self.index, self.reader = (
            (index, Reader(location, index.packets)) if index else build_index(location, on_progress)
        )
        try:
            self._find_keyframes()
            self.info = self._probe(path, self.reader.container, self.reader.stream)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.reader.close()
        if self._for_sound:
            self._for_sound[0].close()

    def sound(self, start: float, seconds: float) -> Floats:
        """Mono at SAMPLE_RATE, from so many seconds after the first frame. Silence where there is none to match."""
        if not self.info.audio_channels or self._clock_offset is None:
            return np.zeros(round(seconds * SAMPLE_RATE), np.float32)
        self._for_sound = self._for_sound or open_stream(self._location)
        return read_sound(self._for_sound, self._clock_offset + start, seconds)

    @cached_property
    def _clock_offset(self) -> float | None:
        return clock_offset(self.index, float(self.info.time_base))

    def thaw(self, frame_index: int, data: bytes) -> Picture:
        frame, pixel_aspect = frozen.thaw(data)
        return Picture(frame_index, frame, self._display, pixel_aspect, False)

    @property
    def packet_sizes(self) -> Pixels:
        """The bytes that each frame took to code."""
        return np.asarray(self.index.packets.size[self.index.ordinals])

    @property
    def changes_size(self) -> bool:
        """Whether its frames may differ in size or shape."""
        return bool(self._pixel_aspects)

    @property
    def last_stored_frame(self) -> int:
        """The frame at the very end of the file, which need not be the last one shown."""
        return int(self.index.ordinals.argmax())

    def read(self, frame_indices: Iterable[int], unchecked: Set[int] = frozenset()) -> Iterator[Picture]:
        """These frames in order, each exactly as a full decode gives it. Undecodable ones are left out.

        Several reads may be open at once, in one thread. Each turn between them decodes again from a keyframe.
        Those that are also in `unchecked` are not looked at for combing, which costs as much as scanning them.
        """
        wanted, woven, is_classified = set(frame_indices), self._combing, self.is_classified
        checked = wanted - unchecked
        before = {number - 1 for number in checked if number} if woven and not woven.throughout else set()
        last: dict[int, Pixels | None] = {}
        for number, decoded in self.decode(wanted | before):
            needs_lines = (number in checked or number in before) and (woven or not is_classified)
            lines = self._sample_lines(decoded.frame) if needs_lines else None
            previous, last = last.get(number - 1), {number: lines}
            if number not in wanted:
                continue
            has_teeth = number in checked and combing.has_teeth(lines)
            if has_teeth and not is_classified:  # most videos never come to this
                self.classify()
                yield from self.read((later for later in wanted if later >= number), unchecked)
                return
            combed = woven if woven and has_teeth and woven.affects(previous, lines) else None
            yield self.picture(number, decoded, combed)

    def classify(self) -> combing.Combing | None:
        """How its fields are woven. That is found out once, and costs some decoding."""
        if not self.is_classified:
            self._combing = combing.classify_video(self.decode, self.info.frame_count, self._start_frames)
            self.is_classified = True
        return self._combing

    def picture(self, frame_index: int, decoded: Decoded, combed: combing.Combing | None = None) -> Picture:
        return Picture(frame_index, decoded.frame, self._display, self._pixel_aspect(decoded), decoded.damaged, combed)

    def stills(self, frame_indices: Iterable[int], width: int | None = None) -> Iterator[tuple[int, Pixels]]:
        """Each frame's number and its picture at full quality, in order."""
        wanted = set(frame_indices)
        margin = (-1, 0, 1) if self._interlaced else (0,)
        around = {index + step for index in wanted for step in margin if 0 <= index + step < self.info.frame_count}
        recent: dict[int, Picture] = {}
        pictures = self.read(around)
        for index in sorted(wanted):
            recent = {number: picture for number, picture in recent.items() if number >= index - 1}
            while max(recent, default=-1) < index + margin[-1] and (picture := next(pictures, None)):
                recent[picture.frame_index] = picture
            if index not in recent:
                raise DecodeError(f"Frame {index} cannot be decoded: the file is damaged there.")
            if recent[index].interlaced and len(margin) == 1:  # it needs its neighbours after all
                self._interlaced = True
                yield from self.stills((later for later in wanted if later >= index), width)
                return
            yield index, recent[index].still(width, [recent[n] for n in (index - 1, index + 1) if n in recent])

    def _pixel_aspect(self, decoded: Decoded) -> float:
        """The decoder's own value is that of the packet it took last, which may come after this frame."""
        header = int(self.index.packets.size_header[decoded.ordinal])
        return self._container_pixel_aspect or self._pixel_aspects.get(header) or self.reader.pixel_aspect

    def decode(self, frame_indices: Iterable[int], reader: Reader | None = None) -> Iterator[tuple[int, Decoded]]:
        """With its own reader, or another of the same file."""
        numbers = np.unique(np.fromiter(frame_indices, np.int64))
        ordinals = self.index.ordinals[numbers].tolist()
        number_of = dict(zip(ordinals, numbers.tolist(), strict=True))
        starts = np.searchsorted(self._start_frames, numbers, "right") - 1
        for decoded in (reader or self.reader).read(
            ordinals, self._starts, starts, may_skip=self.index.packets_are_frames
        ):
            yield number_of[decoded.ordinal], decoded

    def _find_keyframes(self) -> None:
        """A frame decodes from the last keyframe shown before it, which in an open GOP is not the last one stored."""
        self.keyframes: Ints = np.flatnonzero(self.index.packets.is_key[self.index.ordinals])
        self._start_frames = np.concatenate([[0], self.keyframes[self.keyframes > 0]])
        self._starts = self.index.ordinals[self._start_frames]
        self._starts[0] = 0  # the first frame may build on packets that an edit list hides

    def _probe(self, path: Path, container: InputContainer, stream: VideoStream) -> VideoInfo:
        time_base = time_base_of(stream)
        rate, variable = find_rate(self.index.ticks, time_base, claimed_rates(stream))
        tagged_date = recorded_at(container, stream)
        stated, coded = exact(stream.sample_aspect_ratio), exact(stream.codec_context.sample_aspect_ratio)
        codec, codec_tag = stream.codec_context.codec.canonical_name, stream.codec_context.codec_tag
        with contents_of(self._location) as contents:
            timecode = source_timecode(contents, container, stream, rate)
            is_sonys = timecode is not None and is_only_in_sonys_track(contents, container)
            margins = stated_margins(contents, container, stream)
            grade = grade_of(contents, container, stream, self.lut)
        stream_index = stream.index
        channels = next((sound.codec_context.channels for sound in container.streams.audio if sound.codec_context), 0)
        starts_plainly = self.index.packets_are_frames and self.index.ordinals[0] == 0
        plain = next(iter(self.reader.opening()), None) if starts_plainly else None
        first = plain or next(self.decode([0]), (0, None))[1]
        if first is None:
            raise DecodeError(NO_FRAME)
        _refuse_dolby_vision_5(first.frame, codec_tag)
        keyframe = next(iter(self.reader.opening()), first).frame
        display = replace(Display.of(first.frame, codec, margins, keyframe), grade=grade)
        size = self._choose_size(display, first.frame, stated, coded)
        self._interlaced = Picture(0, first.frame, self._display, float(stated or 1), first.damaged).interlaced
        labels, ticks = timecode or Timecode(rate), self.index.ticks
        recorded = self._camcorder_date(codec, keyframe) or tagged_date  # which may be that of a capture or a copy
        return VideoInfo(
            path,
            *size,
            ticks,
            time_base,
            variable,
            labels,
            timecode is not None,
            channels,
            stream_index,
            recorded_at=recorded and recorded.replace(tzinfo=recorded.tzinfo or UTC),
            recorded_zone_is_known=recorded is None or recorded.tzinfo is not None,
            lead_seconds=self.index.lead_ticks * time_base,
            tail_seconds=max((self.index.end_ticks - int(ticks[-1])) * time_base - 1 / rate, Fraction(0)),
            has_only_sony_timecode=is_sonys,
        )

    def _camcorder_date(self, codec: str, keyframe: VideoFrame) -> datetime | None:
        if codec != "dvvideo":
            return avchd_date(keyframe) if codec == "h264" else None
        container, stream = open_stream(self._location)
        with container:
            return next((dv_date(bytes(packet)) for packet in video_packets(container, stream)), None)

    def _choose_size(
        self, display: Display, first: VideoFrame, stated: Fraction | None, coded: Fraction | None
    ) -> tuple[int, int]:
        """Fix the one size of all the video's pictures. Where its frames vary, one of each kind is decoded."""
        kinds = self.index.packets.size_header[self.index.ordinals]
        headers, starts, owners = np.unique(kinds, return_index=True, return_inverse=True)
        weights = np.bincount(owners, self.packet_sizes)
        parts, self._pixel_aspects = [], dict[int, float]()
        for kind in sorted(np.argsort(-weights)[:_MOST_SIZES], key=starts.item) if len(headers) > 1 else ():
            for _, decoded in islice(self.decode([starts[kind]]), 1):
                shape = self._pixel_aspects[int(headers[kind])] = self.reader.pixel_aspect
                parts.append((decoded.frame, shape, int(weights[kind])))
        # The container's value overrides the bitstream's, which is otherwise free to change along the way.
        repeats = stated == coded or any(math.isclose(stated or 0, shape, rel_tol=0.01) for _, shape, _ in parts)
        self._container_pixel_aspect = float(stated) if stated and not repeats else None
        size = main_size(
            [
                (display.own_size(frame, self._container_pixel_aspect or shape), weight)
                for frame, shape, weight in parts or [(first, float(stated or 1), 1)]
            ]
        )
        check_size(*size)
        self._display = replace(display, size=size)
        return size


def _refuse_dolby_vision_5(frame: VideoFrame, codec_tag: str) -> None:
    """Profile 5 is the one whose base layer is in no standard colour space: shown as it is, it is green and purple."""
    dolby = codec_tag in ("dvh1", "dvhe", "dav1") or frame.side_data.get("DOVI_METADATA") is not None
    if frame.colorspace == _IPT_MATRIX or (dolby and frame.color_trc == _UNSPECIFIED_TRANSFER):
        raise DecodeError("This is Dolby Vision profile 5, which has no standard colours. Export it as HDR10 or SDR.")
