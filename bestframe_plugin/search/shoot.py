"""Choosing the best stills of many videos: none that is poor, and one of each set of retakes."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from bestframe_plugin.arrays import Floats, Mask
from bestframe_plugin.ranking.identity import unit
from bestframe_plugin.ranking.quality import quality_of
from bestframe_plugin.ranking.scores import LEAST_UNFLAWED
from bestframe_plugin.ranking.signals.faces import face_weight
from bestframe_plugin.results import Pick, Picks, ShootPick, VideoInfo
from bestframe_plugin.search.sampling import spread
from bestframe_plugin.search.scorer import VideoScorer

_SPARE_SHARE = 1.5  # of its even share of the stills that a video offers, since other videos may give none
_SECONDS_PER_SQUARED_COUNT = 10  # a long video offers more: 2 for 40 s, and 8 for ten minutes
_WORST, _BEST, _POOR_APPEAL = 1.0, 5.0, 2.0
_OWN_SCORE_GAIN, _TYPICAL_PICK = 1.5, 0.85  # a pick's score in its own video brings in the model, a taste and a crop
# Between scene embeddings, as one less their cosine. Two people in one set-up lie closer than two takes of a scene.
_RETAKE_DISTANCE, _RETAKE_DISTANCE_OF_FACES, _UNRELATED_DISTANCE = 0.15, 0.04, 0.6
_SURVEY_FRAMES = 32
_LIKENESS_COST, _SAME_VIDEO_COST = 0.15, 0.05  # of score


class Candidates(NamedTuple):
    """One video's picks, with a row for each."""

    picks: Picks
    score: Floats  # from 0 to 1, across videos
    is_poor: Mask
    scene: Floats  # of unit length
    reach: Floats  # the distance within which another frame shows the same
    survey: Floats  # the scene embeddings of the video's other frames


def offered_count(video: VideoInfo, count: int, videos: int) -> int:
    """How many picks to ask of one of so many videos."""
    by_length = round(math.sqrt(video.duration_seconds / _SECONDS_PER_SQUARED_COUNT))
    return min(max(math.ceil(_SPARE_SHARE * count / videos), by_length), count)


def rate(scorer: VideoScorer, picks: Picks) -> Candidates:
    numbers, own = np.array([pick.frame_index for pick in picks]), np.array([pick.score for pick in picks])
    features = scorer.store.read(np.sort(numbers), scorer.engine.extractors).take(numbers.argsort().argsort())
    features = scorer.as_ranked(features)
    quality, survey = quality_of(features), scorer.survey().baseline.frames["scene"]["embedding"]
    score = np.interp(quality.appeal + _OWN_SCORE_GAIN * (own - _TYPICAL_PICK), (_WORST - 1, _BEST + 1), (0, 1))
    is_poor = (own < LEAST_UNFLAWED) | (quality.spoiled > 0) | (quality.appeal < _POOR_APPEAL)
    reach = np.interp(face_weight(features), (0, 1), (_RETAKE_DISTANCE, _RETAKE_DISTANCE_OF_FACES))
    scene, survey = unit(features["scene"]["embedding"]), unit(survey[spread(np.arange(len(survey)), _SURVEY_FRAMES)])
    return Candidates(picks, score, is_poor, scene, reach, np.vstack([scene, survey]))


def choose_among(offers: Sequence[Candidates], count: int) -> list[tuple[int, ShootPick]]:
    """Up to `count` stills, best first, each with the position of its video in `offers`."""
    if not offers:
        return []
    picks = [(place, pick) for place, offer in enumerate(offers) for pick in offer.picks]
    score, is_poor, scene, reach = (np.concatenate([offer[column] for offer in offers]) for column in (1, 2, 3, 4))
    video = np.array([place for place, _ in picks])
    allowed, cost, chosen = ~is_poor, np.zeros(len(picks)), list[int]()
    while len(chosen) < count and allowed.any():
        chosen.append(last := int(np.where(allowed, score - cost, -np.inf).argmax()))
        distance, is_same_video = 1 - scene @ scene[last], video == video[last]
        # Two takes may peak at different moments, but each holds the other's. A video's own picks are unlike already.
        in_theirs = np.array([1 - (offer.survey @ scene[last]).max() for offer in offers])[video] < reach[last]
        in_ours = 1 - (scene @ offers[video[last]].survey.T).max(1) < reach
        allowed &= is_same_video | ~(in_theirs & in_ours)
        allowed[last] = False
        likeness = np.interp(distance, (_RETAKE_DISTANCE, _UNRELATED_DISTANCE), (1, 0))
        cost = np.maximum(cost, _LIKENESS_COST * likeness + _SAME_VIDEO_COST * is_same_video)
    found = []
    for rank, row in enumerate(sorted(chosen, key=lambda row: -score[row]), 1):
        place, pick = picks[row]
        own = ShootPick(*(getattr(pick, field.name) for field in fields(Pick)), video=offers[place].picks.video)
        found.append((place, replace(own, rank=rank, score=float(score[row]))))
    return found
