"""Videos and outputs in buckets, on a real SeaweedFS, and on a small server for what that one does differently."""

import hashlib
import http.server
import io
import json
import os
import sys
import threading
import uuid
from base64 import b64encode
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch
from urllib.parse import parse_qs, quote, unquote

import pytest
from filelock import FileLock
from PIL import Image

from bestframe_plugin import DecodeError, ObjectPath, SetupError, find_best_frames, save_posters
from bestframe_plugin.buckets import client
from bestframe_plugin.outputs import objects
from bestframe_plugin.video.io.remote import RemoteObject
from development.benchmarks import seaweed
from tests.support import answers, barcode, require, run, write_video
from tests.test_alternates import panning
from tests.watching import ONCE, Watcher, shown, upload

pytestmark = pytest.mark.usefixtures("thread_workers")


@pytest.fixture(autouse=True)
def _own_settings():
    require(find_spec("boto3"), "needs the `s3` extra")
    with patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    """The first test process that needs the server starts it, and the last one stops it."""
    require(seaweed.program(), "put SeaweedFS's `weed` on PATH, or name it in SEAWEEDFS")
    base = tmp_path_factory.getbasetemp()
    record = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "seaweed.json"

    def count_users(change):
        with FileLock(f"{record}.lock"):
            users, *server = json.loads(record.read_text()) if record.exists() else [0]
            address, process = server if users else seaweed.start(base / "seaweed")
            record.write_text(json.dumps([users + change, address, process]))
            if not users + change:
                seaweed.stop(process)
        return address

    yield count_users(1)
    count_users(-1)


class Bucket:
    """Read and written with a client of its own."""

    def __init__(self, endpoint, scratch):
        self._s3, self.name, self._scratch = seaweed.connect(endpoint), uuid.uuid4().hex, scratch
        self._s3.create_bucket(Bucket=self.name)

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content=1, **options):
        """A number stands for a video that shows it."""
        if isinstance(content, int):
            content = upload(self._scratch / f"video{Path(key).suffix or '.mp4'}", content).read_bytes()
        self._s3.put_object(Bucket=self.name, Key=key, Body=content, **options)
        return self / key

    def get(self, key):
        answer = self._s3.get_object(Bucket=self.name, Key=key)
        return answer | {"Body": answer["Body"].read()}

    def delete(self, key):
        self._s3.delete_object(Bucket=self.name, Key=key)

    def listed(self):
        return {entry["Key"] for entry in self._s3.list_objects_v2(Bucket=self.name).get("Contents", ())}

    def posters(self):
        keys = (key for key in self.listed() if key.endswith("-poster.jpg"))
        return {key: barcode(Image.open(io.BytesIO(self.get(key)["Body"]))) for key in keys}


@pytest.fixture
def bucket(endpoint, tmp_path_factory):
    return Bucket(endpoint, tmp_path_factory.mktemp("videos"))


class _Literal(http.server.BaseHTTPRequestHandler):
    """Keeps keys as they are, as AWS does and SeaweedFS does not, and refuses conditions, as some servers do."""

    protocol_version, wbufsize = "HTTP/1.1", -1

    def log_message(self, *_):
        pass

    def handle_expect_100(self):
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def _answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def _key(self):
        return unquote("".join(self.path.partition("?")[0].split("/", 2)[2:]))

    def do_PUT(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.uploads.append({name.lower(): value for name, value in self.headers.items()})
        if "If-Match" in self.headers or "If-None-Match" in self.headers:
            return self._answer(501, b"<Error><Code>NotImplemented</Code></Error>")
        self.server.stored |= {self._key(): data} if self._key() else {}
        return self._answer(200, ETag=hashlib.md5(data).hexdigest())

    def do_GET(self):
        stored, query = self.server.stored, parse_qs(self.path.partition("?")[2])
        if self.server.is_down or (self.server.reads_fail and "list-type" not in query):
            return self._answer(403, b"<Error><Code>ExpiredToken</Code></Error>")
        if "list-type" in query:
            prefix, is_directory = query.get("prefix", [""])[0], self.server.is_directory
            if not self.server.may_list:
                return self._answer(403, b"<Error><Code>AccessDenied</Code></Error>")
            if is_directory and prefix and not prefix.endswith("/"):
                return self._answer(400, b"<Error><Code>InvalidArgument</Code></Error>")
            entries = "".join(
                f"<Contents><Key>{quote(key)}</Key><Size>{len(data)}</Size><ETag>{hashlib.md5(data).hexdigest()}</ETag>"
                "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
                for key, data in sorted(stored.items(), reverse=is_directory)
                if key.startswith(prefix)
            )
            return self._answer(200, f"<List><EncodingType>url</EncodingType>{entries}</List>".encode())
        if (data := stored.get(self._key())) is None:
            return self._answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
        headers = {"ETag": hashlib.md5(data).hexdigest(), "Last_Modified": "Wed, 01 Jan 2020 00:00:00 GMT"}
        if "x-amz-checksum-mode" in self.headers and "Range" in self.headers:  # Ceph may give the whole object's
            headers["x_amz_checksum_crc32"] = "AAAAAA=="
        return self._answer(200, data, **headers)  # which is within any first range

    def do_HEAD(self):
        self.do_GET()


@pytest.fixture
def literal(tmp_path_factory):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Literal) as server:
        server.stored, server.is_down, server.reads_fail = {}, False, False
        server.may_list, server.is_directory, server.uploads = True, False, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        bucket = Bucket(f"http://127.0.0.1:{server.server_port}", tmp_path_factory.mktemp("videos"))
        bucket.server = server
        yield bucket
        server.shutdown()


