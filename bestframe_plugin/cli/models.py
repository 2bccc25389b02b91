"""`bestframe models`."""

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import debug_option


@click.group(short_help="Fetch the face models ahead of time.")
def models() -> None:
    """Manage the models that do not come with bestframe."""


@models.command(short_help="Fetch the face models, and print their folder.")
@debug_option
def install() -> None:
    """Fetch the face models, and print their folder.

    They go to the user's cache, or to the folder that BESTFRAME_MODELS names. For a machine without a network,
    copy that folder over and set BESTFRAME_MODELS there.
    """
    from bestframe_plugin.assets import install_face_models

    with console.progress() as report:
        folder = install_face_models(report)
    console.answer(str(folder))
