"""Planning a design for the frames of an open video: which frames suit it, and how each is laid out."""

from dataclasses import replace

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.compose.arrangements import FULL, WIDE_SHAPE, Arrangement
from bestframe_plugin.compose.contents import Kind, contents_of
from bestframe_plugin.compose.design import Design
from bestframe_plugin.compose.insets import inset_of
from bestframe_plugin.compose.layout import Layout, choose_layout
from bestframe_plugin.compose.logos import place_logo, read_logo
from bestframe_plugin.compose.rects import Rect, area, mapped
from bestframe_plugin.compose.still import Composition, check_canvas, cut
from bestframe_plugin.compose.titles import Title
from bestframe_plugin.errors import OptionError
from bestframe_plugin.features.table import Features
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.results import Box, VideoInfo
from bestframe_plugin.search import crops
from bestframe_plugin.search.scorer import VideoScorer

# Rating steps for a layout's cost. In an upright picture, more would favour frames that have no subject to lose.
_STEPS_WIDE, _STEPS_TALL = 0.18, 0.07
_MOST_COST = 15.0
_UNFILLED_STEPS = 1.0  # for an untitled upright cover that is all background, or has no subject
_ZOOMED_SIDE = 1280  # without a size, a zoom keeps at least half of this
_FOCUS_DECIMALS = 3


class Planner:
    """For one design and one video. Raises OptionError for a title that cannot be set."""

    def __init__(self, design: Design, video: VideoInfo) -> None:
        self.design, self._video = design, video
        self._title = Title.of(design) if design.title else None
        self._logo = read_logo(design.logo) if design.logo else None
        if self._title:
            picture = video.width / video.height
            self._title.settings(float(design.shape or picture), picture)

    def adjustment(self) -> Adjustment:
        """Favours the frames that can be laid out well."""
        costs: dict[int, float] = {}

        def cost(frame: Features) -> float:
            number = int(frame.frame_index[0])
            if number not in costs:
                costs[number] = self._rough_cost(frame)
            return costs[number]

        return crops.against_typical(cost)

    def plan(self, scorer: VideoScorer, frame_index: int, box: Box | None) -> tuple[Composition, tuple[float, float]]:
        """Nothing outside `box` is shown, which a design that does not reframe needs. Also gives the still's focus."""
        design = self.design
        frame, inside = crops.inside_bars(scorer, frame_index)
        [(_, pixels)] = scorer.store.stills([frame_index])
        contents = contents_of(frame, Rect.of(inside), cut(pixels, inside), crops.follows_person(frame))
        if design.is_for_site and design.fit == "auto" and box is None:
            inset = inset_of(frame, contents, cut(pixels, inside), self._canvas(inside)).box()
            if inset != inside:
                inside, part = inset, cut(pixels, inset)
                frame = crops.features_of_part(scorer, frame, part)
                own = contents_of(frame, Rect.of(inset), part, crops.follows_person(frame))
                contents = replace(own, is_screen=contents.is_screen)
        bounds = box or inside
        size = self._canvas(bounds)
        if design.reframes:
            layout = choose_layout(contents, Rect.of(bounds), size, design, self._title, is_placed=box is not None)
        else:
            layout = Layout(size, bounds, Arrangement(FULL, "none"), None, 0)
        if not (design.width or design.title or design.text_room):
            layout = self._at_own_scale(layout)
        check_canvas(layout.size, design)
        logo = place_logo(self._logo.width / self._logo.height, layout, contents, design.badges) if self._logo else None
        point = np.tile(np.add(inside[:2], crops.focus(frame) * inside[2:]), 2)
        focus = _rounded(mapped(point, Rect.of(layout.box), layout.arrangement.slot))
        sets_tone = design.enhance or (design.is_for_site and not contents.is_screen)
        return Composition(design, layout, logo, sets_tone), focus

    def _rough_cost(self, frame: Features) -> float:
        """In rating steps."""
        design = self.design
        is_wide = (design.shape or self._video.width / self._video.height) >= WIDE_SHAPE
        steps = _STEPS_WIDE if is_wide else _STEPS_TALL
        inside = frame.window().box(self._video.width, self._video.height)
        contents = contents_of(frame, Rect.of(inside), None, crops.follows_person(frame))
        try:
            layout = choose_layout(contents, contents.window, self._canvas(inside), design, self._title, True)
        except OptionError:
            return steps * _MOST_COST
        cost = steps * min(layout.cost, _MOST_COST)
        if design.is_for_site and not (is_wide or design.title):
            has_subject = contents.of_kind(Kind.HEAD, Kind.FIGURE).any()
            cost += _UNFILLED_STEPS * (1 - has_subject * float(area(layout.arrangement.slot)))
        return cost

    def _canvas(self, bounds: Box) -> tuple[int, int]:
        """Without a width, it is as large as the plain crop. A padded one keeps the picture's shorter side."""
        design = self.design
        shape = float(design.shape or bounds.width / bounds.height)
        width = min(bounds.width, bounds.height * shape)
        if design.width:
            width = design.width
        elif design.fit != "crop":
            shorter, longer = sorted(bounds[2:])
            width = max(width, min(shorter * max(shape, 1), longer * min(shape, 1)))
        elif design.zoom and not (design.title or design.text_room):
            width = min(width, _ZOOMED_SIDE * min(shape, 1))
        return max(round(width), 1), max(round(width / shape), 1)

    def _at_own_scale(self, layout: Layout) -> Layout:
        """A crop keeps its pixels. A padded picture is never enlarged."""
        if layout.arrangement.edge == "none":
            return layout.resized(layout.box[2:])
        scale = min(1 / layout.enlargement, 1)
        return layout.resized((max(round(layout.size[0] * scale), 1), max(round(layout.size[1] * scale), 1)))


def _rounded(point: Floats) -> tuple[float, float]:
    x, y = point[:2].clip(0, 1).round(_FOCUS_DECIMALS).tolist()
    return x, y
