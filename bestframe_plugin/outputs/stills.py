"""Encoding images and saving them without ever replacing a file that is not ours."""

import errno
import io
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, cast

from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import OccupiedError, OutputError
from bestframe_plugin.files import publish, staged
from bestframe_plugin.outputs import tags
from bestframe_plugin.outputs.naming import MOST_ALTERNATES, Destination, Encoding, alternate_path, format_of
from bestframe_plugin.outputs.ownership import KEPT_OUTPUTS, Claim, Occupant
from bestframe_plugin.results import Pick, Picks, VideoInfo
from bestframe_plugin.storage import refuse_linked_folders
from bestframe_plugin.video.pictures.picture import to_width, without_alpha

_QUALITY, _FULL_COLOUR_QUALITY, _LEAST_FITTED_QUALITY = 92, 90, 45
_AVIF_QUALITY, _AVIF_SPEED = 75, 8  # about as faithful as the other formats are at their default
_LEAST_FITTED_WIDTH = 32
_LEAST_SHRINK = 0.95  # of the width, at each step towards a size
_PNG_COMPRESSION = 3
_DEFAULT_ENCODING = Encoding()
_WEBP_MAX_SIDE = 16383
_XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:CreatorTool="{}"/></rdf:RDF></x:xmpmeta>'
)
_ADVICE = {
    errno.ENOSPC: "Free some space, or choose another place with -o.",
    errno.EDQUOT: "Free some space, or choose another place with -o.",
}
_RACES = 4  # one for each name that a video can fall back to


def encode(
    pixels: Pixels,
    image_format: str,
    owner: tags.Owner,
    encoding: Encoding = _DEFAULT_ENCODING,
    taken: datetime | None = None,
) -> bytes:
    """RGB or RGBA pixels as a tagged image, in memory: Pillow can leave a cut file on a full disk without a word.

    To fit a size, the quality is lowered first, but only as far as still looks well. Then the picture is shrunk.
    """
    best, most = encoding.quality or (_AVIF_QUALITY if image_format == "avif" else _QUALITY), encoding.max_bytes
    encoded = partial(_encode, image_format, owner.text(), _exif(taken) if taken else b"")
    image = encoded(pixels, best)
    if most is None or len(image) <= most:
        return image
    qualities = range(best if image_format == "png" else min(best, _LEAST_FITTED_QUALITY), best + 1)
    scaled = pixels
    while (size := len(encoded(scaled, qualities[0]))) > most:
        width = int(scaled.shape[1] * min((most / size) ** 0.5, _LEAST_SHRINK))
        if width < _LEAST_FITTED_WIDTH:
            raise OutputError(f"No usable picture fits in {most} bytes. Raise --max-bytes.")
        scaled = to_width(pixels, width)
    step = bisect_right(qualities, most, 1, key=lambda quality: len(encoded(scaled, quality)))
    return encoded(scaled, qualities[step - 1])


def _exif(taken: datetime) -> bytes:
    exif, stamp = Image.Exif(), taken.isoformat(timespec="milliseconds")
    zone = {ExifTags.Base.OffsetTimeOriginal: stamp[-6:]} if taken.tzinfo else {}
    exif[ExifTags.IFD.Exif] = zone | {
        ExifTags.Base.DateTimeOriginal: taken.strftime("%Y:%m:%d %H:%M:%S"),
        ExifTags.Base.SubsecTimeOriginal: f"{taken.microsecond // 1000:03}",
    }
    return exif.tobytes()


def _encode(image_format: str, tag: str, exif: bytes, pixels: Pixels, quality: int) -> bytes:
    options: dict[str, Any]
    if image_format == "jpeg":
        pixels, options = without_alpha(pixels), {"quality": quality, "comment": tag}
        options |= {"subsampling": 0} if quality >= _FULL_COLOUR_QUALITY else {"optimize": True}
    elif image_format == "png":
        options = {"pnginfo": PngInfo(), "compress_level": _PNG_COMPRESSION}
        options["pnginfo"].add_text("Software", tag)
    elif image_format == "avif":  # its bytes vary with the number of threads
        options = {"quality": quality, "xmp": _XMP.format(tag).encode(), "speed": _AVIF_SPEED, "max_threads": 2}
    else:
        if max(pixels.shape) > _WEBP_MAX_SIDE:
            raise OutputError(f"WebP holds at most {_WEBP_MAX_SIDE} pixels a side. Use --width, JPEG or PNG.")
        options = {"quality": quality, "xmp": _XMP.format(tag).encode()}
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, image_format, exif=exif, **options)
    return tags.seal(buffer.getvalue())


