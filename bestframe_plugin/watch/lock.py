"""One watcher to a folder."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import SetupError


class AlreadyWatched(SetupError):
    """Another watcher has the folder."""


@contextmanager
def watcher_lock(folder: AnyPath, state: Path) -> Iterator[None]:
    """Locks the state, and where the system can, the folder too, which stops a watcher with other state."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(state.with_suffix(".lock"), timeout=0))
            if sys.platform != "win32" and isinstance(folder, Path):
                import fcntl

                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (Timeout, BlockingIOError) as error:
            raise AlreadyWatched(f"Another bestframe is already watching {folder}.") from error
        except OSError:  # NFS locks only what is open for writing, which a folder cannot be
            pass
        yield
