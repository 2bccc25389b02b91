"""Premiere's, Resolve's and Final Cut 7's XML. Markers go on each sequence, wherever a clip is the one that shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import CHUNK_BYTES
from bestframe_plugin.outputs.markers.base import Marker
from bestframe_plugin.outputs.markers.wording import is_our_wording
from bestframe_plugin.outputs.markers.xmeml import document, marker_element
from bestframe_plugin.search.uses import Marked, Use
from bestframe_plugin.timelines.base import MOST_DEPTH, TOO_DEEP, Skip, read_bytes, video_path
from bestframe_plugin.timelines.xmeml_clips import covers, is_enabled, number, placed_use, rate_of, spans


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
        self._files = {file.get("id"): file for file in self._root.iter("file") if file.findtext("pathurl")}
        self.uses: list[Use] = []
        self.skipped: list[str] = []
        self._places: list[tuple[Element, int]] = []  # each use's sequence and start
        for sequence in self._root.iter("sequence"):
            above: list[range] = []
            for track in reversed(sequence.findall("media/video/track")):
                above += list(self._read_track(track, sequence, above))

    def with_markers(self, answers: Sequence[Marked]) -> str:
        placed = list(zip(self._places, self.uses, answers, strict=True))
        for sequence in dict.fromkeys(sequence for sequence, _ in self._places):
            own = [(start, use, answer) for (where, start), use, answer in placed if where is sequence]
            unknown = [range(start, start + use.length) for start, use, answer in own if answer.failed]
            for old in sequence.findall("marker"):
                ours = is_our_wording(old.findtext("name", ""), old.findtext("comment", ""))
                if ours and not any(_frame(old) in stretch for stretch in unknown):
                    sequence.remove(old)
            taken = {_frame(old) for old in sequence.findall("marker")}
            new = {start + one.on_timeline.start: one for start, _, answer in own for one in answer.placed}
            for position in sorted(set(new) - taken):
                pick, _, span = new[position]
                sequence.append(marker_element(Marker(pick), position, len(span)))
        return document(self._root)

    def _read_track(self, track: Element, sequence: Element, above: Sequence[range]) -> Iterator[range]:
        """Notes the track's uses, and gives the stretches in which it covers the tracks below."""
        items = [item for item in track if item.tag in ("clipitem", "generatoritem", "transitionitem")]
        transitions = [None, *(item if item.tag == "transitionitem" else None for item in items), None]
        for item, before, after in zip(items, transitions, transitions[2:], strict=False):
            if item.tag != "clipitem":
                continue
            try:
                if not (is_enabled(item) and is_enabled(track)):
                    raise Skip("It is disabled.")
                file = self._files.get(next((file.get("id") for file in item.findall("file")), ""))
                if file is None:
                    raise Skip("It has no video file.")
                stretches = spans(item, before, after)
                if covers(item, file, sequence):
                    yield stretches[0]
                path = video_path(file.findtext("pathurl", ""), self._folder)
                start, use = placed_use(item, file, path, stretches, rate_of(sequence))
                mixed = [range(number(one, "start"), number(one, "end")) for one in (before, after) if one is not None]
                hidden = [(other.start - start, other.stop - start) for other in (*above, *mixed)]
                self.uses.append(replace(use, hidden=tuple((a, b) for a, b in hidden if a < use.length and b > 0)))
                self._places.append((sequence, start))
            except Skip as reason:
                self.skipped.append(f"{item.findtext('name')}: {reason}")
            except (ValueError, ArithmeticError):
                self.skipped.append(f"{item.findtext('name')}: Its times or its rate cannot be read.")


def _frame(marker: Element) -> int:
    return int(text) if (text := marker.findtext("in", "").strip()).isdecimal() else -1
