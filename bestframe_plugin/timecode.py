"""SMPTE timecode: labels to frame counts and back, with drop frame and start offsets."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from bestframe_plugin.errors import OptionError

LABEL = re.compile(r"(\d{1,2})[:;](\d\d)[:;](\d\d)([:;.,])(\d{2,4})", re.ASCII)
_REAL_RATES = sorted(
    [
        *map(Fraction, (24, 25, 30, 48, 50, 60, 100, 120)),
        *(Fraction(base * 1000, 1001) for base in (24, 30, 48, 60, 120)),
    ]
)


def exact_rate(written: float | str) -> Fraction:
    """A rate as editors and people write it. 23.976, 23.98 and 29.97 stand for exact ratios over 1001."""
    text = str(written).strip()
    if not re.fullmatch(r"\d{1,6}(\.\d{0,20}|/[1-9]\d{0,5})?", text, re.ASCII) or not 0 < Fraction(text) <= 48000:
        raise OptionError(f"{written!r} is not a frame rate such as 25, 29.97 or 30000/1001.")
    rate = Fraction(text)
    ntsc = Fraction(round(rate * Fraction(1001, 1000)) * 1000, 1001)
    return ntsc if rate.denominator > 1 and abs(rate - ntsc) < Fraction(1, 150) and ntsc else rate


def timeline_rate(rate: Fraction) -> Fraction:
    """The nearest rate that a timeline file can state: a whole number, or one slowed by 1000/1001."""
    return rate if (rate * Fraction(1001, 1000)).denominator == 1 else Fraction(max(round(rate), 1))


def real_rate(rate: Fraction) -> Fraction:
    """The nearest rate that editors offer for a timeline. One that fits evenly comes first, as 30 does for 15."""
    even = [real for real in _REAL_RATES if (max(real, rate) / min(real, rate)).denominator == 1]
    return min(even or _REAL_RATES, key=lambda real: abs(real - rate))


@dataclass(frozen=True, slots=True)
class Timecode:
    """How one video labels its frames. `start` is the first frame's count since 00:00:00:00."""

    rate: Fraction
    drop_frame: bool = False
    start: int = 0

    @classmethod
    def starting_at(cls, label: str, rate: Fraction, label_base: int | None = None) -> Self:
        """The timecode whose first frame has this label. Drop frame exists only at multiples of 30.

        `label_base` is the label's own frames a second: cameras often count pairs of frames at 50 and 60.
        """
        marked = (match := LABEL.fullmatch(label)) is not None and match[4] != ":"
        if match and label_base:
            label = f"{label[: match.start(5)]}{int(match[5]) * cls(rate).base // label_base:02}"
        drop_frame = marked and cls(rate).base % 30 == 0
        return cls(rate, drop_frame, cls(rate, drop_frame).count(label))

    def conformed(self) -> Self:
        """As an editor counts the video: at its own rate if that is a usual one, or else at the nearest real rate."""
        rate = real_rate(self.rate)
        if timeline_rate(self.rate) == self.rate and (max(rate, self.rate) / min(rate, self.rate)).denominator == 1:
            return self
        if round(rate) == self.base:
            return type(self)(rate, self.drop_frame, self.start)
        return type(self)(rate, False, self.start * round(rate) // self.base)

    @property
    def base(self) -> int:
        """Labels in a timecode second: 30 at 29.97."""
        return max(1, round(self.rate))

    @property
    def _dropped(self) -> int:
        """Labels skipped at the start of each minute, except every tenth."""
        return self.base // 15 if self.drop_frame else 0

    @property
    def _day(self) -> int:
        return 144 * (600 * self.base - 9 * self._dropped)

    def label(self, frames: int) -> str:
        """The label `frames` after the first frame. It wraps at 24 hours."""
        count = (self.start + frames) % self._day
        tens, rest = divmod(count, 600 * self.base - 9 * self._dropped)
        minutes = max(0, rest - self._dropped) // (60 * self.base - self._dropped)
        seconds, frame = divmod(count + self._dropped * (9 * tens + minutes), self.base)
        separator = ";" if self.drop_frame else ":"
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{frame:02}"

    def count(self, label: str) -> int:
        """Frames from 00:00:00:00 to `label`. Raises OptionError where no frame has that label."""
        match = LABEL.fullmatch(label)
        if not match:
            raise OptionError(f"{label!r} is not a timecode such as 01:00:12:05.")
        hours, minutes, seconds, frame = (int(match[group]) for group in (1, 2, 3, 5))
        if hours > 23 or minutes > 59 or seconds > 59 or frame >= self.base:
            raise OptionError(f"There is no timecode {label} at {self.base} frames a second.")
        if minutes % 10 and seconds == 0 and frame < self._dropped:
            raise OptionError(f"Drop-frame timecode skips {label}: that minute starts at frame {self._dropped:02}.")
        minutes += 60 * hours
        return (60 * minutes + seconds) * self.base + frame - self._dropped * (minutes - minutes // 10)

    def frames_to(self, label: str) -> int:
        """Frames from the first frame on to `label`, past midnight if need be."""
        return (self.count(label) - self.start) % self._day
