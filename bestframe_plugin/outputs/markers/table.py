"""Markers as rows, for CSV and JSON."""

from bestframe_plugin.outputs import reports
from bestframe_plugin.outputs.markers.base import Marker, Markers, conformed_moment

_COLUMNS = (
    *("rank", "frame", "time", "timecode", "name", "colour", "score", "reasons", "video", "duration"),
    *reports.MOMENT_COLUMNS,
    *("moment_start_timecode", "moment_end_timecode"),
)


def rows(markers: Markers) -> list[reports.Row]:
    """Timecodes are the timeline's, and `duration` counts its frames."""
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
            "duration": markers.duration(marker),
            "moment": _moment_row(markers, marker),
        }
        for marker in markers.markers
    ]


def _moment_row(markers: Markers, marker: Marker) -> reports.Row | None:
    if not (row := reports.moment_row(marker.pick.moment)):
        return None
    timeline = markers.timeline
    frames = conformed_moment(markers.video, marker.pick, timeline.rate)
    return row | {"start_timecode": timeline.label(frames.start), "end_timecode": timeline.label(frames.stop)}


def render(markers: Markers) -> str:
    return reports.as_csv(_COLUMNS, (row | {"video": markers.video.path.name} for row in rows(markers))) + "\n"
