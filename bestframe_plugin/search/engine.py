"""A loaded model with its extractors, which any number of videos can share."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from bestframe_plugin.assets import require_face_models
from bestframe_plugin.features.backends import Backend, Weights
from bestframe_plugin.features.description import DescriptionExtractor
from bestframe_plugin.features.devices import PICK_FRAMES, Device, choose_device, load_backend
from bestframe_plugin.features.embedding import EmbeddingExtractor
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.extractor import INPUT_SIDE, Extractor
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.features.faces.identity import IdentityExtractor
from bestframe_plugin.features.faces.measure import CROP_SIDE, FaceFinder
from bestframe_plugin.features.scene import FINALIST, SceneExtractor
from bestframe_plugin.features.siglip import require_packages
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.identity import Who
from bestframe_plugin.ranking.model import Model, ModelChoice
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.ranking.signals import groups_of
from bestframe_plugin.ranking.taste import Taste
from bestframe_plugin.results import Mode, check_mode, check_person, check_query
from bestframe_plugin.video.lut import LutChoice
from bestframe_plugin.video.photos import Photo

_CANDID_STRIDE = 4
_LOADED_MODELS = 4
_loading = threading.Lock()  # so that threads which start together share one copy


@dataclass(frozen=True, slots=True)
class Engine:
    model: Model
    mode: Mode
    backend: Backend
    faces: FaceExtractor
    description: DescriptionExtractor
    extractors: tuple[Extractor, ...]  # those that every scored frame goes through
    taste: Taste | None = None
    query: str | None = None
    person: Who | None = None
    lut: LutChoice = None  # that videos are opened with

    @property
    def adjustments(self) -> list[Adjustment]:
        return [self.taste.adjustment(self.model.weights.sha256)] if self.taste else []

    @property
    def warnings(self) -> tuple[str, ...]:
        found = [] if self.faces.finder else ["Faces were not looked for, so a pick may show a blink."]
        if self.taste and not self.taste.fits(self.model.weights.sha256):
            found.append("The taste was learned with other networks, so only a part of it applies. Learn it again.")
        return tuple(found)

    @property
    def quick_model(self) -> Model:
        """The model as far as `extractors` serve it."""
        return self.model.without("large", "candid")

    def slow_extractors(self, baseline: Baseline) -> tuple[Extractor, ...]:
        """Those that the whole model needs besides, in a video with this baseline. A close portrait needs none."""
        wanted = {"readout": FINALIST, "large.weights": self.description}
        return tuple(own for head, own in wanted.items() if head in self.model.heads and baseline.scene_weight)

    def warm_up(self) -> None:
        """Load the networks now. They otherwise load when the first frame needs them."""
        self.backend.rate_faces([np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8)])
        extract(Photo(np.indices((INPUT_SIDE, INPUT_SIDE, 3), np.uint8)[0]), self.extractors)


def load_engine(
    device: Device = "auto",
    faces: bool = True,
    model: ModelChoice | Model = "small",
    *,
    frames: Callable[[], float] = lambda: PICK_FRAMES,
    mode: Mode = "best",
    taste: Taste | None = None,
    query: str | None = None,
    person: Who | None = None,
    signals: Sequence[str] = (),
) -> Engine:
    """The networks load once for each choice of device. Raises SetupError.

    `frames` is the job's size, and `signals` are any to measure besides the model's.
    """
    check_mode(mode, faces)
    check_query(query)
    check_person(person, faces)
    loaded = model if isinstance(model, Model) else Model.load(model)
    if uses_siglip := loaded.kind == "large" or bool(query):
        require_packages()
    with _loading:
        backend = _backend(loaded.weights, choose_device(device, frames, uses_siglip))
        finder = _face_finder(require_face_models()) if faces else None
        stride = _CANDID_STRIDE if mode == "candid" and not backend.gpu else 1  # a GPU would lose its batches
        face_extractor, embedding, scene, description, identity = _extractors(backend, loaded.weights, finder, stride)
    groups = groups_of([*loaded.signals, *signals, *(taste.weights if taste else ())])
    extractors: tuple[Extractor, ...] = (STATISTICS, face_extractor, embedding, scene)
    extractors += tuple(own for group in groups for own in group.extractors)
    extractors += (identity,) if person else ()
    return Engine(loaded, mode, backend, face_extractor, description, extractors, taste, query, person)


@lru_cache(_LOADED_MODELS)
def _backend(weights: Weights, device: Device) -> Backend:
    return load_backend(weights.folder, device)


@lru_cache(_LOADED_MODELS)
def _extractors(
    backend: Backend, weights: Weights, finder: FaceFinder | None, stride: int
) -> tuple[FaceExtractor, Extractor, Extractor, DescriptionExtractor, Extractor]:
    """The same ones for every video, since only frames that want the same extractor share its batch."""
    faces = FaceExtractor(backend, weights.face_sha256, finder, stride)
    embedding = EmbeddingExtractor(backend, weights.ranker_sha256, faces)
    return faces, embedding, SceneExtractor(backend, faces), DescriptionExtractor(backend), IdentityExtractor(faces)


_face_finder = cache(FaceFinder)
