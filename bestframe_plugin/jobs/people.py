"""Finding who recurs in some videos, and settling whom a job is about."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from PIL.Image import Image

from bestframe_plugin.addresses import has_scheme, public_name
from bestframe_plugin.errors import DecodeError, NoMatchError, OptionError, SetupError, explain
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.finding import expand_folders, is_folder
from bestframe_plugin.jobs.parallel import side_by_side
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import engine_for, open_video
from bestframe_plugin.outputs import people_sheet, stills
from bestframe_plugin.outputs.ownership import Claim, shoot_claim
from bestframe_plugin.ranking.identity import Photographed
from bestframe_plugin.ranking.model_spec import ModelSpec
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.search.people import Cast, Group, PersonSeen, groups_in, read_face
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.io.origin import opened_origin
from bestframe_plugin.video.source import Video

_USUAL_SCORING = Scoring()


@dataclass(frozen=True, slots=True)
class PeopleFound:
    """`failures` says why a video could not be used, by its name."""

    people: tuple[PersonSeen, ...]
    failures: Mapping[str, str]


def find_people(
    inputs: Sequence[str],
    scoring: Scoring = _USUAL_SCORING,
    on_progress: Progress = no_progress,
    on_step: Progress = no_progress,
) -> PeopleFound:
    """Those who recur in these videos, folders and addresses. Put one's `person` into `Scoring` to rank by them.

    The same inputs give the same numbers, in any order and whatever the range, mode, taste or query.
    """
    cast, failures = _survey(inputs, scoring, on_progress, on_step)
    return PeopleFound(cast.people(), failures)


def settled(inputs: Sequence[str], scoring: Scoring, on_progress: Progress = no_progress) -> Scoring:
    """With the person of a number or a photo found among those of all the inputs. Raises OptionError.

    One video finds the person within its own survey. Several are all surveyed first.
    """
    if not isinstance(who := scoring.person, int | Photographed) or is_one_video(inputs, scoring):
        return scoring
    cast, failures = _survey(inputs, scoring := replace(scoring, memory={}), on_progress)
    try:
        person = cast.find(who)
    except OptionError:
        for name, message in failures.items():  # the likelier cause
            raise DecodeError(f"{name}: {message}") from None
        raise
    if not person.looks and not failures:
        raise NoMatchError("The person in the photo was not found in any of the videos.")
    return replace(scoring, person=person, photo=who if isinstance(who, Photographed) else None)


def is_one_video(inputs: Sequence[str], scoring: Scoring) -> bool:
    """Whether the job's own survey is all that `find_people` would see. That of candid mode finds faces otherwise."""
    return len(inputs) == 1 and not is_folder(inputs[0]) and scoring.mode == "best"


def photographed(photo: Path, scoring: Scoring) -> Photographed:
    """Raises OptionError unless the photo has one main face."""
    return read_face(photo, engine_for(_surveying(scoring)).available.faces_alone)


def sheet_claim(inputs: Sequence[str], path: Path, force: bool) -> Claim:
    """A sheet's numbers hold for its own inputs alone, so other inputs are another selection."""
    return shoot_claim(path, force, purposes.of_shoot("people", inputs, _USUAL_SCORING, path.parent, exact=True))


def save_sheet(people: Sequence[PersonSeen], path: Path, claim: Claim, lut: LutChoice = None) -> None:
    """A face whose video has gone meanwhile is left blank."""
    heads: dict[int, Image] = {}
    for name in dict.fromkeys(seen.face.video for seen in people):
        own = [seen for seen in people if seen.face.video == name]
        with suppress(DecodeError), opened_origin(name) as origin, Video(origin, lut=lut) as video:
            for number, pixels in video.stills({seen.face.frame_index for seen in own}, None):
                shown = (seen for seen in own if seen.face.frame_index == number)
                heads |= {seen.number: people_sheet.head(pixels, seen.face.box) for seen in shown}
    shown_videos = [Path(seen.face.video) for seen in people if not has_scheme(seen.face.video)]
    stills.save_images(claim.private(shown_videos), {0: path}, [(0, people_sheet.draw(people, heads))])


def _surveying(scoring: Scoring) -> Scoring:
    model = str(ModelSpec.of(scoring.model).for_default_mode)
    return replace(scoring, mode="best", model=model, query=None, person="everyone")


def _survey(
    inputs: Sequence[str], scoring: Scoring, on_progress: Progress, on_step: Progress = no_progress
) -> tuple[Cast, dict[str, str]]:
    if "-" in inputs:
        raise OptionError("These videos are read twice, so none can be standard input.")
    listed, scoring = dict(expand_folders(inputs)), _surveying(scoring)
    failures = {public_name(name): str(error) for name, error in listed.items() if error}
    names, groups, seconds = sorted(name for name, error in listed.items() if not error), list[Group](), 0.0

    def survey(name: str, report: Progress) -> tuple[list[Group], float]:
        with open_video(name, scoring, report) as scorer:
            found = groups_in(scorer.survey().baseline.survey, scorer.video, name)
            return found, float(scorer.video.duration_seconds)

    with closing(side_by_side(survey, names, on_progress, on_step=on_step)) as results:
        for name, result in zip(names, results, strict=True):
            try:
                own, length = result()
            except SetupError:
                raise
            except Exception as error:
                failures[public_name(name)] = explain(error)
            else:
                groups, seconds = groups + own, seconds + length
    return Cast(groups, seconds), failures
