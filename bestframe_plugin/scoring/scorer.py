"""The scores that a model's heads give to raw features in a video's context."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bestframe_plugin.results import Array, Flaw, FrameScores
from bestframe_plugin.scoring import ranker
from bestframe_plugin.scoring.context import Context, embedding_of
from bestframe_plugin.scoring.features import APPEAL, CONTENT, TITLE_LOGIT, Features
from bestframe_plugin.scoring.signals import Signals, signals_of

# Scores lie in bands, so that sorting by score alone never puts a flawed frame, or a blink, above a sound one.
_FLAW_BAND = 0.02
_BLINK_BAND = (0.1, 0.25)
_SOUND_BAND = (0.25, 1.0)
_RATING_SLOPE = 2.5  # spreads one step of the 1 to 3 ratings, either way from the usual, over most of a band
_MIXED_SHARE = 0.4  # of its merit that is left to a frame of telecine that is woven from two others
_CONTENT_TERMS = 32
_REMEMBERED_FRAMES = 512
_LARGE_SHARE = 0.7  # of the large model's score that is its own in a video without faces; the rest is the small one's
_ONLY_FACES = 0.8  # from this `Context.portrait` on, faces decide alone and SigLIP 2 is not run


class Verdict(NamedTuple):
    score: float
    flaw: Flaw
    blink: bool
    reasons: tuple[str, ...]
    nudge: float = 0.0
    transition_chance: float = 0.0


class Seen(NamedTuple):
    """What a `Steer` may go by."""

    seconds: float
    features: Features
    deviations: Array  # of each signal from the video's usual
    context: Context


Steer = Callable[[Seen], float]
"""What a frame gains, in rating steps, by suiting this user's purpose. It never lifts a flawed frame or a blink."""


def large_share(context: Context) -> float:
    return _LARGE_SHARE * max(1 - context.portrait / _ONLY_FACES, 0)


class Scorer:
    """Scores the frames of one video, given its survey in order as (seconds, features)."""

    def __init__(
        self, heads: Mapping[str, Array], survey: Sequence[tuple[float, Features]], steers: Sequence[Steer] = ()
    ) -> None:
        self._heads, self.steers = heads, steers
        self.context = Context(survey) if any(features.embedding is not None for _, features in survey) else None
        self._remembered: dict[tuple[float, bytes], tuple[Signals, Array]] = {}
        self._usual: Array | float = 0.0
        self._usual_signals: Array | float = 0.0
        if context := self.context:
            found = [self._signals(*frame, context) for frame in context.frames]
            self._usual = np.mean([basis for _, basis in found], 0)
            self._usual_signals = np.mean([signals.values * signals.weights for signals, _ in found], 0)

    def judge(
        self, seconds: float, features: Features, transition_chance: float = 0, meaning: float | None = None
    ) -> Verdict:
        """`meaning` is the large model's read-out of SigLIP 2, less its usual in this video."""
        flaw = features.flaw
        if flaw <= Flaw.BARS:
            contrast = float(features.glance["trace"]["levels"][1])
            return Verdict(_FLAW_BAND * (flaw + contrast / 128), flaw, False, ())
        context = self.context or Context([(seconds, features)])
        if transition_chance > 0.5 or context.is_faint(features):
            flaw = min(flaw, Flaw.TRANSITION)
        signals, basis = self._signals(seconds, features, context)
        rises = self._rises(basis - self._usual, features, context, meaning)
        seen = Seen(seconds, features, signals.values * signals.weights - self._usual_signals, context)
        nudge = sum(steer(seen) for steer in self.steers)
        merit = _logistic(_RATING_SLOPE * (rises.sum() + nudge)) / (1 + signals.lost_faces)
        merit *= 1 - transition_chance * (2 if flaw == Flaw.NONE else 1)  # none is left where it would be ruled out
        merit *= _MIXED_SHARE if features.glance["mixed"] else 1
        if flaw != Flaw.TITLE and not len(features.faces):  # a near miss of being ruled out still counts against it
            merit *= _logistic(-embedding_of(features)[TITLE_LOGIT])
        if flaw != Flaw.NONE:
            score = _FLAW_BAND * (flaw + merit)
        elif signals.blinks:
            score = float(np.interp(merit / signals.blinks, (0, 1), _BLINK_BAND))
        else:
            score = float(np.interp(merit, (0, 1), _SOUND_BAND))
        return Verdict(score, flaw, signals.blinks > 0, ranker.reasons(rises, signals), nudge, transition_chance)

    def _signals(self, seconds: float, features: Features, context: Context) -> tuple[Signals, Array]:
        """With their curve basis. A search judges a frame up to three times, so the latest are remembered."""
        key = seconds, embedding_of(features).tobytes() + features.glance["measures"].tobytes()
        if key not in self._remembered:
            if len(self._remembered) == _REMEMBERED_FRAMES:
                del self._remembered[next(iter(self._remembered))]
            signals = signals_of(seconds, features, context)
            self._remembered[key] = signals, ranker.curve_basis(signals)
        return self._remembered[key]

    def _rises(self, basis: Array, features: Features, context: Context, meaning: float | None) -> Array:
        """What each signal adds to the frame's rating above the video's usual, and last what the networks add."""
        appeal = (embedding_of(features) - context.embedding)[APPEAL] * ranker.appeal_weight(context)
        rises = np.append((basis * self._heads["curves"]).sum(1), appeal)
        if meaning is None:
            return rises
        large = np.append((basis * self._heads["large.curves"]).sum(1), meaning / context.variety)
        return np.asarray(rises + large_share(context) * (large - rises))


def merit_of(frames: FrameScores) -> Array:
    """Where each unflawed frame lies in its band, from 0 to 1."""
    return np.where(frames.blink, *(np.interp(frames.score, band, (0, 1)) for band in (_BLINK_BAND, _SOUND_BAND)))


def rating_of(frames: FrameScores) -> Array:
    """Rating steps above the video's usual, for each unflawed frame."""
    merit = merit_of(frames).clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(merit / (1 - merit)) / _RATING_SLOPE)


def with_merit(frames: FrameScores, merit: Array) -> FrameScores:
    """With the unflawed frames placed anew in their bands."""
    score = np.where(frames.blink, *(np.interp(merit, (0, 1), band) for band in (_BLINK_BAND, _SOUND_BAND)))
    return replace(frames, score=np.where(frames.flaw == Flaw.NONE, score, frames.score))


def nudged(merit: Array, nudge: Array) -> Array:
    """Another model's merits, moved as the same nudges moved the default's."""
    odds = np.exp(_RATING_SLOPE * nudge.astype(float))
    return np.asarray(merit * odds / (1 - merit + merit * odds))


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
        nudge=np.array([verdict.nudge for _, _, verdict in rows], np.float32),
    )
