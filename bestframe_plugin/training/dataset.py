"""A rated clip made ready for the ranker: its frames as a model's fixed parts see them."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from bestframe_plugin.cores import usable_cores
from bestframe_plugin.errors import DecodeError, RatingsError
from bestframe_plugin.faces.measure import FaceFinder
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Array, Flaw, Progress
from bestframe_plugin.scoring import transitions
from bestframe_plugin.scoring.context import Context
from bestframe_plugin.scoring.features import APPEAL, Features, heatmap, mean_face, network_input
from bestframe_plugin.scoring.network import FaceNetwork, Network, Ranker
from bestframe_plugin.scoring.scorer import Scorer, Verdict, large_share
from bestframe_plugin.scoring.siglip import load_siglip
from bestframe_plugin.scoring.signals import Signals, signals_of
from bestframe_plugin.selection import grid
from bestframe_plugin.training.face_quality import rate_crops
from bestframe_plugin.training.samples import MIRRORED, PLAIN, SPOILED, Sample, fingerprint, kept, load_sample
from bestframe_plugin.training.siamese import Example, Frames
from bestframe_plugin.video.picture import ANALYSIS_SIDE
from bestframe_plugin.video.source import Video

_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True, eq=False)
class Parts:
    """What a model is made of. Ratings train only the network's ranker and the heads `curves` and `large.*`."""

    network: Network
    face_network: FaceNetwork
    heads: Mapping[str, Array]


@dataclass(frozen=True, slots=True, eq=False)
class Lesson:
    """Rows are those of the clip's Sample. Embeddings lack the ranker's score."""

    clip: RatedClip
    frame_count: int
    inputs: Frames
    features: list[Features]
    seconds: Array
    survey: Array  # rows
    rated: Array  # rows, in the order of `clip.means`
    transition_chances: Array  # for each of those
    usable: Array  # the rated rows that are not blank or bars, and then their mirror images
    mirrored: Array
    ratings: Array  # of the usable rows
    spoiled: Array  # (N, 2): a row made worse, and its original
    signals: dict[int, Signals]  # of the usable and the spoiled rows
    context: Context | None
    siglip: Array | None = None  # for each rated row

    def frames(self, rows: Array) -> Frames:
        return Frames(*(part[rows] for part in self.inputs))

    def example(self) -> Example:
        plain, flipped = self.frames(self.usable), self.frames(self.mirrored)
        flipped = flipped._replace(heatmaps=plain.heatmaps.flip(2), faces=plain.faces)
        return Example((plain, flipped), torch.tensor(self.ratings, dtype=torch.float32))

    def verdicts(self, ranker: Ranker, heads: Mapping[str, Array]) -> list[Verdict]:
        """On the rated frames, as `bestframe score` would give them with a model made of these parts."""
        appeal = ranker(*self.inputs.at_stage()).numpy()

        def scored(row: int) -> tuple[float, Features]:
            if (embedding := self.features[row].embedding) is not None:
                embedding = embedding.copy()
                embedding[APPEAL] = appeal[row]
            return self.seconds[row], replace(self.features[row], embedding=embedding)

        scorer = Scorer(heads, [scored(row) for row in self.survey])
        meanings = [None] * len(self.rated)
        if self.siglip is not None and "large.weights" in heads:
            meanings = ((self.siglip - self.siglip.mean(0)) @ heads["large.weights"]).tolist()
        frames = zip(self.rated, self.transition_chances, meanings, strict=True)
        return [scorer.judge(*scored(row), chance, meaning) for row, chance, meaning in frames]


def for_each(
    clips: Sequence[RatedClip], work: Callable[[RatedClip], _Result], stage: str, on_progress: Progress
) -> list[_Result]:
    """Side by side on threads, with any failure named by its clip."""

    def named(clip: RatedClip) -> _Result:
        try:
            return work(clip)
        except DecodeError as error:
            raise DecodeError(f"{clip.path}: {error}") from error

    torch.set_num_threads(1)
    pool, results = ThreadPoolExecutor(min(usable_cores(), 8)), []
    try:
        for result in pool.map(named, clips):
            results.append(result)
            on_progress(stage, len(results), len(clips))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def load_lessons(
    clips: Sequence[RatedClip], parts: Parts, face_finder: FaceFinder, work: Path, on_progress: Progress
) -> list[Lesson]:
    def load(clip: RatedClip) -> Lesson:
        return _lesson(clip, load_sample(clip, parts.network.trunk, face_finder, work), parts)

    return for_each(clips, load, "Reading clips", on_progress)


