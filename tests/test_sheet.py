"""A sheet's title in any script: from the system's fonts, or else in Latin letters, and never as boxes."""

import numpy as np
import pytest
from PIL import Image

from bestframe_plugin.outputs import lettering as module
from bestframe_plugin.outputs.lettering import lettering
from tests.support import bestframe, require


def drawn(text, width=900):
    picture = lettering(text, 20, width, "white")
    return picture.size, picture.tobytes()


def needs_font(letters):
    require(module.features.check("raqm") and module._font_for(letters), f"needs FriBiDi, and a font for {letters}")


@pytest.mark.parametrize("pair", ["日本", "한국", "жщ", "سل", "שם", "कम", "งก", "🎉🚀"])
def test_two_letters_of_a_script_look_different(pair):
    assert drawn(pair[0]) != drawn(pair[1])


@pytest.mark.parametrize(("text", "latin"), [("жук", "zhuk"), ("Zoe\u0308", "Zoe"), ("a\U0010fffd", "a?")])
def test_without_a_font_it_is_spelled_in_latin_letters(monkeypatch, text, latin):
    monkeypatch.setattr(module, "system_fonts", list)
    assert drawn(text) == drawn(latin)


def test_without_shaping_a_joined_script_is_spelled_in_latin_letters(monkeypatch):
    monkeypatch.setattr(module.features, "check", lambda _: False)
    assert drawn("سلام") == drawn("sl'm")


def test_the_systems_fonts_are_used_and_emoji_keep_their_colours():
    needs_font("ж")
    needs_font("🎉")
    assert drawn("жук") != drawn("zhuk")
    assert np.ptp(np.asarray(lettering("🎉", 20, 99, "white"))[..., :3], axis=2).max() > 100


def test_a_right_to_left_phrase_runs_from_the_right_and_its_date_from_the_left():
    needs_font("ש")
    runs = module._runs([module._drawable(cluster) for cluster in module._clusters("a שם 2024-05 גן.mp4")])
    assert "".join(letters for letters, _ in module._in_visual_order(runs)) == "a גן 2024-05 שם.mp4"


def test_spaces_controls_and_length():
    assert drawn("9.41\u202fAM\u200e\n") == drawn("9.41 AM\\n")
    assert 150 < lettering("ж" * 120, 20, 200, "white").getbbox()[2] <= 203


def test_the_sheet_shows_the_name(clip):
    titles = []
    for name in ("жук", "кот"):
        clip = clip.rename(clip.with_stem(name))
        done = bestframe("sheet", clip, "-n", 1, "--no-faces", "-o", clip.with_suffix(".png"))
        assert done.returncode == 0, done.stderr
        titles.append(np.asarray(Image.open(clip.with_suffix(".png"))))
    changed = np.flatnonzero((titles[0] != titles[1]).any((1, 2)))
    assert len(changed) > 5 and changed.max() < len(titles[0]) / 5
