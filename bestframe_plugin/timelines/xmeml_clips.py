"""One clip of Premiere's or Resolve's XML: where it lies, what it plays, and whether it hides the tracks below."""

from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from bestframe_plugin.search.uses import Use
from bestframe_plugin.timelines.base import FREEZE, RAMP, Skip

_TICKS_A_SECOND = 254016000000  # Premiere's
_NEVER_ALPHA = (".mp4", ".m4v", ".mts", ".m2ts", ".braw", ".r3d", ".jpg", ".jpeg")
_SAME_SHAPE = 0.01


class _Retime(NamedTuple):
    speed: Fraction = Fraction(1)
    reverse: bool = False
    graph: tuple[tuple[float, float], ...] = ()  # from the clip's frames as it plays to those of its source


def spans(item: Element, before: Element | None, after: Element | None) -> list[range]:
    """The stretches that its in and out may stand for, the widest first.

    An end under a transition is written as -1. Premiere's in and out then reach to the transition's far edge, and
    Resolve's only to the cut.
    """
    start, end = number(item, "start"), number(item, "end")
    starts = (start, start) if start >= 0 else _edges(before)[:2]
    ends = (end, end) if end >= 0 else _edges(after)[:0:-1]
    return list(map(range, starts, ends))


def placed_use(item: Element, file: Element, path: Path, stretches: list[range], rate: Fraction) -> tuple[int, Use]:
    """The use, and the frame of the sequence at which it starts."""
    speed, reverse, graph = _retime(item)
    first, own_rate = number(item, "in"), rate_of(item) if item.find("rate") is not None else rate
    count = number(item, "out") - first
    # Writers count in and out at the sequence's rate or the clip's, and after the change of speed or before it.
    readings = [(span, unit, scale) for span in stretches for scale in (speed, 1) for unit in (rate, own_rate)]
    span, unit, scale = min(readings, key=lambda one: abs(count * one[2] / speed * rate / one[1] - len(one[0])))
    if number(item, "start") < 0 <= number(item, "end") and unit == rate and abs(count - len(span)) == 1:
        span = range(span.stop - count, span.stop)  # the middle of an odd dissolve was rounded the other way
    head, tail = (int(item.findtext(f"subclipinfo/{end}offset", "0")) / own_rate for end in ("start", "end"))
    if reverse:  # it counts back from the last frame that the clip has
        start = (number(file, "duration") - 1) / rate_of(file) - tail - first * scale / unit
    elif item.find("pproTicksIn") is not None:
        start = head + Fraction(number(item, "pproTicksIn"), _TICKS_A_SECOND)
    elif graph:
        start = head + Fraction(np.interp(first, *np.transpose(graph)).item()) / unit
    else:
        start = head + first * scale / unit
    return span.start, Use(path, start, len(span), rate, speed=-speed if reverse else speed)


def covers(item: Element, file: Element, sequence: Element) -> bool:
    """Whether it surely is opaque and fills the frame."""
    # Premiere states the alpha and shows a clip pixel for pixel. Resolve states none, and fits a clip to the frame.
    alpha, suffix = item.findtext("alphatype"), PurePosixPath(file.findtext("pathurl", "")).suffix.lower()
    is_opaque = suffix in _NEVER_ALPHA if alpha is None else alpha == "none"
    if not is_opaque or item.findtext("compositemode", "normal") != "normal":
        return False
    try:
        scale = 1.0
        for effect in _effects(item):
            if (kind := effect.findtext("effectid")) == "timeremap":
                continue
            if kind not in ("basic", "crop", "opacity", "distort") or effect.find(".//keyframe") is not None:
                return False
            for parameter in effect.findall("parameter"):
                values = [
                    float(text) for part in parameter.findall("value") for text in part.itertext() if text.strip()
                ]
                if (name := parameter.findtext("parameterid")) == "scale":
                    scale *= values[0] / 100
                elif any(value != (100 if name == "opacity" else 0) for value in values):
                    return False
        shares = [
            number(file, f"media/video/samplecharacteristics/{side}")
            / number(sequence, f"media/video/format/samplecharacteristics/{side}")
            for side in ("width", "height")
        ]
        return scale * min(shares) / (max(shares) if alpha is None else 1) >= 1 - _SAME_SHAPE
    except (ValueError, IndexError, ZeroDivisionError):
        return False


def is_enabled(element: Element) -> bool:
    return element.findtext("enabled", "TRUE").strip().upper() != "FALSE"


def number(element: Element, name: str) -> int:
    return int(element.findtext(name, ""))


def rate_of(element: Element) -> Fraction:
    ntsc = element.findtext("rate/ntsc", "").strip().upper() == "TRUE"
    if (base := number(element, "rate/timebase")) <= 0:
        raise ValueError("A rate is above zero.")
    return Fraction(base * 1000, 1001 if ntsc else 1000)


def _edges(transition: Element | None) -> tuple[int, int, int]:
    """Its start, the cut that it lies on, and its end."""
    if transition is None:
        raise ValueError("An end of -1 needs a transition.")
    start, end = number(transition, "start"), number(transition, "end")
    side = transition.findtext("alignment", "").partition("-")[0]
    return start, {"start": start, "end": end}.get(side, (start + end) // 2), end


def _effects(item: Element) -> list[Element]:
    return [effect for part in item.findall("filter") if is_enabled(part) for effect in part.findall("effect")]


def _retime(item: Element) -> _Retime:
    for effect in (effect for effect in _effects(item) if effect.findtext("effectid") == "timeremap"):
        values = {part.findtext("parameterid"): part.findtext("value", "") for part in effect.findall("parameter")}
        keys = effect.findall("parameter[parameterid='graphdict']/keyframe")
        graph = tuple(sorted((float(key.findtext("when", "")), float(key.findtext("value", ""))) for key in keys))
        speed = Fraction(float(values.get("speed", 100))).limit_denominator(10**6) / 100
        if not speed and graph and not any(value for _, value in graph):
            break  # Resolve 19 writes this empty change of speed on clips that have none
        if values.get("variablespeed", "0") != "0":
            raise Skip(RAMP)
        if not speed:
            raise Skip(FREEZE)
        return _Retime(abs(speed), speed < 0 or values.get("reverse", "").upper() == "TRUE", graph)
    return _Retime()
