"""The review page in real headless Chromium, and its server."""

# ruff: noqa: F811

import csv
import http.client
import json
import os
import shutil
import signal
import socket
import threading
from urllib.parse import urlsplit

import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from bestframe_plugin.errors import BestFrameError
from bestframe_plugin.ratings import read_ratings
from bestframe_plugin.review import analysis
from bestframe_plugin.review.address import Address
from bestframe_plugin.review.calls import as_json
from bestframe_plugin.review.choices import Change, Choices
from tests.reviewing import (  # noqa: F401
    ODD,
    _videos,
    browser,
    cards,
    choose,
    folder,
    hold,
    on_screen,
    page,
    press,
    rated,
    ratings_in,
    running,
    save_posters,
    saved,
    serving,
    settle,
    video,
    visit,
)
from tests.support import barcode, run, wait_for, write_video


def test_scrub_step_keep_and_export_the_frame_on_screen(page, folder):
    with running(folder / ODD, folder / "second.mp4") as address:
        page.goto(address)
        expect(page.locator(".card").nth(3)).to_be_visible()
        expect(page.locator("#video option").first).to_have_text(ODD)
        box = page.locator("#timeline").bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 30)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * 41.5 / 70, box["y"] + 30, steps=12)
        page.mouse.up()
        assert on_screen(page, 41) == 41
        press(page, "ArrowLeft", "ArrowLeft", "ArrowLeft", "ArrowRight")  # back over a keyframe, without waiting
        page.wait_for_function("() => !document.querySelector('#scores.stale') && frame.value === '39'")
        press(page, "k")
        expect(page.locator("#badge")).to_have_text("Kept")
        assert on_screen(page, 39) == 39
        for move, frame, keys in (("Shift+ArrowRight", 64, "x"), ("End", 69, "kk")):
            press(page, move)
            settle(page, frame)
            press(page, *keys)
        page.get_by_text("Save posters").click()
        expect(page.locator("#message")).to_contain_text("-kept-39.jpg")
        editors = {"DaVinci Resolve", "Premiere", "Final Cut Pro", "Avid Media Composer", "Kdenlive"}
        assert editors < set(page.locator("#format option").all_text_contents())
        page.select_option("#format", label="Spreadsheet")
        page.get_by_text("Save markers").click()
        expect(page.locator("#message")).to_contain_text("-kept.csv")
        [poster], [markers] = folder.glob("best/*.jpg"), folder.glob("*-kept.csv")
        assert barcode(Image.open(poster)) == 39
        assert [row["frame"] for row in csv.DictReader(markers.open())] == ["39"]

        page.set_viewport_size({"width": 360, "height": 700})
        page.reload()
        expect(page.locator("#tally")).to_have_text("1 kept, 1 rejected")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.keyboard.press("]")
        expect(page.locator("#tally")).to_have_text("0 kept, 0 rejected")
        page.keyboard.press("Home")
        assert on_screen(page, 0) == 100
        page.keyboard.press(" ")
        assert on_screen(page, 39) == 139
    assert ratings_in(folder) == {(ODD, 39): 3, (ODD, 64): 1}
    assert all(row[0].startswith(("./", "video")) for row in csv.reader((folder / "bestframe-ratings.csv").open()))
    with serving(folder) as server:
        page.goto(server.url)
        expect(page.locator("#tally")).to_have_text("1 kept, 1 rejected")
        expect(page.locator("#video option").nth(1)).to_have_text("second.mp4")
    assert server.returncode == 0


def test_rating_is_blind_and_keeps_the_rest_of_the_file(page, folder, tmp_path):
    theirs = 'My ratings\r\nNote;Rater;Video;Frame;Rating\r\n"a;b";Bo;second.mp4;1;2,5\r\n'
    (path := folder / "bestframe-ratings.csv").write_text(theirs, newline="")
    (checks := tmp_path / "checks.csv").write_text(
        f"video,frame,rater,rating\n{folder}/second.mp4,1,x,1\n{folder}/second.mp4,3,x,3\n"
    )
    with serving(folder / "second.mp4", "--rate", "--rater", "Ana", "--checks", checks) as server:
        page.set_viewport_size({"width": 375, "height": 700})
        visit(page, server.url)
        expect(page.locator(".card")).to_have_count(19)
        expect(page.locator("#scores")).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        for key in "13" + "2" * 17:
            page.keyboard.press(key)
        saved(page, "Ana: 19 of 19 rated")
    [clip] = read_ratings(path)
    assert path.read_bytes().startswith(theirs.encode())
    assert (list(clip.ratings["ana"].values()), clip.weights["ana"]) == ([0, 1] + [0.5] * 17, 1)


