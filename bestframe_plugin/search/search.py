"""The search behind `pick`: survey sparsely, refine the best neighbourhoods at every frame, then select."""

import numpy as np

from bestframe_plugin.pipeline.analysis import CLOSER_LOOKS, Analysis
from bestframe_plugin.pipeline.large import needs_siglip, score_large
from bestframe_plugin.pipeline.request import Request
from bestframe_plugin.results import Array, Flaw, FrameScores
from bestframe_plugin.selection import grid
from bestframe_plugin.selection.peaks import choose

_REACH_SECONDS = 0.18  # to each side of a promising frame: halfway to the survey's next in a short clip
_SPARES_IF_SHORT, _SPARES_IF_LONG = 1, 2  # neighbourhoods; a second gains a short clip 0.002 of score
_SPARE_DETOUR_PIXELS = 45 * 1920 * 1080  # the most that a spare is worth decoding for
_NEIGHBOUR_DETOUR_PIXELS = 2 * _SPARE_DETOUR_PIXELS
_GROUP_FACES = (3, 5)  # from each of these a frame costs so much more to measure that one spare is given up
_FEWEST_SCOUTS = 24  # in a range, where the survey's own frames may be few
_SCOUTS_PER_PICK = 4
_REFINE_TRIES = 3
_FINALISTS, _MOST_RERANKED_PLACES = 15, 5
_SCORE_ALL_FRAMES = 32  # so few that searching would save nothing


def search(analysis: Analysis, request: Request) -> FrameScores:
    """Final scores for the frames worth choosing from."""
    if request.anchor is not None or len(request.frames) <= _SCORE_ALL_FRAMES:
        if needs_siglip(analysis):
            return score_large(analysis, request.frames)
        return analysis.score(request.frames, "Refining", hold=not analysis.budget.is_limited)
    final, rough = _refine_best(analysis, request)
    if analysis.budget.ran_out and _found(final, analysis.seconds, request, sound=True) < request.count:
        return FrameScores.join([final, rough])
    if len(final) and needs_siglip(analysis):
        return _rerank(analysis, request, final, rough)
    return final


def _rerank(analysis: Analysis, request: Request, final: FrameScores, rough: FrameScores) -> FrameScores:
    """The large model's scores for unlike finalists, and for the best frames beside those that it prefers."""

    def best(frames: FrameScores, count: int, gap_seconds: float) -> Array:
        return np.sort(frames.frame_index[choose(frames, analysis.seconds[frames.frame_index], count, gap_seconds)])

    apart, seen = best(final, request.count, request.min_gap_seconds), FrameScores.join([final, rough])
    ranked = score_large(analysis, np.union1d(apart, best(seen, _FINALISTS + request.count, _REACH_SECONDS)))
    centres = best(ranked, min(request.count, _MOST_RERANKED_PLACES), request.min_gap_seconds)
    beside = analysis.score(grid.within(request.frames, analysis.seconds, centres, _REACH_SECONDS), "Refining")
    return FrameScores.join([ranked, score_large(analysis, best(beside, 3 * len(centres), 0))])


def _refine_best(analysis: Analysis, request: Request) -> tuple[FrameScores, FrameScores]:
    """Final scores around the most promising frames, and the survey's. Where those prove flawed, the search widens."""
    frames, seconds = request.frames, analysis.seconds
    rough = analysis.scout(frames, _extra_scouts(analysis, request))
    for count in CLOSER_LOOKS:
        if not (rough.flaw == Flaw.NONE).any() and not (len(rough) and analysis.budget.is_spent()):
            rough = FrameScores.join([rough, analysis.scout(frames, analysis.closer_look(frames, count))])
    if not len(rough):
        return rough, rough
    attainable = rough.flaw.max()
    rough = rough.take(rough.flaw == attainable)
    if grid.is_short(seconds):  # the neighbours that reveal a transition cost little here, so weigh them first
        rough = analysis.score(rough.frame_index, "Surveying")

    final = rough.take(np.arange(0))
    for _ in range(_REFINE_TRIES):
        untried = rough.take(~np.isin(rough.frame_index, final.frame_index))
        if not len(untried) or analysis.budget.is_spent():
            break
        around = _around(_centres(untried, analysis, request), frames, analysis)
        final = FrameScores.join(
            [final, analysis.score(np.setdiff1d(around, final.frame_index), "Refining", hold=True)]
        )
        sound = (final.flaw >= attainable) & ~final.blink
        if sound.any() and _found(final, seconds, request) >= _found(rough, seconds, request):
            break
    for count in CLOSER_LOOKS:
        if not (final.flaw >= attainable).any() and not analysis.budget.is_spent():
            final = FrameScores.join([final, analysis.score(analysis.closer_look(frames, count), "Looking closer")])
    return final, rough


def _extra_scouts(analysis: Analysis, request: Request) -> Array:
    """Frames worth a look besides the survey's, which are spread over the whole video with no regard to the request."""
    frames, video = request.frames, analysis.video
    extra = np.union1d(grid.standouts(frames, video.packet_sizes), np.intersect1d(analysis.query_frames, frames))
    wanted = _SCOUTS_PER_PICK * request.count
    if len(frames) < len(analysis.seconds):
        wanted = max(wanted, _FEWEST_SCOUTS)
    if np.isin(analysis.survey_grid, frames).sum() < wanted:
        extra = np.union1d(extra, grid.spread(frames, wanted))
    return extra


def _centres(rough: FrameScores, analysis: Analysis, request: Request) -> Array:
    """The frames that would be picked from the rough scores, and the next best elsewhere in case they improve more."""
    numbers, video = rough.frame_index, analysis.video
    times = analysis.seconds[numbers]
    rows = choose(rough, times, request.count, request.min_gap_seconds)
    spares = _SPARES_IF_SHORT if grid.is_short(analysis.seconds) else _SPARES_IF_LONG
    spares -= sum(int(rough.faces[rows[0]]) >= faces for faces in _GROUP_FACES)
    for _ in range(max(spares, int(rough.blink[rows[0]]))):
        free = np.abs(times[:, None] - times[rows]).min(1) > _REACH_SECONDS
        detour = grid.frames_to_reach(numbers, numbers[rows], video.keyframes) * video.info.width * video.info.height
        free &= (detour <= _SPARE_DETOUR_PIXELS) | rough.blink[rows[0]]
        if free.any():
            rows.append(int(np.where(free, rough.score, -1).argmax()))
    return np.sort(numbers[rows])


def _around(centres: Array, frames: Array, analysis: Analysis) -> Array:
    """Without those just before a keyframe, where they alone would have a long group of frames decoded again."""
    around, video = grid.within(frames, analysis.seconds, centres, _REACH_SECONDS), analysis.video
    detour = grid.frames_to_reach(around, centres, video.keyframes) * video.info.width * video.info.height
    is_near = np.abs(around[:, None] - centres).min(1) * video.info.width * video.info.height >= detour
    return np.asarray(around[is_near | (detour <= _NEIGHBOUR_DETOUR_PIXELS)])


def _found(frames: FrameScores, seconds: Array, request: Request, sound: bool = False) -> int:
    frames = frames.take((frames.flaw == Flaw.NONE) & ~frames.blink) if sound else frames
    return len(frames) and len(choose(frames, seconds[frames.frame_index], request.count, request.min_gap_seconds))
