"""An output belongs to a video's content as well as its place."""

import os
import shutil
import subprocess
import sys

import pytest
from PIL import ExifTags, Image

from bestframe_plugin.outputs import embed
from tests.support import COMMAND, ROOT, barcode, ffmpeg, rgb_frames, run
from tests.watching import shown, upload

QUICK = ("--no-faces", "--no-cache")
MAKERS = {
    "pick": "-poster.jpg",
    "sheet": "-sheet.jpg",
    "markers": "-markers.edl",
    "preview": "-preview.webp",
    "embed": "-cover.mp4",
}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def made(*arguments, **options):
    done = run(*arguments, *QUICK, **options)
    assert done.returncode == 0, done.stderr
    return [os.path.basename(line) for line in done.stdout.splitlines()]  # noqa: PTH119


@pytest.mark.parametrize("command", [["embed"], ["embed", "-o", "a-cover.mp4"], ["preview", "-o", "a-cover.mp4"]])
def test_the_only_copy_of_a_video_needs_force(tmp_path, command):
    for _ in range(2):
        assert made("embed", upload(tmp_path / "a.mp4", 1)) == ["a-cover.mp4"]
    first = (tmp_path / "a-cover.mp4").read_bytes()
    done = run(*command, upload(tmp_path / "a.mp4", 2), *QUICK, cwd=tmp_path)
    assert (done.returncode, "its only copy" in done.stderr) == (1, True)
    assert (tmp_path / "a-cover.mp4").read_bytes() == first
    made(*command, "a.mp4", "--force", cwd=tmp_path)
    assert barcode(rgb_frames(tmp_path / "a-cover.mp4")[0]) == 2


@pytest.mark.parametrize("command", MAKERS)
def test_cards_mounted_in_turn_keep_their_outputs(tmp_path, command):
    def insert(card):
        return made(command, upload(tmp_path / "card/C0001.mp4", card, 8 + card).parent, "-o", tmp_path / "out")

    names = [insert(card) for card in range(1, 6)]
    before = contents(tmp_path / "out")
    assert (names[0], len(before)) == ([f"C0001{MAKERS[command]}"], 5)
    assert [insert(card) for card in (4, 1, 2)] == [names[3], names[0], names[1]]
    assert contents(tmp_path / "out") == before


def test_a_name_given_outright_is_refused_to_the_next_card_until_forced(tmp_path):
    options = ("-o", poster := tmp_path / "out/x.jpg")
    made("pick", upload(video := tmp_path / "card/C0001.mp4", 1), *options)
    assert ("another video" in run("pick", upload(video, 2), *options, *QUICK).stderr, shown(poster)) == (True, 1)
    made("pick", video, *options, "--force")
    assert shown(poster) == 2


@pytest.mark.parametrize("command", ["pick", "sheet", "markers", "preview"])
def test_a_video_edited_in_place_refreshes_what_lies_beside_it(tmp_path, command):
    for number in (1, 2):
        assert made(command, upload(tmp_path / "a.mp4", number)) == [f"a{MAKERS[command]}"]
    assert shown(tmp_path / "a-poster.jpg") == (2 if command == "pick" else None)


