"""One rule: a file goes only for the job and selection that wrote it at that very path, and only if it is unchanged."""

import os
import random
import shutil
import sys
from pathlib import Path

import pytest
from PIL import Image

import bestframe_plugin as bestframe
from bestframe_plugin.errors import OutputError
from bestframe_plugin.files import Access
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.outputs import stills
from bestframe_plugin.outputs.ownership import owners
from bestframe_plugin.results import no_progress
from bestframe_plugin.review.analysis import open_scorer
from bestframe_plugin.review.choices import Choices
from bestframe_plugin.review.exports import Exports
from bestframe_plugin.review.finishing import Finishing
from tests.support import ROOT, answers, rgb_frames, run, write_video
from tests.watching import ONCE, shown, upload

pytestmark = pytest.mark.usefixtures("thread_workers")


@pytest.fixture(scope="module")
def clips(bunny, talker, samples, tmp_path_factory):
    """Three unlike clips, of which `best` takes at least the first two."""
    folder = tmp_path_factory.mktemp("clips")
    street = rgb_frames(samples / "bikes.mp4", width=640, height=360)[96:100]
    for name, frames in {"a": bunny[40:44], "b": talker[8:12], "c": street}.items():
        write_video(folder / f"{name}.mp4", frames, 2)
    return folder


@pytest.fixture
def shoot(clips, tmp_path, monkeypatch):
    """In the current folder."""
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(clips, "shoot"))


def contents(folder="."):
    return {path: path.read_bytes() for path in sorted(Path(folder).rglob("*")) if path.is_file()}


def command(*arguments):
    """Its status and its JSON. Every file that went must be in that, and printed."""
    before = contents()
    done = run(*arguments, "--json", *([] if arguments[0] == "people" else ["--no-faces"]))
    reports = answers(done)
    removed = [path for report in reports for path in report.get("removed", ())]
    assert {Path(os.path.relpath(path)) for path in removed} == before.keys() - contents().keys()
    assert arguments[0] == "watch" or all(f"removed {path}\n" in done.stderr for path in removed)
    return done.returncode, reports


def best(*arguments):
    status, [report] = command("best", *arguments)
    assert status == 0, report
    return [Path(pick["image"]) for pick in report["picks"]]


def review(source, choices, rater="me", shape="", markers=False):
    """Makes these choices, by video and frame, and saves as the page's buttons do."""
    source = Path(source).absolute()
    videos = sorted(source.rglob("*.mp4")) if source.is_dir() else [source]
    folder = source if source.is_dir() else source.parent
    stored = Choices(folder / "bestframe-ratings.csv", rater)
    for (video, frame), rating in choices.items():
        stored.put(Path(video).absolute(), {frame: rating})
    exports = Exports(stored, None, folder, len(videos) > 1)
    if not markers:
        return exports.all_posters(videos, Scoring(faces=False), Finishing.of(shape, {}, {}), 0)
    with open_scorer(videos[0], Scoring(faces=False), no_progress) as scorer:
        return exports.markers(scorer, markers)


def test_a_renamed_or_copied_still_of_a_shoot_is_the_users(shoot):
    first, second, *_ = best(shoot, "-n", 5)
    first.rename(first.with_name(first.name.replace("01", "2024")))
    shutil.copy(second, second.with_name(second.name.replace("02", "03")))
    shutil.copytree("best", "copy")
    theirs = {path: data for path, data in contents().items() if path.name[:2] == "20" or path.parts[0] == "copy"}
    theirs[second.with_name(second.name.replace("02", "03"))] = second.read_bytes()
    assert best(shoot, "-n", 1) == [first]
    assert best(shoot, "-n", 1, "-o", "copy") == [Path("copy/shoot", first.name)]
    assert (theirs.items() <= contents().items(), second.exists()) == (True, False)


