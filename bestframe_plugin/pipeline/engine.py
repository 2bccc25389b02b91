"""The loaded models, which any number of videos can share."""

from functools import cache
from pathlib import Path

from bestframe_plugin.assets import require_face_models
from bestframe_plugin.faces.measure import FaceFinder
from bestframe_plugin.results import Progress, no_progress
from bestframe_plugin.scoring.backends import ONNX_FILE, Device, load_backend
from bestframe_plugin.scoring.features import EXTRACTOR_VERSION, Extractor
from bestframe_plugin.scoring.model import Model
from bestframe_plugin.video.container import library_versions


class Engine:
    def __init__(self, device: Device, face_models: Path | None) -> None:
        self.model = Model.load()
        backend = load_backend(self.model.folder, device)
        self.extractor = Extractor(backend, FaceFinder(face_models) if face_models else None)
        self.warnings = () if face_models else ("Faces were not looked for, so a pick may show a blink.",)
        # All that raw features depend on besides the file. Frames are always decoded at full quality.
        self.recipe = repr(
            (EXTRACTOR_VERSION, self.model.checksums[ONNX_FILE], backend.name, bool(face_models), library_versions())
        )


_loaded = cache(Engine)


def load_engine(device: Device = "auto", faces: bool = True, on_progress: Progress = no_progress) -> Engine:
    """Loads once for each choice of device and faces. Raises SetupError."""
    return _loaded(device, require_face_models(on_progress) if faces else None)
