"""Where a picture, a title and a logo go, for scenes whose contents are known."""

from fractions import Fraction
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from bestframe_plugin.compose import planning
from bestframe_plugin.compose.background import on_canvas
from bestframe_plugin.compose.contents import Contents, Kind, contents_of
from bestframe_plugin.compose.design import Design
from bestframe_plugin.compose.layout import choose_layout
from bestframe_plugin.compose.logos import place_logo
from bestframe_plugin.compose.rects import Rect, area, covered, intersection
from bestframe_plugin.compose.text_lines import text_lines
from bestframe_plugin.compose.titles import Title
from bestframe_plugin.errors import OptionError
from bestframe_plugin.features.faces.measure import NO_FACES
from bestframe_plugin.features.scene import CONCEPTS, SCENE
from bestframe_plugin.outputs.presets import PRESETS

FRAME = Rect(0, 0, 1920, 1080)
WIDE, TALL = (1280, 720), (1080, 1920)


def person(x, y=400, side=200):
    head = Rect(x - side / 2, y - 0.6 * side, x + side / 2, y + 0.6 * side)
    return [(Kind.HEAD, head), (Kind.FACE, head.grown(-0.1 * side))]


def scene(*things, facing=0, is_screen=False, crowd=0):
    """`crowd` is the share of the frame, from its top, that is full of spectators."""
    kinds, rects = (np.array(column) for column in zip(*things, strict=True))
    subject = np.full((112, 112), 1e-4)
    for kind, rect in things:
        x, y, width, height = rect.scaled(112 / 1920, 112 / 1080).box()
        subject[y : y + height, x : x + width] += kind < Kind.TEXT
    clutter = np.zeros((112, 112))
    clutter[: round(crowd * 112)] = 1 / 112**2
    main = Rect(*rects[kinds < Kind.TEXT].min(0)[:2], *rects[kinds < Kind.TEXT].max(0)[2:])
    sums = cv2.integral(subject / subject.sum()), cv2.integral(subject.clip(0, 1) / 112**2), cv2.integral(clutter)
    return Contents(FRAME, rects, kinds, np.ones(len(kinds)), *sums, main, main.centre, facing, is_screen)


def laid_out(contents, size, **options):
    design = Design(**options)
    return choose_layout(contents, FRAME, size, design, Title.of(design) if design.title else None)


def shows_whole(layout, contents):
    return covered(contents.things, np.array([Rect.of(layout.box)])).min() > 0.995


def first_on_canvas(layout, contents):
    return Rect(*layout.on_canvas(contents.things)[0])


@pytest.mark.parametrize(("is_for_site", "least", "most"), [(True, 0.8, 2), (False, 0.1, 0.6)])
def test_a_sites_upright_cover_is_worth_a_frame_whose_subject_fills_it(monkeypatch, is_for_site, least, most):
    video = SimpleNamespace(width=1920, height=1080)
    frame = SimpleNamespace(window=lambda: SimpleNamespace(box=lambda *_: FRAME.box()))
    planner = planning.Planner(Design(Fraction(9, 16), 1080, "auto", is_for_site=is_for_site), video)
    monkeypatch.setattr(planning.crops, "follows_person", lambda _: False)

    def cost(contents):
        monkeypatch.setattr(planning, "contents_of", lambda *_: contents)
        return planner._rough_cost(frame)

    assert least < cost(scene(*person(400), *person(960), *person(1500))) - cost(scene(*person(960))) < most


def test_auto_crops_to_one_person():
    contents = scene(*person(1300))
    layout = laid_out(contents, TALL, fit="auto")
    assert (layout.slot, shows_whole(layout, contents)) == ((0, 0, *TALL), True)


@pytest.mark.parametrize(
    "contents",
    [
        scene(*person(400), *person(960), *person(1500)),
        scene(*person(960), (Kind.TEXT, Rect(400, 900, 1500, 980))),
        scene((Kind.FIGURE, Rect(400, 400, 1500, 800))),
    ],
    ids=["group", "caption", "wide subject"],
)
def test_auto_pads_what_a_crop_would_cut(contents):
    assert not shows_whole(laid_out(contents, TALL, fit="crop"), contents)
    layout = laid_out(contents, TALL, fit="auto")
    assert shows_whole(layout, contents)
    assert layout.slot.width == 1080 and layout.slot.height < 1920


@pytest.mark.parametrize("size", [WIDE, TALL])
def test_a_slide_is_shown_whole_and_the_title_is_not_on_it(size):
    layout = laid_out(scene(*person(1700, 900, 100), is_screen=True), size, fit="auto", zoom=True, title="Lesson 3")
    assert layout.box == (0, 0, 1920, 1080)
    assert area(intersection(layout.title.rect, layout.arrangement.slot)) == 0


