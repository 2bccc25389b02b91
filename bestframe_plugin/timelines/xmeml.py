"""Premiere's and Final Cut 7's XML. Markers go on each sequence, wherever a clip is the one that shows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import CHUNK_BYTES
from bestframe_plugin.outputs.markers.base import Marker
from bestframe_plugin.outputs.markers.xmeml import document, marker_element
from bestframe_plugin.search.uses import Marked, Use
from bestframe_plugin.timelines.base import MOST_DEPTH, TOO_DEEP, Skip, media_path, read_bytes

_TICKS_A_SECOND = 254016000000  # Premiere's
_OUR_TEXT = re.compile(r"Best frame \d+\nScore \d\.\d\d(: [a-z ,]+)?")


class _ShallowTree(TreeBuilder):
    """Refuses a tree that is too deep to be written out again."""

    _depth = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise DecodeError(TOO_DEEP)
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)


class XmemlTimeline:
    def __init__(self, path: Path) -> None:
        content, parser = read_bytes(path), XMLParser(target=_ShallowTree(insert_comments=True, insert_pis=True))
        try:
            for start in range(0, len(content), CHUNK_BYTES):  # a refusal takes effect only at the end of a piece
                parser.feed(content[start : start + CHUNK_BYTES])
            self._root: Element = parser.close()
        except (ParseError, ValueError, LookupError) as error:
            raise DecodeError(f"The timeline is not well-formed XML: {error}.") from error
        if self._root.tag != "xmeml":
            raise DecodeError("This XML is not a Premiere timeline. Export one as Final Cut Pro XML, or as OTIO.")
        self._folder = path.parent
        self._addresses = {file.get("id"): url for file in self._root.iter("file") if (url := file.findtext("pathurl"))}
        self.uses: list[Use] = []
        self.skipped: list[str] = []
        self._places: list[tuple[Element, int]] = []  # each use's sequence and start
        for sequence in self._root.iter("sequence"):
            above: list[tuple[int, int]] = []
            for track in reversed(sequence.findall("media/video/track")):
                above += list(self._read_track(track, sequence, above))

    def with_markers(self, answers: Sequence[Marked]) -> str:
        placed = list(zip(self._places, self.uses, answers, strict=True))
        for sequence in dict.fromkeys(sequence for sequence, _ in self._places):
            own = [(start, use, answer) for (where, start), use, answer in placed if where is sequence]
            unknown = [range(start, start + use.length) for start, use, answer in own if answer.failed]
            for old in sequence.findall("marker"):
                ours = _OUR_TEXT.fullmatch(f"{old.findtext('name')}\n{old.findtext('comment')}")
                if ours and not any(_frame(old) in stretch for stretch in unknown):
                    sequence.remove(old)
            taken = {_frame(old) for old in sequence.findall("marker")}
            new = {start + offset: pick for start, _, answer in own for pick, _, offset in answer.placed}
            sequence.extend([marker_element(Marker(new[position]), position) for position in sorted(set(new) - taken)])
        return document(self._root)

    def _read_track(
        self, track: Element, sequence: Element, above: Sequence[tuple[int, int]]
    ) -> Iterator[tuple[int, int]]:
        """Notes the track's uses, and gives the stretches in which it covers the tracks below."""
        items = [item for item in track if item.tag in ("clipitem", "transitionitem")]
        for row, item in enumerate(items):
            if item.tag != "clipitem":
                continue
            try:
                if not (_enabled(item) and _enabled(track)):
                    raise Skip("It is disabled.")
                # A clip that a transition overlaps has -1 for that end, and reaches to the transition's far edge.
                start, end = _number(item, "start"), _number(item, "end")
                start = _number(items[row - 1], "start") if start < 0 else start
                end = _number(items[row + 1], "end") if end < 0 else end
                address = self._addresses.get(next((file.get("id") for file in item.findall("file")), ""))
                if item.find("sequence") is not None or (address and _is_opaque(item)):
                    yield start, end
                if not address:
                    raise Skip("It has no video file.")
                beside = [other for other in items[max(row - 1, 0) : row + 2] if other.tag == "transitionitem"]
                hidden = [*above, *((_number(other, "start"), _number(other, "end")) for other in beside)]
                use = _use(item, media_path(address, self._folder), end - start, _rate(sequence))
                inside = tuple((a - start, b - start) for a, b in hidden if a < end and b > start)
                self.uses.append(replace(use, hidden=inside))
                self._places.append((sequence, start))
            except Skip as reason:
                self.skipped.append(f"{item.findtext('name')}: {reason}")
            except (ValueError, IndexError, ZeroDivisionError):
                self.skipped.append(f"{item.findtext('name')}: Its times or its rate cannot be read.")


def _use(item: Element, path: Path, length: int, rate: Fraction) -> Use:
    for effect in item.findall("filter/effect[effectid='timeremap']"):
        values = {part.findtext("parameterid"): part.findtext("value") or "" for part in effect.findall("parameter")}
        ramps = values.get("variablespeed", "0") != "0"
        if float(values.get("speed", 100)) != 100 or values.get("reverse", "").upper() == "TRUE" or ramps:
            raise Skip("Its speed is changed.")
    if item.find("pproTicksIn") is not None:
        return Use(path, Fraction(_number(item, "pproTicksIn"), _TICKS_A_SECOND), length, rate)
    # At mixed rates, some writers count in and out at the sequence's rate and others at the clip's.
    own_rate = _number(item, "out") - _number(item, "in") != length and item.find("rate") is not None
    return Use(path, _number(item, "in") / (_rate(item) if own_rate else rate), length, rate)


def _is_opaque(item: Element) -> bool:
    return item.findtext("alphatype", "none") == "none"


def _enabled(element: Element) -> bool:
    return element.findtext("enabled", "TRUE").strip().upper() != "FALSE"


def _number(element: Element, name: str) -> int:
    return int(element.findtext(name, ""))


def _frame(marker: Element) -> int:
    return int(text) if (text := marker.findtext("in", "").strip()).isdecimal() else -1


def _rate(element: Element) -> Fraction:
    ntsc = element.findtext("rate/ntsc", "").strip().upper() == "TRUE"
    if (base := _number(element, "rate/timebase")) <= 0:
        raise ValueError("A rate is above zero.")
    return Fraction(base * 1000, 1001 if ntsc else 1000)
