"""A poster together with other outputs of the same video, as the watcher and the service's /v1/bundle make them.

An option of another job takes that job's name in front, as in `sprites-width`.
"""

from collections.abc import Mapping
from typing import Any

from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.declarations import MARKER_FORMAT, Job, MarkerJob, PosterJob, PreviewJob, SheetJob, SpriteJob
from bestframe_plugin.jobs.options import FLAG, Option
from bestframe_plugin.jobs.settings import PerPerson

_SHARED = tuple(PerPerson.OPTIONS)
# Markers come last, as `Result.marker_file` expects.
_SWITCHES: dict[type[Job], Option] = {
    PreviewJob: Option(False, "Also make a short loop of the best moments.", FLAG),
    SpriteJob: Option(False, "Also make sprites for a player's seek bar.", FLAG),
    SheetJob: Option(False, "Also make a contact sheet.", FLAG),
    MarkerJob: Option(None, f"Also write a marker file: {', '.join(MARKER_FORMAT.choices)}.", MARKER_FORMAT),
}


def _own_options(kind: type[Job]) -> dict[str, Option]:
    """By their keyword in that job. The format of markers is the value of their switch."""
    left_out = (*_SHARED, "out", "format") if kind is MarkerJob else (*_SHARED, "out")
    return {
        keyword: option._replace(
            keyword=f"{kind.COMMAND}_{keyword}",
            name=f"{kind.COMMAND}-{option.name}",
            opposite=option.opposite and f"{kind.COMMAND}-{option.opposite}",
            short="",
        )
        for keyword, option in kind.OPTIONS.items()
        if keyword not in left_out
    }


SWITCHES = {kind.COMMAND: one._replace(keyword=kind.COMMAND, name=kind.COMMAND) for kind, one in _SWITCHES.items()}
PREFIXED = {option.keyword: option for kind in _SWITCHES for option in _own_options(kind).values()}
OPTIONS = {**SWITCHES, **PREFIXED, **PosterJob.OPTIONS}


def bundle(**given: Any) -> PosterJob:
    """From the keywords of `OPTIONS`. Raises OptionError."""
    posters = PosterJob(**{keyword: value for keyword, value in given.items() if keyword in PosterJob.OPTIONS})
    others = (_other_job(kind, posters, given) for kind in _SWITCHES)
    return posters.as_a(PosterJob, also=tuple(filter(None, others)))


def _other_job(kind: type[Job], posters: PosterJob, given: Mapping[str, Any]) -> Job | None:
    switch = SWITCHES[kind.COMMAND].checked(given.get(kind.COMMAND))
    values = {keyword: getattr(posters, keyword) for keyword in _SHARED if keyword in kind.OPTIONS}
    if kind is MarkerJob:
        values["format"] = switch
    if kind is SpriteJob and posters.naming == "jellyfin":
        values["naming"] = posters.naming
    for keyword, option in _own_options(kind).items():
        if option.keyword in given:
            if not switch:
                raise OptionError(f"--{option.name} needs --{kind.COMMAND}.")
            values[keyword] = option.checked(given[option.keyword])
    return kind(**values) if switch else None
