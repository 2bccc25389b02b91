"""How often the first pick lies on a labelled peak of the action, beside the middle frame and a random one.

Each FOLDER holds clips with `labelled.csv` and `peaks.csv`, or golf swings with `golf.csv`.
"""

import json
import subprocess
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import click
import numpy as np

from bestframe_plugin.assets import sha256_of
from bestframe_plugin.features.networks import ACTIVITY_FILE, ONNX_FILE, Network
from bestframe_plugin.ranking.action_peaks import REASON
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.results import Pick, VideoInfo
from bestframe_plugin.search.engine import Engine, load_engine
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.video.source import Video
from development.labelling.audit import share
from development.moments.labels import LabelledClip, read_golf, read_labels

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

Picker = Callable[[LabelledClip, VideoInfo, range], int]


@click.command(help=__doc__)
@click.argument("folders", metavar="FOLDER...", type=_FOLDER, nargs=-1, required=True)
@click.option("--folds", type=_FOLDER, help="Give each clip to the model in here that did not see its sport.")
@click.option("--other", help="Another bestframe command, to compare with.")
def main(folders: tuple[Path, ...], folds: Path | None, other: str | None) -> None:
    pickers: dict[str, Picker] = {
        "pick": lambda clip, _, __: _first_pick(folds, clip).frame_index,
        "middle": lambda _, __, frames: frames[len(frames) // 2],
    }
    if other:
        pickers["other"] = partial(_pick_by_command, other)
    for folder in folders:
        is_golf = (folder / "golf.csv").exists()
        clips = read_golf(folder / "golf.csv", folder, held_out=not folds) if is_golf else read_labels(folder)
        click.echo(folder.name)
        _report([clip for clip in clips if clip.peaks], pickers)
        if calm := [clip for clip in clips if not clip.peaks]:
            claimed = sum(REASON in _first_pick(folds, clip).reasons for clip in calm)
            click.echo(f"  without a peak, but the pick is called one: {share(claimed, len(calm))}")


def _report(clips: list[LabelledClip], pickers: dict[str, Picker]) -> None:
    hits: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        with Video(clip.path) as video:
            info = video.info
        frames, rate = clip.frames or range(info.frame_count), float(info.rate)
        found: dict[str, float] = {
            name: clip.is_near_a_peak(pick(clip, info, frames), rate) for name, pick in pickers.items()
        }
        found["random"] = float(np.mean([clip.is_near_a_peak(frame, rate) for frame in frames]))
        for group in ("all", f"peaks of kind {clip.peaks[0].kind}", f"sport {clip.sport}"):
            for name, hit in found.items():
                hits[group][name].append(hit)
    for group, own in sorted(hits.items()):
        figures = [f"{name} {share(round(sum(values)), len(values))}" for name, values in own.items()]
        click.echo(f"  {group}: {'; '.join(figures)}")


def _first_pick(folds: Path | None, clip: LabelledClip) -> Pick:
    with open_scorer(clip.path, engine_with(folds and folds / str(clip.fold))) as scorer:
        scope = scorer.grid.scope
        frames = np.intersect1d(clip.frames, scope) if clip.frames else scope
        return pick_frames(scorer, replace(Request.resolve(scorer.video, 1), frames=frames))[0]


def _pick_by_command(command: str, clip: LabelledClip, video: VideoInfo, frames: range) -> int:
    arguments = ["pick", str(clip.path), "--print", "frame"]
    if len(frames) < video.frame_count:
        last = min(frames.stop, video.frame_count - 1)
        arguments += ["--range", f"{float(video.time_of(frames.start)):.3f}-{float(video.time_of(last)):.3f}"]
    return int(json.loads(subprocess.run([command, *arguments], capture_output=True, check=True).stdout))


@cache
def engine_with(moments: Path | None) -> Engine:
    """The default model, with the networks in this folder in place of the shipped ones."""
    model = Model.load()
    if moments:
        activity, peaks = (
            Network(path, str(sha256_of(path))) for path in (moments / ACTIVITY_FILE, moments / ONNX_FILE)
        )
        model = replace(model, networks=replace(model.networks, activity=activity, peaks=peaks))
    return load_engine("cpu", model=model)


if __name__ == "__main__":
    main()
