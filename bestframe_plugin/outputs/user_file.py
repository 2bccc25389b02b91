"""A font or a logo, held as its bytes: every worker then has it, and a watcher can tell when it has changed."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bestframe_plugin.errors import OptionError, os_errors_as

_MOST_BYTES = 64 << 20


@dataclass(frozen=True, slots=True)
class UserFile:
    name: str = field(compare=False)
    data: bytes = field(repr=False)

    @classmethod
    def read(cls, given: str | os.PathLike[str]) -> Self:
        """Raises OptionError."""
        path = Path(given)
        with os_errors_as(OptionError, f"Cannot read {path}"):
            if not path.is_file():
                raise OptionError(f"There is no file {path}.")
            if path.stat().st_size > _MOST_BYTES:
                raise OptionError(f"{path} is too large. It may have {_MOST_BYTES >> 20} MB.")
            return cls(path.name, path.read_bytes())

    def __str__(self) -> str:
        return hashlib.sha256(self.data).hexdigest()
