"""Whether `pick` ever prefers a spoiled copy: each trial is a real clip's frames twice over, one time spoiled."""

import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import av
import click
import cv2
import numpy as np
from numpy.random import Generator

from bestframe_plugin import find_best_frames
from bestframe_plugin.arrays import Pixels
from bestframe_plugin.video.source import Video

_FRAMES, _RATE = 15, 15
_LONG_SIDES = (1280, 1280, 1920, 1920, 2560, 3840)
_LEAST_SOURCE_SIDE = 850  # a smaller clip, enlarged, is soft already
_FLASHED_FRAMES = 3

Spoiler = Callable[[Pixels, int], Pixels]
"""Takes a frame and its place in the twin."""


def spoilers(width: int, random: Generator) -> dict[str, Spoiler]:
    defocus, reach, angle = (
        random.uniform(2.5, 6) * width / 1000,
        random.uniform(3, 8) * width / 1000,
        random.uniform(0, np.pi),
    )
    gain, lift = random.uniform(1.2, 1.8), random.uniform(40, 90)
    side = 2 * round(reach) + 1
    step = np.rint(reach * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    streak = cv2.line(
        np.zeros((side, side), np.float32), (side // 2 - step).tolist(), (side // 2 + step).tolist(), (1,)
    )

    def lit(rgb: Pixels, _: int) -> Pixels:
        return np.asarray(cv2.convertScaleAbs(rgb, alpha=gain, beta=lift))

    return {
        "soft": lambda rgb, _: np.asarray(cv2.GaussianBlur(rgb, (0, 0), width / 1000)),
        "out of focus": lambda rgb, _: np.asarray(cv2.stackBlur(rgb, (2 * round(2.45 * defocus) + 1,) * 2)),
        "shaken": lambda rgb, _: np.asarray(cv2.filter2D(rgb, -1, streak / streak.sum())),
        "overexposed": lit,
        "flashed": lambda rgb, place: lit(rgb, place) if place < _FLASHED_FRAMES else rgb,
    }


def write_trial(clips: list[Path], seed: int, path: Path) -> tuple[str, range]:
    """The kind of fault, and the frames that have it."""
    random = np.random.default_rng(seed)
    with Video(clips[random.integers(len(clips))]) as video:
        info, step = video.info, max(round(video.info.rate / _RATE), 1)
        first = int(random.integers(max(info.frame_count - step * _FRAMES, 1)))
        scale = random.choice(_LONG_SIDES) / max(info.width, info.height)
        size = 2 * round(scale * info.width / 2), 2 * round(scale * info.height / 2)
        pictures = video.read(range(first, info.frame_count, step)[:_FRAMES])
        clean = [np.asarray(cv2.resize(own.rgb(10**4), size, interpolation=cv2.INTER_CUBIC), "u1") for own in pictures]
    ways = spoilers(max(size), random)
    kind = list(ways)[seed % len(ways)]
    spoiled = [ways[kind](rgb, place) for place, rgb in enumerate(clean)]
    start = len(clean) * int(random.integers(2))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _RATE, {"preset": "ultrafast", "crf": "20"})
        stream.width, stream.height = size
        for rgb in clean + spoiled if start else spoiled + clean:
            planes = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    return kind, range(start, start + (_FLASHED_FRAMES if kind == "flashed" else len(clean)))


def large_clips(footage: Path) -> list[Path]:
    def side(path: Path) -> int:
        with Video(path) as video:
            return max(video.info.width, video.info.height)

    clips = sorted(path for kind in ("portrait", "everyday", "action") for path in footage.glob(f"{kind}/*"))
    return [path for path in clips if side(path) >= _LEAST_SOURCE_SIDE]


@click.command(help=__doc__)
@click.argument("footage", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--trials", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Of the first trial.")
def main(footage: tuple[Path, ...], trials: int, seed: int) -> None:
    clips = [clip for folder in footage for clip in large_clips(folder)]
    tried, lost = Counter[str](), Counter[str]()
    for own_seed in range(seed, seed + trials):
        with tempfile.TemporaryDirectory() as folder:
            kind, spoiled = write_trial(clips, own_seed, path := Path(folder, "twins.mp4"))
            picked = find_best_frames(path, cache=False)[0].frame_index
        tried[kind] += 1
        if picked in spoiled:
            lost[kind] += 1
            click.echo(f"Seed {own_seed}: frame {picked} is {kind}.")
    for kind, count in tried.items():
        click.echo(f"{kind}: the spoiled twin won {lost[kind]} of {count}, from {len(clips)} clips")


if __name__ == "__main__":
    main()
