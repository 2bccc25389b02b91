"""Turns videos and photos into small stacks of square frames, so that training never decodes the originals."""

import argparse
import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import av
import cv2
import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import BestFrameError
from bestframe_plugin.ratings import RatedClip, read_ratings
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE, shrink
from bestframe_plugin.video.source import Video
from development.distillation import LABEL_SIDE, RATED_SIDE, STORED_SIDE

_RATED_CRF, _STORED_CRF = 15, 23
_SHORT_FRAMES, _MOST_FRAMES = 14, 150
_SHORT_SECONDS, _KEYFRAME_SECONDS = 12, 40  # an unrated video is read to the first, or past the second by keyframes
_PHOTOS_PER_STACK = 100


def pack_rated(clip: RatedClip, work: Path, distil: bool) -> None:
    """The rated frames as the product would see them. With `distil`, they also join the frames to learn from."""
    if (path := _path(work / "rated", clip.path)).exists():
        return
    with Video(clip.path) as video:
        frames = {picture.frame_index: picture.rgb(ANALYSIS_SIDE) for picture in video.read(clip.means)}
    about = {"source": str(clip.path), "frames": list(frames)}
    if distil:
        _write(_path(work / "frames", clip.path), list(frames.values()), STORED_SIDE, _STORED_CRF, about)
    _write(path, list(frames.values()), RATED_SIDE, _RATED_CRF, about)


def pack_video(source: Path, work: Path) -> None:
    if (path := _path(work / "frames", source)).exists():
        return
    with Video(source) as video:
        seconds = video.info.seconds()
        if seconds[-1] > _KEYFRAME_SECONDS and len(video.keyframes) >= _SHORT_FRAMES:
            choices, count = np.asarray(video.keyframes), _MOST_FRAMES
        else:
            choices, count = np.flatnonzero(seconds < _SHORT_SECONDS), _SHORT_FRAMES
        wanted = choices[np.linspace(0, len(choices) - 1, count).astype(int)]
        frames = {picture.frame_index: picture.rgb(ANALYSIS_SIDE) for picture in video.read(set(wanted.tolist()))}
    _write(path, list(frames.values()), STORED_SIDE, _STORED_CRF, {"source": str(source), "frames": list(frames)})


def pack_photos(sources: Sequence[Path], work: Path, masked: bool = False) -> None:
    """With `masked`, each photo has its salient object's mask beside it, as NAME.mask.png."""
    for start in range(0, len(sources), _PHOTOS_PER_STACK):
        part = sources[start : start + _PHOTOS_PER_STACK]
        if not (path := _path(work / "frames", *part)).exists():
            photos = {str(one): rgb for one in part if (rgb := cv2.imread(str(one), cv2.IMREAD_COLOR_RGB)) is not None}
            _write(path, list(photos.values()), STORED_SIDE, _STORED_CRF, {"photos": list(photos)})
            if masked:
                masks = [cv2.imread(str(Path(one).with_suffix(".mask.png")), cv2.IMREAD_GRAYSCALE) for one in photos]
                np.save(
                    path.with_suffix(".npy"), [shrink(np.asarray(mask), (LABEL_SIDE, LABEL_SIDE)) for mask in masks]
                )


def _path(folder: Path, *sources: Path) -> Path:
    return folder / f"{hashlib.sha256(repr([str(source) for source in sources]).encode()).hexdigest()[:16]}.json"


def _write(path: Path, pictures: Sequence[Floats], side: int, crf: int, about: dict[str, object]) -> None:
    """The description goes last, so that its presence means a whole stack."""
    if not pictures:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.with_suffix(".mp4")), "w") as container:
        stream = container.add_stream("libx264", 1, {"crf": str(crf), "preset": "superfast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = side, side, "yuv444p"
        for number, rgb in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(shrink(rgb, (side, side)), "rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    path.write_text(json.dumps(about | {"aspects": [round(rgb.shape[1] / rgb.shape[0], 3) for rgb in pictures]}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("kind", choices=["held-out", "rated", "videos", "photos", "masked-photos"])
    parser.add_argument("listing", type=Path, help="a ratings CSV, or for videos and photos a path on each line")
    options = parser.parse_args()
    if options.kind.endswith("photos"):
        photos = [Path(line) for line in options.listing.read_text().splitlines()]
        return pack_photos(photos, options.work, masked=options.kind == "masked-photos")
    items = options.listing.read_text().splitlines() if options.kind == "videos" else read_ratings(options.listing)
    for item in items:
        try:
            if isinstance(item, str):
                pack_video(Path(item), options.work)
            else:
                pack_rated(item, options.work, distil=options.kind == "rated")
        except BestFrameError as error:
            print(error, file=sys.stderr)
    return None


if __name__ == "__main__":
    main()
