"""Finding who recurs, and ranking by one person."""

import pickle
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import NoMatchError, OptionError, find_best_frames, find_people, read_frames, score_video
from bestframe_plugin.assets import sha256_of
from bestframe_plugin.features.faces.identity import NETWORK_FILE, IdentityExtractor
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.result import settings_hash
from bestframe_plugin.ranking.identity import cluster, unit
from bestframe_plugin.video.pictures.photos import Photo
from tests.support import answers, run, write_video
from tests.test_faces import PEOPLE

SIDE = 192
ANN, BEA = "woman_flags_speech.mp4", "woman_talk_show.mp4"


@pytest.fixture(scope="module")
def heads(footage, face_models):
    """Square pictures of two people with their eyes open and shut, and of a third."""
    finder, found = FaceFinder(face_models), {}
    for key, name, numbers in (("ann", ANN, PEOPLE[ANN]), ("bea", BEA, PEOPLE[BEA]), ("cy", "grid_swiz3n.mpg", [5])):
        frames, found[key] = dict(read_frames(footage / "portrait" / name, numbers)), []
        for pixels in map(frames.get, numbers):
            face = finder.find(Photo(pixels), Photo(pixels).rgb(640))[0][0]
            centre, reach = face["centre"] * pixels.shape[1::-1], face["size"] * np.sqrt(pixels[..., 0].size)
            head = Image.fromarray(pixels).crop((*(centre - reach), *(centre + reach)))
            found[key].append(np.asarray(head.resize((SIDE, SIDE))))
    return found


@pytest.fixture(scope="module")
def shoot(heads, bunny, tmp_path_factory):
    """In `pair`, Ann is on the left and blinks in frame 2, Bea blinks in frame 5, and Ann leaves after frame 7."""
    folder, (ann, ann_shut), (bea, bea_shut) = tmp_path_factory.mktemp("shoot"), heads["ann"], heads["bea"]
    empty = bunny[0][:SIDE, -SIDE:]
    pairs = zip([ann, ann, ann_shut, *[ann] * 5, empty, empty], [*[bea] * 5, bea_shut, *[bea] * 4], strict=True)
    write_video(folder / "pair.mp4", [np.hstack(pair) for pair in pairs], 5)
    write_video(folder / "solo.mp4", [np.hstack([empty, ann[:, ::-1]])] * 5, 5)
    return folder


@pytest.fixture
def photo(heads, tmp_path):
    def save(*names):
        Image.fromarray(np.hstack([heads[name][0] for name in names])).save(path := tmp_path / "photo.png")
        return path

    return save


def test_people_are_numbered_by_time_seen_whatever_the_order(shoot, tmp_path):
    [report] = answers(run("people", shoot, "--json", cwd=tmp_path))
    [again] = answers(run("people", shoot / "solo.mp4", shoot / "pair.mp4", "--json", "--no-cache", cwd=tmp_path))
    assert again == report
    ann, bea = report["people"]
    assert (ann["person"], ann["seconds"], len(ann["videos"])) == (1, 2.6, 2)
    assert (bea["person"], bea["seconds"], bea["share"]) == (2, 2.0, pytest.approx(2 / 3))
    x, _, width, _ = bea["face"]["box"]
    assert x + width / 2 > SIDE and bea["face"]["frame"] != 5
    assert Image.open(tmp_path / report["sheet"]).width > 400


def test_the_sheet_never_replaces_a_users_picture(shoot, tmp_path):
    (tmp_path / "people.jpg").write_bytes(b"mine")
    done = run("people", shoot, cwd=tmp_path)
    assert done.returncode == 1 and "--force" in done.stderr
    assert (tmp_path / "people.jpg").read_bytes() == b"mine"


def test_twins_in_one_frame_are_two_people(heads, tmp_path):
    video = write_video(tmp_path / "twins.mp4", [np.hstack([heads["ann"][0]] * 2)] * 4, 5)
    assert [seen.seconds for seen in find_people(video).people] == [0.8, 0.8]


def test_black_strangers_stay_apart_and_one_who_bows_her_head_stays_whole(footage):
    names = ("woman_braids_red_top.mp4", "woman_braids_studio.mp4", "grid_swiz3n.mpg")
    people = find_people([footage / "portrait" / name for name in names]).people
    assert [len(seen.videos) for seen in people] == [1, 1, 1]


