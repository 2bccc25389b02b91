"""The options for stills, which `pick`, `best` and `watch` share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from bestframe_plugin.cli.options import WIDTH, Command, as_usage_error, seconds_option, stacked
from bestframe_plugin.outputs.servers import SERVERS

_KEYS = "count format crop width quality max_bytes keep_date trim_bars text_room naming budget near min_gap every"


def count_option(default: int, most: int = 1000) -> Callable[[Command], Command]:
    kind = click.IntRange(1, most)
    return click.option(
        "-n", "--count", type=kind, default=default, metavar="N", help=f"How many frames.  [default: {default}]"
    )


picture_options = stacked(
    click.option("--format", type=click.Choice(["jpeg", "png", "webp", "avif"]), help="Where -o names no file."),
    click.option("--crop", metavar="16:9,1080x1920", help="Cut to each of these shapes or sizes."),
    click.option("--width", type=WIDTH, metavar="PX", help="Scale the stills to this width. It enlarges no cut."),
    click.option("--trim-bars", is_flag=True, help="Remove black bars."),
    click.option(
        "--text-room",
        type=click.Choice(["left", "right", "top", "bottom"]),
        help="Prefer a calm area there, for a title.",
    ),
    click.option("--quality", type=click.IntRange(1, 100), metavar="1-100", help="[default: 92, and 75 for AVIF]"),
    click.option("--max-bytes", metavar="SIZE", help="Make each still fit this, such as 200k."),
    click.option("--keep-date", is_flag=True, help="Put the moment that was filmed into each still's EXIF."),
    seconds_option("--budget", help="The best found in this time, for each video."),
    click.option("--min-gap", metavar="T", help="The least time between picks.  [default: 1 s, less in a short clip]"),
)


def take_poster_options(values: dict[str, Any]) -> dict[str, Any]:
    """Removes them from a command's arguments, as keywords for `Posters.of`."""
    return {key: values.pop(key) for key in _KEYS.split() if key in values}


def poster_options(command: Command) -> Command:
    """They reach the command as one argument, `posters`. It must have an `output` of its own."""

    @stacked(
        count_option(1),
        click.option("--every", metavar="T", help="The best frame of each stretch of this length."),
        click.option("--near", metavar="T", help="The best frame within half a second of this time."),
        picture_options,
        click.option("--naming", type=click.Choice(SERVERS), help="Write that server's artwork."),
    )
    @wraps(command)
    def with_posters(**values: Any) -> None:
        from bestframe_plugin.jobs.settings import Posters

        with as_usage_error():
            posters = Posters.of(None if values["output"] == "-" else values["output"], **take_poster_options(values))
        command(posters=posters, **values)

    return with_posters
