"""What a job is asked to do, as plain values that can be sent to another process."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bestframe_plugin import times
from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.naming import Destination, Encoding
from bestframe_plugin.results import Mode, check_mode, check_query

if TYPE_CHECKING:
    from bestframe_plugin.features.devices import Device
    from bestframe_plugin.ranking.taste import Taste


@dataclass(frozen=True, slots=True)
class Scoring:
    ranges: tuple[str, ...] = ()
    mode: Mode = "best"
    model: str = "small"
    device: "Device" = "auto"
    faces: bool = True
    cache: bool = True
    taste: "Taste | None" = None
    query: str | None = None

    def __post_init__(self) -> None:
        times.check(self.ranges)
        check_mode(self.mode, self.faces)
        check_query(self.query)


@dataclass(frozen=True, slots=True)
class Posters:
    destination: Destination
    count: int = 1
    width: int | None = None
    near: str | None = None
    min_gap: str | None = None
    crops: tuple[tuple[str, Fraction], ...] = ()  # each shape, with its name in a file's name
    naming: str | None = None  # a media server
    budget_seconds: float | None = None
    encoding: Encoding = field(default_factory=Encoding)
    keep_date: bool = False

    def __post_init__(self) -> None:
        times.check((), self.near, self.min_gap)
        if self.naming and (self.count > 1 or self.crops or not self.destination.has_default_name):
            raise OptionError(
                "--naming chooses the names and shapes itself. Leave out -n and --crop; -o may be a folder."
            )


class Place(NamedTuple):
    """Where one output goes: beside its video, unless one of these is given."""

    folder: Path | None = None
    file: Path | None = None


@dataclass(frozen=True, slots=True)
class Marking:
    """`start`, `rate` and `drop_frame` describe the editor's timeline, and follow the video where they are None."""

    format: str = "edl"
    folder: Path | None = None  # beside the video if neither this nor `file` is given
    file: Path | None = None
    count: int | None = None
    per_shot: bool = False
    moments: tuple[str, ...] = ()
    moment_frames: tuple[int, ...] = ()
    start: str | None = None
    rate: Fraction | None = None
    drop_frame: bool | None = None

    def __post_init__(self) -> None:
        if self.format == "otio":
            from bestframe_plugin.outputs.markers.otio import require_opentimelineio

            require_opentimelineio()


@dataclass(frozen=True, slots=True)
class Job:
    scoring: Scoring
    posters: Posters | None = None
    marking: Marking | None = None
    force: bool = False
    keeps_others: bool = False  # a file of the user's under an output's name stands in for it, and is no failure
    mirrored: bool = False  # this and the next are those of `Claim`
    has_siblings: bool = True

    def __post_init__(self) -> None:
        scoring = self.scoring
        is_plain = scoring.mode == "best" and scoring.model != "large" and not scoring.query and not self.marking
        if self.posters and self.posters.budget_seconds and not is_plain:
            raise OptionError("--budget cannot cut short candid mode, the large model, --query or --markers.")
