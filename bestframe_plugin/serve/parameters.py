"""The query parameters of each route. They are the commands' options, less any that name a file of the server's."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, get_args

from bestframe_plugin.addresses import is_address
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.settings import Job, Marking, Place, Posters, Scoring, Sprites
from bestframe_plugin.outputs.editors import EDITOR_FORMATS, MARKER_FORMATS
from bestframe_plugin.outputs.naming import IMAGE_FORMATS
from bestframe_plugin.outputs.servers import SERVERS
from bestframe_plugin.results import Mode, Side

Values = dict[str, Any]
"""By keyword."""

OPERATORS = ("model", "taste", "device", "lut")
_FLAGS = dict.fromkeys(("", "1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)
_LONGEST_NAME = 255


class Parameter(NamedTuple):
    description: str
    type: Literal["string", "integer", "boolean", "array"] = "string"
    choices: tuple[str, ...] = ()


_SOURCE = {
    "name": Parameter("The upload's file name, where it is the body or the form's will not do."),
    "path": Parameter("In place of an upload: a file under --root."),
    "url": Parameter("In place of an upload: an address on a host of --allow-host."),
}
_FACES = {"no-faces": Parameter("Do without the face models.", "boolean")}
_SCORING = _FACES | {
    "range": Parameter("Only frames in this stretch, such as 10-1:30. May repeat.", "array"),
    "mode": Parameter("Candid looks at every frame for the height of an expression.", choices=get_args(Mode)),
    "query": Parameter("Only frames that show this."),
    "person": Parameter("Rank by this person alone, numbered as `bestframe people` does for this video.", "integer"),
}
_SPACING = {
    "count": Parameter("How many.", "integer"),
    "every": Parameter("One for each stretch of this length."),
    "min-gap": Parameter("The least time between two."),
}
_PICK = {
    "near": Parameter("The best frame within half a second of this time."),
    "format": Parameter("Of the pictures.", choices=tuple(dict.fromkeys(IMAGE_FORMATS.values()))),
    "crop": Parameter("Cut to each of these shapes or sizes, such as 16:9,1080x1920."),
    "width": Parameter("Scale the pictures to this width.", "integer"),
    "trim-bars": Parameter("Remove black bars.", "boolean"),
    "text-room": Parameter("Prefer a calm area there, for a title.", choices=get_args(Side)),
    "quality": Parameter("From 1 to 100.", "integer"),
    "max-bytes": Parameter("Make each picture fit this, such as 200k."),
    "keep-date": Parameter("Put the moment that was filmed into each picture's EXIF.", "boolean"),
    "budget": Parameter("The best found in this time."),
    "naming": Parameter("That media server's artwork.", choices=SERVERS),
}
_MARKERS = {
    "format": Parameter("Of the marker file.", choices=(*EDITOR_FORMATS, *MARKER_FORMATS)),
    "per-shot": Parameter("One marker for each shot.", "boolean"),
    "moment": Parameter("Also mark the best frame around this time. May repeat.", "array"),
    "start": Parameter("The timeline's first timecode."),
    "rate": Parameter("The timeline's frame rate."),
    "drop-frame": Parameter("Whether the timeline's timecode drops frames.", "boolean"),
}
_SPRITES = {
    "every": Parameter("The time that a tile stands for."),
    "width": Parameter("Of a tile.", "integer"),
    "naming": Parameter("That media server's trickplay folder.", choices=("jellyfin",)),
}
PARAMETERS: dict[str, dict[str, Parameter]] = {
    "pick": _SOURCE | _SPACING | _PICK | _SCORING,
    "markers": _SOURCE | _SPACING | _MARKERS | _SCORING,
    "sprites": _SOURCE | _SPRITES | _FACES,
}


def parse(command: str, query: Iterable[tuple[str, str]]) -> Values:
    """Raises OptionError. A repeated parameter's keyword is in the plural."""
    values: Values = {}
    for given, text in query:
        name = "count" if given == "n" else given.replace("_", "-")
        if name in OPERATORS:
            raise OptionError(f"`{name}` is chosen when the service starts, with --{name}.")
        if not (parameter := PARAMETERS[command].get(name)):
            raise OptionError(f"{given!r} is not a parameter of {command}. Use {', '.join(PARAMETERS[command])}.")
        key = name.replace("-", "_")
        if parameter.type == "array":
            values[f"{key}s"] = (*values.get(f"{key}s", ()), text)
        elif key in values:
            raise OptionError(f"`{name}` is given twice.")
        else:
            values[key] = _value(name, parameter, text)
    if len(values.keys() & _SOURCE) > 1:
        raise OptionError("Give one of name, path and url.")
    if len(values.get("name", "")) > _LONGEST_NAME:
        raise OptionError(f"A name may have {_LONGEST_NAME} characters.")
    if "url" in values and not is_address(values["url"]):
        raise OptionError("`url` must start with http:// or https://.")
    return values


def job_of(command: str, values: Mapping[str, Any], defaults: Scoring) -> Job:
    """Raises OptionError and SetupError."""
    own = {key: value for key, value in values.items() if key not in _SOURCE}
    scoring: Values = {key: own.pop(key) for key in ("ranges", "mode", "query", "person") if key in own}
    scoring["faces"] = not own.pop("no_faces", False) and defaults.faces
    if "person" in scoring and scoring.get("mode", defaults.mode) == "candid":
        raise OptionError("`person` does not go with candid mode, whose survey would number people otherwise.")
    if command == "sprites":
        plain = Scoring(device=defaults.device, faces=scoring["faces"], lut=defaults.lut)
        return Job(plain, sprites=Sprites.of(None, **own))
    if command == "markers":
        return Job(replace(defaults, **scoring), marking=Marking.of(Place(), **own))
    return Job(replace(defaults, **scoring), Posters.of(**own))


def _value(name: str, parameter: Parameter, text: str) -> str | int | bool:
    if parameter.type == "boolean":
        if text.lower() not in _FLAGS:
            raise OptionError(f"`{name}` is true or false, not {text!r}.")
        return _FLAGS[text.lower()]
    if parameter.type == "integer":
        if not re.fullmatch(r"-?[0-9]{1,9}", text.strip()):
            raise OptionError(f"`{name}` is a whole number, not {text!r}.")
        return int(text)
    if not text.strip():
        raise OptionError(f"`{name}` is empty. Give it a value, or leave it out.")
    return text.lower() if parameter.choices else text
