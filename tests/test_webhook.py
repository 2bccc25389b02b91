"""`watch --webhook`, checked with the Standard Webhooks project's own library."""

import base64
import http.server
import os
import threading
import time
from pathlib import Path

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from bestframe_plugin.jobs.result import Result
from bestframe_plugin.watch import webhook
from tests.support import answers, run, wait_for
from tests.watching import ONCE, Watcher, upload

pytestmark = pytest.mark.usefixtures("thread_workers")
SECRET = "whsec_" + base64.b64encode(b"a made-up secret, long enough...").decode()


class _Receiver(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.server.posts.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
        if status := self.server.statuses.pop(0) if self.server.statuses else 204:
            self.send_response(status, "hunter2")
            self.send_header("Location", "/elsewhere")
            if self.server.retry_after:
                self.send_header("Retry-After", self.server.retry_after)
            self.end_headers()
        else:
            self.server.released.wait(60)


@pytest.fixture
def receiver(monkeypatch):
    """Answers with its `statuses` in turn, where 0 is silence, and then with success."""
    monkeypatch.setenv("BESTFRAME_WEBHOOK_SECRET", SECRET)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Receiver) as server:
        server.posts, server.statuses, server.released = [], [], threading.Event()
        server.retry_after = None
        server.url = f"http://me:hunter2@127.0.0.1:{server.server_port}/hunter2?token=hunter2"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.released.set()
        server.shutdown()


def kinds(done):
    return [event["event"] for event in answers(done)[1:-1]]


def ids(receiver):
    return [headers["webhook-id"] for _, headers in receiver.posts]


def test_each_version_of_a_video_is_posted_once_and_signed(receiver, folder):
    video, options = upload(folder / "caf\u00e9.mp4"), (folder, *ONCE, "--webhook", receiver.url, "--markers", "csv")
    assert [kinds(run("watch", *options)) for _ in range(2)] == [["done", "posted"], []]
    [(body, headers)] = receiver.posts
    message, [picked] = Webhook(SECRET).verify(body, headers), answers(run("pick", video, "--json", "--no-faces"))
    assert (picked.items() <= message.items(), headers["Content-Type"]) == (True, "application/json")
    assert (message["event"], message["markers"]) == ("done", str(folder / "caf\u00e9-markers.csv"))
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body + b" ", headers)
    upload(video, 2)
    assert (kinds(run("watch", *options)), len(set(ids(receiver)))) == (["done", "posted"], 2)


def test_the_same_message_is_tried_again_across_restarts_without_the_command(receiver, folder, tmp_path):
    upload(folder / "a.mp4")
    receiver.statuses += [500, 307, 429]
    options = (folder, *ONCE, "--webhook", receiver.url, "--exec", f"sh -c 'env >> {tmp_path}/environment'")
    first, second = run("watch", *options), run("watch", *options)
    assert (first.returncode, kinds(first)) == (1, ["done", "executed", "postponed", "postponed", "failed"])
    assert (second.returncode, kinds(second)) == (0, ["posted"])
    assert (len(receiver.posts), len(set(ids(receiver))), len({body for body, _ in receiver.posts})) == (4, 1, 1)
    assert Webhook(SECRET).verify(*receiver.posts[-1])["picks"]
    files = [tmp_path / "environment", *Path(os.environ["BESTFRAME_DATA"]).rglob("*.sqlite*")]
    told = (first.stdout + first.stderr).encode() + b"".join(path.read_bytes() for path in files)
    assert (b"500 Internal" in told, b"hunter2" in told, SECRET.encode() in told) == (True, False, False)


def test_a_failing_command_does_not_hold_the_message_back(receiver, folder):
    upload(folder / "a.mp4")
    assert kinds(run("watch", folder, *ONCE, "--webhook", receiver.url, "--exec", "false")).count("posted") == 1


def test_a_video_whose_command_was_due_is_posted_whole(receiver, folder):
    """Its row, like those of 0.2.0, holds no picks."""
    upload(folder / "a.mp4")
    with Watcher(folder, "--exec", "false") as watcher:
        watcher.wait("postponed")
    run("watch", folder, *ONCE, "--webhook", receiver.url)
    assert [len(Webhook(SECRET).verify(*post)["picks"]) for post in receiver.posts] == [1]


def test_a_receiver_that_is_gone_gets_no_more_until_retry(receiver, folder):
    upload(folder / "a.mp4")
    receiver.statuses.append(410)
    runs = [run("watch", folder, *ONCE, "--webhook", receiver.url, *more) for more in ([], [], ["--retry"])]
    assert (list(map(kinds, runs)), len(set(ids(receiver)))) == ([["done", "failed"], [], ["done", "posted"]], 1)


