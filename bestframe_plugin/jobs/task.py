"""One video's work as it is handed to a thread, a process or another machine. All of it can be pickled."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, Literal, NamedTuple, Self, TypeVar

from bestframe_plugin.buckets.paths import path_of
from bestframe_plugin.errors import DecodeError, OccupiedError, OutputError, SetupError, explain
from bestframe_plugin.features.devices import Device
from bestframe_plugin.jobs import STALL_SECONDS
from bestframe_plugin.jobs.declarations import Job, SpriteJob, StillJob
from bestframe_plugin.jobs.settings import Reading
from bestframe_plugin.outputs.sinks import Sink
from bestframe_plugin.results import Progress
from bestframe_plugin.storage import remove_staged, staging_label
from bestframe_plugin.video.containers.discs import named_as_film
from bestframe_plugin.video.io.inputs import Source

_SLOWEST_BYTES_A_SECOND = 10**6  # a long stretch without keyframes is decoded in silence

AnyJob = TypeVar("AnyJob", bound=Reading)
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Task(Generic[AnyJob]):
    video: str | Path | Source
    job: AnyJob
    sink: Sink = field(default_factory=Sink)
    stall_seconds: float = STALL_SECONDS
    version: str = ""  # of the video, which starts with its size
    unreadable: str | None = None  # why it is known to fail, as for a folder that cannot be listed

    @property
    def name(self) -> str:
        return str(self.video)

    def stall_limit(self) -> float:
        """The seconds that its worker may go without progress."""
        size = int(self.version.partition(":")[0] or 0)
        with suppress(OSError, ValueError):
            size = os.path.getsize(self.name)  # noqa: PTH202  (it may be an address)
        return self.stall_seconds + size / _SLOWEST_BYTES_A_SECOND

    def on(self, device: Device) -> Self:
        return replace(self, job=replace(self.job, device=device))

    def placed(self, device: Device) -> Self:
        """On this device, unless it names one."""
        return self.on(device) if self.job.device == "auto" else self

    def remove_staged(self) -> None:
        """Remove what a killed worker left half-written for this video, and nothing else."""
        video = path_of(self.name)
        beside = named_as_film(video).parent
        for job in self.job.parts if isinstance(self.job, Job) else ():
            depth = len(Path(job.out.pattern).parts) - 1 if isinstance(job, StillJob) else 0
            depth = 2 if isinstance(job, SpriteJob) and job.naming else depth
            remove_staged(job.out.folder or beside, staging_label(video), depth)


class Failure(NamedTuple):
    """The fault is of this version of the file; of the moment, as a full disk is; of the worker; or of the setup."""

    reason: str
    fault: Literal["file", "transient", "crash", "setup"]


TaskWork = Callable[[Task[AnyJob], Progress], Outcome]


def attempt(work: TaskWork[AnyJob, Outcome], task: Task[AnyJob], on_progress: Progress) -> Outcome | Failure:
    try:
        if task.unreadable:
            raise DecodeError(task.unreadable)
        return work(task, on_progress)
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Failure:
    reason = explain(error)
    if isinstance(error, SetupError):
        return Failure(reason, "setup")
    if isinstance(error, MemoryError):
        return Failure(reason, "crash")
    is_of_system = isinstance(error, OutputError | OSError) or isinstance(error.__cause__, OSError)
    return Failure(reason, "transient" if is_of_system and not isinstance(error, OccupiedError) else "file")
