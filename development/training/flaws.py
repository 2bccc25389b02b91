"""Training the detectors of titles and of transitions, on examples made from clean footage."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.extractor import network_input
from bestframe_plugin.features.statistics import SIGNATURE_SOURCE_SIZE
from bestframe_plugin.features.trunk import Trunk
from bestframe_plugin.ranking.transitions import transition_chance
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.search import sampling
from bestframe_plugin.training.trunk_features import run_trunk
from bestframe_plugin.training.work import Arrays, fingerprint, stored
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE, shrink
from bestframe_plugin.video.source import Video
from development.training import edits, projection, title_pictures

_LOOKALIKES_PER_CLIP = 14
_EDITS_PER_CLIP = 60
_HELD_OUT_ONE_IN = 8
_ACCEPTABLE_RATING = 0.5


def load_pooled(clip: RatedClip, trunk: Trunk, work: Path) -> Arrays:
    """The clip's rated and surveyed `frames`, and their `pooled` features."""

    def make() -> Arrays:
        with Video(clip.path) as video:
            frames = {*sampling.survey_grid(video.info.seconds(), video.keyframes).tolist(), *clip.means}
            squares = {picture.frame_index: network_input(picture.rgb(ANALYSIS_SIDE)) for picture in video.read(frames)}
        return {"frames": np.array(list(squares)), "pooled": run_trunk(trunk, list(squares.values()))[0]}

    return stored(work / "pooled" / f"{fingerprint(clip)}.npz", make)


def load_material(clip: RatedClip, trunk: Trunk, work: Path) -> Arrays:
    """An unedited clip's small `reel` to cut and dissolve, and the features of its frames dressed up as titles."""

    def make() -> Arrays:
        random, reel, lookalikes = np.random.default_rng(zlib.crc32(clip.name.encode())), [], []
        with Video(clip.path) as video:
            frames = sampling.lattice(video.info.seconds(), edits.REEL_STEP_SECONDS)
            to_dress = sampling.spread(frames, _LOOKALIKES_PER_CLIP)
            for picture in video.read(frames):
                reel.append(shrink(rgb := picture.rgb(ANALYSIS_SIDE), SIGNATURE_SOURCE_SIZE))
                if picture.frame_index in to_dress:
                    lookalikes.append(network_input(title_pictures.title_lookalike(rgb, random)))
        return {"reel": np.stack(reel), "lookalikes": run_trunk(trunk, lookalikes)[0]}

    return stored(work / "flaws" / f"{fingerprint(clip)}.npz", make)


def drawn_titles(count: int, trunk: Trunk, work: Path) -> Floats:
    def make() -> Arrays:
        titles = [network_input(title_pictures.title(np.random.default_rng(seed))) for seed in range(count)]
        return {"pooled": run_trunk(trunk, titles)[0]}

    return stored(work / f"titles-{count}.npz", make)["pooled"]


def fit_title_readout(
    titles: Floats, clips: Sequence[RatedClip], samples: Sequence[Arrays], material: Sequence[Arrays]
) -> tuple[Floats, float]:
    plain, acceptable = [part["lookalikes"] for part in material], [titles[:0]]
    for clip, sample in zip(clips, samples, strict=True):
        if clip.kind == "edited":
            frames = [frame for frame, rating in clip.means.items() if rating >= _ACCEPTABLE_RATING]
            acceptable.append(sample["pooled"][np.isin(sample["frames"], frames)][::2])
        else:
            plain.append(sample["pooled"][::5])
    return projection.fit_titles(titles, np.concatenate(plain), np.concatenate(acceptable))


def fit_transition_network(material: Sequence[Arrays]) -> tuple[dict[str, Floats], dict[str, float]]:
    """Its weights, and how it does on edits made from the clips that it left out."""
    reels, random = [part["reel"] for part in material], np.random.default_rng(0)
    held_out = reels[::_HELD_OUT_ONE_IN]
    del reels[::_HELD_OUT_ONE_IN]
    weights = edits.fit_transitions(*edits.make_examples(reels, _EDITS_PER_CLIP * len(reels), random))
    rows, truth = edits.make_examples(held_out, _EDITS_PER_CLIP * len(held_out), random)
    said = transition_chance(weights, rows) > 0.5
    return weights, {
        "caught": round(float(said[truth].mean()), 3),
        "false alarms": round(float(said[~truth].mean()), 3),
    }
