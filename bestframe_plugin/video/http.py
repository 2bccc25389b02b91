"""Range requests that always end, and whose errors and logs never hold the address, since it may carry a secret."""

import logging
import ssl
import threading
import time
from collections.abc import Iterator
from http.client import responses
from queue import Empty, SimpleQueue
from typing import Any

import requests
import truststore
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError, MaxRetryError

from bestframe_plugin.errors import DecodeError
from bestframe_plugin.files import CHUNK_BYTES

_RETRY = Retry(total=3, other=0, backoff_factor=0.5, respect_retry_after_header=False)
_READ_TIMEOUT_SECONDS = 20.0  # after which a connection counts as dropped
_DEADLINE_SECONDS = 90.0  # for the headers, and for each _LEAST_BYTES; it outlasts every retry of a silent server
_LEAST_BYTES = 1 << 18  # about 3 kB/s, which is below any line that carries video
_THREAD_NAME = "bestframe-request"
_TOO_SLOW = "The server has stalled, or is too slow. Try again, or download the file first."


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
        self._session, self._retry = requests.Session(), _RETRY
        self._session.mount("http://", HTTPAdapter(max_retries=_RETRY))
        self._session.mount("https://", _SystemTrust(max_retries=_RETRY))
        self._session.hooks["response"].append(_skip_redirect_body)
        self.restart_clock()

    def close(self) -> None:
        self._session.close()

    def restart_clock(self) -> None:
        self._deadline, self._received = time.monotonic() + _DEADLINE_SECONDS, 0

    def get(self, url: str, start: int, end: int) -> requests.Response:
        """Waits on a thread, since a socket's timeout does not end headers that trickle in."""
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        outcome: SimpleQueue[requests.Response | str] = SimpleQueue()

        def request() -> None:
            try:
                outcome.put(self._session.get(url, headers=headers, stream=True, timeout=_READ_TIMEOUT_SECONDS))
            except requests.exceptions.SSLError:
                outcome.put("No secure connection could be made. Is the server's certificate one this system trusts?")
            except Exception as error:  # a malformed address raises several kinds, and each one's text repeats it
                outcome.put(f"The address cannot be read ({type(error).__name__}).")

        threading.Thread(target=request, name=_THREAD_NAME, daemon=True).start()
        try:
            response = outcome.get(timeout=max(self._deadline - time.monotonic(), 0))
        except Empty:
            response = _TOO_SLOW
        if isinstance(response, str):
            raise DecodeError(response)
        if not response.ok:
            response.close()
            status = f"{response.status_code} {responses.get(response.status_code, '')}"  # its own words may quote us
            raise DecodeError(f"The server answered {status.strip()}.")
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