@pytest.mark.parametrize("title", [None, "Hello"])
@pytest.mark.parametrize("size", [WIDE, TALL, (1000, 1000), (1500, 500)])
def test_pad_shows_the_whole_frame(size, title):
    assert laid_out(scene(*person(960)), size, fit="pad", title=title).box == (0, 0, 1920, 1080)


def test_auto_leaves_no_sliver_of_background():
    contents = scene((Kind.FIGURE, Rect(40, 0, 1880, 1080)))
    assert laid_out(contents, (1200, 630), fit="auto").slot == (0, 0, 1200, 630)


def test_zoom_goes_as_far_as_the_pixels_allow_and_leaves_headroom():
    contents = scene((Kind.FIGURE, Rect(1200, 500, 1260, 620)))
    assert laid_out(contents, WIDE).box.width == 1920
    for size in (WIDE, (1920, 1080)):
        layout = laid_out(contents, size, zoom=True)
        assert 1.6 < layout.enlargement <= 2
        assert shows_whole(layout, contents) and first_on_canvas(layout, contents).top > 0.1


def test_zoom_leaves_room_to_look_into():
    views = [scene(*person(960, side=120), facing=facing) for facing in (-1, 1)]
    looks_left, looks_right = (first_on_canvas(laid_out(own, WIDE, zoom=True), own).centre[0] for own in views)
    assert looks_right < 0.46 and looks_left > 0.54


@pytest.mark.parametrize("fit", ["crop", "auto"])
@pytest.mark.parametrize("title", [None, "Why we changed everything"])
def test_a_centred_speaker_moves_aside(fit, title):
    contents = scene(*person(960))
    layouts = (laid_out(contents, WIDE, fit=fit, title=title, text_room=side) for side in ("left", "right"))
    left, right = (first_on_canvas(layout, contents).centre[0] for layout in layouts)
    assert right < 0.4 and left > 0.6


def test_with_no_place_clear_of_faces_only_auto_finds_one():
    contents = scene(*(thing for x in range(200, 1900, 300) for y in (180, 540, 900) for thing in person(x, y, 280)))
    with pytest.raises(OptionError, match="clear of faces"):
        laid_out(contents, WIDE, title="Class of 2026")
    assert shows_whole(laid_out(contents, WIDE, title="Class of 2026", fit="auto"), contents)


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_wherever_people_stand_nothing_covers_a_face(preset):
    random = np.random.default_rng(0)
    for _ in range(6):
        places = random.uniform((300, 300, 80), (1600, 780, 450), (random.integers(1, 5), 3))
        contents = scene(*(thing for place in places for thing in person(*place)))
        layout = laid_out(contents, preset.size, fit="auto", title="What happened next?", badges=preset.badges)
        logo = place_logo(3, layout, contents, preset.badges)
        faces = layout.on_canvas(contents.things[contents.of_kind(Kind.FACE)])
        assert not area(intersection(faces, layout.title.rect)).any()
        assert not area(intersection([*faces, layout.title.rect, *preset.badges], logo)).any()
        assert area(intersection(Rect.of(layout.box), FRAME)) == layout.box.width * layout.box.height


def test_a_title_keeps_off_a_small_athlete():
    contents = scene((Kind.FIGURE, Rect(1100, 150, 1800, 900)), (Kind.FIGURE, Rect(400, 460, 480, 620)))
    layout = laid_out(contents, WIDE, title="Play of the week")
    assert not area(intersection(layout.on_canvas(contents.things), layout.title.rect)).any()


def test_a_title_keeps_off_a_crowd():
    athletes = (Kind.FIGURE, Rect(150, 400, 1770, 690))
    sides = [laid_out(scene(athletes, crowd=crowd), WIDE, title="Final").arrangement.side for crowd in (0, 0.35)]
    assert sides == ["top", "bottom"]


@pytest.mark.parametrize("kind", [Kind.TEXT, Kind.FRAGMENT])
def test_a_picture_for_a_site_leaves_out_a_caption_where_it_can(kind):
    contents = scene(*person(960, 420, 400), (kind, Rect(300, 960, 1620, 1080)))
    plain, for_site = (laid_out(contents, WIDE, fit="auto", is_for_site=own).box for own in (False, True))
    assert plain.height == 1080 and for_site.y + for_site.height < 970


def test_a_board_around_the_pitch_may_be_cut():
    athlete, line = (Kind.FIGURE, Rect(800, 200, 1100, 900)), Rect(300, 400, 1600, 480)
    heights = [laid_out(scene(athlete, (kind, line)), TALL, fit="auto").slot.height for kind in (Kind.SIGN, Kind.TEXT)]
    assert heights[0] == 1920 > heights[1]


