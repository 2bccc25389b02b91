"""Fetch the clips of a `clips.csv` from their repositories with git, and check each against its hash.

A path such as `hls/part{000..120}.ts` names numbered segments. They are joined, checked, and copied into an MP4 file.
"""

import csv
import hashlib
import re
import subprocess
import sys
import tempfile
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import click

from bestframe_plugin.assets import sha256_of
from bestframe_plugin.files import write_whole

_SEGMENTS = re.compile(r"(.*)\{(\d+)\.\.(\d+)\}(.*)")


@click.command(help=__doc__)
@click.argument("clips", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--remote", default="https://github.com/{owner}/{name}", show_default=True, help="A repository's address."
)
def main(clips: Path, out: Path, remote: str) -> None:
    with clips.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if not _is_there(out / row["video"], row)]
    lost, origin = 0, itemgetter("source", "commit")
    for (source, commit), group in groupby(sorted(rows, key=origin), origin):
        owner, name = source.split("/")
        with tempfile.TemporaryDirectory() as store:
            _git(store, "init", "--bare")
            _git(store, "remote", "add", "origin", remote.format(owner=owner, name=name))
            _git(store, "fetch", "--depth=1", "--filter=blob:none", "origin", commit)  # files come only when asked for
            for row in group:
                content = stored(store, commit, row["path"])
                if hashlib.sha256(content).hexdigest() == row["sha256"]:
                    (out / row["video"]).parent.mkdir(parents=True, exist_ok=True)
                    write_whole(out / row["video"], remuxed(content) if _SEGMENTS.match(row["path"]) else content)
                else:
                    lost += 1
                    click.echo(f"{row['video']} could not be had from {source}.", err=True)
    click.echo(f"{len(rows) - lost} clips fetched, {lost} missing")
    sys.exit(int(lost > 0))


def stored(store: str, commit: str, path: str) -> bytes:
    """The file's bytes, or those of its segments in numeric order."""
    paths = [path]
    if found := _SEGMENTS.match(path):
        before, first, last, after = found.groups()
        paths = [f"{before}{number:0{len(first)}}{after}" for number in range(int(first), int(last) + 1)]
    return b"".join(_git(store, "cat-file", "blob", f"{commit}:{part}") for part in paths)


def remuxed(transport_stream: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        joined, copy = Path(folder, "joined.ts"), Path(folder, "copy.mp4")
        joined.write_bytes(transport_stream)
        streams = ["-map", "0:v:0", "-map", "0:a:0?"]
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", joined, *streams, "-c", "copy", copy], check=True)
        return copy.read_bytes()


def _is_there(path: Path, row: dict[str, str]) -> bool:
    """The hash of segments was checked before they were remuxed, since the result varies with FFmpeg's version."""
    return path.exists() if _SEGMENTS.match(row["path"]) else sha256_of(path) == row["sha256"]


def _git(folder: str, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", folder, *arguments], stdin=subprocess.DEVNULL, capture_output=True).stdout


if __name__ == "__main__":
    main()
