"""Where a job's outputs go. A job writes through the claim that its sink gives it for each video."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard

from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import OptionError
from bestframe_plugin.outputs.ownership import Choice, Claim, Occupant
from bestframe_plugin.outputs.tags import Owner, Purpose
from bestframe_plugin.video.io.origin import Origin


@dataclass(frozen=True)
class Sink:
    """Folders and buckets, which share one rule for what may be replaced or removed. See `Claim`."""

    force: bool = False
    mirrored: bool = False
    has_siblings: bool = True
    keeps_others: bool = False  # a file of the user's under an output's name stands in for it, and is no failure
    earlier: tuple[str, ...] = ()  # the outputs of an earlier version of the video, to remove unless made again

    def claim(self, origin: Origin) -> Claim:
        return Claim(origin, force=self.force, mirrored=self.mirrored, has_siblings=self.has_siblings)


@dataclass(frozen=True)
class Memory(Sink):
    """Collects the files, with the names and bytes that they would have beside their video."""

    files: dict[str, bytes] = field(default_factory=dict)
    most_files: int | None = None
    names_job: bool = True  # if not, no job takes such a file for its own, wherever the user saves it

    def claim(self, origin: Origin) -> Claim:
        return _MemoryClaim(origin, self)


class _MemoryClaim(Claim):
    is_lasting = False

    def __init__(self, origin: Origin, memory: Memory) -> None:
        super().__init__(origin)
        self._memory = memory
        self.default_folder = Path()

    def for_job(self, purpose: Purpose) -> Claim:
        return super().for_job(purpose) if self._memory.names_job else self

    def owner(self, output: AnyPath) -> Owner:
        return self.owner_beside(Path(str(output)))

    def occupant(self, path: AnyPath) -> Occupant:
        return Occupant.FREE

    def choose(self, paths_for: Callable[[str], Sequence[AnyPath]]) -> Choice:
        count = len(self._memory.files) + len(paths_for(self.video.stem))
        if self._memory.most_files and count > self._memory.most_files:
            raise OptionError(f"That makes {count:,} files or more, and {self._memory.most_files:,} is the most.")
        return Choice(self.video.stem, [])

    def check(self, path: AnyPath, *, unchanged: bool = False) -> bool:
        return False

    def follows_place(self, output: AnyPath) -> bool:
        return False

    def is_on_disk(self, output: AnyPath) -> TypeGuard[Path]:
        return False

    def upload(self, path: AnyPath, data: bytes) -> None:
        self._memory.files[str(path)] = data

    def read(self, output: AnyPath) -> bytes:
        return self._memory.files[str(output)]
