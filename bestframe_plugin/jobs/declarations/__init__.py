"""What each job can be asked for. A new option is a field here, and its use in the module that does the job."""

from bestframe_plugin.jobs.declarations.base import Job, Out, Place
from bestframe_plugin.jobs.declarations.markers import MARKER_FORMAT, TIMELINE_FORMATS, MarkerJob, timeline_format
from bestframe_plugin.jobs.declarations.media import CoverJob, PreviewJob, SheetJob, SpriteJob
from bestframe_plugin.jobs.declarations.stills import SHOOT_FOLDER, PosterJob, ShootJob, StillJob

__all__ = [
    "MARKER_FORMAT",
    "SHOOT_FOLDER",
    "TIMELINE_FORMATS",
    "CoverJob",
    "Job",
    "MarkerJob",
    "Out",
    "Place",
    "PosterJob",
    "PreviewJob",
    "SheetJob",
    "ShootJob",
    "SpriteJob",
    "StillJob",
    "timeline_format",
]
