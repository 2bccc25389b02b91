"""Opening a file safely, choosing its video stream, and naming the cause when that fails."""

import inspect
import io
import math
import os
import re
import stat
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from bestframe_plugin.cores import LOAD
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.video.containers.boxes import read_from
from bestframe_plugin.video.containers.claims import checked_tracks
from bestframe_plugin.video.containers.contents import Contents, contents_of
from bestframe_plugin.video.containers.edits import changes_speed
from bestframe_plugin.video.containers.moving_photos import A_PHOTO, clip_in_photo, is_photo_format, webp_as_video
from bestframe_plugin.video.io.origin import Location

Opened = tuple[InputContainer, VideoStream]

MAX_SIDE = 16384
MAX_PIXELS = 16384 * 9216
TOO_LARGE = (
    f"The picture is larger than 16K, the limit ({MAX_SIDE} pixels a side, {MAX_PIXELS // 10**6} million in all)."
)

# Every real video container and raw stream. Playlists and image sequences are left out: they open other files.
_FORMATS = (
    "apng,apv,asf,av1,avi,bink,cavsvideo,cine,dhav,dirac,dnxhd,dv,evc,flic,flv,gif,gxf,h261,h263,h264,hevc,ivf,"
    "live_flv,lxf,m4v,matroska,mjpeg,mlv,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,nsv,nut,nuv,obu,ogg,rm,smk,swf,vc1,"
    "vc1test,vvc,wtv,yuv4mpegpipe,aac,aiff,flac,mp3,wav"  # the last five only so as to be told apart as audio
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
SKIPS_UNREFERENCED = ("h264", "hevc", "mpeg1video", "mpeg2video")
_MOST_THREADS = 6
_THREAD_FRAME_BYTES = 100 << 20  # each decoding thread holds a frame of its own
_NOT_MOVING = Disposition.attached_pic | Disposition.timed_thumbnails
_OP_ATOM, _PARTITION_BYTES = bytes.fromhex("0d01020110"), 128  # a part of its label, in the first pack of an MXF file
_MOST_STILLS = 10  # a track of so few frames holds photos, if another has at least twice as many
# PyAV 18 raises on tags that are not UTF-8 unless told otherwise; upstream is removing the option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if "metadata_errors" in (inspect.getdoc(av.open) or "") else {}
)


class Hardware(NamedTuple):
    decoder: str  # as FFmpeg names the kind of device
    chroma_siting: str = "unspecified"  # as the container states it, which PyAV does not tell


def library_versions() -> str:
    return f"PyAV {av.__version__}, FFmpeg {av.ffmpeg_version_info}"


def exact(ratio: Any) -> Fraction | None:
    """One of PyAV's ratios, or None where it is unset. They are Fractions in PyAV 18, and a type of its own in 19."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio and ratio.denominator else None


def time_base_of(stream: VideoStream) -> Fraction:
    return exact(stream.time_base) or Fraction(1, 90000)


def claimed_rates(stream: VideoStream) -> list[Fraction]:
    """The frame rates that the header suggests, likeliest first. They are only hints."""
    return [rate for ratio in (stream.guessed_rate, stream.average_rate) if (rate := exact(ratio))]


def regular_file(path: Path) -> os.stat_result:
    """The status of a file that is safe to open and has content. A pipe would hang the decoder."""
    try:
        status = path.stat()
    except FileNotFoundError as error:
        raise DecodeError("There is no such file.") from error
    except OSError as error:
        raise DecodeError(f"The file cannot be read: {error.strerror}.") from error
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
        raise DecodeError(f"This is {kind}. Choose a file.")
    if status.st_size == 0:
        raise DecodeError("The file is empty. Is it still being copied?")
    return status


def open_stream(location: Location, *, unparsed: bool = False) -> Opened:
    """The open file and the video stream that a player would show. The caller closes the file.

    With `unparsed`, all that is known of a packet comes from the container, and none of it from the packet's bytes.
    An edit list that changes speed is left for the index to apply.
    """
    if isinstance(location, Path):
        regular_file(location)
    options = {"fflags": "+noparse+nofillin"} if unparsed else {}
    try:
        with contents_of(location) as contents:
            source: Any
            if clip := clip_in_photo(contents):
                checked_tracks(Contents(read_from(clip), len(clip)))
                source = io.BytesIO(clip)
            elif not (source := webp_as_video(contents)):
                if changes_speed(checked_tracks(contents)):
                    options["ignore_editlist"] = "1"
                source = _source(location)
        return _open(source, options)
    except PermissionError as error:
        raise DecodeError("The file cannot be read: permission denied.") from error
    except av.FFmpegError as error:
        raise DecodeError(_why_unopenable(location)) from error
    except OSError as error:
        raise DecodeError(f"The file cannot be read: {error.strerror}.") from error


def open_pipe(file: BinaryIO) -> Opened:
    try:
        return _open(file, {"analyzeduration": "1000000"})  # microseconds, for which the first frames are held up
    except av.FFmpegError as error:
        raise DecodeError("Standard input is not a video stream. Send Matroska, with `-f matroska -`.") from error


def _open(source: Any, options: dict[str, str]) -> Opened:
    container = av.open(source, "r", options=_OPTIONS | options, **_LENIENT_TAGS)
    try:
        return container, _main_stream(container)
    except DecodeError:
        container.close()
        raise


def make_decoder(stream: VideoStream, hardware: Hardware | None = None) -> VideoCodecContext:
    if hardware:
        return _hardware_decoder(stream, hardware)
    decoder = stream.codec_context
    has_alpha = {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode") == "1"
    if has_alpha and decoder.name in ("vp8", "vp9"):  # FFmpeg's own decoders ignore WebM's alpha plane
        decoder = cast(
            VideoCodecContext, av.CodecContext.create({"vp8": "libvpx"}.get(decoder.name, "libvpx-vp9"), "r")
        )
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    decoder.thread_type = "AUTO"
    # A skipped packet still takes a thread's turn, so skipping needs more threads than cores to keep them busy.
    cores = LOAD.cores_for_a_video()
    wanted = min(cores + (2 if decoder.name in SKIPS_UNREFERENCED else 1), _MOST_THREADS)
    layout = stream.codec_context.format
    frame_bits = _pixels(stream) * (layout.padded_bits_per_pixel if layout else 12)
    decoder.thread_count = 1 if cores == 1 else max(2, min(wanted, 8 * _THREAD_FRAME_BYTES // max(frame_bits, 1)))
    return decoder


def _hardware_decoder(stream: VideoStream, hardware: Hardware) -> VideoCodecContext:
    """CUDA's frames stay on the device, in the context that is current on this thread. Others are copied to memory."""
    stated, on_cuda = stream.codec_context, hardware.decoder == "cuda"
    # FFmpeg refuses the primary context, which PyAV would ask for, once torch has started it with other flags.
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"} if on_cuda else {}
    device = HWAccel(hardware.decoder, allow_software_fallback=False, options=options, is_hw_owned=on_cuda)
    # By the codec's own name: AV1's usual decoder, dav1d, takes no hardware.
    decoder = cast(VideoCodecContext, av.CodecContext.create(stated.codec.canonical_name, "r", device))
    if not decoder.is_hwaccel:
        raise DecodeError(f"{hardware.decoder} has no decoder for this codec.")
    for name in ("extradata", "colorspace", "color_range", "color_trc", "color_primaries"):  # the container's word
        setattr(decoder, name, getattr(stated, name))
    # The demuxer has found this out. H.264 need not state it, and a decoder that has to learn it drops a frame.
    decoder.reorder_depth = stated.reorder_depth
    decoder.options = {"max_pixels": str(MAX_PIXELS), "chroma_sample_location": hardware.chroma_siting}
    decoder.thread_count = 1  # each thread takes one of NVDEC's 32 surfaces
    return decoder


