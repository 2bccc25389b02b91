"""The GPU's path on torch's CPU device, and on a GPU where there is one."""

import logging
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import islice
from multiprocessing import active_children

import av
import av.filter
import cv2
import numpy as np
import pytest

from bestframe_plugin import SetupError, find_best_frames, score_video, steps
from bestframe_plugin.features import devices, trial
from bestframe_plugin.features.extractor import Extractor, Frame, pixels_of
from bestframe_plugin.features.faces.expression_extractor import ExpressionExtractor
from bestframe_plugin.features.faces.pose import normalise_pose
from bestframe_plugin.features.focus import REGIONS
from bestframe_plugin.features.motion import motion_extractor
from bestframe_plugin.features.scan import SCAN
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.jobs.declarations import PosterJob
from bestframe_plugin.jobs.mapping import map_videos
from bestframe_plugin.jobs.pools import open_scheduler
from bestframe_plugin.jobs.result import run_for_result
from bestframe_plugin.jobs.task import Task
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.results import Flaw, no_progress
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.video import hardware
from bestframe_plugin.video.containers import container
from bestframe_plugin.video.pictures import combing
from bestframe_plugin.video.pictures.photos import Photo
from bestframe_plugin.video.pictures.planes import as_decoded
from bestframe_plugin.video.source import Video
from tests.support import ffmpeg, run, wait_for, write_video
from tests.watching import faulty, shown, upload

pytestmark = pytest.mark.usefixtures("has_torch", "face_models")

HDR = "-pix_fmt yuv420p10le -color_primaries bt2020 -colorspace bt2020nc -color_trc"
_BT2020 = "format=yuv420p10le,setparams=color_primaries=bt2020:colorspace=bt2020nc:color_trc"
KINDS = {
    "bars": "scale=960:540,pad=960:720:0:90,setparams=colorspace=bt709",
    "small face": "scale=480:270,pad=1280:720:400:200:0x606060",
    "full range": "scale=322:182,format=yuvj422p",
    "HLG": f"{_BT2020}=arib-std-b67",
    "PQ": f"lutyuv=y=val*0.6,{_BT2020}=smpte2084",
    "rotated": "transpose=1",
    "interlaced": "setfield=tff",
}
# The most that each may differ by. swscale's quick colours lie up to 1.5 levels below the exact ones.
TOLERANCES = {
    "statistics": {"flaw": 0, "window": 0.003, "brightness": 0.02, "colour": 0.03, "palette": 25, "crushed": 0.02}
    | dict.fromkeys(("contrast", "detail", "sharpness", "weakest_direction", "centre_detail", "centre_light"), 0.015),
    "faces": {
        "points": 0.003,
        "pixels": 2,
        "eyes": 0.02,
        "gaze": 0.03,
        "sharpness": 0.05,
        "quality": 0.05,
        "shut": 0.5,
    },
    "readouts": {"image_quality": 0.08, "content": 0.1},
    "scene": {"embedding": 0.3, "concepts": 0.2, "subject_detail": 0.04, "subject_sharpness": 0.04},
    "finalist": {"embedding": 0.3},
    "identity": {"embedding": 0.04},
}


@pytest.fixture(params=["torch-cpu", "real-gpu"])
def device(request):
    if request.param == "real-gpu" and not devices.is_available(devices.own_gpu()):
        pytest.skip("no GPU here")
    return devices.own_gpu() if request.param == "real-gpu" else request.param


@pytest.fixture
def backend():
    return load_engine("torch-cpu").backend


@pytest.fixture(scope="module")
def face(talker, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("face") / "face.mp4", talker[:24:3])


def of_kind(video, kind, count, path):
    """Its first frames. They are made with PyAV, since a machine with a GPU may lack the ffmpeg program."""
    with av.open(str(video)) as source, av.open(str(path), "w") as target:
        graph = av.filter.Graph()
        filters = [graph.add(*step.split("=", 1)) for step in KINDS[kind].split(",")]
        graph.link_nodes(graph.add_buffer(template=source.streams.video[0]), *filters, graph.add("buffersink"))
        graph.configure()
        options = {"preset": "ultrafast", "crf": "12"} | ({"flags": "+ildct"} if kind == "interlaced" else {})
        stream = target.add_stream("libx264", 25, options)
        if kind == "rotated":
            stream.set_display_rotation(90)
        for number, decoded in enumerate(islice(source.decode(video=0), count)):
            graph.push(decoded)
            frame = graph.pull()
            if not number:
                stream.pix_fmt = frame.format.name
                for name in ("width", "height", "colorspace", "color_range", "color_trc", "color_primaries"):
                    setattr(stream.codec_context, name, getattr(frame, name))
            target.mux(stream.encode(frame))
        target.mux(stream.encode())
    with Video(path) as written:
        [picture] = written.read([0])
        assert picture.interlaced == (kind == "interlaced")
        assert picture.frame.color_trc == {"HLG": 18, "PQ": 16}.get(kind, 2)
    return path


