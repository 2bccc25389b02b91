"""What the scene network sees in each frame: an embedding, named concepts, and maps of where things are."""

from collections.abc import Sequence

import cv2
import numpy as np
from safetensors.numpy import load

from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.features.backends import Backend
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch
from bestframe_plugin.features.networks import Network, Networks
from bestframe_plugin.features.statistics import STATISTICS, is_steady
from bestframe_plugin.steps import call
from bestframe_plugin.video.pictures.picture import shrink

MAP_SIDE, EMBEDDING_SIZE = 28, 256
COARSE_SIZE, EDGE_GAIN = (4 * MAP_SIDE, 4 * MAP_SIDE), 4
MAPS = ("subject", "fixation", "head", "ball", "text")
_CONCEPT_NAMES = """credits logo advert title_card caption overlay subscribe slide screencast gameplay cartoon blurred
    dark glitch dissolve obstructed empty well_composed cut_off back_of_head hands_over_face eye_contact eyes_closed
    smiling surprised celebrating action jump hitting_ball dancing sport performance presenter group child animal
    animal_facing food vehicle landscape"""
CONCEPTS = tuple(_CONCEPT_NAMES.split())
CONTENT_SIZE = 61
READOUTS = np.dtype(
    [
        ("title_logit", "<f4"),
        ("ranker_score", "<f4"),  # 0 but for the ranking network of Ren et al.
        ("image_quality", "<f4"),
        ("content", "<f4", CONTENT_SIZE),  # principal components of a trunk's features; a usual clip's spread is 1
    ]
)
SCENE = np.dtype(
    [
        ("embedding", "<f4", EMBEDDING_SIZE),
        ("concepts", "<f4", len(CONCEPTS)),  # 0 is ordinary, and above about 2 is a clear yes
        ("readouts", READOUTS),  # zeros for a model that takes them from another trunk
        ("subject_detail", "<f4"),  # log of fine detail within the subject
        ("subject_sharpness", "<f4"),  # and of that over its coarse detail
        *((name, "u1", (MAP_SIDE, MAP_SIDE)) for name in MAPS),  # chances, of 255; `fixation` peaks at 255
    ]
)


class SceneExtractor(Extractor):
    """With a stride, a frame that has hardly changed keeps the record of its run's first."""

    name, dtype, requires = "scene", SCENE, (STATISTICS,)

    def __init__(self, backend: Backend, networks: Networks, stride: int = 1) -> None:
        readouts = networks.readouts
        self.version = repr((2, backend.name, networks.scene.sha256, readouts and readouts.sha256))
        self.stride, self._backend = stride, backend
        self._readouts = load(readouts.path.read_bytes()) if readouts else None

    def __call__(self, batch: FrameBatch) -> Records:
        if batch.earlier and is_steady(batch, batch.earlier):
            return batch.earlier[self]
        found = np.zeros(len(batch.frames), SCENE)
        seen = self._backend.see_scene(batch)
        found["embedding"], found["concepts"], maps, _ = seen
        if self._readouts:
            matrix, offset = self._readouts["matrix"], self._readouts["offset"]
            rows = [own @ matrix + offset for own in scene_features(seen)]  # one by one, or a batch would change bits
            found["readouts"] = np.array(rows, "<f4").view(READOUTS)[:, 0]
        for name, chances in zip(MAPS, maps.swapaxes(0, 1), strict=True):
            found[name] = np.rint(255 * chances / (chances.max((1, 2), keepdims=True) if name == "fixation" else 1))
        edges = self._backend.run(call(edge_maps, frame) for frame in batch.frames)
        for record, weights, both in zip(found, subject_weights(found), edges, strict=True):
            fine, coarse = (float((own * weights).sum() / EDGE_GAIN) for own in both)
            record["subject_detail"], record["subject_sharpness"] = np.log([fine + 0.2, (fine + 0.2) / (coarse + 1)])
        return found


class FinalistExtractor(Extractor):
    """The same embedding from a slower network that is nearly as good as SigLIP 2."""

    name, requires, square_only = "finalist", (STATISTICS,), True
    dtype = np.dtype([("embedding", "<f4", EMBEDDING_SIZE)])

    def __init__(self, backend: Backend, network: Network) -> None:
        self.version, self._backend = repr((2, backend.name, network.sha256)), backend

    def __call__(self, batch: FrameBatch) -> Records:
        return np.array([(own,) for own in self._backend.see_finalists(batch)], self.dtype)


def scene_features(seen: Sequence[Floats]) -> Floats:
    """What the read-outs take from `Backend.see_scene`: the embedding, the concepts and the pooled features."""
    embedding, concepts, _, pooled = seen
    return np.hstack([embedding, concepts, pooled])


def subject_weights(scene: Records) -> Floats:
    """Where the subject is, summing to 1 in each map. Where none stands out, it is where people would look."""
    weights = (scene["subject"] / 255) ** 2 + 0.1 * scene["fixation"] / 255 + 1e-6
    return np.asarray(weights / weights.sum((1, 2), keepdims=True))


def edge_maps(frame: Frame) -> tuple[Pixels, Pixels]:
    """The size of the Laplacian in each cell, times EDGE_GAIN: of the picture, and of a copy of COARSE_SIZE."""
    return _edge_map(frame.rgb), _edge_map(shrink(frame.square, COARSE_SIZE))


def _edge_map(rgb: Pixels) -> Pixels:
    edges = cv2.convertScaleAbs(cv2.Laplacian(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.CV_16S), alpha=EDGE_GAIN)
    return shrink(np.asarray(edges), (MAP_SIDE, MAP_SIDE))