def pick(*arguments, **options):
    return run("pick", *arguments, "--no-faces", **options)


def events(done):
    return sorted((event["event"], event["video"].rpartition("/")[2]) for event in answers(done) if "video" in event)


def test_a_poster_lies_beside_its_object_with_the_bytes_that_a_file_gives(bucket, tmp_path):
    video = bucket.put("up/a b+c%20\u00e9?#:.mp4", 3)
    key = "up/a b+c%20\u00e9?#:-poster.jpg"
    for _ in range(2):
        [answer] = answers(pick(video, "--json", cwd=tmp_path))
        assert (answer["video"], answer["picks"][0]["image"], bucket.posters()) == (video, bucket / key, {key: 3})
    assert not any(tmp_path.iterdir())
    local = Path(pick(upload(tmp_path / "a b+c%20\u00e9?#:.mp4", 3)).stdout.strip())
    assert (bucket.get(key)["Body"], bucket.get(key)["ContentType"]) == (local.read_bytes(), "image/jpeg")
    bucket.put("up/a b+c%20\u00e9?#:.mp4", 4)
    assert (pick(video).returncode, bucket.posters()) == (0, {key: 4})


def test_from_a_file_to_a_bucket_and_back(bucket, tmp_path):
    [saved] = save_posters(upload(tmp_path / "a.mp4", 2), bucket / "posters", format="webp", faces=False)
    assert (saved.path, saved.image_width) == (ObjectPath(bucket.name, "posters/a-poster.webp"), 160)
    assert bucket.get(saved.path.key)["ContentType"] == "image/webp"
    assert barcode(Image.open(io.BytesIO(saved.path.read_bytes()))) == 2
    [saved] = save_posters(bucket.put("no-suffix", 5), tmp_path, faces=False)
    assert (saved.path, shown(saved.path), barcode(saved.image())) == (tmp_path / "no-suffix-poster.jpg", 5, 5)
    bucket.put("no-suffix", 6)
    with pytest.raises(DecodeError, match="has changed"):
        saved.image()


@pytest.mark.parametrize("options", [(), ("--jobs", 2)])
def test_no_two_videos_of_a_prefix_share_an_output(bucket, options):
    for number, key in enumerate(["up/a.mp4", "up/x/a.mp4", "up/y/a.mp4", "up/.hidden/b.mp4", "upper/c.mp4"], 1):
        bucket.put(key, number)
    bucket.put("up/Proxy/a.mov", 9)
    for prefix in ("up/", "up"):
        done = pick(bucket / prefix, "-o", bucket / "posters/", *options)
        assert (done.returncode, sorted(bucket.posters().values())) == (0, [1, 2, 3])
        assert sorted(done.stdout.split()) == sorted(bucket / key for key in bucket.posters())
    assert not options or "3 already finished" in done.stderr


def test_an_object_that_is_not_ours_is_kept(bucket):
    video = bucket.put("a.mp4")
    pick(video)
    ours = bucket.get("a-poster.jpg")
    for theirs in (b"", ours["Body"] + b"edited"):
        bucket.put("a-poster.jpg", theirs, Metadata=ours["Metadata"])
        assert ("is not bestframe's own" in pick(video).stderr, bucket.get("a-poster.jpg")["Body"]) == (True, theirs)
    assert (pick(video, "--force").returncode, bucket.posters()) == (0, {"a-poster.jpg": 1})


