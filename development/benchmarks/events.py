"""How well `markers` covers long sports videos. FOLDER holds them with `labelled.csv`, `peaks.csv` and `play.csv`."""

from pathlib import Path

import click
import numpy as np

from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.marking import mark_stretches
from bestframe_plugin.search.scorer import open_scorer
from development.labelling.audit import share
from development.labelling.draw import draw_sheet, pictures
from development.moments.labels import read_labels, read_rows

_FOUND_SECONDS = 0.5  # these events are labelled to about a quarter of a second
_SHEET = 42


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sheets", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path, sheets: Path) -> None:
    plays = read_rows(folder / "play.csv")
    for clip in read_labels(folder):
        with open_scorer(clip.path, load_engine("cpu")) as scorer:
            [picks] = mark_stretches(scorer, [scorer.grid.scope], None)
            marked = {pick.frame_index: pick for pick in picks or () if pick.frame_index in (clip.frames or ())}
            shown = pictures(scorer.store.video, sorted(marked))
            reach = _FOUND_SECONDS * float(scorer.video.rate)
        spans = [range(int(row["start"]), int(row["stop"])) for row in plays if folder / row["video"] == clip.path]
        on_play = {frame for frame in marked if any(frame in span for span in spans)}
        events = np.array([peak.frame for peak in clip.peaks if peak.is_main])
        even = np.quantile(clip.frames or (), (np.arange(len(marked)) + 0.5) / len(marked))
        found, by_chance = (int((np.abs(events[:, None] - own).min(1) <= reach).sum()) for own in (list(marked), even))
        click.echo(f"{clip.path.name}: on play {share(len(on_play), len(marked))}; found {share(found, len(events))}")
        click.echo(f"  as many evenly spaced markers find {by_chance}")
        tiles = []
        for frame, pixels in shown.items():
            moment = marked[frame].moment
            tiles.append((f"{frame} {moment.kind if moment else ''} {'' if frame in on_play else 'OFF'}", pixels))
        for start in range(0, len(tiles), _SHEET):
            draw_sheet(clip.path.name, tiles[start : start + _SHEET], sheets / f"{clip.path.stem}-{start}.jpg")


if __name__ == "__main__":
    main()
