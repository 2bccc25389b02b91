"""Who may ask, and which hosts the service may be sent to."""

import hmac
import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from bestframe_plugin.errors import OptionError
from bestframe_plugin.serve import TOKEN_VARIABLE, Refusal

_LEAST_TOKEN_LENGTH = 16
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>(?:\*\.)?[\w.-]+))(?::(?P<port>\d{1,5}))?", re.ASCII)
_USUAL_PORTS = {"http": 80, "https": 443}


class Host(NamedTuple):
    name: str  # may start with `*.`
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _HOST.fullmatch(text.strip().lower())):
            raise OptionError(f"{text!r} is not a host, such as example.com, *.example.com or example.com:9000.")
        return cls((found["ipv6"] or found["name"]).removesuffix("."), int(found["port"]) if found["port"] else None)

    def covers(self, name: str) -> bool:
        return name.endswith(self.name[1:]) if self.name.startswith("*.") else name == self.name


@dataclass(frozen=True, slots=True)
class Access:
    token: str | None = field(default=None, repr=False)
    names: tuple[Host, ...] = ()  # that the service goes by, besides localhost and its addresses

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(f"[!-~]{{{_LEAST_TOKEN_LENGTH},}}", self.token):
            raise OptionError(f"{TOKEN_VARIABLE} needs {_LEAST_TOKEN_LENGTH} or more ASCII letters, digits or signs.")

    def check(self, headers: Mapping[str, str], needs_token: bool) -> None:
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise Refusal("forbidden", "Requests from web pages are refused. Call the service from your back end.")
        host = headers.get("host")  # a browser always sends one, and a load balancer's check may not
        if host and not self._is_own(host):
            raise Refusal("forbidden", "The service does not go by this host name. Start it with --server-name.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self.token and needs_token:
            is_right = hmac.compare_digest(given.strip().encode(), self.token.encode())
            if scheme.lower() != "bearer" or not is_right:
                raise Refusal("unauthorized", "Send the service's token, as `Authorization: Bearer TOKEN`.")

    def _is_own(self, header: str) -> bool:
        """A stranger can point a name of theirs at this machine, but not an address."""
        try:
            name = Host.parse(header).name
            return name == "localhost" or any(own.covers(name) for own in self.names) or _is_ip(name)
        except OptionError:
            return False


def is_allowed(hosts: Sequence[Host], address: str) -> bool:
    """A host without a port stands for the scheme's usual one."""
    try:
        parts = urlsplit(address)
        name, usual = (parts.hostname or "").removesuffix("."), _USUAL_PORTS[parts.scheme]
        port = usual if parts.port is None else parts.port
    except (KeyError, ValueError):
        return False
    return "\\" not in parts.netloc and any(host.covers(name) and (host.port or usual) == port for host in hosts)


def _is_ip(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