def test_the_server_refuses_strangers(folder, tmp_path):
    (opener := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/launched\n')
    opener.chmod(0o755)
    with serving(folder / "second.mp4", env=os.environ | {"BROWSER": str(opener)}) as server:
        address = urlsplit(server.url)

        def status(path, method="GET", body=None, **headers):
            connection = http.client.HTTPConnection(address.netloc)
            connection.request(method, path, body, {"Content-Type": "application/json"} | headers)
            return connection.getresponse().status

        root, clip = (
            address.path,
            f"videos/{Choices(folder / 'bestframe-ratings.csv', 'me').id_of(folder / 'second.mp4')}",
        )
        choices, change = f"{root}{clip}/choices", {"id": "a", "frame": 3, "rating": 3}
        assert [status(root), status(f"{root}{clip}/frames/39.jpg")] == [200, 200]
        assert [status(path) for path in ("/", "/session", "/wrong/session", f"{root[:-2]}/session")] == [403] * 4
        assert [status(path, Host=f"example.test:{address.port}") for path in (f"{root}session", "/nonce")] == [403] * 2
        for origin in ("http://127.0.0.1:1", "null"):
            assert status(choices, "PATCH", json.dumps([change]), Origin=origin) == 403
        outside = ("videos/1", f"{clip}/frames/40.jpg", "../server.py", "..%2fserver.py", "second.mp4")
        assert [status(root + path) for path in outside] == [404] * len(outside)
        faults = ({"rating": 7}, {"rating": "=1"}, {"rating": [3]}, {"frame": -1}, {"id": None}, {"frame": 40})
        assert [status(choices, "PATCH", json.dumps([change, change | fault])) for fault in faults] == [400] * 5 + [422]
        assert [status(choices, "PATCH", body) for body in ("3", "{", " " * 200_001)] == [400, 400, 413]
        crop = {"id": "b", "frame": 3, "shape": "1:1", "size": [320, 180]}
        boxes = ([141, 0, 180, 180], [-1, 0, 90, 90], [0, 0, 90, 93], [0, 0, 0, 0], [0.5, 0, 90, 90], "all")
        assert [status(choices, "PATCH", json.dumps([crop | {"box": box}])) for box in boxes] == [400] * len(boxes)
        assert not list(folder.glob("bestframe-*"))
        launched = urlsplit(
            wait_for(lambda: (tmp_path / "launched").exists() and (tmp_path / "launched").read_text().strip())
        )
        assert (root not in launched.path + "/", status(launched.path), status(launched.path)) == (True, 302, 403)


def test_every_answer_forbids_caching(video):
    with running(video) as address:
        clip = f"{address}videos/{requests.get(f'{address}session').json()['videos'][0]['id']}"
        answers = [
            requests.get(url) for url in (address, f"{address}nothing", f"{address[:-2]}/", f"{clip}/frames/1.jpg")
        ]
        answers.append(requests.post(f"{clip}/save/other"))
    assert [answer.status_code for answer in answers] == [200, 404, 403, 200, 400]
    assert {answer.headers["Cache-Control"] for answer in answers} == {"no-store"}


def test_an_answer_may_name_a_file_that_is_not_unicode():
    assert json.loads(as_json("caf\udce9.mp4").body) == "caf\udce9.mp4"


def test_a_file_that_is_no_ratings_file_is_left_alone(folder):
    (notes := folder / "notes.csv").write_text("a,b\n1,2\n")
    done = run("review", folder, "--ratings", notes, "--no-browser")
    assert (done.returncode, "no header row" in done.stderr, notes.read_text()) == (1, True, "a,b\n1,2\n")


def test_choices_made_while_posters_are_saved_reach_the_disk_at_once(page, folder, video, monkeypatch):
    began, may_end, save = threading.Event(), threading.Event(), analysis.render
    monkeypatch.setattr(analysis, "render", lambda *given: (began.set(), may_end.wait(120), save(*given))[2])
    with running(video) as address:
        choose(visit(page, address), 0, "k")
        save_posters(page, "Saving")
        wait_for(began.is_set)
        choose(page, 1, "k")
        choose(page, 2, "x")
        saved(page, "2 kept, 1 rejected")
        page.reload()
        saved(page, "2 kept, 1 rejected")
        may_end.set()
        wait_for((folder / "second-kept-0.jpg").exists)
    assert (rated(folder), page.dialogs) == ({0: 3, 1: 3, 2: 1}, [])


def test_choices_that_a_slow_server_has_not_taken_outlive_a_reload(page, folder, video):
    with running(video) as address:
        visit(page, address)
        page.route("**/choices", lambda route: None)
        choose(page, 1, "k")
        choose(page, 2, "k")
        press(page, "x")
        expect(page.locator("#unsaved")).to_contain_text("Not saved: 2 choices")
        page.reload()
        expect(page.locator("#tally")).to_have_text("1 kept, 1 rejected")
        expect(page.locator("#unsaved")).to_contain_text("Not saved: 2 choices")
        assert (page.dialogs, (folder / "bestframe-ratings.csv").exists()) == (["beforeunload"], False)
        page.close()
        saved(visit(page.context.new_page(), address), "1 kept, 1 rejected")
    assert rated(folder) == {1: 3, 2: 1}


def test_a_change_that_comes_again_does_not_undo_a_later_one(folder, video):
    choices = Choices(folder / "bestframe-ratings.csv", "me")
    for changes in ([Change("a", 1, 3), Change("b", 1, 1)], [Change("a", 1, 3)]):
        choices.apply(video, changes)
    assert rated(folder) == {1: 1}


def test_tabs_add_to_each_others_choices(page, browser, folder, video):
    with running(video) as address, browser.new_context() as elsewhere:
        tab, stale = visit(page.context.new_page(), address), visit(elsewhere.new_page(), address)
        choose(visit(page, address), 1, "k")
        saved(tab, "1 kept, 0 rejected")
        choose(tab, 2, "x")
        saved(page, "1 kept, 1 rejected")
        choose(stale, 3, "k")
        saved(stale, "2 kept, 1 rejected")
        choose(tab, 1, "k")
        wait_for(lambda: rated(folder) == {2: 1, 3: 3})
        saved(page, "1 kept, 1 rejected")


def test_a_choice_that_another_tab_delivered_never_shows_as_unmade(page, folder, video):
    with running(video) as address:
        tab = visit(page.context.new_page(), address)
        release = hold(visit(page, address), "**/choices")
        choose(page, 1, "k")
        saved(tab, "1 kept, 0 rejected")
        page.wait_for_function("() => !localStorage.length")
        choose(page, 2, "k")
        expect(page.locator("#tally")).to_have_text("2 kept, 0 rejected", timeout=5000)
        release()
        saved(page, "2 kept, 0 rejected")
    assert rated(folder) == {1: 3, 2: 3}


def test_an_open_page_sends_its_choices_to_the_restarted_server(page, tmp_path):
    write_video((folder := tmp_path) / "second.mp4", cards(range(0, 60, 10)), 2)
    with serving(folder) as first:
        tab = visit(page.context.new_page(), first.url)
        choose(visit(page, first.url), 0, "k")
        saved(page, "1 kept, 0 rejected")
        first.send_signal(signal.SIGKILL)
    other = page.locator(".card:not([data-rating='3'])").last
    other.click()
    frame = int(page.locator("#frame").text_content())
    press(page, "x", "ArrowRight", "ArrowLeft", " ")  # whose requests fail too
    save_posters(page, "No files were written")
    for each in (page, tab):
        expect(each.locator("#unsaved.failure")).to_contain_text("Not saved: 1 choice. The server is not running.")
        expect(each.locator(".card .unsaved")).to_have_text("Rejected")
    with page.expect_event("dialog"):
        page.close(run_before_unload=True)
    shutil.copy(folder / "second.mp4", folder / "first.mp4")  # which moves the video to another place in the list
    with serving(folder) as second:
        saved(tab, "1 kept, 1 rejected")
        assert (tab.url.startswith(second.url), second.url != first.url) == (True, True)
        assert tab.request.get(first.url).status == 403
        stale = tab.context.new_page()
        stale.goto(first.url)
        expect(stale.get_by_role("heading")).to_have_text("This review has a new address")
        tab.reload()
        saved(tab, "1 kept, 1 rejected")
    assert (ratings_in(folder), page.dialogs) == ({("second.mp4", 0): 3, ("second.mp4", frame): 1}, ["beforeunload"])


def test_another_port_is_used_where_the_last_one_is_taken():
    first = Address("taken", 0)
    with first.listener, (second := Address("taken", 0)).listener:
        assert second.port != first.port
        socket.create_connection(("127.0.0.1", second.port)).close()


def test_choices_that_the_disk_refuses_are_sent_again_or_discarded(page, folder, video):
    with running(video) as address:
        visit(page, address)
        (path := folder / "bestframe-ratings.csv").write_text("video,frame,rater,rating\nsecond.mp4,9,me,7\n")
        choose(page, 1, "k")
        expect(page.locator("#unsaved")).to_contain_text("line 2: the rating 7 is not within 1 to 3. Correct it. This")
        page.get_by_text("Discard").click()
        choose(page, 2, "k")
        expect(page.locator("#badge.unsaved")).to_have_text("Kept")
        path.unlink()
        saved(page, "1 kept, 0 rejected")
    assert rated(folder) == {2: 3}


def test_rating_goes_on_where_it_stopped_and_overwrites_nothing(page, folder, video):
    (broken := folder / "broken.mp4").write_bytes(b"no video")
    short = write_video(folder / "short.mp4", cards(range(3)))
    with running(short, broken, video, blind=True) as address:
        press(visit(page, address), *"1233")
        expect(page.locator("#finished")).to_be_visible()
        press(page, "]", "]")
        press(visit(page, page.url), *"13")
        saved(page, "me: 2 of 19 rated")
        expect(page.locator("#overall")).to_have_text("Clip 3 of 3, 1 finished")
    before = ratings_in(folder)
    assert list(before.values()) == [1, 3, 1, 2, 3]
    with running(short, broken, video, blind=True) as address:
        press(visit(page, address), "2")
        saved(page, "me: 3 of 19 rated")
        expect(page.locator("#overall")).to_have_text("Clip 3 of 3, 1 finished")
        press(page, "[", "[")
        saved(page, "me: 3 of 3 rated")
        settle(page, 0)
        press(page, "2")
        expect(page.locator("#message")).to_contain_text("To change one, select it")
        assert (before.items() < ratings_in(folder).items(), len(ratings_in(folder))) == (True, 6)
        visit(page, page.url).locator(".card").last.click()
        press(page, "1", "2")
        wait_for(lambda: ratings_in(folder)["short.mp4", 2] == 1)
        saved(page, "me: 3 of 3 rated")
    assert [ratings_in(folder)["short.mp4", frame] for frame in range(3)] == [1, 2, 1]


def test_rating_returns_to_its_frame_after_playing_or_scrubbing(page, folder, video):
    with running(video, blind=True) as address:
        tab = visit(page.context.new_page(), address)
        press(visit(page, address), "1", " ")
        expect(page.locator("#play")).to_have_text("Play")
        press(page, "2", "End")
        settle(page, 39)
        press(page, "1")
        expect(page.locator("#message")).to_contain_text("nothing was rated")
        press(page, "3")
        saved(tab, "me: 3 of 19 rated")
        press(tab, "2")
        saved(page, "me: 4 of 19 rated")
        page.locator(".card").last.click()
        press(page, "3", "1")  # the last card leads back to the first one that is left
        saved(page, "me: 6 of 19 rated")
        assert page.locator(".card .mark").all_text_contents() == [*"12321", *[""] * 13, "3"]
    assert list(rated(folder).values()) == [1, 2, 3, 2, 1, 3]


@pytest.mark.parametrize("move", ["drag", "End", " "])
def test_a_key_chooses_the_frame_on_screen_and_not_one_on_its_way(page, folder, video, move):
    with running(video) as address:
        choose(visit(page, address), 1, "x")
        release = hold(page, "**/frames/*.jpg*")
        if move == "drag":
            box = page.locator("#timeline").bounding_box()
            page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 30)
            page.mouse.down()
        else:
            press(page, move)
        press(page, "k")
        with page.expect_response("**/frames/1"):
            release()
        saved(page, "1 kept, 0 rejected")
        assert (on_screen(page, 1), rated(folder)) == (101, {1: 3})


