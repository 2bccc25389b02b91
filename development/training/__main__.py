"""Train the shipped models. development/data/README.md says how to get the folders."""

from pathlib import Path

import click
import cv2
import numpy as np
import torch

from bestframe_plugin.assets import require_face_models
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.features.network import Network
from bestframe_plugin.features.siglip import SIGLIP
from bestframe_plugin.ranking.candid import BASIC_FEATURES, FILTERS
from bestframe_plugin.ranking.heads import KNOTS
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.model_spec import CANDID_MODEL, REN_MODEL, SHIPPED
from bestframe_plugin.ranking.signals import signal_names
from bestframe_plugin.ratings import RatedClip, read_ratings
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.training import candid, fit, fusion
from bestframe_plugin.training.saving import save_model
from bestframe_plugin.training.work import for_each, work_folder
from development.training import backbone, face_quality, flaws, projection, ren_model, stills
from development.training.export import face_files, ranker_files

_TITLES = 3000
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("footage", type=_FOLDER)
@click.argument("more_footage", metavar="MORE...", type=_FOLDER, nargs=-1, required=True)
@click.option("--stills", "stills_folder", type=_FOLDER, help="Also train small-2, on FOOTAGE and the first of MORE.")
@click.option("--large", "large_name", help="Also train a large model of this name, which takes SigLIP 2 an hour.")
@click.option("--data", type=_FOLDER, default="development/data", show_default=True, help="The project's labels.")
@click.option("--out", type=_FOLDER, default="models", show_default=True)
def main(
    footage: Path,
    more_footage: tuple[Path, ...],
    stills_folder: Path | None,
    large_name: str | None,
    data: Path,
    out: Path,
) -> None:
    cv2.setNumThreads(1)
    work, small = work_folder(), SHIPPED["small"]
    rated = [read_ratings(folder / "ratings.csv") for folder in (footage, *more_footage)]
    if stills_folder:
        base = _fixed_parts(rated[1], data / "training" / "faces.csv", stills_folder, work)
        ren_model.train([*rated[0], *rated[1]], base, out / REN_MODEL, work, _report)
        portraits = read_ratings(data / "candid" / "ratings.csv", (1, 4), footage)
        engine = load_engine("cpu", model=REN_MODEL, mode="candid")
        heads = candid.fit_candid(candid.load_all(portraits, engine, _report))
        save_model(
            out / CANDID_MODEL, heads, engine.model.networks, base=REN_MODEL, features=BASIC_FEATURES, filters=FILTERS
        )
    clips = fit.load_clips([clip for part in rated for clip in part], bool(large_name), work, _report)
    fit.train(clips, False, out / small)
    if large_name:
        heads = fusion.fit_large(clips, signal_names())
        save_model(out / large_name, heads, fit.untrained_model().networks, base=small, backbone=SIGLIP)


def _fixed_parts(clips: list[RatedClip], labels: Path, photos: Path, work: Path) -> Model:
    """A model with all but its ranking parts. They never see FOOTAGE, so cross-validation need not retrain them."""
    trunk, finder = backbone.pretrained_trunk(), FaceFinder(require_face_models())
    crops = face_quality.gather_crops(labels, clips, finder, stills.genki_faces(photos, finder, work))
    face_network = face_quality.fit_face_network(crops, trunk)

    samples = for_each(clips, lambda clip: flaws.load_pooled(clip, trunk, work), "Reading clips", _report)
    unedited = [clip for clip in clips if clip.kind != "edited"]
    material = for_each(unedited, lambda clip: flaws.load_material(clip, trunk, work), "Making edits", _report)
    heads, transition_figures = flaws.fit_transition_network(material)
    matrix, offset = projection.fit_projection(
        [sample["pooled"] for sample in samples],
        flaws.fit_title_readout(flaws.drawn_titles(_TITLES, trunk, work), clips, samples, material),
        projection.fit_quality(*stills.live_photos(photos, trunk, work)),
    )
    network = Network().eval().requires_grad_(False)
    network.trunk = trunk
    network.projection.load_state_dict({"weight": torch.tensor(np.array(matrix.T)), "bias": torch.tensor(offset)})
    click.echo({"faces": face_quality.held_out_figures(face_network, crops), "transitions": transition_figures})
    heads["curves"] = np.zeros((len(signal_names()), len(KNOTS)))
    files = ranker_files(network) | face_files(face_network)
    save_model(work / "fixed", heads, Model.load(REN_MODEL).networks, signal_names(), files)
    return Model.load(work / "fixed")


def _report(stage: str, done: int, total: int) -> None:
    if done == total:
        click.echo(stage, err=True)


if __name__ == "__main__":
    main()
