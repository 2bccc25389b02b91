"""Outputs are whole or absent, and never take the place of a file that is not ours."""

import errno
import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import OutputError, files, find_best_frames
from bestframe_plugin.outputs import stills
from bestframe_plugin.outputs.naming import Destination
from bestframe_plugin.outputs.ownership import Claim, Occupant, owners
from bestframe_plugin.outputs.places import route
from bestframe_plugin.outputs.tags import Owner
from tests.support import COMMAND, bestframe, require, run
from tests.watching import upload

PIXELS = np.full((20, 30, 3), 90, np.uint8)


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def save(video, path, force=False):
    stills.save_images(Claim(video, force=force), {0: path}, [(0, PIXELS)])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_our_own_output_is_replaced_until_someone_edits_it(tmp_path, name):
    (video := tmp_path / "v.mp4").touch()
    save(video, path := tmp_path / name)
    save(video, path)
    with Image.open(path) as image:
        image.verify()
    assert os.fsencode(tmp_path.name) not in path.read_bytes()
    path.write_bytes(edited := path.read_bytes() + b"caption")
    with pytest.raises(OutputError, match="has been edited"):
        save(video, path)
    assert path.read_bytes() == edited
    save(video, path, force=True)
    assert Claim(video).occupant(path) == Occupant.OURS


def test_a_tag_of_format_1_is_recognised(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(
        b"head bestframe/1 0123456789abcdef 703df4c7f0332917b85c5e42847a7ca8 tail of the image"
    )
    assert owners(path) == [Owner("0123456789abcdef")]
    assert route(tmp_path / "clip.mp4", path) == "ffabf9ce7c33c405"


def test_another_videos_output_and_the_source_itself_are_kept(tmp_path):
    for name in ("one.mp4", "two.png"):
        (tmp_path / name).write_text(name)
    save(tmp_path / "one.mp4", tmp_path / "a.jpg")
    with pytest.raises(OutputError, match="another video"):
        save(tmp_path / "two.png", tmp_path / "a.jpg")
    with pytest.raises(OutputError, match="the input itself"):
        save(tmp_path / "two.png", tmp_path / "two.png", force=True)


def test_the_users_poster_needs_force_and_stops_the_whole_series(short_clip):
    (theirs := short_clip.with_name("clip-poster-2.jpg")).write_text("mine")
    done = run("pick", short_clip, "--min-gap=0.2", "-n", 2)
    assert (done.returncode, "--force" in done.stderr, theirs.read_text()) == (1, True, "mine")
    assert listing(short_clip.parent) == ["clip-poster-2.jpg", "clip.mp4"]
    assert run("pick", short_clip, "--min-gap=0.2", "-n", 2, "--force").returncode == 0


def test_a_rerun_replaces_the_earlier_series_even_after_the_folder_moved(short_clip):
    (folder := short_clip.parent / "before").mkdir()
    assert len(run("pick", short_clip.rename(folder / "clip.mp4"), "--min-gap=0.2", "-n", 3).stdout.splitlines()) == 3
    folder = folder.rename(folder.with_name("after"))
    run("pick", folder, "--min-gap=0.2", "-n", 2).check_returncode()
    assert listing(folder) == ["clip-poster-1.jpg", "clip-poster-2.jpg", "clip.mp4"]


def test_videos_with_one_stem_get_their_own_posters_in_any_order(short_clip):
    shutil.copy(short_clip, short_clip.with_suffix(".mov"))
    for _ in range(2):
        done = run("pick", "clip.mov", "clip.mp4", cwd=short_clip.parent)
        assert done.stdout.splitlines() == ["clip.mov-poster.jpg", "clip-poster.jpg"]


def test_racing_workers_never_share_an_output(tmp_path):
    """All four find the plain name free before any of them takes it."""
    videos, out = [upload(tmp_path / f"{number}/clip.mp4") for number in range(4)], tmp_path / "out"
    destination = Destination.parse(f"{out}/", None, 1)
    picks, barrier = find_best_frames(videos[0], faces=False), threading.Barrier(len(videos), timeout=60)

    def work(video):
        tries = itertools.count()

        def render(frames):
            if next(tries) == 0:
                barrier.wait()
            return [(frames[0], PIXELS)]

        return stills.save_picks(Claim(video), picks, destination, render)[0]

    with ThreadPoolExecutor(len(videos)) as threads:
        posters = list(threads.map(work, videos))
    assert [owners(poster)[0].route for poster in posters] == [route(video, posters[0]) for video in videos]
    assert len(listing(out)) == 4


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_name_taken_while_rendering_is_left_alone(tmp_path, monkeypatch, hard_links):
    def no_links(*_):
        raise OSError(errno.EPERM, "no hard links on this card")

    def render():
        yield 0, PIXELS
        (tmp_path / "b.jpg").write_text("theirs")
        yield 1, PIXELS

    if not hard_links:
        monkeypatch.setattr(os, "link", no_links)
    with pytest.raises(OutputError, match="meanwhile"):
        stills.save_images(Claim(tmp_path / "v.mp4"), {0: tmp_path / "a.jpg", 1: tmp_path / "b.jpg"}, render())
    assert (listing(tmp_path), (tmp_path / "b.jpg").read_text()) == (["b.jpg"], "theirs")


def test_posters_follow_the_umask(short_clip):
    short_clip.chmod(0o444)
    before = os.umask(0o022)
    run("pick", short_clip)
    os.umask(before)
    assert short_clip.with_name("clip-poster.jpg").stat().st_mode & 0o777 == 0o644


def test_long_names_are_shortened_and_stay_apart():
    one, other = (files.fit_name("\N{CLAPPER BOARD}" * 70 + middle + "x" * 30 + "-poster.jpg") for middle in "ab")
    assert one != other
    assert (len(os.fsencode(one)) <= 255, one.endswith("-poster.jpg")) == (True, True)


def test_running_out_of_room_keeps_the_old_poster_and_says_so_in_one_line(short_clip):
    run("pick", short_clip, "--width", 32).check_returncode()
    before = short_clip.with_name("clip-poster.jpg").read_bytes()
    done = bestframe("pick", short_clip, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)))
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout, "Cannot write" in line) == (1, "", True)
    assert listing(short_clip.parent) == ["clip-poster.jpg", "clip.mp4"]
    assert short_clip.with_name("clip-poster.jpg").read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_behind_stdout_is_one_line(tmp_path):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = bestframe("pick", upload(tmp_path / "a.mp4"), "--no-faces", "-o", "-", stdout=full)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "No space left" in line) == (1, True)


