"""Every option of every job means the same on the command line, in Python, in the service and in a watcher's config."""

import asyncio
import inspect
import io
import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode

import fontpkg_inter
import pytest

import bestframe_plugin as bestframe
from bestframe_plugin import DecodeError, OptionError
from bestframe_plugin.jobs import bundle
from bestframe_plugin.jobs.declarations import (
    MARKER_FORMAT,
    CoverJob,
    MarkerJob,
    PosterJob,
    PreviewJob,
    SheetJob,
    ShootJob,
    SpriteJob,
)
from bestframe_plugin.jobs.options import FLAG
from bestframe_plugin.jobs.result import settings_hash
from bestframe_plugin.serve import CODES
from tests.support import ROOT, answers, run, write_video

pytestmark = pytest.mark.usefixtures("thread_workers", "face_models")

FUNCTIONS = {
    PosterJob: "save_posters",
    MarkerJob: "save_markers",
    SpriteJob: "save_sprites",
    PreviewJob: "save_preview",
    SheetJob: "save_sheet",
    CoverJob: "save_with_cover",
    ShootJob: "save_shoot_best",
}
LOCAL_JOBS = (CoverJob, ShootJob)  # which need the video's own file, or many videos
EVERY_OPTION = [(job, keyword) for job in FUNCTIONS for keyword in job.OPTIONS if keyword != "out"]
# An option is tried with the first of these that it accepts, so a new one seldom needs a sample of its own.
COMMON_SAMPLES = (2, 400, "1-2", "16:9", "20k", "01:00:00:00", "none", "small-2", "reel.xml")
SAMPLES = {"taste": str(ROOT / "tests/released/watch/taste.json"), "query": "a car", "device": "cpu"}
SAMPLES |= {"size": "640x360", "preset": "youtube", "background": "navy", "title": "Our trip"}
SAMPLES |= {"logo": str(ROOT / "docs/sheet.jpg"), "font": str(fontpkg_inter.ROOT / "files/Inter[opsz,wght].ttf")}
NEEDS = {(CoverJob, "count"): {"chapters": True}}
WRONG = "-5"
TAKES_ANY_TEXT = {"query", "ranges", "title"}  # as far as WRONG goes


class Refused(Exception):
    """Before any video was opened."""


def texts(value):
    return [str(part) for part in value] if isinstance(value, list) else [str(value)]


def as_typed(job, given):
    """Each option with its value as people type it: `no-faces` is true where `faces` is False."""
    options = [(job.OPTIONS[keyword], value) for keyword, value in given.items()]
    return [(option, not value if option.default is True else value) for option, value in options]


def words(typed):
    for option, value in typed:
        if option.kind is FLAG:
            yield f"--{option.name if value else option.opposite}"
        else:
            yield from (f"--{option.name}={text}" for text in texts(value))


def refuse_if_wrong(done):
    if done.returncode == 2:
        raise Refused(done.stderr.rpartition("Error: ")[2].strip())
    if done.returncode and "bestframe: There is no usable model" in done.stderr:
        raise Refused(done.stderr.strip().removeprefix("bestframe: "))


def by_command(job, given, video):
    refuse_if_wrong(run(job.COMMAND, video, *words(as_typed(job, given)), cwd=video.parent))


def by_python(job, given, video):
    try:
        getattr(bestframe, FUNCTIONS[job])(video, **given)
    except DecodeError:
        pass
    except (OptionError, bestframe.SetupError) as error:
        raise Refused(str(error)) from None


def by_watcher(job, given, video):
    table = {} if job is PosterJob else {job.COMMAND: given.get("format", "edl") if job is MarkerJob else True}
    for option, value in as_typed(job, given):
        if (job, option.keyword) != (MarkerJob, "format"):
            table[bundle.PREFIXED.get(f"{job.COMMAND}_{option.keyword}", option).name] = value
    config = video.parent / "watch.toml"
    config.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()))
    state = video.parent.with_name("state")
    shutil.rmtree(state, ignore_errors=True)
    refuse_if_wrong(run("watch", video.parent, "--once", "--settle", 0, "--config", config, "--state", state))
    config.unlink()


