"""The back end for CUDA and MPS. It also runs on torch's CPU device, where it can be checked."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from typing import Any, Self, TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor

from bestframe_plugin.arrays import Floats
from bestframe_plugin.assets import require_face_models
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features import detail, scene, siglip, statistics
from bestframe_plugin.features.backends import FACE_FEATURES, HEATMAP_SIDE, NOT_RATED
from bestframe_plugin.features.batcher import Batcher
from bestframe_plugin.features.extraction import fill
from bestframe_plugin.features.extractor import INPUT_SIDE, Frame, FrameBatch, fetched, pixels_of
from bestframe_plugin.features.faces import detect, identity, landmarks, measure, pose
from bestframe_plugin.features.gpu import faces, pixels, samples, transfers
from bestframe_plugin.features.gpu.graphs import OnnxGraph
from bestframe_plugin.features.gpu.networks import FixedBatch, pictures_of_side
from bestframe_plugin.features.gpu.pictures import DeviceImage, Pictures
from bestframe_plugin.features.gpu.statistics import edge_map, moments
from bestframe_plugin.features.network import load_face_network, load_network
from bestframe_plugin.features.networks import Networks
from bestframe_plugin.features.scene_network import SceneNetwork
from bestframe_plugin.features.siglip_torch import PictureHalf
from bestframe_plugin.steps import Steps, run_together
from bestframe_plugin.video.pictures.picture import Picture

_BATCH_SIZES = {"cuda": 32, "mps": 8, "cpu": 4}
_DECODERS = {"cuda": "cuda", "mps": "videotoolbox"}
_SLOW_SHARE = 4  # the slow networks see few frames, so their batches are this many times smaller
_MPS_LOCK = threading.RLock()  # torch's MPS is for one thread at a time

_Result = TypeVar("_Result")


class TorchBackend:
    """Both a `Backend` and its `Gpu`.

    The trunks, which are nearly all the work, run in half precision. The heads weigh small differences between large
    numbers, and stay in single.
    """

    def __init__(self, networks: Networks, device: str, half: bool | None = None) -> None:
        self.name, self.batch_size = f"torch on {device}", _BATCH_SIZES[device]
        self.decoder = None if os.environ.get("BESTFRAME_DECODE") == "cpu" else _DECODERS.get(device)
        self._device, self._lock = torch.device(device), _MPS_LOCK if device == "mps" else nullcontext()
        self._precision = torch.half if (device != "cpu" if half is None else half) else torch.float
        self._pictures, self.batcher = Pictures(self._device, self._lock), Batcher(self._fill, self.batch_size)
        self._rare, self._loading = dict[str, FixedBatch](), threading.Lock()
        # In the order that a frame asks for them.
        self._batched: dict[Callable[..., Any], Callable[..., Sequence[Any]]] = {
            statistics.moments: lambda frames: pixels.by_shape(self._pictures.pixels(frames), moments),
            pixels_of: self._pictures.pixels,
        }
        with self._lock:
            self._load(networks)
        self._batched |= {
            measure.look_of: faces.looks,
            pose.resample: faces.resampled,
            fetched: lambda pictures: pixels.by_shape(pictures, transfers.download),
            identity.embedding_of: self._identify,
            scene.edge_maps: self._edge_maps,
            detail.frame_samples: self._pictures.samples,
            detail.small_copy: samples.small_copies,
            detail.energies: samples.energies,
        }

    @property
    def gpu(self) -> Self:
        return self

    def run(self, many: Iterable[Steps[_Result]]) -> list[_Result]:
        with self._lock:
            return run_together(many, self._batched)

    def submit(self, frames: Sequence[Frame]) -> Future[None]:
        return self.batcher.submit(frames)

    def square_of(self, frame: Frame) -> DeviceImage:
        with self._lock:
            [image] = self._pictures.of([frame])
            square = self._pictures.squares([frame])[0] if image.square is None else image.square
        return DeviceImage(self._pictures, (INPUT_SIDE, INPUT_SIDE), square=square)

    def rate_faces(self, crops: Sequence[Any]) -> tuple[Floats, Floats]:
        if not len(crops):
            return NOT_RATED
        with self._lock:
            stack = torch.stack([crop if isinstance(crop, Tensor) else self._upload(crop) for crop in crops])
            features, readouts = transfers.download_rows(*self._face_network(stack))
        return features, readouts

    def embed(self, batch: FrameBatch, heatmaps: Floats, faces: Floats) -> Floats:
        return self._see(self._ranker, batch.frames, heatmaps, faces)[0]

    def see_scene(self, batch: FrameBatch) -> list[Floats]:
        return self._see(self._scene_network, batch.frames)

    def see_finalists(self, batch: FrameBatch) -> Floats:
        return self._see(self._finalist, batch.frames)[0]

    def describe(self, batch: FrameBatch) -> Floats:
        def load() -> PictureHalf:
            siglip.require_packages()
            return PictureHalf.pretrained(siglip.published_weights().get_tensor).to(self._device, self._precision)

        with self._lock:
            return self._see(self._loaded("siglip", load, INPUT_SIDE), batch.frames)[0]

    def attach(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.current_stream().synchronize()  # any such call makes the context this thread's

    def shows_alike(self, one: Picture, other: Picture) -> bool:
        with self._lock:
            return self._pictures.shows_alike(one, other)

    def has_teeth(self, pictures: Sequence[Picture]) -> bool:
        with self._lock:
            return self._pictures.has_teeth(pictures)

    def _load(self, networks: Networks) -> None:
        device, size = self._device, self.batch_size

        def batched(network: Callable[..., Any], side: int, count: int, *more: Tensor) -> FixedBatch:
            return FixedBatch(network, pictures_of_side(side, count, device), *more).recorded()

        scene_network = SceneNetwork().eval().requires_grad_(False)
        scene_network.load_state_dict(load_file(networks.scene.path))
        self._scene_network = batched(scene_network.to(device, self._precision), INPUT_SIDE, size)
        face_network = load_face_network(networks.face.path.parent)
        face_network.layers.to(self._precision)
        self._face_network = batched(face_network.to(device), measure.CROP_SIDE, size)
        if networks.finalist:
            self._finalist = batched(OnnxGraph(networks.finalist.path, device), INPUT_SIDE, size // _SLOW_SHARE)
        if networks.ranker:
            ranker = load_network(networks.ranker.path.parent)
            ranker.trunk.layers.to(self._precision)
            heatmaps = torch.zeros(size, HEATMAP_SIDE, HEATMAP_SIDE, device=device)
            face_features = torch.zeros(size, FACE_FEATURES, device=device)
            self._ranker = batched(ranker.to(device), INPUT_SIDE, size, heatmaps, face_features)
        with suppress(SetupError):  # which is told to whoever wants faces
            models = faces.FaceModels(require_face_models(), device, size)
            self._batched[detect.with_border] = faces.with_borders
            self._batched[detect.likely_boxes] = models.likely_boxes
            self._batched[landmarks.mesh_points] = models.mesh_points
            self._batched[landmarks.eye_points] = models.eye_points

    def _loaded(self, name: str, load: Callable[[], Callable[..., Any]], side: int) -> FixedBatch:
        """A network that few jobs need."""
        with self._loading:
            if name not in self._rare:
                inputs = pictures_of_side(side, self.batch_size // _SLOW_SHARE, self._device)
                self._rare[name] = FixedBatch(load(), inputs)
            return self._rare[name]

    def _fill(self, frames: Sequence[Frame]) -> None:
        try:
            fill(frames, run=self.run)
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):  # MPS has no class for it
                raise MemoryError from error
            try:  # some faults leave the device useless to this process, which is no fault of the video
                with self._lock:
                    transfers.download(torch.ones(1, device=self._device))
            except RuntimeError:
                raise SetupError(f"The {self._device} device has failed. Start again, or pass --device cpu.") from error
            raise

    def _see(self, network: FixedBatch, frames: Sequence[Frame], *more: Floats) -> list[Floats]:
        with self._lock:
            return transfers.download_rows(*network(self._pictures.squares(frames), *map(self._upload, more)))

    def _upload(self, array: Any) -> Tensor:
        return transfers.upload(array, self._device)

    def _identify(self, crops: Sequence[Tensor]) -> list[Floats]:
        network = self._loaded("identity", lambda: OnnxGraph(identity.NETWORK_FILE, self._device), identity.SIDE)
        return list(transfers.download(network(torch.stack(list(crops)))[0]))

    def _edge_maps(self, frames: Sequence[Frame]) -> list[Floats]:
        fine = torch.stack(pixels.by_shape(self._pictures.pixels(frames), edge_map))
        coarse = edge_map(pixels.shrink(self._pictures.squares(frames), scene.COARSE_SIZE))
        return list(transfers.download(torch.stack([fine, coarse], 1)))