@pytest.mark.parametrize("is_new", [True, False])
def test_nor_is_one_replaced_that_comes_just_before_the_write(bucket, monkeypatch, is_new):
    video, write = bucket.put("a.mp4"), objects.write
    assert is_new or pick(video).returncode == 0
    monkeypatch.setattr(objects, "write", lambda *values: bucket.put("a-poster.jpg", b"theirs") and write(*values))
    assert (pick(video).returncode, bucket.get("a-poster.jpg")["Body"]) == (1, b"theirs")


def test_a_write_that_is_repeated_after_a_lost_answer_succeeds(bucket, monkeypatch):
    write, repeats = objects.write, iter([True, False])
    monkeypatch.setattr(objects, "write", lambda *values: [write(*values) for _ in range(1 + next(repeats))][-1])
    assert (run("markers", bucket.put("a.mp4"), "--no-faces").returncode, len(bucket.listed())) == (0, 2)


def test_other_commands_read_and_write_objects(bucket, tmp_path):
    video = bucket.put("a.mp4")
    for command in ("markers", "sheet", "preview", "sprites"):
        for data in ("one", "another"):  # as on two machines, which share no notes
            done = run(command, video, "--no-faces", cwd=tmp_path, env={"BESTFRAME_DATA": tmp_path / data})
            assert done.returncode == 0, done.stderr
            bucket.put("a.mp4", len(data))
    assert {key: bucket.get(key)["ContentType"] for key in bucket.listed() - {"a.mp4"}} == {
        "a-markers.edl": "text/plain; charset=utf-8",
        "a-sheet.jpg": "image/jpeg",
        "a-preview.webp": "image/webp",
        "a-sprites-0.jpg": "image/jpeg",
        "sprites-a.vtt": "text/vtt; charset=utf-8",
    }
    assert answers(run("score", video, "--no-faces", "--json"))[0]["frame_count"] == 8
    assert "must then be a file" in run("markers", video, "--format", "fcpxml", "--no-faces").stderr
    assert (run("embed", video).returncode, list(tmp_path.glob("s3*"))) == (2, [])


def test_the_best_of_a_prefix(bucket, short_clip):
    bucket.put("up/a.mp4", short_clip.read_bytes())
    done = run("best", bucket / "up/", "-n", 1, "-o", bucket / "best/", "--no-faces")
    [key] = bucket.listed() - {"up/a.mp4"}
    assert (done.stdout.strip(), key.startswith("best/")) == (bucket / key, True)


def test_a_renamed_still_of_a_prefix_is_kept_and_an_outdated_one_goes(bucket, short_clip):
    def best(count):
        done = run("best", bucket / "up/", "-n", count, "-o", bucket / "best/", "--no-faces", "--json")
        return answers(done)[0]

    bucket.put("up/a.mp4", short_clip.read_bytes())
    best(1)
    first = bucket.get("best/01-a.jpg")
    bucket.put("best/2024-a.jpg", first["Body"], Metadata=first["Metadata"])
    bucket.put("up/b.mp4", short_clip.read_bytes())
    assert best(1)["removed"] == []
    bucket.put("up/A.mp4", short_clip.read_bytes())  # which comes first
    assert best(1)["removed"] == [bucket / "best/01-a.jpg"]
    assert {key for key in bucket.listed() if key.startswith("best/")} == {"best/01-A.jpg", "best/2024-a.jpg"}


def test_listings_are_paged_and_an_object_is_read_in_one_version(bucket):
    for number in range(5):
        bucket.put(f"{number} +%.bin", bytes(200_000))
    assert [key for key, _ in client.listing(ObjectPath(bucket.name), page=2)] == sorted(bucket.listed())
    remote = RemoteObject(ObjectPath(bucket.name, "0 +%.bin"))
    assert (remote.size, remote.read(199_999, 9)) == (200_000, b"\0")
    bucket.put("0 +%.bin", b"x" * 200_000)
    with pytest.raises(DecodeError, match="changed meanwhile"):
        remote.read(70_000, 1)
    remote.close()


