"""Breaking a title into lines of even length, and setting it as large as a space allows."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise

from unicode_segmentation_rs import graphemes, line_break_units

from bestframe_plugin.compose.fonts import Fonts
from bestframe_plugin.compose.shaping import Line, is_right_to_left, shape

MOST_LINES = 5
_CAP_HEIGHT = 0.73  # in font sizes, as are the next four
_STUB_WIDTH = 1.4
_LEAST_GAP = 0.06  # between one line's ink and the next one's
_LONGEST_WORD = 13.0  # a longer one is broken anywhere. Thai, which has no spaces, has such
_CLAUSE_BONUS = 3.5  # breaking after a colon or a full stop, or not after a hyphen, is worth lines this uneven
_CLAUSE_END = re.compile("[:.?!|\u2013\u2014\u3001\u3002\uff01\uff1a\uff1f]\\s*$")
_LEADING_VOWEL = re.compile("[\u0e40-\u0e44\u0ec0-\u0ec4]$")
_TRAILING = re.compile("[\\s.,!?\u0e30\u0e32\u0e46\u0eb0\u0eb2]")
_WITHIN_WORD = re.compile("[\uac00-\ud7a3\u3041-\u309f]")  # Korean, and the hiragana that end a Japanese word
_KATAKANA_PAIR = re.compile("[\u30a0-\u30ff]{2}")


@dataclass(frozen=True, slots=True)
class Block:
    """A title in some number of lines. Lengths are in font sizes."""

    texts: tuple[str, ...]
    lines: tuple[Line, ...]
    baselines: tuple[float, ...]  # from its top
    right_to_left: bool

    @property
    def width(self) -> float:
        return max(line.width for line in self.lines)

    @property
    def height(self) -> float:
        return self.baselines[-1] + max(self.lines[-1].descent, 0)

    @property
    def stubs(self) -> int:
        """How many lines hold only a letter or two, such as the number of "Episode 3"."""
        return sum(line.width < _STUB_WIDTH for line in self.lines)


def blocks_of(text: str, fonts: Fonts, leading: float) -> list[Block]:
    """The best way to break it for each number of lines. A line break in the text is kept."""
    text = unicodedata.normalize("NFC", text)
    paragraphs = [re.sub("[ \t]+", " ", line).strip() for line in text.splitlines() if line.strip()]
    right_to_left = is_right_to_left(text)

    @cache
    def shaped(words: str) -> Line:
        return shape(words, fonts, right_to_left)

    units = []
    for unit in _units("\n".join(paragraphs)):
        is_too_long = shaped(unit.strip()).width > _LONGEST_WORD
        units += _letters(unit) if is_too_long else [unit]
    widths = [shaped(unit.rstrip("\n")).width for unit in units]
    blocks = []
    for breaks in _even_breaks(units, widths):
        texts = tuple("".join(units[start:end]).strip() for start, end in pairwise(breaks))
        if all(texts):
            lines = tuple(map(shaped, texts))
            blocks.append(Block(texts, lines, _baselines(lines, leading), right_to_left))
    return blocks


def _units(text: str) -> list[str]:
    """What no line break may part. Unicode's rules part Korean and Japanese words, which a headline keeps whole."""
    units: list[str] = []
    for unit in line_break_units(text):
        last = units[-1][-1] if units else " "
        if not last.isspace() and (_WITHIN_WORD.match(unit) or _KATAKANA_PAIR.match(last + unit)):
            units[-1] += unit
        else:
            units.append(unit)
    return units


def _letters(word: str) -> list[str]:
    """Each with its marks. Thai and Lao write some vowels before or after their consonant, and those stay with it."""
    letters: list[str] = []
    for letter in graphemes(word, True):
        if letters and (_LEADING_VOWEL.search(letters[-1]) or _TRAILING.match(letter)):
            letters[-1] += letter
        else:
            letters.append(letter)
    return letters


def _even_breaks(units: list[str], widths: list[float]) -> list[tuple[int, ...]]:
    """For each number of lines, where they start and end. The least sum of squared widths gives the most even."""

    lengths = [0, *accumulate(widths)]
    forced = [0, *accumulate(int(unit.endswith("\n")) for unit in units)]
    bonuses = [*map(_break_bonus, units[:-1]), 0]

    def cost(start: int, end: int) -> float:
        if forced[end - 1] > forced[start]:
            return float("inf")
        return (lengths[end] - lengths[start]) ** 2 - bonuses[end - 1]

    best: dict[int, tuple[float, tuple[int, ...]]] = {0: (0, (0,))}  # by the number of units that are set
    found = []
    for count in range(1, min(MOST_LINES, len(units)) + 1):
        best = {
            end: min((total + cost(start, end), (*ends, end)) for start, (total, ends) in best.items() if start < end)
            for end in range(count, len(units) + 1)
        }
        total, breaks = best[len(units)]
        if total < float("inf"):
            found.append(breaks)
    return found


def _break_bonus(unit: str) -> float:
    if _CLAUSE_END.search(unit):
        return _CLAUSE_BONUS**2
    return -(_CLAUSE_BONUS**2) if unit.endswith("-") else 0


def _baselines(lines: tuple[Line, ...], leading: float) -> tuple[float, ...]:
    """Evenly spaced, and further apart where marks above or below the letters would touch."""
    needed = (above.descent + below.ascent + _LEAST_GAP for above, below in pairwise(lines))
    step = max([leading, *needed])
    first = max(lines[0].ascent, _CAP_HEIGHT)
    return tuple(first + step * number for number in range(len(lines)))
