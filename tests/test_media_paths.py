"""The addresses by which timelines name their media. No file is opened."""

from pathlib import PurePosixPath, PureWindowsPath
from unittest.mock import patch

import pytest

from bestframe_plugin.timelines.base import Skip, media_path


def path_on(system, address, folder):
    with patch("os.name", system):
        return str(media_path(address, folder))


@pytest.mark.parametrize(
    ("address", "path"),
    [
        ("file://C:/My%20Films/a#1.mp4", r"C:\My Films\a#1.mp4"),
        (r"file://C:\Films\a[1].mp4", r"C:\Films\a[1].mp4"),
        ("file:///C:/Films/a.mp4", r"C:\Films\a.mp4"),
        ("file:/C:/Films/a.mp4", r"C:\Films\a.mp4"),
        ("file://localhost/C%3a/caf%c3%a9.mp4", r"C:\café.mp4"),
        ("file://nas/share/a.mp4", r"\\nas\share\a.mp4"),
        ("file://localhost//nas/share/a.mp4", r"\\nas\share\a.mp4"),
        ("file://localhost/%5c%5cnas%5cshare%5ca.mp4", r"\\nas\share\a.mp4"),
        ("file:////nas/share/a.mp4", r"\\nas\share\a.mp4"),
        ("file://///nas/share/a.mp4", r"\\nas\share\a.mp4"),
        ("media/a.mp4", r"D:\cut\media\a.mp4"),
    ],
)
def test_drives_and_shares_on_windows(address, path):
    assert path_on("nt", address, PureWindowsPath("D:/cut")) == path


def test_elsewhere_a_host_is_another_machine():
    folder = PurePosixPath("/cut")
    for address in ("file:///a%20b/c?.mp4", "file://LOCALHOST/a b/c%3F.mp4\n"):
        assert path_on("posix", address, folder) == "/a b/c?.mp4"
    for address in ("file://nas/share/a.mp4", "file:///a%00.mp4", "smb://nas/a.mp4"):
        with pytest.raises(Skip):
            path_on("posix", address, folder)