def read(path, device, frames, more=lambda engine, store: (), **options):
    engine = load_engine(device)
    with FeatureStore(path, engine.backend, **{"use_cache": False} | options) as store:
        return store.read(np.array(frames), [*engine.extractors, *more(engine, store)])


def rows(features, place=slice(None)):
    return {name: column[place].tobytes().rstrip(b"\0") for name, column in features.columns.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_the_features_are_those_of_the_cpu(face, tmp_path, device, kind):
    path = of_kind(face, kind, 2, tmp_path / "a.mp4")
    wanted, found = (
        read(path, name, [1], lambda engine, _: (engine.available.finalist, engine.available.identity))
        for name in ("cpu", device)
    )
    assert found.face_count.tolist() == wanted.face_count.tolist() == [1]
    assert (found["statistics"]["window"][0, 1] > 0) == (kind == "bars")
    assert abs(found.faces["roll"][0]) < 0.5
    for name, fields in TOLERANCES.items():
        for field, most in fields.items():
            np.testing.assert_allclose(found[name][field] * 1.0, wanted[name][field] * 1.0, 0, most, err_msg=field)
    for key in ("thumbnail", "levels"):
        np.testing.assert_allclose(*(own["scan"]["signature"][key] * 1.0 for own in (found, wanted)), 0, 1.01)
    np.testing.assert_allclose(found["scan"]["detail"], wanted["scan"]["detail"], 0.02)
    for region in REGIONS:  # whose boxes may lie a pixel apart
        np.testing.assert_allclose(*(own["focus"][region]["detail"] for own in (found, wanted)), 0.15, 0.3)


def test_the_scores_and_the_pick_are_those_of_the_cpu(bunny, talker, tmp_path, device):
    for name, frames in {"face": talker[:18:6], "scene": [frame[::2, ::2] for frame in bunny[:54:18]]}.items():
        softened = [frame if n == 2 else cv2.blur(frame, (9, 9)) for n, frame in enumerate(frames)]
        path = write_video(tmp_path / f"{name}.mp4", softened, 4)
        wanted, found = (score_video(path, device=own).frames.score for own in ("cpu", device))
        assert found == pytest.approx(wanted, abs=0.05)
        assert len({find_best_frames(path, device=own)[0].frame_index for own in ("cpu", device)}) == 1


def test_candid_mode_sees_the_faces_that_the_cpu_sees(backend, face, talker):
    """Its optical flow is not compared: on the CPU alone, one level of brightness moves that by a sixth."""
    wanted, found = (
        read(
            face, name, [1], lambda engine, store: [ExpressionExtractor(engine.available.faces, store.video.info, 0.4)]
        )
        for name in ("cpu", "torch-cpu")
    )
    values, expected = (own["expression"]["values"][0, 0] for own in (found, wanted))
    assert (values[:3].min() > 0, values[3:]) == (True, pytest.approx(expected[3:], rel=0.1))
    for rgb in (talker[3], talker[3].repeat(5, 0).repeat(5, 1)):
        [pixels] = backend.run([steps.call(pixels_of, Frame(Photo(rgb), ()), 3200)])
        [portrait] = backend.run([normalise_pose(pixels, wanted.faces[0])])
        np.testing.assert_allclose(portrait.rgb * 1.0, steps.run(normalise_pose(rgb, wanted.faces[0])).rgb, 0, 2)


@pytest.mark.parametrize(("codec", "form"), [("libx264", "yuv420p"), ("libx264", "yuv420p10le"), ("png", "rgb24")])
def test_motion_is_that_of_the_cpu(bunny, tmp_path, device, codec, form):
    """The camera pans by 6 pixels while a patch falls by 9. Motion is measured at a third of this size."""
    with av.open(str(path := tmp_path / "a.mov"), "w") as target:
        stream = target.add_stream(codec, 25, {"crf": "12"}, width=960, height=540, pix_fmt=form)
        for step in range(2):
            rgb = cv2.resize(bunny[0], (960, 540))
            rgb[150 + 9 * step :, 450:][:120, :120] = 255 - bunny[0][200:320, 100:220]
            target.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(rgb, 6 * step, 1), "rgb24")))
        target.mux(stream.encode())

    def measure(name):
        with FeatureStore(path, load_engine(name).backend, use_cache=False) as store:
            return store.read(np.array([1]), [motion_extractor(25)])["motion"][0]

    wanted, found = measure("cpu"), measure(device)
    for own in (wanted, found):
        assert own["camera_shift"] == pytest.approx([2, 0], abs=0.1)
        assert np.median(own["point_shift"], 0) == pytest.approx([0, 3], abs=0.2)
    for field in ("change", "own_change", "moving"):
        assert found[field] == pytest.approx(wanted[field], rel=0.01), field
    assert found["point_place"].mean(0, float) == pytest.approx(wanted["point_place"].mean(0, float), abs=1)


