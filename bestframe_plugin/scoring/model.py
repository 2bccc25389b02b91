"""A trained model's folder, and the scores that its heads give to raw features in a video's context."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file

from bestframe_plugin.assets import shipped_models_folder
from bestframe_plugin.errors import SetupError
from bestframe_plugin.results import Array, Flaw, FrameScores
from bestframe_plugin.scoring import ranker
from bestframe_plugin.scoring.context import Context, embedding_of
from bestframe_plugin.scoring.features import CONTENT, TITLE_LOGIT, Features
from bestframe_plugin.scoring.signals import SIGNALS, Signals, signals_of

DEFAULT_MODEL = "small-1"
MANIFEST_FILE = "manifest.json"
HEADS_FILE = "heads.safetensors"

# Scores lie in bands, so that sorting by score alone never puts a flawed frame, or a blink, above a sound one.
_FLAW_BAND = 0.02
_BLINK_BAND = (0.1, 0.25)
_SOUND_BAND = (0.25, 1.0)
_RATING_SLOPE = 2.5  # spreads one step of the 1 to 3 ratings, either way from the usual, over most of a band
_CONTENT_TERMS = 32


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    name: str
    folder: Path
    checksums: Mapping[str, str]
    heads: Mapping[str, Array]

    @classmethod
    def load(cls, name: str = DEFAULT_MODEL) -> Self:
        folder = shipped_models_folder() / name
        try:
            manifest = json.loads((folder / MANIFEST_FILE).read_bytes())
            heads = load_file(folder / HEADS_FILE)
        except OSError as error:
            raise SetupError(f"The model {name} is missing from {folder}. Install bestframe again.") from error
        if manifest["signals"] != list(SIGNALS):
            raise SetupError(f"The model {name} was trained on other signals. Install bestframe again, or retrain it.")
        return cls(name, folder, manifest["sha256"], heads)


class Verdict(NamedTuple):
    score: float
    flaw: Flaw
    blink: bool
    reasons: tuple[str, ...]


class Scorer:
    """Scores the frames of one video, given its survey in order as (seconds, features)."""

    def __init__(self, curves: Array, survey: Sequence[tuple[float, Features]]) -> None:
        self._curves = curves
        self._context = Context(survey) if any(features.embedding is not None for _, features in survey) else None
        self._usual: Array | float = 0.0
        if context := self._context:
            self._usual = np.mean([self._weigh(*frame, context)[0] for frame in context.frames], 0)

    def judge(self, seconds: float, features: Features, transition_chance: float = 0) -> Verdict:
        flaw = features.flaw
        if flaw <= Flaw.BARS:
            contrast = float(features.glance["trace"]["levels"][1])
            return Verdict(_FLAW_BAND * (flaw + contrast / 128), flaw, False, ())
        context = self._context or Context([(seconds, features)])
        if transition_chance > 0.5 or context.is_faint(features):
            flaw = min(flaw, Flaw.TRANSITION)
        parts, signals = self._weigh(seconds, features, context)
        rises = parts - self._usual
        merit = _logistic(_RATING_SLOPE * rises.sum()) * (1 - transition_chance) / (1 + signals.lost_faces)
        if flaw != Flaw.TITLE and not len(features.faces):  # a near miss of being ruled out still counts against it
            merit *= _logistic(-embedding_of(features)[TITLE_LOGIT])
        if flaw != Flaw.NONE:
            score = _FLAW_BAND * (flaw + merit)
        elif signals.blinks:
            score = float(np.interp(merit / signals.blinks, (0, 1), _BLINK_BAND))
        else:
            score = float(np.interp(merit, (0, 1), _SOUND_BAND))
        return Verdict(score, flaw, signals.blinks > 0, ranker.reasons(rises, signals))

    def _weigh(self, seconds: float, features: Features, context: Context) -> tuple[Array, Signals]:
        signals = signals_of(seconds, features, context)
        return ranker.contributions(self._curves, signals, embedding_of(features), context), signals


def _logistic(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def tabulate(rows: Sequence[tuple[int, Features, Verdict]]) -> FrameScores:
    """Columns from (frame index, features, verdict) rows."""
    count = len(rows)
    content = np.zeros((count, _CONTENT_TERMS), np.float16)
    for row, (_, features, _) in enumerate(rows):
        if features.embedding is not None:
            content[row] = features.embedding[CONTENT][:_CONTENT_TERMS]
    thumbnails = np.array([features.glance["trace"]["thumbnail"] for _, features, _ in rows], np.uint8)
    return FrameScores(
        frame_index=np.array([number for number, _, _ in rows], np.int64),
        score=np.array([verdict.score for _, _, verdict in rows]),
        flaw=np.array([verdict.flaw for _, _, verdict in rows], np.uint8),
        blink=np.array([verdict.blink for _, _, verdict in rows], bool),
        faces=np.array([len(features.faces) for _, features, _ in rows], np.uint8),
        reasons=np.fromiter((verdict.reasons for _, _, verdict in rows), object, count),
        palette=np.array([features.glance["palette"] for _, features, _ in rows], np.uint8).reshape(count, 64),
        layout=thumbnails.reshape(count, 9, 2, 16, 2).mean((2, 4)).astype(np.uint8).reshape(count, 144),
        content=content,
    )
