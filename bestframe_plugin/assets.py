"""Where things live: the models inside the package, the cache and the data folder."""

import hashlib
import os
from pathlib import Path

import platformdirs

from bestframe_plugin.errors import SetupError

DETECTOR, MESH, IRIS = "detector.onnx", "mesh.onnx", "iris.onnx"
"""The face models. Beside each lies its form for torch, with the suffix `.safetensors`."""


def shipped_folder(name: str) -> Path:
    """A folder such as `models`, which is inside the package in a wheel and beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def cache_folder() -> Path:
    return Path(os.environ.get("BESTFRAME_CACHE") or platformdirs.user_cache_dir("bestframe", appauthor=False))


def data_folder() -> Path:
    """For what must outlast the cache: notes of the files written, and what the hosts' scripts read."""
    return Path(os.environ.get("BESTFRAME_DATA") or platformdirs.user_data_dir("bestframe", appauthor=False)).absolute()


def fetched_models_folder() -> Path:
    """For the models that are too large to come with the package."""
    return Path(os.environ.get("BESTFRAME_MODELS") or cache_folder() / "models")


def require_face_models() -> Path:
    """The folder of the face models, which building the package fills. Raises SetupError."""
    folder = shipped_folder("face_models")
    if missing := [name for name in (DETECTOR, MESH, IRIS) if not (folder / name).is_file()]:
        raise SetupError(
            f"{folder} lacks {', '.join(missing)}. Install bestframe again (in a clone: pip install -e .), "
            "or pass --no-faces."
        )
    return folder


def sha256_of(path: Path) -> str | None:
    """The file's hash, or None if it cannot be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
