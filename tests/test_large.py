"""The large model: SigLIP 2 re-ranks the finalists, and only those."""

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin import SetupError, find_best_frames, score_burst, score_video
from bestframe_plugin.features import siglip
from tests.support import bestframe, rgb_frames, write_video

pytestmark = pytest.mark.usefixtures("face_models")


@pytest.fixture
def asked(has_siglip, monkeypatch):
    """Grows by one for each picture that SigLIP 2 is shown."""
    pictures, describe = [], siglip.Siglip.describe
    monkeypatch.setattr(siglip.Siglip, "describe", lambda *given: (pictures.append(1), describe(*given))[1])
    return pictures


def test_only_finalists_are_reranked_and_they_keep_their_scores(asked, samples, tmp_path):
    path = write_video(tmp_path / "v.mp4", rgb_frames(samples / "bikes.mp4", width=320, height=136))
    picks = find_best_frames(path, 2, model="large")
    assert (picks.model, len(picks), 8 < len(asked) < 32) == ("large-3", 2, True)
    asked.clear()
    assert (find_best_frames(path, 2, model="large").picks, asked) == (picks.picks, [])

    expected = {pick.frame_index: pick.score for pick in sorted(picks, key=lambda pick: pick.frame_index)}
    large, small = (score_video(path, frames=expected, model=name, cache=False) for name in ("large", "small"))
    assert large.frames.score == pytest.approx(list(expected.values()))
    assert np.abs(large.frames.score - small.frames.score).max() > 0.005


def test_a_close_portrait_is_left_to_the_faces(asked, talker, tmp_path):
    path = write_video(tmp_path / "v.mp4", [frame[:, 160:500] for frame in talker[:40]])
    assert (find_best_frames(path, model="large").picks, asked) == (find_best_frames(path).picks, [])


def test_a_burst_prefers_the_whole_subject(asked, bunny, tmp_path):
    paths = [tmp_path / f"{left}.png" for left in (0, 270)]
    for path in paths:
        Image.fromarray(bunny[60][:, int(path.stem) :][:, :370]).save(path)
    whole, cut = score_burst(paths, model="large").photos
    assert (whole.score > cut.score, len(asked)) == (True, 2)


def test_without_the_extra_it_says_what_to_install(clip, monkeypatch):
    monkeypatch.setattr(siglip, "find_spec", lambda name: None)
    with pytest.raises(SetupError, match="`large` extra"):
        find_best_frames(clip, model="large")


def test_without_the_weights_or_a_network_it_says_so_in_one_line(has_siglip, clip, tmp_path):
    bare = {"BESTFRAME_MODELS": tmp_path / "models", "HF_HUB_CACHE": tmp_path / "hub", "HF_HUB_OFFLINE": 1}
    done = bestframe("pick", clip, "--model", "large", env=bare)
    assert (done.returncode, done.stderr.count("\n"), "models install --large" in done.stderr) == (1, 1, True)