def save_picks(
    claim: Claim,
    picks: Picks,
    destination: Destination,
    render: Callable[[list[int]], Iterable[tuple[int, Pixels]]],
    encoding: Encoding = _DEFAULT_ENCODING,
    keep_date: bool = False,
) -> list[AnyPath]:
    """Save a still for each of `picks.flattened()`, and return their paths. `render` gives frames by number.

    Earlier stills that these outdate are discarded.
    """

    def path_of(stem: str, pick: Pick) -> AnyPath:
        return destination.path(claim.default_folder, stem, pick)

    def paths_of(stem: str) -> dict[int, AnyPath]:
        paths = {}
        for pick in picks:
            paths[pick.frame_index] = still = path_of(stem, pick)
            paths |= {one.frame_index: alternate_path(still, one.rank) for one in pick.alternates}
        return paths

    dates = {pick.frame_index: date_of(picks.video, pick) for pick in picks.flattened() if keep_date}
    for races_left in reversed(range(_RACES)):
        stem, superseded = claim.choose(lambda stem: list(paths_of(stem).values()))
        paths = paths_of(stem)
        if claim.mirrored and not destination.folder:
            refuse_linked_folders(claim.default_folder, paths.values())
        try:
            save_images(claim, paths, render(list(paths)), encoding, dates)
            break
        except OccupiedError:  # perhaps only since the name was chosen
            if not races_left:
                raise
    for path in superseded:
        claim.discard(path)
        _discard_alternates(claim, path)
    for pick in picks:
        _discard_alternates(claim, paths[pick.frame_index], len(pick.alternates))
    for rank in count(picks[-1].rank + 1):  # a longer series from an earlier run would pass for part of this one
        stale = path_of(stem, replace(picks[-1], rank=rank))
        if stale in paths.values() or claim.occupant(stale) == Occupant.FREE:
            break
        claim.discard(stale)
        _discard_alternates(claim, stale)
    return list(paths.values())


def _discard_alternates(claim: Claim, still: AnyPath, kept: int = 0) -> None:
    """On a disk it looks past a gap, which a user leaves by taking one. In a bucket each look costs a request."""
    for number in range(kept + 1, MOST_ALTERNATES + 1):
        path = alternate_path(still, number)
        if not claim.is_on_disk(path) and claim.occupant(path) == Occupant.FREE:
            break
        claim.discard(path)


def date_of(video: VideoInfo, pick: Pick) -> datetime | None:
    taken = video.recorded_at and video.recorded_at + timedelta(seconds=float(pick.time_seconds))
    return taken.replace(tzinfo=None) if taken and not video.recorded_zone_is_known else taken


def save_images(
    claim: Claim,
    paths: Mapping[int, AnyPath],
    images: Iterable[tuple[int, Pixels]],
    encoding: Encoding = _DEFAULT_ENCODING,
    dates: Mapping[int, datetime | None] | None = None,
) -> None:
    """Save each image under its key's path. None gets its name until all are safely on disk, except in a bucket.

    An output that is not this job's to replace is left as it is, and is no failure if it has the same picture.
    """
    if len(set(paths.values())) < len(paths):
        raise OutputError("Two picks would share a name. Put {rank} or {frame} in the pattern.")
    kept = {path for path in paths.values() if not claim.force and claim.occupant(path) in KEPT_OUTPUTS}
    existing = {path for path in paths.values() if path not in kept and claim.check(path)}

    def encoded() -> Iterator[tuple[AnyPath, bytes]]:
        for key, pixels in images:
            path = paths[key]
            data = encode(pixels, format_of(path), claim.owner(path), encoding, (dates or {}).get(key))
            if path in kept:
                if _shows_the_same(path, data):
                    continue
                claim.check(path)
            yield path, data

    if claim.is_on_disk(next(iter(paths.values()))):
        _save_files(claim, cast(list[Path], [*paths.values()]), cast(Iterable[tuple[Path, bytes]], encoded()), existing)
        return
    for path, data in encoded():
        claim.upload(path, data)


def _shows_the_same(path: AnyPath, image: bytes) -> bool:
    with suppress(OSError), Image.open(io.BytesIO(path.read_bytes())) as old, Image.open(io.BytesIO(image)) as new:
        return (old.format, old.size, old.tobytes()) == (new.format, new.size, new.tobytes())
    return False


def _save_files(claim: Claim, paths: list[Path], images: Iterable[tuple[Path, bytes]], existing: set[AnyPath]) -> None:
    path, created = paths[0], list[Path]()
    try:
        with ExitStack() as stack:
            ready = {}
            for path, data in images:
                path.parent.mkdir(parents=True, exist_ok=True)
                ready[path] = stack.enter_context(staged(path.parent, data, claim.label, claim.access(path)))
            for path in filter(ready.__contains__, paths):
                try:  # checked again: rendering took time, in which the user may have edited it
                    publish(ready[path], path, replace=path in existing and claim.check(path))
                except FileExistsError as error:
                    raise OccupiedError(path, "was written by something else meanwhile") from error
                created += [] if path in existing else [path]
        created.clear()
    except OSError as error:
        advice = _ADVICE.get(error.errno or 0, "Choose another place with -o.")
        raise OutputError(f"Cannot write {path}: {error.strerror}. {advice}") from error
    finally:
        for unfinished in created:
            with suppress(OSError):
                unfinished.unlink()
