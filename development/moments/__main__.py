"""Train moments-1. ACTION and GOLF are folders of labelled clips, and each of ORDINARY one of rated clips."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import cv2
import numpy as np
import safetensors.numpy
import torch

from bestframe_plugin.arrays import Pixels, Records
from bestframe_plugin.features.networks import ACTIVITY_FILE, MANIFEST_FILE, MOMENTS_FOLDER, ONNX_FILE
from bestframe_plugin.ranking.activity import activity_inputs, video_logit
from bestframe_plugin.ranking.spotting import INPUT_STEPS
from bestframe_plugin.ranking.subject_motion import SubjectMotion
from bestframe_plugin.ratings import read_ratings
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.training import fit
from bestframe_plugin.training.work import Arrays, stored, work_folder
from bestframe_plugin.video.source import Video
from development.moments import activity, examples, labels
from development.moments.examples import Example
from development.moments.fitting import fit_peaks
from development.moments.labels import LabelledClip
from development.moments.network import Averaged, PeakNetwork
from development.training.export import as_onnx

FIGURE_CLIPS = 6000
_FIGURE_ROUNDS, _FIGURE_RATE = 8000, 4e-3
_REAL_ROUNDS, _REAL_RATE, _REAL_SHARE = 600, 2e-3, 0.8
_CALM_WEIGHT = 4.5
_NETWORKS = 4
_TRAINING_CODE = ("figures", "actions", "staging", "sounds", "network", "fitting")
_CALM_CLIPS = 170  # ordinary ones that look most like action, and are taken to have no peak
_BACKGROUNDS, _BACKGROUND_SIDE, _LEAST_CONTRAST = 150, 480, 25
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("action", type=_FOLDER)
@click.argument("golf", type=_FOLDER)
@click.argument("ordinary", type=_FOLDER, nargs=-1, required=True)
@click.option("--folds", type=click.Path(path_type=Path), help="Also write here a model for each fold, without it.")
@click.option("--out", type=_FOLDER, default="models", show_default=True)
def main(action: Path, golf: Path, ordinary: tuple[Path, ...], folds: Path | None, out: Path) -> None:
    cv2.setNumThreads(1)
    clips = [*labels.read_labels(action), *labels.read_golf(golf / "golf.csv", golf, held_out=False)]
    others = ordinary_clips(ordinary)
    engine, work = load_engine("cpu"), work_folder()
    scenes = {clip: activity.scenes_of(clip, engine, work) for clip in clips} | others

    def fit_activity(seen: Sequence[LabelledClip]) -> dict[str, np.ndarray]:
        return activity.fit_activity([(clip.sport, scenes[clip]) for clip in seen if clip.peaks], [*others.values()])

    clips += calm_clips(others, fit_activity(clips)["weights"])
    real = {clip: examples.of_clip(clip, scenes[clip], engine, work) for clip in clips}
    figures = examples.of_figures(range(FIGURE_CLIPS), backgrounds(list(others)), work)
    starts = [on_figures(figures, seed, work) for seed in range(_NETWORKS)]

    wanted = {out / MOMENTS_FOLDER: clips}
    for fold in range(labels.FOLDS) if folds else ():
        wanted[Path(str(folds), str(fold))] = [clip for clip in clips if clip.fold != fold]
    for folder, seen in wanted.items():
        networks = [on_real({clip: real[clip] for clip in seen}, figures, own, n) for n, own in enumerate(starts)]
        save(folder, fit_activity(seen), networks, figures[0])
        click.echo(folder)


def ordinary_clips(folders: Sequence[Path]) -> dict[LabelledClip, Records]:
    """With what the scene network saw in each one's survey."""
    rated = [clip for folder in folders for clip in read_ratings(folder / "ratings.csv") if clip.kind != "action"]
    loaded = fit.load_clips(rated, False, work_folder(), lambda *_: None)
    scenes = {
        LabelledClip(own.source.path, "none", own.source.group, None, ()): own.baseline.frames["scene"]
        for own in loaded
    }
    return {clip: own for clip, own in scenes.items() if activity.is_ordinary(own)}


def calm_clips(others: dict[LabelledClip, Records], weights: np.ndarray) -> list[LabelledClip]:
    def has_motion(clip: LabelledClip) -> bool:
        with Video(clip.path) as video:
            return video.info.rate > 20

    likeliest = sorted(others, key=lambda clip: -video_logit(activity_inputs(others[clip]) @ weights))
    return list(filter(has_motion, likeliest[: 2 * _CALM_CLIPS]))[:_CALM_CLIPS]


def backgrounds(clips: Sequence[LabelledClip]) -> list[Pixels]:
    found = []
    for clip in clips[:: len(clips) // _BACKGROUNDS]:
        with Video(clip.path) as video:
            found += [cv2.cvtColor(own.rgb(_BACKGROUND_SIDE), cv2.COLOR_RGB2GRAY) for own in video.read([0])]
    return [np.asarray(grey) for grey in found if grey.std() > _LEAST_CONTRAST]


def on_figures(figures: Sequence[Example], seed: int, work: Path) -> PeakNetwork:
    """It is kept in the work folder until the code that makes it changes."""

    def train() -> Arrays:
        trained = fit_peaks(figures, np.ones(len(figures)), _FIGURE_ROUNDS, _FIGURE_RATE, seed)
        return {name: part.numpy() for name, part in trained.state_dict().items()}

    key = examples.key_of(examples.code_hashes(*_TRAINING_CODE), len(figures), _FIGURE_ROUNDS, _FIGURE_RATE, seed)
    network = PeakNetwork().eval()
    arrays = stored(work / "peak networks" / f"{key}.npz", train)
    network.load_state_dict({name: torch.tensor(part) for name, part in arrays.items()})
    return network


def on_real(
    real: dict[LabelledClip, Example], figures: Sequence[Example], start: PeakNetwork, seed: int
) -> PeakNetwork:
    """A sport counts by the root of its number of clips. Filmed figures stay among them, so that it forgets none."""
    counts = Counter(clip.sport for clip in real)
    weights = np.array([counts[clip.sport] ** -0.5 * (1 if clip.peaks else _CALM_WEIGHT) for clip in real])
    shares = np.append(_REAL_SHARE * weights / weights.sum(), np.full(len(figures), (1 - _REAL_SHARE) / len(figures)))
    return fit_peaks([*real.values(), *figures], shares, _REAL_ROUNDS, _REAL_RATE, seed, start)


def save(folder: Path, readout: dict[str, np.ndarray], networks: list[PeakNetwork], example: Example) -> None:
    inputs = tuple(torch.from_numpy(part[None]) for part in example.inputs.take(np.arange(INPUT_STEPS)))
    files = {
        ACTIVITY_FILE: safetensors.numpy.save(readout),
        ONNX_FILE: as_onnx(Averaged(networks).eval(), inputs, SubjectMotion._fields),
    }
    manifest = {"sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (*files.items(), (MANIFEST_FILE, json.dumps(manifest, indent=1).encode() + b"\n")):
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main()
