"""`bestframe install`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FOLDER, as_usage_error, declared, stacked
from bestframe_plugin.errors import SetupError
from bestframe_plugin.jobs.declarations import MarkerJob

_marking_options = declared(MarkerJob.OPTIONS[keyword] for keyword in ("count", "mode", "model", "taste"))
_place_options = stacked(
    click.option("--uninstall", is_flag=True, help="Remove the scripts."),
    click.option("--folder", type=FOLDER, help="Install here, in place of the usual folder."),
    console.debug_option,
)


@click.group()
def install() -> None:
    """Install bestframe's scripts in another program. Run it again if bestframe moves or is upgraded.

    \b
    Examples:
      bestframe install resolve
      bestframe install blender -n 3
      bestframe install obs --uninstall
    """


@install.command(short_help="Add Workspace > Scripts > bestframe.")
@click.option(
    "--self-check", is_flag=True, help="Also write a clip here that shows whether markers land on the right frame."
)
@_marking_options
@_place_options
def resolve(self_check: bool, given: dict[str, Any], uninstall: bool, folder: Path | None) -> None:
    """Add bestframe's menu scripts to DaVinci Resolve. --folder names Resolve's Fusion/Scripts folder."""
    from bestframe_plugin.hosts import scripts

    options = _job_options(given)
    hint = "Restart Resolve, then look under Workspace > Scripts > bestframe."
    _apply([scripts.resolve_folder(folder)], lambda: scripts.resolve_scripts(options), uninstall, hint)
    if self_check and not uninstall:
        _write_self_check(Path("bestframe-self-check.mov"))


@install.command(short_help="Write the script for Tools > Scripts.")
@_place_options
def obs(uninstall: bool, folder: Path | None) -> None:
    """Write bestframe's script for OBS Studio."""
    from bestframe_plugin.hosts import scripts

    hint = f"In OBS, open Tools > Scripts, press + and choose that file. Its log is {scripts.obs_log()}"
    _apply([folder or scripts.obs_folder()], scripts.obs_scripts, uninstall, hint)


@install.command(short_help="Add Marker > Mark Best Frames to the sequencer.")
@_marking_options
@_place_options
def blender(given: dict[str, Any], uninstall: bool, folder: Path | None) -> None:
    """Add bestframe's add-on to each version of Blender. --folder names one scripts/addons folder."""
    from bestframe_plugin.hosts import scripts

    options = _job_options(given)
    if not (folders := [folder] if folder else scripts.blender_folders()):
        raise SetupError("Blender 3.4 or later has no settings here. Save its preferences once, or pass --folder.")
    hint = "Restart Blender, and tick bestframe under Edit > Preferences > Add-ons."
    _apply(folders, lambda: scripts.blender_scripts(options), uninstall, hint)


def _job_options(given: dict[str, Any]) -> list[str]:
    """As a script passes them on, from any working folder."""
    from bestframe_plugin.ranking.model import Model
    from bestframe_plugin.ranking.taste import taste_path

    with as_usage_error():
        job = MarkerJob(**given)
    Model.load(job.model)
    options = [f"--mode={job.mode}", f"--model={job.model}"]
    options += [f"--count={job.count}"] if job.count else []
    options += [f"--taste={taste_path(given['taste']).absolute()}"] if job.taste else []
    return options


def _apply(folders: list[Path], texts: Callable[[], dict[str, str]], uninstall: bool, hint: str) -> None:
    from bestframe_plugin.hosts import scripts

    paths = []
    for folder in folders:
        paths += scripts.uninstall(folder) if uninstall else scripts.install(folder, texts())
    for path in paths:
        console.answer(str(path.absolute()))
    if uninstall:
        console.say("Removed." if paths else f"There was nothing of bestframe's in {', '.join(map(str, folders))}.")
        return
    console.say(hint)


def _write_self_check(path: Path) -> None:
    from bestframe_plugin.hosts import self_check
    from bestframe_plugin.jobs.run import run
    from bestframe_plugin.outputs.documents import save_document
    from bestframe_plugin.outputs.ownership import Claim
    from bestframe_plugin.outputs.sinks import Sink
    from bestframe_plugin.outputs.tags import Purpose

    save_document(Claim(path.with_suffix("")).for_job(Purpose("install")), path, self_check.clip())
    run(MarkerJob(format="resolve-lua", count=1, faces=False), path, Sink())
    console.answer(str(path.absolute()))
    console.say(
        "Self-check: put that clip on a timeline, trim a second off its head, and run Mark timeline or Apply saved "
        f"markers. The marker belongs on the one frame that is not black, source timecode "
        f"{self_check.TIMECODE.label(self_check.PICTURE_AT)}."
    )
