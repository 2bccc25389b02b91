"""What `--enhance` gains before levels and sharpening, beside ffmpeg's hqdn3d and atadenoise at their defaults.

The truth is a stretch of each video, shrunk so that its own noise and compression hardly count. It is spoiled in
several ways, and the middle frame of each result is compared with it. Gains are in dB of PSNR over the plain frame.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.compose.merging import REACH, merge
from bestframe_plugin.video.pictures.picture import fit, to_size
from bestframe_plugin.video.source import Video

_SIDE, _FRAMES, _MIDDLE = 640, 32, 20  # hqdn3d needs a run-up
_FAST = 4  # times the speed
_RIVALS = ("hqdn3d", "atadenoise")
_BLOCK = 16
_RUNS = 3
_CAMERA_PHOTOS = "Canon5D2_*_6400_*_real.JPG"  # one camera, at ISO 6400

Noise = Callable[[Pixels, np.random.Generator], Floats]


def white_noise(frame: Pixels, random: np.random.Generator) -> Floats:
    return 10 * random.standard_normal(frame.shape, np.float32)


def sensor_noise(frame: Pixels, random: np.random.Generator) -> Floats:
    """Shared by neighbouring pixels, coarser in colour than in brightness, and stronger in the shadows."""
    grey = cv2.GaussianBlur(random.standard_normal(frame.shape[:2], np.float32), (0, 0), 0.6)
    colour = cv2.GaussianBlur(random.standard_normal(frame.shape, np.float32), (0, 0), 1.2)
    strength = 11 - 6 * frame.mean(2, keepdims=True) / 255
    return np.asarray(strength * (grey[..., None] / grey.std() + 0.5 * colour / colour.std()))


def camera_noise(folder: Path) -> Noise:
    """From PolyU's pairs of a photo and the mean of many. Each frame gets another part of another photo's noise."""
    residuals = []
    for path in sorted(folder.glob(_CAMERA_PHOTOS)):
        pair = path, path.with_name(path.name.replace("_real", "_mean"))
        noisy, mean = (np.asarray(Image.open(own), np.float32) for own in pair)
        residuals.append(noisy - mean - (noisy - mean).mean((0, 1)))
    if not residuals:
        raise click.BadParameter(f"{folder} holds no {_CAMERA_PHOTOS}.")

    def noise(frame: Pixels, random: np.random.Generator) -> Floats:
        residual = residuals[random.integers(len(residuals))]
        rows, columns = (random.integers(residual.shape[axis]) + np.arange(frame.shape[axis]) for axis in (0, 1))
        return np.asarray(residual.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap"))

    return noise


Cases = dict[str, tuple[Noise | None, int, str]]
"""The noise, x264's CRF, and what happens in the video."""

CASES: Cases = {
    "white noise, lossless": (white_noise, 0, "plain"),
    "sensor noise, CRF 18": (sensor_noise, 18, "plain"),
    "sensor noise, CRF 26": (sensor_noise, 26, "plain"),
    "sensor noise, CRF 18, four times the speed": (sensor_noise, 18, "fast"),
    "sensor noise, CRF 18, a cut after the frame": (sensor_noise, 18, "cut"),
    "clean, CRF 18": (None, 18, "plain"),
    "clean, CRF 26": (None, 26, "plain"),
    "clean, CRF 18, four times the speed": (None, 18, "fast"),
}