def test_posters_of_frames_that_are_no_longer_kept_are_removed(page, folder, video):
    twin, posters = shutil.copy(video, folder / "second 2.mp4"), lambda: {path.name for path in folder.glob("*.jpg")}
    with running(folder / twin) as address:
        choose(visit(page, address), 0, "k")
        save_posters(page, "second 2-kept-0.jpg")
    with running(video, rater="ana") as address:
        choose(visit(page, address), 4, "k")
        save_posters(page, "second-kept-4.jpg")
    with running(video) as address:
        visit(page, address)
        for frame in range(3):
            choose(page, frame, "k")
        save_posters(page, "second-kept-2.jpg")
        page.select_option("#shape", "1:1")
        save_posters(page, "second-kept-2-1x1.jpg")
    shutil.copy(folder / "second-kept-0.jpg", folder / "final-kept-0.jpg")
    Image.open(folder / "second-kept-1.jpg").rotate(180).save(folder / "second-kept-1.jpg")
    others = {"second 2-kept-0.jpg", "second-kept-4.jpg", "final-kept-0.jpg", "second-kept-1.jpg"}
    with running(video) as address:
        choose(visit(page, address), 0, "x")
        choose(page, 1, "k")
        save_posters(page, "Removed 3 posters")
        assert posters() == others | {"second-kept-2.jpg", "second-kept-2-1x1.jpg"}
        choose(page, 2, "x")
        save_posters(page, "Removed 2 posters")
        assert posters() == others


