"""The feature cache saves time and changes no answer."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from bestframe_plugin import find_best_frames, score_video
from bestframe_plugin.features import cache, store
from bestframe_plugin.features.scene import SceneExtractor
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.posters import find_posters
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import open_video
from bestframe_plugin.video.source import Video
from tests.support import write_video


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BESTFRAME_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def measured(monkeypatch):
    """The frames that the networks were run on."""
    seen, extract = [], SceneExtractor.__call__

    def spy(self, batch):
        seen.extend(frame.image.frame_index for frame in batch.frames)
        return extract(self, batch)

    monkeypatch.setattr(SceneExtractor, "__call__", spy)
    return seen


def test_warm_and_cold_runs_agree_and_only_what_is_missing_is_measured(clip, measured):
    cold = find_best_frames(clip, 3, cache=False).picks
    assert cache.cached_files() == []
    measured.clear()
    assert find_best_frames(clip, 3).picks == cold
    first = set(measured)
    measured.clear()
    assert (find_best_frames(clip, 3).picks, measured) == (cold, [])
    score_video(clip)
    assert sorted(measured) == sorted(set(range(75)) - first)
    assert find_best_frames(clip, 3).picks == cold


def test_a_rewritten_file_is_measured_anew_even_with_its_old_date(clip, talker):
    before = clip.stat()
    assert not score_video(clip, frames=[5]).frames.faces.any()
    write_video(clip, talker[:30])
    os.utime(clip, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert score_video(clip, frames=[5]).frames.faces.all()
    assert not score_video(clip, frames=[5], faces=False).frames.faces.any()


def test_the_least_lately_used_videos_are_dropped_at_the_limit(clip, monkeypatch, measured):
    monkeypatch.setenv("BESTFRAME_CACHE_MB", "3")
    score_video(clip)
    for number in range(6):
        (copy := clip.with_stem(str(number))).write_bytes(clip.read_bytes())
        score_video(copy, faces=False)
        measured.clear()
        find_best_frames(clip)
        assert measured == []
    assert len(cache.cached_files()) < 7
    assert sum(status.st_size for _, status in cache.cached_files()) <= 3 * 10**6


@pytest.mark.parametrize("kept_bytes", [50, 9000, 40000])
def test_a_damaged_cache_changes_nothing(clip, kept_bytes):
    cold = find_best_frames(clip, 2).picks
    [(path, status)] = cache.cached_files()
    path.write_bytes(path.read_bytes()[:kept_bytes].ljust(status.st_size, b"\xaa"))
    assert find_best_frames(clip, 2).picks == cold


def test_a_cache_that_cannot_be_made_changes_nothing(clip, monkeypatch):
    cold = find_best_frames(clip).picks
    monkeypatch.setenv("BESTFRAME_CACHE", str(clip / "below a file"))
    assert find_best_frames(clip).picks == cold


def test_the_cache_is_private(clip):
    find_best_frames(clip)
    assert cache.features_folder().stat().st_mode & 0o077 == 0


def test_a_frame_that_is_slow_to_decode_comes_from_the_cache_unchanged(clip, monkeypatch):
    def poster():
        with open_video(clip, Scoring(ranges=("1-",))) as opened:
            frames = [find_posters(opened, PosterJob(ranges="1-")).picks[0].frame_index]
            return next(opened.store.stills(frames, 211))[1]

    monkeypatch.setattr(store, "_SLOW_DECODE_PIXELS", 0)
    cold = poster()
    monkeypatch.setattr(Video, "stills", lambda self, frames, width: pytest.fail("decoded") if frames else iter(()))
    assert (poster() == cold).all()


def flipped(data):
    return data and data[:-9] + bytes(byte ^ 0x7F for byte in data[-9:])


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE features SET data = flipped(data) WHERE kind LIKE 'scene%'",
        "UPDATE features SET data = substr(data, 1, 9) WHERE frame % 2 = 0",
        "UPDATE features SET data = CAST(x'ff' AS TEXT)",
        "UPDATE features SET data = NULL",
        "UPDATE features SET frame = frame + 1000; UPDATE features SET frame = 1074 - frame",
        "UPDATE features SET data = 1.5",
    ],
)
def test_a_damaged_row_is_a_miss_and_is_mended(clip, measured, damage):
    cold = find_best_frames(clip, 2, faces=False).picks
    [(path, _)] = cache.cached_files()
    with closing(sqlite3.connect(path)) as database:
        database.create_function("flipped", 1, flipped)
        database.executescript(damage)
    assert find_best_frames(clip, 2, faces=False).picks == cold
    measured.clear()
    assert (find_best_frames(clip, 2, faces=False).picks, measured) == (cold, [])
    with closing(cache.FeatureCache(path)) as mended:
        assert list(mended.get("index", [0]))


def test_no_flipped_bit_in_the_file_gives_a_wrong_value(tmp_path):
    path, chance = tmp_path / "a.features", random.Random(0)
    rows = {("one", 3, chance.randbytes(700)), ("one", 2, chance.randbytes(200)), ("other", 3, b"picture")}
    with closing(cache.FeatureCache(path)) as written:
        written.put(sorted(rows))
    whole, misses = path.read_bytes(), 0
    for place in chance.sample([place for place, byte in enumerate(whole) if byte], 400):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << chance.randrange(8)]) + whole[place + 1 :])
        with closing(cache.FeatureCache(path)) as damaged:
            got = {(kind, *row) for kind in ("one", "other") for row in damaged.get(kind, range(9))}
        assert got <= rows
        misses += got != rows
    assert misses > 200


def test_the_folder_is_not_listed_for_each_video(clip, monkeypatch):
    find_best_frames(clip, faces=False)
    monkeypatch.setattr(cache, "cached_files", lambda: pytest.fail("listed"))
    assert find_best_frames(clip, 2)


def test_a_video_too_large_for_the_cache_is_measured_once(bunny, tmp_path, monkeypatch, measured):
    monkeypatch.setenv("BESTFRAME_CACHE_MB", "1")
    score_video(
        write_video(tmp_path / "v.mp4", [frame[::8, ::8][:44] for frame in bunny[:10]] * 25, qp="0"),
        faces=False,
        model="small-2",
    )
    assert sorted(measured) == list(range(250))
    assert 0 < sum(status.st_size for _, status in cache.cached_files()) <= 10**6
