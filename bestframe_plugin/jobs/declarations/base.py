"""What every job has: a place for its outputs, and perhaps other jobs to do with it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from bestframe_plugin.addresses import is_place_for_outputs
from bestframe_plugin.buckets.paths import AnyPath, ObjectPath, folder_of, name_of, path_of
from bestframe_plugin.errors import OptionError
from bestframe_plugin.jobs.options import Kind, option, whole
from bestframe_plugin.jobs.settings import PathInput, Reading
from bestframe_plugin.outputs.naming import Destination

Out = PathInput | ObjectPath | None


@dataclass(frozen=True, slots=True)
class Place:
    """Where one output goes: beside its video, unless one of these is given."""

    folder: AnyPath | None = None
    file: AnyPath | None = None

    @classmethod
    def of(cls, out: "str | Place | None") -> "Place":
        """What -o names. A name without a suffix is a folder."""
        if not isinstance(out, str):
            return out or cls()
        path = path_of(out)
        is_folder = path.is_dir() or out.endswith(("/", os.sep)) or not path.suffix
        return cls(folder=folder_of(out)) if is_folder else cls(file=path)

    @property
    def suits_many_videos(self) -> bool:
        return not self.file


def _read_out(out: Any) -> Any:
    """Its text, which the job goes on to read."""
    if isinstance(out, Destination | Place):
        return out
    text = name_of(out)
    if not is_place_for_outputs(text):
        raise OptionError("This must lead to a file, a folder or s3://BUCKET/KEY, not to an address.")
    return text


def out_option(help: str) -> Any:
    return option(None, help, Kind(_read_out, "PATH"), name="output", short="o")


def count_option(default: int | None, help: str, most: int = 1000) -> Any:
    return option(default, help, whole(1, most), short="n")


class Job(Reading):
    """Something to make from a video."""

    COMMAND: ClassVar[str]

    out: Any = None  # each job declares its own
    also: "tuple[Job, ...]" = ()  # what else to make while the video is open

    @property
    def parts(self) -> "tuple[Job, ...]":
        return self, *self.also

    @property
    def is_chosen(self) -> bool:
        """Whether a person chose its frames. No automatic pick replaces those."""
        return False

    def check_inputs(self, names: Sequence[str]) -> None:
        """Raises OptionError for options that do not suit inputs of these names, whatever they hold."""

    def require_file(self, is_file: bool) -> None:
        """Raises OptionError if it needs a video that other programs can find by its path."""
        for other in self.also:
            other.require_file(is_file)

    def absolute(self, folder: AnyPath | None = None) -> Self:
        """For another process to run. With a folder, all its outputs go there."""
        own = folder or self.out.folder
        also = tuple(other.absolute(folder) for other in self.also)
        return replace(self, out=replace(self.out, folder=own and own.absolute()), also=also)


class FileJob(Job):
    """Makes one file, or one set of files with fixed names."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("out", Place.of(self.out))
