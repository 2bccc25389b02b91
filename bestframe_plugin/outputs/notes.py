"""Notes in the user's data folder that stand in for the tag of an output that has no place for one.

A note is found by the output's size and hash, so it holds wherever the output is moved. Format 3 is the file
`notes/<size>/<hash>-<route><name><folder>`, which holds the line of a tag. In format 2 its name ends with the route.
Format 1 lay in `written/` and held `bestframe/1 <route> <hash> <size> [<earlier hash>]`.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.assets import data_folder, sha256_of
from bestframe_plugin.files import write_whole
from bestframe_plugin.outputs.tags import Owner, owner_in_line


def write(content: Path | bytes, owner: Owner) -> None:
    """Note whose output a file with this content is. Where that fails, a later run asks for --force."""
    with suppress(OSError):
        if digest := _digest(content):
            _store(_size(content), digest, owner)


def owners(content: Path | bytes) -> list[Owner]:
    """Two videos can give the same marker file, so there may be several."""
    found = []
    with suppress(OSError):
        if (folder := _folder_for(content)).is_dir() and (digest := _digest(content)):
            for note in folder.glob(f"{digest}-*"):
                if owner := owner_in_line(note.read_bytes(), digest):
                    found.append(owner)
    return found


def _size(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def _digest(content: Path | bytes) -> str | None:
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else sha256_of(content)


def _folder_for(content: Path | bytes) -> Path:
    _migrate_format_1()
    return data_folder() / "notes" / str(_size(content))


def _store(size: int, digest: str, owner: Owner) -> None:
    (folder := data_folder() / "notes" / str(size)).mkdir(parents=True, exist_ok=True)
    write_whole(folder / f"{digest}-{owner.route}{owner.name}{owner.folder}", owner.text(digest).encode())


def _migrate_format_1() -> None:
    with suppress(OSError), os.scandir(data_folder() / "written") as listing:
        for note in map(Path, listing):
            with suppress(OSError, ValueError):
                _, route, digest, size, *_ = note.read_text("ascii").split()
                _store(int(size), digest, Owner(route))
                note.unlink()
