"""A loaded model with its extractors, which any number of videos can share."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from bestframe_plugin.assets import require_face_models
from bestframe_plugin.features.backends import Backend
from bestframe_plugin.features.description import DescriptionExtractor
from bestframe_plugin.features.devices import PICK_FRAMES, Device, choose_device, load_backend
from bestframe_plugin.features.embedding import RankerReadouts, SceneReadouts
from bestframe_plugin.features.extraction import extract
from bestframe_plugin.features.extractor import INPUT_SIDE, Extractor
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.features.faces.identity import IdentityExtractor
from bestframe_plugin.features.faces.measure import CROP_SIDE, FaceFinder
from bestframe_plugin.features.focus import FocusExtractor
from bestframe_plugin.features.networks import Networks
from bestframe_plugin.features.scan import SCAN
from bestframe_plugin.features.scene import FinalistExtractor, SceneExtractor
from bestframe_plugin.features.siglip import require_packages
from bestframe_plugin.features.statistics import STATISTICS
from bestframe_plugin.ranking.baseline import Baseline
from bestframe_plugin.ranking.identity import Who
from bestframe_plugin.ranking.model import Model
from bestframe_plugin.ranking.model_spec import REN_MODEL, ModelChoice, check_kind
from bestframe_plugin.ranking.rank import Adjustment
from bestframe_plugin.ranking.signals import groups_of
from bestframe_plugin.ranking.taste import Taste
from bestframe_plugin.results import Mode, check_mode, check_person, check_query
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.pictures.photos import Photo

_CANDID_STRIDE = 4
_LOADED_MODELS = 4
_TASTE_COLUMN = "readouts of a taste"
_loading = threading.Lock()  # so that threads which start together share one copy


class Extractors(NamedTuple):
    """The same ones serve every video, since only frames that want the same extractor share its batch."""

    scene: SceneExtractor
    faces: FaceExtractor
    faces_alone: FaceExtractor  # for work that has no other use for the scene network
    readouts: Extractor
    focus: Extractor
    identity: Extractor
    description: DescriptionExtractor
    finalist: Extractor | None
    for_taste: Extractor | None  # the read-outs of a second trunk


@dataclass(frozen=True, slots=True)
class Engine:
    model: Model
    mode: Mode
    backend: Backend
    available: Extractors
    extractors: tuple[Extractor, ...]  # those that every scored frame goes through
    taste: Taste | None = None
    query: str | None = None
    person: Who | None = None
    lut: LutChoice = None  # that videos are opened with

    @property
    def adjustments(self) -> list[Adjustment]:
        return [self.taste.adjustment(self._taste_column)] if self.taste else []

    @property
    def warnings(self) -> tuple[str, ...]:
        found = [] if self.available.faces.finder else ["Faces were not looked for, so a pick may show a blink."]
        if self.taste and not self._taste_column:
            found.append("The taste was learned with other networks, so only a part of it applies. Learn it again.")
        return tuple(found)

    @property
    def _taste_column(self) -> str | None:
        if self.available.for_taste:
            return _TASTE_COLUMN
        return "readouts" if self.taste and self.taste.fits(self.model.networks.content_sha256) else None

    def slow_extractors(self, baseline: Baseline) -> tuple[Extractor, ...]:
        """Those that the whole model needs besides, in a video with this baseline. A close portrait needs none."""
        wanted = self.available.finalist, self.available.description if self.model.kind == "large" else None
        return tuple(own for own in wanted if own and baseline.scene_weight)

    def without_runs(self) -> "Engine":
        """The same, but measuring each frame by itself, as the default mode does."""
        networks = _with_trunk_of(self.taste, self.model.networks)
        available = extractors_for(self.backend, networks, self.available.faces.finder, 1)
        plain = {own: other for own, other in zip(self.available, available, strict=True) if other}
        return replace(self, available=available, extractors=tuple(plain.get(own, own) for own in self.extractors))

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
    check_kind(loaded.name, loaded.kind, mode)
    uses_siglip = loaded.kind == "large" or bool(query)
    if uses_siglip:
        require_packages()
    networks = _with_trunk_of(taste, loaded.networks)
    with _loading:
        backend = _backend(networks, choose_device(device, frames, uses_siglip))
        finder = _face_finder(require_face_models()) if faces else None
        stride = _CANDID_STRIDE if mode == "candid" and not backend.gpu else 1  # a GPU would lose its batches
        available = extractors_for(backend, networks, finder, stride)
    groups = groups_of([*loaded.signals, *signals, *(taste.weights if taste else ())])
    extractors: tuple[Extractor, ...] = (STATISTICS, available.scene, available.faces, available.readouts)
    extractors += (SCAN, available.focus)
    extractors += tuple(own for group in groups for own in group.extractors)
    extractors += (available.for_taste,) if available.for_taste else ()
    extractors += (available.identity,) if person else ()
    return Engine(loaded, mode, backend, available, extractors, taste, query, person)


def _with_trunk_of(taste: Taste | None, networks: Networks) -> Networks:
    """A taste that was learned on the content of Ren's trunk still gets that trunk, beside a model that has none."""
    if not taste or networks.ranker or taste.fits(networks.content_sha256):
        return networks
    ren = Model.load(REN_MODEL).networks
    return replace(networks, ranker=ren.ranker) if taste.fits(ren.content_sha256) else networks


@lru_cache(_LOADED_MODELS)
def _backend(networks: Networks, device: Device) -> Backend:
    return load_backend(networks, device)


@lru_cache(_LOADED_MODELS)
def extractors_for(backend: Backend, networks: Networks, finder: FaceFinder | None, stride: int) -> Extractors:
    scene = SceneExtractor(backend, networks, stride)
    faces = FaceExtractor(backend, networks.face, finder, scene)
    readouts: Extractor = SceneReadouts(scene)
    for_taste = None
    if networks.ranker and networks.readouts:
        for_taste = RankerReadouts(backend, networks.ranker, faces, _TASTE_COLUMN)
    elif networks.ranker:
        readouts = RankerReadouts(backend, networks.ranker, faces)
    return Extractors(
        scene=scene,
        faces=faces,
        faces_alone=FaceExtractor(backend, networks.face, finder),
        readouts=readouts,
        focus=FocusExtractor(scene, faces),
        identity=IdentityExtractor(faces),
        description=DescriptionExtractor(backend),
        finalist=FinalistExtractor(backend, networks.finalist) if networks.finalist else None,
        for_taste=for_taste,
    )


_face_finder = cache(FaceFinder)
