"""A video in a file that is open already, and so stays the same whatever becomes of its path."""

import io
import os
import threading

from bestframe_plugin.video.io.cursor import Ranged


class HeldFile(Ranged):
    def __init__(self, descriptor: int) -> None:
        self._file, self._lock = io.FileIO(descriptor), threading.Lock()
        self.size = os.fstat(descriptor).st_size

    def close(self) -> None:
        self._file.close()

    def read(self, start: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(min(start, self.size))
            return self._file.read(max(min(length, self.size - start), 0))
