"""The rated footage, and the raw features of the frames that training needs from it."""

import csv
import hashlib
import pickle
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bestframe_plugin.files import write_whole
from bestframe_plugin.results import Array
from bestframe_plugin.scoring.features import EXTRACTOR_VERSION, Extractor, Features, network_input
from bestframe_plugin.scoring.glance import ANALYSIS_SIDE, TRACE_SOURCE_SIZE
from bestframe_plugin.selection import grid
from bestframe_plugin.training import spoil
from bestframe_plugin.video.photos import Photo
from bestframe_plugin.video.picture import shrink
from bestframe_plugin.video.source import Video

FOLDS = 5
REEL_STEP_SECONDS = grid.LATTICE_SECONDS / 2
_SPOILED_FRAMES = 4


@dataclass(frozen=True, slots=True)
class Clip:
    name: str
    kind: str
    fold: int
    ratings: dict[int, float]  # frame to mean rating


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """One clip's features. Each embedding holds a zero where the title logit belongs, then the trunk's features."""

    clip: Clip
    seconds: Array
    survey: Array
    features: dict[int, Features]  # complete for the survey and the rated frames, a glance for the lattice
    mirrored: dict[int, Array]  # the embedding of each complete frame, flipped
    spoiled: list[tuple[int, Features]]  # a rated frame, and the same frame made worse
    not_titles: Array  # embeddings of frames dressed up to resemble titles
    reel: Array  # (N, 72, 128, 3): the clip at REEL_STEP_SECONDS, to cut and dissolve


def read_clips(folder: Path) -> list[Clip]:
    """From `clips.csv` and `ratings.csv`. A group is one person or scene, and stays within one fold."""
    ratings: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with (folder / "ratings.csv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            ratings[row["video"]][int(row["frame"])].append(float(row["rating"]))
    with (folder / "clips.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    groups = sorted({row["group"] for row in rows}, key=lambda group: hashlib.sha256(group.encode()).digest())
    return [
        Clip(
            row["video"],
            row["kind"],
            groups.index(row["group"]) % FOLDS,
            {frame: float(np.mean(passes)) for frame, passes in sorted(ratings[row["video"]].items())},
        )
        for row in rows
    ]


def load_sample(folder: Path, clip: Clip, extractor: Extractor, work: Path) -> Sample:
    """The clip's features, kept in `work` so that a second run takes seconds."""
    path = (
        work / f"{hashlib.sha256(repr((clip, EXTRACTOR_VERSION, REEL_STEP_SECONDS)).encode()).hexdigest()[:16]}.pickle"
    )
    if not path.exists():
        write_whole(path, pickle.dumps(_extract(folder, clip, extractor)))
    sample: Sample = pickle.loads(path.read_bytes())
    return sample


def _extract(folder: Path, clip: Clip, extractor: Extractor) -> Sample:
    random = np.random.default_rng(zlib.crc32(clip.name.encode()))
    to_spoil = random.permutation(list(clip.ratings))[:_SPOILED_FRAMES].tolist()
    features, mirrored, spoiled, not_titles, reel = {}, {}, [], [], []
    with Video(folder / clip.name) as video:
        seconds = video.info.seconds()
        survey = grid.survey_grid(seconds, video.keyframes)
        in_full = {*survey.tolist(), *clip.ratings}
        on_reel = set(grid.lattice(seconds, REEL_STEP_SECONDS).tolist())
        for picture in video.read(in_full | on_reel):
            number, rgb = picture.frame_index, picture.rgb(ANALYSIS_SIDE)
            [features[number]] = extractor.extract([picture], [number in in_full])
            if number in on_reel:
                reel.append(shrink(rgb, TRACE_SOURCE_SIZE))
            if features[number].embedding is None:
                continue
            [mirrored[number]] = extractor.backend.embed(network_input(rgb)[np.newaxis, :, ::-1])
            if number in to_spoil:
                worse = [Photo(way(rgb, random)) for way in (spoil.blurred, spoil.badly_lit, spoil.doubled)]
                spoiled += [(number, made) for made in extractor.extract(worse, [True] * len(worse))]
            if number in clip.ratings:
                not_titles.append(network_input(spoil.title_lookalike(rgb, random)))
    lookalikes = extractor.backend.embed(np.stack(not_titles))
    return Sample(clip, seconds, survey, features, mirrored, spoiled, lookalikes, np.stack(reel))
