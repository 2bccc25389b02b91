"""Where one shot ends and the next begins, and how alike two frames are."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bestframe_plugin.arrays import Floats, Ints, Mask, Pixels, Records
from bestframe_plugin.features.table import Features
from bestframe_plugin.results import Flaw, FrameScores

# Changes are a mean of how far the colours and the layout differ, each from 0 to about 1.
_CUT_BETWEEN_SAMPLES = 0.5  # frames that lie apart differ by movement too, so it takes much to call a cut
_CUT_BETWEEN_NEIGHBOURS = 0.15
_CUT_OVER_MOVEMENT = 3.0  # times the change between the frames around it
_FLASH_FRAMES = 3  # at most; a flash is shorter than a frame, but a pre-flash or a rolling shutter spreads it
_FLASH_LEVEL = 8  # of 255, by which a flash brightens the picture on average, at least
_FLASH_DARKENED = 0.1  # share of cells that movement may darken meanwhile; a cut darkens more
_SAME_ARRANGEMENT = 0.25  # change of layout within which frames that lie apart show one scene
_SAME_LAYOUT_LEVEL = 12  # of 255, in the cell that differs most; grain and compression stay below it
_SAME_CONTENT = 0.25  # distance between embeddings, whose spread within a usual clip is 1
_CHANGED_CELLS, _OTHER_PAGE = 0.1, 0.3  # all slides look alike, so this share of the squared distance tells two apart
_OTHER_FRAMING = 0.5  # change of layout. Shots of one person look as alike as slides, so past this the same share holds
_OTHER_MOOD = 0.6  # of the way from a serious face to a laugh
_UNRELATED_CONTENT = 2.5
_REPEAT_CONTENT, _REPEAT_SCENE = 0.84, 5.6  # distances from which nearly all pairs of training frames looked different


class Appearance(NamedTuple):
    """The columns of `FrameScores` that show where shots change."""

    frame_index: Ints
    flaw: Ints
    palette: Pixels
    layout: Pixels

    @classmethod
    def of(cls, features: Features, flaw: Ints) -> Self:
        scan = features["scan"]
        return cls(features.frame_index, flaw, scan["palette"].copy(), layouts(scan["signature"]))


def layouts(signatures: Records) -> Pixels:
    """(frames, 144): each thumbnail at half its size."""
    thumbnails = signatures["thumbnail"].astype(np.uint16)
    rows = thumbnails[:, ::2] + thumbnails[:, 1::2]
    return np.asarray((rows[..., ::2] + rows[..., 1::2]) // 4, np.uint8).reshape(-1, 144)


def unit_layouts(layout: Pixels) -> Floats:
    """Less their means, and nearly of unit length unless they are flat. So light and contrast do not count."""
    centred = layout - layout.mean(1, keepdims=True, dtype=np.float32)
    return np.asarray(centred / np.sqrt(np.square(centred).sum(1, keepdims=True) + layout.shape[1]))


def shot_numbers(frames: FrameScores | Appearance, dense: bool = False) -> Ints:
    """The shot of each row, counted from 0. A fade or a dissolve parts shots as a cut does, and a flash does not.

    `dense` says that the rows are near enough in time to be taken for neighbours, though frames lie between them.
    """
    if len(frames.frame_index) < 2:
        return np.zeros(len(frames.frame_index), int)
    layout = unit_layouts(frames.layout)
    adjacent = (np.diff(frames.frame_index) == 1) | dense
    rows = np.flatnonzero(~_flashes(frames, layout, adjacent))
    starts = np.zeros(len(frames.frame_index), bool)
    if len(rows) > 1:
        change = _changes(layout[rows], frames.palette[rows])
        movement = np.median(sliding_window_view(np.pad(change, 2, "reflect"), 5), axis=1)
        sudden = change > np.maximum(_CUT_BETWEEN_NEIGHBOURS, (_CUT_OVER_MOVEMENT + np.diff(rows) - 1) * movement)
        unbroken = np.diff(np.append(0, np.cumsum(~adjacent))[rows]) == 0
        cut = np.where(unbroken, sudden, change > _CUT_BETWEEN_SAMPLES)
        in_transition = frames.flaw[rows] == Flaw.TRANSITION
        for place in np.flatnonzero(np.where(in_transition[1:] | in_transition[:-1], ~in_transition[1:], cut)):
            before, after = rows[place : place + 2]  # a flash between them goes with the shot that it looks like
            starts[after - np.count_nonzero(layout[before + 1 : after] @ (layout[after] - layout[before]) > 0)] = True
    return np.cumsum(starts)


def _changes(layout: Floats, palette: Pixels) -> Floats:
    recoloured = np.linalg.norm(np.diff(palette.astype(np.float32), axis=0), axis=1) / 255
    return np.asarray((_rearranged(layout) + recoloured) / 2)


def _rearranged(layout: Floats) -> Floats:
    return np.asarray(np.square(np.diff(layout, axis=0)).sum(1) / 2)


def _flashes(frames: FrameScores | Appearance, layout: Floats, adjacent: Mask) -> Mask:
    """Mask of the rows in short runs that are lit up against the frame on each side, or on one and end at a cut."""
    count, levels = len(frames.frame_index), frames.layout.astype(np.int16)
    # Entry i of these is about the step into row i. The video's two ends count as cuts.
    jumps = np.pad(_changes(layout, frames.palette) > _CUT_BETWEEN_NEIGHBOURS, 1, constant_values=True)
    alike = _rearranged(layout) < _SAME_ARRANGEMENT  # as in a quick fade, whose steps are as large as cuts
    joined, parted = np.pad(adjacent | alike, 1), np.pad(adjacent & ~alike, 1, constant_values=True)
    near = np.pad(adjacent, 1, constant_values=True)
    found = np.zeros(count, bool)
    for length in range(1, _FLASH_FRAMES + 1):
        first = np.flatnonzero(jumps[:-length] | jumps[length:])
        run, end = first[:, None] + np.arange(length), first + length
        gain = levels[run][None] - levels[np.clip([first - 1, end], 0, count - 1)][:, :, None]
        lit = (gain.mean(-1) > _FLASH_LEVEL) & ((gain < -_SAME_LAYOUT_LEVEL).mean(-1) < _FLASH_DARKENED)
        left, right = lit.all(-1) & joined[np.array([first, end])]
        at_cut = jumps[first] & jumps[end] & ((left & parted[end]) | (right & parted[first]))
        found[run[((left & right) | at_cut) & near[run[:, 1:]].all(1)]] = True
    return found


def likeness(frames: FrameScores, row: int) -> Floats:
    """How like frame `row` each frame is: 0 for unrelated, and exactly 1 for the same picture."""
    distance = np.linalg.norm(frames.content.astype(np.float32) - frames.content[row], axis=1)
    moved = np.abs(frames.layout.astype(np.int16) - frames.layout[row]).max(1) > _SAME_LAYOUT_LEVEL
    return np.where(moved | (distance > _SAME_CONTENT), np.clip(1 - distance / _UNRELATED_CONTENT, 0, 0.99), 1)


def near_repeats(frames: FrameScores, row: int) -> Mask:
    """Which frames a person would call much the same picture as frame `row`: one scene, framing, pose and mood."""
    content, scene = (np.square(own.astype(np.float32) - own[row]).sum(1) for own in (frames.content, frames.scene))
    is_other_mood = np.abs(frames.smile - frames.smile[row]) > _OTHER_MOOD
    changed = (np.abs(frames.layout.astype(np.int16) - frames.layout[row]) > _SAME_LAYOUT_LEVEL).mean(1)
    is_changed_screen = frames.screen & frames.screen[row] & (changed > _CHANGED_CELLS)
    layout = unit_layouts(frames.layout)
    has_face = ~np.isnan(frames.smile)
    is_reframed_face = has_face & has_face[row] & (np.square(layout - layout[row]).sum(1) / 2 > _OTHER_FRAMING)
    distance = (content / _REPEAT_CONTENT**2 + scene / _REPEAT_SCENE**2) / 2
    return np.asarray((distance < np.where(is_changed_screen | is_reframed_face, _OTHER_PAGE, 1)) & ~is_other_mood)
