"""`bestframe install`."""

from collections.abc import Callable
from pathlib import Path

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import (
    FOLDER,
    MARKER_COUNT,
    debug_option,
    mode_option,
    model_option,
    stacked,
    taste_option,
)
from bestframe_plugin.errors import SetupError
from bestframe_plugin.results import Mode

_marking_options = stacked(
    click.option("-n", "--count", type=MARKER_COUNT, metavar="N", help="Markers for each clip."),
    mode_option,
    model_option,
    taste_option,
)
_place_options = stacked(
    click.option("--uninstall", is_flag=True, help="Remove the scripts."),
    click.option("--folder", type=FOLDER, help="In place of the default one."),
    debug_option,
)


@click.group(short_help="Add bestframe to DaVinci Resolve, OBS Studio or Blender.")
def install() -> None:
    """Install the scripts that a host runs, and print their paths. Run it again if bestframe moves or is upgraded."""


@install.command(short_help="Add Workspace > Scripts > bestframe.")
@click.option("--self-check", is_flag=True, help="Also write a clip here that shows whether markers land rightly.")
@_marking_options
@_place_options
def resolve(
    self_check: bool, count: int | None, mode: Mode, model: str, taste: str | None, uninstall: bool, folder: Path | None
) -> None:
    """Add bestframe's menu scripts to DaVinci Resolve. --folder names Resolve's Fusion/Scripts folder."""
    from bestframe_plugin.hosts import scripts

    options = _job_options(count, mode, model, taste)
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
def blender(count: int | None, mode: Mode, model: str, taste: str | None, uninstall: bool, folder: Path | None) -> None:
    """Add bestframe's add-on to each version of Blender. --folder names one scripts/addons folder."""
    from bestframe_plugin.hosts import scripts

    options = _job_options(count, mode, model, taste)
    if not (folders := [folder] if folder else scripts.blender_folders()):
        raise SetupError("Blender 3.4 or later has no settings here. Save its preferences once, or pass --folder.")
    hint = "Restart Blender, and tick bestframe under Edit > Preferences > Add-ons."
    _apply(folders, lambda: scripts.blender_scripts(options), uninstall, hint)


def _job_options(count: int | None, mode: Mode, model: str, taste: str | None) -> list[str]:
    """As a script passes them on, from any working folder."""
    from bestframe_plugin.ranking.model import Model
    from bestframe_plugin.ranking.model_spec import ModelSpec

    spec = ModelSpec.of(model)
    spec.check_mode(mode)
    Model.load(spec)
    options = [f"--mode={mode}", f"--model={spec}"]
    options += [f"--count={count}"] if count else []
    if taste:
        from bestframe_plugin.ranking.taste import Taste, taste_path

        Taste.load(taste)
        options.append(f"--taste={taste_path(taste).absolute()}")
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
    from bestframe_plugin.jobs.settings import Job, Marking, Scoring
    from bestframe_plugin.jobs.video import run_job
    from bestframe_plugin.outputs.documents import save_document
    from bestframe_plugin.outputs.ownership import Claim
    from bestframe_plugin.outputs.tags import Purpose

    save_document(Claim(path.with_suffix("")).for_job(Purpose("install")), path, self_check.clip())
    run_job(path, Job(Scoring(faces=False), marking=Marking("resolve-lua", count=1)))
    console.answer(str(path.absolute()))
    console.say(
        "Self-check: put that clip on a timeline, trim a second off its head, and run Mark timeline or Apply saved "
        f"markers. The marker belongs on the one frame that is not black, source timecode "
        f"{self_check.TIMECODE.label(self_check.PICTURE_AT)}."
    )
