"""Servers that never end, stall, drop the connection or speak TLS. No failure shows the address's secrets."""

import http.server
import logging
import random
import re
import ssl
import threading
import time
import traceback
from contextlib import closing, suppress

import pytest
import trustme

from bestframe_plugin import DecodeError
from bestframe_plugin.video.io import http as client
from bestframe_plugin.video.io import remote
from bestframe_plugin.video.io.remote import RemoteAddress

DATA = random.Random(0).randbytes(600_000)
SECRET = "hunter2"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.asked.append(self.headers["Range"])
        self.server.ports.add(self.client_address[1])
        if self.path.startswith("/moved"):
            self.head(302, f"Location: /a.mp4?signature={SECRET}", "Content-Length: 0")
        else:
            self.server.answer(self)

    def head(self, status, *lines):
        self.wfile.write("\r\n".join([f"HTTP/1.1 {status} {self.path}", *lines, "", ""]).encode())

    def part(self, most=None, ranges=True):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        body = DATA[first : last + 1] if ranges else DATA
        span = [f"Content-Range: bytes {first}-{first + len(body) - 1}/{len(DATA)}"] * ranges
        self.head(206 if ranges else 200, f"Content-Length: {len(body)}", *span)
        self.wfile.write(body[:most])
        self.close_connection = body[:most] != body

    def drop(self):
        self.close_connection = True

    def forever(self, piece, pause=0):
        while not self.server.over.wait(pause):
            self.wfile.write(piece)
        self.drop()

    def handle(self):
        with suppress(OSError):
            super().handle()


@pytest.fixture
def serve(monkeypatch, caplog):
    """Starts a server that answers with this function of the handler."""
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(client, "_RETRY", client._RETRY.new(backoff_factor=0))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.ports, server.over = [], set(), threading.Event()

        def start(answer, path="a.mp4", authority=None):
            if authority:
                context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                authority.configure_cert(context)
                server.socket = context.wrap_socket(server.socket, server_side=True)
            server.answer = answer
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            return f"http{'s' * bool(authority)}://me:{SECRET}@127.0.0.1:{server.server_port}/{path}?token={SECRET}"

        start.server = server
        yield start
        server.over.set()
        server.shutdown()
    assert SECRET not in "".join(map(logging.Formatter().format, caplog.get_records("call")))


def content(url):
    with closing(RemoteAddress(url)) as opened, opened.open() as file:
        return b"".join(iter(file.read, b""))


def refusal(url):
    with pytest.raises(DecodeError) as caught:
        content(url)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


def endless(status, *lines, piece=bytes(1 << 16), pause=0):
    return lambda handler: (handler.head(status, *lines), handler.forever(piece, pause))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (endless(200, "Content-Type: video/MP2T"), "live stream"),
        (endless(200, "Content-Type: multipart/x-mixed-replace; boundary=a"), "live stream"),
        (endless(200, "icy-name: a"), "live stream"),
        (endless(200, f"Content-Length: {2**62}"), "over 1 TB"),
        (endless(206, f"Content-Range: bytes 0-65535/{2**62}"), "over 1 TB"),
        (endless(206, "Content-Range: bytes 0-65535/*"), "how long"),
        (endless(200), "past 0.002 GB"),
        (endless(200, "Transfer-Encoding: chunked", piece=b"1000\r\n" + bytes(4096) + b"\r\n"), "past 0.002 GB"),
        (endless(206, "Content-Range: bytes 0-65535/99999"), "changed"),
        (endless(302, f"Location: /a?b={SECRET}"), "TooManyRedirects"),
        (endless(302, f"Location: http://[?b={SECRET}"), "cannot be read"),
        (endless(503, "Retry-After: 9999"), "503 Service Unavailable"),
        (endless(403, "not a header"), "403 Forbidden"),
        (Handler.drop, "ConnectionError"),
        (lambda handler: handler.part(0), "breaking off"),
        (lambda handler: handler.part(500_000, ranges=False), "breaking off"),
    ],
)
@pytest.mark.parametrize("path", ["a.mp4", "moved"])
def test_an_endless_or_broken_answer_is_refused(serve, monkeypatch, answer, cause, path):
    monkeypatch.setattr(remote, "MOST_UNSTATED_BYTES", 2 * 10**6)
    assert cause in refusal(serve(answer, path))


def test_a_stream_without_a_length_ends_in_time(serve, monkeypatch):
    monkeypatch.setattr(remote, "MOST_UNSTATED_SECONDS", 0.06)
    assert "minutes" in refusal(serve(endless(200, pause=0.01)))


@pytest.mark.parametrize(
    "answer",
    [
        lambda handler: handler.forever(b"", 1),
        lambda handler: (handler.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: "), handler.forever(b"a", 0.01)),
        endless(200, "Content-Length: 99999", piece=b"", pause=1),
        endless(200, "Content-Length: 99999", piece=b"a", pause=0.01),
        lambda handler: (time.sleep(0.01), handler.part(1)),
    ],
    ids=["silent", "trickling headers", "stalled body", "trickling body", "a byte for each connection"],
)
def test_a_stalled_or_trickling_server_is_given_up(serve, monkeypatch, answer):
    monkeypatch.setattr(client, "_READ_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(client, "_DEADLINE_SECONDS", 0.3)
    assert re.search("stalled|breaking off", refusal(serve(answer)))


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("sent", [None, 0, 30_000], ids=["before the headers", "before the body", "in mid-body"])
def test_every_other_connection_may_drop(serve, ranges, sent):
    def answer(handler):
        if len(handler.server.asked) % 2:
            return handler.part(ranges=ranges)
        return handler.drop() if sent is None else handler.part(sent, ranges)

    assert content(serve(answer, "moved")) == DATA


def test_a_part_goes_on_from_where_it_broke(serve):
    assert content(serve(lambda handler: handler.part(20_000))) == DATA
    assert "bytes=20000-65535" in serve.server.asked


def test_one_connection_serves_every_part(serve):
    assert (content(serve(Handler.part)), len(serve.server.ports)) == (DATA, 1)


def test_a_short_file_without_a_length_is_read(serve):
    assert content(serve(lambda handler: (handler.head(200), handler.wfile.write(DATA), handler.drop()))) == DATA


@pytest.mark.parametrize("name", ["127.0.0.1", "other.invalid"])
def test_a_certificate_counts_if_the_system_trusts_it_for_that_host(serve, monkeypatch, tmp_path, name):
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(variable, raising=False)
    authority = trustme.CA()
    url = serve(Handler.part, authority=authority.issue_cert(name))
    assert "certificate" in refusal(url)
    authority.cert_pem.write_to_path(tmp_path / "system.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))  # where OpenSSL finds the system's store
    assert content(url) == DATA if name == "127.0.0.1" else "certificate" in refusal(url)


def test_a_malformed_address_is_not_repeated():
    assert "cannot be read" in refusal(f"http://me:{SECRET}@127.0.0.1:port/?token={SECRET}")
