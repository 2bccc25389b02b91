"""`bestframe models`."""

import click

from bestframe_plugin.cli import console
from bestframe_plugin.errors import SetupError, os_errors_as


@click.group()
def models() -> None:
    """Manage the models that do not come with bestframe.

    \b
    Examples:
      bestframe models install --large
    """


@models.command(short_help="Fetch what is asked for, and print its folder.")
@click.option("--large", is_flag=True, help="Fetch SigLIP 2 (1.4 GB), for --model large and --query.")
@console.debug_option
def install(large: bool) -> None:
    """Fetch the models that do not come with bestframe, and print their folder. Only --large needs any.

    SigLIP 2 goes to the Hugging Face cache. Its quantised form goes to the folder printed, which is in the user's cache
    unless BESTFRAME_MODELS names another.
    """
    from bestframe_plugin.assets import fetched_models_folder
    from bestframe_plugin.features.siglip import describe_text, load_siglip

    folder = fetched_models_folder()
    with os_errors_as(SetupError, f"{folder} cannot be made", "Name another in BESTFRAME_MODELS."):
        folder.mkdir(parents=True, exist_ok=True)
    if large:
        with console.progress() as report:
            report("Fetching SigLIP 2 (1.4 GB, once)", 0, 0)
            load_siglip()
            describe_text("")  # which prepares the text half too
    console.answer(str(folder))