def test_a_retouched_poster_stops_no_other_and_markers_go_with_the_last_keep(page, folder, video):
    with running(video) as address:
        choose(visit(page, address), 0, "k")
        save_posters(page, "second-kept-0.jpg")
        (retouched := folder / "second-kept-0.jpg").write_bytes(b"retouched")
        choose(page, 1, "k")
        save_posters(page, "second-kept-1.jpg")
        expect(page.locator("#message")).to_contain_text("second-kept-0.jpg is not bestframe's own, or has been edited")
        assert (retouched.read_bytes(), barcode(Image.open(folder / "second-kept-1.jpg"))) == (b"retouched", 101)
        page.get_by_text("Save markers").click()
        expect(page.locator("#message")).to_contain_text("second-kept.edl")
        for frame in (0, 1):
            choose(page, frame, "x")
        page.get_by_text("Save markers").click()
        expect(page.locator("#message")).to_contain_text(f"Removed 1 marker file: {folder / 'second-kept.edl'}")
    assert not (folder / "second-kept.edl").exists()


@pytest.mark.parametrize("blind", [False, True])
def test_a_low_screen_is_mostly_picture(page, video, blind):
    page.set_viewport_size({"width": 1366, "height": 640})
    with running(video, blind=blind) as address:
        stage = visit(page, address).locator("#stage").bounding_box()
        assert min(stage["height"], stage["width"] * 9 / 16) > 440
        page.locator(".card").last.click()
        expect(page.locator(".card").last).to_be_in_viewport(ratio=0.9)
        assert page.evaluate("document.documentElement.scrollHeight") == 640


