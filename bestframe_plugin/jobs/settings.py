"""The options that say how a video is read and scored. Every job has them."""

import operator
import os
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.options import FLAG, Kind, Options, Read, choice, file, number_or_text, option

if TYPE_CHECKING:
    from collections.abc import Sequence

    from bestframe_plugin.features.cache import Row
    from bestframe_plugin.features.devices import Device
    from bestframe_plugin.ranking.identity import Someone, Who
    from bestframe_plugin.ranking.model_spec import ModelChoice, ModelSpec
    from bestframe_plugin.ranking.taste import Taste
    from bestframe_plugin.results import Mode
    from bestframe_plugin.search.people import PersonSeen
    from bestframe_plugin.times import Range, Ranges
    from bestframe_plugin.video.colours.lut import LutChoice, LutInput

    PersonChoice = PersonSeen | Someone | str | os.PathLike[str]
    """One of `find_people`'s, the number that it gives for the same videos, or the path of a photo."""

PathInput = str | os.PathLike[str]


def _read_ranges(ranges: "Ranges") -> tuple["Range", ...]:
    from bestframe_plugin import times

    times.check(spans := times.as_list(ranges))
    return tuple(spans)


def _read_model(model: "ModelChoice") -> "ModelSpec":
    from bestframe_plugin.ranking.model_spec import ModelSpec

    return ModelSpec.of(model)


def _is_model_folder(text: str) -> bool:
    from bestframe_plugin.ranking.model_spec import is_shipped_name

    return not is_shipped_name(text)


def _read_taste(taste: "PathInput | Taste") -> "Taste":
    from bestframe_plugin.ranking.taste import Taste

    return taste if isinstance(taste, Taste) else Taste.load(taste)


def _read_lut(lut: Any) -> "LutChoice":
    from bestframe_plugin.video.colours.lut import Lut, load_lut

    return lut if isinstance(lut, Lut) else load_lut(lut)


def _read_people(given: Any) -> Any:
    """One person, or several who must be in the picture together. A photo is not read yet."""
    from bestframe_plugin.ranking.identity import Person, Photographed
    from bestframe_plugin.search.people import PersonSeen

    people = []
    for who in given if isinstance(given, list | tuple) else [given]:
        if isinstance(who, PersonSeen):
            who = who.person
        elif not isinstance(who, Person | Photographed | str | os.PathLike) and (who := operator.index(who)) < 1:
            raise OptionError(f"There is no person {who}: `bestframe people` numbers them from 1.")
        people.append(who)
    people = list(dict.fromkeys(people))
    return tuple(people) if len(people) > 1 else next(iter(people), None)


def _is_photo(text: str) -> bool:
    return isinstance(number_or_text(text), str)


_RANGES = Kind(_read_ranges, "FROM-TO", lambda text: _read_ranges([text])[0], repeats=True)
_MODEL = file(_read_model, "small|large|FOLDER", _is_model_folder)
_TASTE = file(_read_taste, "NAME", lambda text: text.endswith(".json"))
_LUT = file(_read_lut, "FILE.cube|none", lambda text: text.lower() != "none")
_PEOPLE = Kind(_read_people, "N|PHOTO", number_or_text, "integer", repeats=True, is_file=_is_photo)
# The first alias checks the GPU's code without a GPU. The second is what `auto` becomes for a long job.
_DEVICE = choice("auto", "cpu", "cuda", "mps", aliases={name: name for name in ("torch-cpu", "gpu-or-cpu")})


class Reading(Options):
    lut: Read["LutInput | LutChoice", "LutChoice"] = option(
        None, "Convert log footage with this LUT. With none, it stays as it was recorded.", _LUT, by_operator=True
    )
    device: "Device" = option("auto", "Run the analysis on the processor or on a GPU.", _DEVICE, by_operator=True)
    faces: bool = option(True, "Do not look for faces. Frames may then show a blink.", FLAG, name="no-faces")
    cache: bool = option(True, "Do not use or keep cached results.", FLAG, name="no-cache", by_operator=True)

    @property
    def scoring(self) -> "Scoring":
        return self.as_a(Scoring)


class Scoring(Reading):
    ranges: Read["Ranges", "tuple[Range, ...]"] = option(
        (), "Use only this part of the video, such as 10-1:30, 10- or -1:30.", _RANGES, name="range"
    )
    mode: "Mode" = option(
        "best",
        "Candid mode looks at every frame for the height of a smile or other expression.",
        choice("best", "candid"),
    )
    person: Read["PersonChoice | Sequence[PersonChoice] | None", "Someone | tuple[Someone, ...] | None"] = option(
        None,
        "Only frames with this person: a number from `bestframe people`, or a photo. Several must all show.",
        _PEOPLE,
    )
    query: str | None = option(
        None, "Only frames that show this, such as 'a dog'. Needs the `large` extra.", Kind(str, "TEXT")
    )
    model: Read["ModelChoice", "ModelSpec"] = option(
        "small", "The model that rates frames. A folder comes from `bestframe train`.", _MODEL, by_operator=True
    )
    taste: Read["PathInput | Taste | None", "Taste | None"] = option(
        None, "Follow a taste that `bestframe learn` has saved.", _TASTE, by_operator=True
    )
    # These are not options.
    for_everyone: bool = False  # faces are identified, and nobody is singled out yet
    asked_for: "Who | None" = None  # `person` before it was looked for, which stays the same as videos are added
    cast: "tuple[PersonSeen, ...] | None" = None  # of all the job's videos, where it is for everyone
    # For a job that opens its videos twice: by name and version, the features that the cache does not keep.
    memory: "dict[tuple[str, str | None], list[Row]] | None" = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        from bestframe_plugin.results import check_mode, check_person, check_query

        super().__post_init__()
        check_mode(self.mode, self.faces)
        check_query(self.query)
        check_person(self.who, self.faces)
        self.model.check_mode(self.mode)
        if isinstance(self.person, tuple):
            self._set("person", tuple(map(self._face_in, self.person)))
        else:
            self._set("person", self._face_in(self.person))

    @property
    def who(self) -> "Who | None":
        """Whom the search is about."""
        return "everyone" if self.for_everyone else self.person

    @property
    def uses_siglip(self) -> bool:
        return self.model.uses_siglip or bool(self.query)

    def for_survey(self) -> "Scoring":
        """For finding who recurs, which gives the same numbers whatever the mode and the query."""
        model = self.model.for_default_mode
        return self.as_a(Scoring, mode="best", model=model, query=None, person=None, for_everyone=True)

    def _face_in(self, who: Any) -> Any:
        """Of a photo's path. Anything else is left as it is."""
        if not isinstance(who, str | os.PathLike):
            return who
        from bestframe_plugin.search.engine import load_engine
        from bestframe_plugin.search.people import read_face

        engine = load_engine(self.device, model=self.model.for_default_mode)
        return read_face(Path(who), engine.available.faces_alone)


class PerPerson(Scoring):
    per_person: bool = option(False, "Do this for each person that `bestframe people` finds.", FLAG)

    def __post_init__(self) -> None:
        self._set("for_everyone", bool(self.per_person))
        super().__post_init__()
        self.refuse_with("per_person", "person")
