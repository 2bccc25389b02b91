"""Listening, and running the application on uvicorn."""

import ipaddress
import math
import socket

import uvicorn

from bestframe_plugin.errors import OptionError, SetupError
from bestframe_plugin.jobs.pools import MachinePool
from bestframe_plugin.serve import TOKEN_VARIABLE
from bestframe_plugin.serve.access import Access
from bestframe_plugin.serve.app import App
from bestframe_plugin.serve.routes import Settings
from bestframe_plugin.serve.uploads import remove_abandoned
from bestframe_plugin.serve.workers import Workers
from bestframe_plugin.web import web_server


def listen(host: str, port: int, access: Access) -> socket.socket:
    """Raises OptionError for an address beyond loopback without a token, and SetupError."""
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4, if it has one
        if not access.token and not ipaddress.ip_address(address[0]).is_loopback:
            raise OptionError(f"Other machines can reach {host}, so the service needs a token. Set {TOKEN_VARIABLE}.")
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise SetupError(f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}.") from error
    # asyncio sets TCP_NODELAY only where a socket states its protocol. Without it each small answer waits 40 ms.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(settings: Settings, access: Access, pool: MachinePool) -> uvicorn.Server:
    """At a signal it takes no more requests, and ends when those that it has are done, or after their time limit."""
    remove_abandoned()
    app = App(settings, access, Workers(pool, settings.limits))
    return web_server(app, math.ceil(settings.limits.work_seconds) + 1)
