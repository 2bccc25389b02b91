"""Markers as rows, for CSV and JSON."""

from bestframe_plugin.outputs import reports
from bestframe_plugin.outputs.markers.base import Markers

_COLUMNS = ("rank", "frame", "time", "timecode", "name", "colour", "score", "reasons", "video")


def rows(markers: Markers) -> list[reports.Row]:
    """`timecode` is the timeline's."""
    return [
        {
            "rank": marker.pick.rank,
            "frame": marker.pick.frame_index,
            "time": reports.rounded(marker.pick.time_seconds),
            "timecode": markers.timeline.label(markers.position(marker)),
            "name": marker.name,
            "colour": marker.colour.lower(),
            "score": reports.rounded(marker.pick.score),
            "reasons": marker.pick.reasons,
        }
        for marker in markers.markers
    ]


def render(markers: Markers) -> str:
    return reports.as_csv(_COLUMNS, (row | {"video": markers.video.path.name} for row in rows(markers))) + "\n"
