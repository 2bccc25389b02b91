"""How many processor cores this process may really use, and how many of them one video should."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path


def limit_library_threads() -> None:
    """Before they are imported. Frames are measured side by side on our own threads, which their pools would fight."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")


@cache
def usable_cores() -> int:
    """BESTFRAME_THREADS, or the cores that it may run on, less where a container or a systemd unit has a quota."""
    if (asked := os.environ.get("BESTFRAME_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *map(math.ceil, cpu_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")))])


class _Load:
    """Threads for decoding and measuring only get in each other's way once every core has a video of its own."""

    def __init__(self) -> None:
        self.most_cores = sys.maxsize  # for a worker process, what the others leave it
        self._passes: set[object] = set()

    def cores_for_a_video(self) -> int:
        return max(min(usable_cores() // (1 + len(self._passes)), self.most_cores), 1)

    @contextmanager
    def decoding(self) -> Iterator[int]:
        """Around a pass of a decoder. It gives the cores for that pass."""
        cores, own = self.cores_for_a_video(), object()
        self._passes.add(own)
        try:
            yield cores
        finally:
            self._passes.remove(own)


LOAD = _Load()


def cpu_quotas(root: Path, membership: Path) -> list[float]:
    """In cores, for the process's control group and those above it, under either version of the interface."""
    groups, quotas = [Path()], []
    with suppress(OSError, StopIteration):
        own = Path(next(line[4:] for line in membership.read_text().splitlines() if line.startswith("0::/")))
        groups = [own, *own.parents]
    files = [[root / group / "cpu.max"] for group in groups]
    for parts in [*files, [root / "cpu/cpu.cfs_quota_us", root / "cpu/cpu.cfs_period_us"]]:
        with suppress(OSError, ValueError):  # "max" is no quota, as is -1
            quota, period = map(int, " ".join(part.read_text() for part in parts).split())
            quotas += [quota / period] if quota > 0 else []
    return quotas
