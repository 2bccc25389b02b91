"""What a marker says, and knowing those words again where a format has no room for a tag."""

import re
from typing import get_args

from bestframe_plugin.results import MomentKind, Pick

_LONGER_NAMES = {"extension": "Full extension", "hold": "Held pose"}
# These say how a frame stands to its video, and nothing of what an editor will see there.
_UNSAID_REASONS = ("typical of the video", "what the video is about")

_SCORE, _REASONS, _SECONDS = r"Score \d\.\d\d", r"(: [a-z ,]+)?", r"\d+\.\d\d s"
_PLAIN_TEXT = re.compile(rf"Best frame \d+\n{_SCORE}{_REASONS}")
_MOMENT_NOTE = re.compile(
    rf"{_SCORE}, rank \d+{_REASONS}\. The (?P<name>[a-z ]+) runs from {_SECONDS} before this frame to {_SECONDS} after"
)


def moment_name(kind: MomentKind) -> str:
    return _LONGER_NAMES.get(kind, kind.capitalize())


def name_of(pick: Pick) -> str:
    return moment_name(pick.moment.kind) if pick.moment else f"Best frame {pick.rank}"


def note_of(pick: Pick) -> str:
    """Its times are the footage's own, so they hold on a timeline of any rate and after any trim."""
    told = ", ".join(reason for reason in pick.reasons if reason not in _UNSAID_REASONS)
    reasons = f": {told}" if told else ""
    if not pick.moment:
        return f"Score {pick.score:.2f}{reasons}"
    before = float(pick.time_seconds - pick.moment.start_seconds)
    after = float(pick.moment.end_seconds - pick.time_seconds)
    name = moment_name(pick.moment.kind).lower()
    extent = f"The {name} runs from {before:.2f} s before this frame to {after:.2f} s after"
    return f"Score {pick.score:.2f}, rank {pick.rank}{reasons}. {extent}"


def is_our_wording(name: str, note: str) -> bool:
    """A moment's note repeats its name, so a marker that the user renamed from Jump to Throw is the user's."""
    if found := _MOMENT_NOTE.fullmatch(note):
        return name == found["name"].capitalize() and name in map(moment_name, get_args(MomentKind))
    return bool(_PLAIN_TEXT.fullmatch(f"{name}\n{note}"))