@pytest.mark.parametrize("command", [(), ("--exec", "true"), ("--exec", "false")])
def test_a_video_that_was_deleted_meanwhile_is_announced_only_if_it_comes_back(receiver, folder, tmp_path, command):
    video, options = upload(folder / "a" / "a.mp4"), (folder, *ONCE, "--webhook", receiver.url, *command)
    receiver.statuses, receiver.retry_after = [503], "600"
    assert kinds(run("watch", *options))[-1] == "failed"
    video.parent.rename(tmp_path / "away")
    assert (kinds(run("watch", *options)), len(receiver.posts)) == (["changed"], 1)
    assert "0 waiting" in run("watch", folder, "--status").stderr
    (tmp_path / "away").rename(video.parent)
    assert kinds(run("watch", *options)).count("posted") == 1


def test_a_video_that_its_own_command_moved_is_still_posted(receiver, folder, tmp_path):
    upload(folder / "a.mp4")
    receiver.statuses.append(500)
    done = run("watch", folder, *ONCE, "--webhook", receiver.url, "--exec", f"mv {{video}} {tmp_path}")
    assert kinds(done) == ["done", "executed", "postponed", "posted"]


def test_retry_after_is_waited_for(receiver, folder):
    upload(folder / "a.mp4")
    receiver.statuses, receiver.retry_after = [429], "2"
    assert kinds(run("watch", folder, *ONCE, "--webhook", receiver.url)) == ["done", "postponed", "posted"]
    first, second = (int(headers["webhook-timestamp"]) for _, headers in receiver.posts)
    assert second - first >= 2


@pytest.mark.parametrize(
    ("retry_after", "seconds", "posts"),
    [("120", 120, 1), ("Fri, 01 Jan 2100 00:00:00 GMT", 3600, 1), ("9" * 400, 3600, 1), ("soon", 0, 2), ("-5", 0, 2)],
)
def test_retry_after_holds_back_other_videos_too(receiver, retry_after, seconds, posts):
    receiver.statuses, receiver.retry_after = [503, 503], retry_after
    sender = webhook.Webhook(receiver.url, None)
    waits = [sender.post(Path(name), "1", Result()).wait_seconds for name in ("a.mp4", "b.mp4")]
    assert (waits, len(receiver.posts)) == (pytest.approx([seconds] * 2, abs=60), posts)


def test_a_stop_does_not_wait_for_a_silent_receiver(receiver, folder):
    upload(folder / "a.mp4")
    receiver.statuses.append(0)
    with Watcher(folder, "--webhook", receiver.url):
        wait_for(lambda: receiver.posts)
        began = time.monotonic()
    assert time.monotonic() - began < 15  # a request is given up after 20 s
    assert kinds(run("watch", folder, *ONCE, "--webhook", receiver.url)) == ["posted"]


@pytest.mark.parametrize("saved", [f"{SECRET}\r\n".encode("utf-8-sig"), f" {SECRET[6:-1]}\n".encode("utf-16")])
def test_the_secret_may_come_from_a_file(receiver, folder, tmp_path, saved):
    upload(folder / "a.mp4")
    (tmp_path / "secret").write_bytes(saved)
    (tmp_path / "a.toml").write_text(f"webhook = '{receiver.url}'\nwebhook-secret-file = 'secret'")
    run("watch", folder, *ONCE, "--config", tmp_path / "a.toml", env={"BESTFRAME_WEBHOOK_SECRET": "another"})
    assert Webhook(SECRET).verify(*receiver.posts[0])


@pytest.mark.parametrize(
    ("secret", "options", "cause"),
    [
        (None, [], "needs a secret"),
        ("hunter2", [], "at least 24 bytes"),
        (SECRET, ["--webhook-secret-file", "whsec_hunter2"], "cannot be read"),
        (SECRET, ["--webhook", "127.0.0.1/hunter2"], "http or https"),
        (SECRET, ["--webhook", "http://127.0.0.1:hunter2/"], "http or https"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(receiver, folder, monkeypatch, secret, options, cause):
    monkeypatch.delenv("BESTFRAME_WEBHOOK_SECRET")
    env = {"BESTFRAME_WEBHOOK_SECRET": secret} if secret else {}
    done = run("watch", folder, *ONCE, "--webhook", receiver.url, *options, env=env)
    assert (done.returncode, cause in done.stderr, "hunter2" in done.stderr) == (2, True, False)
