"""What `train` and `evaluate` share: their options for ratings files, and reading those."""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FILE, FOLDER, stacked
from bestframe_plugin.errors import SetupError

if TYPE_CHECKING:
    from bestframe_plugin.ratings import RatedClip

Scale = tuple[float, float]


def _scale(context: click.Context, parameter: click.Parameter, text: str | None) -> Scale | None:
    if text is None:
        return None
    ends = re.fullmatch(r"(-?\d+(?:\.\d+)?)-(-?\d+(?:\.\d+)?)", text.strip())
    if not ends or float(ends[1]) >= float(ends[2]):
        raise click.BadParameter(f"{text!r} is not the worst and the best rating, such as 1-5.")
    return float(ends[1]), float(ends[2])


ratings_options = stacked(
    click.argument("ratings", nargs=-1, required=True, type=FILE, metavar="RATINGS.csv..."),
    click.option("--mode", type=click.Choice(["best", "candid"]), default="best", help="The kind of model."),
    click.option(
        "--scale", callback=_scale, metavar="1-3", help="The worst and best rating.  [default: 1-3, candid 1-4]"
    ),
    click.option("--videos", type=FOLDER, help="Where the videos' paths start.  [default: each file's folder]"),
    click.option("--work", type=FOLDER, help="Where training keeps its progress.  [default: in the cache]"),
    console.debug_option,
)


def default_scale(mode: str) -> Scale:
    return (1, 4) if mode == "candid" else (1, 3)


def read_clips(files: Sequence[Path], scale: Scale, videos: Path | None) -> list["RatedClip"]:
    """A video that several files rate gets the ratings of all of them."""
    from bestframe_plugin.ratings import merge, read_ratings

    return merge([clip for path in files for clip in read_ratings(path, scale, videos)])


def require_training_packages() -> None:
    if not find_spec("torch"):
        raise SetupError("--ablations needs torch. Install bestframe with its `train` extra.")
