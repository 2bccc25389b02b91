"""Fit the title logit, image quality and content on the scene network's features, and print how well they do.

MORE are folders of rated clips, and STILLS holds LIVE In the Wild.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable
from pathlib import Path

import click
import cv2
import numpy as np
import safetensors.numpy
from scipy.stats import spearmanr

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.assets import shipped_folder
from bestframe_plugin.features.backends import FACE_FEATURES, HEATMAP_SIDE, OnnxBackend
from bestframe_plugin.features.cards import card_flaw
from bestframe_plugin.features.extractor import Frame, FrameBatch
from bestframe_plugin.features.networks import (
    FACE_ONNX_FILE,
    MANIFEST_FILE,
    ONNX_FILE,
    READOUTS_FILE,
    SCENE_FOLDER,
    TORCH_FILE,
    Networks,
    shipped_network,
)
from bestframe_plugin.features.scene import CONCEPTS, EMBEDDING_SIZE, MAPS, scene_features
from bestframe_plugin.ratings import RatedClip, read_ratings
from bestframe_plugin.results import no_progress
from bestframe_plugin.search.sampling import spread
from bestframe_plugin.training.work import Arrays, fingerprint, for_each, stored, work_folder
from bestframe_plugin.video.pictures.photos import Photo, read_photo
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE
from bestframe_plugin.video.source import Video
from development.training import projection, title_pictures
from development.training.stills import live_opinions

_TITLES, _LOGOS, _FRAMES, _LOOKALIKES = 2400, 800, 7, 3
_MOST_FRAMES = 48  # of a long video
_GRAPHICS = [EMBEDDING_SIZE + CONCEPTS.index(name) for name in ("credits", "logo", "title_card", "subscribe")]
_SURE_LOGIT, _SURE_CONCEPT, _HEAD_CHANCE = 3.0, 3.0, 0.5
_POOR_RATING, _ACCEPTABLE_RATING = 0.2, 0.5
_HELD_OUT_ONE_IN = 5
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def describe(backend: OnnxBackend, pictures: Iterable[Pixels]) -> Arrays:
    """Each one's `features`, its chance of showing a `head`, and small-2's title logit as its `teacher`."""
    rows = []
    no_faces = np.zeros((1, HEATMAP_SIDE, HEATMAP_SIDE), np.float32), np.zeros((1, FACE_FEATURES), np.float32)
    for rgb in pictures:
        batch = FrameBatch([Frame(Photo(rgb), ())])
        seen = backend.see_scene(batch)
        head = seen[2][0, MAPS.index("head")].max()
        rows.append((scene_features(seen)[0], head, backend.embed(batch, *no_faces)[0, 0]))
    return {name: np.array([row[place] for row in rows]) for place, name in enumerate(("features", "head", "teacher"))}


def describe_clip(backend: OnnxBackend, clip: RatedClip) -> Arrays:
    """Some rated frames with their `ratings`, and the features of a few `lookalikes` of titles made from them."""
    random = np.random.default_rng(zlib.crc32(clip.name.encode()))
    numbers = spread(np.array(list(clip.means)), _MOST_FRAMES if clip.kind == "long" else _FRAMES)
    with Video(clip.path) as video:
        pictures = {picture.frame_index: picture.rgb(ANALYSIS_SIDE) for picture in video.read(numbers)}
    pictures = {number: rgb for number, rgb in pictures.items() if not card_flaw(rgb)}
    plain = [] if clip.kind in ("edited", "long") else list(pictures.values())[:_LOOKALIKES]
    lookalikes = describe(backend, (title_pictures.title_lookalike(rgb, random) for rgb in plain))["features"]
    ratings = np.array([clip.means[number] for number in pictures])
    return describe(backend, pictures.values()) | {"ratings": ratings, "lookalikes": lookalikes}


def title_examples(clips: Iterable[tuple[RatedClip, Arrays]]) -> tuple[Floats, Floats]:
    """Real titles, and pictures that are none. A title is poorly rated, and small-2 or the concepts are sure of it."""
    titles, others = [], []
    for clip, seen in clips:
        features, ratings = seen["features"], seen["ratings"]
        is_sure = (seen["teacher"] > _SURE_LOGIT) | (features[:, _GRAPHICS].max(1) > _SURE_CONCEPT)
        is_edited = clip.kind in ("edited", "long")
        titles += list(features[is_sure & is_edited & (ratings < _POOR_RATING) & (seen["head"] < _HEAD_CHANCE)])
        others += list(features[~is_sure & (ratings >= _ACCEPTABLE_RATING)] if is_edited else features[::2])
        others += list(seen["lookalikes"])
    return np.array(titles), np.array(others)


def _drawn(seed: int) -> Pixels:
    return (title_pictures.title if seed < _TITLES else title_pictures.logo)(np.random.default_rng(seed))


@click.command(help=__doc__)
@click.argument("stills", type=_FOLDER)
@click.argument("more", metavar="MORE...", type=_FOLDER, nargs=-1, required=True)
def main(stills: Path, more: tuple[Path, ...]) -> None:
    cv2.setNumThreads(1)
    scene, work = shipped_network(SCENE_FOLDER, TORCH_FILE), work_folder() / "readouts"
    face, ranker = (shipped_network("small-2", name) for name in (FACE_ONNX_FILE, ONNX_FILE))
    backend = OnnxBackend(Networks(face, scene, ranker=ranker))

    def load(clip: RatedClip) -> tuple[RatedClip, Arrays]:
        return clip, stored(work / f"{fingerprint(clip)}.npz", lambda: describe_clip(backend, clip))

    rated = [clip for folder in more for clip in read_ratings(folder / "ratings.csv")][::2]
    clips = [(clip, seen) for clip, seen in for_each(rated, load, "", no_progress) if len(seen["ratings"]) > 1]
    drawn = stored(work / "drawn.npz", lambda: describe(backend, map(_drawn, range(_TITLES + _LOGOS))))["features"]
    paths, opinions = live_opinions(stills)
    photos = (read_photo(path).rgb(ANALYSIS_SIDE) for path in paths)
    live = stored(work / "live.npz", lambda: describe(backend, photos))["features"]

    def fit_title(some: Iterable[tuple[RatedClip, Arrays]]) -> tuple[Floats, float]:
        titles, others = title_examples(some)
        return projection.tell_apart(np.concatenate([drawn, titles]), others)

    direction, bias = fit_title(own for place, own in enumerate(clips) if place % _HELD_OUT_ONE_IN)
    for name, rows in zip(("real titles", "others"), title_examples(clips[::_HELD_OUT_ONE_IN]), strict=True):
        click.echo(f"Called a title: {(rows @ direction + bias > 0).sum()} of {len(rows)} held-out {name}")
    is_seen = np.arange(len(live)) % _HELD_OUT_ONE_IN > 0
    said = live[~is_seen] @ projection.fit_quality(live[is_seen], opinions[is_seen])[0]
    click.echo(f"Image quality: Spearman {spearmanr(said, opinions[~is_seen])[0]:.2f} on {len(said)} held-out photos")

    short = [seen["features"] for clip, seen in clips if clip.kind != "long"]
    matrix, offset = projection.fit_projection(short, fit_title(clips), projection.fit_quality(live, opinions))
    content = safetensors.numpy.save({"matrix": np.ascontiguousarray(matrix), "offset": offset})
    folder = shipped_folder("models") / SCENE_FOLDER
    (folder / READOUTS_FILE).write_bytes(content)
    manifest = json.loads((folder / MANIFEST_FILE).read_bytes())
    manifest["sha256"][READOUTS_FILE] = hashlib.sha256(content).hexdigest()
    (folder / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1) + "\n")


if __name__ == "__main__":
    main()
