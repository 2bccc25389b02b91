"""Running the command and ffmpeg, and reading answers back without the code under test."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import pytest

from bestframe_plugin import cli
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.scan import SCAN
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.features.table import Features
from bestframe_plugin.video.pictures.photos import Photo
from tests.media import check_still

ROOT = Path(__file__).parents[1]
FOOTAGE = ROOT.parent / "shared" / "footage"
COMMAND = [sys.executable, "-m", "bestframe_plugin"]
X264 = "-c:v libx264 -preset veryfast -crf 18 -pix_fmt yuv420p"
ODD_NAME = 'a|b <c> =d "e" it\'s $(f) & caf\u00e9 \u65e5\nline'


def require(condition, reason):
    """Skip in a plain clone. In CI everything is installed, so there it is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def bestframe(*arguments, env=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "surrogateescape"}
        | options,
        env=os.environ | {key: str(value) for key, value in (env or {}).items()},
        timeout=300,
    )


def run(*arguments, cwd=None, env=None, stdin=None):
    """The command in this process, which saves its start. For tests that need no signal, terminal or binary output."""
    with (
        chdir(cwd or Path.cwd()),
        patch.dict(os.environ, {key: str(value) for key, value in (env or {}).items()}),
        patch.multiple(sys, argv=["bestframe", *map(str, arguments)], stdin=stdin or sys.stdin),
        patch("signal.signal"),
        patch("gc.freeze"),
        _captured(1) as stdout,
        _captured(2) as stderr,
        pytest.raises(SystemExit) as end,
    ):
        cli.main()
    return subprocess.CompletedProcess(arguments, end.value.code, *stdout, *stderr)


@contextmanager
def _captured(descriptor):
    text, redirect = [], {1: redirect_stdout, 2: redirect_stderr}[descriptor]
    with tempfile.TemporaryFile("w+", 1, "utf-8", errors="surrogateescape") as file, redirect(file):
        yield text
        file.seek(0)
        text.append(file.read())


def answers(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def ffmpeg(*arguments):
    """Strings are split at spaces, and paths are kept whole. Returns the last argument."""
    words = [word for item in arguments for word in (item.split() if isinstance(item, str) else [str(item)])]
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *words], check=True)
    return arguments[-1]


def plain_decode(path):
    """Every frame of a straight decode."""
    with av.open(str(path)) as container:
        yield from container.decode(video=0)


def rgb_frames(path, **options):
    return [frame.to_ndarray(format="rgb24", **options) for frame in plain_decode(path)]


def write_video(path, frames, rate=25, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": "17", "preset": "veryfast"} | options)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        container.mux(stream.encode())
    return path


def barcode(pixels):
    return check_still.barcode(check_still.cell_means(np.asarray(pixels)))


def wait_for(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


def probe(path, *options):
    command = ["ffprobe", "-v", "error", "-of", "json", *options, path]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def features_of(pictures, seconds=None, extractors=(), step=1):
    extractors = [SCAN, *extractors]
    records, numbers = [extract(Photo(picture), extractors) for picture in pictures], np.arange(len(pictures)) * step
    return Features.of(
        numbers, numbers / 25 if seconds is None else np.array(seconds), records, [STATISTICS, *extractors]
    )
