"""What the cache holds can be seen and cleared, and goes when its video goes."""

import os
import threading
from pathlib import Path

import pytest

from bestframe_plugin.features import cache_entries
from tests.support import ODD_NAME, answers, run, wait_for, write_video
from tests.watching import Watcher, upload


@pytest.fixture(autouse=True)
def features(tmp_path, monkeypatch):
    """Each command checks the cache, as it does in a process of its own."""
    monkeypatch.setenv("BESTFRAME_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache_entries, "_FACES_CHECK_SECONDS", 0)
    monkeypatch.setattr(cache_entries, "_MOST_WAIT_SECONDS", 60)
    return tmp_path / "cache" / "features"


@pytest.fixture
def portrait(talker, face_models, features, tmp_path):
    """A video whose face embeddings are cached."""
    video = write_video(tmp_path / "portrait.mp4", [frame[::2, ::2] for frame in talker[:40:10]], 2)
    assert run("people", video, "-o", tmp_path / "people.jpg").returncode == 0
    assert holds(features, b"identity")
    return video


def holds(folder, text):
    return any(text in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def pick(*videos):
    assert run("pick", *videos, "--no-faces").returncode == 0


def listed():
    return {Path(row["video"]).name: row["faces"] for row in answers(run("cache", "--json"))}


@pytest.mark.parametrize("end", [Path.unlink, upload, lambda video: video.rename(video.with_stem("moved"))])
def test_face_embeddings_go_at_the_first_run_after_their_video(portrait, features, folder, end):
    other = upload(folder / "a.mp4")
    pick(other)
    assert listed() == {"portrait.mp4": True, "a.mp4": False}
    end(portrait)
    pick(other)
    assert (holds(features, b"identity"), holds(features, b"portrait")) == (False, False)
    assert listed() == {"a.mp4": False}


def test_an_idle_watcher_removes_them_too(portrait, features, folder, thread_workers):
    with Watcher(folder, "--rescan", 0.1):
        portrait.unlink()
        wait_for(lambda: not cache_entries.cached_files())


def test_all_else_goes_within_a_day_and_so_does_what_earlier_releases_cached(features, folder):
    gone, kept = upload(folder / "gone.mp4"), upload(folder / "kept.mp4")
    pick(gone, kept)
    gone.unlink()
    (features / f"{'0' * 32}.features").write_bytes(b"identity")
    os.utime(features / "checked", (0, 0))
    pick(kept)
    assert [cache_entries.Entry.of(file).video for file in cache_entries.all_files(features)] == [kept]


def test_a_share_that_hangs_does_not_hold_up_the_work(portrait, folder, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(cache_entries, "_MOST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(cache_entries, "video_version", lambda _: released.wait(120))
    try:
        pick(upload(folder / "a.mp4"))
        assert cache_entries._checking.locked()
    finally:
        released.set()
        wait_for(lambda: not cache_entries._checking.locked())


def test_clearing_a_video_a_folder_and_everything(features, folder):
    odd = os.fsdecode(ODD_NAME.encode() + b"\xe9.mp4")
    pick(*(upload(folder / name) for name in ("a.mp4", "day/b.mp4", "day2/c.mp4", odd)))
    assert len(run("cache").stdout.splitlines()) == 4
    (features / "notes.features").write_text("the user's")
    (folder / "a.mp4").unlink()
    done = run("cache", "clear", "a.mp4", "day", "none.mp4", cwd=folder)
    assert done.stderr.splitlines() == [
        "bestframe: none.mp4: The cache has no entry for it.",
        "bestframe: Cleared what was cached of 2 videos.",
    ]
    assert (len(listed()), "c.mp4" in listed()) == (2, True)
    assert (run("cache", "clear").returncode, listed()) == (0, {})
    assert {path.name for path in features.iterdir()} <= {"notes.features", "growth", "checked"}
    assert ((features / "notes.features").exists(), (folder / "day/b-poster.jpg").exists()) == (True, True)


def test_an_empty_cache_is_shown_and_cleared_without_being_made(features):
    assert [run("cache", *words).returncode for words in ([], ["clear"])] == [0, 0]
    assert not features.parent.exists()
