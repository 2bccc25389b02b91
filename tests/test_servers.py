"""Media servers: what is an episode, and the user's own artwork, which wins over ours."""

from pathlib import Path

import pytest
from PIL import Image

from bestframe_plugin.outputs.artwork import LibraryFolder
from bestframe_plugin.outputs.servers import is_episode
from tests.support import answers, run, wait_for
from tests.watching import ONCE, Watcher, upload

FILMS = """Trip 9x16|Trip_9x16_final|Deck 16x10|Film (2020) 1920x1080|Film (2006) - 720p|Film - 1999|Blade Runner 2049
|Apollo 13|Star Wars Episode 1 (1999)|2024-05-01 Beach|Christmas - 25 December|IMG_E0123|Step 2|Wall-E
|Season of Love/a"""
EPISODES = """Show - 01|Show - 112 - Title|[Group] Show - 1071 [1080p]|Show_-_01v2|Show S01E02|show.s01.e02|Show 1x02
|Show Season 1 Episode 2|Episode 16|show.ep01|show.E01|Show/Season 9/Show 9x16|Show/Staffel 2/Pilot
|Show/S01/2020-01-02"""


def own_picture(path):
    Image.new("RGB", (8, 8)).save(path, "png")
    return path


def pictures(folder):
    return {path.name for path in folder.iterdir() if path.suffix != ".mp4"}


def test_films_and_episodes(tmp_path):
    def episodes_among(names):
        return [name for name in names.replace("\n", "").split("|") if is_episode(tmp_path / f"{name}.mkv")]

    assert episodes_among(FILMS) == []
    assert "|".join(episodes_among(EPISODES)) == EPISODES.replace("\n", "")
    (tmp_path / "tvshow.nfo").touch()
    assert episodes_among("Show 9x16|Specials/Pilot") == ["Show 9x16", "Specials/Pilot"]


@pytest.mark.parametrize(
    ("server", "files", "replaced"),
    [
        ("jellyfin", "poster.jpg", ["-poster"]),
        ("jellyfin", "Folder.WEBP backdrop1.png", ["-poster", "-fanart"]),
        ("jellyfin", "film-POSTER.png Film-landscape.tbn Other.mkv", ["-poster", "-thumb"]),
        ("jellyfin", "Film.jpg", ["-poster"]),
        ("jellyfin", "poster.jpg Other.mkv", []),
        ("jellyfin", "poster.jpg Film-trailer.mkv Film-cd2.mkv ._Film.mkv Film_4K.mkv", ["-poster"]),
        ("jellyfin", "logo.png Film-poster.bmp", []),
        ("emby", "cover.jpg thumb.webp", ["-poster"]),
        ("kodi", "poster.png fanart.jpg Film-landscape.jpg", ["-poster", "-fanart"]),
        ("kodi", "Film.jpg", []),
        ("kodi", "Film.tbn", ["-poster"]),
        ("plex", "Film.png art.jpg", ["", "-fanart"]),
    ],
)
def test_the_names_that_each_server_reads(tmp_path, server, files, replaced):
    (folder := tmp_path / "Film").mkdir()
    for name in ("Film.mkv", *files.split()):
        (folder / name).write_bytes(b"x")
    assert list(LibraryFolder(server, folder).users_artwork(folder / "Film.mkv")) == replaced


@pytest.mark.parametrize("how", [(), ("--jobs", 1)])
def test_ours_makes_way_and_comes_back(folder, thread_workers, how):
    def pick(*options):
        done = run("pick", folder, "--naming", "emby", "--no-faces", "--json", *how, *options)
        assert done.returncode == 0, done.stderr
        return answers(done)[0]

    upload(folder / "Film.mp4")
    assert len(pick()["picks"]) == 3
    own = [own_picture(folder / name) for name in ("poster.jpg", "Film-fanart.jpg", "landscape.png")]
    for _ in range(2):
        assert (pick()["picks"], pictures(folder)) == ([], {path.name for path in own})
    assert "Your own poster.jpg" in pick()["warnings"][0]
    own[2].unlink()
    assert [Path(each["image"]).name for each in pick()["picks"]] == ["Film-thumb.jpg"]
    assert len(pick("-o", f"{folder.parent}/elsewhere/")["picks"]) == len(pick("--force")["picks"]) == 3


def test_the_watcher_makes_way_for_artwork_that_comes_later(folder, thread_workers):
    upload(folder / "Film.mp4")
    ours = {"Film-poster.jpg", "Film-fanart.jpg", "Film-thumb.jpg"}
    with Watcher(folder, "--naming", "jellyfin", "--rescan", 0.05) as watcher:
        watcher.wait("done")
        own = own_picture(folder / "poster.jpg")
        assert watcher.wait("done", count=2)["kept"] == [str(own)]
        assert pictures(folder) == ours ^ {"poster.jpg", "Film-poster.jpg"}
        own.unlink()
        wait_for(lambda: pictures(folder) == ours)
        watcher.wait("done", count=3)
    own_picture(folder / "Film-cover.png")  # while no watcher runs
    command = """sh -c 'echo "$BESTFRAME_POSTER,$BESTFRAME_MARKERS" > ../told'"""
    for expected in (1, 0):
        done = run("watch", folder, *ONCE, "--naming", "jellyfin", "--exec", command, cwd=folder)
        assert sum(event["event"] == "done" for event in answers(done)) == expected
    assert pictures(folder) == ours ^ {"Film-cover.png", "Film-poster.jpg"}
    assert (folder.parent / "told").read_text() == f"{folder / 'Film-cover.png'},\n"


@pytest.mark.parametrize(("video", "name"), [("Film.mp4", "markers-Film.vtt"), ("M.mp4", "_markers-M.vtt")])
def test_webvtt_markers_do_not_pass_for_subtitles(tmp_path, video, name):
    for _ in range(2):
        done = run("markers", upload(tmp_path / video), "--format", "vtt", "--no-faces")
        assert (done.stdout, pictures(tmp_path)) == (f"{tmp_path / name}\n", {name})
