"""Who recurs in some videos."""

from collections.abc import Iterable

from bestframe_plugin.api.options import PathInput, input_names
from bestframe_plugin.jobs import people
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.video.colours.lut import LutInput, load_lut


def find_people(
    videos: PathInput | Iterable[PathInput],
    *,
    lut: LutInput = None,
    cache: bool = True,
    on_progress: Progress = no_progress,
) -> people.PeopleFound:
    """As `bestframe people`, without the sheet. `videos` are files, folders and addresses."""
    return people.find_people(input_names(videos), Scoring(cache=cache, lut=load_lut(lut)), on_progress)
