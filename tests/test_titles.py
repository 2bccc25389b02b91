"""A title's fonts, line breaks and contrast, without a video."""

import cv2
import numpy as np
import pytest
from PIL import Image

from bestframe_plugin.compose import fonts
from bestframe_plugin.compose.colours import contrast, palette_of
from bestframe_plugin.compose.design import Design
from bestframe_plugin.compose.layout import Layout
from bestframe_plugin.compose.rects import area, intersection
from bestframe_plugin.compose.shaping import is_right_to_left, shape
from bestframe_plugin.compose.still import title_layers
from bestframe_plugin.compose.styles import STYLES
from bestframe_plugin.compose.titles import Title
from bestframe_plugin.compose.wrapping import _units
from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.lettering import system_fonts
from bestframe_plugin.outputs.presets import PRESETS
from bestframe_plugin.outputs.user_file import UserFile
from bestframe_plugin.results import Box
from tests.support import require


def system_font(name):
    found = [path for path in system_fonts() if path.name == name]
    require(found, f"needs the font {name}")
    return UserFile.read(found[0])


def lines(text, count):
    return Title.of(Design(title=text)).blocks[count].texts


def drawn(text, own=None):
    layer = Image.new("RGBA", (400, 80))
    shape(text, fonts.Fonts(own, 800), is_right_to_left(text)).draw(layer, 5, 55, 40, (255, 255, 255))
    return np.asarray(layer)


def test_lines_are_even_and_break_at_a_clause():
    assert lines("How to get started in ten minutes", 2) == ("How to get started", "in ten minutes")
    assert lines("Day 12: on the road", 2) == ("Day 12:", "on the road")


@pytest.mark.parametrize("text", ["Episode 3", "Installing Windows 7", "Chapter 2: getting started"])
@pytest.mark.parametrize("canvas", [16 / 9, 9 / 16])
def test_a_short_number_is_not_left_on_a_line_of_its_own(text, canvas):
    title = Title.of(Design(title=text, fit="auto"))
    shown = {line for _, setting in title.settings(canvas, 16 / 9) for line in title.blocks[setting.line_count].texts}
    assert min(map(len, shown)) > 2


def test_the_users_own_line_breaks_and_unbreakable_spaces_hold():
    assert 1 not in Title.of(Design(title="A\nlong second line")).blocks
    assert lines("A\nlong second line", 2) == ("A", "long second line")
    assert lines("Run 100\xa0km\xa0a\xa0day", 2) == ("Run", "100\xa0km\xa0a\xa0day")


def test_japanese_and_korean_keep_their_endings_and_brackets():
    assert _units("夏の「海」へ。") == ["夏の", "「海」へ。"]
    assert _units("東京でカメラを") == ["東", "京で", "カメラを"]
    assert _units("여름 바다 여행") == ["여름 ", "바다 ", "여행"]


def test_a_word_too_long_for_any_line_is_broken():
    word = "Donaudampfschifffahrtsgesellschaftskapitän"
    assert "".join(lines(word, 3)) == word


def test_latin_greek_and_cyrillic_need_no_system_font(monkeypatch):
    text = "Việt Ωμέγα Жук"
    with_system = drawn(text)
    monkeypatch.setattr(fonts, "system_fonts", list)
    assert np.array_equal(drawn(text), with_system)
    assert with_system[..., 3].sum() > 255 * 1000


def test_letters_are_kerned():
    own = fonts.Fonts(None, 800)
    assert shape("AV", own, False).width < shape("A", own, False).width + shape("V", own, False).width - 0.03


def test_a_letter_that_no_font_has_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(fonts, "system_fonts", list)
    with pytest.raises(OptionError, match=r"'ก' \(thai character ko kai\).*--font"):
        Title.of(Design(title="Hello ก"))


def test_arabic_is_joined_and_runs_from_the_right_with_its_numbers_from_the_left():
    own = fonts.Fonts(system_font("DejaVuSans-Bold.ttf"), 800)

    def names(text):
        return [glyph.font.glyph_to_string(glyph.number) for glyph in shape(text, own, is_right_to_left(text)).glyphs]

    assert len(set(names("ببب"))) == 3  # the first, middle and last forms of one letter
    alef, bet = names("\u05d0")[0], names("\u05d1")[0]
    assert names("\u05d0\u05d1 1.2 ab!") == ["exclam", "a", "b", "space", "one", "period", "two", "space", bet, alef]
    assert names("a \u05d0\u05d1 b") == ["a", "space", bet, alef, "space", "b"]


def test_the_users_font_is_used():
    assert not np.array_equal(drawn("Title", system_font("DejaVuSans-Bold.ttf")), drawn("Title"))


def test_an_emoji_is_in_colour():
    system_font("NotoColorEmoji.ttf")
    assert np.ptp(drawn("\N{PARTY POPPER}")[..., :3], axis=2).max() > 100


def test_a_files_name_is_only_text():
    design = Design(title="{name}! {0} {name.x} %s").for_video("my_{name}\udcff\x07trip")
    assert design.title == "my {name}  trip! {0} {name.x} %s"


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_every_setting_is_legible_at_168_pixels_inside_the_canvas_and_clear_of_badges(preset):
    title = Title.of(Design(title="A beginner's guide to getting it right", fit="auto", badges=preset.badges))
    for picture in (9 / 16, 1, 16 / 9):
        settings = title.settings(preset.size[0] / preset.size[1], picture)
        assert len(settings) > 5
        for _, setting in settings:
            assert setting.size * 168 >= 9
            assert 0 < min(setting.rect) < max(setting.rect) < 1
            assert not any(area(intersection(setting.rect, badge)) for badge in preset.badges)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("scene", ["white", "black", "grey", "amber", "checks", "spot"])
def test_every_pixel_beside_a_letter_has_a_contrast_of_4_5(style, scene):
    colours = {"white": 255, "grey": 150, "amber": (255, 204, 51)}
    canvas = np.full((216, 384, 3), colours.get(scene, 0), np.uint8)
    if scene == "checks":
        canvas[(np.indices((216, 384)) // 6).sum(0) % 2 == 0] = 255
    if scene == "spot":
        canvas[95:115, 125:140] = 255
    title = Title.of(Design(title="Weekend in the mountains", style=style))
    arrangement, setting = title.settings(16 / 9, 16 / 9)[0]
    layout = Layout((384, 216), Box(0, 0, 384, 216), arrangement, setting, 0)
    behind, letters = title_layers(canvas, layout, title, palette_of(canvas))
    solid = letters[..., 3] == 255
    beside = cv2.dilate(solid.astype(np.uint8), np.ones((3, 3))) > 0
    inks = np.unique(letters[solid][:, :3], axis=0)
    assert solid.sum() > 500
    assert min(contrast(behind[beside], ink).min() for ink in inks) >= 4.5
