"""The server's port and token, chosen so that a page that is still open finds the same command's next run.

The port and a key are kept in the data folder. Each run's token is the HMAC, under that key, of its port and a fresh
public nonce. A page with the key can work it out, and never sends the key, so a stranger on that port cannot.
"""

import hashlib
import hmac
import json
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from bestframe_plugin.assets import data_folder
from bestframe_plugin.errors import SetupError, os_errors_as
from bestframe_plugin.files import write_whole

_FORMAT = 1


class Address:
    def __init__(self, review: str, port: int) -> None:
        """`review` is any ASCII text that tells this review from others. Raises SetupError where `port` is taken."""
        path = data_folder() / "review" / f"{hashlib.sha256(review.encode()).hexdigest()[:32]}.json"
        last_port, self.key = _read(path)
        self.listener = _listen(port, last_port)
        # Connections inherit this. Without it, each small answer waits 40 ms.
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self.listener.getsockname()[1]
        self.nonce = secrets.token_hex(16)
        self.token = hmac.new(self.key.encode(), f"{self.port} {self.nonce}".encode(), "sha256").hexdigest()[:40]
        with suppress(OSError):  # then only an earlier run's page is cut off
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(path, json.dumps({"format": _FORMAT, "port": self.port, "key": self.key}).encode())


def _read(path: Path) -> tuple[int, str]:
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case {"port": int(port), "key": str(key)} if key:
                return port, key
    return 0, secrets.token_hex(32)


def _listen(port: int, last_port: int) -> socket.socket:
    with suppress(OSError, OverflowError):
        return socket.create_server(("127.0.0.1", port or last_port))
    with os_errors_as(SetupError, f"Port {port} cannot be used"):
        return socket.create_server(("127.0.0.1", port))
