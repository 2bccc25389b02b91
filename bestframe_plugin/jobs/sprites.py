"""A video's seek-bar sprites, saved or in memory. One sheet is held at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from bestframe_plugin.arrays import Pixels
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.files import remove_staged
from bestframe_plugin.jobs import purposes
from bestframe_plugin.jobs.settings import Sprites
from bestframe_plugin.outputs import documents, stills
from bestframe_plugin.outputs.naming import Encoding
from bestframe_plugin.outputs.ownership import Claim, Occupant
from bestframe_plugin.outputs.sprites import Layout, draw_sheet, render_vtt
from bestframe_plugin.results import SavedSprites, Tiles
from bestframe_plugin.search.scorer import VideoScorer
from bestframe_plugin.search.tiles import choose_tiles

_ENCODING = Encoding(quality=80)
VTT_ENDING = "-sprites.vtt"


@dataclass(frozen=True, slots=True)
class EncodedSprites:
    sheets: dict[str, bytes]  # JPEGs, by the names that `vtt` gives them
    vtt: str
    tiles: Tiles


def encode_sprites(scorer: VideoScorer, sprites: Sprites) -> EncodedSprites:
    """What `save_sprites` would write into an empty folder, or beside the video."""
    layout, frames = _layout(scorer, sprites), list[int | None]()
    claim = Claim(scorer.store.origin).for_job(purposes.SPRITES)
    sheets = {}
    for number, pixels in _draw(scorer, layout, frames):
        path = layout.sheet_path(claim.video.stem, number)
        owner = claim.owner(sprites.folder / path) if sprites.folder else claim.owner_beside(path)
        sheets[path.as_posix()] = stills.encode(pixels, "jpeg", owner, _ENCODING)
    return EncodedSprites(sheets, render_vtt(layout, sheets), _tiles(scorer, layout, frames))


def save_sprites(scorer: VideoScorer, sprites: Sprites, claim: Claim) -> SavedSprites:
    """Sheets that these outdate are left to the claim's `remove_discarded`."""
    claim = claim.for_job(purposes.SPRITES)
    layout, folder, frames = _layout(scorer, sprites), sprites.folder or claim.default_folder, list[int | None]()
    is_watched = claim.mirrored and not sprites.folder
    if layout.is_trickplay and claim.follows_place(folder / "tiles"):
        claim.mirrored = True  # two folders down, the sheets are still kept with their video

    def paths_for(stem: str) -> list[AnyPath]:
        sheets = [folder / layout.sheet_path(stem, number) for number in range(len(layout.sheets))]
        return sheets if layout.is_trickplay else [*sheets, folder / documents.file_name(stem, VTT_ENDING)]

    stem = claim.choose(paths_for).stem
    paths = paths_for(stem)
    sheets, vtt = (paths, None) if layout.is_trickplay else (paths[:-1], paths[-1])
    text = render_vtt(layout, [path.name for path in sheets]).encode()
    if is_watched:
        stills.refuse_linked_folders(folder, sheets)
    if vtt:
        claim.check(vtt, unchanged=documents.holds(vtt, text))
    else:  # Jellyfin takes every file there for a sheet
        remove_staged(sheets[0].parent, claim.label)
    stills.save_images(claim, dict(enumerate(sheets)), _draw(scorer, layout, frames), _ENCODING)
    if vtt:
        documents.save_document(claim, vtt, text)
    for number in count(len(sheets)):  # of an earlier run with more tiles
        if claim.occupant(stale := folder / layout.sheet_path(stem, number)) == Occupant.FREE:
            break
        claim.discard(stale)
    return SavedSprites(vtt or sheets[0].parent, tuple(sheets), vtt, _tiles(scorer, layout, frames))


def _layout(scorer: VideoScorer, sprites: Sprites) -> Layout:
    return Layout.of(scorer.video, sprites.every_seconds, sprites.width, sprites.naming == "jellyfin")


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
