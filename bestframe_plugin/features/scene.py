"""What the scene network sees in each frame: an embedding, named concepts, and maps of where things are."""

import cv2
import numpy as np

from bestframe_plugin.arrays import Floats, Pixels, Records
from bestframe_plugin.features.backends import FINALIST_FILE, SCENE_FOLDER, Backend
from bestframe_plugin.features.extractor import Extractor, Frame, FrameBatch
from bestframe_plugin.features.faces.extractor import FaceExtractor
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.steps import call
from bestframe_plugin.video.picture import shrink

MAP_SIDE, EMBEDDING_SIZE = 28, 256
COARSE_SIZE, EDGE_GAIN = (4 * MAP_SIDE, 4 * MAP_SIDE), 4
MAPS = ("subject", "fixation", "head", "ball", "text")
_CONCEPT_NAMES = """credits logo advert title_card caption overlay subscribe slide screencast gameplay cartoon blurred
    dark glitch dissolve obstructed empty well_composed cut_off back_of_head hands_over_face eye_contact eyes_closed
    smiling surprised celebrating action jump hitting_ball dancing sport performance presenter group child animal
    animal_facing food vehicle landscape"""
CONCEPTS = tuple(_CONCEPT_NAMES.split())
SCENE = np.dtype(
    [
        ("embedding", "<f4", EMBEDDING_SIZE),
        ("concepts", "<f4", len(CONCEPTS)),  # 0 is ordinary, and above about 2 is a clear yes
        ("subject_detail", "<f4"),  # log of fine detail within the subject
        ("subject_sharpness", "<f4"),  # and of that over its coarse detail
        *((name, "u1", (MAP_SIDE, MAP_SIDE)) for name in MAPS),  # chances, of 255; `fixation` peaks at 255
    ]
)


class SceneExtractor(Extractor):
    """A frame whose faces were tracked keeps the record of its run's first."""

    name, dtype = "scene", SCENE

    def __init__(self, backend: Backend, faces: FaceExtractor) -> None:
        self.version, self.requires, self.stride = repr((1, backend.name, SCENE_FOLDER.name)), (faces,), faces.stride
        self._backend, self._faces = backend, faces

    def __call__(self, batch: FrameBatch) -> Records:
        if batch.earlier and batch[self._faces]["tracked"].any():
            return batch.earlier[self]
        found = np.zeros(len(batch.frames), SCENE)
        found["embedding"], found["concepts"], maps = self._backend.see_scene(batch)
        for name, chances in zip(MAPS, maps.swapaxes(0, 1), strict=True):
            found[name] = np.rint(255 * chances / (chances.max((1, 2), keepdims=True) if name == "fixation" else 1))
        edges = self._backend.run(call(edge_maps, frame) for frame in batch.frames)
        for record, weights, both in zip(found, subject_weights(found), edges, strict=True):
            fine, coarse = (float((own * weights).sum() / EDGE_GAIN) for own in both)
            record["subject_detail"], record["subject_sharpness"] = np.log([fine + 0.2, (fine + 0.2) / (coarse + 1)])
        return found


class _FinalistExtractor(Extractor):
    """The same embedding from a network five times as slow and nearly as good as SigLIP 2."""

    name, version, square_only = "finalist", repr((1, SCENE_FOLDER.name)), True
    dtype = np.dtype([("embedding", "<f4", EMBEDDING_SIZE)])

    def __call__(self, batch: FrameBatch) -> Records:
        return np.array([(own,) for own in batch.run(call(finalist_embedding, f) for f in batch.frames)], self.dtype)


FINALIST = _FinalistExtractor()
_FINALIST_NETWORK = OnnxNetwork(FINALIST_FILE)


def finalist_embedding(frame: Frame) -> Floats:
    return np.asarray(_FINALIST_NETWORK(frame.square[np.newaxis])[0][0])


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
