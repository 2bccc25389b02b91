"""Save the frame that FFmpeg's `thumbnail` filter chooses from each video, on a machine without the ffmpeg program.

Each process decodes on one thread, which is the fastest way to keep every core busy with a folder.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import av
import click
from av.filter import Graph

_BATCH = 300  # frames that the filter holds and chooses from: all of a 10 s clip


def thumbnails(video: Path) -> Iterator[av.VideoFrame]:
    """One for each batch."""
    with av.open(str(video)) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        graph = Graph()
        graph.threads = 1
        graph.link_nodes(
            graph.add_buffer(template=stream), graph.add("thumbnail", str(_BATCH)), graph.add("buffersink")
        )
        graph.configure()
        for frame in chain(container.decode(stream), [None]):
            graph.vpush(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                yield graph.vpull()


def save_thumbnail(video: Path, folder: Path) -> None:
    """The filter sees the whole video, as `pick` does."""
    first, *_ = thumbnails(video)
    first.save(folder / f"{video.name}.jpg")


@click.command(help=__doc__)
@click.argument("videos", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--output", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--jobs", default=1, show_default=True, help="Processes.")
def main(videos: Sequence[Path], output: Path, jobs: int) -> None:
    with ProcessPoolExecutor(jobs) as pool:
        list(pool.map(partial(save_thumbnail, folder=output), videos))


if __name__ == "__main__":
    main()
