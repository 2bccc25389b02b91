"""`bestframe serve`, over real sockets and with real worker processes."""

import io
import json
import os
import re
import shutil
import signal
import socket
import threading
import zipfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from filelock import FileLock
from PIL import Image

import bestframe_plugin as bestframe
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.task import Task
from bestframe_plugin.results import no_progress
from bestframe_plugin.serve import Refusal, roots, uploads, work
from bestframe_plugin.serve.access import Host, is_allowed
from tests.serving import content_of, serving
from tests.support import ODD_NAME, answers, barcode, require, run, wait_for
from tests.watching import upload, wait_until_gone

IMAGE, ZIP = {"Accept": "image/*"}, {"Accept": "application/zip"}
MOST_BYTES = 2 * 10**6


class _Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        target = self.path.partition("/to/")[2]
        self.send_response(302 if target else 200)
        self.send_header("Location", target)
        self.send_header("Content-Length", str(len(self.server.video)))
        self.end_headers()
        self.wfile.write(self.server.video)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Every frame shows the barcode 7."""
    return upload(tmp_path_factory.mktemp("video") / "a.mp4", 7).read_bytes()


@pytest.fixture(scope="module")
def hosts(video):
    """One that the service may read from, and one that it may not."""
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), _Files) for _ in range(2)]
    for server in servers:
        server.video, server.asked, server.name = video, [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield servers
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def _service(face_models, hosts, tmp_path_factory):
    (root := (home := tmp_path_factory.mktemp("service")) / "root").mkdir()
    options = "--jobs", 2, "--queue", 1, "--max-size", "2MB", "--root", root, "--server-name", "frames.test"
    with serving(home, *options, "--allow-host", hosts[0].name) as service:
        yield service


@pytest.fixture
def service(_service):
    yield _service
    wait_for(lambda: not _service.leftovers())
    assert "Traceback" not in (_service.home / "log").read_text()
    assert not (_service.home / "cache").exists()


def shown(answer):
    assert answer.status_code == 200, answer.text
    return barcode(Image.open(io.BytesIO(answer.content)))


def refusal(answer):
    return answer.status_code, answer.json()["error"]


@pytest.mark.parametrize("options", [{}, {"count": 2, "crop": "1:1,128x72", "format": "webp", "quality": 70}])
def test_every_adapter_gives_the_same_picks_and_bytes(service, short_clip, thread_workers, tmp_path, options):
    words = [f"--{key}={value}" for key, value in options.items()]

    def made_by(name, make):
        (folder := tmp_path / name).mkdir()
        picks = make(shutil.copy(short_clip, folder), folder)
        files = {path.name: path.read_bytes() for path in folder.glob("*poster*")}
        return picks, files

    def frames(report):
        return [(pick["frame"], pick["score"], list(pick["box"])) for pick in report["picks"]]

    def watch(_, folder):
        events = answers(run("watch", folder, "--once", "--settle", 0, "--json", *words))
        return frames(next(event for event in events if event["event"] == "done"))

    def python(video, _):
        return [(p.frame_index, round(p.score, 6), list(p.box)) for p in bestframe.save_posters(video, **options)]

    report = service.post("pick", short_clip.read_bytes(), name="clip.mp4", **options).json()
    served = frames(report), {pick["name"]: content_of(pick["image"]) for pick in report["picks"]}
    assert len(served[1]) == len(served[0]) >= 1 + bool(options)
    assert served == made_by("command", lambda video, _: frames(answers(run("pick", video, "--json", *words))[0]))
    assert served == made_by("python", python)
    assert served == made_by("watch", watch)


def test_a_body_a_form_a_path_and_an_address_give_one_picture(service, video, hosts):
    (service.home / "root" / "a.mp4").write_bytes(video)
    body = service.post("pick", video, IMAGE, name="a.mp4")
    assert (shown(body), body.headers["Content-Type"]) == (7, "image/jpeg")
    assert body.headers["Content-Disposition"].endswith("a-poster.jpg")
    [pick] = service.post("pick", iter([video[:99], video[99:]]), name="a.mp4").json()["picks"]
    assert (content_of(pick["image"]), str(pick["frame"])) == (body.content, body.headers["Bestframe-Frame"])
    assert service.post("pick", None, IMAGE, {"any": ("a.mp4", video)}).content == body.content
    assert service.post("pick", None, IMAGE, path="a.mp4").content == body.content
    assert service.post("pick", None, IMAGE, url=f"http://{hosts[0].name}/a.mp4").content == body.content


def test_accept_chooses_the_type(service, video):
    for accept, kind in {"image/avif,image/*;q=0.8": "AVIF", "application/json;q=0.1, image/png": "PNG"}.items():
        assert Image.open(io.BytesIO(service.post("pick", video, {"Accept": accept}).content)).format == kind
    for accept in ("application/json; charset=utf-8", "image/png;q=0.5, Application/JSON;charset=UTF-8;q=0.9"):
        assert service.post("pick", video, {"Accept": accept}).json()["picks"]
    assert service.post("markers", video, {"Accept": "text/plain; charset=utf-8"}).text.startswith("TITLE")
    assert service.post("pick", video, {"Accept": "application/json; charset=utf-8; q=0"}).status_code == 406
    assert service.post("pick", video, {"Accept": "image/png"}, format="webp").status_code == 406
    assert service.post("pick", video, IMAGE, crop="1:1,2:1").status_code == 406
    names = zipfile.ZipFile(io.BytesIO(service.post("pick", video, ZIP, crop="1:1,2:1").content)).namelist()
    assert names == ["video-poster-1x1.jpg", "video-poster-2x1.jpg", "report.json"]


def test_markers_and_sprites_are_those_of_the_commands(service, video, tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(video)
    described = service.get("/openapi.json").json()["paths"]
    for route, query in (("markers", {"format": "csv"}), ("sprites", {"width": 64}), ("pick", {"crop": "1:1"})):
        [printed] = answers(run(route, path, "--json", *(f"--{key}={value}" for key, value in query.items())))
        report = service.post(route, video, name="a.mp4", **query).json()
        differing = {key for key in printed.keys() - {"removed"} if printed[key] != report[key]}
        assert differing <= {"video", "file", "sheets", "picks"}
        schema = described[f"/v1/{route}"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        assert report.keys() == schema["properties"].keys() - {"files"}
        if route != "pick":
            assert content_of(report["file"]) == (tmp_path / report["name"]).read_bytes()
    text = service.post("markers", video, {"Accept": "text/*"}, name="a.mp4", format="csv").content
    assert text == (tmp_path / "a-markers.csv").read_bytes()
    sheet = service.post("sprites", video, IMAGE, name="a.mp4", width=64).content
    assert sheet == (tmp_path / "a-sprites-0.jpg").read_bytes()
    run("sprites", path, "--naming", "jellyfin")
    archive = zipfile.ZipFile(io.BytesIO(service.post("sprites", video, ZIP, name="a.mp4", naming="jellyfin").content))
    [name, _] = archive.namelist()
    assert archive.read(name) == (tmp_path / name).read_bytes()


def test_a_name_stays_text(service, video):
    for name in ("../../" + ODD_NAME + ".mp4", "..", "C:\\x\\{rank}.mov", "\u00e9" * 255):
        for route in ("pick", "sprites"):
            archive = zipfile.ZipFile(io.BytesIO(service.post(route, video, ZIP, name=name, no_faces=1).content))
            assert not [each for each in archive.namelist() if re.search(r"[/\\\n]", each) or len(each.encode()) > 255]
    assert shown(service.post("pick", video, IMAGE, name=ODD_NAME)) == 7


@pytest.mark.parametrize(
    ("route", "query", "reason"),
    [
        ("pick", {"colour": "red"}, "'colour' is not a parameter"),
        ("pick", {"count": "two"}, "whole number"),
        ("pick", {"count": 0}, "Ask for 1 to"),
        ("pick", {"count": 1, "n": 2}, "twice"),
        ("pick", {"crop": "wide"}, "not a shape"),
        ("pick", {"near": ""}, "is empty"),
        ("pick", {"range": ["1-2", "soon"]}, "not a range"),
        ("pick", {"trim_bars": "perhaps"}, "true or false"),
        ("pick", {"format": "bmp"}, "Choose from jpeg"),
        ("pick", {"mode": "worst"}, "mode"),
        ("pick", {"model": "/etc"}, "when the service starts"),
        ("pick", {"taste": "mine.json"}, "when the service starts"),
        ("pick", {"person": "photo.jpg"}, "whole number"),
        ("pick", {"output": "a.jpg"}, "not a parameter"),
        ("pick", {"url": "file:///a.mp4"}, "must start with http"),
        ("pick", {"url": "s3://bucket/a.mp4"}, "must start with http"),
        ("pick", {"path": "a.mp4"}, "not both"),
        ("markers", {"format": "fcpxml"}, "points to its video"),
        ("markers", {"rate": "fast"}, "rate"),
        ("sprites", {"every": 0}, "not a length"),
    ],
)
def test_wrong_parameters_are_refused_with_the_reason(service, video, route, query, reason):
    status, said = refusal(service.post(route, video, **query))
    assert status == 400
    assert reason in said


def test_bad_videos_and_forms_are_refused_without_a_path_of_the_servers(service, video):
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; name="v"; filename="a.mp4"\r\n\r\n'
    for answer, status, reason in (
        (service.post("pick", b"words"), 422, "not a video"),
        (service.post("pick", video[:200]), 422, "cut short"),
        (service.post("pick"), 422, "empty"),
        (service.post("pick", b"ffconcat version 1.0\nfile ../../root/a.mp4\n"), 422, "playlist"),
        (service.post("pick", video, person=1), 422, "erson"),
        (service.post("pick", video, near=99), 422, "outside the video"),
        (service.post("pick", video, {"Content-Encoding": "gzip"}), 415, "Content-Encoding"),
        (service.post("pick", {"count": 2}, files={"v": video}), 400, "Options go in the query"),
        (service.post("pick", files={"v": video, "w": video}), 400, "several files"),
        (service.post("pick", part + video, form), 400, "cut short"),
        (service.post("pick", video, {"Content-Type": "multipart/form-data"}), 400, "no boundary"),
        (service.post("pick", bytes(10 * MOST_BYTES), {"Connection": "close"}), 413, "2,000,000 bytes"),
        (service.post("pick", iter([bytes(MOST_BYTES), b"1"])), 413, "--max-size"),
        (service.post("poster", video), 404, "/v1/pick"),
    ):
        assert (answer.status_code, reason in answer.text) == (status, True), answer.text
        assert str(service.home) not in answer.text


def test_a_form_may_arrive_in_any_pieces():
    content = b"\r\n--c\r\r\n\n-\r\n--\r"
    body = b'--b\r\nContent-Disposition: form-data; name="v"; filename="a"\r\n\r\n' + content + b"\r\n--b--\r\n"
    for pieces in [*([body[:cut], body[cut:]] for cut in range(len(body))), [bytes([byte]) for byte in body]]:
        form = uploads._Form("b")
        assert (b"".join(part for piece in pieces for part in form.feed(piece)), form.is_whole) == (content, True)


def test_web_pages_and_other_names_are_refused(service):
    for headers in ({"Origin": service.address}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}):
        assert service.get("/metrics", **headers).status_code == 403
    names = {"localhost:1": 200, "[::1]:8765": 200, "Frames.test": 200, "other.test": 403, "127.0.0.1.other.test": 403}
    assert {name: service.get("/healthz", Host=name).status_code for name in names} == names


@pytest.mark.parametrize("method", ["GET", "HEAD", "OPTIONS"])
def test_a_load_balancers_check_needs_no_host(service, method):
    with socket.create_connection(("127.0.0.1", urlsplit(service.address).port), 60) as connection:
        connection.sendall(f"{method} /healthz HTTP/1.0\r\n\r\n".encode())
        with connection.makefile("rb") as answer:
            assert answer.read().startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("media_type", [work.JSON, work.ZIP, "image/jpeg"])
def test_a_disk_that_fills_while_the_answer_is_written_is_a_503(tmp_path, media_type):
    require(Path("/dev/full").exists(), "needs /dev/full")
    (tmp_path / work.BODY).symlink_to("/dev/full")
    task = Task(upload(tmp_path / "video.mp4"), PosterJob(faces=False))
    assert work.answer(work.Order(tmp_path, "a.mp4", media_type), task, no_progress).status == 503


def test_so_is_a_disk_without_room_for_a_video_from_an_address(tmp_path, hosts, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=0))
    order = work.Order(tmp_path, f"http://{hosts[0].name}/a.mp4", work.JSON, hosts=(Host.parse(hosts[0].name),))
    task = Task(tmp_path / "video", PosterJob(faces=False))
    assert work.answer(order, task, no_progress).status == 503


def test_paths_stay_under_the_root(service, video, tmp_path):
    root, outside = service.home / "root", upload(tmp_path / "secret.mp4", 9)
    (root / "inner").mkdir()
    (root / "inner" / "b.mp4").write_bytes(video)
    os.mkfifo(root / "pipe.mp4")
    for name, target in {"in.mp4": "inner/b.mp4", "out.mp4": outside, "up": tmp_path, "lost": tmp_path / "no"}.items():
        (root / name).symlink_to(target)
    assert shown(service.post("pick", None, IMAGE, path=root / "in.mp4")) == 7
    assert (root / "inner" / "b.mp4").as_uri() in service.post(
        "markers", None, {"Accept": "text/plain"}, path="inner/b.mp4", format="final-cut"
    ).text
    statuses = {outside: 403, os.path.relpath(outside, root): 403, "out.mp4": 403, "up/secret.mp4": 403, "lost": 403}
    statuses |= {f"{root}-2/a.mp4": 403, "a\0": 403, "none.mp4": 404, "pipe.mp4": 422, "inner": 422, ".": 422}
    assert {path: service.post("pick", path=path).status_code for path in statuses} == statuses


@pytest.mark.parametrize("swapped", ["inner", "inner/a.mp4"])
def test_a_link_that_is_swapped_in_after_the_check_is_not_followed(tmp_path, monkeypatch, swapped):
    for top in ("root", "other"):
        (tmp_path / top / "inner").mkdir(parents=True)
        (tmp_path / top / "inner" / "a.mp4").write_text(top)
    root, real_open = tmp_path / "root", roots._open_without_links

    def swap_and_open(*arguments):
        (root / swapped).rename(tmp_path / "away")
        (root / swapped).symlink_to(tmp_path / "other" / swapped)
        return real_open(*arguments)

    with closing(roots.open_under(root, root / "inner/a.mp4")) as held:
        monkeypatch.setattr(roots, "_open_without_links", swap_and_open)
        with pytest.raises(Refusal):
            roots.open_under(root, root / "inner/a.mp4")
        assert held.open().read() == b"root"


def test_addresses_stay_on_allowed_hosts_through_redirects(service, hosts):
    allowed, other = (f"http://{host.name}" for host in hosts)
    assert shown(service.post("pick", None, IMAGE, url=f"{allowed}/to/{allowed}/a.mp4?signature=secret")) == 7
    for url in (f"{other}/a.mp4", f"{allowed}/to/{other}/a.mp4?signature=secret", f"{allowed}@{hosts[1].name}/a.mp4"):
        status, said = refusal(service.post("pick", url=url))
        assert (status, "--allow-host" in said) == (403, True)
    assert hosts[1].asked == []
    assert service.post("pick", url=f"{allowed}/a.mp4?signature=secret").json()["video"] == f"{allowed}/a.mp4"
    assert "secret" not in (service.home / "log").read_text()


def test_what_a_host_covers():
    hosts = [Host.parse(text) for text in ("CDN.test", "*.files.test", "[::1]:9000")]
    allowed = "https://cdn.test/a http://cdn.test.:80/a https://u:p@a.b.files.test/ http://[::1]:9000/"
    refused = "http://cdn.test:81/ http://cdn.test:0/ http://files.test/ http://myfiles.test/ http://cdn.test.x.test/ "
    refused += "ftp://cdn.test/ http://x.test\\@cdn.test/ http://x.test#@cdn.test/ http://[::1]/ http://[ http:///a"
    assert [url for url in f"{allowed} {refused}".split() if is_allowed(hosts, url)] == allowed.split()


def test_a_full_service_says_when_to_come_back_and_a_client_that_leaves_frees_its_worker(service, video):
    with service.holding() as held:
        leaving = service.begin(video + b"hold")
        [its_worker] = held(1)
        staying = service.begin(video + b"hold")
        held(2)
        uploading = service.begin(video[:100], len(video))
        wait_for(lambda: service.metric("bestframe_waiting") == 1)
        full = service.post("pick", video)
        assert (full.status_code, full.headers["Retry-After"], service.get("/healthz").ok) == (503, "5", True)
        assert service.metric("bestframe_running") == 2
        leaving.close()
        uploading.close()
        wait_until_gone([its_worker])
        wait_for(lambda: service.metric('bestframe_requests_total{route="/v1/pick",status="499"}') == 2)
        assert service.post("pick", video + b"crash").json()["error"] == "The worker crashed (signal 11)."
    assert staying.getresponse().status == 200
    staying.close()
    assert shown(service.post("pick", video, IMAGE)) == 7


def test_a_token_a_time_limit_and_no_local_files_or_addresses_by_default(video, hosts, tmp_path):
    token = {"Authorization": "Bearer made-up-for-this-test"}
    with serving(tmp_path, "--jobs=1", "--no-faces", "--timeout=1", BESTFRAME_TOKEN="made-up-for-this-test\n") as own:
        for headers in ({}, {"Authorization": "Bearer made-up"}, {"Authorization": "Bearer \u00e9"}):
            assert own.post("pick", video, headers).status_code == own.get("/metrics", **headers).status_code == 401
        assert own.get("/healthz").ok
        assert own.post("pick", None, token, path=__file__).status_code == 403
        assert own.post("pick", None, token, url=f"http://{hosts[0].name}/a.mp4").status_code == 403
        with closing(own.begin(video[:9], len(video), token)) as stalled:
            assert own.post("pick", video + b"hang", token).status_code == 504
            assert stalled.getresponse().status == 408
        wait_for(lambda: not own.leftovers())


def test_sigterm_finishes_what_is_running_and_a_start_removes_what_a_killed_service_left(video, tmp_path):
    abandoned, in_use = (tmp_path / "temporary" / f"bestframe-serve-{name}" for name in "ab")
    for folder in (abandoned, in_use):
        folder.mkdir(parents=True)
        (folder / "lock").touch()
    with FileLock(in_use / "lock"), serving(tmp_path, "--jobs=1", "--no-faces") as own:
        with own.holding() as held:
            running = own.begin(video + b"hold")
            held(1)
            os.killpg(own.process.pid, signal.SIGTERM)  # to the workers too, as systemd does
            wait_for(lambda: len(list(tmp_path.glob("held-*"))) == 2)
        with closing(running):
            [pick] = json.load(running.getresponse())["picks"]
        assert barcode(Image.open(io.BytesIO(content_of(pick["image"])))) == 7
        assert (own.process.wait(60), own.leftovers()) == (0, [in_use])


@pytest.mark.parametrize(
    ("options", "token", "reason"),
    [
        ("--host 0.0.0.0", None, "needs a token"),
        ("", "short", "16 or more"),
        ("", "", "16 or more"),
        ("--allow-host https://cdn.test/", None, "is not a host"),
        ("--max-size lots", None, "not a size"),
    ],
)
def test_wrong_usage(options, token, reason):
    done = run("serve", "--port", 0, *options.split(), env={} if token is None else {"BESTFRAME_TOKEN": token})
    assert (done.returncode, reason in done.stderr) == (2, True)
