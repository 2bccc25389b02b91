"""A pick's alternates: which frames, and their files."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import OptionError, find_best_frames, read_frames, save_posters
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.run import run as run_job
from bestframe_plugin.outputs.sinks import Memory
from bestframe_plugin.search.alternates import with_alternates
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.request import Request
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.search.search import pick_frames
from bestframe_plugin.serve import work
from bestframe_plugin.video.source import Video
from tests.support import answers, run, write_video

CUT = 40


def panning(picture, count):
    return [picture[60:240, 4 * n : 4 * n + 320] for n in range(count)]


@pytest.fixture(scope="module")
def _video(bunny, tmp_path_factory):
    """A pan, and then a cut to another."""
    frames = panning(bunny[40], CUT) + panning(bunny[100][::-1, :, ::-1], CUT)
    return write_video(tmp_path_factory.mktemp("alternates") / "clip.mp4", frames)


@pytest.fixture
def video(_video, tmp_path):
    (copy := tmp_path / "clip.mp4").write_bytes(_video.read_bytes())
    return copy


def names(folder):
    return sorted(path.name for path in folder.glob("*.jpg"))


def test_they_are_near_apart_best_first_and_in_the_picks_shot(video):
    [pick] = find_best_frames(video, frame=CUT - 2, alternates=6, faces=False)
    frames, scores = zip(*((one.frame_index, one.score) for one in pick.alternates), strict=True)
    assert len(frames) >= 2 and all(CUT - 2 - 12 <= frame < CUT - 2 for frame in frames)
    assert np.diff(sorted([*frames, pick.frame_index])).min() >= 4
    assert list(scores) == sorted(scores, reverse=True)
    assert [one.rank for one in pick.alternates] == list(range(1, len(frames) + 1))
    assert np.array_equal(pick.alternates[0].image(), dict(read_frames(video, frames))[frames[0]])


def test_they_stay_in_the_range_and_no_frame_is_offered_twice(video):
    picks = find_best_frames(video, 2, alternates=6, ranges="0.4-1.2", min_gap_seconds=0.2, faces=False)
    frames = [pick.frame_index for pick in picks.flattened()]
    assert len(set(frames)) == len(frames) > len(picks) == 2
    assert all(10 <= frame <= 30 for frame in frames)


def test_a_still_picture_or_a_flawed_neighbour_gives_none(bunny, flashes, tmp_path):
    still = write_video(tmp_path / "still.mp4", [bunny[40][::2, ::2]] * 30)
    for path in (still, flashes(tmp_path / "bars.mp4", (12,), 25)):
        picks = find_best_frames(path, alternates=2, faces=False)
        assert picks[0].alternates == () and "fewer alternates" in picks.warnings[-1]


def test_all_picks_share_one_pass_of_the_decoder(video, monkeypatch):
    with open_scorer(video, load_engine(faces=False), use_cache=False) as scorer:
        picks = pick_frames(scorer, Request.among(scorer.video, np.arange(2 * CUT), 3))
        passes, read = [], Video.read
        monkeypatch.setattr(Video, "read", lambda *given, **options: passes.append(1) or read(*given, **options))
        found = with_alternates(scorer, picks, 2, np.arange(2 * CUT))
    assert len(passes) == 1 and sum(bool(pick.alternates) for pick in found) >= 2


def test_their_files_and_json(video):
    command = "pick", video, "--no-faces", "--frame", 20, "--alternates", 2, "--crop", "1:1", "--format", "png"
    printed = run(*command).stdout.splitlines()
    assert printed == [str(video.with_name(f"clip-poster{end}.png")) for end in ("", "-alt1", "-alt2")]
    [pick] = answers(run(*command, "--json"))[0]["picks"]
    assert [one["image"] for one in (pick, *pick["alternates"])] == printed
    for one in pick["alternates"]:
        x, y, width, height = one["box"]
        [(_, whole)] = read_frames(video, [one["frame"]])
        assert width == height and np.array_equal(Image.open(one["image"]), whole[y : y + height, x : x + width])


def test_a_second_run_removes_only_its_own_unedited_alternates(video, tmp_path):
    def save(**options):
        return save_posters(video, faces=False, ranges="0.2-1.4", **options)

    first = save(count=2, min_gap_seconds=0.6, alternates=1)
    assert names(tmp_path) == sorted(pick.path.name for pick in first.flattened())
    assert "clip-poster-2-alt1.jpg" in names(tmp_path)
    save(out=tmp_path / "clip-poster-{rank}.jpg")
    assert names(tmp_path) == ["clip-poster-1.jpg"]
    taken, edited, stale = save(frame=20, alternates=3)[0].alternates
    taken.path.rename(tmp_path / "mine.jpg")
    Image.open(edited.path).rotate(180).save(edited.path)
    assert save(frame=20).removed == (stale.path,)
    assert names(tmp_path) == ["clip-poster-1.jpg", "clip-poster-alt2.jpg", "clip-poster.jpg", "mine.jpg"]
    users = edited.path.read_bytes()
    refused = run("pick", video, "--no-faces", "--frame", 20, "--alternates", 2)
    assert (refused.returncode, edited.path.read_bytes(), taken.path.exists()) == (1, users, False)


def test_the_service_sends_them_as_it_does_a_pick(video, tmp_path):
    memory = Memory()
    done = run_job(PosterJob(frame=20, alternates=1, faces=False), video, memory)
    [pick] = work._report(done, memory.files, work.Order(tmp_path, "clip.mp4", work.JSON))["picks"]
    [alternate] = pick["alternates"]
    assert (alternate["name"], names(tmp_path)) == ("clip-poster-alt1.jpg", [])
    assert Image.open(io.BytesIO(base64.b64decode(alternate["image"].partition(",")[2]))).size == (320, 180)


def test_wrong_usage(video):
    for options in ("--alternates 7", "--alternates 1 -o -", "--alternates 1 --naming jellyfin"):
        assert run("pick", video, *options.split()).returncode == 2
    with pytest.raises(OptionError, match="budget"):
        find_best_frames(video, alternates=1, budget=5)
