"""Time every feature and interface beside a peer, in alternating runs. For Linux and macOS."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from development.benchmarks import inputs

_SAMPLE_SECONDS = 60  # of a long input, on which ffmpeg is timed; its time grows in step with the length
_OWN = "--device=cpu --no-cache"
_COMMANDS = {
    "decoding": "ffmpeg {limit} -i {input} -an -f null -",
    "thumbnail": "ffmpeg -y -i {input} -vf thumbnail=300 -frames:v 1 thumbnail.jpg",
    "thumbnail, two at a time": "{interfaces} thumbnail {input}",
    "fps,scale,tile": "ffmpeg -y {limit} -i {input} -vf fps=1/10,scale=320:-2,tile=10x10 tiles%d.jpg",
    "PySceneDetect": "{work}/peers/bin/scenedetect -i {input} detect-content",
    "pick": f"{{bestframe}} pick {{input}} {_OWN} -o out/",
    "pick, by the other version": f"{{other}} pick {{input}} {_OWN} -o other/",
    "pick, cached": "{bestframe} pick {input} --device=cpu -o cached/",
    "pick -n 5": f"{{bestframe}} pick {{input}} {_OWN} -n 5 -o five/",
    "pick --every 10s": f"{{bestframe}} pick {{input}} {_OWN} --every 10s -o every/",
    "pick --budget 5s": f"{{bestframe}} pick {{input}} {_OWN} --budget 5s -o out/",
    "pick --model large": f"{{bestframe}} pick {{input}} {_OWN} --model large -o out/",
    "pick --mode candid": f"{{bestframe}} pick {{input}} {_OWN} --mode candid -o out/",
    "markers --per-shot": f"{{bestframe}} markers {{input}} {_OWN} --per-shot -o out/",
    **{name: f"{{bestframe}} {name} {{input}} {_OWN} -o {name}/" for name in ["best", "markers", "sheet", "preview"]},
    "sprites": "{bestframe} sprites {input} --no-cache -o sprites/",
    "people": "{bestframe} people {input} --no-cache",
    "filter": f"{{bestframe}} filter {_OWN}",
    "watch": f"{{bestframe}} watch {{input}} {_OWN} --once --settle 0 --out watched --state state",
    "Python": "{interfaces} python {input}",
    "serve": "{interfaces} serve {input}",
    "review, to its first picture": "{interfaces} review {input}",
}
_PEERS = {"sprites": "fps,scale,tile", "markers --per-shot": "PySceneDetect"}


class Case(NamedTuple):
    name: str
    make: Callable[[], Path]
    commands: Sequence[str] = ("pick",)
    peer: str = "thumbnail"
    long_seconds: int = 0  # a long input is run once


def cases(footage: Path, work: Path) -> Iterator[Case]:
    def clip(source: str, size: str = "1920x1080", megabits: int = 8, keyframe_every: int = 250) -> Callable[[], Path]:
        return partial(inputs.enlarged, footage / source, work, size, megabits, keyframe_every)

    def coded(codec: str) -> Callable[[], Path]:
        return lambda: inputs.in_codec(scene(), codec)

    scene, face, long = (
        clip(inputs.SCENE, keyframe_every=60),
        clip(inputs.FACE, keyframe_every=30),
        partial(inputs.joined, footage, work, different=8),
    )
    other, one = "pick, by the other version", ("pick", "Python", "serve", "filter", "review, to its first picture")
    yield Case(
        "A folder of 20 clips",
        lambda: inputs.folder_of(footage, work),
        ("pick", other, "Python", "watch", "serve", "best", "people"),
        "thumbnail, two at a time",
    )
    yield Case("10 s, a face, a keyframe a second", face, ("pick", other, "pick, cached", "pick --mode candid"))
    features = ("pick -n 5", "pick --model large", "markers", "sheet", "preview")
    yield Case("10 s, a scene, a keyframe every 2 s", scene, (*one, other, *features))
    yield Case("10 s, five faces", clip(inputs.GROUP, keyframe_every=60))
    yield Case("10 s, one keyframe", clip(inputs.SCENE, keyframe_every=9999))
    for height, size, megabits in ((360, "640x360", 1), (720, "1280x720", 4), (2160, "3840x2160", 30)):
        yield Case(f"5 s at {height}p", partial(inputs.enlarged, footage / inputs.SCENE, work, size, megabits, 60, 5))
    for codec in inputs.CODECS:
        yield Case(f"3 s of {codec}", coded(codec))
    yield Case(
        "1 min",
        lambda: inputs.opening(long(), 60),
        ("pick", "markers", "pick --every 10s", "markers --per-shot"),
        "decoding",
        60,
    )
    yield Case("10 min", long, ("pick", other, "pick --budget 5s", "sprites"), "decoding", 600)
    yield Case("1 hour", lambda: inputs.looped(long(), 6), ("pick",), "decoding", 3600)


def run(template: str, source: Path, folder: Path, **values: str) -> tuple[float, float]:
    """Seconds from start to exit, and the peak megabytes of its largest process."""
    python = shlex.quote(sys.executable)
    own = {
        "bestframe": f"{python} -m bestframe_plugin",
        "interfaces": f"{python} {shlex.quote(str(Path(__file__).with_name('interfaces.py')))}",
    }
    command = shlex.split(template.format(input=shlex.quote(str(source)), **own, **values))
    with Path(os.devnull if "{input}" in template else source).open("rb") as stdin:
        start, quiet = time.perf_counter(), subprocess.DEVNULL
        with subprocess.Popen(command, stdin=stdin, stdout=quiet, stderr=quiet, cwd=folder) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{shlex.join(command)} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure(case: Case, names: Sequence[str], runs: int, **values: str) -> Iterator[str]:
    """A row of a table for each command, with the median of its runs."""
    source, peers = case.make(), {name: _PEERS.get(name, case.peer) for name in names}
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in (*peers.values(), *names)}
    values["limit"] = f"-t {_SAMPLE_SECONDS}" * bool(case.long_seconds)
    for _ in range(1 if case.long_seconds or source.is_dir() else runs):
        with tempfile.TemporaryDirectory() as scratch:
            for name, own in results.items():
                if name.endswith("cached"):
                    run(_COMMANDS[name], source, Path(scratch), **values)
                seconds, memory = run(_COMMANDS[name], source, Path(scratch), **values)
                is_sample = case.long_seconds and "{limit}" in _COMMANDS[name]
                own.append((seconds * (case.long_seconds / _SAMPLE_SECONDS if is_sample else 1), memory))
    for place, name in enumerate(names):
        ours, theirs = (statistics.median(seconds for seconds, _ in results[one]) for one in (name, peers[name]))
        peak = max(memory for _, memory in results[name])
        cells = "" if place else case.name, name, f"{ours:.2f}", peers[name], f"{ours / theirs:.3g}", f"{peak:.0f}"
        yield f"| {' | '.join(cells)} |"


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--runs", default=3, show_default=True, help="Of each short clip. With 0 it only makes the inputs.")
@click.option("--only", default="", help="Only the rows whose input or command holds this text.")
@click.option("--other", type=click.Path(resolve_path=True), help="The `bestframe` of another version, to compare.")
def main(footage: Path, work: Path, runs: int, only: str, other: str | None) -> None:
    """WORK keeps the inputs, and PySceneDetect, between runs."""
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "peers/bin/scenedetect").exists():
        subprocess.run([sys.executable, "-m", "venv", work / "peers"], check=True)
        subprocess.run([work / "peers/bin/pip", "install", "-q", "scenedetect", "opencv-python-headless"], check=True)
    click.echo("| Input | Command | Seconds | Peer | Over the peer | Peak MB |\n|---|---|---|---|---|---|")
    for case in cases(footage, work):
        names = [name for name in case.commands if only in f"{case.name} {name}" and (other or "other" not in name)]
        if not runs:
            case.make()
        elif names:
            click.echo(
                "\n".join(measure(case, names, runs, work=shlex.quote(str(work)), other=shlex.quote(other or "")))
            )


if __name__ == "__main__":
    main()
