"""`bestframe embed`, judged by ffprobe and ExifTool."""

import json
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from PIL import Image

from tests.support import answers, ffmpeg, probe, require, run

KINDS = {
    "plain.mp4": "-c:s mov_text -movflags faststart -timecode 01:00:00:00",
    "phone.mp4": "-c:s mov_text -movflags use_metadata_tags -metadata com.android.version=14",
    "fragmented.mp4": "-sn -movflags frag_keyframe+empty_moov",
    "attached.mkv": "-attach {0}/a.srt -metadata:s:t:0 mimetype=text/plain "
    "-attach {0}/logo.png -metadata:s:t:1 mimetype=image/png -metadata MOOD=calm",
}


def build(clip, name):
    folder = clip.parent
    (folder / "a.srt").write_text("1\n00:00:00,500 --> 00:00:01,000\nHello\n")
    Image.new("RGB", (8, 8), "red").save(folder / "logo.png")
    inputs = ("-i", clip, "-f lavfi -i sine=d=3:r=8000 -i", folder / "a.srt", "-map 0 -map 1 -map 1 -map 2 -c:v copy")
    tags = "-metadata title=Caf\u00e9 -metadata creation_time=2020-02-03T04:05:06Z -metadata:s:a:1 language=fin"
    return ffmpeg(*inputs, tags, KINDS[name].format(folder), folder / name)


def contents(path):
    """Its covers, a hash of every other stream's packets, and its tags."""
    found = probe(path, "-show_streams", "-show_format", "-show_packets", "-show_data_hash", "md5")
    covers, streams = [], []
    for stream in found["streams"]:
        tags = {key.lower(): value for key, value in stream.get("tags", {}).items()}
        packets = [packet["data_hash"] for packet in found["packets"] if packet["stream_index"] == stream["index"]]
        if stream["disposition"]["attached_pic"] and tags.get("filename") != "logo.png":
            covers.append(stream)
        elif stream.get("codec_name") != "bin_data":  # the chapters' own track
            streams.append(
                [stream["codec_type"], tags.get("language"), tags.get("filename"), tags.get("timecode"), packets]
            )
    tags = {key: value for key, value in found["format"]["tags"].items() if "brand" not in key and "minor" not in key}
    return (
        covers,
        streams,
        {key.lower(): value.replace(".000000Z", "Z") for key, value in tags.items() if key.lower() != "encoder"},
    )


@pytest.mark.parametrize("name", KINDS)
def test_one_cover_however_often_and_all_else_kept(shell, short_clip, name):
    source = build(short_clip, name)
    _, streams, tags = contents(source)
    for options in ([], ["--chapters", "-n", 2], ["--chapters", "-n", 1]):
        done = run("embed", source, "--json", "--no-faces", *options, env=shell)
        assert done.returncode == 0, done.stderr
        covers, *kept = contents(source := answers(done)[0]["file"])
        assert ([(cover["width"], cover["height"]) for cover in covers], kept) == ([(320, 180)], [streams, tags])
    [lead_in, chapter] = probe(source, "-show_chapters")["chapters"]
    video = probe(source, "-show_streams", "-select_streams", "V")["streams"][0]
    seconds = float(chapter["start_time"]) - float(video["start_time"])
    assert (lead_in["start"], seconds) == (0, pytest.approx(answers(done)[0]["picks"][0]["time"], abs=0.002))


@pytest.mark.parametrize("name", ["silent.mov", "silent.mp4"])
def test_chapters_of_a_silent_video_with_timecode_are_no_subtitles(shell, short_clip, name):
    video = ffmpeg("-i", short_clip, "-c copy -timecode 01:00:00:00", short_clip.with_name(name))
    _, streams, _ = contents(video)
    for _ in range(2):
        video = run("embed", video, "--chapters", "--markers", "-n", 1, "--no-faces", env=shell).stdout.strip()
        found = probe(video, "-show_streams", "-show_chapters")
        assert "subtitle" not in [stream["codec_type"] for stream in found["streams"]]
        assert (contents(video)[1], found["chapters"][-1]["tags"]["title"][:12]) == (streams, "Best frame 1")


@pytest.mark.parametrize("name", ["drop-frame.mov", "vp9.webm", "late-start.ts"])
def test_a_container_without_covers_is_refused(awkward, tmp_path, name):
    done = run("embed", awkward / name, "-o", tmp_path)
    assert (done.returncode, "cannot hold a cover" in done.stderr, list(tmp_path.iterdir())) == (1, True, [])


