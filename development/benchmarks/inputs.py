"""The benchmarks' videos, made from real footage with ffmpeg."""

import random
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

FACE, SCENE = "portrait/woman_kitchen_presenter.mp4", "everyday/woman_walking_dog.mp4"
GROUP = "everyday/teacher_with_pupils_pexels.mp4"
CODECS = {
    "HEVC 10-bit": (".mp4", "-c:v libx265 -preset ultrafast -pix_fmt yuv420p10le -b:v 6M -x265-params log-level=0"),
    "VP9": (".webm", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 5M"),
    "AV1": (".mp4", "-c:v libsvtav1 -preset 12 -b:v 4M"),
    "ProRes": (".mov", "-c:v prores"),
}
_X264 = "-an -pix_fmt yuv420p -c:v libx264"
_GRAIN = "noise=alls=6:allf=t"  # stands in for the detail that enlarging cannot bring back


def ffmpeg(target: Path, *arguments: str | Path) -> Path:
    """Text is split at spaces. A file that is there already is kept."""
    if not target.exists():
        words = [word for item in arguments for word in (item.split() if isinstance(item, str) else [str(item)])]
        unfinished = target.with_stem(f"{target.stem}.temp")
        subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *words, unfinished], check=True)
        unfinished.rename(target)
    return target


def enlarged(
    source: Path, work: Path, size: str = "1920x1080", megabits: int = 8, keyframe_every: int = 250, seconds: int = 10
) -> Path:
    """At 30 fps, with B-frames as x264 places them by default."""
    options = f"-t {seconds} -vf scale={size},fps=30,{_GRAIN} {_X264} -preset veryfast -b:v {megabits}M"
    target = work / f"{source.stem}-{size}-{megabits}-{keyframe_every}-{seconds}.mp4"
    return ffmpeg(target, "-stream_loop 1 -i", source, options, f"-g {keyframe_every} -sc_threshold 0")


def in_codec(clip: Path, codec: str) -> Path:
    """Its first three seconds."""
    suffix, options = CODECS[codec]
    return ffmpeg(clip.with_name(f"{clip.stem}-{codec.split()[0]}{suffix}"), "-i", clip, f"-t 3 -g 60 {options}")


def folder_of(footage: Path, work: Path, count: int = 20) -> Path:
    """Copies of some clips, drawn by chance."""
    (folder := work / f"folder-{count}").mkdir(exist_ok=True)
    for clip in random.Random(1).sample(sorted(footage.glob("*/*")), count):
        shutil.copy2(clip, folder)
    return folder


def fill(size: str) -> str:
    return f"scale={size}:force_original_aspect_ratio=increase,crop={size.replace('x', ':')},setsar=1"


def concatenated(target: Path, parts: Sequence[Path], options: str = "") -> Path:
    listing = target.with_suffix(".txt")
    listing.write_text("".join(f"file '{part.relative_to(target.parent)}'\n" for part in parts))
    return ffmpeg(target, "-f concat -safe 0 -i", listing, f"-c copy {options}")


def joined(
    footage: Path, work: Path, size: str = "1920x1080", megabits: int = 8, seed: int = 0, different: int = 25
) -> Path:
    """Ten minutes of shuffled clips, six seconds of each, with a keyframe every 2 s. Under 100 of them, they repeat."""
    clips = sorted(path for kind in ("portrait", "everyday") for path in (footage / kind).iterdir())
    random.Random(seed).shuffle(clips)
    (folder := work / f"parts-{size}").mkdir(exist_ok=True)
    options = f"-frames:v 180 -vf {fill(size)},fps=30,{_GRAIN} {_X264} -preset veryfast -b:v {megabits}M -g 60"
    options += " -sc_threshold 0 -color_range tv -colorspace bt709 -color_primaries bt709 -color_trc bt709"
    parts = [ffmpeg(folder / f"{clip.stem}.mp4", "-stream_loop -1 -i", clip, options) for clip in clips[:different]]
    return concatenated(work / f"joined-{size}-{seed}.mp4", (parts * 100)[:100])


def looped(clip: Path, times: int) -> Path:
    return ffmpeg(clip.with_stem(f"{clip.stem}-x{times}"), f"-stream_loop {times - 1} -i", clip, "-c copy")


def opening(long: Path, seconds: int) -> Path:
    return ffmpeg(long.with_stem(f"{long.stem}-first-{seconds}"), "-i", long, f"-t {seconds} -c copy")