def ask_service(route, query, video, *started_with, accept="application/zip", method="POST", headers=()):
    """Starts the command, and makes one request of its application. Gives the status, the headers and the body."""
    sent = []

    async def request(app):
        messages = [{"type": "http.request", "body": video.read_bytes()}]

        async def receive():
            return messages.pop() if messages else await asyncio.Future()

        async def send(message):
            sent.append(message)

        scope = {"type": "http", "method": method, "path": f"/v1/{route}", "asgi": {"spec_version": "2.4"}}
        scope["query_string"] = urlencode([("name", video.name), *query]).encode()
        await app(scope | {"headers": [(b"accept", accept.encode()), *headers]}, receive, send)

    with patch("uvicorn.Server.run", lambda server, _: asyncio.run(request(server.config.app))):
        refuse_if_wrong(run("serve", "--port", 0, "--jobs", 1, *started_with, cwd=video.parent))
    start, *rest = sent
    answered = {key.decode(): value.decode() for key, value in start["headers"]}
    return start["status"], answered, b"".join(message.get("body", b"") for message in rest)


def by_service(job, given, video):
    typed = as_typed(job, given)
    query = [(option.name, text) for option, value in typed if not option.by_operator for text in texts(value)]
    status, _, body = ask_service(job.COMMAND, query, video, *words(pair for pair in typed if pair[0].by_operator))
    if status == 400:
        raise Refused(json.loads(body)["error"])
    if status == 200:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            archive.extractall(video.parent, set(archive.namelist()) - {"report.json"})


def interfaces(job):
    return (by_command, by_python) if job in LOCAL_JOBS else (by_command, by_python, by_service, by_watcher)


def sample_of(option):
    if option.kind is FLAG:
        return not option.default
    if option.kind.metavar == "TIME":
        return ["0:02"] if option.kind.repeats else "0:02"
    if option.kind is MARKER_FORMAT:
        return "csv"
    if option.keyword in SAMPLES:
        return SAMPLES[option.keyword]
    for value in (*reversed(option.kind.choices), *COMMON_SAMPLES):
        with suppress(bestframe.BestFrameError, TypeError, AttributeError):
            if option.checked(value) != option.checked(None):
                return value
    raise AssertionError(f"Add a value for {option.keyword} to SAMPLES.")


@pytest.fixture(scope="module")
def _video(talker, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("talk") / "a.mp4", [frame[::2, ::2] for frame in talker[:120:10]], 4)


@pytest.fixture
def video(_video, folder, monkeypatch):
    monkeypatch.chdir(folder)
    return Path(shutil.copy(_video, folder))


@pytest.fixture
def arriving(monkeypatch):
    """The jobs that were about to open their video, which none does."""
    jobs = []

    def stop(_, job, *rest):
        jobs.extend(job.parts)
        raise DecodeError("Stopped here.")

    monkeypatch.setattr("bestframe_plugin.jobs.run.open_video", stop)
    monkeypatch.setattr("bestframe_plugin.jobs.shoot.open_video", stop)
    return jobs


def refusals(job, given, video):
    """The watcher's has the job's name before the option's, which is left out here."""
    said = set()
    for interface in interfaces(job):
        with pytest.raises(Refused) as refusal:
            interface(job, given, video)
        said.add(str(refusal.value).replace(f"--{job.COMMAND}-", "--").replace("--markers:", "--format:"))
    return said


@pytest.mark.parametrize(("job", "keyword"), EVERY_OPTION, ids=lambda one: getattr(one, "COMMAND", one))
def test_an_option_reaches_its_job_or_is_refused_alike(job, keyword, video, arriving):
    option = job.OPTIONS[keyword]
    given = {keyword: sample_of(option)} | NEEDS.get((job, keyword), {})
    given = {"format": "edl"} | given if job is MarkerJob else given  # the watcher's --markers names one
    for interface in interfaces(job):
        arriving.clear()
        interface(job, given, video)
        [arrived] = (part for part in arriving if isinstance(part, job))
        assert arrived.is_set(keyword), interface.__name__
        wanted = job(**given)
        for name in job.OPTIONS.keys() - {"out"}:
            assert getattr(arrived, name) == getattr(wanted, name), (interface.__name__, name)
    assert keyword in inspect.signature(getattr(bestframe, FUNCTIONS[job])).parameters
    if option.kind is not FLAG and keyword not in TAKES_ANY_TEXT:
        wrong = str(video.with_name("gone.json")) if option.by_operator else option.kind.parse(WRONG)
        assert len(refusals(job, {keyword: wrong}, video)) == 1


