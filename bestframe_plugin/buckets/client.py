"""Requests to S3, with the user's usual AWS settings.

A failure is an OSError in our own words, since the server's and boto3's may quote a key, a signature or the endpoint.
"""

import base64
import errno
import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from bestframe_plugin.errors import SetupError

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

_CONNECT_SECONDS, _READ_SECONDS = 10, 20
_BODY_TRIES = 3  # boto3 repeats a request, but not a body that breaks off
_DIRECTORY_SUFFIXES = ("--x-s3", "--xa-s3")  # of AWS's directory buckets, and of their access points
_CHECKSUM_SETTINGS = ("request_checksum_calculation", "response_checksum_validation")
_CHANGED = errno.EEXIST, "the object was changed meanwhile"
_BY_CODE = {
    "NoSuchKey": (errno.ENOENT, "there is no such object"),
    "NoSuchBucket": (errno.ENXIO, "there is no such bucket"),
    "ConditionalRequestConflict": _CHANGED,
    "InvalidObjectState": (errno.EIO, "the object is archived, and must be restored first"),
}
_BY_STATUS = {
    403: (errno.EACCES, "access is denied ({code}), so check the credentials and their permissions"),
    412: _CHANGED,
    416: (errno.ERANGE, "the object is empty"),
    501: (errno.ENOSYS, "the server lacks a feature ({code})"),
}
_creating = threading.Lock()


class Key(Protocol):
    """An `ObjectPath`, as far as a request needs it."""

    @property
    def bucket(self) -> str: ...

    @property
    def key(self) -> str: ...


class Part(NamedTuple):
    data: bytes
    size: int  # of the whole object
    etag: str
    metadata: Mapping[str, str]


def read(path: Key, span: range | None = None, etag: str | None = None) -> Part:
    """The object, or what it has of these bytes. FileExistsError if it is no longer the one with this ETag."""
    options: dict[str, Any] = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
    for tries_left in reversed(range(_BODY_TRIES)):
        with _connected() as s3:
            answer = s3.get_object(Bucket=path.bucket, Key=path.key, **options)
        with closing(answer["Body"]) as body:
            if etag not in (None, answer["ETag"]):
                raise OSError(*_CHANGED)
            size = int(answer.get("ContentRange", "").rpartition("/")[2] or answer["ContentLength"])
            if span and answer["ContentLength"] != len(range(span.start, min(span.stop, size))):
                raise OSError(errno.EIO, "the server did not send the bytes that were asked for")
            try:
                with _connected():
                    data = body.read()
                break
            except OSError:
                if not tries_left:
                    raise
    return Part(data, size, answer["ETag"], {key.lower(): value for key, value in answer["Metadata"].items()})


def write(path: Key, data: bytes, content_type: str, metadata: Mapping[str, str], replaces: str | None) -> str:
    """Returns the ETag. FileExistsError unless the key is free, or holds the object whose ETag is `replaces`."""
    options: dict[str, Any] = {"ContentType": content_type, "Metadata": metadata}
    if not _is_in_directory_bucket(path):  # all others know this checksum, and Object Lock demands one
        options["ContentMD5"] = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
    with _connected() as s3:
        put = partial(s3.put_object, Bucket=path.bucket, Key=path.key, Body=data, **options)
    return str(_on_condition(put, {"IfMatch": replaces} if replaces else {"IfNoneMatch": "*"})["ETag"])


def delete(path: Key, etag: str) -> None:
    with _connected() as s3:
        remove = partial(s3.delete_object, Bucket=path.bucket, Key=path.key)
    _on_condition(remove, {"IfMatch": etag})


def listing(prefix: Key, *, deep: bool = True, page: int = 1000) -> Iterator[tuple[str, str]]:
    """Each key that starts so, in order, with a version in the manner of `file_version`."""
    if not _is_in_directory_bucket(prefix):
        return _as_listed(prefix.bucket, prefix.key, deep, page)
    folder = prefix.key[: prefix.key.rfind("/") + 1]  # these list only whole folders, and in no order
    entries = _as_listed(prefix.bucket, folder, deep, page)
    return iter(sorted(entry for entry in entries if entry[0].startswith(prefix.key)))


