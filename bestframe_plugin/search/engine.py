"""The loaded models, which any number of videos can share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from bestframe_plugin.assets import require_face_models
from bestframe_plugin.faces.measure import CROP_SIDE, FaceFinder
from bestframe_plugin.results import Mode, Progress, no_progress
from bestframe_plugin.scoring.backends import HEATMAP_SIDE, INPUT_SIDE
from bestframe_plugin.scoring.devices import PICK_FRAMES, Device, choose_device, load_backend
from bestframe_plugin.scoring.features import EXTRACTOR_VERSION, Extractor
from bestframe_plugin.scoring.glance import GLANCE
from bestframe_plugin.scoring.model import Model, ModelChoice
from bestframe_plugin.scoring.scorer import Steer
from bestframe_plugin.scoring.siglip import Describer, require_packages
from bestframe_plugin.scoring.taste import Taste
from bestframe_plugin.video.container import library_versions
from bestframe_plugin.video.photos import Photo

_CANDID_STRIDE = 4


@dataclass(frozen=True, slots=True)
class Engine:
    model: Model
    extractor: Extractor
    taste: Taste | None = None
    query: str | None = None

    @property
    def steers(self) -> list[Steer]:
        return [self.taste.steer(self.model.networks_sha256)] if self.taste else []

    @property
    def warnings(self) -> tuple[str, ...]:
        found = [] if self.extractor.face_finder else ["Faces were not looked for, so a pick may show a blink."]
        if self.taste and not self.taste.fits(self.model.networks_sha256):
            found.append("The taste was learned with other networks, so only a part of it applies. Learn it again.")
        return tuple(found)

    @property
    def recipe(self) -> str:
        """All that raw features depend on besides the file. Frames are always decoded at full quality."""
        backend, faces = self.extractor.backend.name, bool(self.extractor.face_finder)
        return repr(
            (
                EXTRACTOR_VERSION,
                GLANCE.descr,
                self.model.networks_sha256,
                backend,
                faces,
                self.extractor.stride,
                library_versions(),
            )
        )

    def siglip(self) -> Describer:
        return self.extractor.backend.siglip()

    def warm_up(self) -> None:
        """Load every network now. They otherwise load when the first frame needs them."""
        backend, finder = self.extractor.backend, self.extractor.face_finder
        faces, _ = backend.rate_faces(np.zeros((1, CROP_SIDE, CROP_SIDE, 3), np.uint8))
        square = np.zeros((INPUT_SIDE, INPUT_SIDE, 3), np.uint8)
        backend.embed(square[np.newaxis], np.zeros((1, HEATMAP_SIDE, HEATMAP_SIDE), np.float32), faces)
        if finder:
            finder.find(Photo(square), square)


def load_engine(
    device: Device = "auto",
    faces: bool = True,
    on_progress: Progress = no_progress,
    model: ModelChoice = "small",
    *,
    frames: Callable[[], float] = lambda: PICK_FRAMES,
    mode: Mode = "best",
    taste: Taste | None = None,
    query: str | None = None,
) -> Engine:
    """The networks load once for each choice of device and faces. `frames` is the job's size. Raises SetupError."""
    loaded = Model.load(model)
    if uses_siglip := loaded.is_large or bool(query):
        require_packages()
    face_models = require_face_models() if faces else None
    extractor = _extractor(
        loaded.folder, loaded.networks_sha256, choose_device(device, frames, uses_siglip), face_models
    )
    if mode == "candid" and extractor.backend.batch_size == 1:  # a GPU would lose its batches, and gains little
        extractor = replace(extractor, stride=_CANDID_STRIDE)
    return Engine(loaded, extractor, taste, query)


@cache
def _extractor(folder: Path, version: str, device: Device, face_models: Path | None) -> Extractor:
    """`version` only tells a folder that was trained anew from what it held before."""
    return Extractor(load_backend(folder, device), FaceFinder(face_models) if face_models else None)
