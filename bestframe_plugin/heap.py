"""Keeping glibc from holding on to the memory of freed frames. Elsewhere these do nothing."""

import ctypes
import math
import platform
from functools import cache

from bestframe_plugin.cores import usable_cores

_M_ARENA_MAX = -8  # from malloc.h
_CORES_PER_ARENA = 4


def limit_memory_arenas() -> None:
    """For a process of our own. A heap for each thread nearly doubles the peak."""
    if library := _glibc():
        library.mallopt(_M_ARENA_MAX, math.ceil(usable_cores() / _CORES_PER_ARENA))


def release_freed_memory() -> None:
    """A long pass of the decoder leaves holes that are just too small for the next frame."""
    if library := _glibc():
        library.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
