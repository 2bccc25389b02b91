"""The registry of signals, and what `rank` promises."""

import json
import re
from fractions import Fraction

import cv2
import numpy as np
import pytest

from bestframe_plugin import SetupError, find_best_frames, score_video
from bestframe_plugin.features.scene import SceneExtractor
from bestframe_plugin.ranking import signals
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.comparison import Comparison
from bestframe_plugin.ranking.heads import KNOTS
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.model_spec import REN_MODEL
from bestframe_plugin.ranking.rank import rank
from bestframe_plugin.ranking.reasons import reasons_for
from bestframe_plugin.ranking.segments import Segments
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.live import LivePicker
from bestframe_plugin.training.saving import save_model
from bestframe_plugin.video.source import Video
from tests.support import ROOT, features_of, write_video

pytestmark = pytest.mark.usefixtures("face_models")


@pytest.fixture(scope="module")
def frames(talker, bunny):
    """Twelve with a face, two without, and a blurred one."""
    pictures = [*talker[::10], bunny[0][:, 320:], bunny[9][:, 320:], cv2.GaussianBlur(talker[0], (0, 0), 5)]
    features = features_of(pictures, extractors=load_engine("cpu").extractors, step=8)
    return Comparison(features, Baseline.of(features))


def test_the_documented_new_signal_is_one_file_and_one_line(bunny, tmp_path, monkeypatch):
    pictures = [frame[::2, ::2] for frame in bunny[:75]]
    pictures[40:50] = [cv2.add(frame, (25, 0, 0, 0)) for frame in pictures[40:50]]
    video = write_video(tmp_path / "v.mp4", pictures)
    before = score_video(video, model=REN_MODEL).frames.score

    [source] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.DOTALL)
    exec(source, new_file := {})
    old = Model.load(REN_MODEL)
    curves = np.vstack([old.heads["curves"], KNOTS])
    save_model(tmp_path / "warm", {"curves": curves}, old.networks, (*old.signals, "warmth"), base=REN_MODEL)
    with pytest.raises(SetupError, match="newer bestframe"):
        Model.load(tmp_path / "warm")
    monkeypatch.setattr(signals, "GROUPS", [*signals.GROUPS, new_file["GROUP"]])

    with monkeypatch.context() as cached:  # the other extractors' rows stay valid
        cached.setattr(SceneExtractor, "__call__", lambda *_: pytest.fail("measured again"))
        [pick] = find_best_frames(video, model=tmp_path / "warm")
    assert (pick.frame_index in range(40, 50), pick.reasons[0]) == (True, "warm light")
    with Video(video) as opened:
        stream = ((Fraction(picture.frame_index, 25), picture) for picture in opened.read(range(75)))
        [[live]] = LivePicker(load_engine("cpu", model=tmp_path / "warm"), Fraction(3), 1).picks(stream)
    assert live.picture.frame_index in range(40, 50)

    assert "warmth" not in [extractor.name for extractor in load_engine("cpu").extractors]
    assert score_video(video, model=REN_MODEL, cache=False).frames.score.tolist() == before.tolist()


def test_a_model_may_use_a_few_signals_in_any_order(clip, tmp_path):
    old = Model.load(REN_MODEL)
    kept = [old.signals.index(name) for name in ("movement", "brightness")]
    zeroed = old.heads["curves"] * np.isin(np.arange(len(old.signals)), kept)[:, None]
    save_model(tmp_path / "all", {"curves": zeroed}, old.networks, old.signals, base=REN_MODEL)
    save_model(tmp_path / "few", {"curves": zeroed[kept]}, old.networks, ("movement", "brightness"), base=REN_MODEL)
    few, every = (score_video(clip, frames=[3, 30, 60], model=tmp_path / name).frames.score for name in ("few", "all"))
    assert few == pytest.approx(every)
    assert json.loads((tmp_path / "few" / "manifest.json").read_text())["signals"] == ["movement", "brightness"]


def test_signal_names_are_unique_and_are_those_measured(frames):
    assert len(set(signals.signal_names())) == len(signals.signal_names())
    assert [set(group.measure(frames)) for group in signals.GROUPS] == [set(group.names) for group in signals.GROUPS]


def test_a_frame_ranks_the_same_alone_and_among_others(frames):
    model, features, baseline = Model.load().quick, frames.features, frames.baseline
    segments = Segments.of(features)
    together = rank(model, baseline, features, segments=segments)
    alone = [rank(model, baseline, features.take([row]), segments=segments) for row in range(len(features))]
    assert [(one.preference[0], *one.reasons) for one in alone] == list(
        zip(together.preference, together.reasons, strict=True)
    )
    lost = together.contributions.sum(1) - together.rating
    assert (lost[:-1].max() < 0.1, lost[-1] > 1) == (True, True)  # only the blurred one has a penalty to speak of
    assert len(rank(model, baseline, features.take([]), segments=segments).banded()) == 0


def test_reasons_name_only_what_raised_the_score_and_is_true(frames):
    names = ("detail", "eyes")
    values, weights = signals.measure_signals(frames, ("detail", "narrowest_eyes"))
    lifted, lowered = (reasons_for(frames, names, np.tile([rise, 0.3, 0.5], (15, 1))) for rise in (0.1, -0.1))
    assert ["sharp" in own for own in lifted] == (values[:, 0] >= 0.1).tolist()
    assert ["eyes open" in own for own in lifted] == ((values[:, 1] >= -0.5) & (weights[:, 1] > 0)).tolist()
    assert ("eyes open", "sharp") in lifted
    assert (lifted[-1].count("sharp"), any("sharp" in own for own in lowered)) == (0, False)