def test_a_failure_to_save_gives_advice_that_fits_the_page(page, folder, video):
    (out := folder / "out").write_text("a file, where a folder is needed")
    with running(video, out=out) as address:
        choose(visit(page, address), 0, "k")
        for advice in ("start the review with --out FOLDER.", "Rename or move it, then save again."):
            for button in ("Save posters", "Save markers"):
                page.get_by_text(button).click()
                expect(page.locator("#message")).to_contain_text(advice)
                assert not {"-o", "-o.", "--force"} & set(page.locator("#message").text_content().split())
            if out.is_file():
                out.unlink()
                out.mkdir()
                for name in ("second-kept.edl", "second-kept-0.jpg"):
                    (out / name).write_text("mine")
    assert [path.read_text() for path in out.iterdir()] == ["mine"] * 2


def test_the_keys_work_while_a_drop_down_has_the_focus(page, folder, video):
    with running(video, shutil.copy(video, folder / "k.mp4"), shutil.copy(video, folder / "z.mp4")) as address:
        visit(page, address)
        for frame, menu in enumerate(page.locator("header select").all()):
            before = menu.input_value()
            menu.click()
            press(page, "Escape", "z", "PageDown", "End", "ArrowDown")
            choose(page, frame, "k")
            saved(page, f"{frame + 1} kept, 0 rejected")
            expect(menu).to_be_focused()
            assert menu.input_value() == before
        press(page, " ")
        settle(page, 39)
        press(page, "Tab", " ")  # with no mouse, Space still works a control
        expect(page.locator("#message")).to_contain_text("second-kept.edl")
    assert ratings_in(folder) == {("second.mp4", frame): 3 for frame in range(3)}