def stated_frames(path: Path) -> float:
    """A guess at the file's length from its header, or 0."""
    with suppress(DecodeError):
        container, stream = open_stream(path)
        with container:
            return stream.frames or (container.duration or 0) / av.time_base * float(
                next(iter(claimed_rates(stream)), 25)
            )
    return 0


def is_sound_atom(location: Location) -> bool:
    """Whether it is an MXF file of sound alone. P2 cards and Avid keep each track of a clip in a file (OP-Atom)."""
    with suppress(OSError, av.FFmpegError):
        with contents_of(location) as contents:
            if _OP_ATOM not in contents.read(0, _PARTITION_BYTES):
                return False
        with av.open(_source(location), "r", options=_OPTIONS, **_LENIENT_TAGS) as container:
            return bool(container.streams.audio and not container.streams.video)
    return False


def _source(location: Location) -> Any:
    """An absolute path, or FFmpeg would read `take:1.mp4` as a protocol."""
    return str(location.absolute()) if isinstance(location, Path) else location.open()


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise DecodeError(TOO_LARGE)


def _main_stream(container: InputContainer) -> VideoStream:
    streams = [stream for stream in container.streams.video if not stream.disposition & _NOT_MOVING]
    if not streams:
        if container.streams.audio:
            cover = " and a cover picture" if container.streams.video else ""
            raise DecodeError(f"The file has only audio{cover}. Choose a file with video.")
        raise DecodeError("The file has no video stream. Is it still being copied?")
    decodable = [stream for stream in streams if stream.codec_context is not None]
    if not decodable:
        raise DecodeError("FFmpeg has no decoder for this video's codec. Export it as H.264 or ProRes.")
    few = min(_MOST_STILLS, max(map(_stated_length, decodable)) / 2)
    main = max(
        decodable, key=lambda s: (_stated_length(s) > few, bool(s.disposition & Disposition.default), _pixels(s))
    )
    check_size(main.codec_context.width, main.codec_context.height)
    return main


def _stated_length(stream: VideoStream) -> float:
    """In frames. Where the header does not tell, the stream is taken to be long."""
    if stream.frames:
        return stream.frames
    seconds = float((stream.duration or 0) * time_base_of(stream))
    for key, text in stream.metadata.items():  # Matroska has only a tag
        if key.upper().startswith("DURATION") and (clock := re.fullmatch(r"(\d{1,9}):(\d\d):(\d\d\.?\d*)", text)):
            seconds = 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
    return seconds * float(next(iter(claimed_rates(stream)), 25)) or math.inf


def _pixels(stream: VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _why_unopenable(location: Location) -> str:
    with contents_of(location) as contents:
        if is_photo_format(contents):
            return A_PHOTO
        head = contents.read(0, 16)
    if head[4:8] in (b"ftyp", b"mdat", b"moov", b"wide", b"free"):
        return "The file is cut short before its index. Is it still being copied?"
    if head.startswith((b"ffconcat", b"#EXTM3U")):
        return "This is a playlist, not a video. Name the video files themselves."
    return "The file is not a video, or its start is damaged."
