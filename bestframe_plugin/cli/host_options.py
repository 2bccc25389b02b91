"""What the commands that hosts' scripts call have in common."""

import os
from pathlib import Path

import click

from bestframe_plugin.cli.options import MARKER_COUNT, scoring_options, stacked


def _set_variables(context: click.Context, parameter: click.Parameter, settings: tuple[str, ...]) -> None:
    os.environ.update(setting.partition("=")[::2] for setting in settings)


# A program that is started from a desktop does not see the variables of the user's shell.
set_option = click.option("--set", multiple=True, expose_value=False, callback=_set_variables, metavar="NAME=VALUE")

request_options = stacked(
    click.argument("job", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.option("-n", "--count", type=MARKER_COUNT),
    set_option,
    scoring_options,
)
"""Of a command that answers a request in a JSON file."""