def test_a_picture_for_a_site_moves_in_but_less_than_zoom_does():
    contents = scene((Kind.FIGURE, Rect(900, 450, 1020, 630)))
    for_site, zoomed = (laid_out(contents, WIDE, fit="auto", is_for_site=True, zoom=own) for own in (False, True))
    assert zoomed.box.width < for_site.box.width < 1200
    assert laid_out(contents, WIDE, fit="pad", is_for_site=True).box.width == 1920


def seen(concept=None, **parts):
    """The contents of a frame whose maps are sure in these cells, of 28 by 28."""
    record = np.zeros(1, SCENE)
    for name, cells in parts.items():
        record[name][0][cells] = 255
    if concept:
        record["concepts"][0, CONCEPTS.index(concept)] = 3
    return contents_of(SceneWithoutFaces(scene=record), FRAME)


class SceneWithoutFaces(dict):
    faces = NO_FACES


@pytest.mark.parametrize(
    ("concept", "cells", "kind"),
    [
        (None, np.s_[23:26, 6:22], Kind.TEXT),
        (None, np.s_[25:, 12:], Kind.FRAGMENT),
        (None, np.s_[10:12, 3:9], Kind.TEXT),
        ("sport", np.s_[10:12, 3:9], Kind.SIGN),
        ("sport", np.s_[1:3, 3:9], Kind.TEXT),
    ],
)
def test_text_is_told_apart_by_where_it_lies(concept, cells, kind):
    assert seen(concept, text=cells).kinds.tolist() == [kind]


def test_what_runs_from_side_to_side_is_no_figure():
    assert seen(subject=np.s_[10:20, 4:24]).of_kind(Kind.FIGURE).any()
    assert not seen(subject=np.s_[10:20, :]).of_kind(Kind.FIGURE).any()


def test_in_a_group_the_bodies_without_a_known_head_matter_too():
    far_half = np.array([Rect(960, 0, 1920, 1080)])
    alone, group = (
        seen(concept, subject=np.s_[8:, 2:26], head=np.s_[8:11, 3:5], fixation=np.s_[8:11, 3:5])
        for concept in (None, "group")
    )
    assert group.share_in(group.subject, far_half) > 1.3 * alone.share_in(alone.subject, far_half)


def test_an_animal_that_the_frame_cuts_may_be_cut_higher_up():
    parts = {"subject": np.s_[6:, 9:19], "fixation": np.s_[9:12, 12:16]}
    assert [seen(concept, **parts).of_kind(Kind.FIGURE).any() for concept in (None, "animal")] == [True, False]


def test_an_athlete_has_room_for_a_raised_arm_and_the_ball_counts():
    body, ball = np.s_[10:22, 12:15], np.s_[4:6, 20:22]
    standing, playing = (seen(concept, subject=body, ball=ball) for concept in (None, "sport"))
    assert [own.of_kind(Kind.FIGURE).sum() for own in (standing, playing)] == [1, 2]
    tops = [own.things[own.of_kind(Kind.OUTLINE), 1].item() for own in (standing, playing)]
    assert tops[1] < tops[0] - 80


def test_a_dark_slide_has_a_rim_on_its_dark_ground():
    layout = laid_out(scene(*person(960), is_screen=True), WIDE, fit="auto", title="Lesson 3")
    x, y, width, height = layout.slot
    row = on_canvas(np.zeros((height, width, 3), np.uint8), layout, None, (0, 0, 0))[y + height // 2]
    assert row[x - 1].min() > 60 and not row[: x - 6].any()


def test_a_line_of_text_is_found_to_its_ends_where_the_map_marks_only_its_middle():
    picture = cv2.putText(
        np.full((360, 640, 3), 60, np.uint8), "a caption that runs wide", (90, 320), 0, 1.2, (255,) * 3, 2
    )
    columns = np.flatnonzero((picture[..., 0] > 200).any(0)) / 640
    chances = np.zeros((28, 28), np.float32)
    assert text_lines(picture, chances) == []
    chances[23:26, 10:17] = 0.8
    [line] = text_lines(picture, chances)
    assert columns[0] - 0.04 < line.left <= columns[0] and columns[-1] <= line.right < columns[-1] + 0.04


def test_a_score_that_is_faint_on_the_map_is_found_whole():
    chances = np.zeros((28, 28), np.float32)
    chances[22:26, 18:26] = 0.3
    [box] = text_lines(np.full((360, 640, 3), 60, np.uint8), chances)
    assert box == pytest.approx((18 / 28, 22 / 28, 26 / 28, 26 / 28), abs=0.04)


def test_only_a_preset_shows_an_untitled_screen_as_a_card():
    screen = scene(*person(960), is_screen=True)
    for_site, plain = (laid_out(screen, TALL, fit="auto", is_for_site=own) for own in (True, False))
    assert (for_site.arrangement.edge, plain.arrangement.edge) == ("card", "hard") and shows_whole(for_site, screen)
    assert laid_out(screen, WIDE, fit="auto", is_for_site=True).arrangement.edge == "none"
