"""The place of an object in a bucket, with as much of `Path` as naming an output takes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import TypeAlias

from bestframe_plugin.addresses import BUCKET_ADDRESS
from bestframe_plugin.buckets import client

ODD_PARTS = frozenset(("", ".", ".."))
"""What may stand between two slashes of a key, and means something else in a path."""


@dataclass(frozen=True, slots=True)
class ObjectPath:
    """A key is only text: nothing in it is decoded or tidied. A folder's key is empty, or ends with a slash.

    It is no `os.PathLike`, so that it can never be taken for a local file.
    """

    bucket: str
    key: str = ""

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def __truediv__(self, name: str | PurePath) -> "ObjectPath":
        return ObjectPath(self.bucket, self.as_folder().key + (name if isinstance(name, str) else name.as_posix()))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def stem(self) -> str:
        return self.name.removesuffix(self.suffix)

    @property
    def parent(self) -> "ObjectPath":
        key = self.key.removesuffix("/")
        return ObjectPath(self.bucket, key[: key.rfind("/") + 1])

    def as_folder(self) -> "ObjectPath":
        return ObjectPath(self.bucket, f"{self.key}/") if self.name else self

    def with_name(self, name: str) -> "ObjectPath":
        return self.parent / name

    def with_stem(self, stem: str) -> "ObjectPath":
        return self.with_name(stem + self.suffix)

    def joinpath(self, *parts: str) -> "ObjectPath":
        return self / "/".join(parts)

    def absolute(self) -> "ObjectPath":
        return self

    resolve = absolute

    def is_absolute(self) -> bool:
        return True

    def is_dir(self) -> bool:
        return not self.name

    def iterdir(self) -> Iterator["ObjectPath"]:
        """The objects in this folder."""
        return (ObjectPath(self.bucket, key) for key, _ in client.listing(self.as_folder(), deep=False))

    def read_bytes(self) -> bytes:
        return client.read(self).data


AnyPath: TypeAlias = Path | ObjectPath


def name_of(path: str | os.PathLike[str] | ObjectPath) -> str:
    """The reverse of `path_of`. Text stays as it is, with any last slash."""
    return str(path) if isinstance(path, ObjectPath) else os.fspath(path)


def folder_of(name: str) -> AnyPath:
    return path.as_folder() if isinstance(path := path_of(name), ObjectPath) else path


def path_of(name: str) -> AnyPath:
    address = BUCKET_ADDRESS.fullmatch(name)
    return ObjectPath(address["bucket"], address["key"] or "") if address else Path(name)
