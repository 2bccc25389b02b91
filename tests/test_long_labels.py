"""Gathering long videos from their segments, and the labels on them."""

import hashlib
import subprocess
from collections import Counter

import av
import numpy as np
import pytest
from click.testing import CliRunner

from development.labelling import gather
from development.labelling.long import spread
from tests.support import ffmpeg
from tests.test_data import rows


@pytest.mark.usefixtures("has_ffmpeg")
def test_segments_are_checked_and_joined_in_numeric_order(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", "-C", source, *identity, *arguments], text=True).strip()

    def gathered(path):
        row = f"long/a.mp4,owner/name,{path},{git('rev-parse', 'HEAD')},{hashlib.sha256(joined).hexdigest()}"
        (tmp_path / "clips.csv").write_text(f"video,source,path,commit,sha256\n{row}\n")
        arguments = [f"{tmp_path}/clips.csv", f"{tmp_path}/out", "--remote", f"{tmp_path}/{{name}}"]
        return CliRunner().invoke(gather.main, arguments).stdout

    (source := tmp_path / "name").mkdir()
    brightening = "color=s=32x32:r=5:d=3,geq=lum=30+10*N:cb=128:cr=128"
    ffmpeg("-f", "lavfi", "-i", brightening, "-g", "5", "-hls_time", "1", "-start_number", "8", source / "a.m3u8")
    joined = b"".join((source / f"a{number}.ts").read_bytes() for number in (8, 9, 10))
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Add segments")
    assert gathered("a{8..9}.ts") == "0 clips fetched, 1 missing\n"
    assert gathered("a{8..10}.ts") == "1 clips fetched, 0 missing\n"
    assert gathered("a{8..10}.ts") == "0 clips fetched, 0 missing\n"
    with av.open(tmp_path / "out/long/a.mp4") as video:
        lumas = [frame.to_ndarray()[0, 0] for frame in video.decode(video=0)]
    assert lumas == pytest.approx(list(range(30, 180, 10)), abs=3)


def test_spread_frames_keep_the_ends_and_repeat_no_pick():
    picks, keyframes = (40, 1000, 2000), np.arange(0, 5000, 50)
    frames = spread(40, 4960, picks, keyframes)
    assert len({*frames, *picks}) == 48
    assert (frames[0], frames[-1]) == (41, 4960)
    assert np.isin(frames, keyframes).sum() > 36


def test_no_source_of_a_sealed_long_video_is_trained_on():
    folders = ("training", "training2", "training-long")
    training = {row["source"] for folder in folders for row in rows(f"{folder}/clips.csv")}
    assert not training & {row["source"] for row in rows("sealed-long/clips.csv")}


@pytest.mark.parametrize("folder", ["training-long", "sealed-long"])
def test_each_long_video_has_48_rated_frames(folder):
    rated = {(row["video"], row["frame"]) for row in rows(f"{folder}/ratings.csv")}
    assert Counter(video for video, _ in rated) == {row["video"]: 48 for row in rows(f"{folder}/clips.csv")}