@pytest.mark.parametrize(
    ("job", "given"),
    [
        (PosterJob, {"count": 2, "crop": ["1:1", "128x72"], "format": "webp", "quality": 70, "min_gap_seconds": 0.5}),
        (PosterJob, {"near": 1, "width": 100, "max_bytes": "3k", "text_room": "left", "trim_bars": True, "person": 1}),
        (PosterJob, {"every": 1.5, "ranges": ["0-1", "2-"], "keep_date": True, "faces": False, "format": "jpg"}),
        (PosterJob, {"naming": "plex", "frame": 7, "lut": "none", "cache": False, "budget": 600}),
        (PosterJob, {"size": "320x320", "fit": "pad", "title": "{name}", "logo": SAMPLES["logo"], "enhance": True}),
        (PosterJob, {"per_person": True, "mode": "candid"}),
        (MarkerJob, {"count": 1000, "moments": [1, 2], "start": "02:00:00:00", "rate": 29.97, "drop_frame": False}),
        (MarkerJob, {"per_shot": True, "per_person": True, "format": "csv"}),
        (MarkerJob, {"every": 1, "format": "vtt", "person": 1, "mode": "candid"}),
        (SpriteJob, {"every": 0.5, "width": 64}),
        (SpriteJob, {"naming": "jellyfin", "width": 32}),
        (PreviewJob, {"count": 1, "length_seconds": 0.5, "width": 64, "format": "gif"}),
        (SheetJob, {"count": 4, "columns": 2, "width": 400}),
    ],
    ids=lambda one: getattr(one, "COMMAND", None) or "+".join(one),
)
def test_each_interface_makes_the_same_files(job, given, video):
    made = []
    for interface in interfaces(job):
        interface(job, given, video)
        files = [path for path in video.parent.rglob("*") if path.is_file() and path != video]
        made.append({path: path.read_bytes() for path in files if job is PosterJob or "-poster" not in path.name})
        for path in files:
            path.unlink()
    assert made[0]
    assert made[1:] == [made[0]] * 3


@pytest.mark.parametrize(
    ("job", "given", "reason"),
    [
        (MarkerJob, {"count": 1001}, "1 to 1000"),
        (MarkerJob, {"per_shot": True, "every": 2}, "--per-shot does not go with --every"),
        (PosterJob, {"ranges": ["5-2"]}, "does not end after it starts"),
        (PosterJob, {"frame": 3, "count": 2}, "--frame does not go with --count"),
        (PosterJob, {"budget": 5, "person": 1}, "--budget does not go with --person"),
        (ShootJob, {"budget": 5, "person": 1}, "--budget does not go with --person"),
        (ShootJob, {"budget": 5, "mode": "candid"}, "--budget does not go with --mode"),
        (ShootJob, {"budget": 5, "model": "large-2"}, "large model"),
        (CoverJob, {"count": 2}, "Add --chapters or --markers"),
    ],
)
def test_options_that_do_not_go_together_are_refused_alike(job, given, reason, video):
    [said] = refusals(job, given, video)
    assert reason in said


@pytest.mark.parametrize("interface", [by_command, by_python])
def test_a_timeline_takes_no_range(interface, video):
    with pytest.raises(Refused, match="Leave out --range"):
        interface(MarkerJob, {"ranges": "1-2"}, video.with_name("cut.xml"))


@pytest.mark.parametrize("name", [*FUNCTIONS.values(), "find_best_frames", "find_shoot_best", "score_video"])
def test_a_mistyped_keyword_blames_the_function_that_was_called(name, video):
    with pytest.raises(
        TypeError, match=rf"^{name}\(\) got an unexpected keyword argument 'cashe'. Did you mean 'cache'"
    ):
        getattr(bestframe, name)(video, cashe=False)


def test_an_option_of_an_output_that_is_not_asked_for_is_refused(video):
    done = run("watch", video.parent, "--once", "--sprites-width", 64)
    assert (done.returncode, "--sprites-width needs --sprites" in done.stderr) == (2, True)


