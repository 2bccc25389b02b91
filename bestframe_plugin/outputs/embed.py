"""A copy of a video with a cover, chapters and markers. No stream is coded anew."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path

from bestframe_plugin.errors import OutputError
from bestframe_plugin.files import Content
from bestframe_plugin.outputs import mp4_cover, xmp
from bestframe_plugin.outputs.ffmpeg_program import require_ffmpeg, run_ffmpeg
from bestframe_plugin.outputs.markers.base import Markers
from bestframe_plugin.outputs.markers.wording import is_our_wording
from bestframe_plugin.video.containers.layout import Layout, Track, read_layout

Stage = Callable[[Content], AbstractContextManager[Path]]
"""Makes a temporary file beside the copy."""

_MUXERS_OWN_TAGS = ("encoder", "major_brand", "minor_version", "compatible_brands")
_REMEDY = "Remux it first: ffmpeg -i VIDEO -map 0 -c copy VIDEO.mkv"


def check_embeddable(video: Path, chapters: bool, markers: bool, force: bool) -> Layout:
    """Raises before any analysis where the copy could not be made."""
    layout = read_layout(video)
    with video.open("rb") as file:
        head = file.read(64)
    # A MOV gets a cover with its markers, as the mark of our copy, but few programs show it.
    is_mp4 = layout.container.startswith("mov") and (markers or not mp4_cover.is_quicktime(video))
    if markers and not is_mp4:
        raise OutputError(
            "Only MP4 and MOV can hold markers. Use --chapters, or `bestframe markers` for a separate file."
        )
    if markers:
        xmp.parse(mp4_cover.read_xmp(video))
    if not is_mp4 and not (layout.container.startswith("matroska") and b"webm" not in head):
        kind = {"mov": "QuickTime", "matroska": "WebM"}.get(name := layout.container.partition(",")[0], name)
        raise OutputError(f"A {kind} file cannot hold a cover; MP4 and MKV can. {_REMEDY}")
    if chapters and not force and not all(map(_is_our_chapter, layout.chapters)):
        raise OutputError("The video has chapters of its own. Leave out --chapters, or pass --force to replace them.")
    if chapters or not (is_mp4 and mp4_cover.is_plain(video)):
        require_ffmpeg()
    return layout


def embed(
    video: Path, layout: Layout, target: Path, jpeg: bytes, chapters: str | None, markers: Markers | None, stage: Stage
) -> None:
    """`chapters` is ffmetadata. Raises OutputError rather than leave a copy that lacks something."""
    is_mp4 = layout.container.startswith("mov")
    with ExitStack() as stack:

        def scratch(content: Content) -> Path:
            return stack.enter_context(stage(content)).absolute()

        def remux(more: list[str], copy: Path) -> None:
            run_ffmpeg([*arguments, *more, f"file:{copy.absolute()}"])

        arguments = ["-i", f"file:{video.absolute()}"]
        if chapters:
            arguments += ["-f", "ffmetadata", "-i", f"file:{scratch(_writer(chapters.encode()))}"]
        arguments += ["-map_metadata", "0", "-map_chapters", "1" if chapters else "0", "-c", "copy", "-copy_unknown"]
        if not is_mp4:
            remux(_matroska_arguments(layout, scratch, jpeg), target)
        else:
            source, packet, chapter_track = video, None, None
            if chapters or not mp4_cover.is_plain(video):  # ffmpeg drops XMP
                muxer = "mov" if mp4_cover.is_quicktime(video) else "mp4"
                source, packet = scratch(partial(remux, _mp4_arguments(layout, muxer))), mp4_cover.read_xmp(video)
                if chapters or layout.chapters:
                    chapter_track = len(_copied_to_mp4(layout))  # ffmpeg puts it right after them
            if markers:
                packet = xmp.with_markers(mp4_cover.read_xmp(video), markers)
            mp4_cover.copy_with_cover(source, target, jpeg, packet, chapter_track)
    _check_copy(layout, read_layout(target), jpeg)


def _is_our_chapter(title: str) -> bool:
    name, _, note = title.partition(". ")
    return title == "Start" or is_our_wording(name, note)


def _writer(data: bytes) -> Content:
    """As a function, since what a function writes is staged without a name, and so cannot be left behind."""

    def write(path: Path) -> None:
        path.write_bytes(data)

    return write


def _copied_to_mp4(layout: Layout) -> list[Track]:
    """ffmpeg cannot copy the tracks of timecode and chapters, but writes them anew."""
    return [track for track in layout.tracks if not track.picture and not _is_made_anew(track)]


def _mp4_arguments(layout: Layout, muxer: str) -> list[str]:
    arguments = [word for track in _copied_to_mp4(layout) for word in ("-map", f"0:{track.number}")]
    arguments += [word for key in _MUXERS_OWN_TAGS for word in ("-metadata", f"{key}=")]
    if created := layout.tags.get("creation_time"):  # ffmpeg 9 joins the header's and the tag's into one text
        arguments += ["-metadata", f"creation_time={created.partition(';')[0]}"]
    has_own_keys = any("." in key or key.isupper() for key in layout.tags)  # such as com.android.version
    flags = "+faststart" + "+use_metadata_tags" * has_own_keys
    return [*arguments, "-movflags", flags, "-strict", "unofficial", "-f", muxer]  # which keeps Dolby Vision's box


def _matroska_arguments(layout: Layout, scratch: Callable[[Content], Path], jpeg: bytes) -> list[str]:
    """ffmpeg shows attached pictures as video, and would copy them as tracks, so they are attached again."""
    kept = [track for track in layout.tracks if not track.picture]
    pictures = [(track.picture, track.tags) for track in layout.tracks if track.picture and not _is_cover(track)]
    arguments = [word for track in kept for word in ("-map", f"0:{track.number}")]
    cover = {"filename": "cover.jpg", "mimetype": "image/jpeg"}
    for number, (picture, tags) in enumerate([(jpeg, cover), *pictures], len(kept)):
        arguments += ["-attach", f"file:{scratch(_writer(picture))}"]
        arguments += [word for key, value in tags.items() for word in (f"-metadata:s:{number}", f"{key}={value}")]
    return [*arguments, "-f", "matroska"]


def _is_cover(track: Track) -> bool:
    return bool(track.picture) and track.tags.get("filename", "cover.").lower().startswith("cover.")


def _is_made_anew(track: Track) -> bool:
    is_chapters = track.tags.get("handler_name", "SubtitleHandler").strip() in ("SubtitleHandler", "Core Media Text")
    return track.kind == "data" and ("timecode" in track.tags or is_chapters)


def _check_copy(before: Layout, after: Layout, jpeg: bytes) -> None:
    def contents(layout: Layout) -> Counter[str]:
        tracks = [track for track in layout.tracks if not _is_cover(track) and not _is_made_anew(track)]
        streams = [f"a {track.kind} stream {track.codec}".strip() for track in tracks]
        return Counter(
            [*streams, *(f"the tag {key.lower()}" for key in layout.tags if key.lower() not in _MUXERS_OWN_TAGS)]
        )

    if lost := contents(before) - contents(after):
        raise OutputError(f"ffmpeg would lose {', '.join(lost)}, so no copy was made.")
    if [track.picture for track in after.tracks if _is_cover(track)] != [jpeg]:
        raise OutputError("ffmpeg dropped the cover, so no copy was made.")