def test_new_weights_have_a_new_version_so_that_no_cached_embedding_is_mixed_with_theirs():
    assert (sha256_of(NETWORK_FILE)[:12], IdentityExtractor.version) == ("9446ced7e3a3", "(4, 'identity-1')")


def test_groups_that_are_apart_stay_so_through_a_third():
    vectors, apart = unit(np.array([[1, 0.1], [1, -0.2], [1, 0], [0, 1]], np.float32)), np.eye(4, dtype=bool)
    apart[0, 1] = apart[1, 0] = True
    assert cluster(vectors, np.ones(4), apart).tolist() == [0, 1, 0, 3]


def test_only_that_persons_blinks_count(shoot, photo):
    anyone, bea, ann = (score_video(shoot / "pair.mp4", person=who).frames for who in (None, 1, photo("ann")))
    assert [np.flatnonzero(frames.blink).tolist() for frames in (anyone, ann, bea)] == [[2, 5], [2], [5]]
    assert np.flatnonzero(~ann.matches).tolist() == [8, 9] and bea.matches.all()
    assert ann.score[5] > 0.25 > ann.score[2] and bea.score[2] > 0.25 > bea.score[5]


def test_a_backfill_for_each_person_is_done_again_when_the_numbers_change(shoot, tmp_path, thread_workers):
    def left_is(*videos):
        report, *_ = answers(run("pick", *videos, "--per-person", "--jobs", 1, "-o", tmp_path, "--json"))
        return next(pick["person"] for pick in report["picks"] if pick["focus"][0] < 0.5)

    (tmp_path / "one").mkdir()
    shutil.copy(shoot / "pair.mp4", tmp_path / "one")
    assert (left_is(tmp_path / "one"), left_is(tmp_path / "one", shoot / "solo.mp4")) == (2, 1)


def test_two_people_must_both_be_in_the_picture(shoot, photo, tmp_path):
    both = score_video(shoot / "pair.mp4", person=[1, photo("ann")]).frames
    assert (np.flatnonzero(both.blink).tolist(), np.flatnonzero(~both.matches).tolist()) == ([2, 5], [8, 9])
    pair, solo = answers(run("pick", shoot, "--person", 1, "--person", 2, "-o", tmp_path, "--json"))
    assert pair["picks"][0]["frame"] not in (2, 5, 8, 9)
    assert "No frame" in solo["error"]
    assert run("pick", shoot, "--person", 2, "--person", 1, "-o", tmp_path).stdout == pair["picks"][0]["image"] + "\n"
    assert "another selection" in run("pick", shoot, "--person", 2, "--range", "1.5-", "-o", tmp_path).stderr


@pytest.mark.parametrize(("name", "is_left"), [("ann", True), ("bea", False)])
def test_a_crop_follows_the_person(shoot, photo, name, is_left):
    [pick] = find_best_frames(shoot / "pair.mp4", person=photo(name), crop="3:4", ranges="-1.5")
    assert pick.box.x + pick.box.width / 2 == pytest.approx(SIDE * (0.5 if is_left else 1.5), abs=15)


def test_someone_who_is_not_there_is_never_picked(shoot, photo, tmp_path):
    with pytest.raises(NoMatchError):
        find_best_frames(shoot / "pair.mp4", person=photo("cy"))
    with pytest.raises(OptionError, match=r"no person 3.*finds 2"):
        find_best_frames(shoot / "pair.mp4", person=3)
    pair, solo = answers(run("pick", shoot, "--person", "2", "--json", "-o", tmp_path))
    assert pair["picks"][0]["focus"][0] > 0.5 and "No frame" in solo["error"]
    done = run("best", shoot, "--person", photo("bea"), "--json", cwd=tmp_path)
    assert done.returncode == 0 and {pick["video"] for pick in answers(done)[0]["picks"]} == {str(shoot / "pair.mp4")}


def test_a_photo_needs_one_main_face(shoot, photo, bunny, tmp_path):
    Image.fromarray(bunny[0][:SIDE, -SIDE:]).save(tmp_path / "grass.png")
    for given, message in ((photo("ann", "bea"), "2 faces"), ("grass.png", "No face"), ("Ann", "a number"), (0, "1")):
        done = run("pick", shoot, "--person", given, cwd=tmp_path)
        assert done.returncode == 2 and message in done.stderr


