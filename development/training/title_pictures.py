"""Pictures with a known answer: drawn titles and logos, and things that only resemble titles."""

import io
import string

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.training.augmentations import badly_lit, blurred

_SIZES = ((640, 360), (640, 360), (640, 480), (360, 640), (320, 240), (640, 272), (512, 512))
_STROKE_FONTS = (
    cv2.FONT_HERSHEY_SIMPLEX,
    cv2.FONT_HERSHEY_COMPLEX,
    cv2.FONT_HERSHEY_TRIPLEX | cv2.FONT_ITALIC,
    cv2.FONT_HERSHEY_SCRIPT_COMPLEX,
)


def title(random: Generator) -> Pixels:
    """Lettering, sometimes with a flat logo, on a plain background."""
    picture = _backdrop(_SIZES[random.integers(len(_SIZES))], random)
    if random.random() < 0.2:
        _draw_logo(picture, random)
    if random.random() < 0.98:
        picture = _with_text(picture, random, lines=int(random.choice([1, 1, 1, 2, 2, 3, 5, 9])))
    if random.random() < 0.15:  # caught while it animates
        echo = (
            np.roll(picture, random.integers(-15, 16, 2), (0, 1)) if random.random() < 0.5 else blurred(picture, random)
        )
        picture = (picture + (echo.astype(np.float32) - picture) * random.uniform(0.3, 1, 3)).astype(np.uint8)
    if random.random() < 0.15:
        picture = np.asarray(cv2.convertScaleAbs(picture, alpha=random.uniform(0.2, 0.8)))
    return _worn(_boxed(picture, random) if random.random() < 0.12 else picture, random)


def logo(random: Generator) -> Pixels:
    """Flat shapes, rings and strokes on a plain background, as while a channel's logo draws itself."""
    size = _SIZES[random.integers(len(_SIZES))]
    picture = _backdrop(size, random) * np.uint8(random.random() < 0.5)
    inks = [_ink(picture, random) for _ in range(random.integers(1, 4))]
    reach = min(size) * random.uniform(0.08, 0.35)
    for _ in range(random.integers(1, 9)):
        ink = inks[random.integers(len(inks))]
        centre = np.array(size) / 2 + random.normal(0, reach / 3, 2)
        thickness = int(random.choice([cv2.FILLED, 1 + reach * random.uniform(0.02, 0.2)]))
        if random.random() < 0.5:
            axes = (reach * random.uniform(0.2, 1) * np.array([1, random.choice([1, 0.6])])).astype(int).tolist()
            turn, arc = random.uniform(0, 360), random.choice([360, random.uniform(60, 300)])
            cv2.ellipse(picture, centre.astype(int).tolist(), axes, turn, 0, arc, ink, thickness, cv2.LINE_AA)
        else:
            corners = centre + random.uniform(-reach, reach, (random.integers(3, 7), 2))
            cv2.drawContours(picture, [corners.astype(np.int32)], 0, ink, thickness, cv2.LINE_AA)
    if random.random() < 0.4:
        picture = _with_text(picture, random, lines=1, most_height=0.12)
    return _worn(picture, random)


