"""Crop every video of a folder to each shape, draw sheets of the crops, and count the faces that were cut.

Faces are found afresh in each whole still, so those that the crop did not know of count too.
"""

from fractions import Fraction
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from bestframe_plugin import assets
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.features.faces.detect import detect_faces
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.finding import find_videos
from bestframe_plugin.jobs.posters import find_posters, render
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import open_video

_SHAPES = (Fraction(16, 9), Fraction(1), Fraction(9, 16))
_HEIGHT, _COLUMNS, _ROWS = 90, 4, 10
_CUT_SHARE = 0.03  # of a face's box, whose edge is not that sure


def cut_faces(detector: OnnxNetwork, whole: Pixels, cut: Pixels) -> int:
    """Those that the crop's edge runs through, though they are small enough to fit."""
    match = cv2.matchTemplate(whole[..., 1].copy(), cut[..., 1].copy(), cv2.TM_SQDIFF)
    corner, size, count = np.array(cv2.minMaxLoc(match)[2]), np.array(cut.shape[1::-1]), 0
    for face in detect_faces(detector, whole):
        first, last = (np.clip(face.centre + side * face.width / 2, 0, whole.shape[1::-1]) for side in (-1, 1))
        inside = (np.minimum(last, corner + size) - np.maximum(first, corner)).clip(0).prod() / (last - first).prod()
        count += bool(_CUT_SHARE < inside < 1 - _CUT_SHARE and (last - first <= size).all())
    return count


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sheets", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path, sheets: Path) -> None:
    detector, strips, cuts = OnnxNetwork(assets.require_face_models() / assets.DETECTOR), [], 0
    videos = [path for path, _ in find_videos(folder)]
    for video in videos:
        strip = []
        with open_video(video, Scoring()) as scorer:
            for shape in _SHAPES:
                posters, stills = PosterJob(crop=f"{shape.numerator}:{shape.denominator}"), scorer.store.stills
                picks = find_posters(scorer, posters)
                [(_, whole)], [(_, cut)] = stills([picks[0].frame_index]), render(stills, picks, posters)
                if count := cut_faces(detector, whole, cut):
                    click.echo(f"{video.name}, {shape}: {count} cut")
                cuts += count
                small = cv2.resize(cut, (round(_HEIGHT * shape), _HEIGHT), interpolation=cv2.INTER_AREA)
                strip.append(np.pad(small, ((2, 2), (1, 1), (0, 0)), constant_values=255))
        strips.append(np.pad(np.hstack(strip), ((0, 0), (0, 10), (0, 0)), constant_values=255))
    sheets.mkdir(parents=True, exist_ok=True)
    strips += [np.zeros_like(strips[0])] * (-len(strips) % (_COLUMNS * _ROWS))
    for number, page in enumerate(np.reshape(strips, (-1, _ROWS, _COLUMNS, *strips[0].shape))):
        Image.fromarray(np.vstack([np.hstack(list(row)) for row in page])).save(sheets / f"{number}.png")
    click.echo(f"{cuts} faces cut in {len(videos) * len(_SHAPES)} crops of {len(videos)} videos")


if __name__ == "__main__":
    main()
