"""Requests that always end, and whose errors and logs never hold the address, since it may carry a secret."""

import logging
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from http.client import responses
from queue import Empty, SimpleQueue
from typing import Any

import requests
import truststore
from requests.adapters import BaseAdapter, HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError, MaxRetryError

from bestframe_plugin.errors import DecodeError, HostRefused
from bestframe_plugin.files import CHUNK_BYTES

_RETRY = Retry(total=3, other=0, backoff_factor=0.5, respect_retry_after_header=False)
_READ_TIMEOUT_SECONDS = 20.0  # after which a connection counts as dropped
_DEADLINE_SECONDS = 90.0  # for the headers, and for each _LEAST_BYTES; it outlasts every retry of a silent server
_LEAST_BYTES = 1 << 18  # about 3 kB/s, which is below any line that carries video
_THREAD_NAME = "bestframe-request"
_TOO_SLOW = "The server has stalled, or is too slow. Try again, or download the file first."
_check_address = ContextVar[Callable[[str], None]]("check_address", default=lambda _: None)


def _is_not_about_our_request(_: logging.LogRecord) -> bool:
    return threading.current_thread().name != _THREAD_NAME


# These log a request's query string. A filter on their parent would not see their records.
for _name in ("urllib3.connection", "urllib3.connectionpool", "urllib3.util.retry"):
    logging.getLogger(_name).addFilter(_is_not_about_our_request)


class ConnectionLost(Exception):
    """The connection broke in mid-body, and the caller should ask again."""


class Client:
    """Raises DecodeError, with no other exception chained to it."""

    def __init__(self) -> None:
        self._session, self._retry = _CheckedSession(), _RETRY
        self._session.mount("http://", HTTPAdapter(max_retries=_RETRY))
        self._session.mount("https://", _SystemTrust(max_retries=_RETRY))
        self._session.hooks["response"].append(_skip_redirect_body)
        self._outcome: SimpleQueue[requests.Response | str] = SimpleQueue()
        self.restart_clock()

    def interrupt(self) -> None:
        """From another thread: the request under way, or else the next, fails at once."""
        self._outcome.put("The request was cancelled.")

    def close(self) -> None:
        self._session.close()

    def restart_clock(self) -> None:
        self._deadline, self._received = time.monotonic() + _DEADLINE_SECONDS, 0

    def get(self, url: str, start: int, end: int) -> requests.Response:
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        response = self._request("GET", url, headers=headers)
        if not response.ok:
            response.close()
            status = f"{response.status_code} {responses.get(response.status_code, '')}"  # its own words may quote us
            raise DecodeError(f"The server answered {status.strip()}.")
        return response

    def post(self, url: str, body: bytes, headers: dict[str, str]) -> requests.Response:
        """The answer, without its body. A redirect is not followed."""
        with self._request("POST", url, data=body, headers=headers, allow_redirects=False) as response:
            return response

    def _request(self, method: str, url: str, **options: Any) -> requests.Response:
        """Waits on a thread, since a socket's timeout does not end headers that trickle in."""
        outcome, is_read = self._outcome, method == "GET"

        def request() -> None:
            try:
                outcome.put(self._session.request(method, url, stream=True, timeout=_READ_TIMEOUT_SECONDS, **options))
            except requests.exceptions.SSLError:
                outcome.put("No secure connection could be made. Is the server's certificate one this system trusts?")
            except Exception as error:  # a malformed address raises several kinds, and each one's text repeats it
                outcome.put(f"The address cannot be {'read' if is_read else 'reached'} ({type(error).__name__}).")

        threading.Thread(target=request, name=_THREAD_NAME, daemon=True).start()
        try:
            response = outcome.get(timeout=max(self._deadline - time.monotonic(), 0))
        except Empty:
            self._outcome = SimpleQueue()  # a late answer is not that of the next request
            response = _TOO_SLOW if is_read else "The server has stalled."
        if isinstance(response, str):
            raise DecodeError(response)
        return response

    def body(self, response: requests.Response) -> Iterator[bytes]:
        """Each piece as it arrives. Raises ConnectionLost, after a pause, while there are retries left."""
        try:
            while chunk := response.raw.read1(CHUNK_BYTES, decode_content=True):
                self._received += len(chunk)
                if self._received >= _LEAST_BYTES:
                    self.restart_clock()
                elif time.monotonic() > self._deadline:
                    raise DecodeError(_TOO_SLOW)
                if response.status_code == 206:  # what has come is kept, so only drops in a row count
                    self._retry = _RETRY
                yield chunk
            return
        except HTTPError:
            pass
        try:
            self._retry = self._retry.increment("GET")
        except MaxRetryError:
            raise DecodeError("The connection keeps breaking off. Try again.") from None
        self._retry.sleep()
        raise ConnectionLost


@contextmanager
def only_where(is_allowed: Callable[[str], bool]) -> Iterator[None]:
    """Clients made in here contact no other address, first or redirected to. Raises HostRefused if one was wanted."""
    refused = threading.Event()

    def check(url: str) -> None:
        if not is_allowed(url):
            refused.set()
            raise HostRefused

    token = _check_address.set(check)
    try:
        yield
    finally:
        _check_address.reset(token)
        if refused.is_set():
            raise HostRefused from None


class _CheckedSession(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self._check = _check_address.get()  # now, since requests are made on other threads

    def get_adapter(self, url: str) -> BaseAdapter:
        """Each request comes through here with the very address that it will connect to."""
        self._check(url)
        return super().get_adapter(url)


class _SystemTrust(HTTPAdapter):
    """Trusts the system's certificates, beside the ones that come with requests."""

    def __init__(self, max_retries: Retry) -> None:
        super().__init__(max_retries=max_retries)
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": self._context}


def _skip_redirect_body(response: requests.Response, **_: object) -> None:
    """Requests would read it into memory, however long it is."""
    if response.is_redirect:
        response.close()
