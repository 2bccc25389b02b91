"""A video's seek-bar sprites. One sheet is drawn at a time."""

from collections.abc import Iterator
from itertools import count

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.jobs.declarations import SpriteJob
from bestframe_plugin.jobs.video import Done, Work
from bestframe_plugin.outputs import documents, reports, stills
from bestframe_plugin.outputs.naming import Encoding
from bestframe_plugin.outputs.ownership import Occupant
from bestframe_plugin.outputs.sprites import Layout, draw_sheet, render_vtt
from bestframe_plugin.results import Tiles
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.tiles import choose_tiles
from bestframe_plugin.storage import holds, refuse_linked_folders, remove_staged

_ENCODING = Encoding(quality=80)


def make(job: SpriteJob, work: Work) -> Done:
    """The files are any WebVTT file, and then the sheets."""
    claim = work.claim
    layout = Layout.of(work.scorer.video, job.every, job.width, job.naming == "jellyfin")
    folder = job.out.folder or claim.default_folder
    is_watched = claim.mirrored and not job.out.folder
    if layout.is_trickplay and claim.follows_place(folder / "tiles"):
        claim.mirrored = True  # two folders down, the sheets are still kept with their video

    def paths_for(stem: str) -> list[AnyPath]:
        sheets = [folder / layout.sheet_path(stem, number) for number in range(len(layout.sheets))]
        return sheets if layout.is_trickplay else [*sheets, folder / documents.file_name(stem, "-sprites.vtt")]

    stem = claim.choose(paths_for).stem
    sheets = paths_for(stem)
    vtt = None if layout.is_trickplay else sheets.pop()
    text = render_vtt(layout, [path.name for path in sheets]).encode()
    if is_watched:
        refuse_linked_folders(folder, sheets)
    if claim.is_lasting and vtt:
        claim.check(vtt, unchanged=holds(vtt, text))
    elif claim.is_lasting:  # Jellyfin takes every file there for a sheet
        remove_staged(sheets[0].parent, claim.label)
    frames: list[int | None] = []
    stills.save_images(claim, dict(enumerate(sheets)), _draw(work.scorer, layout, frames), _ENCODING)
    if vtt:
        documents.save_document(claim, vtt, text)
    for number in count(len(sheets)):  # of an earlier run with more tiles
        if claim.occupant(stale := folder / layout.sheet_path(stem, number)) == Occupant.FREE:
            break
        claim.discard(stale)
    tiles = _tiles(work.scorer, layout, frames)
    entry = str(vtt or sheets[0].parent)
    report = reports.tiles_report(work.name, tiles) | {"file": entry, "sheets": list(map(str, sheets))}
    return Done(report | reports.removals(()), [vtt, *sheets] if vtt else sheets, tiles=tiles, answer=[entry])


def _draw(scorer: VideoScorer, layout: Layout, frames: list[int | None]) -> Iterator[tuple[int, Pixels]]:
    """Each sheet's number and picture. Its tiles' frames are added to `frames`."""
    for number, tile_numbers in enumerate(layout.sheets):
        tiles = choose_tiles(scorer, tile_numbers, layout.every_seconds, layout.tile_width)
        frames += [tile.frame_index if tile else None for tile in tiles]
        yield number, draw_sheet(layout, [tile.pixels if tile else None for tile in tiles])


def _tiles(scorer: VideoScorer, layout: Layout, frames: list[int | None]) -> Tiles:
    warnings = list(scorer.store.warnings())
    if missing := frames.count(None):
        warnings.append(f"{missing} of the {len(frames)} tiles are black: nothing can be decoded there.")
    size = layout.tile_width, layout.tile_height, layout.columns, layout.rows
    return Tiles(layout.every_seconds, *size, tuple(frames), tuple(warnings))
