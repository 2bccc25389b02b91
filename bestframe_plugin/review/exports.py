"""Saving the kept frames, under names that `pick` and `markers` do not use, so that no later run replaces them."""

import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from bestframe_plugin.errors import OptionError, OutputError
from bestframe_plugin.jobs.markers import Marked, save_markers
from bestframe_plugin.jobs.settings import Marking, Posters
from bestframe_plugin.outputs import documents
from bestframe_plugin.outputs.markers import FORMATS
from bestframe_plugin.outputs.markers.base import Marker, Markers, timeline_for
from bestframe_plugin.outputs.naming import Destination
from bestframe_plugin.outputs.ownership import Claim, Occupant, owners
from bestframe_plugin.outputs.shapes import Crop
from bestframe_plugin.review.analysis import Scorer
from bestframe_plugin.review.choices import KEEP, Choices
from bestframe_plugin.review.video import Json

_POSTER_ENDING = re.compile(r"-kept-(\d+)(-\d+x\d+)?\.jpg\Z")
_UNCUT_LETTERS = 40  # of a video's name, which survive where a poster's name is shortened to fit


def export_posters(scorer: Scorer, choices: Choices, shape: Fraction | None, folder: Path | None) -> Json:
    """Also removes the posters, in every shape, of frames that are no longer kept."""
    video, kept = scorer.video.info.path, _kept(scorer, choices)
    claim = Claim(video)
    files: Sequence[Path] = ()
    if kept:
        ending = f"-{shape.numerator}x{shape.denominator}" if shape else ""
        posters = Posters(
            Destination(folder, f"{{stem}}-kept-{{frame}}{ending}.jpg", "jpeg"),
            crops=(Crop(ending, shape),) if shape else (),
        )
        files = scorer.save_posters(scorer.as_picks(kept), posters, claim)
    # Read again, since saving takes time. Another rater's poster stays unless this one has ruled on its frame.
    own = choices.of(video)
    wanted = {n for n, rating in own.items() if rating == KEEP} | (choices.kept_by_anyone(video) - own.keys())
    removed = _remove_posters(claim, folder or claim.default_folder, wanted)
    return {"files": [str(path) for path in files if path not in removed], "removed": len(removed)}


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


def _remove_posters(claim: Claim, folder: Path, wanted: set[int]) -> list[Path]:
    """One that was edited, or given another name, is the user's."""
    removed = []
    for path in list(folder.glob("*-kept-*.jpg")):
        ending = _POSTER_ENDING.search(path.name)
        if not ending or int(ending[1]) in wanted or not path.name.startswith(claim.video.stem[:_UNCUT_LETTERS]):
            continue
        # By route too: a copy of the video under another name has the same content, but choices of its own.
        if claim.occupant(path) == Occupant.OURS and claim.owner(path).route in (owner.route for owner in owners(path)):
            if not claim.remove(path):
                raise OutputError(f"Cannot remove {path}, whose frame is no longer kept.")
            removed.append(path)
    return removed