def test_a_copy_that_was_unfinished_keeps_its_one_poster(tmp_path):
    whole = upload(video := tmp_path / "in/a.ts", 3, 40).read_bytes()
    for part in (whole[: len(whole) // 2], whole):
        video.write_bytes(part)
        assert made("pick", video, "-o", tmp_path / "out") == ["a-poster.jpg"]


def test_a_video_renamed_with_its_poster_keeps_it(tmp_path):
    made("pick", upload(tmp_path / "a.mp4"))
    (tmp_path / "a-poster.jpg").rename(tmp_path / "b-poster.jpg")
    assert made("pick", (tmp_path / "a.mp4").rename(tmp_path / "b.mp4")) == ["b-poster.jpg"]


@pytest.mark.parametrize("overlap", [False, True])
def test_a_film_in_a_new_container_takes_over_the_servers_names(tmp_path, overlap):
    names = made("pick", upload(tmp_path / "Film.mp4", 1), "--naming", "plex")
    old = contents(tmp_path)
    upload(tmp_path / "Film.mkv", 2)
    if overlap:
        assert made("pick", tmp_path / "Film.mkv", "--naming", "plex") == ["Film.mkv.jpg", "Film.mkv-fanart.jpg"]
    (tmp_path / "Film.mp4").unlink()
    assert made("pick", tmp_path, "--naming", "plex") == names == ["Film.jpg", "Film-fanart.jpg"]
    assert {name: content == old.get(name) for name, content in contents(tmp_path).items()} == dict.fromkeys(
        ["Film.mkv", *names], False
    )


def test_standard_input_can_be_run_twice(tmp_path):
    def piped(number, *options, cwd=tmp_path):
        with upload(tmp_path / "in/a.mp4", number).open("rb") as stdin:
            return run("pick", "-", "-o", tmp_path / "x.jpg", *QUICK, *options, stdin=stdin, cwd=cwd).returncode

    assert (piped(1), piped(1, cwd=tmp_path / "in"), piped(2), shown(tmp_path / "x.jpg")) == (0, 0, 1, 1)
    assert (piped(2, "--force"), shown(tmp_path / "x.jpg")) == (0, 2)


def test_our_videos_get_no_posters_wherever_they_go(has_ffmpeg, tmp_path, monkeypatch):
    for name in ("a.mp4", "b.mkv"):
        made("embed", upload(tmp_path / "old" / name))
    for form in ("mp4", "gif"):
        made("preview", tmp_path / "old/a.mp4", "--format", form)
    upload(tmp_path / "old/guitar-cover.mp4")
    monkeypatch.setenv("BESTFRAME_DATA", str(tmp_path / "another user"))
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert made("pick", moved) == ["a-poster.jpg", "b-poster.jpg", "guitar-cover-poster.jpg"]


def test_a_marker_file_stays_ours_when_its_folder_moves(tmp_path):
    made("markers", upload(tmp_path / "old/a.mp4"))
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert made("markers", moved, "--start", "02:00:00:00") == ["a-markers.edl"]


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Outputs and notes that version 0.2.0 wrote, in another place."""
    folder = shutil.copytree(ROOT / "tests/released/outputs", tmp_path / "moved")
    monkeypatch.setenv("BESTFRAME_DATA", str(folder / "data"))
    return folder


def test_outputs_of_format_1_are_ours(released):
    before = contents(released / "library")
    assert made("pick", "library", "-o", "posters", cwd=released) == ["a-poster.jpg"]
    more = {"markers": ["--start", "02:00:00:00"], "preview": ["--format", "mp4"]}
    for command in MAKERS:
        made(command, "library", *more.get(command, []), cwd=released)
    after = contents(released / "library")
    assert (after.keys(), [name for name in after if after[name] == before[name]]) == (before.keys(), ["a.mp4"])
    with (released / "library/a.mp4").open("rb") as stdin:
        assert run("pick", "-", "-o", "posters/piped.jpg", *QUICK, stdin=stdin, cwd=released).returncode == 0


def test_a_copy_of_format_1_is_kept_from_another_video(released):
    assert "its only copy" in run("embed", upload(released / "library/a.mp4", 6), *QUICK).stderr


def test_embed_notices_its_source_being_replaced(tmp_path, monkeypatch):
    def replaced(*arguments, real=embed.embed):
        upload(tmp_path / "new.mp4", 2).replace(tmp_path / "a.mp4")
        real(*arguments)

    monkeypatch.setattr(embed, "embed", replaced)
    done = run("embed", upload(tmp_path / "a.mp4"), *QUICK)
    assert (done.returncode, "changed while" in done.stderr, list(contents(tmp_path))) == (1, True, ["a.mp4"])


@pytest.mark.parametrize("unnamed", [True, False])
def test_a_killed_embed_leaves_no_copy(has_ffmpeg, tmp_path, unnamed):
    if unnamed and sys.platform != "linux":
        pytest.skip("only Linux has files without a name")
    code = f"""
import os
from bestframe_plugin.cli import main
from bestframe_plugin.outputs import embed
{"" if unnamed else "vars(os).pop('O_TMPFILE', None)"}
embed.mp4_cover.copy_with_cover = lambda *_: os.kill(os.getpid(), 9)
main()
"""
    video = upload(tmp_path / "a.mp4")
    assert subprocess.run([sys.executable, "-c", code, "embed", video, "--chapters", *QUICK]).returncode == -9
    assert len(contents(tmp_path)) == (1 if unnamed else 4)
    made("embed", video)
    assert sorted(contents(tmp_path)) == ["a-cover.mp4", "a.mp4"]


@pytest.mark.parametrize(("name", "mode"), [("a.mp4", 0o600), ("a.mkv", 0o640)])
def test_a_copy_is_as_private_as_its_video(has_ffmpeg, tmp_path, name, mode):
    upload(tmp_path / name).chmod(mode)
    for _ in range(2):
        [copy] = made("embed", tmp_path / name)
        assert (tmp_path / copy).stat().st_mode & 0o777 == mode


def test_a_poster_that_was_made_private_stays_so(tmp_path):
    made("pick", upload(tmp_path / "a.mp4"))
    (poster := tmp_path / "a-poster.jpg").chmod(0o600)
    made("pick", tmp_path / "a.mp4")
    assert poster.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["a.mkv", "a.y4m"])
def test_the_filters_report_cannot_be_its_input(has_ffmpeg, tmp_path, name):
    before = ffmpeg("-f lavfi -i color=gray:d=0.1:s=32x32", video := tmp_path / name).read_bytes()
    done = subprocess.run([*COMMAND, "filter", "--report", video], input=before, capture_output=True)
    assert (done.returncode, b"is not text" in done.stderr, video.read_bytes()) == (2, True, before)


def test_a_drive_gives_posters_for_its_footage_alone(reported):
    drive = reported("drive")
    footage = ["DCIM/VID_20240101_120000_00_003.insv", "day/A001.mov", "day/Proxies/lone_Proxy.mp4", "day/Sub/aS01.mp4"]
    proxies = ["DCIM/LRV_20240101_120000_11_003.insv", "day/Proxies/A001_Proxy.mp4", "day/Proxy/A001.mp4"]
    for name in [*footage, *proxies, "RECYCLER/a.mp4", "$RECYCLE.BIN/a.mp4"]:
        (drive / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(drive / "DCIM/VID_001.insv", drive / name)
    stems = ["VID_001", "VID_20240101_120000_00_003", "C0001", "A001", "lone_Proxy", "aS01"]
    assert made("pick", drive) == [f"{stem}-poster.jpg" for stem in stems]
    assert made("pick", drive / "M4ROOT/SUB") == ["C0001S03-poster.jpg"]  # asked for outright


@pytest.mark.parametrize("form", ["jpeg", "png", "webp"])
def test_the_date_goes_into_a_still_only_when_asked(has_ffmpeg, tmp_path, form):
    tag = "-metadata com.apple.quicktime.creationdate=2019-07-14T23:59:59-0700 -movflags use_metadata_tags"
    video = ffmpeg("-i", upload(tmp_path / "a.mp4", 1, 50), "-c copy", tag, tmp_path / "dated.mov")

    def exif(*options):
        [name] = made("pick", video, "--format", form, "--range", "1.2-1.22", *options)
        tags = Image.open(tmp_path / name).getexif().get_ifd(ExifTags.IFD.Exif)
        return {ExifTags.TAGS[key]: value for key, value in tags.items()}

    moment = {"DateTimeOriginal": "2019:07:15 00:00:00", "SubsecTimeOriginal": "200", "OffsetTimeOriginal": "-07:00"}
    assert (exif("--keep-date"), exif()) == (moment, {})
    assert "states no date" in run("pick", tmp_path / "a.mp4", "--keep-date", *QUICK).stderr
