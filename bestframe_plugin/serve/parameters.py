"""The query parameters of each route, which are the options of its job."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from bestframe_plugin.addresses import is_address
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs import bundle
from bestframe_plugin.jobs.declarations import Job, MarkerJob, PosterJob, PreviewJob, SheetJob, SpriteJob
from bestframe_plugin.jobs.options import Kind, Option
from bestframe_plugin.jobs.settings import Scoring

_LONGEST_NAME = 255
_SOURCES = {
    name: Option(None, text, Kind(str), name, keyword=name)
    for name, text in {
        "name": "The upload's file name, if the video is the request's body.",
        "path": "In place of an upload: a file under --root.",
        "url": "In place of an upload: an address on a host of --allow-host.",
    }.items()
}


class JobRoute(NamedTuple):
    summary: str
    make_job: Callable[..., Job]
    options: Mapping[str, Option]
    file_types: tuple[str, ...]  # that a file can be sent as by itself. With several, Accept chooses the format

    @property
    def parameters(self) -> dict[str, Option]:
        """By name. Nothing that names a file of the server's is among them."""
        own = (option for option in self.options.values() if not option.by_operator and option.keyword != "out")
        return _SOURCES | {option.name: option for option in own}


def _route(summary: str, job: type[Job], *file_types: str) -> JobRoute:
    return JobRoute(summary, job, job.OPTIONS, file_types)


def _whole_bundle(**given: Any) -> Job:
    return bundle.bundle(**{"sprites": True, "preview": True} | given)


_IMAGE_TYPES = tuple(f"image/{name}" for name in PosterJob.OPTIONS["format"].kind.choices)
ROUTES = {
    "pick": _route("The best frames of a video, as stills.", PosterJob, *_IMAGE_TYPES),
    "markers": _route("Markers on the best frames, for a video editor.", MarkerJob, "text/plain"),
    "sprites": _route("Sprite sheets for a seek bar, and their WebVTT file.", SpriteJob, "image/jpeg"),
    "preview": _route("A short loop of the best moments.", PreviewJob, "image/webp", "image/gif", "video/mp4"),
    "sheet": _route("A contact sheet of the best frames.", SheetJob, "image/jpeg"),
    "bundle": JobRoute("A poster, sprites and a preview from one upload.", _whole_bundle, bundle.OPTIONS, ()),
}
OPERATORS = {
    keyword: option
    for keyword, option in bundle.OPTIONS.items()
    if option.by_operator or (keyword in Scoring.OPTIONS and keyword != "person")
}
"""What the service is started with. Clients may change only those that are not `by_operator`."""


def parse(command: str, query: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The values by keyword. Raises OptionError."""
    route = ROUTES[command]
    texts = dict[str, list[str]]()
    for given, text in query:
        name = "count" if given == "n" else given.replace("_", "-")
        option = route.parameters.get(name)
        if not option and name in (own.name for own in OPERATORS.values() if own.by_operator):
            raise OptionError(f"`{name}` is chosen when the service starts, with --{name}.")
        if not option:
            raise OptionError(f"{given!r} is not a parameter of {command}. Use {', '.join(route.parameters)}.")
        if name in texts and not option.kind.repeats:
            raise OptionError(f"`{name}` is given twice.")
        if not text.strip() and option.kind.json_type != "boolean":
            raise OptionError(f"`{name}` is empty. Give it a value, or leave it out.")
        if option.kind.is_file(text):
            raise OptionError(f"`{name}` is a whole number here, since it cannot name a file of the server's.")
        texts.setdefault(name, []).append(text)
    values = {route.parameters[name].keyword: route.parameters[name].from_texts(own) for name, own in texts.items()}
    if len(values.keys() & _SOURCES) > 1:
        raise OptionError("Give one of name, path and url.")
    if len(values.get("name", "")) > _LONGEST_NAME:
        raise OptionError(f"A name may have {_LONGEST_NAME} characters.")
    if "url" in values and not is_address(values["url"]):
        raise OptionError("`url` must start with http:// or https://.")
    return values


def job_of(command: str, values: Mapping[str, Any], defaults: Mapping[str, Any]) -> Job:
    """`defaults` are the operator's. Raises OptionError and SetupError."""
    route = ROUTES[command]
    given = {keyword: value for keyword, value in {**defaults, **values}.items() if keyword in route.options}
    given["faces"] = given.get("faces", True) and defaults.get("faces", True)
    return route.make_job(**given)
