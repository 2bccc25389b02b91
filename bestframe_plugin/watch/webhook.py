"""Posting a finished video's JSON, signed by the Standard Webhooks scheme. No message holds the address or secret."""

import base64
import hashlib
import hmac
import os
import threading
import time
from contextlib import closing, suppress
from http.client import responses
from pathlib import Path
from urllib.parse import urlsplit

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from bestframe_plugin.addresses import is_address
from bestframe_plugin.buckets.paths import AnyPath
from bestframe_plugin.errors import DecodeError, OptionError
from bestframe_plugin.files import text_of
from bestframe_plugin.jobs.result import Result
from bestframe_plugin.outputs.reports import json_line
from bestframe_plugin.video.io.http import Client
from bestframe_plugin.watch.runner import SECRET_VARIABLE, STOPPED, Failure

_LEAST_SECRET_BYTES = 24  # as the scheme asks
_MOST_FILE_BYTES = 4096
_MOST_POSTING = 8
_GONE = 410  # by which a receiver asks for no more
_LONGEST_PAUSE_SECONDS = 3600
_ADVICE = "Make one with: echo whsec_$(openssl rand -base64 32)"


class Webhook:
    def __init__(self, url: str, secret_file: Path | None) -> None:
        """Raises OptionError."""
        self._url, self._key = _checked(url.strip()), _key_of(secret_file)
        self._posting: set[Client] = set()
        self._lock, self._closed, self._slots = threading.Lock(), False, threading.Semaphore(_MOST_POSTING)
        self._paused_until = float("-inf")  # by a Retry-After, which holds for every video

    def post(self, video: AnyPath, version: str, result: Result) -> Failure | None:
        """The same version of a video with the same outputs gives the same body and id."""
        message = {"event": "done", "picks": []} | result.report | {"video": str(video)} | result.outputs
        body = json_line(message).encode()
        name = f"msg_{hashlib.sha256(f'{version}:{result.digest}:'.encode() + body).hexdigest()[:32]}"
        with self._slots, closing(Client()) as client:
            with self._lock:
                if self._closed:
                    return STOPPED
                if pause := self._pause_left():
                    return Failure(f"The server has asked for a pause, which ends in {pause:.0f} s.", False, pause)
                self._posting.add(client)
            try:
                answer = client.post(self._url, body, self._headers(name, body))
            except DecodeError as error:
                return Failure(str(error))
            finally:
                with self._lock:
                    self._posting.discard(client)
            status = answer.status_code
            if status // 100 == 2:
                return None
            with self._lock:
                pause = _seconds_of(answer.headers.get("Retry-After", "0"))
                self._paused_until = max(self._paused_until, time.monotonic() + pause)
        reason = f"The server answered {status} {responses.get(status, '')}".strip() + "."
        return Failure(reason, status == _GONE, self._pause_left())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for client in self._posting:
                client.interrupt()

    def _pause_left(self) -> float:
        return max(self._paused_until - time.monotonic(), 0)

    def _headers(self, name: str, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))
        signature = base64.b64encode(hmac.digest(self._key, f"{name}.{now}.".encode() + body, "sha256")).decode()
        return {
            "Content-Type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{signature}",
        }


def _seconds_of(retry_after: str) -> float:
    """The header gives seconds or a date. Anything else counts as no pause."""
    with suppress(InvalidHeader, ValueError, OverflowError):
        return min(Retry().parse_retry_after(retry_after), _LONGEST_PAUSE_SECONDS)
    return 0


def _checked(url: str) -> str:
    with suppress(ValueError):
        if is_address(url) and urlsplit(url).hostname and urlsplit(url).port != 0:
            return url
    raise OptionError("--webhook takes an http or https address.")


def _key_of(file: Path | None) -> bytes:
    """The file's name is not told either, since the secret itself may have been given in its place."""
    text = os.environ.get(SECRET_VARIABLE)
    if file:
        try:
            with file.open("rb") as opened:
                text = text_of(opened.read(_MOST_FILE_BYTES)) or ""
        except OSError as error:
            raise OptionError(f"The file named by --webhook-secret-file cannot be read: {error.strerror}.") from None
    if text is None:
        raise OptionError(f"--webhook needs a secret, in {SECRET_VARIABLE} or in --webhook-secret-file. {_ADVICE}")
    with suppress(ValueError):
        coded = "".join(text.split()).strip("\ufeff\"'").removeprefix("whsec_").rstrip("=")
        if len(key := base64.b64decode(coded + "=" * (-len(coded) % 4), validate=True)) >= _LEAST_SECRET_BYTES:
            return key
    raise OptionError(f"The webhook's secret must be at least {_LEAST_SECRET_BYTES} bytes in base64. {_ADVICE}")