def test_cards_and_comb_teeth_are_found(has_ffmpeg, backend, bunny, tmp_path):
    with Video(ffmpeg("-f lavfi -i smptebars=s=320x180 -frames:v 1", tmp_path / "bars.mp4")) as video:
        [(_, bars)] = video.stills([0])
    cards = bars, np.ascontiguousarray(bars.swapaxes(0, 1)), np.full_like(bars, 90), bunny[0]
    backend.submit(frames := [Frame(as_decoded(rgb), [STATISTICS]) for rgb in cards]).result()
    assert [frame.record["statistics"][0] for frame in frames] == [Flaw.BARS, Flaw.BARS, Flaw.BLANK, Flaw.NONE]
    (woven := bunny[0].copy())[::2] = bunny[30][::2]
    for picture, expected in ((as_decoded(bars), False), (as_decoded(woven), True)):
        assert backend.has_teeth([picture]) == combing.has_teeth(combing.LineSampler()(picture.frame)) == expected


def test_each_frame_goes_up_once_and_only_rows_come_back(backend, face, tmp_path, monkeypatch):
    import torch

    from bestframe_plugin.features.gpu import transfers

    path = of_kind(face, "small face", 4, tmp_path / "a.mp4")
    up, down, upload, fetch = [], [], transfers.upload, torch.Tensor.numpy
    monkeypatch.setattr(transfers, "upload", lambda data, device: up.append(data.nbytes) or upload(data, device))
    monkeypatch.setattr(torch.Tensor, "numpy", lambda tensor: down.append(tensor.nbytes) or fetch(tensor))
    monkeypatch.setattr("bestframe_plugin.video.pictures.picture.Picture._render", None)
    monkeypatch.setattr("bestframe_plugin.features.onnx.OnnxNetwork.__call__", None)
    engine = load_engine("torch-cpu")
    with Video(path) as video:
        frames = [Frame(picture, (*engine.extractors, engine.available.finalist)) for picture in video.read(range(4))]
    backend.submit(frames[:1]).result()
    for_one = len(down)
    up.clear(), down.clear()
    backend.submit(frames[1:]).result()
    planes = 1280 * 720 * 3 // 2
    assert all(frame.record["faces"] for frame in frames)
    assert 3 * planes < sum(up) < 3 * (planes + 1000)
    assert sum(down) < 3 * 90_000  # half of it is the small copies for the scan and for focus
    assert len(down) == for_one <= 19


def test_videos_share_batches_which_change_no_feature(face, short_clip, device, monkeypatch):
    from bestframe_plugin.features.gpu.networks import FixedBatch

    batcher, paths = load_engine(device).backend.batcher, (face, short_clip)
    alone = [read(path, device, [5]) for path in paths]
    sizes, run, gate = Counter(), FixedBatch.__call__, threading.Event()
    monkeypatch.setattr(FixedBatch, "__call__", lambda own, *given: sizes.update([len(given[0])]) or run(own, *given))
    batcher._thread.submit(gate.wait, 60)
    with ThreadPoolExecutor(2) as threads:
        reads = [threads.submit(read, path, device, [2, 5]) for path in paths]
        wait_for(lambda: sum(len(frames) for frames, _ in list(batcher._waiting)) == 4)
        gate.set()
    assert [rows(own.result(), 1) for own in reads] == [rows(own, 0) for own in alone]
    assert sizes[4] >= 2  # the scene network sees four frames, and the iris model four eyes