def test_failures_name_their_cause_and_no_secret(bucket, endpoint, caplog):
    video, wrong = bucket.put("a.mp4"), {"AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_SESSION_TOKEN": ""}
    for arguments, env, cause in [
        (["pick", bucket / "b.mp4"], {}, "no such object"),
        (["pick", bucket.put("empty.mp4", b"")], {}, "is empty"),
        (["pick", video, "-o", "s3://no-such-bucket/"], {}, "no such bucket"),
        (["pick", video], wrong, "access is denied"),
        (["watch", bucket / "", "--once"], wrong, "access is denied"),
        (["pick", video], {"AWS_ENDPOINT_URL": endpoint.replace("http://", "me:hunter2@")}, "AWS settings"),
        (["pick", f"s3://me:hunter2@{bucket.name}/a.mp4"], {}, "usual AWS settings"),
    ]:
        caplog.set_level("DEBUG", "bestframe_plugin")  # as --debug does
        done = run(*arguments, "--no-faces", env=env)
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
        told = done.stdout + done.stderr + caplog.text
        assert not [secret for secret in ("hunter2", seaweed.ACCESS_KEY, seaweed.SECRET_KEY) if secret in told]
    with patch.dict(sys.modules, botocore=None), pytest.raises(SetupError, match="`s3` extra"):
        find_best_frames(video, faces=False)


def test_watching_a_bucket_once(bucket, tmp_path):
    bucket.put("up/a.mp4", 1), bucket.put("up/a.mov", 2), bucket.put("up/x/b.mp4", 3), bucket.put("up/bad.mp4", b"no")
    run("preview", bucket / "up/x/b.mp4", "--format", "mp4", "--no-faces")
    command = f"sh -c 'echo \"$1 $2\" >> {tmp_path}/told' - {{video}} {{poster}}"
    options = (bucket / "up", *ONCE, "--out", bucket / "out", "--markers", "csv", "--sprites", "--exec", command)
    assert run("watch", *options).returncode == 1
    assert bucket.posters() == {"out/a-poster.jpg": 1, "out/a.mov-poster.jpg": 2, "out/x/b-poster.jpg": 3}
    assert {"up/x/b-preview.mp4", "out/x/b-markers.csv", "out/x/sprites-b.vtt"} < bucket.listed()
    assert f"{bucket / 'up/x/b.mp4'} {bucket / 'out/x/b-poster.jpg'}" in (tmp_path / "told").read_text().splitlines()
    assert "3 done, 0 waiting, 1 failed" in run("watch", bucket / "up/", "--status").stderr
    assert events(run("watch", *options)) == []
    bucket.put("up/a.mov", 4), bucket.delete("out/x/b-poster.jpg")
    assert events(run("watch", *options)) == [
        (kind, name) for kind in ("done", "executed") for name in ("a.mov", "b.mp4")
    ]
    assert bucket.posters() == {"out/a-poster.jpg": 1, "out/a.mov-poster.jpg": 4, "out/x/b-poster.jpg": 3}
    stored = b"".join(path.read_bytes() for path in Path(os.environ["BESTFRAME_DATA"]).rglob("*.sqlite*"))
    assert (b"x/b.mp4" in stored, seaweed.ACCESS_KEY.encode() in stored) == (True, False)
    assert run("watch", bucket / "up", "--markers", "fcpxml").returncode == 2


def test_a_watched_folder_can_be_mirrored_to_a_bucket(bucket, folder):
    upload(folder / "x" / os.fsdecode(b"caf\xe9.mp4"), 6)
    bucket.put("x/b-poster.jpg", b"theirs"), upload(folder / "x/b.mp4")
    done = run("watch", folder, *ONCE, "--out", bucket / "", "--preview")
    assert (done.returncode, bucket.get("x/b-poster.jpg")["Body"]) == (0, b"theirs")
    assert bucket.listed() == {"x/b-poster.jpg", "x/b-preview.webp", "x/caf_-poster.jpg", "x/caf_-preview.webp"}
    assert events(run("watch", folder, *ONCE, "--out", bucket / "", "--preview")) == []


def test_keys_that_are_no_paths(literal, tmp_path):
    keys = ["up/../../a.mp4", "up//b.mp4", "up/./c.mp4", "up/_/b.mp4", "up/..\\..\\d.mp4", "up/x\\..\\../e.mp4"]
    for number, key in enumerate(keys, 1):
        literal.put(key, number)
    hidden = {5}
    expected = {key.replace(".mp4", "-poster.jpg"): n for n, key in enumerate(keys, 1) if n not in hidden}
    assert (run("watch", literal / "up/", *ONCE).returncode, literal.posters()) == (0, expected)
    assert run("watch", literal / "up/", *ONCE, "--out", tmp_path / "deep/out").returncode == 0
    assert sorted(map(shown, (tmp_path / "deep/out").rglob("*.jpg"))) == sorted(expected.values())
    assert run("watch", literal / "up/", *ONCE, "--out", literal / "out/").returncode == 0
    mirrored = literal.posters().keys() - expected
    assert (len(mirrored), {part for key in mirrored for part in key.split("/")} & {"", ".", ".."}) == (5, set())
    assert pick(literal.put("/f.mp4")).stdout.strip() == literal / "/f-poster.jpg"


