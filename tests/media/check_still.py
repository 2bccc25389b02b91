"""Say which frame a still shows and what is wrong with it.

    python -m tests.media.check_still EXPECTED_JSON VIDEO_NAME STILL [--time SECONDS]

For stills of the videos written by make_awkward.py. Prints JSON and
exits 1 if there are faults. Needs numpy and Pillow. Stills may be scaled (128 pixels wide or
more) but not cropped or padded. Pixels are read as sRGB; embedded colour profiles are ignored.
"""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from tests.media.make_awkward import BITS, COLS, HIDDEN, MARK, PATCHES, ROWS, Array

COLOUR_TOLERANCE = 8  # of 255; a wrong matrix or range is off by 12 or more
HDR_TINT_TOLERANCE = 0.14  # of a patch's strongest channel; tone curves may differ, colours not
HDR_DIMMEST_WHITE = 160
ASPECT_TOLERANCE = 0.02
TIME_TOLERANCE = 0.0015  # seconds; some containers keep only milliseconds


class Verdict(NamedTuple):
    """The barcode (None if unreadable) and the faults, each written as 'kind: detail'."""

    frame: int | None
    faults: list[str]


def cell_means(pixels: Array) -> Array:
    """Average the middle half of each grid cell."""

    def middles(length: int, parts: int) -> list[slice]:
        starts = [int((i + 0.25) * length / parts) for i in range(parts)]
        return [slice(start, start + max(1, round(length / parts / 2))) for start in starts]

    rows, cols = middles(pixels.shape[0], ROWS), middles(pixels.shape[1], COLS)
    return np.array([[pixels[r, c].mean(axis=(0, 1)) for c in cols] for r in rows])


def barcode(cells: Array) -> int | None:
    """The frame number, if the cells show an upright and intact card."""
    grey = cells[..., :3].mean(axis=-1)
    white, black = grey[0, 0], grey[1, 1]
    if white - black < 60:
        return None
    level = (grey - black) / (white - black)
    bits = level[3, 2:14] > 0.5
    misfit = max(np.abs(level[:2, :4] - MARK).max(), np.abs(level[3:5, 2:14] - [bits, ~bits]).max())
    return int(bits @ (1 << np.arange(BITS))) if misfit < 0.25 else None


def colour_faults(entry: Mapping[str, Any], cells: Array) -> list[str]:
    seen = cells[5:7, :, :3].reshape(2, -1, 2, 3).mean(axis=(0, 2))
    if not entry["hdr"]:
        error = np.abs(seen - PATCHES).max()
        return [f"colour: off by {error:.0f} of 255"] if error > COLOUR_TOLERANCE else []
    tints = [p[:5] / np.maximum(p[:5].max(axis=1, keepdims=True), 1) for p in (seen, PATCHES)]
    error, white = np.abs(tints[0] - tints[1]).max(), cells[0, 0, :3].mean()
    faults = [f"hdr: washed out or tinted by {error:.2f}"] if error > HDR_TINT_TOLERANCE else []
    if white < HDR_DIMMEST_WHITE:
        faults.append(f"hdr: white is only {white:.0f}")
    if not seen[5].mean() + 20 < seen[6].mean() < seen[7].mean() - 20 < white - 22:
        faults.append("hdr: grey steps are clipped or crushed")
    return faults


def check(entry: Mapping[str, Any], still: Path | Image.Image, time: float | None = None) -> Verdict:
    """Check a still against its expected.json entry and, if given, the time claimed for it."""
    if entry["outcome"] == "reject":
        return Verdict(None, ["accepted: this input should give an error, not a still"])
    try:
        image = still if isinstance(still, Image.Image) else Image.open(still)
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    except OSError as error:
        return Verdict(None, [f"unreadable: {error}"])
    if pixels[..., :3].max() < 24:
        return Verdict(None, [] if entry["outcome"] == "blank" else ["black: nothing to see"])
    for mirrored, turns in np.ndindex(2, 4):
        upright = np.rot90(pixels[:, ::-1] if mirrored else pixels, turns)
        cells = cell_means(upright)
        if (frame := barcode(cells)) is not None:
            break
    else:
        return Verdict(None, ["garbled: no intact barcode in any orientation"])

    faults = colour_faults(entry, cells)
    if mirrored or turns:
        faults.append(f"orientation: needs {'a mirror and ' * mirrored}{90 * turns} degrees anticlockwise")
    aspect = upright.shape[1] / upright.shape[0]
    if abs(aspect / entry["aspect"] - 1) > ASPECT_TOLERANCE:
        faults.append(f"aspect: {aspect:.3f}, expected {entry['aspect']:.3f}")
    bar = np.sort(cells[8, :, :3].mean(axis=-1))
    if bar[-2] - bar[0] > 0.3 * (bar[-1] - bar[0]):
        faults.append("combed: two moments are mixed in one picture")
    corner = cells[0, 14]
    if entry["alpha"] and corner[3] > 128 and np.abs(corner[:3] - HIDDEN).max() < 60:
        faults.append("alpha: transparent pixels became visible")
    first, last = entry["frames"]
    if not first <= frame <= last:
        faults.append(f"frame: {frame} is outside {first}..{last} (hidden frame or wrong stream)")
    elif time is not None and abs(time - (actual := entry["times"][frame - first])) > TIME_TOLERANCE:
        faults.append(f"time: claimed {time:.4f} s, but this frame is at {actual:.4f} s")
    return Verdict(frame, faults)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("expected", type=Path)
    parser.add_argument("name", help="the video's key in expected.json (put -- before a leading dash)")
    parser.add_argument("still", type=Path)
    parser.add_argument("--time", type=float, help="seconds from the first visible frame")
    args = parser.parse_args()
    entries = json.loads(args.expected.read_text())
    if args.name not in entries:
        parser.error(f"{args.name!r} is not in {args.expected}")
    verdict = check(entries[args.name], args.still, args.time)
    print(json.dumps(verdict._asdict()))
    return 1 if verdict.faults else 0


if __name__ == "__main__":
    sys.exit(main())