def with_siglip(lessons: Sequence[Lesson], work: Path, on_progress: Progress) -> list[Lesson]:
    """Adds SigLIP 2's features to the clips in which the large model would use them."""
    on_progress("Loading SigLIP 2 (1.4 GB to fetch, once)", 0, 0)
    siglip = load_siglip()

    def load(clip: RatedClip) -> Array:
        def describe() -> dict[str, Array]:
            with Video(clip.path) as video:
                squares = (network_input(picture.rgb(ANALYSIS_SIDE)) for picture in video.read(clip.means))
                return {"features": siglip.describe(np.stack(list(squares)))}

        return kept(work / "siglip" / f"{fingerprint(clip.path, list(clip.means))[:24]}.npz", describe)["features"]

    needing = [lesson for lesson in lessons if lesson.context and large_share(lesson.context)]
    described = for_each([lesson.clip for lesson in needing], load, "Asking SigLIP 2", on_progress)
    found = dict(zip(needing, described, strict=True))
    return [replace(lesson, siglip=found.get(lesson)) for lesson in lessons]


def _lesson(clip: RatedClip, sample: Sample, parts: Parts) -> Lesson:
    face_features, readouts = rate_crops(parts.face_network, sample.crops)
    embeddings = parts.network.projection(torch.from_numpy(sample.pooled)).numpy()
    own = [sample.face_row == row for row in range(len(sample.frame))]
    features = [
        Features.of(glanced, damaged, embedding, sample.faces[faces], readouts[faces])
        if glanced["flaw"] == Flaw.NONE
        else Features(glanced, damaged)
        for glanced, damaged, embedding, faces in zip(sample.glance, sample.damaged, embeddings, own, strict=True)
    ]
    inputs = Frames(
        torch.from_numpy(sample.pooled),
        torch.from_numpy(sample.maps),
        torch.from_numpy(np.stack([heatmap(sample.faces[faces]) for faces in own])),
        torch.from_numpy(np.stack([mean_face(face_features[faces]) for faces in own])),
    )
    seconds, survey, rated = (
        sample.seconds[sample.frame],
        sample.rows_of(sample.survey),
        sample.rows_of(list(clip.means)),
    )
    if len(rated) < len(clip.means):
        lost = min(set(clip.means) - set(sample.frame.tolist()))
        raise RatingsError(f"Frame {lost} of {clip.name} is rated but cannot be decoded. Remove its rows.")

    seen = np.array([one.embedding is not None for one in features])
    context = Context([(seconds[row], features[row]) for row in survey]) if seen[survey].any() else None
    usable = rated[seen[rated] & bool(context)]
    worse = np.flatnonzero((sample.variant >= SPOILED) & seen & np.isin(sample.frame, sample.frame[usable]))
    originals = usable[np.searchsorted(sample.frame[usable], sample.frame[worse])]
    return Lesson(
        clip,
        len(sample.seconds),
        inputs,
        features,
        seconds,
        survey,
        rated,
        np.array([_transition_chance(sample, row, parts.heads) for row in rated]),
        usable,
        sample.rows_of(sample.frame[usable], MIRRORED),
        np.array(list(clip.means.values()))[np.isin(rated, usable)],
        np.column_stack([worse, originals]),
        {row: signals_of(seconds[row], features[row], context) for row in (*usable, *worse)} if context else {},
        context,
    )


def _transition_chance(sample: Sample, row: int, heads: Mapping[str, Array]) -> float:
    survey = sample.rows_of(sample.survey, PLAIN)
    near = grid.within(sample.lattice, sample.seconds, sample.frame[row : row + 1], transitions.MARGIN_SECONDS)
    numbers, first = np.unique([*sample.frame[survey], *near], return_index=True)
    traces = np.append(sample.glance["trace"][survey], sample.traces[np.isin(sample.lattice, near)])[first]
    now, own = sample.seconds[sample.frame[row]], sample.glance["trace"][row]
    return transitions.judge(heads, now, own, sample.seconds[numbers], traces)