def test_one_upload_gives_what_the_commands_make_one_by_one(video):
    query = [("width", 100), ("sprites-width", 64), ("preview_width", 64), ("markers", "csv"), ("sheet", "")]
    _, _, body = ask_service("bundle", query, video)
    for options in ("pick --width 100", "sprites --width 64", "preview --width 64", "markers --format csv", "sheet"):
        run(*options.split(), video)
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        served = {name: archive.read(name) for name in archive.namelist()}
    report = json.loads(served.pop("report.json"))
    assert served == {path.name: path.read_bytes() for path in video.parent.iterdir() if path != video}
    assert [report[part]["name"] for part in ("sprites", "preview")] == ["sprites-a.vtt", "a-preview.webp"]
    _, _, body = ask_service("bundle", [("preview", "false")], video, accept="application/json")
    assert json.loads(body).keys() == {"schema", "video", "pick", "sprites"}


@pytest.mark.parametrize(
    ("route", "accept", "start"), [("preview", "image/gif", b"GIF8"), ("sheet", "image/*", b"\xff\xd8")]
)
def test_a_preview_and_a_sheet_can_be_the_whole_answer(route, accept, start, video):
    status, headers, body = ask_service(route, [("width", 320), ("n", 1)], video, accept=accept)
    assert (status, body.startswith(start), f"a-{route}." in headers["content-disposition"]) == (200, True, True)


def test_an_upload_that_is_named_like_a_timeline_reads_no_file_of_the_servers(video):
    status, _, body = ask_service("markers", [], video.rename(video.with_name("cut.xml")), accept="text/plain")
    assert (status, body[:5]) == (200, b"TITLE")


def test_the_watchers_event_names_a_sheet_which_is_made_again_when_it_goes(video):
    def others():
        events = answers(run("watch", video.parent, "--once", "--settle", 0, "--json", "--sheet", "--sheet-count", 1))
        return [event["others"] for event in events if event["event"] == "done"]

    sheet = video.with_name("a-sheet.jpg")
    assert (others(), others()) == ([[str(sheet)]], [])
    sheet.unlink()
    assert others() == [[str(sheet)]]


@pytest.mark.parametrize(
    ("route", "query", "method", "code"),
    [
        ("pick", [("count", 0)], "POST", "bad_parameter"),
        ("pick", [("near", 99)], "POST", "does_not_fit"),
        ("pick", [("crop", "1:1,2:1")], "POST", "not_acceptable"),
        ("poster", [], "POST", "no_such_route"),
        ("pick", [], "GET", "wrong_method"),
    ],
)
def test_a_refusal_has_a_code_and_the_id_that_is_in_the_log(route, query, method, code, video, caplog):
    status, headers, body = ask_service(route, query, video, accept="image/*", method=method)
    refusal = json.loads(body)
    assert (refusal["code"], status, refusal["request_id"]) == (code, CODES[code][0], headers["x-request-id"])
    assert f"id={refusal['request_id']} {code}: " in caplog.text


def test_a_clients_own_request_id_is_kept_if_it_is_plain(video, caplog):
    for given, is_kept in (("trace-7", True), ("two words", False)):
        status, headers, _ = ask_service("pick", [], video, headers=[(b"x-request-id", given.encode())])
        assert (status, headers["x-request-id"] == given, f"id={given}" in caplog.text) == (200, is_kept, is_kept)


def test_every_code_is_in_the_manual():
    page = (ROOT / "docs/serve.md").read_text("utf-8")
    assert [code for code, (status, _) in CODES.items() if f"| {status} | `{code}` |" not in page] == []


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ({}, "0200ea78cee9a5ce"),
        ({"faces": False, "cache": False, "device": "cpu"}, "84b5bec830ceb802"),
        ({"every": "2", "ranges": ("1-2", "3-")}, "7a5a8fbb674c3bd6"),
        ({"budget": "5", "naming": "kodi", "sprites": True}, "18f0dae2d4c66b30"),
        ({"naming": "jellyfin", "sprites": True, "preview": True, "markers": "resolve"}, "f878fda03850c793"),
    ],
)
def test_a_watchers_options_have_the_hash_that_0_3_0_stored(given, stored):
    assert settings_hash(bundle.bundle(**given)) == stored


def test_every_option_that_shapes_an_output_changes_the_watchers_hash():
    everything = {"markers": "edl", "sprites": True, "preview": True, "sheet": True}
    shaping = (
        option for keyword, option in bundle.OPTIONS.items() if keyword not in ("out", "device", "cache", *everything)
    )
    hashes = {
        option.keyword: settings_hash(bundle.bundle(**everything, **{option.keyword: sample_of(option)}))
        for option in shaping
        if option.keyword != "budget"
    }
    assert len({*hashes.values(), settings_hash(bundle.bundle(**everything))}) == len(hashes) + 1
