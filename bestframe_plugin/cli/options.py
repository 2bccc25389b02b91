"""Options that several commands share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bestframe_plugin.addresses import has_scheme, is_in_bucket, is_place_for_outputs
from bestframe_plugin.buckets.paths import folder_of
from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.editors import EDITOR_FORMATS, MARKER_FORMATS

if TYPE_CHECKING:
    from bestframe_plugin.video.colours.lut import LutChoice

Command = Callable[..., Any]
_Decorator = Callable[[Command], Command]


def _local(text: str) -> str:
    if has_scheme(text):  # as a path, it would make a folder whose name holds the password
        raise click.BadParameter("This must lead to a file or folder, not to an address.")
    return text


class _LocalPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(_local(str(value)), param, ctx)


def _local_or_bucket(text: str) -> str:
    if not is_place_for_outputs(text):
        raise click.BadParameter("This must lead to a file, a folder or s3://BUCKET/KEY, not to an address.")
    return text


class FolderOrPrefix(click.Path):
    def __init__(self, exists: bool = False) -> None:
        super().__init__(exists, file_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = _local_or_bucket(str(value))
        return folder_of(text) if is_in_bucket(text) else super().convert(text, param, ctx)


FILE = _LocalPath(dir_okay=False, path_type=Path)
FOLDER = _LocalPath(file_okay=False, path_type=Path)
WIDTH = click.IntRange(1, 16384)
MARKER_COUNT = click.IntRange(1, 999)


class _MarkerFormat(click.Choice[str]):
    """An editor's name stands for its format."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return EDITOR_FORMATS.get(name := super().convert(value, param, ctx), name)


MARKER_FORMAT = _MarkerFormat([*EDITOR_FORMATS, *MARKER_FORMATS], case_sensitive=False)


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For options that are wrong whatever the video, which is exit status 2."""
    try:
        yield
    except OptionError as error:
        raise click.UsageError(str(error)) from error


def seconds_option(*names: str, may_be_zero: bool = False, **settings: Any) -> _Decorator:
    def to_seconds(text: object) -> float:
        from bestframe_plugin.times import parse_time

        with as_usage_error():
            length = parse_time(str(text))
        if not isinstance(length, Fraction) or not (length or may_be_zero):
            raise click.BadParameter(f"{text!r} is not a length of time, such as 5 or 1m30s.")
        return float(length)

    return click.option(*names, type=to_seconds, metavar="T", show_default=True, **settings)


def output_option(help: str, metavar: str = "PATH") -> _Decorator:
    return click.option("-o", "--output", type=_local_or_bucket, metavar=metavar, help=help)


def _turn_on_debugging(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("bestframe_plugin").setLevel(logging.DEBUG)


debug_option = click.option(
    "--debug", is_flag=True, expose_value=False, callback=_turn_on_debugging, help="Show tracebacks."
)


model_option = click.option(
    "--model",
    default="small",
    show_default=True,
    metavar="small|large|FOLDER",
    help="Large adds SigLIP 2. A folder comes from `bestframe train`.",
)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each input.")
force_option = click.option(
    "--force", is_flag=True, help="Replace files that are not bestframe's own output for this video."
)
no_cache_option = click.option("--no-cache", is_flag=True, help="Neither use nor add to the cache of features.")
taste_option = click.option("--taste", metavar="NAME", help="Apply a profile from `bestframe learn`.")
mode_option = click.option(
    "--mode",
    type=click.Choice(["best", "candid"]),
    default="best",
    show_default=True,
    help="Candid looks at every frame for the height of an expression.",
)


def _load_lut(context: click.Context, parameter: click.Parameter, text: str | None) -> "LutChoice":
    if text is None:
        return None
    from bestframe_plugin.video.colours.lut import load_lut

    with as_usage_error():
        return load_lut(_local(text))


lut_option = click.option(
    "--lut",
    callback=_load_lut,
    metavar="FILE.cube|none",
    help="Show and score every video through this LUT. None leaves log footage as it was recorded.",
)


def stacked(*options: _Decorator) -> _Decorator:
    """The options as one decorator, listed in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


pool_options = stacked(
    click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Worker processes, each with one video."),
    click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster."),
)


def scoring_options(command: Command) -> Command:
    """Adds the options of the analysis, which reach the command checked and as one argument, `scoring`."""

    @stacked(
        click.option(
            "--range",
            "ranges",
            multiple=True,
            metavar="T-T",
            help="Only frames in this stretch, such as 10-1:30, 10- or -1:30. May repeat.",
        ),
        mode_option,
        model_option,
        taste_option,
        lut_option,
        click.option("--query", metavar="TEXT", help="Prefer frames that show this. Needs the `large` extra."),
        click.option(
            "--device",
            type=click.Choice(["auto", "cpu", "cuda", "mps", "torch-cpu"]),
            metavar="[auto|cpu|cuda|mps]",  # the last is only for checking the GPU's code without one
            default="auto",
            show_default=True,
            help="Where frames are measured.",
        ),
        click.option("--no-faces", is_flag=True, help="Do without the face models. Picks may then show blinks."),
        no_cache_option,
        debug_option,
    )
    @wraps(command)
    def with_scoring(**values: Any) -> None:
        from bestframe_plugin.jobs.settings import Scoring

        given = {key: values.pop(key) for key in ("ranges", "mode", "model", "device", "taste", "query", "lut")}
        with as_usage_error():
            if given["taste"] is not None:
                from bestframe_plugin.ranking.taste import Taste

                given["taste"] = Taste.load(given["taste"])
            scoring = Scoring(**given, faces=not values.pop("no_faces"), cache=not values.pop("no_cache"))
        command(scoring=scoring, **values)

    return with_scoring
