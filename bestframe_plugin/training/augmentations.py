"""Real frames made worse, which a model must learn to rate below their originals."""

import string

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from bestframe_plugin.arrays import Floats, Pixels


def worse_copies(rgb: Pixels, subjects: Floats, random: Generator) -> list[Pixels]:
    """One for each kind of fault, and one that cuts through each of the `subjects`."""
    return [
        *(way(rgb, random) for way in (blurred, badly_lit, overexposed, doubled, captioned)),
        *(cut_off(rgb, random, at) for at in subjects),
    ]


def blurred(rgb: Pixels, random: Generator) -> Pixels:
    """Out of focus, or shaken."""
    if random.random() < 0.5:
        return np.asarray(cv2.GaussianBlur(rgb, (0, 0), random.uniform(1.0, 4.0)))
    angle, reach = random.uniform(0, np.pi), random.uniform(3, 12)
    step = np.rint(reach * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    streak = np.zeros((25, 25), np.float32)
    cv2.line(streak, (12 - step).tolist(), (12 + step).tolist(), (1.0,))
    return np.asarray(cv2.filter2D(rgb, -1, streak / streak.sum()))


def badly_lit(rgb: Pixels, random: Generator) -> Pixels:
    """Sunk toward black, washed toward white, or burnt out."""
    share = random.uniform(0.25, 0.6)
    gain, lift = ((share, 0), (share, 0), (share, 255 * (1 - share)), (1.5 / share, 20))[random.integers(4)]
    return np.asarray(cv2.convertScaleAbs(rgb, alpha=gain, beta=lift))


def overexposed(rgb: Pixels, random: Generator) -> Pixels:
    """As in a flash, which a dark picture can look better for."""
    gain, lift = random.uniform(1.1, 2.2), random.uniform(40, 100)
    return np.asarray(cv2.convertScaleAbs(rgb, alpha=gain, beta=lift))


def doubled(rgb: Pixels, random: Generator) -> Pixels:
    """In mid-dissolve with another picture, for which an enlarged and mirrored part of this one serves."""
    height, width = rgb.shape[:2]
    top, left = random.integers((height // 3, width // 3))
    other = cv2.resize(rgb[top : top + 2 * height // 3, left : left + 2 * width // 3][:, ::-1, ::-1], (width, height))
    share = random.uniform(0.3, 0.6)
    return np.asarray(cv2.addWeighted(rgb, 1 - share, other, share, 0))


def captioned(rgb: Pixels, random: Generator) -> Pixels:
    """Under a line or two of subtitle."""
    image, (height, width) = Image.fromarray(rgb), rgb.shape[:2]
    size, letters = (
        max(int(min(height, width) * random.uniform(0.045, 0.09)), 8),
        list(string.ascii_lowercase + "aeiou      "),
    )
    lines = [
        "".join(random.choice(letters, int(share * width / size)))
        for share in random.uniform(0.6, 1.6, random.integers(1, 3))
    ]
    place, font = (width / 2, height * random.uniform(0.88, 0.97)), ImageFont.load_default(size)
    ImageDraw.Draw(image).text(
        place, "\n".join(lines), "white", font, "md", align="center", stroke_width=1 + size // 16, stroke_fill="black"
    )
    return np.array(image)


def cut_off(rgb: Pixels, random: Generator, subject: Floats) -> Pixels:
    """Reframed so that the picture's edge runs through `subject`, given in shares of its width and height."""
    size = np.array(rgb.shape[1::-1])
    axis = int(random.random() < 0.3)
    keep_start = subject[axis] + random.uniform(-0.1, 0.1) > 0.5  # mostly the larger side, which needs less enlarging
    share = max(subject[axis] if keep_start else 1 - subject[axis], 0.4)
    corner = np.clip(subject - share / 2, 0, 1 - share)
    corner[axis] = 0 if keep_start else 1 - share
    window = cv2.getRectSubPix(rgb, (share * size).astype(int).tolist(), ((corner + share / 2) * size).tolist())
    return np.asarray(cv2.resize(window, size.tolist(), interpolation=cv2.INTER_CUBIC))
