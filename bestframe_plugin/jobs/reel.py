"""Saving a shoot's selects reel."""

from collections.abc import Sequence
from pathlib import Path

from bestframe_plugin.errors import OccupiedError, OutputError
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.outputs.documents import save_document
from bestframe_plugin.outputs.markers import fcpxml, otio, xmeml
from bestframe_plugin.outputs.markers.reel import Reel
from bestframe_plugin.outputs.ownership import Claim, shoot_claim
from bestframe_plugin.results import Shoot

_FORMATS = {".otio": otio.render_reel, ".fcpxml": fcpxml.render_reel, ".xml": xmeml.render_reel}


def claim_reel(path: Path, inputs: Sequence[str], scoring: Scoring, force: bool) -> Claim:
    """Raises, before any analysis, where a reel could not be saved under this name."""
    if path.suffix.lower() == ".otio":
        otio.require_opentimelineio()
    claim = shoot_claim(path, force, purposes.of_shoot("reel", inputs, scoring, path.parent))
    try:
        claim.check(path)
    except OccupiedError as error:
        advice = "Pass --force to replace it, or choose another name."
        raise OutputError(f"{path} exists and {error.why}. {advice}") from error
    return claim


def save_reel(shoot: Shoot, path: Path, claim: Claim) -> None:
    """A timeline of a few seconds around each pick, in the format that the suffix names."""
    videos = [pick.video.path for pick in shoot]
    for video in videos:
        if not video.is_file():
            raise OutputError(f"A timeline can hold only files on this machine, and {video.name} is not one.")
    text = _FORMATS[path.suffix.lower()](Reel.selects(path.stem, shoot))
    save_document(claim.private(videos), path, text.encode(errors="replace"))