def test_a_missing_ffmpeg_is_one_line(has_ffmpeg, short_clip):
    done = run("embed", short_clip, "--chapters", env={"PATH": ""})
    assert (done.returncode, done.stderr.count("\n"), "apt install ffmpeg" in done.stderr) == (1, 1, True)


def test_the_users_chapters_and_files_are_kept(has_ffmpeg, short_clip):
    text = ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=2\ntitle=Mine\n"
    video = short_clip.with_name("chaptered.mkv")
    command = ["ffmpeg", "-v", "error", "-i", short_clip, "-f", "ffmetadata", "-i", "-", "-c", "copy", video]
    subprocess.run(command, input=text, text=True, check=True)
    assert "chapters of its own" in run("embed", video, "--chapters").stderr
    copy = run("embed", video).stdout.strip()
    assert [chapter["tags"]["title"] for chapter in probe(copy, "-show_chapters")["chapters"]] == ["Mine"]
    assert "the input itself" in run("embed", video, "-o", video, "--force").stderr
    assert len(run("pick", short_clip.parent).stdout.splitlines()) == 2  # the copy is not taken for new footage


@pytest.fixture
def exiftool():
    require(shutil.which("exiftool"), "needs ExifTool")
    return lambda *words: subprocess.run(["exiftool", *words], capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "muxing", "rate"),
    [("a.mp4", "-movflags faststart", Fraction(30000, 1001)), ("a.mov", "-timecode 10:00:00:00", 25)],
)
def test_markers_are_on_their_frames_beside_the_users_xmp(exiftool, flashes, tmp_path, name, muxing, rate):
    silent = flashes(tmp_path / "in.mp4", (7, 41), 48, rate)
    video = ffmpeg("-i", silent, "-f lavfi -i sine=d=1:r=8000 -c:v copy", muxing, tmp_path / name)
    track = "{TrackType=Comment,FrameRate=f1000,Markers=[{StartTime=40,Name=Best frame 1}]}"
    exiftool("-overwrite_original", "-XMP-dc:Rights=Zo\u00eb & <co>", f"-XMP-xmpDM:Tracks={track}", video)
    _, streams, _ = contents(video)
    for options in (["--markers", "-n", 2], ["--markers", "--chapters", "-n", 2]):
        done = run("embed", video, "--no-faces", *options)
        assert done.returncode == 0, done.stderr
        [found] = json.loads(exiftool("-j", "-struct", "-XMP:all", video := done.stdout.strip()))
        users, ours = found["Tracks"]
        assert (found["Rights"], users["Markers"]) == ("Zo\u00eb & <co>", [{"StartTime": 40, "Name": "Best frame 1"}])
        assert ours["FrameRate"] == {"a.mp4": "f30000s1001", "a.mov": "f25"}[name]
        assert [marker["StartTime"] for marker in ours["Markers"]] == [7, 41]
        assert contents(video)[1] == streams
    data = Path(video).read_bytes()
    assert (data.count(b"<?xpacket begin"), b"XMP_<?xpacket" in data) == (1, name == "a.mov")


def test_a_marker_that_was_edited_stays_and_chapters_keep_xmp(exiftool, has_ffmpeg, short_clip):
    copy = Path(run("embed", short_clip, "--markers", "-n", 1, "--no-faces").stdout.strip())
    copy.write_bytes(copy.read_bytes().replace(b">Best frame 1<", b">Use this one<"))
    copy = run("embed", copy, "--markers", "-n", 1, "--no-faces").stdout.strip()
    copy = run("embed", copy, "--chapters", "--no-faces").stdout.strip()
    [found] = json.loads(exiftool("-j", "-struct", "-XMP:all", copy))
    assert [m["Name"] for track in found["Tracks"] for m in track["Markers"]] == ["Use this one", "Best frame 1"]


def test_markers_are_refused_where_they_cannot_go(has_ffmpeg, short_clip):
    matroska = ffmpeg("-i", short_clip, "-c copy", short_clip.with_suffix(".mkv"))
    assert "Only MP4 and MOV" in run("embed", matroska, "--markers").stderr
    with short_clip.open("ab") as file:
        file.write((28).to_bytes(4) + b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + b"<x:x")
    assert "XMP is damaged" in run("embed", short_clip, "--markers").stderr
    assert len(list(short_clip.parent.iterdir())) == 2
