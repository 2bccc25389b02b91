"""Saving a shoot's selects reel."""

from collections.abc import Sequence
from pathlib import Path

from bestframe_plugin.errors import OccupiedError, OptionError, OutputError
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.outputs.documents import save_document
from bestframe_plugin.outputs.markers import fcpxml, otio, xmeml
from bestframe_plugin.outputs.markers.reel import Reel
from bestframe_plugin.outputs.ownership import Claim, shoot_claim
from bestframe_plugin.results import Shoot

_FORMATS = {".otio": otio.render_reel, ".fcpxml": fcpxml.render_reel, ".xml": xmeml.render_reel}


def check_reel(path: Path, inputs: Sequence[str], scoring: Scoring, *, force: bool = False) -> None:
    """Raises, before any analysis, where a reel could not be saved under this name."""
    if path.suffix.lower() not in _FORMATS:
        raise OptionError(f"{path.name} names no timeline format. End it in .otio, .fcpxml or .xml (Premiere).")
    if path.suffix.lower() == ".otio":
        otio.require_opentimelineio()
    try:
        _claim(path, inputs, scoring, force).check(path)
    except OccupiedError as error:
        raise OutputError(
            f"{path} exists and {error.why}. Pass --force to replace it, or choose another name."
        ) from error


def save_reel(shoot: Shoot, path: Path, inputs: Sequence[str], scoring: Scoring, *, force: bool = False) -> Path | None:
    """A timeline of a few seconds around each pick, in the format that the suffix names. None if there is no pick.

    Without `force` it replaces only an unchanged reel of the same selection. Raises OptionError and OutputError.
    """
    check_reel(path, inputs, scoring, force=force)
    if not shoot:
        return None
    for pick in shoot:
        if not pick.video.path.is_file():
            raise OutputError(f"A timeline can hold only files on this machine, and {pick.video.path.name} is not one.")
    text = _FORMATS[path.suffix.lower()](Reel.selects(path.stem, shoot))
    claim = _claim(path, inputs, scoring, force).private([pick.video.path for pick in shoot])
    save_document(claim, path, text.encode(errors="replace"))
    return path


def _claim(path: Path, inputs: Sequence[str], scoring: Scoring, force: bool) -> Claim:
    return shoot_claim(path, force, purposes.of_shoot("reel", inputs, scoring, path.parent))
