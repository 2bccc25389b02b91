"""Which networks a model uses. Each is known by its hash, so a new one cannot change an earlier model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from bestframe_plugin.assets import shipped_folder

MANIFEST_FILE = "manifest.json"
ONNX_FILE, FACE_ONNX_FILE = "network.onnx", "face.onnx"
TORCH_FILE, FACE_TORCH_FILE = "network.safetensors", "face.safetensors"
SCENE_FOLDER, FINALIST_FILE, READOUTS_FILE = "scene-1", "finalist.onnx", "readouts.safetensors"
MOMENTS_FOLDER, ACTIVITY_FILE = "moments-1", "activity.safetensors"

LANDMARKS_SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"
"""Of the MediaPipe wheel from which the face detector, the mesh and the iris model are converted."""


class Network(NamedTuple):
    path: Path
    sha256: str


@dataclass(frozen=True, slots=True)
class Networks:
    """The title logit, image quality and content come from `readouts`, or else from `ranker`."""

    face: Network
    scene: Network  # its weights; the graph lies beside them
    finalist: Network | None = None
    readouts: Network | None = None  # linear, on the scene network's features
    ranker: Network | None = None  # the trunk and the ranking network of Ren et al.
    activity: Network | None = None  # linear too: whether a picture looks like action
    peaks: Network | None = None  # which finds the peaks in the motion of such a video

    @classmethod
    def named(cls, hashes: Mapping[str, str], own: Mapping[str, Path]) -> Self:
        """From a manifest's hash for each role, among its `own` files and the shipped ones. Raises LookupError."""
        roles = dict(hashes)
        if roles.pop("landmarks") != LANDMARKS_SHA256:
            raise LookupError("landmarks")
        paths = {**shipped_files(), **own}
        return cls(**{role: Network(paths[sha256], sha256) for role, sha256 in roles.items()})

    def by_role(self) -> dict[str, Network]:
        return {role.name: network for role in fields(self) if (network := getattr(self, role.name))}

    def hashes(self) -> dict[str, str]:
        """For a manifest."""
        return {role: network.sha256 for role, network in self.by_role().items()} | {"landmarks": LANDMARKS_SHA256}

    @property
    def content_sha256(self) -> str:
        """Of the networks that give the content terms, by which a taste knows them."""
        if self.readouts:
            return self.readouts.sha256 + self.scene.sha256
        assert self.ranker
        return self.ranker.sha256 + self.face.sha256


def shipped_network(folder: str, file: str) -> Network:
    path = shipped_folder("models") / folder / file
    return Network(path, _listed(path.parent)[file])


def int8_finalist() -> Network:
    """Building the package makes it from the shipped finalist network, whose hash it is known by."""
    source = shipped_network(SCENE_FOLDER, FINALIST_FILE)
    return Network(shipped_folder("int8_models") / FINALIST_FILE, f"{source.sha256} as int8")


@cache
def shipped_files() -> dict[str, Path]:
    """By the hashes that their manifests state."""
    folders = (path.parent for path in shipped_folder("models").glob(f"*/{MANIFEST_FILE}"))
    files = {sha256: folder / name for folder in folders for name, sha256 in _listed(folder).items()}
    finalist = int8_finalist()
    return files | {finalist.sha256: finalist.path}


def _listed(folder: Path) -> dict[str, str]:
    hashes: dict[str, str] = json.loads((folder / MANIFEST_FILE).read_bytes())["sha256"]
    return hashes
