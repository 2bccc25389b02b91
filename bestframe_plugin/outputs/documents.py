"""Saving a marker file, a preview or a copy without ever replacing a file that is not ours."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from bestframe_plugin.buckets.paths import AnyPath, ObjectPath
from bestframe_plugin.errors import OutputError, os_errors_as
from bestframe_plugin.files import Content, file_version, fit_name, publish, staged
from bestframe_plugin.outputs import mp4_cover, notes, objects, tags
from bestframe_plugin.outputs.ownership import KEPT_OUTPUTS, Claim
from bestframe_plugin.storage import holds
from bestframe_plugin.video.containers.contents import contents_of

_OUR_VIDEO_NAME = re.compile(r"-(preview|cover)\.\w+$")
_TAG_REACH_BYTES = 4 << 20  # more than a cover takes


def default_path(claim: Claim, folder: AnyPath | None, ending: str) -> AnyPath:
    """The video's name and the ending, in `folder` or else where its outputs go by default."""
    folder = folder or claim.default_folder
    return folder / file_name(claim.choose(lambda stem: [folder / file_name(stem, ending)]).stem, ending)


def file_name(stem: str, ending: str) -> str:
    """Kodi loads any WebVTT file that starts with the video's name as subtitles, so there the ending comes first."""
    if not ending.endswith(".vtt"):
        return fit_name(stem + ending)
    name = f"{ending[1:].removesuffix('.vtt')}-{stem}.vtt"
    return fit_name(f"_{name}" if name.lower().startswith(stem.lower()) else name)  # a film may be called M


def save_document(claim: Claim, path: AnyPath, content: Content) -> None:
    """The note is written first, so the file is ours wherever this is cut off."""
    if not claim.is_on_disk(path):
        assert isinstance(content, bytes)  # only a copy of a video is written by a function
        claim.upload(path, content)
        return
    with os_errors_as(OutputError, f"Cannot write {path}", "Choose another place with -o."):
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged(path.parent, content, claim.label, claim.access(path)) as temporary:
            is_same = isinstance(content, bytes) and holds(path, content)
            if is_same and not claim.force and claim.occupant(path) in KEPT_OUTPUTS:
                return  # it says the same already, and stays whose it is
            replaces = claim.check(path, unchanged=is_same)
            notes.write(temporary, claim.owner(path))
            publish(temporary, path, replace=replaces, label=claim.label)


def is_our_video(path: str) -> bool:
    """Whether it is a preview or a copy that bestframe wrote, which must not be taken for new footage."""
    return bool(_OUR_VIDEO_NAME.search(path)) and _is_tagged_or_noted(path, file_version(path))


def is_our_object(path: ObjectPath, version: str) -> bool:
    """As `is_our_video`. Raises OSError."""
    return bool(_OUR_VIDEO_NAME.search(path.key)) and not version.startswith("0:") and _is_tagged_object(path, version)


@lru_cache(1 << 16)
def _is_tagged_object(path: ObjectPath, version: str) -> bool:
    return objects.is_tagged(path, _TAG_REACH_BYTES)


@lru_cache(1 << 16)
def _is_tagged_or_noted(name: str, version: str | None) -> bool:
    """The tag lies at the file's start, at its end, or at the end of an MP4's index. Format 1 previews have none."""
    with suppress(OSError), contents_of(Path(name)) as file:
        for end in (_TAG_REACH_BYTES, file.size, mp4_cover.index_end(file)):
            if tags.TAG.search(file.read(max(end - _TAG_REACH_BYTES, 0), _TAG_REACH_BYTES)):
                return True
        return bool(notes.owners(Path(name)))
    return False