def test_a_running_watcher_follows_a_bucket_through_an_outage(literal, monkeypatch):
    monkeypatch.setattr("bestframe_plugin.watch.scanner._MOST_SCAN_SHARE", 1)
    literal.put("a.mp4", 1)
    with Watcher(literal / "", "--rescan", 0.1) as watcher:
        watcher.wait("done")
        literal.server.is_down = True
        assert "ExpiredToken" in watcher.wait("warning")["reason"]
        literal.put("a.mp4", 2)
        literal.server.reads_fail, literal.server.is_down = True, False
        watcher.wait("postponed")
        literal.server.reads_fail = False
        watcher.wait("done", count=2)
        assert literal.posters() == {"a-poster.jpg": 2}
        del literal.server.stored["a-poster.jpg"]
        watcher.wait("done", count=3)
    assert (literal.posters(), watcher.events("failed")) == ({"a-poster.jpg": 2}, [])


def test_newer_checksums_are_used_only_if_the_user_asks(literal, tmp_path):
    video = literal.put("a.mp4")
    for name in ("AWS_REQUEST_CHECKSUM_CALCULATION", "AWS_RESPONSE_CHECKSUM_VALIDATION"):
        os.environ.pop(name, None)
    assert pick(video).returncode == 0
    sent, digest = literal.server.uploads[-1], hashlib.md5(literal.server.stored["a-poster.jpg"]).digest()
    assert ([name for name in sent if "checksum" in name], sent["content-md5"]) == ([], b64encode(digest).decode())
    (tmp_path / "config").write_text("[default]\nrequest_checksum_calculation = when_supported\n")
    for env in ({"AWS_CONFIG_FILE": tmp_path / "config"}, {"AWS_REQUEST_CHECKSUM_CALCULATION": "when_supported"}):
        del literal.server.stored["a-poster.jpg"]
        pick(video, env=env)
        assert "x-amz-checksum-crc32" in literal.server.uploads[-1]


def test_a_directory_bucket_lists_only_whole_folders_and_in_no_order(literal):
    for number, key in enumerate(["up/a.mov", "up/a.mp4", "up/b.mp4", "upper/c.mp4"], 1):
        literal.put(key, number)
    literal.server.is_directory = True
    os.environ["AWS_S3_DISABLE_EXPRESS_SESSION_AUTH"] = "true"  # the stand-in gives out no sessions
    prefix = "s3://media--usw2-az1--x-s3/up"
    done = pick(prefix)
    assert done.stdout.split() == [f"{prefix}/{stem}-poster.jpg" for stem in ("a.mov", "a", "b")], done.stderr
    assert "content-md5" not in literal.server.uploads[-1]
    assert [len(events(run("watch", prefix, *ONCE))) for _ in range(2)] == [3, 0]


@pytest.mark.parametrize("command", ["pick", "pick --jobs 1", "markers", "sprites", "sheet", "best"])
def test_one_object_is_read_into_a_folder_without_the_right_to_list(literal, tmp_path, command):
    video, path = literal.put("up/a.mov", 3), ObjectPath(literal.name, "up/a.mov")
    listed = client.version_of(path)
    literal.server.may_list = False
    for _ in range(2):
        done = run(*command.split(), video, "-o", tmp_path, "--no-faces")
        assert (done.returncode, done.stderr.count("denied")) == (0, 0), done.stderr
    assert client.version_of(path) == listed


def test_without_that_right_no_video_takes_the_poster_of_its_namesake(literal):
    pick(literal.put("a.mp4", 1))
    literal.server.may_list = False
    pick(literal.put("a.mov", 2))
    literal.server.may_list = True
    assert literal.posters() == {"a-poster.jpg": 1, "a.mov-poster.jpg": 2}


def test_surplus_alternates_are_removed(bucket, bunny, tmp_path):
    video = write_video(tmp_path / "clip.mp4", panning(bunny[40], 40))
    save_posters(video, bucket / "posters/", frame=20, alternates=2, faces=False)
    assert len(bucket.listed()) == 3
    save_posters(video, bucket / "posters/", frame=20, alternates=1, faces=False)
    assert bucket.listed() == {"posters/clip-poster.jpg", "posters/clip-poster-alt1.jpg"}
