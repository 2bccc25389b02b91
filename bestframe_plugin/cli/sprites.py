"""`bestframe sprites`."""

from typing import TYPE_CHECKING

import click

from bestframe_plugin.buckets.paths import folder_of
from bestframe_plugin.cli.each import Outcome, run_each
from bestframe_plugin.cli.options import (
    as_usage_error,
    debug_option,
    force_option,
    json_option,
    lut_option,
    output_option,
)

if TYPE_CHECKING:
    from bestframe_plugin.results import Progress
    from bestframe_plugin.video.colours.lut import LutChoice


@click.command(short_help="Make the pictures that a player shows over its seek bar.")
@click.argument("inputs", nargs=-1, required=True, metavar="VIDEO|FOLDER|URL|-...")
@output_option("The folder to write in.", "FOLDER")
@click.option("--every", metavar="T", help="The time that a tile stands for.  [default: 10, less in a short video]")
@click.option("--width", type=int, metavar="PX", help="Of a tile.  [default: 320 on the long side]")
@click.option("--naming", type=click.Choice(["jellyfin"]), help="Write this media server's trickplay folder.")
@lut_option
@json_option
@force_option
@click.option("--no-faces", is_flag=True, help="Do without the face models. Tiles may then show blinks.")
@click.option("--no-cache", is_flag=True, help="Neither use nor add to the cache of features.")
@debug_option
def sprites(
    inputs: tuple[str, ...],
    output: str | None,
    every: str | None,
    width: int | None,
    naming: str | None,
    lut: "LutChoice",
    as_json: bool,
    force: bool,
    no_faces: bool,
    no_cache: bool,
) -> None:
    """Make sprite sheets and the WebVTT file that web players read. For clip.mp4 that is sprites-clip.vtt."""
    from bestframe_plugin.jobs.settings import Scoring, Sprites
    from bestframe_plugin.jobs.sprites import save_sprites
    from bestframe_plugin.jobs.video import open_video
    from bestframe_plugin.outputs import reports
    from bestframe_plugin.outputs.ownership import Claim

    if output == "-":
        raise click.UsageError("This command writes several files. Give -o a folder.")
    with as_usage_error():
        wanted = Sprites.of(folder_of(output) if output else None, every, width, naming)

    def work(name: str, on_progress: "Progress") -> Outcome:
        with open_video(name, Scoring(faces=not no_faces, cache=not no_cache, lut=lut), on_progress) as scorer:
            claim = Claim(scorer.store.origin, force=force)
            saved = save_sprites(scorer, wanted, claim)
            removed = claim.remove_discarded()
        report = reports.tiles_report(name, saved.tiles) | {
            "file": str(saved.path),
            "sheets": [*map(str, saved.sheets)],
        }
        return Outcome([str(saved.path)], report, saved.tiles.warnings, removed=removed)

    run_each(inputs, work, as_json)