class Warmth(Extractor):
    """As a user would write one."""

    name, version, dtype = "warmth", "1", np.dtype([("red", "<f4")])

    def __call__(self, batch):
        return np.array(
            [(frame.rgb[..., 0].mean() + 1 // (frame.image.size[0] - 64),) for frame in batch.frames], self.dtype
        )


def test_a_users_extractor_works_and_its_failure_costs_only_its_video(backend, bunny):
    wanted, gate = (STATISTICS, Warmth()), threading.Event()
    good, bad = (Frame(as_decoded(rgb), wanted) for rgb in (bunny[0], bunny[0][:64, :64].copy()))
    backend.batcher._thread.submit(gate.wait, 60)
    failed, done = backend.submit([bad]), backend.submit([good])
    gate.set()
    assert (type(failed.exception()), done.exception()) == (ZeroDivisionError, None)
    assert np.frombuffer(good.record["warmth"], "<f4")[0] == pytest.approx(bunny[0][..., 0].mean(), abs=1.5)


def test_features_are_remembered_from_one_opening_to_the_next(short_clip, monkeypatch):
    engine, remembered = load_engine("torch-cpu"), []

    def opened():
        with open_scorer(short_clip, engine, use_cache=False, remembered=remembered) as scorer:
            return rows(scorer.features(3))

    first = opened()
    monkeypatch.setattr(engine.backend, "submit", lambda _: pytest.fail("measured again"))
    assert opened() == first


def test_the_cache_keeps_the_devices_apart(short_clip):
    fresh = rows(read(short_clip, "cpu", [3]))
    assert rows(read(short_clip, "torch-cpu", [3], use_cache=True)) != fresh
    assert rows(read(short_clip, "cpu", [3], use_cache=True)) == fresh


class FakeHardware:
    """The decoder that is made for hardware, run without any. Like hardware, it gives NV12 or P010."""

    is_hwaccel = True

    def __init__(self, decoder, fault):
        self.__dict__.update(decoder=decoder, fault=fault)

    def __getattr__(self, name):
        return getattr(self.decoder, name)

    def __setattr__(self, name, value):
        setattr(self.decoder, name, value)

    def decode(self, packet):
        frames = [f.reformat(format="p010le" if "10" in f.format.name else "nv12") for f in self.decoder.decode(packet)]
        return [frame for frame in frames if not self.fault(frame)]


@pytest.fixture
def fake_hardware(backend, monkeypatch):
    """Gives a function that sets what befalls each frame. A true result drops the frame."""
    faults = [lambda frame: False]

    class Codecs:
        @staticmethod
        def create(name, mode, _):
            return FakeHardware(av.codec.CodecContext.create(name, mode), faults[-1])

    monkeypatch.setattr(container.av, "CodecContext", Codecs)
    monkeypatch.setattr(backend, "decoder", "cuda")
    return faults.append


def measured(path, backend):
    with FeatureStore(path, backend, use_cache=False) as store:
        features = store.read(np.arange(store.video.info.frame_count), [STATISTICS, SCAN])
        *_, last = store.hardware.read([1])
        return rows(features), last.still(), store.hardware.unfit


def test_hardware_frames_keep_the_containers_hdr_tags(has_ffmpeg, backend, face, fake_hardware, tmp_path):
    path = ffmpeg("-i", face, f"-frames:v 2 -s 160x90 -c:v libvpx-vp9 -cpu-used 8 {HDR} smpte2084", tmp_path / "a.webm")
    features, still, unfit = measured(path, backend)
    backend.decoder = None
    wanted, wanted_still, _ = measured(path, backend)
    with Video(path) as video:
        assert next(video.read([0])).frame.color_trc == 16  # which VP9's own stream cannot say
    assert (unfit, features["statistics"]) == (None, wanted["statistics"])  # P010's scan is rounded otherwise
    np.testing.assert_array_equal(still, wanted_still)


def without_stated_reordering(path):
    """Clears `bitstream_restriction`, which x264 always writes and many cameras do not. Its fields end the SPS."""
    data = bytearray(path.read_bytes())
    start = data.index(b"avcC") + 12
    length = int.from_bytes(data[start - 2 : start])
    bits = "".join(f"{byte:08b}" for byte in data[start : start + length])
    flag = re.search("1111(0001...){2}01100...10*$", bits).start()
    data[start + flag // 8] ^= 0x80 >> flag % 8
    path.write_bytes(data)


def test_b_pyramids_stay_on_the_hardware_where_their_depth_is_not_stated(bunny, tmp_path, device, request):
    if device == "torch-cpu":
        request.getfixturevalue("fake_hardware")
    frames = [frame[::2, ::2] for frame in bunny[:50]]
    path = write_video(tmp_path / "a.mp4", frames, g="25", **{"x264-params": "bframes=3:b-adapt=0:b-pyramid=normal"})
    without_stated_reordering(path)
    for numbers in (range(50), [31, 48]):
        with Video(path) as video, closing(hardware.HardwareVideo(video, load_engine(device).backend)) as decoder:
            assert ([own.frame_index for own in decoder.read(numbers)], decoder.unfit) == (list(numbers), None)


def test_the_decoder_passes_its_trial(device, request):
    if device == "torch-cpu":
        request.getfixturevalue("fake_hardware")
    assert hardware.decoder_fault(load_engine(device).backend) is None


def refuse(frame):
    raise av.ExternalError(1, "no such decoder")


@pytest.mark.parametrize(
    ("has_library", "said"), [(False, "NVIDIA_DRIVER_CAPABILITIES=compute,utility,video"), (True, "no such decoder")]
)
def test_a_decoder_that_does_not_start_is_one_warning_and_a_note_of_doctors(
    backend, short_clip, fake_hardware, monkeypatch, caplog, has_library, said
):
    def device_line():
        done = run("doctor")
        return done.returncode, next(line for line in done.stdout.splitlines() if line.split()[1] == "device")

    monkeypatch.setattr(hardware, "_warned", set())
    monkeypatch.setattr(hardware, "_NVDEC_LIBRARY", av._core.__file__ if has_library else "no-such-library.so")
    monkeypatch.setattr(devices, "gpu_in_sight", lambda: True)
    monkeypatch.setattr(devices, "load_gpu", lambda *_: backend)
    monkeypatch.setattr("bestframe_plugin.cli.doctor._model", str)  # which hashes every model
    assert re.fullmatch("ok .* passed a trial on H.264", device_line()[1])
    fake_hardware(refuse)
    status, line = device_line()
    assert (status, line.startswith("note"), said in line, caplog.text) == (0, True, True, "")
    for _ in range(2):
        with Video(short_clip) as video, closing(hardware.HardwareVideo(video, backend)) as decoder:
            assert len(list(decoder.read([0, 5]))) == 2
    [warning] = caplog.records
    assert (warning.levelname, "h264" in warning.message, said in warning.message) == ("WARNING", True, True)


def fail_later(frame):
    if frame.pts == 9:
        raise av.ExternalError(1, "the decoder broke")


FAULTS = {
    None: lambda frame: False,
    "the decoder broke": fail_later,
    "missing": lambda frame: frame.pts == 9,
    "another first picture": lambda frame: setattr(frame, "color_range", 2),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_what_the_hardware_fails_at_is_decoded_by_the_cpu(backend, short_clip, fake_hardware, reason):
    fake_hardware(FAULTS[reason])
    features, still, unfit = measured(short_clip, backend)
    backend.decoder = None
    wanted, wanted_still, _ = measured(short_clip, backend)
    assert reason in unfit if reason else unfit is None
    assert features == wanted
    np.testing.assert_array_equal(still, wanted_still)


def test_combed_video_and_a_missing_decoder_are_left_to_the_cpu(backend, bunny, short_clip, tmp_path, request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "decoder", "cuda" if devices.own_gpu() == "mps" else "videotoolbox")
        assert measured(short_clip, backend)[2]
    request.getfixturevalue("fake_hardware")
    woven = [np.roll(bunny[0][::2, ::2], 8 * n, 1) for n in range(10)]
    for frame in woven:
        frame[1::2] = np.roll(frame[1::2], 4, 1)
    assert measured(write_video(tmp_path / "woven.mp4", woven), backend)[2] == "it is combed"


@pytest.fixture
def batches_of_one(monkeypatch):
    """A trial has one frame, and padding costs a CPU time."""
    monkeypatch.setattr("bestframe_plugin.features.gpu.backend._BATCH_SIZES", {"cpu": 1})
    monkeypatch.setattr("bestframe_plugin.features.gpu.backend._SLOW_SHARE", 1)


@pytest.mark.parametrize("name", ["small", "small-3"])
def test_half_precision_passes_the_trial_with_room(batches_of_one, name):
    from bestframe_plugin.features.gpu.backend import TorchBackend

    networks = Model.load(name).networks
    assert 0 < max(trial.differences(TorchBackend(networks, "cpu", half=True), networks).values()) < 1 / 3


def break_driver(*_):
    raise RuntimeError("no kernel image is available\nand more")


@pytest.mark.parametrize(
    ("target", "fault", "said"),
    [
        ("devices.is_available", lambda _: False, "finds no"),
        ("gpu.backend.TorchBackend._load", break_driver, "(no kernel image is available)"),
        ("gpu.faces.FaceModels.likely_boxes", lambda *_: [(np.arange(0), np.zeros((0, 16)), [])], "faces points"),
    ],
)
def test_auto_falls_back_with_a_warning_where_a_named_device_fails(
    batches_of_one, monkeypatch, caplog, target, fault, said
):
    monkeypatch.setattr(f"bestframe_plugin.features.{target}", fault)
    monkeypatch.setattr(devices, "own_gpu", lambda: "torch-cpu")
    with caplog.at_level(logging.WARNING):
        assert devices.load_backend(Model.load().networks, "gpu-or-cpu").gpu is None
    assert said in caplog.text
    if "finds" in said:
        with pytest.raises(SetupError, match="--device cpu"):
            devices.load_backend(Model.load().networks, "cuda")


def test_auto_wants_a_gpu_for_a_job_or_a_folder_that_repays_it(backend, monkeypatch):
    monkeypatch.setattr(devices, "gpu_in_sight", lambda: True)
    jobs = ((lambda: devices.PICK_FRAMES, False), (lambda: 10**6, False), (lambda: 1, True))
    assert [devices.choose_device("auto", *job) for job in jobs] == ["cpu", "gpu-or-cpu", "gpu-or-cpu"]
    together = threading.Barrier(devices.videos_for_gpu(), timeout=30)

    def choose(task, _):
        if int(task.name) < together.parties:
            together.wait()
        return devices.choose_device("auto", *jobs[0])

    with closing(map_videos(choose, [Task(str(n), None) for n in range(10_000)], no_progress)) as results:
        assert next(results)[1] == "gpu-or-cpu"


def wait_to_be_stopped(task, on_progress):
    task.video.with_name("started").touch()
    wait_for(lambda: on_progress("Waiting", 0, 1))


def test_one_process_does_all_the_videos_and_a_crash_costs_only_its_file(tmp_path, monkeypatch):
    for name, value in faulty(tmp_path, "crash", "slow").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("bestframe_plugin.jobs.gpu_pool._CPU_WORKERS", 1)
    job = PosterJob(device="torch-cpu", cache=False, faces=False)
    tasks = {name: Task(upload(tmp_path / "in" / f"{name}.mp4", 5, 2), job) for name in ("a", "b", "crash")}
    with closing(open_scheduler(job.scoring, 3, None)) as scheduler:
        waiting = scheduler._pool.run(wait_to_be_stopped, tasks["a"])
        wait_for((tmp_path / "in" / "started").exists)
        assert waiting.cancel()
        wait_for(lambda: waiting._state == "CANCELLED_AND_NOTIFIED", 30)
        futures = [scheduler.submit(run_for_result, tasks[name]) for name in "ab"]
        wait_for(lambda: len(list((tmp_path / "in").glob(".bestframe-*"))) == 2)  # both are in mid-write
        [process] = active_children()
        futures.append(scheduler.submit(run_for_result, tasks["crash"]))
        wait_for(lambda: not scheduler._pool._process.is_alive)
        (tmp_path / "slow").unlink()
        assert [getattr(scheduler.collect(future), "fault", None) for future in futures] == [None, None, "crash"]
        (tmp_path / "crash").unlink()
        scheduler._pool._scoring = replace(job.scoring, device="cpu")  # which spares the next process torch's start
        assert scheduler.collect(scheduler.submit(run_for_result, tasks["crash"].on("cpu"))).posters
        assert scheduler._pool._process.is_alive and process not in active_children()
    assert [shown(tmp_path / "in" / f"{name}-poster.jpg") for name in tasks] == [5, 5, 5]
    assert (active_children(), len(list((tmp_path / "in").iterdir()))) == ([], 7)
