"""Ordinary files whose container, or whose way of keeping time, trips other tools."""

import pytest

from bestframe_plugin.video.source import Video
from tests.support import ffmpeg

PATTERN = "-f lavfi -i testsrc2=s=96x64:r=25:d=2"
UTC_TAG = "-metadata creation_time=2019-07-14T09:30:00Z"
OWN_TAGS = f"{UTC_TAG} -movflags use_metadata_tags -metadata"
APPLE_TAG = "com.apple.quicktime.creationdate=2018-01-02T03:04:05-0800"


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.mov", UTC_TAG, "2019-07-14T09:30:00+00:00"),
        ("a.mkv", UTC_TAG, "2019-07-14T09:30:00+00:00"),
        ("a.mxf", UTC_TAG, "2019-07-14T09:30:00+00:00"),
        ("apple.mov", f"{OWN_TAGS} {APPLE_TAG}", "2018-01-02T03:04:05-08:00"),
        ("apple.mkv", f"{UTC_TAG} -metadata {APPLE_TAG}", "2018-01-02T03:04:05-08:00"),
        ("samsung.mp4", f"{OWN_TAGS} com.samsung.android.utc_offset=+0530", "2019-07-14T15:00:00+05:30"),
        ("android.mp4", f"{OWN_TAGS} com.android.version=14", "2019-07-14T09:29:58+00:00"),
        ("bad-zone.mp4", f"{OWN_TAGS} com.samsung.android.utc_offset=+9900", "2019-07-14T09:30:00+00:00"),
        ("film.mp4", "-metadata date=1999-03-31", None),
        ("unset.mp4", "", None),
        ("unset.mxf", "", None),
        ("epoch.mkv", "-metadata creation_time=1970-01-01T00:00:07Z", None),
    ],
)
def test_the_capture_date_keeps_its_time_zone(has_ffmpeg, tmp_path, name, options, expected):
    with Video(ffmpeg(f"{PATTERN} {options}", tmp_path / name)) as video:
        assert (video.info.recorded_at and video.info.recorded_at.isoformat()) == expected