def title_lookalike(rgb: Pixels, random: Generator) -> Pixels:
    """A real picture under a caption, between bars, dimmed, blurred or cut out; or flat-coloured artwork."""
    height, width = rgb.shape[:2]
    match int(random.integers(9)):
        case 0:
            rgb = _with_text(rgb.copy(), random, lines=1, most_height=0.08)
        case 1:
            rgb = _boxed(rgb, random)
        case 2:
            rgb = badly_lit(rgb, random)
        case 3:
            rgb = blurred(rgb, random)
        case 4 | 5:
            mask = np.zeros((height, width), np.uint8)
            axes = (random.uniform(0.1, 0.5, 2) * min(height, width)).astype(int).tolist()
            cv2.ellipse(mask, (width // 2, height // 2), axes, random.uniform(0, 180), 0, 360, (255,), -1)
            scale = random.choice([1, random.uniform(0.3, 1)])  # down to an aeroplane in an empty sky
            place = np.column_stack([np.eye(2) * scale, random.random(2) * (1 - scale) * (width, height)])
            subject = cv2.warpAffine(np.dstack([rgb, mask]), place, (width, height))
            rgb = np.where(subject[..., 3:] > 250, subject[..., :3], _backdrop((width, height), random))
        case 6:
            rgb = _in_the_sky(rgb, random)
        case _:
            columns, rows = random.integers(5, 20, 2)
            colours = np.vstack([random.integers(0, 256, (8, 3)), [[0] * 3, [255] * 3, [128] * 3]]).astype(np.uint8)
            cells = colours[random.choice(11, (rows, columns), p=random.dirichlet(np.ones(11)))]
            for _ in range(random.integers(8)):
                top, left = random.integers((rows, columns))
                cells[top : top + random.integers(1, 4), left : left + random.integers(2, columns)] = cells[0, 0]
            rgb = np.asarray(cv2.resize(cells, (width, height), interpolation=cv2.INTER_NEAREST))
    return _worn(rgb, random)


def _in_the_sky(rgb: Pixels, random: Generator) -> Pixels:
    """A small winged shape cut from the picture, alone on blue or grey."""
    height, width = rgb.shape[:2]
    corners = random.integers(3, 6)
    reach = (
        np.tile((1, 0.25), corners)
        * random.uniform(0.4, 1, 2 * corners)
        * random.uniform(0.08, 0.4)
        * min(height, width)
    )
    outline = reach * np.exp(1j * (np.linspace(0, 2 * np.pi, 2 * corners, endpoint=False) + random.uniform(0, 2)))
    outline = np.column_stack([outline.real, outline.imag * random.uniform(0.3, 1)]) + random.uniform(0.3, 0.7, 2) * (
        width,
        height,
    )
    mask = np.zeros((height, width), np.uint8)
    cv2.fillPoly(mask, [outline.astype(np.int32)], (255,))
    sky = random.uniform(120, 225) + random.uniform(0, 1) * np.array([-60, -15, 30])
    sky = sky + np.linspace(-1, 1, height)[:, None, None] * random.uniform(0, 25)
    return np.asarray(np.where(mask[..., None] > 0, (rgb + rgb.mean(2, keepdims=True)) / 2, sky).clip(0, 255), np.uint8)


def _colour(random: Generator) -> Floats:
    choices = (np.zeros(3), np.full(3, 255), np.full(3, random.integers(256)), *random.integers(0, 256, (2, 3)))
    return np.asarray(choices[random.integers(len(choices))], np.float32)


def _backdrop(size: tuple[int, int], random: Generator) -> Pixels:
    """One colour, a straight gradient, or a glow."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in size))
    ramp = 0.5 + x * random.uniform(-1, 1) + y * random.uniform(-1, 1)
    mix = (0 * x, 0 * x, 0 * x, ramp, (x**2 + y**2) / 2)[random.integers(5)].clip(0, 1)[..., None]
    return np.asarray(_colour(random) * (1 - mix) + _colour(random) * mix, np.uint8)


def _ink(picture: Pixels, random: Generator) -> tuple[int, ...]:
    """A colour that can be read against the picture."""
    while abs((ink := _colour(random)).mean() - picture.mean()) < 45:
        continue
    return tuple(int(level) for level in ink)


def _draw_logo(picture: Pixels, random: Generator) -> None:
    height, width = picture.shape[:2]
    radius = int(min(height, width) * random.uniform(0.04, 0.18))
    centre = np.array([width * random.choice([0.2, 0.5, 0.5]), height * random.choice([0.3, 0.5])])
    angles = np.linspace(0, 2 * np.pi, random.choice([3, 4, 6, 40]), endpoint=False) + random.uniform(0, 2)
    outline = centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])
    cv2.fillPoly(picture, [outline.astype(np.int32)], _ink(picture, random), cv2.LINE_AA)


def _with_text(picture: Pixels, random: Generator, lines: int, most_height: float = 0.3) -> Pixels:
    height, width = picture.shape[:2]
    size = max(7, int(min(height, width) * np.exp(random.uniform(np.log(0.035), np.log(most_height / lines**0.6)))))
    alphabet = list(
        (string.ascii_uppercase, string.ascii_lowercase + "aeiou", string.digits)[random.choice(3, p=(0.4, 0.5, 0.1))]
    )
    ink, box = _ink(picture, random), tuple(int(level) for level in _colour(random))
    boxed, centred, stroked = random.random(3) < (0.15, 0.7, 0.35)
    font, weight = _STROKE_FONTS[random.integers(len(_STROKE_FONTS))], int(size * random.uniform(0, 0.06))
    top = height * random.choice([0.5, 0.5, random.uniform(0.15, 0.9)]) - 0.65 * size * lines
    for line in range(lines):
        letters = random.choice(alphabet, random.integers(1, max(3, int(1.7 * width / size))))
        text = "".join(letter + " " * (random.random() < 0.18) for letter in letters[:40]).capitalize()
        text = text.upper() if alphabet[0] == "A" else text
        x, y = int((width - 0.55 * size * len(text)) / 2 if centred else width / 10), int(top + 1.3 * size * line)
        if boxed:
            cv2.rectangle(picture, (x - 8, y - 4), (x + int(0.6 * size * len(text)) + 8, y + int(1.3 * size)), box, -1)
        if stroked:
            cv2.putText(picture, text, (x, y + size), font, size / 32, ink, 1 + 2 * weight, cv2.LINE_AA)
        else:
            image = Image.fromarray(picture)
            outline = ink if random.random() < 0.8 else (0, 0, 0)
            face = ImageFont.load_default(size)
            ImageDraw.Draw(image).text((x, y), text, ink, face, stroke_width=weight, stroke_fill=outline)
            picture = np.array(image)
    return picture


def _boxed(rgb: Pixels, random: Generator) -> Pixels:
    """Between black bars, as an upright phone video is in a wide frame."""
    height, width = rgb.shape[:2]
    share, canvas = random.uniform(0.3, 0.8), np.zeros_like(rgb)
    across, down = (int(width * (1 - share) / 2), 0) if random.random() < 0.5 else (0, int(height * (1 - share) / 2))
    window = np.s_[down : height - down, across : width - across]
    canvas[window] = rgb[window]
    return canvas


def _worn(rgb: Pixels, random: Generator) -> Pixels:
    """With some of the softness, grain and compression of real video."""
    if random.random() < 0.3:
        rgb = np.asarray(cv2.GaussianBlur(rgb, (0, 0), random.uniform(0.5, 1.5)))
    if random.random() < 0.3:
        grain = random.standard_normal((*rgb.shape[:2], random.choice([1, 3])), np.float32) * random.uniform(1, 12)
        rgb = (rgb + grain).clip(0, 255).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, "JPEG", quality=int(random.integers(30, 96)))
    return np.asarray(Image.open(buffer))
