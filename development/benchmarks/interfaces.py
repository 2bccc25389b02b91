"""The other ways in, each as one command that `speed.py` can time. Outputs go to the working folder."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import click

BESTFRAME = (sys.executable, "-m", "bestframe_plugin")
AT_ONCE = 2
_WHOLE_CLIP = 4000  # frames, more than any clip has. A far larger number slows the filter
_PATH = click.Path(exists=True, path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("source", type=_PATH)
def thumbnail(source: Path) -> None:
    """ffmpeg's filter, shown each clip whole."""

    def one(video: Path) -> None:
        options = ["-vf", f"thumbnail={_WHOLE_CLIP}", "-frames:v", "1", f"{video.name}.jpg"]
        subprocess.run(["ffmpeg", "-y", "-nostdin", "-i", video, *options], check=True)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(one, _videos(source)))


@main.command()
@click.argument("source", type=_PATH)
def python(source: Path) -> None:
    from bestframe_plugin import save_posters

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(lambda video: save_posters(video, "python/", device="cpu", cache=False), _videos(source)))


@main.command()
@click.argument("source", type=_PATH)
def serve(source: Path) -> None:
    """The server's start and stop are included."""
    import requests

    with _running("serve", "--port=0") as address, ThreadPoolExecutor(2 * AT_ONCE) as pool:
        for answer in pool.map(lambda video: requests.post(f"{address}/v1/pick", video.read_bytes()), _videos(source)):
            answer.raise_for_status()


@main.command()
@click.argument("video", type=_PATH)
def review(video: Path) -> None:
    """Until the page's first picture, asked for as the page does."""
    import requests

    with _running("review", str(video), "--no-browser", "--ratings=ratings.csv") as address:
        own = f"{address}/videos/{requests.get(f'{address}/session').json()['videos'][0]['id']}"
        requests.get(f"{own}/frames/{requests.get(own).json()['cards'][0]['frame']}.jpg").raise_for_status()


@contextmanager
def _running(*arguments: str) -> Iterator[str]:
    with subprocess.Popen([*BESTFRAME, *arguments, "--no-cache"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(iter(server.stdout or ())).strip().rstrip("/")
        finally:
            server.terminate()


def _videos(source: Path) -> list[Path]:
    return sorted(source.iterdir()) if source.is_dir() else [source]


if __name__ == "__main__":
    main()