def holds_objects(folder: Key) -> bool:
    return any(_as_listed(folder.bucket, folder.key, True, 1))


def version_of(path: Key) -> str | None:
    """None where there is nothing. It comes from a listing if it can, since headers may round the time otherwise."""
    if not _is_in_directory_bucket(path):
        with suppress(PermissionError):  # one may read an object without the right to list it
            key, version = next(_as_listed(path.bucket, path.key, True, 1), (None, None))
            return version if key == path.key else None
    with suppress(FileNotFoundError), _connected() as s3:
        answer = s3.head_object(Bucket=path.bucket, Key=path.key)
        return _version(answer["ContentLength"], answer["ETag"], answer["LastModified"])
    return None


def _is_in_directory_bucket(path: Key) -> bool:
    return path.bucket.endswith(_DIRECTORY_SUFFIXES)


def _as_listed(bucket: str, prefix: str, deep: bool, page: int) -> Iterator[tuple[str, str]]:
    options: dict[str, Any] = {"PaginationConfig": {"PageSize": page}} | ({} if deep else {"Delimiter": "/"})
    with _connected() as s3:
        for answer in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, **options):
            for entry in answer.get("Contents", ()):
                yield entry["Key"], _version(entry["Size"], entry.get("ETag", ""), entry["LastModified"])


def _version(size: int, etag: str, modified: datetime) -> str:
    bare_etag = etag.strip('"')
    return f"{size}:{bare_etag}:{int(modified.timestamp()) * 10**9}"


def _on_condition(request: Callable[..., Any], condition: Mapping[str, str]) -> Any:
    """Some servers refuse conditions. There the caller's look, just before, is all that can be done."""
    try:
        with _connected():
            return request(**condition)
    except FileNotFoundError:
        raise OSError(*_CHANGED) from None
    except OSError as error:
        if error.errno != errno.ENOSYS:
            raise
    with _connected():
        return request()


@contextmanager
def _connected() -> Iterator["S3Client"]:
    try:
        from botocore import exceptions
    except ImportError:
        raise SetupError("Buckets need boto3. Install bestframe with its `s3` extra.") from None
    try:
        with _creating:
            s3 = _client(os.getpid(), frozenset(pair for pair in os.environ.items() if pair[0].startswith("AWS_")))
        yield s3
    except exceptions.ClientError as error:
        code = re.sub(r"[^A-Za-z]", "", error.response.get("Error", {}).get("Code") or "")[:40] or "no reason given"
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        if (error.operation_name, status) == ("HeadObject", 404):  # whose answer has no body to hold a code
            code = "NoSuchKey"
        number, text = _BY_CODE.get(code) or _BY_STATUS.get(
            status, (errno.EIO, "the server answered {status} ({code})")
        )
        raise OSError(number, text.format(code=code, status=status)) from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
        _client.cache_clear()  # which would never look for them again
        raise OSError(errno.EACCES, "no AWS credentials were found, in the environment or in a profile") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise OSError(errno.EIO, f"the connection to the server failed ({type(error).__name__})") from None
    except (exceptions.BotoCoreError, ValueError) as error:
        raise OSError(errno.EINVAL, f"the name or the AWS settings cannot be used ({type(error).__name__})") from None


@lru_cache(1)
def _client(process: int, settings: object) -> "S3Client":
    """Threads share it. A forked child, or a program that has changed its settings, gets a new one."""
    import boto3
    import botocore.session
    from botocore.config import Config

    session = botocore.session.get_session()
    # boto3's default checksums break writes on Google Cloud Storage, and ranged reads on some versions of Ceph.
    checksums: dict[str, Any] = {
        name: "when_required"
        for name in _CHECKSUM_SETTINGS
        if name not in session.get_scoped_config() and f"AWS_{name.upper()}" not in os.environ
    }
    config = Config(connect_timeout=_CONNECT_SECONDS, read_timeout=_READ_SECONDS, **checksums)
    return boto3.Session(botocore_session=session).client("s3", config=config)
