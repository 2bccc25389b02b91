"""How many of the picks in `pick --json` files lie at a shot's edge, beside as many frames drawn by chance.

Cuts are found without bestframe's scan, by the rule of PySceneDetect's content detector: the mean change of hue,
saturation and value from one frame to the next.
"""

import json
from itertools import pairwise
from pathlib import Path

import click
import cv2
import numpy as np

from bestframe_plugin.video.source import Video

_EDGE_FRAMES = 3
_CUT_CHANGE = 27  # its default threshold
_OVER_MOVEMENT = 2.0  # times the median change around, so that fast motion is not taken for cuts
_SIDE = 256


def at_edge(video: Video, frame: int) -> bool:
    """Whether it is one of the first or last three frames of its shot."""
    around = range(max(frame - _EDGE_FRAMES, 0), min(frame + _EDGE_FRAMES + 1, video.info.frame_count))
    pictures = [cv2.cvtColor(picture.rgb(_SIDE), cv2.COLOR_RGB2HSV) for picture in video.read(around)]
    changes = [cv2.absdiff(one, other).mean() for one, other in pairwise(pictures) if one.shape == other.shape]
    return bool(changes and max(changes) > max(_CUT_CHANGE, _OVER_MOVEMENT * float(np.median(changes))))


@click.command(help=__doc__)
@click.argument("results", metavar="PICKS.jsonl...", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(results: tuple[Path, ...]) -> None:
    for path in results:
        random, picked, drawn, counts = np.random.default_rng(0), [], [], []
        for result in map(json.loads, path.read_text("utf-8").splitlines()):
            frames = sorted(pick["frame"] for pick in result["picks"])
            counts.append(len(frames))
            with Video(Path(result["video"])) as video:
                picked += [at_edge(video, frame) for frame in frames]
                if path == results[0]:
                    drawn += [at_edge(video, int(n)) for n in random.integers(video.info.frame_count, size=len(frames))]
        if drawn:
            click.echo(f"By chance: {sum(drawn)} of {len(drawn)} at an edge, {np.mean(drawn):.0%}")
        click.echo(f"{path.stem}: {sum(picked)} of {len(picked)} at an edge, {np.mean(picked):.0%}; picks: {counts}")


if __name__ == "__main__":
    main()
