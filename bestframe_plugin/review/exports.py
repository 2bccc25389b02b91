"""Saving the kept frames, under names that `pick` and `markers` do not use, so that no later run replaces them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bestframe_plugin.errors import BestFrameError, OptionError, OutputError
from bestframe_plugin.jobs.markers import Marked, save_markers
from bestframe_plugin.jobs.settings import Marking, Posters, Scoring
from bestframe_plugin.outputs import documents
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.outputs.markers.base import Marker, Markers, timeline_for
from bestframe_plugin.outputs.naming import Destination
from bestframe_plugin.outputs.ownership import Claim, Occupant, owners
from bestframe_plugin.outputs.shapes import Crop
from bestframe_plugin.results import no_progress
from bestframe_plugin.review.analysis import Scorer, open_scorer
from bestframe_plugin.review.choices import KEEP, Choices
from bestframe_plugin.review.crops import SHAPES
from bestframe_plugin.review.video import Json

FORMAT_NAMES = {
    "edl": "DaVinci Resolve",
    "resolve-lua": "DaVinci Resolve (script)",
    "xmeml": "Premiere",
    "fcpxml": "Final Cut Pro",
    "avid": "Avid Media Composer",
    "kdenlive": "Kdenlive",
    "otio": "OpenTimelineIO",
    "chapters": "Chapters for ffmpeg",
    "vtt": "Chapters for the web",
    "csv": "Spreadsheet",
}
_POSTER_ENDING = re.compile(r"-kept-(\d+)(-\d+x\d+)?\.jpg\Z")
_UNCUT_LETTERS = 40  # of a video's name, which survive where a poster's name is shortened to fit


def export_posters(
    scorer: Scorer, choices: Choices, shape: str, folder: Path | None, *, of_person: bool = False
) -> Json:
    """`shape` is empty for whole frames. Also removes the posters, in every shape, of frames no longer kept.

    With `of_person`, kept frames that do not show the chosen person are passed over.
    """
    claim, kept = Claim(scorer.video.info.path), _kept(scorer, choices)
    kept = scorer.showing_person(kept) if of_person else kept
    files = _save_posters(scorer, kept, choices, shape, folder, claim) if kept else ()
    removed = _remove_posters(claim, choices, folder or claim.video.parent)
    return {"files": [str(path) for path in files if path not in removed], "removed": len(removed)}


def export_all_posters(
    videos: Sequence[Path], scoring: Scoring, choices: Choices, shape: str, folder: Path
) -> tuple[Json, dict[Path, BestFrameError]]:
    """As `export_posters`, with the errors of any videos that failed, which cost only their own posters."""
    files, removed, failures = list[str](), 0, {}
    for video, own in zip(videos, choices.of_each(videos), strict=True):
        try:
            if KEEP in own.values():
                with open_scorer(video, scoring, no_progress) as scorer:
                    done = export_posters(scorer, choices, shape, folder, of_person=True)
                files, removed = files + done["files"], removed + done["removed"]
            else:
                removed += len(_remove_posters(Claim(video), choices, folder))
        except BestFrameError as error:
            failures[video] = error
    return {"files": files, "removed": removed}, failures


def export_markers(scorer: Scorer, choices: Choices, form: str, folder: Path | None) -> Json:
    if not (kept := _kept(scorer, choices)):
        raise OptionError("Keep a frame first.")
    info, picks = scorer.video.info, scorer.as_picks(kept)
    markers = Markers.place(info, timeline_for(info, None, None, None), list(map(Marker, picks)))
    claim = Claim(info.path)
    path = documents.default_path(claim, folder, f"-kept{FORMATS[form].suffixes[0]}")
    save_markers(claim, Marked(picks, markers), Marking(form), path)
    return {"files": [str(path)], "hint": FORMATS[form].hint_for(markers.timeline)}


def _kept(scorer: Scorer, choices: Choices) -> list[int]:
    info = scorer.video.info
    return [n for n, rating in choices.of(info.path).items() if rating == KEEP and n < info.frame_count]


def _save_posters(
    scorer: Scorer, kept: Sequence[int], choices: Choices, shape: str, folder: Path | None, claim: Claim
) -> Sequence[Path]:
    info, picks, ending = scorer.video.info, scorer.as_picks(kept), shape and f"-{shape.replace(':', 'x')}"
    posters = Posters(
        Destination(folder, f"{{stem}}-kept-{{frame}}{ending}.jpg", "jpeg"),
        crops=(Crop(ending, SHAPES[shape]),) if shape else (),
    )
    [crops] = choices.crops_of_each([info.path])
    boxes = {key: crop.box for key, crop in crops.items() if crop.size == (info.width, info.height)}
    placed = tuple(replace(pick, box=boxes.get((pick.frame_index, shape))) for pick in picks)
    return scorer.save_posters(replace(picks, picks=placed), posters, claim)


def _remove_posters(claim: Claim, choices: Choices, folder: Path) -> list[Path]:
    """One that was edited, or given another name, is the user's."""
    found = [path for path in folder.glob("*-kept-*.jpg") if path.name.startswith(claim.video.stem[:_UNCUT_LETTERS])]
    if not found:
        return []
    # Read only now, since saving takes time. Another rater's poster stays unless this one has ruled on its frame.
    own, removed = choices.of(claim.video), []
    wanted = {n for n, rating in own.items() if rating == KEEP} | (choices.kept_by_anyone(claim.video) - own.keys())
    for path in found:
        if not (ending := _POSTER_ENDING.search(path.name)) or int(ending[1]) in wanted:
            continue
        # By route too: a copy of the video under another name has the same content, but choices of its own.
        if claim.occupant(path) == Occupant.OURS and claim.owner(path).route in (owner.route for owner in owners(path)):
            if not claim.remove(path):
                raise OutputError(f"Cannot remove {path}, whose frame is no longer kept.")
            removed.append(path)
    return removed
