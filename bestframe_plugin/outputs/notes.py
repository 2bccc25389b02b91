"""Notes in the user's data folder that stand in for the tag of an output that has no place for one.

A note is found by the output's size and hash, so it holds wherever the output is moved. Format 2 is the file
`notes/<size>/<hash>-<route>`, which holds `bestframe/2 <route> <fingerprint> <hash>`. Format 1 lay in `written/` and
held `bestframe/1 <route> <hash> <size> [<earlier hash>]`.
"""

import os
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.assets import data_folder, sha256_of
from bestframe_plugin.files import write_whole
from bestframe_plugin.outputs.tags import Owner


def write(content: Path, owner: Owner) -> None:
    """Note whose output a file with this content is. Where that fails, a later run asks for --force."""
    with suppress(OSError):
        if digest := sha256_of(content):
            _store(content.stat().st_size, digest, owner)


def owners(path: Path) -> list[Owner]:
    """Two videos can give the same marker file, so there may be several."""
    found = []
    with suppress(OSError, ValueError):
        if (folder := _folder_for(path)).is_dir():
            for note in folder.glob(f"{sha256_of(path)}-*"):
                _, route, fingerprint, _ = note.read_text("ascii").split()
                found.append(Owner.parse(route, fingerprint))
    return found


def _folder_for(path: Path) -> Path:
    _migrate_format_1()
    return data_folder() / "notes" / str(path.stat().st_size)


def _store(size: int, digest: str, owner: Owner) -> None:
    (folder := data_folder() / "notes" / str(size)).mkdir(parents=True, exist_ok=True)
    write_whole(folder / f"{digest}-{owner.route}", owner.text(digest).encode())


def _migrate_format_1() -> None:
    with suppress(OSError), os.scandir(data_folder() / "written") as listing:
        for note in map(Path, listing):
            with suppress(OSError, ValueError):
                _, route, digest, size, *_ = note.read_text("ascii").split()
                _store(int(size), digest, Owner(route))
                note.unlink()
