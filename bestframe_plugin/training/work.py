"""The work folder, which lets training go on after an interruption, and going through clips side by side."""

import hashlib
import io
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bestframe_plugin.assets import cache_folder, sha256_of
from bestframe_plugin.cores import usable_cores
from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import write_whole
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Progress

_MOST_CLIPS_AT_ONCE = 4

Arrays = dict[str, NDArray[Any]]
_loading = threading.Lock()  # Python 3.11.5 to 3.11.7 cannot safely parse NumPy's headers on two threads

_Result = TypeVar("_Result")


def work_folder() -> Path:
    return cache_folder() / "training"


def fingerprint(clip: RatedClip, *more: object) -> str:
    """Of its video's content, its rated frames, and whatever else a result depends on."""
    return hashlib.sha256(repr((sha256_of(clip.path), list(clip.means), more)).encode()).hexdigest()[:24]


def stored(path: Path, make: Callable[[], Arrays]) -> Arrays:
    """The arrays at `path`, which are made and saved first if need be."""
    if not path.exists():
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **make())
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds tiny pictures of people
        write_whole(path, buffer.getvalue())
    with _loading, np.load(path) as arrays:
        return dict(arrays)


def for_each(
    clips: Sequence[RatedClip], work: Callable[[RatedClip], _Result], stage: str, on_progress: Progress
) -> list[_Result]:
    """On threads, with any failure named by its clip."""

    def named(clip: RatedClip) -> _Result:
        try:
            return work(clip)
        except DecodeError as error:
            raise DecodeError(f"{clip.path}: {error}") from error

    pool, results = ThreadPoolExecutor(min(usable_cores(), _MOST_CLIPS_AT_ONCE)), []
    try:
        for result in pool.map(named, clips):
            results.append(result)
            on_progress(stage, len(results), len(clips))
    finally:
        pool.shutdown(cancel_futures=True)
    return results