def test_a_broken_video_shows_nothing_of_the_one_before(page, folder, video):
    (broken := folder / "broken.mp4").write_bytes(b"no video")
    with running(video, broken) as address:
        choose(visit(page, address), 1, "k")
        expect(page.locator("#scores:not(.stale) #reasons li").first).to_be_visible()
        release = hold(page, "**/frames/2")
        with page.expect_request("**/frames/2"):
            press(page, "ArrowRight")
        press(page, "]")
        expect(page.locator("#waiting")).not_to_contain_text("Opening")
        with page.expect_response("**/frames/2"):
            release()
        press(page, "x")
        parts = "#timecode, #frame, #score, #reasons, #faces, #tally, #badge, #cards, #strip"
        assert [part.inner_html() for part in page.locator(parts).all()] == [""] * 9
        expect(page.locator("#details button:enabled, #saving button:enabled")).to_have_count(0)
        press(page, "[")
        saved(page, "1 kept, 0 rejected")


def test_a_video_that_is_skipped_is_analysed_no_further(page, folder, video, monkeypatch):
    ends, candidates = [], analysis.Scorer.candidates

    def endless_for_the_first(scorer, count):
        try:
            if scorer.video.info.path != video:
                ends.append("began")
                wait_for(lambda: scorer._scorer.store.on_progress("Surveying", 1, 4), 30)
        except BestFrameError:
            ends.append("stopped")
            raise
        return candidates(scorer, count)

    monkeypatch.setattr(analysis.Scorer, "candidates", endless_for_the_first)
    with running(folder / ODD, video) as address:
        page.goto(address)
        expect(page.locator("#waiting")).to_have_text("Surveying 25%")
        press(page, "]")
        expect(page.locator("#waiting")).to_be_hidden()
        assert (ends, on_screen(page) >= 100) == (["began", "stopped"], True)
        expect(page.locator("#message.failure, #unsaved.failure")).to_have_count(0)


def test_choices_stored_by_0_2_0_open(page, folder, video):
    rows = ["video,frame,rater,rating,bestframe", "second.mp4,7,Zoe\u0308,3,1", "second.mp4,8,Zoe\u0308,1,1", ""]
    (folder / "bestframe-ratings.csv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))
    with running(video, rater="zo\u00eb") as address:
        saved(visit(page, address), "1 kept, 1 rejected")
        choose(page, 8, "k")
        saved(page, "2 kept, 0 rejected")
    assert rated(folder) == {7: 3, 8: 3}