def stretch(path: Path, step: int) -> list[Pixels]:
    with Video(path) as video:
        count = video.info.frame_count
        step = max(min(step, count // _FRAMES), 1)
        first = max(count - step * _FRAMES, 0) // 2
        width, height = (side // 2 * 2 for side in fit((video.info.width, video.info.height), _SIDE))
        stills = video.stills(range(first, first + step * _FRAMES, step))
        return [to_size(pixels[..., :3], (width, height)) for _, pixels in stills]


def write(frames: list[Pixels], crf: int, path: Path) -> Path:
    height, width = frames[0].shape[:2]
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-i", "-"]
    _ffmpeg(source, crf, path, np.stack(frames).tobytes())
    return path


def _ffmpeg(source: list[str], crf: int, path: Path, data: bytes | None = None) -> None:
    coding = ["-pix_fmt", "yuv420p", "-crf", str(crf), "-preset", "veryfast" if crf else "ultrafast", "-threads", "1"]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *source, *coding, str(path)], input=data, check=True)


def around_middle(path: Path, reach: int = 0) -> list[Pixels]:
    with Video(path) as video:
        return [pixels for _, pixels in video.stills(range(_MIDDLE - reach, _MIDDLE + reach + 1))]


def trials(path: Path, cases: Cases, folder: Path) -> Iterator[tuple[str, Pixels, list[Pixels], list[Pixels]]]:
    """Each case's name, its true frame, the spoiled frames around that, and each rival's frame."""
    plain = stretch(path, 1)
    turned = [np.ascontiguousarray(frame[::-1, ::-1]) for frame in plain]  # the same colours, so a hard cut to see
    videos = {"plain": plain, "fast": stretch(path, _FAST), "cut": plain[: _MIDDLE + 1] + turned[_MIDDLE + 1 :]}
    truths = {kind: around_middle(write(own, 0, folder / "truth.mp4"))[0] for kind, own in videos.items()}
    for name, (noise, crf, kind) in cases.items():
        random, frames = np.random.default_rng(0), videos[kind]
        if noise:
            frames = [(frame + noise(frame, random)).round().clip(0, 255).astype(np.uint8) for frame in frames]
        spoiled, rivals = write(frames, crf, folder / "spoiled.mp4"), []
        for rival in _RIVALS:
            _ffmpeg(["-i", str(spoiled), "-vf", rival], 0, folder / "rival.mp4")
            rivals += around_middle(folder / "rival.mp4")
        yield name, truths[kind], around_middle(spoiled, REACH), rivals


def gain(truth: Pixels, plain: Pixels, result: Pixels) -> float:
    return float(cv2.PSNR(truth, result) - cv2.PSNR(truth, plain))


def ghost(truth: Pixels, plain: Pixels, result: Pixels) -> float:
    """How much further from the truth the worst block has come, in levels of 255, root mean square."""
    size = truth.shape[1] // _BLOCK, truth.shape[0] // _BLOCK
    squares = (np.square(own.astype(np.float32) - truth).mean(2) for own in (plain, result))
    before, after = (np.sqrt(cv2.resize(own, size, interpolation=cv2.INTER_AREA)) for own in squares)
    return float((after - before).max())


def measured(truth: Pixels, frames: list[Pixels], rivals: list[Pixels]) -> list[float]:
    plain = frames[REACH]
    merged = merge(plain, frames[REACH - 1 :: -1], frames[REACH + 1 :])
    return [ghost(truth, plain, merged), *(gain(truth, plain, own) for own in (merged, *rivals))]


def report(rows: dict[str, list[list[float]]]) -> None:
    click.echo(f"| Video | Mean gain | Least gain | {' | '.join(_RIVALS)} | Worst block |\n|---|---|---|---|---|---|")
    for name, own in rows.items():
        ghosts, ours, *rivals = np.array(own).T
        figures = [ours.mean(), ours.min(), *(rival.mean() for rival in rivals), ghosts.max()]
        click.echo(f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |")


def report_cost(video: Path, folder: Path) -> None:
    """Of the whole command, without the cache, on two seconds of the video at 1080p with noise added."""
    clip = folder / "1080p.mp4"
    _ffmpeg(["-i", str(video), "-t", "2", "-an", "-vf", "scale=1920:1080,noise=alls=12:allf=t"], 23, clip)
    command = [sys.executable, "-m", "bestframe_plugin", "pick", str(clip), "--no-cache"]
    for name, options in (("pick", []), ("pick --enhance", ["--enhance"])):
        runs = []
        for _ in range(_RUNS):
            start = time.perf_counter()
            with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise click.ClickException(f"{name} failed.")
            runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000))
        click.echo("{}: {:.1f} s, {:.1f} processor seconds, {:.0f} MB".format(name, *np.median(runs, 0)))


@click.command(help=__doc__)
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--cost", is_flag=True, help="Only measure time and memory, on the first video. For Linux.")
@click.option("--camera", type=click.Path(exists=True, path_type=Path), help="Use the noise of PolyU's CroppedImages.")
def main(videos: tuple[Path, ...], cost: bool, camera: Path | None) -> None:
    cases = CASES
    if camera:
        noise = camera_noise(camera)
        cases = {f"camera noise, CRF {crf}": (noise, crf, "plain") for crf in (0, 18, 26)}
    rows: dict[str, list[list[float]]] = {name: [] for name in cases}
    with tempfile.TemporaryDirectory() as folder:
        if cost:
            report_cost(videos[0], Path(folder))
            return
        for path in videos:
            for name, truth, frames, rivals in trials(path, cases, Path(folder)):
                rows[name].append(measured(truth, frames, rivals))
    report(rows)


if __name__ == "__main__":
    main()
