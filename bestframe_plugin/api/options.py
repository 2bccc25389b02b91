"""The keywords that the public functions share."""

import operator
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypedDict

from bestframe_plugin import times
from bestframe_plugin.addresses import is_place_for_outputs
from bestframe_plugin.buckets.paths import ObjectPath
from bestframe_plugin.errors import OptionError
from bestframe_plugin.features.devices import Device
from bestframe_plugin.jobs.people import photographed
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.ranking.identity import Person, Who
from bestframe_plugin.ranking.model_spec import ModelChoice, ModelSpec
from bestframe_plugin.ranking.taste import Taste
from bestframe_plugin.results import Mode, Progress, Side, no_progress
from bestframe_plugin.search.people import PersonSeen
from bestframe_plugin.times import Ranges, Time
from bestframe_plugin.video.colours.lut import LutInput, load_lut

PathInput = str | os.PathLike[str]
PersonChoice = PersonSeen | Person | int | PathInput
"""One of `find_people`'s, the number that it gives for the same videos, or the path of a photo."""
ImageFormat = Literal["jpeg", "png", "webp", "avif"]


class ScoringOptions(TypedDict, total=False):
    ranges: Ranges
    mode: Mode
    model: ModelChoice
    taste: PathInput | Taste | None
    query: str | None
    person: PersonChoice | None
    lut: LutInput
    device: Device
    faces: bool
    cache: bool
    on_progress: Progress


class PictureOptions(ScoringOptions, total=False):
    crop: str | Sequence[str] | None
    width: int | None
    trim_bars: bool
    text_room: Side | None
    format: ImageFormat | None
    quality: int | None
    max_bytes: int | str | None
    keep_date: bool
    budget: Time | None
    min_gap_seconds: Time | None


class PosterOptions(PictureOptions, total=False):
    near: Time | None
    every: Time | None
    naming: str | None


def scoring_of(
    *,
    ranges: Ranges = (),
    mode: Mode = "best",
    model: ModelChoice = "small",
    taste: PathInput | Taste | None = None,
    query: str | None = None,
    person: PersonChoice | None = None,
    lut: LutInput = None,
    device: Device = "auto",
    faces: bool = True,
    cache: bool = True,
    on_progress: Progress = no_progress,
) -> tuple[Scoring, Progress]:
    name = str(ModelSpec.of(model))
    scoring = Scoring(tuple(times.as_list(ranges)), mode, name, device, faces, cache, load_taste(taste), query)
    return replace(scoring, person=_who(person, scoring), lut=load_lut(lut)), on_progress


def split_poster_options(options: PosterOptions | PictureOptions) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for `Posters.of`, and the rest."""
    own = PosterOptions.__optional_keys__ - ScoringOptions.__optional_keys__
    posters = {key.removesuffix("_seconds"): value for key, value in options.items() if key in own}
    return posters, {key: value for key, value in options.items() if key not in own}


def load_taste(taste: PathInput | Taste | None) -> Taste | None:
    return taste if taste is None or isinstance(taste, Taste) else Taste.load(taste)


def output_text(out: PathInput | ObjectPath | None) -> str | None:
    text = None if out is None else str(out) if isinstance(out, ObjectPath) else os.fspath(out)
    if text and not is_place_for_outputs(text):
        raise OptionError("Outputs are written to files or to s3://BUCKET/KEY, not to an address.")
    return text


def input_names(videos: PathInput | Iterable[PathInput]) -> list[str]:
    return [os.fspath(name) for name in ([videos] if isinstance(videos, str | os.PathLike) else videos)]


def _who(person: PersonChoice | None, scoring: Scoring) -> Who | None:
    if isinstance(person, str | os.PathLike):
        return photographed(Path(person), scoring)
    if isinstance(person, PersonSeen):
        return person.person
    return person if person is None or isinstance(person, Person) else operator.index(person)
