"""Opening a file that a client names, only if it lies under the operator's folder.

Whoever can write there can swap a link in at any moment. So the check is of the file that was opened, and the decoder
is given that open file and no path.
"""

import os
import stat
import sys
from contextlib import ExitStack
from pathlib import Path

from bestframe_plugin.serve import Refusal
from bestframe_plugin.video.io.held import HeldFile

_OUTSIDE = "The path leads out of the service's --root."


def path_under(root: Path, name: str) -> Path:
    """Judged by its spelling, before the disk is asked: on Windows, a look at a share's name is a login there."""
    path = Path(os.path.normpath(root / name))
    for spelling in (root, root.resolve()):
        if "\0" not in name and path.is_relative_to(spelling):
            return root.resolve() / path.relative_to(spelling)
    raise Refusal("forbidden", _OUTSIDE)


def open_under(root: Path, path: Path) -> HeldFile:
    """Links are followed as long as they end under `root`."""
    root, real = root.resolve(), Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        raise Refusal("forbidden", _OUTSIDE)
    try:
        descriptor = _open_without_links(root, real)
    except FileNotFoundError:
        raise Refusal("no_such_file", "There is no such file.") from None
    except OSError as error:
        raise Refusal("unreadable_video", f"The file cannot be read: {error.strerror}.") from None
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Refusal("unreadable_video", "This is a folder, pipe or device. Choose a file.")
    return HeldFile(descriptor)


if sys.platform == "win32":
    import ctypes
    import msvcrt

    def _open_without_links(root: Path, real: Path) -> int:
        descriptor, opened = os.open(real, os.O_RDONLY | os.O_BINARY), ctypes.create_unicode_buffer(1 << 15)
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        ctypes.windll.kernel32.GetFinalPathNameByHandleW(handle, opened, len(opened), 0)
        if not Path(opened.value.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")).is_relative_to(root):
            os.close(descriptor)
            raise Refusal("forbidden", _OUTSIDE)
        return descriptor

else:

    def _open_without_links(root: Path, real: Path) -> int:
        with ExitStack() as folders:
            descriptor = os.open(root, os.O_RDONLY)
            for name in real.relative_to(root).parts:
                folders.callback(os.close, descriptor)
                descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            return descriptor
