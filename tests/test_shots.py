"""A camera's flash does not split a shot, and hides no cut."""

import numpy as np
import pytest

from bestframe_plugin import Flaw
from bestframe_plugin.ranking.shots import Appearance, shot_numbers
from bestframe_plugin.video.decoding.reader import Reader
from tests.support import answers, features_of, run, write_video


def lit(frame, gain=1, lift=90, rows=slice(None)):
    frame = frame.copy()
    frame[rows] = np.clip(frame[rows] * float(gain) + lift, 0, 255)
    return frame


def shots_of(pictures, step=1, flaws=None):
    return shot_numbers(
        Appearance.of(features_of(pictures, step=step), np.array(flaws or [0] * len(pictures)))
    ).tolist()


@pytest.fixture(scope="module")
def cut(bunny, talker):
    return [frame[::4, ::4].copy() for frame in talker[:8] + bunny[40:48] + talker[60:68]]


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("flash", [{}, {"gain": 2.2, "lift": 10}, {"rows": slice(40, None)}], ids=str)
def test_a_flash_anywhere_leaves_the_cuts_where_they_are(cut, length, flash):
    for first in (first for first in range(25 - length) if first // 8 == (first + length - 1) // 8):
        pictures = [lit(frame, **flash) if first <= n < first + length else frame for n, frame in enumerate(cut)]
        assert shots_of(pictures) == [0] * 8 + [1] * 8 + [2] * 8, first


def test_a_volley_of_flashes_and_a_flash_among_samples(cut):
    pictures = [lit(frame) if n % 2 else frame for n, frame in enumerate(cut[:8])]
    assert shots_of(pictures) == [*shots_of(pictures[:7], step=5), 0] == [0] * 8


def test_a_short_shot_and_a_lasting_light_are_no_flash(cut):
    assert shots_of(cut[:10] + cut[16:]) == [0] * 8 + [1] * 2 + [2] * 8
    assert shots_of(cut[:4] + [lit(frame) for frame in cut[4:8]] + cut[16:]) == [0] * 4 + [1] * 4 + [2] * 8


def test_the_steps_of_a_quick_fade_are_no_flashes(cut):
    gains = [1] * 4 + [0.8, 0.6, 0.4, 0.2, 0.4, 0.6, 0.8] + [1] * 4
    flaws = [Flaw.TRANSITION if gain in (0.6, 0.4) else Flaw.NONE for gain in gains]
    assert shots_of([lit(cut[8], gain, 0) for gain in gains], flaws=flaws) == [0] * 7 + [1] * 3 + [2] * 5


def shots_and_markers(video):
    [scored], [marked] = (
        answers(run(*command, video, "--json", "--no-faces"))
        for command in (["score"], ["markers", "--per-shot", "--format", "csv"])
    )
    return [row["shot"] for row in scored["frames"]], sorted(marker["frame"] for marker in marked["markers"])


def test_the_reported_flashes_make_one_shot(reported):
    shots, markers = shots_and_markers(reported("flash.mp4"))
    assert (shots, len(markers)) == ([0] * 100, 1)


def test_flashes_beside_cuts_in_a_video(face_models, bunny, talker, tmp_path):
    frames = [frame[::2, ::2] for frame in talker[:30] + bunny[40:70] + talker[60:90]]
    flashed = {10, 11, 12, 28, 29, 44, 45, 61, 75}
    pictures = [lit(frame, lift=255 if n == 75 else 90) if n in flashed else frame for n, frame in enumerate(frames)]
    shots, markers = shots_and_markers(write_video(tmp_path / "a.mp4", pictures))
    assert (shots, [frame // 30 for frame in markers]) == ([0] * 30 + [1] * 30 + [2] * 30, [0, 1, 2])


def test_a_dissolve_parts_two_shots_and_gets_no_marker(face_models, bunny, talker, tmp_path):
    shares = np.clip((np.arange(50) - 20) / 10, 0, 1)
    pairs = zip(shares, talker[::2], bunny[20::2], strict=False)
    pictures = [((1 - share) * a[::2, ::2] + share * b[::2, ::2]).astype("u1") for share, a, b in pairs]
    [marked] = answers(run("markers", write_video(tmp_path / "a.mp4", pictures, 10), "--per-shot", "--json"))
    assert [round(shares[marker["frame"]], 1) for marker in marked["markers"]] == [0, 1]


def test_a_dip_to_black_parts_two_like_views(face_models, bunny, tmp_path):
    pictures = [(bunny[40 + n][::4, ::4] * min(abs(n - 15) / 3, 1)).astype("u1") for n in range(30)]
    video = write_video(tmp_path / "a.mp4", pictures, 10)
    [marked] = answers(run("markers", video, "--per-shot", "--json", "--no-faces"))
    assert [marker["frame"] // 15 for marker in marked["markers"]] == [0, 1]


def test_shots_come_from_the_cache_the_second_time(face_models, bunny, talker, tmp_path, monkeypatch):
    video = write_video(tmp_path / "a.mp4", [frame[::2, ::2] for frame in talker[:30] + bunny[40:70]])
    packets, next_packet, counts, found = [], Reader._next_packet, [], []
    monkeypatch.setattr(Reader, "_next_packet", lambda reader: packets.append(1) or next_packet(reader))
    for _ in range(2):
        packets.clear()
        found.append(answers(run("markers", video, "--per-shot", "--json", "--no-faces"))[0]["markers"])
        counts.append(len(packets))
    assert [marker["frame"] // 30 for marker in found[0]] == [0, 1]
    assert (found[1], counts[0] >= 60, counts[1] < 3) == (found[0], True, True), counts


def test_a_pale_card_parts_two_like_views(face_models, bunny, tmp_path):
    card = np.full((90, 160, 3), 255, "u1")
    card[40:44, 30:130:3] = 0
    video = write_video(tmp_path / "a.mp4", [card if n // 10 == 1 else bunny[40 + n][::4, ::4] for n in range(30)], 10)
    [marked] = answers(run("markers", video, "--per-shot", "--json", "--no-faces"))
    assert [marker["frame"] // 10 for marker in marked["markers"]] == [0, 2]
