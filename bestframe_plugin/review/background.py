"""The searches through all the videos, which go on while single videos are reviewed."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from bestframe_plugin.errors import BestFrameError

_Result = TypeVar("_Result")
_THREADS = 2  # so that finding the people does not wait for the grid


class Background:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS)
        self._is_closed = False

    def start(self, work: Callable[[], _Result]) -> Future[_Result]:
        return self._threads.submit(work)

    def stop_if_closed(self, *_: object) -> None:
        """Long work calls this now and then. It can stand for a progress callback."""
        if self._is_closed:
            raise BestFrameError("The server is stopping.")

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(cancel_futures=True)
