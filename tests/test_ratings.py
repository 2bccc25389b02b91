"""A ratings file reads the same however it was saved, and a bad row is named by its line."""

import unicodedata

import pytest

from bestframe_plugin import ratings
from bestframe_plugin.errors import RatingsError
from bestframe_plugin.ranking.taste import taste_path
from bestframe_plugin.ratings import merge, read_ratings

CLEAN = (
    "video,frame,rater,rating\nsub/café.mp4,7,Ana,3\nsub/café.mp4,7,Bo,2\nsub/café.mp4,1234,Ana,1.5\nb.mp4,0,Ana,1\n"
)
SEMICOLONS = CLEAN.replace(",", ";").replace("1.5", "1,5")
VERSIONED = CLEAN.replace("\n", ",1\n").replace("rating,1", "rating,bestframe")
SAVED = {
    "clean": CLEAN.encode(),
    "UTF-8 mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows code page": CLEAN.encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "decimal commas": SEMICOLONS.encode(),
    "separator line": f"sep=;\n{SEMICOLONS}".encode(),
    "title and empty rows": ("My ratings,,,\n,,,\n" + CLEAN.replace("\n", ",,\n,,,\n\n")).encode(),
    "typed": CLEAN.replace("video,frame,rater,rating", "Video,Frame,RATER,Rating ").replace(",", " , ").encode(),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()).encode(),
    "formatted numbers": CLEAN.replace("1234", '"1,234"').replace(",7,", ",7.00,").encode(),
    "exponents": CLEAN.replace("1234", "1.234E+03").replace("1.5", "1.500e+00").encode(),
    "backslashes": CLEAN.replace("sub/", ".\\sub\\").encode(),
    "decomposed": unicodedata.normalize("NFD", CLEAN).encode(),
    "total row": f"{VERSIONED}Total,1248,,7.5,4\n".encode(),
    "total row with a count of raters": f"{VERSIONED}Total,,4,7.5,4\n".encode(),
    "total row without a label": f"{VERSIONED},1248,,7.5,4\n".encode(),
    "total row that later choices follow": VERSIONED.replace("\nb.mp4", "\n,,,9,5\nb.mp4").encode(),
    "total row in German": f"{SEMICOLONS}Summe;;;7,5\n".encode(),
    "average beside the ratings": f"{CLEAN},,Average,1.875\n".encode(),
    "pasted twice": (CLEAN * 2).encode(),
    "other columns": "\n".join("x," + ",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()).encode(),
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("sub/café.mp4", "b.mp4"):
        (tmp_path / name).touch()
    return tmp_path / "ratings.csv"


@pytest.mark.parametrize("how", SAVED)
def test_it_reads_the_same_however_it_was_saved(path, how):
    path.write_bytes(SAVED[how])
    assert {clip.name: clip.means for clip in read_ratings(path)} == {
        "b.mp4": {0: 0},
        "sub/café.mp4": {7: 0.75, 1234: 0.25},
    }


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b.mp4,seven,Ana,1", "the frame is 'seven'"),
        ("b.mp4,-1,Ana,1", "counted from 0"),
        ("b.mp4,1.5,Ana,1", "whole number"),
        ("b.mp4,2.000,Ana,1", "may be 2 or 2000"),
        ("b.mp4,1,Ana,", "empty"),
        ("b.mp4,1,Ana,nan", "not a number"),
        ("b.mp4,1,Ana,5", "--scale"),
        ("b.mp4,1,Ana,2,5", "more cells"),
        ("b.mp4,0,ana,2", "another rating on line 7"),
        ("c.mp4,1,Ana,1", "no video 'c.mp4'"),
        (f"{'c' * 999},1,Ana,1", "no video"),
        (",1,Ana,1", "not named"),
        (",1,,1", "not named"),
        ("Total,1,Ana,1", "no video 'Total'"),
    ],
)
def test_a_bad_row_is_named_by_its_line(path, row, cause):
    path.write_text("Title\n" + CLEAN.replace(",Bo,", ',"B\no",') + row, encoding="utf-8")
    with pytest.raises(RatingsError, match=f"ratings.csv, line 8: .*{cause}"):
        read_ratings(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header"),
        (b"video,frame,rating\nb.mp4,0,1", "columns video, frame, rater, rating"),
        (b"video,frame,rater,rating\n", "no ratings"),
        (b"video,frame,rater,rating,rating\n", "two columns"),
        (b"PK\x03\x04\x81\x8d\xff", "Save it as CSV"),
        (b"video,frame,rater,rating,bestframe\nb.mp4,0,Ana,1,1\nb.mp4,1,,1,2", "line 3: .* newer bestframe"),
        (b"x" * 1001, "over"),
    ],
)
def test_a_file_that_is_no_ratings_table_says_why(path, monkeypatch, content, cause):
    monkeypatch.setattr(ratings, "MOST_BYTES", 1000)
    path.write_bytes(content)
    with pytest.raises(RatingsError, match=cause):
        read_ratings(path)


def test_groups_and_kinds_come_from_the_file_beside_it(path):
    path.write_bytes(SAVED["clean"])
    path.with_name("clips.csv").write_text("Video;Kind;Group\nb.mp4;Portrait;bo\n")
    assert [(clip.group, clip.kind) for clip in read_ratings(path)] == [("bo", "portrait"), ("sub/café.mp4", "")]


def test_two_files_that_rate_one_video_are_joined(path):
    path.write_bytes(SAVED["clean"])
    other = path.parent / "sub" / "more.csv"
    other.write_text("video,frame,rater,rating\n../b.mp4,0,Ana,5\n../b.mp4,9,Ana,1\n")
    first, _ = merge(read_ratings(path) + read_ratings(other, (1, 5)))
    assert first.means == {0: 0.5, 9: 0}
    with pytest.raises(RatingsError, match=r"more\.csv, line 3: b\.mp4 has no frame 9"):
        first.check_length(9)


def test_names_are_the_same_composed_or_not(tmp_path):
    composed, decomposed = "Zo\u00eb", "Zoe\u0308"
    (tmp_path / composed).mkdir()
    (video := tmp_path / composed / f"{decomposed}.mp4").touch()
    rows = [f"{name}/{name}.mp4,{n},{name.upper() if n else name},3" for n, name in enumerate([composed, decomposed])]
    (path := tmp_path / "r.csv").write_text("\n".join(["video,frame,rater,rating", *rows]), "utf-8")
    (tmp_path / "clips.csv").write_text(f"video,group\n{decomposed}/{composed}.mp4,{decomposed}", "utf-8")
    [clip] = read_ratings(path)
    assert (clip.path.samefile(video), clip.group, clip.ratings) == (True, composed, {"zo\u00eb": {0: 1, 1: 1}})


def test_a_tastes_name_is_the_same_composed_or_not():
    assert taste_path("Zoe\u0308") == taste_path("Zo\u00eb")
