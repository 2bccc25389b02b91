"""Turning declared options into click's, and the options that belong to the command line alone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from bestframe_plugin.cli import console
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.options import FLAG, Option, length_seconds, local
from bestframe_plugin.jobs.settings import Scoring

Command = Callable[..., Any]
_Decorator = Callable[[Command], Command]


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For options that are wrong whatever the video, which is exit status 2."""
    try:
        yield
    except OptionError as error:
        raise click.UsageError(str(error)) from error


class _LocalPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        with as_usage_error():
            return super().convert(local(str(value)), param, ctx)


FILE = _LocalPath(dir_okay=False, path_type=Path)
FOLDER = _LocalPath(file_okay=False, path_type=Path)


def stacked(*options: _Decorator) -> _Decorator:
    """The options as one decorator, listed in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def declared(options: Iterable[Option], hidden: Iterable[Option] = ()) -> _Decorator:
    """Those that the user gives reach the command as one argument, `given`, by their Python keywords."""
    shown = list(options)
    unlisted = list(hidden)

    def decorate(command: Command) -> Command:
        @stacked(*map(_as_click_option, shown), *(_as_click_option(one, is_hidden=True) for one in unlisted))
        @wraps(command)
        def with_given(**values: Any) -> None:
            given = {}
            for option in (*shown, *unlisted):
                value = values.pop(f"given_{option.keyword}")
                if value not in (None, ()) and (value is not False or option.opposite):
                    with as_usage_error():
                        given[option.keyword] = option.from_texts(value if option.kind.repeats else [str(value)])
            command(given=given, **values)

        return with_given

    return decorate


def scoring_options(command: Command) -> Command:
    """They reach the command checked, as `scoring`. No person is among them."""

    @declared(option for keyword, option in Scoring.OPTIONS.items() if keyword != "person")
    @console.debug_option
    @wraps(command)
    def with_scoring(given: dict[str, Any], **values: Any) -> None:
        with as_usage_error():
            scoring = Scoring(**given)
        command(scoring=scoring, **values)

    return with_scoring


def _as_click_option(option: Option, is_hidden: bool = False) -> _Decorator:
    names = [f"-{option.short}"] if option.short else []
    names.append(f"--{option.name}/--{option.opposite}" if option.opposite else f"--{option.name}")
    text = option.help + (" May repeat." if option.kind.repeats else "")
    if option.default and option.kind is not FLAG:
        text += f"  [default: {option.default}]"
    form: dict[str, Any] = {"multiple": option.kind.repeats, "metavar": option.kind.metavar}
    if option.kind is FLAG:
        form = {"is_flag": True, "default": None}
    return click.option(*names, f"given_{option.keyword}", help=text, hidden=is_hidden, **form)


def seconds_option(*names: str, may_be_zero: bool = False, **settings: Any) -> _Decorator:
    def to_seconds(text: object) -> float:
        from bestframe_plugin.times import parse_time

        with as_usage_error():
            return 0.0 if may_be_zero and parse_time(str(text)) == 0 else float(length_seconds(str(text)))

    return click.option(*names, type=to_seconds, metavar="TIME", show_default=True, **settings)


def count_option(default: int | None, most: int, help: str) -> _Decorator:
    kind = click.IntRange(1, most)
    return click.option("-n", "--count", type=kind, default=default, show_default=True, metavar="N", help=help)


def jobs_option(help: str) -> _Decorator:
    text = f"Work on this many videos at once, each in its own process. {help}"
    return click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help=text)


scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with one line for each input.")
force_option = click.option(
    "--force", is_flag=True, help="Overwrite an existing file, even if this command did not make it or you edited it."
)
