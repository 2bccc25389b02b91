"""The options for stills, which `pick` and `watch` share."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import wraps
from typing import Any

import click

from bestframe_plugin.cli.options import WIDTH, Command, as_usage_error, seconds_option, stacked

_MOST_CROPS, _MOST_ASPECT = 12, 10
_LEAST_BYTES = 1000
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "ki": 1 << 10, "mi": 1 << 20}


def _crops(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[tuple[str, Fraction], ...]:
    found: dict[Fraction, str] = {}
    for part in text.split(",") if text is not None else ():
        sides = re.fullmatch(r"\s*(\d{1,5}(?:\.\d{1,4})?)\s*[:x/]\s*(\d{1,5}(?:\.\d{1,4})?)\s*", part, re.ASCII | re.I)
        shape = Fraction(sides[1]) / Fraction(sides[2]) if sides and Fraction(sides[2]) else Fraction(0)
        if not sides or not Fraction(1, _MOST_ASPECT) <= shape <= _MOST_ASPECT:
            raise click.BadParameter(
                f"{part!r} is not a shape such as 16:9, from 1:{_MOST_ASPECT} to {_MOST_ASPECT}:1."
            )
        found.setdefault(shape, f"{sides[1]}x{sides[2]}")
    if len(found) > _MOST_CROPS:
        raise click.BadParameter(f"Give at most {_MOST_CROPS} shapes.")
    return tuple((name, shape) for shape, name in found.items())


def _bytes(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    size = re.fullmatch(r"(\d{1,12}(?:\.\d{1,6})?) ?(|k|m|ki|mi)b?", text.strip().lower(), re.ASCII)
    if not size or Fraction(size[1]) * _UNITS[size[2]] < _LEAST_BYTES:
        raise click.BadParameter(f"{text!r} is not a size of 1 kB or more, such as 200000, 200k or 2MB.")
    return int(Fraction(size[1]) * _UNITS[size[2]])


def count_option(default: int, most: int = 1000) -> Callable[[Command], Command]:
    kind = click.IntRange(1, most)
    return click.option(
        "-n", "--count", type=kind, default=default, metavar="N", help=f"How many frames.  [default: {default}]"
    )


def poster_options(command: Command) -> Command:
    """They reach the command as one argument, `posters`. It must have an `output` of its own."""

    @stacked(
        count_option(1),
        click.option("--format", "form", type=click.Choice(["jpeg", "png", "webp"]), help="Where -o names no file."),
        click.option("--crop", "crops", callback=_crops, metavar="16:9,1:1", help="Cut to each of these shapes."),
        click.option("--width", type=WIDTH, metavar="PX", help="Scale the stills to this width."),
        click.option(
            "--quality", type=click.IntRange(1, 100), metavar="1-100", help="Of JPEG and WebP.  [default: 92]"
        ),
        click.option("--max-bytes", callback=_bytes, metavar="SIZE", help="Make each still fit this, such as 200k."),
        click.option("--keep-date", is_flag=True, help="Put the moment that was filmed into each still's EXIF."),
        click.option("--naming", type=click.Choice(["jellyfin", "plex", "kodi"]), help="Write that server's artwork."),
        seconds_option("--budget", "budget_seconds", help="The best found in this time, for each video."),
        click.option("--near", metavar="T", help="The best frame within half a second of this time."),
        click.option(
            "--min-gap", metavar="T", help="The least time between picks.  [default: 1 s, less in a short clip]"
        ),
    )
    @wraps(command)
    def with_posters(**values: Any) -> None:
        from bestframe_plugin.jobs.settings import Posters
        from bestframe_plugin.outputs.naming import Destination, Encoding

        keys = ("count", "width", "near", "min_gap", "crops", "naming", "budget_seconds", "keep_date")
        given = {key: values.pop(key) for key in keys}
        with as_usage_error():
            output = None if values["output"] == "-" else values["output"]
            destination = Destination.parse(output, values.pop("form"), given["count"])
            posters = Posters(destination, **given, encoding=Encoding(values.pop("quality"), values.pop("max_bytes")))
        command(posters=posters, **values)

    return with_posters