def test_each_person_gets_their_own_files(shoot, tmp_path):
    for _ in range(2):
        done = run("pick", shoot, "--per-person", "--json", "-o", tmp_path)
        assert done.returncode == 0, done.stderr
    picks = [pick for line in answers(done) for pick in line["picks"]]
    assert [(pick["person"], pick["focus"][0] > 0.5) for pick in picks] == [(1, False), (2, True), (1, True)]
    names = ["pair-poster-person1.jpg", "pair-poster-person2.jpg", "solo-poster-person1.jpg"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    [marked] = answers(run("markers", shoot / "pair.mp4", "--per-person", "--json", "-o", tmp_path))
    files = {(row["person"], row["file"]) for row in marked["markers"]}
    assert files == {(number, str(tmp_path / f"pair-markers-person{number}.edl")) for number in (1, 2)}
    [best] = answers(run("best", shoot, "--per-person", "-n", "1", "--json", cwd=tmp_path))
    assert [(pick["person"], pick["image"][:15]) for pick in best["picks"]] == [
        (n, f"best/person{n}-01") for n in (1, 2)
    ]


def test_each_selection_of_a_shoot_keeps_its_own_stills(shoot, photo, tmp_path):
    def folders(*options):
        [report] = answers(run("best", shoot, "-n", 1, "--json", *options, cwd=tmp_path))
        assert report["removed"] == []
        return {pick["image"].rpartition("/")[0] for pick in report["picks"]}

    for _ in range(2):
        made = [folders(), folders("--person", 1), folders("--person", 2)]
        made += [folders("--person", photo(name)) for name in ("ann", "bea")]
        assert made[:4] == [{f"best{inner}"} for inner in ("", "/person1", "/person2", "/person")]
        assert made[4].pop().startswith("best/person-")
    assert len(list(tmp_path.glob("best/**/*.jpg"))) == 5


def test_one_persons_poster_does_not_replace_anothers(shoot, tmp_path):
    def pick(person):
        return run("pick", shoot / "pair.mp4", "--person", person, "--crop", "1:1", "-o", tmp_path)

    assert [pick(1).returncode, pick(1).returncode] == [0, 0]
    before = (tmp_path / "pair-poster.jpg").read_bytes()
    assert ("another selection" in pick(2).stderr, (tmp_path / "pair-poster.jpg").read_bytes()) == (True, before)


@pytest.mark.parametrize("command", ["best", "pick", "markers"])
def test_no_file_keeps_a_number_that_is_now_someone_elses(shoot, heads, bunny, tmp_path, command):
    def reports():
        return answers(run(command, "shoot", "--per-person", "-o", "out/", "--json", cwd=tmp_path))

    shutil.copytree(shoot, tmp_path / "shoot")
    reports()
    write_video(tmp_path / "shoot/more.mp4", [np.hstack([bunny[0][:SIDE, :SIDE], heads["bea"][0]])] * 10, 2)
    again = reports()  # in which Bea is seen the most
    rows = [row for report in again for row in report.get("picks") or report["markers"]]
    assert {row.get("image") or row["file"] for row in rows} == {f"out/{path.name}" for path in tmp_path.glob("out/*")}
    assert any(report["removed"] for report in again)


def test_identity_is_measured_only_when_asked_for_and_once_a_frame(shoot, tmp_path, monkeypatch):
    seen, measure = Counter(), IdentityExtractor.__call__

    def counting(extractor, batch):
        seen.update((frame.image.frame_index, frame.rgb.tobytes()) for frame in batch.frames)
        return measure(extractor, batch)

    monkeypatch.setattr(IdentityExtractor, "__call__", counting)
    folder, env = shutil.copytree(shoot, tmp_path / "shoot"), {"BESTFRAME_CACHE": tmp_path / "cache"}
    assert run("pick", folder, "--no-cache", env=env).returncode == 0 and not seen
    assert run("best", folder, "--no-cache", "--per-person", cwd=tmp_path, env=env).returncode == 0
    assert list(seen.values()) == [1] * 15 and not (tmp_path / "cache").exists()


def test_a_person_is_a_plain_value_that_shows_no_embedding(shoot):
    first, second = (PosterJob(person=seen.person) for seen in find_people(shoot).people)
    assert pickle.loads(pickle.dumps(first)) == first != second
    assert repr(first.person) == "Person(number=1)"
    assert len({settings_hash(job) for job in (first, second, replace(first, person=None))}) == 3