def test_a_read_only_folder_is_one_line(short_clip):
    as_user = []
    if os.geteuid() == 0:  # root writes anywhere, unless it gives that power up
        require(shutil.which("setpriv"), "root needs setpriv to be refused by a folder")
        as_user = ["setpriv", "--bounding-set=-dac_override"]
    short_clip.parent.chmod(0o555)
    done = subprocess.run([*as_user, *COMMAND, "pick", short_clip, "--no-faces"], capture_output=True, text=True)
    short_clip.parent.chmod(0o755)
    [line] = done.stderr.splitlines()
    assert (done.returncode, listing(short_clip.parent)) == (1, ["clip.mp4"])
    assert line.endswith("Permission denied. Choose another place with -o.")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "during",
    ["os.fsync", "bestframe_plugin.features.cache.FeatureCache.put", "bestframe_plugin.features.statistics.signature"],
)
def test_an_interruption_leaves_nothing_and_is_one_line(short_clip, stop, during):
    code = f"""
import os, pkgutil, unittest.mock
from bestframe_plugin.cli import main
real, once = pkgutil.resolve_name({during!r}), iter([True])
def interrupted(*arguments):
    if next(once, False):
        os.kill(os.getpid(), {int(stop)})
    return real(*arguments)
unittest.mock.patch({during!r}, interrupted).start()
main()
"""
    done = subprocess.run([sys.executable, "-c", code, "pick", short_clip, "-n", "2"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, listing(short_clip.parent)) == (-stop, "", ["clip.mp4"])
    assert done.stderr == "bestframe: Interrupted. No partial file was left.\n"