@pytest.mark.parametrize("how", ["folder", "wildcard", "pattern"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_removed_clip_leaves_no_second_still_of_its_rank(shoot, how, count):
    def again():
        inputs = sorted(shoot.iterdir()) if how == "wildcard" else [shoot]
        return best(*inputs, "-n", count, *(["-o", "best/{stem}/{rank}.jpg"] if how == "pattern" else []))

    first = again()[0]
    (shoot / f"{first.parent.name if how == 'pattern' else first.stem[-1]}.mp4").unlink()
    assert sorted(again()) == list(contents("best"))


def test_a_rank_passes_to_another_clip_where_the_name_is_only_the_rank(shoot):
    first = command("best", shoot, "-o", "best/{rank}.jpg")[1][0]["picks"][0]
    before = Path(first["image"]).read_bytes()
    Path(first["video"]).unlink()
    assert sorted(best(shoot, "-o", "best/{rank}.jpg")) == list(contents("best"))
    assert Path(first["image"]).read_bytes() != before


def test_other_shoots_shapes_and_selections_keep_their_stills(shoot):
    def adds(*arguments):
        before = contents()
        made = best(*arguments, "-n", 1)
        assert before.items() < contents().items()
        return {str(path.parent) for path in made}

    best(shoot / "a.mp4", shoot / "b.mp4")
    assert adds(shoot / "a.mp4") == {"best/a"}
    assert adds(shoot, "--crop", "1:1,9:16") == {"best"}
    assert adds(shoot) == {"best/shoot"}
    [later] = adds(shoot, "--range", "1-")
    assert later.startswith("best/shoot-")
    for name in "ab":  # cards that are mounted in turn
        Path("card").mkdir(exist_ok=True)
        shutil.copy(shoot / f"{name}.mp4", "card/C0001.mp4")
        assert adds("card") == {"best"}
    shutil.rmtree("best/shoot")
    assert best(shoot, "--range", "1-", "-n", 1)[0].parent == Path(later)


def test_a_failed_run_removes_nothing(shoot, monkeypatch):
    best(shoot)
    (shoot / "broken.mp4").write_text("notes")
    status, [report] = command("best", shoot, "-n", 1)
    assert (status, report["removed"], "stills were left" in report["warnings"][-1]) == (1, [], True)

    def second_shape_fails(claim, paths, *rest, real=stills.save_images):
        if "9x16" in str(paths):
            raise OutputError("The disk is full.")
        real(claim, paths, *rest)

    series = ("pick", shoot / "a.mp4", "--crop", "1:1,9:16", "--min-gap", 0.1, "-n")
    assert len(command(*series, 3)[1][0]["picks"]) == 6
    before = contents().keys()
    with monkeypatch.context() as patch:
        patch.setattr(stills, "save_images", second_shape_fails)
        assert (command(*series, 2)[0], contents().keys()) == (1, before)
    assert len(command(*series, 2)[1][0]["removed"]) == 2


def test_every_way_of_running_tells_what_it_removed(shoot):
    video, series = shoot / "a.mp4", ("--min-gap", 0.1, "-n")
    third = (shoot / "a-poster-3.jpg",)
    for way in (("pick", video, "--jobs", 1), ("watch", shoot, *ONCE)):
        command("pick", video, *series, 3)
        assert any(report.get("removed") for report in command(*way, *series, 2)[1])
    command("pick", video, *series, 3)
    assert bestframe.save_posters(video, count=2, min_gap_seconds=0.1, faces=False).removed == third
    stills = best(shoot)
    assert list(bestframe.save_shoot_best(shoot, count=1, faces=False).removed) == stills[1:]
    long = upload(Path("long.mp4"), 1, 260)
    command("sprites", long, "--every", 0.1, "--width", 16)
    assert command("sprites", long)[1][0]["removed"] == ["long-sprites-1.jpg"]


def test_a_mistyped_or_another_shoot_leaves_the_sheet_of_people(shoot, face_models):
    assert command("people", shoot)[0] == 0
    sheet = Path("people.jpg").read_bytes()
    assert [command("people", name)[0] for name in ("typo/", upload(Path("cards/a.mp4")).parent)] == [1, 0]
    assert Path("people.jpg").read_bytes() == sheet
    for name in "ab":
        (shoot / f"{name}.mp4").unlink()
    assert command("people", shoot)[1][0]["removed"] == ["people.jpg"]


@pytest.mark.parametrize(
    ("options", "name"),
    [((), "Film-poster.jpg"), (("-o", "x.png"), "Film-poster.png"), (("-o", "Film-poster.png"), None)],
)
def test_a_chosen_still_stands_as_the_films_artwork(tmp_path, monkeypatch, options, name):
    monkeypatch.chdir(tmp_path)
    _, [report] = command("pick", upload(Path("Film.mp4")), "--near", 0.1, *options)
    chosen = Path(report["picks"][0]["image"])
    chosen = chosen.rename(name or chosen)
    before = chosen.read_bytes()
    for _ in range(2):
        status, [report] = command("pick", "Film.mp4", "--naming", "jellyfin")
        assert (status, len(report["picks"]), chosen.read_bytes()) == (0, 2, before)
        Image.new("RGB", (8, 8)).save("folder.jpg")


@pytest.mark.parametrize(
    ("way", "why"),
    [
        ("near", "what a person chose"),
        ("review", "renamed or copied"),
        ("sheet", "another command"),
        ("bytes", "another command"),
    ],
)
def test_a_poster_that_is_not_an_automatic_pick_needs_force(shoot, way, why):
    video, poster = shoot / "a.mp4", shoot / "a-poster.jpg"
    if way == "review":
        review(video, {(video, 0): 3}, shape="1:1").files[0].rename(poster)
    elif way == "bytes":
        poster.write_bytes(bestframe.find_best_frames(video, faces=False, width=64)[0].to_bytes())
    else:
        command(*{"near": ("pick", "--near", 1, "--width", 64), "sheet": ("sheet", "-o", poster)}[way], video)
    before = poster.read_bytes()
    status, [report] = command("pick", video)
    assert (status, why in report["error"], poster.read_bytes()) == (1, True, before)
    assert (command("pick", video, "--force")[0], poster.read_bytes() == before) == (0, False)


def test_the_watcher_leaves_a_chosen_poster_and_chosen_markers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    video, watch = upload(Path("in/a.mp4")), ("watch", "in", *ONCE, "--markers", "edl")
    command(*watch)
    for moment in (0.1, 0.2):  # a person may choose again
        assert command("pick", video, "--near", moment, "--width", 64)[0] == 0
        assert command("markers", video, "--moment", moment)[0] == 0
    before = contents()
    video.chmod(0o664)
    [done] = (event for event in command(*watch)[1] if event["event"] == "done")
    assert ([Path(path).name for path in done["kept"]], contents()) == (["a-poster.jpg", "a-markers.edl"], before)


def test_the_watcher_takes_the_plain_name_from_a_video_that_went_during_the_job(tmp_path, monkeypatch):
    def old_one_goes(*arguments, real=stills.save_images):
        old.unlink(missing_ok=True)
        real(*arguments)

    monkeypatch.chdir(tmp_path)
    old = upload(Path("in/a.mp4"), 1)
    run("watch", "in", *ONCE)
    upload(Path("in/a.mov"), 2)
    monkeypatch.setattr(stills, "save_images", old_one_goes)
    run("watch", "in", *ONCE)
    assert {path.name: shown(path) for path in Path("in").glob("*.jpg")} == {"a-poster.jpg": 2}


def test_a_renamed_or_copied_marker_file_is_the_users(shoot):
    command("markers", shoot / "a.mp4")
    before = Path(shutil.copy(shoot / "a-markers.edl", shoot / "final.edl")).read_bytes()
    again = ("markers", shoot / "a.mp4", "-o", shoot / "final.edl")
    assert [command(*again, *more)[0] for more in ((), ("--start", "02:00:00:00"))] == [0, 1]
    assert (shoot / "final.edl").read_bytes() == before


@pytest.mark.parametrize("clips_of_the_day", ["a", "ab"])
def test_a_review_removes_only_what_its_own_rater_saved(shoot, clips_of_the_day):
    (day := shoot / "day1").mkdir()
    for name in clips_of_the_day:
        (shoot / f"{name}.mp4").rename(day / f"{name}.mp4")
    video = day / "a.mp4"
    first = review(day, {(video, frame): 3 for frame in range(3)}).files
    anas = review(shoot, {(video, 0): 3}, "ana").files
    mine = review(shoot, {(video, 0): 3, (video, 1): 1, (video, 3): 3}).files
    assert [path.name for path in mine] == ["a-me-kept-0.jpg", "a-kept-3.jpg"]
    assert sorted(review(shoot, {(video, 0): 1, (video, 3): None}).removed) == sorted(mine)
    assert sorted(shoot.absolute().rglob("*.jpg")) == sorted(first + anas)


def test_a_review_has_one_set_of_posters_whichever_way_it_is_opened(shoot):
    def posters():
        return [str(path) for path in contents() if path.suffix == ".jpg"]

    video = shoot / "a.mp4"
    review(video, {(video, 0): 3, (video, 1): 3})
    assert posters() == ["shoot/a-kept-0.jpg", "shoot/a-kept-1.jpg"]
    review(shoot, {(video, 1): 1})
    review(video, {(video, 2): 3})
    assert posters() == ["shoot/best/a-kept-0.jpg", "shoot/best/a-kept-2.jpg"]


def test_no_marker_file_outlives_the_last_keep(shoot):
    video = shoot / "a.mp4"
    anas = review(video, {(video, 2): 3}, "ana", markers="edl").files
    stored = Path(os.environ["BESTFRAME_DATA"])
    scripts = set(stored.rglob("*.lua"))
    mine = [review(video, {(video, 1): 3}, markers=form).files[0] for form in ("edl", "resolve-lua")]
    assert set(stored.rglob("*.lua")) > scripts
    assert review(video, {(video, 1): 1}, markers="csv").removed == mine
    assert (list(shoot.absolute().glob("*kept*")), set(stored.rglob("*.lua"))) == (anas, scripts)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
@pytest.mark.parametrize(("mode", "expected"), [(0o600, 0o600), (0o440, 0o640)])
def test_no_output_beside_a_video_is_more_readable_than_it(shoot, has_ffmpeg, face_models, request, mode, expected):
    umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(umask))
    for name in "ac":
        (shoot / f"{name}.mp4").unlink()
    command("pick", video := shoot / "b.mp4")  # while it was still open to all
    video.chmod(mode)
    for arguments in (
        ("pick", video),
        ("pick", video, "-o", shoot / "under/"),
        ("markers", video),
        ("sheet", video),
        ("preview", video),
        ("embed", video, "-o", "elsewhere/"),
        ("sprites", video),
        ("sprites", video, "--naming", "jellyfin"),
        ("score", video, "--plot", shoot / "plot.png"),
        ("best", video, "--timeline", "reel.xml"),
        ("people", video),
        ("watch", shoot, *ONCE, "--format", "png", "--markers", "csv"),
        ("pick", video, "-o", "web/"),
    ):
        assert command(*arguments)[0] == 0, arguments
    review(video, {(video, 1): 3})
    review(video, {}, markers="edl")
    modes = {str(path): path.stat().st_mode & 0o777 for path in contents() if path != video}
    del modes["shoot/bestframe-ratings.csv"]  # which raters share, and which holds nothing of the picture
    assert (modes.pop("web/b-poster.jpg"), len(modes)) == (0o644, 17)
    assert modes == dict.fromkeys(modes, expected)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_group_reads_an_output_only_if_it_is_the_videos(tmp_path, monkeypatch):
    def refused(*_):
        raise PermissionError

    (video := upload(tmp_path / "a.mp4")).chmod(0o640)
    if os.geteuid() == 0:
        os.chown(video, 1234, 4321)
    os.close(Access.of([video]).open(tmp_path / "given", os.O_CREAT))
    assert (tmp_path / "given").stat()[4:6] == video.stat()[4:6]  # the user and the group
    monkeypatch.setattr(os, "fchown", refused)
    os.close(Access.of([video]).open(tmp_path / "not given", os.O_CREAT))
    assert (tmp_path / "not given").stat().st_mode & 0o777 == 0o600


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Outputs and notes that version 0.3.0 wrote, in another place."""
    folder = shutil.copytree(ROOT / "tests/released/outputs-0.3.0", tmp_path / "moved")
    monkeypatch.setenv("BESTFRAME_DATA", str(shutil.move(folder / "data", tmp_path)))
    monkeypatch.chdir(folder)


def test_outputs_of_format_2_are_ours(released, has_ffmpeg):
    before = contents("library") | contents("posters")
    for arguments in (
        ("pick",),
        ("pick", "-o", "posters"),
        ("sheet",),
        ("markers", "--start", "02:00:00:00"),
        ("preview", "--format", "mp4"),
        ("embed",),
        ("sprites", "--width", 32),
    ):
        assert command(*arguments, "library")[0] == 0, arguments
    with Path("library/a.mp4").open("rb") as stdin:
        assert run("pick", "-", "-o", "posters/piped.jpg", "--no-faces", stdin=stdin).returncode == 0
    assert [path.name for path in review("library/a.mp4", {("library/a.mp4", 2): 1}).removed] == ["a-kept-2.jpg"]
    review("library/a.mp4", {}, markers="edl")
    after = contents("library") | contents("posters")
    assert after.keys() == before.keys() - {Path("library/a-kept-2.jpg")}
    assert [path.name for path in after if after[path] == before[path]] == ["a.mp4"]
    assert all(owners(path)[0].purpose for path in after if path.suffix != ".csv" and path.name != "a.mp4")


def test_a_shoots_stills_of_format_2_go_unless_they_were_renamed(released, clips):
    first = min(Path("best").iterdir())
    renamed = first.rename(first.with_name(first.name.replace("01", "2024")))
    shutil.copy(clips / "b.mp4", "shoot/new.mp4")
    assert best("shoot", "-n", 1) == [Path("best/01-new.jpg")]
    assert list(contents("best")) == [Path("best/01-new.jpg"), renamed]


class Folder:
    """Runs commands and a user's own changes, and knows whose each file is without asking bestframe."""

    NAMES = """shoot/a-poster.jpg shoot/a-poster.png shoot/b-poster.jpg shoot/a-poster-2.jpg shoot/a-poster-3.jpg
    shoot/a.mp4-poster.jpg shoot/a-thumb.jpg shoot/folder.jpg shoot/a-sheet.jpg shoot/a-sprites-0.jpg
    shoot/a-sprites-1.jpg shoot/a-kept-1.jpg shoot/best/a-kept-0.jpg shoot/best/a-kept-1.jpg best/01-a.jpg best/01-b.jpg
    best/02-a.jpg best/02-b.jpg best/03-a.jpg best/2024-a.jpg shoot/a-markers.edl
    shoot/a-kept.edl shoot/b-markers.edl"""
    SERIES = ("--min-gap", 0.1, "-n")
    # Each with the job that its files are for. A chosen frame may take the place of an automatic one.
    COMMANDS = (
        ("pick", "pick", "shoot/a.mp4"),
        ("pick", "pick", "shoot/a.mp4", "--width", 64),
        ("pick", "pick", "shoot/a.mp4", "--format", "png"),
        ("pick", "pick", "shoot/a.mp4", *SERIES, 2),
        ("pick", "pick", "shoot/a.mp4", *SERIES, 3),
        ("pick", "pick", "shoot/a.mp4", "--naming", "jellyfin"),
        ("pick", "watch", "shoot", *ONCE, "--width", 48),
        ("chosen pick", "pick", "shoot/a.mp4", "--near", 0, "--width", 32),
        ("chosen pick", "pick", "shoot/a.mp4", "--near", 0, "-o", "shoot/a-poster-3.jpg"),
        ("best", "best", "shoot", "-n", 1),
        ("best", "best", "shoot", "-n", 2),
        ("best of a", "best", "shoot/a.mp4"),
        ("markers", "markers", "shoot/a.mp4"),
        ("markers", "markers", "shoot/a.mp4", "--start", "02:00:00:00"),
        ("sheet", "sheet", "shoot/a.mp4", "--width", 320, "-o", "shoot/a-poster-2.jpg"),
        ("sprites", "sprites", "shoot/a.mp4", "--width", 32),
    )

    def __init__(self, seed):
        self.chance, self.whose, self.written = random.Random(seed), {}, {}

    def step(self):
        self.chance.choices([self.run_command, self.run_review, self.change], [5, 2, 4])[0]()

    def run_command(self):
        job, *arguments = self.chance.choice(self.COMMANDS)
        self.check(job, lambda: command(*arguments))

    def run_review(self):
        pick = self.chance.choice
        rater, choice = pick(["me", "ana"]), {("shoot/a.mp4", pick([0, 1])): pick([3, 3, 1, None])}
        source, markers = pick(["shoot", "shoot/a.mp4"]), pick([False, False, "edl"])

        def save():
            try:
                review(source, choice, rater, markers=markers)
            except OutputError as error:
                assert "exists" in str(error)

        self.check(f"review by {rater}", save)

    def check(self, job, action):
        before = contents()
        action()
        after = contents()
        for path in before.keys() | after.keys():
            if before.get(path) != after.get(path) and path.suffix != ".csv":
                assert path not in before or self.whose.get(path) in (job, job.removeprefix("chosen ")), (job, path)
                self.whose[path] = self.written[path, after.get(path)] = job

    def change(self):
        files = [path for path in contents() if path.suffix in (".jpg", ".png", ".edl")]
        Path("shoot/a.mp4").chmod(0o644)  # which the watcher takes for a change
        if not files:
            return
        path = self.chance.choice(files)
        target = Path(self.chance.choice([name for name in self.NAMES.split() if name[-4:] == path.suffix]))
        target.parent.mkdir(exist_ok=True)
        how = self.chance.choice(["rename", "copy", "edit"])
        if how == "edit" or target == path:
            target = path
            path.write_bytes(path.read_bytes() + b"retouched")
        else:
            (Path.replace if how == "rename" else shutil.copy)(path, target)
        # A file that is put back just where it was written cannot be told from one that never left.
        self.whose[target] = self.written.get((target, target.read_bytes()), "user")


@pytest.mark.parametrize("seed", range(40 if os.environ.get("THOROUGH") else 2))
def test_no_sequence_of_commands_and_changes_loses_a_file(shoot, seed):
    (shoot / "c.mp4").unlink()
    folder = Folder(seed)
    for _ in range(60):
        folder.step()
    assert {"user", "pick"} < set(folder.whose.values())
