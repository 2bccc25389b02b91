"""Where OpenTimelineIO has no wheel, only its own format is missing."""

import subprocess
import sys

WITHOUT = "import sys; sys.modules['opentimelineio'] = None; from bestframe_plugin.cli import main; main()"


def markers(*arguments, cwd):
    command = [sys.executable, "-c", WITHOUT, "markers", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_otio_is_refused_before_any_video_is_read(tmp_path):
    for name, *options in (("a.mp4", "--format=otio"), ("a.otio",)):
        (tmp_path / name).write_text("not read")
        done = markers(name, *options, cwd=tmp_path)
        assert (done.returncode, done.stderr.count("\n"), "`otio` extra" in done.stderr) == (1, 1, True)


def test_a_premiere_timeline_is_still_written_and_marked(clip):
    assert markers(clip, "-o", "cut.xml", cwd=clip.parent).returncode == 0
    assert markers("cut.xml", cwd=clip.parent).stdout == "cut-markers.xml\n"
